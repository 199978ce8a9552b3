"""Differences and three-way merges, by whole lines."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.text.align import Flags, differing, runs, slide
from mini_lsp.text.lines import line_ending, split_lines


@dataclass(frozen=True)
class Change:
    """None stands for no file."""

    path: Path
    before: str | None
    after: str | None


@dataclass(frozen=True, order=True)
class Hunk:
    """The old text's lines from `start` up to `end` become `lines`, which begin at `at` in the new text."""

    start: int
    end: int
    lines: list[str]
    at: int = 0


def hunks(old: list[str], new: list[str]) -> list[Hunk]:
    removed, added = differing(old, new)
    slide(old, removed, added)
    slide(new, added, removed)
    return paired(removed, added, new)


def paired(removed: Flags, added: Flags, new: list[str]) -> list[Hunk]:
    """Runs that follow the same number of unchanged lines are one hunk."""
    sizes = [{unchanged: end - start for start, end, unchanged in runs(flags)} for flags in (removed, added)]
    found, gone, come = [], 0, 0
    for unchanged in sorted(sizes[0].keys() | sizes[1].keys()):
        start, at = unchanged + gone, unchanged + come
        gone, come = gone + sizes[0].get(unchanged, 0), come + sizes[1].get(unchanged, 0)
        found.append(Hunk(start, unchanged + gone, new[at : unchanged + come], at))
    return found


def patch(lines: list[str], changes: Iterable[Hunk], start: int = 0, end: int | None = None) -> list[str]:
    """`lines[start:end]` with the hunks applied."""
    result: list[str] = []
    for hunk in changes:
        result += lines[start : hunk.start] + hunk.lines
        start = hunk.end
    return result + lines[start:end]


def merge(
    base: str, loser: str, winner: str, *, keep_both: bool = False, line_by_line: bool = False
) -> tuple[str, list[int]]:
    """Both sides' changes to `base`. Where they overlap the winner's stand, and their line in `winner` is listed.

    With `line_by_line` an overlap costs the loser only those lines, where its hunk changes each line on its own.
    """
    if base in (loser, winner) or loser == winner:
        return (loser if base == winner else winner), []
    lines = split_lines(base)
    losing = hunks(lines, split_lines(loser))
    sides = [(part, False) for hunk in losing for part in (by_line(hunk) if line_by_line else [hunk])]
    sides += [(part, True) for hunk in hunks(lines, split_lines(winner)) for part in by_line(hunk)]
    merged, overlaps, alone, dropped = [], [], [], []
    for start, end, group in _overlapping(sorted(sides)):
        lost, won = ([hunk for hunk, wins in group if wins == side] for side in (False, True))
        merged.append(Hunk(start, end, patch(lines, won or lost, start, end)))
        if not won:
            alone.append(len(merged) - 1)
        elif lost and merged[-1].lines != (losers := patch(lines, lost, start, end)):
            overlaps.append(won[0].at)
            if keep_both:
                merged[-1].lines[:0] = losers
            else:
                dropped += losers
    if dropped:  # text that the loser moved into an overlap must not also go from where it is
        missing, counts = "".join(dropped), Counter(winner.split())
        for at in alone:
            start, end = merged[at].start, merged[at].end
            words = {*"".join(lines[start:end]).split()} - {*"".join(merged[at].lines).split()}
            if any(counts[word] == 1 and word in missing for word in words):
                merged[at] = Hunk(start, end, lines[start:end])
                overlaps.append(
                    start + sum(len(h.lines) - h.end + h.start for h, wins in sides if wins and h.end <= start)
                )
    *above, last = patch(lines, merged) or [""]
    ending = line_ending(winner)  # for what was a last line, and no longer is
    return "".join(line if line.endswith(("\n", "\r")) else line + ending for line in above) + last, sorted(overlaps)


def by_line(hunk: Hunk) -> list[Hunk]:
    """So that a line changed beside the other side's hunk is not taken for an overlap with it."""
    if hunk.end - hunk.start != len(hunk.lines):
        return [hunk]
    return [Hunk(hunk.start + i, hunk.start + i + 1, [line], hunk.at + i) for i, line in enumerate(hunk.lines)]


def _overlapping(sides: list[tuple[Hunk, bool]]) -> list[tuple[int, int, list[tuple[Hunk, bool]]]]:
    groups: list[tuple[int, int, list[tuple[Hunk, bool]]]] = []
    for hunk, side in sides:
        if groups and (hunk.start < groups[-1][1] or groups[-1][0] == hunk.end):
            start, end, group = groups[-1]
            group.append((hunk, side))
            groups[-1] = start, max(end, hunk.end), group
        else:
            groups.append((hunk.start, hunk.end, [(hunk, side)]))
    return groups


def unified(name: str, before: str | None, after: str | None, context: int = 2) -> str:
    """A unified diff; empty where nothing differs."""
    old = split_lines(before or "")
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, split_lines(after or "")):
        if groups and hunk.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    out = [f"--- {'/dev/null' if before is None else name}", f"+++ {'/dev/null' if after is None else name}"]
    for group in groups:
        start, end = max(0, group[0].start - context), min(len(old), group[-1].end + context)
        size = len(patch(old, group, start, end))
        at = group[0].at - group[0].start + start
        out.append(f"@@ -{start + (end > start)},{end - start} +{at + (size > 0)},{size} @@")
        for hunk in group:
            out += [" " + line for line in old[start : hunk.start]]
            out += ["-" + line for line in old[hunk.start : hunk.end]] + ["+" + line for line in hunk.lines]
            start = hunk.end
        out += [" " + line for line in old[start:end]]
    return "".join(line.rstrip("\r\n") + "\n" for line in out) if groups else ""
