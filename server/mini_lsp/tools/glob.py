"""glob: the names of files."""

from collections.abc import Callable

from pydantic.json_schema import SkipJsonSchema

from mini_lsp.search import globs
from mini_lsp.search.search import Search, Stopped, one_line
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.searching import declare_search

LIMIT = 12_000
"""Bytes of names."""


class GlobArguments(Arguments):
    pattern: str
    path: SkipJsonSchema[str | None] = None
    """Models send one, as Claude Code's tool has it. The pattern can say the same, so no request pays for it."""


async def declare(arguments: GlobArguments, scope: Scope) -> Action:
    title = f"glob {arguments.pattern}" + (f" in {arguments.path}" if arguments.path else "")
    return await declare_search(scope, title, arguments.path, globs.parse(arguments.pattern), report)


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
        lines += "No files match. Secret files are not listed.", *search.why_empty(show)
    return "\n".join([*lines, *search.not_searched(show)])


TOOL = Tool(
    "glob",
    "List files, e.g. src/**/*.py; a pattern without / matches at any depth.",
    GlobArguments,
    declare,
)
