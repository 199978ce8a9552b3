"""How a command's write to a file combines with the text in its buffer, and what of it an editor cannot carry. Pure."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp
from mini_lsp.changes.versions import Version, is_text
from mini_lsp.text.lines import line_ending
from mini_lsp.text.merge import Merged, merge_by_line
from mini_lsp.workspace.buffer import mixes_endings
from mini_lsp.workspace.editor import Editor

LINES_NAMED = 20


@dataclass(frozen=True)
class Rewrite:
    """What a command made of a file."""

    known: Version
    """The file before, as the editor knew it."""
    base: str
    """The text of that, as the editor decoded it."""
    written: Version | None

    @property
    def is_readable(self) -> bool:
        """Whether the written text is sure. A guess at a legacy encoding counts where the editor agrees with it."""
        if self.written is None or not is_text(self.written):
            return False
        if self.written.encoding.startswith("utf"):
            return True
        if self.written.encoding == self.known.encoding and self.base == self.known.text:
            return True
        return all(character.isascii() for character in set(self.written.text) - set(self.base))

    @property
    def changes_encoding(self) -> bool:
        assert self.written
        if self.written.encoding == self.known.encoding:
            return False
        with suppress(MiniError):  # ASCII is the same in most encodings
            return replace(self.written, encoding=self.known.encoding).to_bytes() != self.written.to_bytes()
        return True

    def changes_endings(self, editor: Editor) -> bool:
        assert self.written
        text = self.written.text
        if mixes_endings(text) and not editor.keeps_mixed_endings:
            return True
        return "\n" in text and line_ending(text) != line_ending(self.base)

    def changes_only_text(self, editor: Editor) -> bool:
        return self.is_readable and not self.changes_encoding and not self.changes_endings(editor)

    def endings_can_land(self, editor: Editor) -> bool:
        """Only mini's own clients give a whole buffer other line endings, and then only one kind."""
        assert self.written
        endings = set(re.findall(r"\r+\n?|\n", self.written.text))
        return "confirm" in editor.features and endings in ({"\n"}, {"\r\n"})

    def cannot_land(self, editor: Editor) -> list[str]:
        """What an edit of the buffer cannot carry, in words for the model."""
        if not self.is_readable:
            return ["all of the command's change, whose result mini cannot read as text"]
        parts = []
        if self.changes_endings(editor) and not self.endings_can_land(editor):
            parts.append("the new line endings")
        if self.changes_encoding:
            parts.append("the new encoding")
        return parts

    def merged_with(self, typed: str, editor: Editor) -> Merged:
        """The buffer's text with the command's change, and the lines where the user's change stays in its place."""
        assert self.written
        if not self.changes_endings(editor):
            return merge_by_line(self.base, self.written.text, typed, are_independent=True)
        base, written = _with_lf(self.base), _with_lf(self.written.text)
        text, overlaps = merge_by_line(base, written, _with_lf(typed), are_independent=True)
        ending = line_ending(self.written.text if self.endings_can_land(editor) else typed)
        return Merged(text.replace("\n", ending), overlaps)


@dataclass(frozen=True)
class MissedWrite(Rewrite):
    """One that is on disk, and that the file's buffer has not loaded."""

    known_time: int
    """When the known file was last modified."""
    stamp: Stamp | None
    """Of the file as the command left it."""
    typed: str | None
    """The buffer's unsaved text as the command started, which may have had the same change already."""
    may_take_back: bool
    """Whether mini may undo the write to spare the user a conflict. It may while the model can still be told."""


class MergeTransform:
    """A merge as the transform of an edit. It keeps the overlaps of its last run, which is the one that landed."""

    def __init__(self, merge: Callable[[str | None], Merged]) -> None:
        self._merge = merge
        self.overlaps: list[int] = []

    def __call__(self, text: str | None) -> str:
        merged, self.overlaps = self._merge(text)
        return merged


def line_numbers(overlaps: list[int]) -> str:
    return ", ".join(str(line + 1) for line in overlaps[:LINES_NAMED])


def _with_lf(text: str) -> str:
    """A command that adds a CR to each line may add a second one, or one to a last line that has no LF."""
    return re.sub(r"\r+(?=\n|\Z)", "", text)
