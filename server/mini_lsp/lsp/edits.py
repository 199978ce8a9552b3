"""The two forms of text edit that mini sends, and their translation to and from LSP's types."""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types

from mini_lsp.text.diff import Hunk, hunks
from mini_lsp.text.lines import Encoding, split_lines, width
from mini_lsp.text.splices import splices
from mini_lsp.workspace.buffer import Position, Range, TextEdit

EMPTY_EDIT = TextEdit(Range(Position(0, 0), Position(0, 0)), "")


def narrow_edits(old: str, new: str, encoding: Encoding) -> list[TextEdit]:
    """Only the characters that change. For an editor that checks the version, and is exact at any column."""
    lines = split_lines(old)
    if not lines or old.endswith(("\n", "\r")):
        lines.append("")
    starts = [0, *accumulate(map(len, lines[:-1]))]

    def position(offset: int) -> Position:
        line = bisect_right(starts, offset) - 1
        return Position(line, width(old[starts[line] : offset], encoding))

    return [
        TextEdit(Range(position(splice.start), position(splice.start + len(splice.removed))), splice.added)
        for splice in splices(old, new)
    ]


def line_edits(old: str, new: str, encoding: Encoding, *, run_past_end: bool = False) -> list[TextEdit]:
    """Whole lines, from column 0, which every editor applies exactly.

    With `run_past_end`, an edit of a last line that has no newline ends on the line after it.
    """
    lines = split_lines(old)
    if not lines:
        return [TextEdit(Range(Position(0, 0), Position(1, 0)), new)]
    edits = []
    for hunk in _without_insertion_at_end(hunks(lines, split_lines(new)), lines):
        if hunk.end == len(lines) and not old.endswith("\n") and not run_past_end:
            end = Position(hunk.end - 1, width(lines[-1], encoding))
        else:
            end = Position(hunk.end, 0)
        edits.append(TextEdit(Range(Position(hunk.start, 0), end), "".join(hunk.lines)))
    return edits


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


def to_lsp_edit(edit: TextEdit) -> types.TextEdit:
    start, end = edit.range.start, edit.range.end
    span = types.Range(types.Position(start.line, start.character), types.Position(end.line, end.character))
    return types.TextEdit(range=span, new_text=edit.text)


def from_lsp_range(span: types.Range) -> Range:
    return Range(Position(span.start.line, span.start.character), Position(span.end.line, span.end.character))
