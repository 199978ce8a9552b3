"""The difference of two texts, narrowed to the characters that change, so that a cursor stays with its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from mini_lsp.text import split_lines
from mini_lsp.workspace.diff import hunks

WORDS_BELOW = 20_000
"""Characters. A larger hunk is replaced whole."""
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
        if whole.removed and whole.added and len(whole.removed) + len(whole.added) < WORDS_BELOW:
            found += map(_trimmed, _by_word(whole))
        else:
            found.append(whole)
    return found


def _by_word(whole: Splice) -> Iterator[Splice]:
    from rapidfuzz.distance import Indel

    old, new = TOKEN.findall(whole.removed), TOKEN.findall(whole.added)
    starts = list(accumulate(map(len, old), initial=whole.start))
    i = j = 0
    for block in Indel.editops(old, new).as_matching_blocks():
        if (block.a, block.b) != (i, j):
            yield Splice(starts[i], "".join(old[i : block.a]), "".join(new[j : block.b]))
        i, j = block.a + block.size, block.b + block.size


def _trimmed(splice: Splice) -> Splice:
    """What the user types may be one word with what changes."""
    head = _shared(splice.removed, splice.added)
    removed, added = splice.removed[head:], splice.added[head:]
    tail = _shared(removed[::-1], added[::-1])
    return Splice(splice.start + head, removed[: len(removed) - tail], added[: len(added) - tail])


def _shared(a: str, b: str) -> int:
    """It stops at a line's end, since no position lies between CR and LF."""
    count = 0
    while count < min(len(a), len(b)) and a[count] == b[count] and a[count] not in "\r\n":
        count += 1
    return count
