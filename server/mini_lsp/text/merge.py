"""Three-way merges by whole lines. They differ in what they do where both sides changed the same lines."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from mini_lsp.text.align import differing
from mini_lsp.text.diff import Hunk, by_line, hunks, join_lines, paired, patch
from mini_lsp.text.lines import line_ending, split_lines

LETTER = re.compile(r"\r\n|.", re.DOTALL)


class Merged(NamedTuple):
    text: str
    overlaps: list[int]
    """The lines in the winner's text where its change stands in place of the loser's."""


@dataclass
class _Region:
    """Lines of the base, with each side's hunks in them."""

    start: int
    end: int
    losing: list[Hunk] = field(default_factory=list)
    winning: list[Hunk] = field(default_factory=list)

    def with_hunks(self, base: list[str], changes: list[Hunk]) -> list[str]:
        return patch(base, changes, self.start, self.end)

    def join_additions(self) -> None:
        """If each side only adds lines here, and other lines than the other, the loser's follow the winner's."""
        if self.start == self.end and self.losing and self.winning:
            [theirs], [ours] = self.losing, self.winning
            if not any(line.strip() for line in set(theirs.lines) & set(ours.lines)) and theirs.lines != ours.lines:
                self.losing, self.winning = [], [Hunk(self.start, self.end, ours.lines + theirs.lines, ours.at)]

    def is_conflict(self, base: list[str]) -> bool:
        if not self.losing or not self.winning:
            return False
        return self.with_hunks(base, self.losing) != self.with_hunks(base, self.winning)


def merge(base: str, loser: str, winner: str) -> Merged:
    """Both sides' changes to `base`. A hunk of the loser's that overlaps one of the winner's is left out."""
    lines = split_lines(base)
    return _obvious(base, loser, winner) or _merge(lines, hunks(lines, split_lines(loser)), winner)


def merge_by_line(base: str, loser: str, winner: str, *, are_independent: bool = False) -> Merged:
    """Like `merge`, but where a hunk of the loser's changes each line on its own, it loses only the overlap.

    If the sides `are_independent`, lines that both add at one place cannot be two states of one text, so both stay.
    """
    lines = split_lines(base)
    return _obvious(base, loser, winner) or _merge(lines, _line_hunks(lines, loser), winner, are_independent)


def merge_keeping_both(base: str, first: str, second: str) -> str:
    """Where both changed the same lines, those are merged letter by letter, so that neither side loses."""
    if obvious := _obvious(base, first, second):
        return obvious.text
    lines = split_lines(base)
    merged = []
    for region in _regions(hunks(lines, split_lines(first)), _line_hunks(lines, second)):
        new = region.with_hunks(lines, region.winning or region.losing)
        if region.is_conflict(lines):
            original = "".join(lines[region.start : region.end])
            new = split_lines(_merge_letters(original, "".join(region.with_hunks(lines, region.losing)), "".join(new)))
        merged.append(Hunk(region.start, region.end, new))
    return join_lines(patch(lines, merged), line_ending(second))


def _merge_letters(base: str, first: str, second: str) -> str:
    """What either side removed goes, and what either added comes. At one place, the letters of `first` come first."""
    letters = LETTER.findall(base)
    changes: list[Hunk] = []
    for side in (first, second):
        new = LETTER.findall(side)
        changes += paired(*differing(letters, new), new)
    merged: list[str] = []
    done = 0
    for change in sorted(changes, key=lambda change: (change.start, change.end)):
        merged += letters[done : change.start] + change.lines
        done = max(done, change.end)
    return "".join(merged + letters[done:])


def _obvious(base: str, loser: str, winner: str) -> Merged | None:
    if winner == base:
        return Merged(loser, [])
    if loser in (base, winner):
        return Merged(winner, [])
    return None


def _merge(base: list[str], losing: list[Hunk], winner: str, joins_additions: bool = False) -> Merged:
    winning = _line_hunks(base, winner)
    regions = _regions(losing, winning)
    if joins_additions:
        for region in regions:
            region.join_additions()
    conflicts = [region for region in regions if region.is_conflict(base)]
    overlaps = [region.winning[0].at for region in conflicts]
    left_out = "".join(line for region in conflicts for line in region.with_hunks(base, region.losing))
    word_counts = Counter(winner.split() if left_out else ())
    merged = []
    for region in regions:
        new = region.with_hunks(base, region.winning or region.losing)
        if left_out and not region.winning:
            # Text that the loser moved into an overlap is left out there, so it must not also go from where it is.
            removed_words = _words(base[region.start : region.end]) - _words(new)
            if any(word_counts[word] == 1 and word in left_out for word in removed_words):
                overlaps.append(region.start + sum(hunk.growth for hunk in winning if hunk.end <= region.start))
                continue
        merged.append(Hunk(region.start, region.end, new))
    return Merged(join_lines(patch(base, merged), line_ending(winner)), sorted(overlaps))


def _line_hunks(base: list[str], text: str) -> list[Hunk]:
    return [part for hunk in hunks(base, split_lines(text)) for part in by_line(hunk)]


def _regions(losing: list[Hunk], winning: list[Hunk]) -> list[_Region]:
    """Hunks share a region if they overlap, or if both insert lines at the same place."""
    regions: list[_Region] = []
    for hunk, wins in sorted([(hunk, False) for hunk in losing] + [(hunk, True) for hunk in winning]):
        is_in_last = bool(regions) and (hunk.start < regions[-1].end or hunk.end == regions[-1].start)
        if not is_in_last:
            regions.append(_Region(hunk.start, hunk.end))
        region = regions[-1]
        region.end = max(region.end, hunk.end)
        if wins:
            region.winning.append(hunk)
        else:
            region.losing.append(hunk)
    return regions


def _words(lines: list[str]) -> set[str]:
    return set("".join(lines).split())
