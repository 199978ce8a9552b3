"""Differences between two texts, by whole lines."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.text.align import Flags, differing, runs, slide
from mini_lsp.text.lines import split_lines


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

    @property
    def new_end(self) -> int:
        return self.at + len(self.lines)

    @property
    def growth(self) -> int:
        """In lines."""
        return len(self.lines) - (self.end - self.start)


def hunks(old: list[str], new: list[str]) -> list[Hunk]:
    removed, added = differing(old, new)
    slide(old, removed, added)
    slide(new, added, removed)
    return paired(removed, added, new)


def paired(removed: Flags, added: Flags, new: list[str]) -> list[Hunk]:
    """The hunks. A removed run and an added one that follow the same number of unchanged lines are one hunk."""
    removed_after = {unchanged: end - start for start, end, unchanged in runs(removed)}
    added_after = {unchanged: end - start for start, end, unchanged in runs(added)}
    found = []
    total_removed = total_added = 0
    for unchanged in sorted(removed_after.keys() | added_after.keys()):
        start = unchanged + total_removed
        at = unchanged + total_added
        total_removed += removed_after.get(unchanged, 0)
        total_added += added_after.get(unchanged, 0)
        found.append(Hunk(start, unchanged + total_removed, new[at : unchanged + total_added], at))
    return found


def patch(lines: list[str], changes: Iterable[Hunk], start: int = 0, end: int | None = None) -> list[str]:
    """`lines[start:end]` with the hunks applied."""
    result: list[str] = []
    for hunk in changes:
        result += lines[start : hunk.start] + hunk.lines
        start = hunk.end
    return result + lines[start:end]


def join_lines(lines: list[str], ending: str) -> str:
    """A line that was the last, and no longer is, gets `ending`."""
    ended = [line if line.endswith(("\n", "\r")) else line + ending for line in lines[:-1]]
    return "".join(ended + lines[-1:])


def by_line(hunk: Hunk) -> list[Hunk]:
    """A hunk for each line, if as many lines come as go. A line beside the other side's hunk then does not overlap."""
    if hunk.growth:
        return [hunk]
    return [Hunk(hunk.start + i, hunk.start + i + 1, [line], hunk.at + i) for i, line in enumerate(hunk.lines)]


def grouped[T](changes: Iterable[T], continues: Callable[[list[T], T], bool]) -> list[list[T]]:
    """Runs of neighbours. `continues` says whether a change belongs to the run before it."""
    groups: list[list[T]] = []
    for change in changes:
        if groups and continues(groups[-1], change):
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def unified(name: str, before: str | None, after: str | None, context: int = 2) -> str:
    """A unified diff; empty where nothing differs."""
    old = split_lines(before or "")
    found = hunks(old, split_lines(after or ""))
    groups = grouped(found, lambda group, hunk: hunk.start - group[-1].end <= 2 * context)
    if not groups:
        return ""
    out = [f"--- {'/dev/null' if before is None else name}", f"+++ {'/dev/null' if after is None else name}"]
    for group in groups:
        start = max(0, group[0].start - context)
        end = min(len(old), group[-1].end + context)
        new_start = group[0].at - (group[0].start - start)
        new_size = end - start + sum(hunk.growth for hunk in group)
        out.append(f"@@ -{_span(start, end - start)} +{_span(new_start, new_size)} @@")
        for hunk in group:
            out += [" " + line for line in old[start : hunk.start]]
            out += ["-" + line for line in old[hunk.start : hunk.end]]
            out += ["+" + line for line in hunk.lines]
            start = hunk.end
        out += [" " + line for line in old[start:end]]
    return "".join(line.rstrip("\r\n") + "\n" for line in out)


def _span(start: int, size: int) -> str:
    """Lines count from 1, and an empty span names the line above it."""
    return f"{start + 1},{size}" if size else f"{start},0"
