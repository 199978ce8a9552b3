from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.diagnostics import WAIT_MS, describe, fetch

SHOWN = 100


class Diagnostics(Arguments):
    path: str | None = None


async def declare(args: Diagnostics, scope: Scope) -> Action:
    workspace = scope.workspace
    paths = (workspace.resolve(args.path),) if args.path else ()

    async def run() -> Output:
        reports = await fetch(workspace, paths, 2 * WAIT_MS)
        if paths and not reports:
            return Output("No language server reports on this file.")
        found = [(path, item) for path, report in reports.items() for item in report["diagnostics"]]
        found.sort(key=lambda pair: pair[1].get("severity") or 1)
        policy = scope.policy
        lines = [describe(workspace.name(path), item) for path, item in found if paths or policy.may_read(path)]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"[{len(lines) - SHOWN} more; ask for one file.]"]
        if not all(report["fresh"] for report in reports.values()):
            lines.append("[The language server has not caught up with the latest text.]")
        return Output("\n".join(lines) or "No problems are reported.")

    return Action(f"Diagnostics {args.path or ''}".strip(), Effects(reads=paths), run, path=paths[0] if paths else None)


TOOL = Tool(
    "diagnostics",
    "The editor's errors and warnings for a file, or all that it knows.",
    Diagnostics,
    declare,
    needs="diagnostics",
)
