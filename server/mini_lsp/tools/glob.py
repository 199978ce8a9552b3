"""glob: the names of files."""

from collections.abc import Callable

from mini_lsp.policy.effects import Effects
from mini_lsp.search import globs
from mini_lsp.search.search import Search, Stopped, one_line
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

LIMIT = 12_000
"""Bytes of names."""


class GlobArguments(Arguments):
    pattern: str


async def declare(arguments: GlobArguments, scope: Scope) -> Action:
    workspace, glob = scope.workspace, globs.parse(arguments.pattern)
    top = workspace.resolve(glob.base or ".")

    async def run() -> Output:
        search = Search(workspace.tree, top, glob, await workspace.unsaved(), scope.policy.may_read)
        return Output(await search.run(lambda: report(search, lambda name: workspace.name(top / name))))

    return Action(f"glob {arguments.pattern}", Effects(reads=(top,)), run)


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
    return "\n".join(lines) or "No files match. An ignored folder must be named."


TOOL = Tool(
    "glob",
    "List files, e.g. src/**/*.py; a pattern without / matches at any depth. Skips gitignored folders unless named.",
    GlobArguments,
    declare,
)
