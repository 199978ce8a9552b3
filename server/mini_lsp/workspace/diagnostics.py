"""What the editor's other language servers say about a file."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.text.diff import hunks
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import split_lines, to_lf
from mini_lsp.workspace.editor import path_of
from mini_lsp.workspace.files import Workspace

SEVERITIES = {1: "error", 2: "warning", 3: "note", 4: "hint"}
NAMED = 5
_PLACE = re.compile(r"\blines? \d+|:\d+:\d+")


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    column: int
    severity: str
    message: str

    @classmethod
    def from_json(cls, diagnostic: Json) -> Problem:
        start, severity = diagnostic["range"]["start"], SEVERITIES.get(diagnostic.get("severity") or 1, "note")
        return cls(start["line"], start["character"], severity, " ".join(diagnostic["message"].split()))

    def row(self, name: str) -> str:
        return f"{name}:{self.line + 1}: {self.severity}: {shorten(self.message, 500)}"


@dataclass(frozen=True)
class Report:
    text: str = ""
    """The file, as the report arrived."""
    problems: tuple[Problem, ...] = ()
    fresh: bool = True
    """False where a language server has not answered for that text."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]


async def text_of(workspace: Workspace, path: Path) -> str | None:
    try:
        return await workspace.read(path)
    except MiniError, OSError:
        return None


async def check(workspace: Workspace, path: Path, seconds: float, *, is_new: bool = False) -> Report | None:
    """None where no language server reports on the file at this real path."""
    if await text_of(workspace, path) is None:  # Neovim would make a buffer for it
        return None
    params: Json = {"uris": [workspace.editor.uri(path)], "timeout": round(seconds * 1000)}
    if is_new:
        params["created"] = True
    try:
        answers = await workspace.editor.request("diagnostics", params)
    except MiniError:
        return Report(fresh=False)
    if not answers:
        return None
    return Report(await text_of(workspace, path) or "", _problems(answers[0]), answers[0]["fresh"])


async def files_with_problems(workspace: Workspace) -> list[Path]:
    """As far as the editor knows now."""
    answers = await workspace.editor.request("diagnostics", {"uris": [], "timeout": 0}) or []
    return [real(path) for answer in answers if _problems(answer) and (path := path_of(answer["uri"]))]


def new_errors(old: Report, new: Report) -> list[Problem]:
    """An old error may have moved with its line, or stand in the text that replaced that line, as after a formatter."""
    if not old.errors or not new.errors:
        return new.errors
    before, after = split_lines(to_lf(old.text)), split_lines(to_lf(new.text))
    changes = hunks(before, after)
    removed = {line: hunk.start for hunk in changes for line in range(hunk.start, hunk.end)}
    added = {line: hunk.start for hunk in changes for line in range(hunk.at, hunk.new_end)}

    def wording(lines: list[str]) -> Callable[[int], Hashable]:
        return lambda line: "".join(lines[line : line + 1]).strip()

    olds, news = old.errors, new.errors
    for place_before, place_after in (wording(before), wording(after)), (removed.get, added.get):
        old_keys, new_keys = _keys(olds, place_before), _keys(news, place_after)
        olds, news = _unmatched(olds, old_keys, new_keys), _unmatched(news, new_keys, old_keys)
    return news


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more


def unanswered(names: Sequence[str]) -> str:
    return f"Not checked, as the language server has not answered yet: {some(names)}."


def _keys(errors: list[Problem], place: Callable[[int], Hashable]) -> list[Hashable]:
    """A message may name another line, which moves too."""
    return [(_PLACE.sub("", error.message), place(error.line)) for error in errors]


def _unmatched(errors: list[Problem], keys: list[Hashable], others: list[Hashable]) -> list[Problem]:
    left, unmatched = Counter(others), []
    for error, key in zip(errors, keys, strict=True):
        left[key] -= 1
        if left[key] < 0:
            unmatched.append(error)
    return unmatched


def _problems(answer: Json) -> tuple[Problem, ...]:
    """Errors and warnings, each once, in the file's order."""
    found = set(map(Problem.from_json, answer["diagnostics"]))
    return tuple(sorted(problem for problem in found if problem.severity in ("error", "warning")))
