"""The difference of two texts, narrowed to the characters that change, so that a cursor stays with its text."""

import re
from dataclasses import dataclass
from itertools import accumulate

from mini_lsp.text.align import differing
from mini_lsp.text.diff import Hunk, hunks, paired
from mini_lsp.text.lines import split_lines

WORDS_BELOW = 1_000_000
"""Characters. To compare the words of a larger hunk takes seconds."""
TOKEN = re.compile(r"\w+|\r\n|.", re.DOTALL)


@dataclass(frozen=True)
class Splice:
    start: int
    """An offset in the old text."""
    removed: str
    added: str

    @property
    def end(self) -> int:
        return self.start + len(self.removed)

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.added)


def splices(old: str, new: str) -> list[Splice]:
    """In the order of the text."""
    found: list[Splice] = []
    for whole in line_splices(old, new):
        found += narrowed(whole) if whole.size < WORDS_BELOW else [whole]
    return found


def line_splices(old: str, new: str) -> list[Splice]:
    """One for each hunk, of its whole lines."""
    lines = split_lines(old)
    return as_splices(hunks(lines, split_lines(new)), old, line_starts(lines))


def line_starts(lines: list[str]) -> list[int]:
    """The offset of each line, and last of the text's end."""
    return [0, *accumulate(map(len, lines))]


def as_splices(found: list[Hunk], old: str, starts: list[int]) -> list[Splice]:
    return [
        Splice(starts[hunk.start], old[starts[hunk.start] : starts[hunk.end]], "".join(hunk.lines)) for hunk in found
    ]


def narrowed(whole: Splice) -> list[Splice]:
    if not whole.removed or not whole.added:
        return [whole]
    return [_trimmed(piece) for piece in _by_word(whole)]


def _by_word(whole: Splice) -> list[Splice]:
    old, new = TOKEN.findall(whole.removed), TOKEN.findall(whole.added)
    starts = list(accumulate(map(len, old), initial=whole.start))
    runs = paired(*differing(old, new), new)
    return [Splice(starts[run.start], "".join(old[run.start : run.end]), "".join(run.lines)) for run in runs]


def _trimmed(splice: Splice) -> Splice:
    """Less the characters that stay at its ends, since the user may be typing in the word that changes."""
    head = _shared(splice.removed, splice.added)
    removed, added = splice.removed[head:], splice.added[head:]
    tail = _shared(removed[::-1], added[::-1])
    return Splice(splice.start + head, removed[: len(removed) - tail], added[: len(added) - tail])


def _shared(a: str, b: str) -> int:
    """How many characters at their start are equal. It stops at a line's end: no position lies between CR and LF."""
    count = 0
    while count < min(len(a), len(b)) and a[count] == b[count] and a[count] not in "\r\n":
        count += 1
    return count
