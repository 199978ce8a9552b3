"""grep: matching lines, under the names of their files."""

from collections.abc import Callable
from contextlib import closing

from mini_lsp.policy.effects import Effects
from mini_lsp.search import consent, globs
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.search import Search, Stopped, one_line
from mini_lsp.text.hints import WIDTH, excerpt
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

LIMIT = 16_000
"""Bytes of lines."""
MORE_FILES, MORE_LINES = 20, 2_000
"""How far the search goes on after that, to say where the rest is."""
NO_FILES = "No files to search. An ignored folder or a secret file must be named."


class Grep(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None


async def declare(arguments: Grep, scope: Scope) -> Action:
    workspace = scope.workspace
    top = workspace.resolve(arguments.path or ".")
    glob = globs.parse(arguments.glob) if arguments.glob else None
    if glob and glob.base:
        rooted = workspace.resolve(glob.base)  # a glob is relative to `path`, but is often written from ROOT
        top = rooted if rooted.is_relative_to(top) or not arguments.path else workspace.resolve(str(top / glob.base))

    async def run() -> Output:
        policy = consent.after_yes(scope.policy, top)
        in_editor = workspace.decoded_by_editor() | await workspace.unsaved()
        search = Search(workspace.tree, top, glob, in_editor, policy.may_read)
        text = await search.run(lambda: report(search, arguments.pattern, lambda name: workspace.name(top / name)))
        return Output("\n".join([text, *consent.left_out(policy, top)]), guesses=search.guesses)

    where = "".join(f" in {part}" for part in (arguments.path, arguments.glob) if part)
    return Action(f"grep {arguments.pattern}{where}", Effects(reads=(top,)), run)


def report(search: Search, pattern: str, show: Callable[[str], str]) -> str:
    lines: list[str] = []
    notes: list[str] = []
    more: dict[str, int] = {}
    size, last, long, whole = 0, None, False, False
    try:
        with closing(search.hits(Pattern(pattern))) as hits:
            for hit in hits:
                if size < LIMIT:
                    heading = "" if hit.name == last else f"{one_line(show(hit.name))}\n"
                    lines.append(f"{heading}{hit.number}:{excerpt(hit.line, hit.column)}")
                    size += len(lines[-1].encode(errors="replace")) + 1
                    last, long = hit.name, long or len(hit.line) > WIDTH
                elif (hit.name not in more and len(more) == MORE_FILES) or sum(more.values()) == MORE_LINES:
                    break
                else:
                    more[hit.name] = more.get(hit.name, 0) + 1
            else:
                whole = True
    except Stopped as reason:
        notes.append(f"Stopped early: {reason}.")
    if long:
        notes.append("Long lines are cut at …, around their first match.")
    if more:
        counts = ", ".join(f"{one_line(show(name))} ({count})" for name, count in more.items())
        rest = "" if whole else ", and more"
        notes.append(f"Output cut. Lines not shown: {counts}{rest}. Narrow the pattern, path or glob to see them.")
    if not lines and "" not in search.skipped:
        lines.append("No matches." if search.searched else NO_FILES)
    return "\n".join([*lines, *(f"[{note}]" for note in notes), *search.not_searched(show)])


TOOL = Tool(
    "grep",
    "Find lines by regex; (?i) ignores case. path: a folder or file. glob: e.g. *.{ts,tsx}. "
    "Skips gitignored folders unless named.",
    Grep,
    declare,
)
