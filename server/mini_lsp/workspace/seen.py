"""What the model has seen of each file, to refuse a blind write and to tell it what has changed since."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.text.diff import Change, unified
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import same, split_lines, to_lf
from mini_lsp.workspace.files import Workspace

REMEMBERED = 100
EXCERPT_LIMIT = 48_000
LINE_LIMIT = 8_000
DIFF_LIMIT = 3_000
DIFFS_LIMIT = 12_000


@dataclass(frozen=True)
class SeenFile:
    path: Path
    text: str | None
    unseen: int = 0
    """A bit for each line that was not shown."""
    sent: bool = False
    mark: object = None
    """Changes when the file may have."""


class SeenFiles:
    def __init__(self) -> None:
        self._known: dict[Path, SeenFile] = {}
        self._missed: list[Change] = []
        """What others changed just before the model's own edit of the same file."""

    def add(self, seen: SeenFile) -> None:
        known = self._known.pop(seen.path, None)
        if known and known.text == seen.text:
            seen = replace(seen, unseen=known.unseen & seen.unseen, sent=known.sent and not known.unseen)
        self._known[seen.path] = seen
        if len(self._known) > REMEMBERED:
            del self._known[next(iter(self._known))]

    def wrote(self, change: Change, *, whole: bool = False) -> None:
        """The model knows its own change, so it knows the file as well as it did before."""
        known = self._known.get(change.path)
        if whole or (known and not known.unseen and same(known.text or "", change.before or "")):
            self._known.pop(change.path, None)
            self.add(SeenFile(change.path, change.after, sent=whole or bool(known and known.sent)))
        else:
            if known and not same(known.text or "", change.before or ""):
                self._missed.append(Change(change.path, known.text, change.before))
            self.add(SeenFile(change.path, change.after, unseen=-1))

    def moved(self, path: Path, to: Path | None) -> None:
        if (known := self._known.pop(path, None)) and to:
            self.add(replace(known, path=to, mark=None))

    def sent(self) -> None:
        """A request has gone out with all that was seen so far."""
        self._known |= {path: replace(seen, sent=True) for path, seen in self._known.items() if not seen.sent}

    def forget(self) -> None:
        """The history that showed the files is gone."""
        self._known = {path: replace(seen, unseen=-1) for path, seen in self._known.items()}

    def objection(self, path: Path, text: str) -> str:
        """Why the model may not replace this text; empty if it may."""
        known = self._known.get(path)
        if known and not same(known.text or "", text):
            return "it has changed since you saw it"
        if known is None or known.unseen:
            return "you have not read all of it"
        return "" if known.sent else "you had not seen it yet when you wrote this call"

    async def changes(self, workspace: Workspace, may_read: Callable[[Path], bool]) -> str:
        """What differs from what the model last saw or wrote. It then counts as seen."""
        reports: list[str] = []

        async def report(change: Change) -> bool:
            """Whether all of the change is shown."""
            name, diff = workspace.name(change.path), ""
            if change.after and may_read(change.path) and sum(map(len, reports)) < DIFFS_LIMIT:
                diff = await asyncio.to_thread(unified, name, change.before, change.after, 1)
            reports.append(shorten(diff, DIFF_LIMIT) or f"{name}: {'gone' if change.after is None else 'changed'}\n")
            return reports[-1] == diff

        for change in self._missed:
            await report(change)
        now: dict[Path, SeenFile] = {}  # kept apart until the end: after a cancellation, nothing was told
        for path, known in list(self._known.items()):
            if (mark := workspace.mark(path)) == known.mark:
                continue
            try:
                text = await workspace.read(path)
            except MiniError:
                text = None
            if (text is None) == (known.text is None) and same(text or "", known.text or ""):
                now[path] = replace(known, mark=mark)
            else:
                whole = await report(Change(path, known.text, text)) and not known.unseen
                now[path] = SeenFile(path, text, 0 if whole else -1, mark=mark)
        self._known, self._missed = self._known | now, []
        return "".join(reports)


def excerpt(path: Path, text: str, first: int, limit: int, room: int = EXCERPT_LIMIT) -> tuple[str, SeenFile]:
    """Lines from `first`, which counts from 1, for the model, with what is missing and how to get it."""
    lines = split_lines(text)
    if first > max(len(lines), 1):
        raise MiniError(f"The file has only {len(lines):,} lines.")
    shown: list[str] = []
    cut = 0
    for number, line in enumerate(lines[first - 1 : first - 1 + limit], first - 1):
        short = shorten(line, LINE_LIMIT)
        if (room := room - len(short.encode(errors="replace"))) < 0 and shown:
            break
        shown.append(short)
        cut |= (short != line) << number
    end = first - 1 + len(shown)
    remarks = [f"Lines {first}-{end} of {len(lines)}."] * (len(shown) < len(lines))
    remarks += [f"Read on with offset {end + 1}."] * (end < len(lines))
    remarks += ["Long lines are cut; grep shows any part of one."] * bool(cut)
    unseen = ((1 << len(lines)) - 1) & ~((1 << end) - (1 << (first - 1))) | cut
    footer = f"\n[{' '.join(remarks)}]" if remarks else ""
    return (to_lf("".join(shown)) + footer if text.strip() else "(The file is blank.)"), SeenFile(path, text, unseen)
