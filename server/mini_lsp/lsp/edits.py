"""The two forms of text edit that mini sends, and their translation to and from LSP's types."""

import re
from bisect import bisect_right
from itertools import pairwise, zip_longest
from math import inf

from lsprotocol import types

from mini_lsp.text.diff import Hunk, by_line, grouped, hunks
from mini_lsp.text.lines import Encoding, split_lines, width
from mini_lsp.text.splices import WORDS_BELOW, Splice, as_splices, line_starts, narrowed
from mini_lsp.workspace.buffer import Position, Range, TextEdit

EMPTY_EDIT = TextEdit(Range(Position(0, 0), Position(0, 0)), "")
CHARACTER = re.compile(r"\r\n|.", re.DOTALL)
MOST_EDITS = 10_000
"""In one message. Many more would hold up the server and the editor for seconds."""
JOINED_EDITS = 500
"""What more than MOST_EDITS are joined to."""
LONG_HUNK = 500
"""Lines. A longer hunk is sent line by line."""
NEARBY = 50
"""Lines around the one last typed in, where a cursor is likely to be."""
MOST_SPARED = 400
"""Edits near that line that are not joined. One line may be a whole minified file."""


class OldText:
    """The text that the edits are made for, and the line of it that the user last typed in."""

    def __init__(self, text: str, typed_line: int | None) -> None:
        self.text = text
        self.lines = split_lines(text)
        self.starts = line_starts(self.lines)
        self.typed_line = typed_line

    def line_at(self, offset: int) -> int:
        line = bisect_right(self.starts, offset) - 1
        if line == len(self.lines) and self.text and not self.text.endswith(("\n", "\r")):
            return line - 1
        return line

    def distance(self, start: int, end: int) -> float:
        """In lines, from the line last typed in to the text between these offsets."""
        if self.typed_line is None:
            return inf
        return max(self.line_at(start) - self.typed_line, self.typed_line - self.line_at(end), 0)

    def edit(self, splice: Splice, encoding: Encoding) -> TextEdit:
        def position(offset: int) -> Position:
            line = self.line_at(offset)
            return Position(line, width(self.text[self.starts[line] : offset], encoding))

        return TextEdit(Range(position(splice.start), position(splice.end)), splice.added)


def narrow_edits(old: str, new: str, encoding: Encoding, typed_line: int | None = None) -> list[TextEdit]:
    """Only the characters that change. For an editor that checks the version, and is exact at any column."""
    text = OldText(old, typed_line)
    parts: list[Hunk] = []
    for hunk in hunks(text.lines, split_lines(new)):
        size = text.starts[hunk.end] - text.starts[hunk.start] + sum(map(len, hunk.lines))
        parts += by_line(hunk) if size >= WORDS_BELOW else [hunk]
    will_be_joined = len(parts) > MOST_EDITS
    found: list[Splice] = []
    for whole in as_splices(parts, old, text.starts):
        is_cheap = not will_be_joined and whole.size < WORDS_BELOW
        found += narrowed(whole) if is_cheap or text.distance(whole.start, whole.end) <= NEARBY else [whole]
    found = _fewer(found, text)
    return [text.edit(splice, encoding) for splice in _behind_the_cursor(found, text)]


def line_edits(
    old: str, new: str, encoding: Encoding, typed_line: int | None = None, *, run_past_end: bool = False
) -> list[TextEdit]:
    """Whole lines, from column 0, which every editor applies exactly.

    With `run_past_end`, an edit of a last line that has no newline ends on the line after it.
    """
    text = OldText(old, typed_line)
    if not text.lines:
        return [TextEdit(Range(Position(0, 0), Position(1, 0)), new)]
    parts: list[Hunk] = []
    for hunk in hunks(text.lines, split_lines(new)):
        parts += by_line(hunk) if len(hunk.lines) > LONG_HUNK else [hunk]
    found = _fewer(as_splices(_without_insertion_at_end(parts, text.lines), old, text.starts), text)
    edits = [text.edit(splice, encoding) for splice in found]
    if run_past_end and found and found[-1].end == len(old):
        edits[-1] = TextEdit(Range(edits[-1].range.start, Position(len(text.lines), 0)), edits[-1].text)
    return edits


def _behind_the_cursor(found: list[Splice], old: OldText) -> list[Splice]:
    """An insertion at a cursor pushes it along, away from what the user is typing. A replacement does not.

    So on the line last typed in, it takes in the next two characters. One would do, but Helix's cursor is one wide.
    """
    result = []
    for splice, following in zip_longest(found, found[1:]):
        is_amid_line = splice.start != old.starts[old.line_at(splice.start)]
        if not splice.removed and is_amid_line and old.distance(splice.start, splice.end) == 0:
            room = following.start if following else len(old.text)
            behind = "".join(CHARACTER.findall(old.text[splice.start : room][: 2 * len("\r\n")])[:2])
            result.append(Splice(splice.start, behind, splice.added + behind))
        else:
            result.append(splice)
    return result


def _without_insertion_at_end(found: list[Hunk], lines: list[str]) -> list[Hunk]:
    """Neovim adds a blank line to an insertion after the last line, so that line is replaced along with it."""
    if not found or found[-1].start < len(lines):
        return found
    *earlier, insertion = found
    if earlier and earlier[-1].end == len(lines):
        last_line = earlier.pop()
    else:
        last_line = Hunk(len(lines) - 1, len(lines), lines[-1:])
    return [*earlier, Hunk(last_line.start, len(lines), last_line.lines + insertion.lines)]


def _fewer(found: list[Splice], old: OldText) -> list[Splice]:
    """Joins neighbours where there are too many, but not near the line last typed in: that would move a cursor."""
    if len(found) <= MOST_EDITS:
        return found
    distances = {splice.start: old.distance(previous.start, splice.end) for previous, splice in pairwise(found)}
    near = [start for start, distance in distances.items() if distance <= NEARBY]
    spared = set(sorted(near, key=lambda start: distances[start])[:MOST_SPARED])
    most_in_one = len(found) // JOINED_EDITS + 1
    runs = grouped(found, lambda run, splice: len(run) < most_in_one and splice.start not in spared)

    def joined(run: list[Splice]) -> Splice:
        parts = [run[0].added]
        for previous, splice in pairwise(run):
            parts += old.text[previous.end : splice.start], splice.added
        return Splice(run[0].start, old.text[run[0].start : run[-1].end], "".join(parts))

    return [joined(run) for run in runs]


def to_lsp_edit(edit: TextEdit) -> types.TextEdit:
    start, end = edit.range.start, edit.range.end
    span = types.Range(types.Position(start.line, start.character), types.Position(end.line, end.character))
    return types.TextEdit(range=span, new_text=edit.text)


def from_lsp_range(span: types.Range) -> Range:
    return Range(Position(span.start.line, span.start.character), Position(span.end.line, span.end.character))
