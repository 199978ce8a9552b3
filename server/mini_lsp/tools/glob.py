"""glob: the names of files."""

from collections.abc import Callable

from pydantic.json_schema import SkipJsonSchema

from mini_lsp.policy.effects import Effects
from mini_lsp.search import consent, globs
from mini_lsp.search.search import Search, Stopped, one_line
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

LIMIT = 12_000
"""Bytes of names."""


class GlobArguments(Arguments):
    pattern: str
    path: SkipJsonSchema[str | None] = None
    """Models send one, as Claude Code's tool has it. The pattern can say the same, so no request pays for it."""


async def declare(arguments: GlobArguments, scope: Scope) -> Action:
    workspace, glob = scope.workspace, globs.parse(arguments.pattern)
    top = globs.top_of(glob, arguments.path, workspace.resolve)

    async def run() -> Output:
        policy = consent.after_yes(scope.policy, top)
        search = Search(workspace.tree, top, glob, await workspace.unsaved(), policy.may_read)
        text = await search.run(lambda: report(search, lambda name: workspace.name(top / name)))
        return Output("\n".join([text, *consent.left_out(policy, top)]))

    where = f" in {arguments.path}" if arguments.path else ""
    return Action(f"glob {arguments.pattern}{where}", Effects(reads=(top,)), run)


def report(search: Search, show: Callable[[str], str]) -> str:
    lines, size = [], 0
    try:
        for name in search.names():
            if size >= LIMIT:
                lines.append(f"[Output cut; more follow, from {one_line(show(name))}. Narrow the pattern to see them.]")
                break
            lines.append(one_line(show(name)))
            size += len(lines[-1].encode()) + 1
    except Stopped as reason:
        lines.append(f"[Stopped early: {reason}.]")
    if not lines and "" not in search.skipped:
        lines.append("No files match. An ignored folder must be named, and secret files are not listed.")
    return "\n".join([*lines, *search.not_searched(show)])


TOOL = Tool(
    "glob",
    "List files, e.g. src/**/*.py; a pattern without / matches at any depth. Skips gitignored folders unless named.",
    GlobArguments,
    declare,
)
