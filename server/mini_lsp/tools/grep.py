"""grep: matching lines, under the names of their files."""

from collections.abc import Callable
from contextlib import closing

from pydantic import model_validator

from mini_lsp.base.messages import Json
from mini_lsp.policy.effects import Effects
from mini_lsp.search import consent, globs
from mini_lsp.search.found import Found
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.search import Search, Stopped, one_line
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

MOST_CONTEXT = 100
NO_FILES = "No files to search. An ignored folder or a secret file must be named."


class Grep(Arguments):
    pattern: str
    path: str | None = None
    glob: str | None = None
    context: int = 0
    files_only: bool = False

    @model_validator(mode="before")
    @classmethod
    def from_claude_code(cls, given: Json) -> Json:
        """Its options, where mini has the like."""
        given = dict(given)
        for name in ("-n", "head_limit"):
            given.pop(name, None)
        if given.get("multiline") is False:
            del given["multiline"]
        if isinstance(given.get("-i"), bool) and given.pop("-i") and isinstance(given.get("pattern"), str):
            given["pattern"] = f"(?i){given['pattern']}"
        if sides := [given.pop(name) for name in ("-A", "-B", "-C") if isinstance(given.get(name), int)]:
            given.setdefault("context", max(sides))
        if given.get("output_mode") in ("content", "files_with_matches", "count"):
            given.setdefault("files_only", given.pop("output_mode") != "content")
        return given


async def declare(arguments: Grep, scope: Scope) -> Action:
    workspace = scope.workspace
    glob = globs.parse(arguments.glob) if arguments.glob else None
    top = globs.top_of(glob, arguments.path, workspace.resolve)

    def show(name: str) -> str:
        return workspace.name(top / name)

    async def run() -> Output:
        policy = consent.after_yes(scope.policy, top)
        in_editor = workspace.decoded_by_editor() | await workspace.unsaved()
        search = Search(workspace.tree, top, glob, in_editor, policy.may_read)
        text = await search.run(
            lambda: report(search, arguments.pattern, show, arguments.context, arguments.files_only)
        )
        return Output("\n".join([text, *consent.left_out(policy, top)]), guesses=search.guesses)

    where = "".join(f" in {part}" for part in (arguments.path, arguments.glob) if part)
    return Action(f"grep {arguments.pattern}{where}", Effects(reads=(top,)), run)


def report(search: Search, pattern: str, show: Callable[[str], str], context: int = 0, files_only: bool = False) -> str:
    found = Found(lambda name: one_line(show(name)))
    context = 0 if files_only else min(max(context, 0), MOST_CONTEXT)
    try:
        with closing(search.hits(Pattern(pattern), context)) as hits:
            (found.take_files if files_only else found.take_lines)(hits)
    except Stopped as reason:
        found.notes.append(f"Stopped early: {reason}.")
    lines = found.lines()
    if not lines and "" not in search.skipped:
        lines.append("No matches." if search.searched else NO_FILES)
    return "\n".join([*lines, *(f"[{note}]" for note in found.all_notes()), *search.not_searched(show)])


TOOL = Tool(
    "grep",
    "Find lines by regex; (?i) ignores case. path: a folder or file. glob: e.g. *.{ts,tsx}. "
    "context: lines around each. Skips gitignored folders unless named.",
    Grep,
    declare,
)
