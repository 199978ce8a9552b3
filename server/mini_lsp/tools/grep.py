"""grep: matching lines, under the names of their files."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from itertools import chain, groupby, islice

from pydantic import TypeAdapter, model_validator
from pydantic.json_schema import SkipJsonSchema

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.search import basic_syntax, globs
from mini_lsp.search.found import Found
from mini_lsp.search.pattern import LENGTH_LIMIT, Pattern
from mini_lsp.search.search import Hit, Search, Stopped, one_line
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.searching import declare_search

MOST_CONTEXT = 100
NO_FILES = "No files to search. A secret file must be named."


class Grep(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None
    context: int = 0
    files_only: bool = False
    # Models send these, as Claude Code's tool has them. No request pays for them.
    type: SkipJsonSchema[str | None] = None
    offset: SkipJsonSchema[int] = 0

    @model_validator(mode="before")
    @classmethod
    def from_claude_code(cls, given: Json) -> Json:
        """Its options, where mini has the like."""
        given = dict(given)
        for name in ("-n", "head_limit"):
            given.pop(name, None)
        if _take(given, "multiline", bool):
            given["multiline"] = True
        if _take(given, "-i", bool) and isinstance(given.get("pattern"), str):
            given["pattern"] = f"(?i){given['pattern']}"
        if lines := max(_take(given, name, int) or 0 for name in ("-A", "-B", "-C")):
            given.setdefault("context", lines)
        if given.get("output_mode") in ("content", "files_with_matches", "count"):
            given.setdefault("files_only", given.pop("output_mode") != "content")
        return given


def _take[T](given: Json, name: str, kind: type[T]) -> T | None:
    """A value that is not of that kind, even as text, stays for validation to refuse."""
    if name in given:
        with suppress(ValueError):
            value = TypeAdapter(kind).validate_python(given[name])
            del given[name]
            return value
    return None


async def declare(arguments: Grep, scope: Scope) -> Action:
    glob = globs.parse(arguments.glob) if arguments.glob else None
    if arguments.type:
        glob = globs.of_type(arguments.type, glob)

    def run(search: Search, show: Callable[[str], str]) -> str:
        return report(search, arguments.pattern, show, arguments.context, arguments.files_only, arguments.offset)

    where = "".join(f" in {part}" for part in (arguments.path, arguments.glob, arguments.type) if part)
    return await declare_search(scope, f"grep {arguments.pattern}{where}", arguments.path, glob, run)


def report(
    search: Search,
    pattern: str,
    show: Callable[[str], str],
    context: int = 0,
    files_only: bool = False,
    offset: int = 0,
) -> str:
    context, offset = 0 if files_only else min(max(context, 0), MOST_CONTEXT), min(max(offset, 0), 10**9)
    found = Found(lambda name: one_line(show(name)))
    try:
        with closing(_hits(search, pattern, context, found.notes)) as hits:
            if files_only:
                files = (group for _, group in groupby(hits, lambda hit: hit.name))
                found.take_files(chain.from_iterable(islice(files, offset, None)))
            else:
                found.take_lines(islice(hits, offset, None))
    except Stopped as reason:
        found.notes.append(f"Stopped early: {reason}.")
    lines = found.lines()
    if not lines and "" not in search.skipped:
        lines.append(f"No matches{f' after the first {offset}' if offset else ''}." if search.searched else NO_FILES)
        lines += search.why_empty(show)
    return "\n".join([*lines, *(f"[{note}]" for note in found.all_notes()), *search.not_searched(show)])


def _hits(search: Search, pattern: str, context: int, notes: list[str]) -> Generator[Hit]:
    """A pattern that finds nothing, or is none, may be in grep's basic syntax."""
    other = basic_syntax.translated(pattern) if len(pattern) <= LENGTH_LIMIT else None
    meant = _compiled(other) if other else None
    is_sure = meant and basic_syntax.is_sure(pattern)
    if not is_sure or _compiled(pattern):
        with closing(search.hits(Pattern(pattern), context)) as hits:
            if first := next(hits, None):
                yield from chain([first], hits)
                return
    if meant and is_sure:
        notes.append(f"Nothing matches it as written, so it was taken as {other}")
        yield from search.hits(meant, context)
    elif meant:
        notes.append(f"A backslash makes a sign plain. For grep's operator, write {other}")


def _compiled(pattern: str) -> Pattern | None:
    try:
        return Pattern(pattern)
    except MiniError:
        return None


TOOL = Tool(
    "grep",
    "Find lines by regex; (?i) ignores case. glob: e.g. *.{ts,tsx}. Skips what git ignores, unless named.",
    Grep,
    declare,
)
