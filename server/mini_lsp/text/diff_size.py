"""How much a unified diff changes, and where."""

import re
from typing import NamedTuple

_HUNK = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")


class DiffSize(NamedTuple):
    added: int
    removed: int
    line: int | None
    """The first line of the new text that differs, from 0."""


def diff_size(diff: str) -> DiffSize:
    """A hunk's header says how long it is, which tells a removed line `-- a` from the next file's header."""
    added = removed = position = left = 0
    first = None
    for line in diff.split("\n"):
        if hunk := _HUNK.match(line):
            old_count, start, new_count = map(int, hunk.groups())
            position = start - 1 if new_count else start
            left = old_count + new_count
        elif left > 0 and line.startswith(" "):
            position += 1
            left -= 2
        elif left > 0 and line.startswith(("+", "-")):
            if first is None:
                first = position
            if line.startswith("+"):
                added += 1
            else:
                removed += 1
            left -= 1
    return DiffSize(added, removed, first)
