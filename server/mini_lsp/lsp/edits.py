"""The one form of text edit that Neovim, VS Code and Helix all apply exactly: whole lines, from column 0."""

from mini_lsp.messages import Json
from mini_lsp.text import Encoding, split_lines, width
from mini_lsp.workspace.diff import Hunk, hunks

NOTHING = {"range": {side: {"line": 0, "character": 0} for side in ("start", "end")}, "newText": ""}


def line_edits(old: str, new: str, encoding: Encoding, neovim: bool = False) -> list[Json]:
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
