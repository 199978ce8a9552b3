import asyncio
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.diagnostics import check, files_with_problems, some, unanswered

SHOWN = 100
MOST_FILES = 50
WAIT = 15


class Diagnostics(Arguments):
    path: str | None = None


async def declare(args: Diagnostics, scope: Scope) -> Action:
    workspace = scope.workspace
    named = (workspace.resolve(args.path),) if args.path else ()

    async def run() -> Output:
        if named and await workspace.read(named[0]) is None:
            raise MiniError(f"There is no file {args.path}.")
        paths = [real(named[0])] if named else await _of_interest(scope)
        await workspace.saving.save_own()  # clangd and others read from the disk what a file includes
        answers = await asyncio.gather(*(check(workspace, path, WAIT) for path in paths[:MOST_FILES]))
        reports = {workspace.name(path): report for path, report in zip(paths, answers, strict=False) if report}
        if not reports:
            return Output(f"Not checked: no language server reports on {'this' if named else 'any open'} file.")
        checked = sorted(name for name, report in reports.items() if report.fresh)
        found = [(name, problem) for name in checked for problem in reports[name].problems]
        lines = [problem.row(name) for name, problem in sorted(found, key=lambda pair: pair[1].severity)]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"[{len(lines) - SHOWN} more{'' if named else '; ask for one file'}.]"]
        if checked and not found:
            lines.append(f"No errors or warnings in {some(checked)}.")
        if waiting := sorted(reports.keys() - checked):
            lines.append(unanswered(waiting))
        if not named:
            lines.append(f"[That covers {len(checked)} of the open and changed files, not the whole project.]")
        return Output("\n".join(lines))

    return Action(f"Diagnostics {args.path or ''}".strip(), Effects(reads=named), run, path=named[0] if named else None)


async def _of_interest(scope: Scope) -> list[Path]:
    workspace = scope.workspace
    changed = [workspace.root / name for name in sorted(scope.changes.changed)]
    paths = dict.fromkeys([*changed, *await files_with_problems(workspace), *workspace.editor.buffers])
    return list(filter(scope.policy.may_read, paths))


TOOL = Tool(
    "diagnostics",
    "The editor's errors and warnings for a file, or all open ones.",
    Diagnostics,
    declare,
    needs="diagnostics",
)
