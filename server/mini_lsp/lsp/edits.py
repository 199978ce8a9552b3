"""The two forms of text edit that mini sends."""

from bisect import bisect_right
from itertools import accumulate

from mini_lsp.base.messages import Json
from mini_lsp.text.diff import Hunk, hunks
from mini_lsp.text.lines import Encoding, split_lines, width
from mini_lsp.text.splices import splices

NOTHING = {"range": {side: {"line": 0, "character": 0} for side in ("start", "end")}, "newText": ""}


def narrow_edits(old: str, new: str, encoding: Encoding) -> list[Json]:
    """Only the characters that change. For an editor that checks the version, and is exact at any column."""
    lines = split_lines(old)
    if not lines or old.endswith(("\n", "\r")):
        lines.append("")
    starts = [0, *accumulate(map(len, lines[:-1]))]

    def position(offset: int) -> Json:
        line = bisect_right(starts, offset) - 1
        return {"line": line, "character": width(old[starts[line] : offset], encoding)}

    return [
        {"range": {"start": position(one.start), "end": position(one.start + len(one.removed))}, "newText": one.added}
        for one in splices(old, new)
    ]


def line_edits(old: str, new: str, encoding: Encoding, neovim: bool = False) -> list[Json]:
    """Whole lines, from column 0, which every editor applies exactly."""
    lines = split_lines(old)
    if not lines:
        return [_edit(0, {"line": 1, "character": 0}, new)]
    found = hunks(lines, split_lines(new))
    if found and found[-1].start == len(lines):  # Neovim adds a blank line to an insertion after the last
        last = found.pop()
        joined = found.pop() if found and found[-1].end == len(lines) else Hunk(len(lines) - 1, len(lines), lines[-1:])
        found.append(Hunk(joined.start, len(lines), joined.lines + last.lines))

    def end(line: int) -> Json:
        # Neovim would take a final newline for a blank line, unless the edit runs past the end.
        if line == len(lines) and not old.endswith("\n") and not (neovim and new.endswith("\n")):
            return {"line": line - 1, "character": width(lines[-1], encoding)}
        return {"line": line, "character": 0}

    return [_edit(hunk.start, end(hunk.end), "".join(hunk.lines)) for hunk in found]


def _edit(start: int, end: Json, text: str) -> Json:
    return {"range": {"start": {"line": start, "character": 0}, "end": end}, "newText": text}
