"""What the model has seen of each file, to refuse a blind write and to tell it what has changed since."""

import asyncio
import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.text.diff import Change, unified
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import same, split_lines
from mini_lsp.text.notebook import is_notebook, notebook_in
from mini_lsp.workspace.files import Workspace

REMEMBERED = 100
DIFF_LIMIT = 3_000
DIFFS_LIMIT = 12_000

Lines = tuple[range, ...]
"""Ranges of line numbers, which count from 0. None is empty, and none overlaps another."""
ALL_LINES: Lines = (range(sys.maxsize),)


@dataclass(frozen=True)
class SeenFile:
    path: Path
    text: str | None
    unseen: Lines = ()
    """The lines that were not shown, or not in full."""
    sent: bool = False
    """Whether a request has carried it to the model."""
    fingerprint: object = None
    """The workspace's, when the text was read."""
    result: float = math.inf
    """The number of the oldest result on which the model's knowledge of it rests, if any."""


class SeenFiles:
    def __init__(self) -> None:
        self._known: dict[Path, SeenFile] = {}
        self._missed: list[Change] = []
        """What others changed just before the model's own edit of the same file."""

    def add(self, seen: SeenFile) -> None:
        known = self._known.pop(seen.path, None)
        if known and known.text == seen.text:
            result = min(known.result, seen.result) if seen.unseen else seen.result
            unseen = _in_both(known.unseen, seen.unseen)
            seen = replace(seen, unseen=unseen, sent=known.sent and not known.unseen, result=result)
        self._known[seen.path] = seen
        if len(self._known) > REMEMBERED:
            oldest = next(iter(self._known))
            del self._known[oldest]

    def wrote(self, change: Change) -> None:
        """The model gave all of the new text, so it knows the file."""
        self._known.pop(change.path, None)
        self.add(SeenFile(change.path, change.after, sent=True))

    def edited(self, change: Change) -> None:
        """The model knows its own change, so it knows the file as well as it did before."""
        known = self._known.get(change.path)
        if known and not same(known.text or "", change.before or ""):
            self._missed.append(Change(change.path, known.text, change.before))
        elif known:
            del self._known[change.path]
            unseen = _carried(known.unseen, change)
            self.add(SeenFile(change.path, change.after, unseen, sent=known.sent, result=known.result))
            return
        self.add(SeenFile(change.path, change.after, ALL_LINES))

    def moved(self, path: Path, to: Path | None) -> None:
        """`to` is None for a delete."""
        known = self._known.pop(path, None)
        if known and to:
            self.add(replace(known, path=to, fingerprint=None))

    def sent(self) -> None:
        """A request has gone out with all that was seen so far."""
        self._known |= {path: replace(seen, sent=True) for path, seen in self._known.items() if not seen.sent}

    def forget(self, last_result: float = math.inf) -> None:
        """The history that showed the files is gone: all of it, or the results up to that number."""
        for path, seen in self._known.items():
            if seen.result <= last_result:
                self._known[path] = replace(seen, unseen=ALL_LINES, result=math.inf)

    def known(self, path: Path) -> SeenFile | None:
        return self._known.get(path)

    def objection(self, path: Path, text: str) -> str:
        """Why the model may not replace this text; empty if it may."""
        known = self._known.get(path)
        if known and not same(known.text or "", text):
            return "it has changed since you saw it"
        if known is None or known.unseen:
            return "you have not read all of it, or no longer have what you read"
        if not known.sent:
            return "you had not seen it yet when you wrote this call"
        return ""

    async def changes(self, workspace: Workspace, may_read: Callable[[Path], bool]) -> str:
        """What differs from what the model last saw or wrote. It then counts as seen."""
        reports: list[str] = []

        async def report(change: Change) -> bool:
            """Returns whether all of the change is shown."""
            name = workspace.name(change.path)
            diff = ""
            if change.after and may_read(change.path) and sum(map(len, reports)) < DIFFS_LIMIT:
                diff = await asyncio.to_thread(_diff, name, change)
            if not diff:
                reports.append(f"{name}: {'gone' if change.after is None else 'changed'}\n")
                return False
            reports.append(shorten(diff, DIFF_LIMIT))
            return reports[-1] == diff

        for change in self._missed:
            await report(change)
        now: dict[Path, SeenFile] = {}  # kept apart until the end: after a cancellation, nothing was told
        for path, known in list(self._known.items()):
            fingerprint = workspace.fingerprint(path)
            if fingerprint == known.fingerprint:
                continue
            try:
                text = await workspace.read(path)
            except MiniError:
                text = None
            if _is_unchanged(known.text, text):
                now[path] = replace(known, fingerprint=fingerprint)
                continue
            is_all_shown = await report(Change(path, known.text, text))
            unseen = () if is_all_shown and not known.unseen else ALL_LINES
            now[path] = SeenFile(path, text, unseen, fingerprint=fingerprint, result=known.result)
        self._known |= now
        self._missed = []
        return "".join(reports)


def _carried(unseen: Lines, change: Change) -> Lines:
    """Where those lines are afterwards. If the change reaches into any, all from its first line to its last count."""
    if not unseen:
        return ()
    if unseen == ALL_LINES or is_notebook(change.path):
        return ALL_LINES
    old, new = split_lines(change.before or ""), split_lines(change.after or "")
    start = _alike(old, new)
    below = _alike(old[start:][::-1], new[start:][::-1])
    end, shift = len(old) - below, len(new) - len(old)
    within = (range(start, end + shift),) if _in_both(unseen, (range(start, end),)) else ()
    after = (range(part.start + shift, part.stop + shift) for part in _in_both(unseen, (range(end, len(old)),)))
    return tuple(filter(None, (*_in_both(unseen, (range(start),)), *within, *after)))


def _alike(these: list[str], those: list[str]) -> int:
    """How many lines they start with in common."""
    return sum(takewhile(bool, map(operator.eq, these, those, strict=False)))


def _diff(name: str, change: Change) -> str:
    """Of a notebook, that of its cells."""
    before, after = (notebook_in(change.path, text) for text in (change.before, change.after))
    if before and after:
        return unified(name, before.text, after.text, 1)
    return unified(name, change.before, change.after, 1)


def _in_both(these: Lines, those: Lines) -> Lines:
    overlaps = (range(max(a.start, b.start), min(a.stop, b.stop)) for a in these for b in those)
    return tuple(overlap for overlap in overlaps if overlap)


def _is_unchanged(old: str | None, new: str | None) -> bool:
    if old is None or new is None:
        return old is new
    return same(old, new)
