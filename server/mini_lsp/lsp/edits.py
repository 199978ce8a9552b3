"""The two forms of text edit that mini sends, and their translation to and from LSP's types."""

from bisect import bisect_right
from itertools import accumulate, pairwise

from lsprotocol import types

from mini_lsp.text.diff import Hunk, hunks
from mini_lsp.text.lines import Encoding, split_lines, width
from mini_lsp.text.splices import splices
from mini_lsp.workspace.buffer import EditableText, Position, Range, TextEdit

EMPTY_EDIT = TextEdit(Range(Position(0, 0), Position(0, 0)), "")
MOST_EDITS = 500
"""In one message. Tens of thousands would hold up the server and the editor for seconds."""
NEARBY = 50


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


def fewer(edits: list[TextEdit], old: str, encoding: Encoding, typed_line: int | None) -> list[TextEdit]:
    """Joins neighbours where there are too many, but not near the line last typed in: that would move a cursor."""
    if len(edits) <= MOST_EDITS:
        return edits
    text = EditableText(old)
    most_in_one = len(edits) // MOST_EDITS + 1

    def passes_cursor(first: TextEdit, second: TextEdit) -> bool:
        if typed_line is None:
            return False
        return first.range.end.line - NEARBY <= typed_line <= second.range.start.line + NEARBY

    runs = [edits[:1]]
    for previous, edit in pairwise(edits):
        if len(runs[-1]) < most_in_one and not passes_cursor(previous, edit):
            runs[-1].append(edit)
        else:
            runs.append([edit])

    def joined(run: list[TextEdit]) -> TextEdit:
        parts = [run[0].text]
        for previous, edit in pairwise(run):
            parts += text.between(previous.range.end, edit.range.start, encoding), edit.text
        return TextEdit(Range(run[0].range.start, run[-1].range.end), "".join(parts))

    return [joined(run) for run in runs]


def to_lsp_edit(edit: TextEdit) -> types.TextEdit:
    start, end = edit.range.start, edit.range.end
    span = types.Range(types.Position(start.line, start.character), types.Position(end.line, end.character))
    return types.TextEdit(range=span, new_text=edit.text)


def from_lsp_range(span: types.Range) -> Range:
    return Range(Position(span.start.line, span.start.character), Position(span.end.line, span.end.character))
