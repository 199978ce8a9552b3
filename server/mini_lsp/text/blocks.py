"""A block that the model names by its two ends: finding it, cutting it out and putting it elsewhere."""

import re
from itertools import islice, takewhile
from typing import NamedTuple

from mini_lsp.base.errors import MiniError
from mini_lsp.text.hints import SHOWN, lines_at, nearest, numbers
from mini_lsp.text.lines import flatten, line_ending, occurrences, split_lines

_ATTACHED = re.compile(r"\s*(@[\w.]+(\(.*\))?|#\[.*\]|///.*)\s*$")
"""A decorator, an attribute or a doc comment, which belongs to the line below it."""


class Block(NamedTuple):
    text: str
    """With LF endings."""
    lines: range
    """From 0, less any blank ones at its ends."""
    is_whole_lines: bool
    is_quoted: bool
    """Nothing lies between its two ends, so the model has written all of it."""

    @property
    def place(self) -> str:
        first, last = self.lines.start + 1, self.lines.stop
        return f"line {first}" if first == last else f"lines {first}-{last}"


class Cut(NamedTuple):
    """Whole lines, with LF endings."""

    text: str
    gap: str
    """The blank lines that set them apart."""


def find(text: str, old: str, until: str) -> Block:
    """From the start of `old` through `until`, or just `old`."""
    flat, old, until = flatten(text), flatten(old), flatten(until)
    start = _only(flat, old, "old_string")
    after = end = start + len(old)
    if until and not old.rstrip().endswith(until.rstrip()):
        after = _end(flat + "\n", start, after, until)  # the model cannot see that a last line has no ending
        between, end = flat[end:after], after + len(until)
    else:
        between = ""
    block = flat[start:end]
    first, last = start + len(block) - len(block.lstrip()), start + len(block.rstrip())
    around = flat[flat.rfind("\n", 0, first) + 1 : first] + flat[last:].partition("\n")[0]
    lines = range(flat.count("\n", 0, first), flat.count("\n", 0, last) + 1)
    return Block(block, lines, not around.strip(), not between.strip())


def cut(text: str, block: Block, new: str) -> tuple[str, Cut]:
    """The text with `new` in place of the block's lines. Without `new`, the gap on one side of them goes too."""
    lines = split_lines(text)
    above, below = lines[: block.lines.start], lines[block.lines.stop :]
    if above and not new and len(block.lines) > 1 and _ATTACHED.match(above[-1]):
        raise MiniError(f"`{above[-1].strip()[:80]}` above the block would be left behind. Start old_string there.")
    before, after = (len(list(takewhile(str.isspace, side))) for side in (reversed(above), below))
    if after == len(below):
        gap, above = before, above if new else above[: len(above) - before]
    else:
        gap = min(before, after) if above else after
        below = below if new else below[gap:]
    taken = _ended(flatten("".join(lines[block.lines.start : block.lines.stop])))
    return "".join([*above, _ended(flatten(new)).replace("\n", line_ending(text)), *below]), Cut(taken, "\n" * gap)


def paste(text: str, taken: Cut, before: str = "", after: str = "") -> str:
    """Above the line in which `before` starts, or below the one in which `after` ends; else at the end."""
    ending, flat, lines = line_ending(text), flatten(text), split_lines(text)
    before, after = flatten(before), flatten(after)
    at = len(lines)
    if after:
        at = flat.count("\n", 0, _only(flat, after, "move_after") + len(after.rstrip("\n"))) + 1
    elif before:
        at = flat.count("\n", 0, _only(flat, before, "move_before") + len(before) - len(before.lstrip("\n")))
        while at and _ATTACHED.match(lines[at - 1]):
            at -= 1
    above, below = "".join(lines[:at]), "".join(lines[at:])
    following = next(filter(str.strip, lines[at:]), "")
    if _depth(following) > _depth(taken.text):
        raise MiniError(f"The block would take in the more indented lines below it, from `{following.strip()[:80]}`.")
    if before:
        return above + (taken.text + taken.gap).replace("\n", ending) + below
    return _appended(above, taken, ending) + below


def _depth(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))


def _appended(text: str, taken: Cut, ending: str) -> str:
    lead = ""
    if text:
        lead = taken.gap if text.endswith("\n") else "\n" + taken.gap
    return text + (lead + taken.text).replace("\n", ending)


def _ended(lines: str) -> str:
    return lines if not lines or lines.endswith("\n") else lines + "\n"


def _only(flat: str, quoted: str, name: str) -> int:
    if not quoted.strip():
        raise MiniError(f"{name} is blank, so it names no place.")
    starts = list(islice(occurrences(flat, quoted), SHOWN + 1))
    if not starts:
        raise MiniError(f"{name} was not found. {nearest(flat, quoted, '', name)}")
    if len(starts) > 1:
        raise _several(flat, starts, name)
    return starts[0]


def _end(flat: str, start: int, after: int, until: str) -> int:
    """Where `until` starts: its one place after `after`, or else its one place in what is indented under `start`."""
    if until.startswith("\n") and flat[after - 1] == "\n":
        after -= 1
    places = [after + at for at in islice(occurrences(flat[after:], until), SHOWN + 1)]
    if not places:
        raise MiniError("until was not found after old_string. Copy the block's last text exactly.")
    line = flat[flat.rfind("\n", 0, start + 1) + 1 :]
    depth = _depth(line)
    sibling = re.compile(rf"^[ \t]{{0,{depth}}}(?!end\b|#|//|/?\*|--)[^\s{{}})\]]", re.MULTILINE).search(flat, after)
    if len(places) > 1 and not (sibling and places[0] < sibling.start() <= places[1]):
        raise _several(flat, places, "until")
    return places[0]


def _several(flat: str, starts: list[int], name: str) -> MiniError:
    advice = "Add neighbouring text to pick one"
    return MiniError(f"{name} matches at {numbers(flat, starts)}. {advice}.\n{lines_at(flat, starts)}")
