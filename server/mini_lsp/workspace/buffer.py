"""The server's copy of an open file."""

import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp
from mini_lsp.base.messages import Json
from mini_lsp.text.lines import Encoding, index, same, split_lines
from mini_lsp.workspace.disk import Disk, load, stamp_of

RECENT = 30
"""Seconds for which a buffer remembers its earlier texts. An editor saves one of them while the user types on."""
TYPING = 1
"""Seconds after a key in which the next is expected."""


@dataclass(frozen=True, order=True)
class Position:
    line: int
    character: int
    """In the units of the editor's encoding."""


@dataclass(frozen=True)
class Range:
    start: Position
    end: Position


@dataclass(frozen=True)
class TextEdit:
    range: Range
    text: str

    @classmethod
    def from_json(cls, edit: Json) -> TextEdit:
        """For the edits that an editor relays from its other language servers."""
        start, end = edit["range"]["start"], edit["range"]["end"]
        span = Range(Position(start["line"], start["character"]), Position(end["line"], end["character"]))
        return cls(span, edit["newText"])


@dataclass(frozen=True)
class LinesChanged:
    """One change: at this time, `count` lines from `start` took the place of `removed`."""

    time: float
    start: int
    count: int
    removed: list[str]


class EditableText:
    def __init__(self, text: str) -> None:
        self.lines = split_lines(text)
        self.text = text
        self._steps: deque[LinesChanged] = deque()

    @cached_property
    def text(self) -> str:
        return "".join(self.lines)

    def apply(self, edit: TextEdit, encoding: Encoding) -> None:
        """Takes time that depends on the edit's own lines alone."""
        first, start = self._locate(edit.range.start, encoding)
        last, end = self._locate(edit.range.end, encoding)
        # The neighbours are split again too: a line may lose its ending, or a CR may meet an LF.
        before = self._line(first - 1) + self._line(first)[:start]
        after = self._line(last)[end:] + self._line(last + 1)
        self._replace(max(first - 1, 0), last + 2, before + edit.text + after)

    def replace_all(self, text: str) -> None:
        self._replace(0, len(self.lines), text)

    def last_had(self, text: str, since: float = 0) -> float | None:
        """The last moment at which it was `text`, if that is recent and not before `since`."""
        if same(text, self.text):
            return time.monotonic()
        lines, size = self.lines[:], len(self.text)
        for step in takewhile(lambda step: step.time >= since, reversed(self._steps)):
            span = slice(step.start, step.start + step.count)
            size += sum(map(len, step.removed)) - sum(map(len, lines[span]))
            lines[span] = step.removed
            if abs(size - len(text)) <= len("\r\n") and same(text, "".join(lines)):
                return step.time
        return None

    def _replace(self, start: int, end: int, text: str) -> None:
        lines, now = split_lines(text), time.monotonic()
        while self._steps and self._steps[0].time < now - RECENT:
            self._steps.popleft()
        self._steps.append(LinesChanged(now, start, len(lines), self.lines[start:end]))
        self.lines[start:end] = lines
        self.__dict__.pop("text", None)

    def _locate(self, position: Position, encoding: Encoding) -> tuple[int, int]:
        """A line's number, and an index into that line."""
        if position.line >= len(self.lines):
            return len(self.lines), 0
        return position.line, index(self.lines[position.line], position.character, encoding)

    def _line(self, number: int) -> str:
        """Empty outside the text."""
        return self.lines[number] if 0 <= number < len(self.lines) else ""


class Buffer(EditableText):
    def __init__(self, path: Path, uri: str, text: str, version: int | None, *, verified: bool = True) -> None:
        super().__init__(text)
        self.path, self.uri, self.version = path, uri, version
        self.verified = verified
        """False for the text that we sent to an editor which does not report this file."""
        self.clean: str | None = None
        """The text when it last matched the disk. LSP does not say whether a buffer is modified."""
        self.disk = Disk()
        """The file as it was then, less its text."""
        self.mixed_on_disk = False
        """VS Code shows such a file with one kind of line ending."""
        self.saved_at: Stamp | None = None
        self.being_saved: str | None = None
        """Its text as the editor began the save that it has not yet reported, if it said so."""
        self.typed_at = 0.0
        self.typed_line: int | None = None
        self._matched_at = 0.0
        """When it last had the file's text. An older text on disk would be someone else's doing."""
        try:
            disk = load(path)
        except MiniError:  # such as a binary file, whose buffer can hold no text of the user's yet
            self.clean = text
        else:
            self.compare(disk)
            self._note(disk)
            if disk.stamp is None and not text.strip():  # nothing is typed yet, so a file that comes counts
                self.clean = text
        self.unexplained = text if self.clean is None and self.disk.stamp else None
        """Its first text, if that was not the file's, until mini has looked into whether it is unsaved or stale."""
        self.clean_until = 0.0
        """The changes before this moment are known to have been saved."""

    def is_being_typed_in(self) -> bool:
        return time.monotonic() - self.typed_at < TYPING

    def compare(self, disk: Disk) -> bool:
        """Take note of the file as it is now, and say whether it has changed behind the buffer's back."""
        if disk.stamp != stamp_of(self.path):
            return False  # it was read while the editor saved, and tells nothing
        if disk.text is not None and (self._was_saved_as(disk.text) or self._is_clean_text(disk.text)):
            self._note(disk)
        elif disk.text is not None and not disk.utf8 and same(_ascii_only(disk.text), _ascii_only(self.text)):
            self._take_as_clean(self.text, time.monotonic())
            self._note(disk)
        return disk.stamp != self.disk.stamp

    def saved(self) -> None:
        """By the time an editor says so, both the buffer and the file may have changed again."""
        written = self.being_saved
        self.being_saved = None
        with suppress(MiniError):
            disk = load(self.path)
            if disk.text is not None and self._was_saved_as(disk.text):
                self._note(disk)
                self.saved_at = disk.stamp
            elif not disk.utf8:  # our reading of it is a guess
                self._take_as_clean(self.text, time.monotonic())
                self._note(disk)
                self.saved_at = disk.stamp
            elif written is not None and self.is_being_typed_in():
                self._was_saved_as(written)
            elif self.is_being_typed_in():  # its last keys may be in no file, so it must not give way to the disk
                self.clean_until = time.monotonic()
            else:
                self._take_as_clean(self.text, time.monotonic())

    def _was_saved_as(self, text: str) -> bool:
        if (until := self.last_had(text, self._matched_at)) is None:
            return False
        self._take_as_clean(self.text if same(text, self.text) else text, until)
        return True

    def _is_clean_text(self, text: str) -> bool:
        return self.clean is not None and same(text, self.clean)

    def _take_as_clean(self, text: str, until: float) -> None:
        self.clean, self.clean_until = text, until
        self._matched_at = until

    def _note(self, disk: Disk) -> None:
        self.disk = Disk(None, disk.stamp, disk.encoding)
        self.mixed_on_disk = mixes_endings(disk.text or "")


def _ascii_only(text: str) -> str:
    """What reads alike in every encoding, which alone can show that a legacy file's buffer has unsaved text.

    The rest of a word goes too, since the later bytes of a Chinese or Japanese character can be letters and digits.
    """
    return re.sub(r"[^\x00-\x7f][^\x00-/:-?]*", "?", text)


def mixes_endings(text: str) -> bool:
    return "\r" in text and 0 < text.count("\r\n") < text.count("\n")


def edited(text: str, edits: list[TextEdit], encoding: Encoding) -> str:
    """All the ranges are in `text` as it is before the first edit."""
    copy = EditableText(text)
    in_order = sorted(edits, key=lambda edit: edit.range.start)
    for edit in reversed(in_order):
        copy.apply(edit, encoding)
    return copy.text
