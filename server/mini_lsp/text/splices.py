"""The difference of two texts, narrowed to the characters that change, so that a cursor stays with its text."""

import re
from dataclasses import dataclass
from itertools import accumulate

from mini_lsp.text.align import differing
from mini_lsp.text.diff import hunks, paired
from mini_lsp.text.lines import split_lines

WORDS_BELOW = 1_000_000
MOST_PIECES = 2000
"""A hunk of more characters, or one that falls into more pieces, is replaced whole."""
TOKEN = re.compile(r"\w+|\r\n|.", re.DOTALL)


@dataclass(frozen=True)
class Splice:
    start: int
    """An offset in the old text."""
    removed: str
    added: str


def splices(old: str, new: str) -> list[Splice]:
    """In the order of the text."""
    lines = split_lines(old)
    starts = [0, *accumulate(map(len, lines))]
    found: list[Splice] = []
    for hunk in hunks(lines, split_lines(new)):
        whole = Splice(starts[hunk.start], old[starts[hunk.start] : starts[hunk.end]], "".join(hunk.lines))
        found += _narrowed(whole)
    return found


def _narrowed(whole: Splice) -> list[Splice]:
    if not whole.removed or not whole.added or len(whole.removed) + len(whole.added) >= WORDS_BELOW:
        return [whole]
    pieces = _by_word(whole)
    if not pieces or len(pieces) > MOST_PIECES:
        return [whole]
    return [_trimmed(piece) for piece in pieces]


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
