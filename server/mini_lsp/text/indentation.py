"""Replacements whose old_string is not indented as the file is. Texts here have LF endings."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

lazy from rapidfuzz.distance import Indel

from mini_lsp.base.errors import MiniError
from mini_lsp.text.hints import lines_at
from mini_lsp.text.lines import occurrences

BLANKS = " \t"
MOST_COMPARED = 200
"""Text that is in more places than this does not name one."""
_OPENER = re.compile(r"([:{(\[]|: [|>][-+]?)\s*(\s(#|//).*)?$")
_CLOSERS = ("}", ")", "]")


class Place(NamedTuple):
    """`new` is to stand in place of `old`, which the text has at `start`."""

    start: int
    old: str
    new: str


class _Shift(NamedTuple):
    """What turns the model's indentation into the file's."""

    removed: str = ""
    added: str = ""

    def of(self, line: str) -> str:
        if not line.strip():
            return line
        if not line.startswith(self.removed):
            raise MiniError(
                "The file has old_string with less indentation, too little for new_string. Copy it exactly."
            )
        return self.added + line.removeprefix(self.removed)


def keeping_blocks(text: str, place: Place) -> Place:
    """For a match that leaves out some of its line's indentation, which would go to the first new line alone."""
    start, old, new = place
    left_out = _blanks_before(text, start)
    first, _, rest = old.partition("\n")
    if not left_out or not first.strip():
        return place
    if old.endswith("\n") and not new:  # or the next line would get that indentation too
        return Place(start - len(left_out), left_out + old, new)
    head, *further = new.split("\n")
    if rest.strip() or not "".join(further).strip():  # further lines of old_string show that the model knows
        return place
    if _indentation(first) or _seem_relative(left_out + head, further):
        raise MiniError(
            "old_string leaves out indentation, so it is unclear what block new_string's further lines belong to. "
            f"Start both strings at the start of the line:\n{lines_at(text, [start])}"
        )
    return place


def _seem_relative(head: str, further: list[str]) -> bool:
    """Whether the further lines may be indented as if `head` were not. Models mostly give them the file's own."""
    filled = [line for line in further if line.strip()]
    depth, level = _width(_indentation(filled[0])), _width(_indentation(head))
    is_sibling = depth == level and filled[0].rstrip().endswith(":")  # as `case` follows `case`
    if _opens_block(head) and depth <= level and not is_sibling:
        return True
    for above, line in pairwise([head, *further]):
        if line.strip() and not _indentation(line):
            begins_definition = not above.strip() and (_opens_block(line) or line.startswith(("@", "#", "/")))
            return not (begins_definition or line.startswith(_CLOSERS))
    return False


def _opens_block(line: str) -> bool:
    return not line.lstrip().startswith(("#", "//", "*")) and bool(_OPENER.search(line))


def shifted_places(text: str, old: str, new: str) -> Iterator[Place]:
    """Those that equal `old` but for trailing blanks, and one change to the indentation of every line."""
    wanted, lines = old.split("\n"), text.split("\n")
    needle = _bare(wanted)
    is_about_blanks = needle == _bare(new.split("\n"))  # then only the exact old_string says what is to change
    if not old.strip() or wanted[0].isspace() or wanted[-1].isspace() or is_about_blanks:
        return
    bare = _bare(lines)
    starts = list(islice(occurrences(bare, needle), MOST_COMPARED + 1))
    if len(starts) > MOST_COMPARED:
        return
    number = line_start = bare_start = 0
    for at in starts:
        for _ in range(bare.count("\n", bare_start, at)):
            line_start += len(lines[number]) + 1
            number += 1
        bare_start = bare.rfind("\n", 0, at) + 1
        if place := _place(lines[number : number + len(wanted)], at - bare_start, wanted, new.split("\n")):
            yield place._replace(start=line_start + place.start)


def _bare(lines: list[str]) -> str:
    return "\n".join(line.strip(BLANKS) for line in lines)


def _place(lines: list[str], column: int, wanted: list[str], new: list[str]) -> Place | None:
    """`lines` have the `wanted` text, from `column` after the first one's indentation. Offsets are in that line."""
    if _indentation(wanted[0]) and column:
        return None
    pairs = [(_indentation(ours), _indentation(theirs)) for ours, theirs in zip(wanted, lines, strict=True)]
    filled = [number for number, line in enumerate(wanted) if line.strip()]
    shifts = {_shift(*pairs[number]) for number in filled if number or _indentation(wanted[0])} or {_Shift()}
    if len(shifts) > 1 or (shift := shifts.pop()) is None:
        return None
    if shift != _Shift() and wanted[0]:
        if column or _shift(*pairs[0]) != shift:
            return None
        start = 0
    elif wanted[0]:
        start = 0 if _indentation(wanted[0]) else len(pairs[0][1]) + column
    else:
        start = len(lines[0])

    found = lines[:]
    text_start = len(pairs[-1][1]) + (column if len(wanted) == 1 else 0)
    end = text_start + len(wanted[-1].strip(BLANKS)) if wanted[-1] else 0
    if not wanted[-1].endswith(tuple(BLANKS)):
        found[-1] = found[-1][:end]
    elif found[-1][end:].strip():  # those blanks were to part it from what follows
        return None
    found[0] = found[0][start:]

    # A line that stays keeps its own trailing blanks.
    result = [line if start and not number else shift.of(line) for number, line in enumerate(new)]
    for step in Indel.opcodes(wanted, new):
        if step.tag == "equal":
            result[step.dest_start : step.dest_end] = found[step.src_start : step.src_end]
    return Place(start, "\n".join(found), "\n".join(result))


def _shift(ours: str, theirs: str) -> _Shift | None:
    if theirs.endswith(ours):
        return _Shift(added=theirs[: len(theirs) - len(ours)])
    if ours.endswith(theirs):
        return _Shift(removed=ours[: len(ours) - len(theirs)])
    return None


def _blanks_before(text: str, at: int) -> str:
    """Empty unless they begin the line."""
    start = at
    while start and text[start - 1] in BLANKS:
        start -= 1
    return text[start:at] if not start or text[start - 1] == "\n" else ""


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


def _width(indentation: str) -> int:
    return len(indentation.expandtabs(4))
