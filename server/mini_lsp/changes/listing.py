"""Names many paths in few lines, for a question or for the model."""

from collections import Counter
from collections.abc import Collection


def condensed(names: Collection[str], most: int) -> list[str]:
    """Every name if there are no more than `most`. Else the deepest folders that keep it so, each with its count."""
    if len(names) <= most:
        return sorted(names)
    split = [name.split("/") for name in names]
    for depth in range(max(map(len, split)) - 1, 0, -1):
        if len(groups := _grouped(split, depth, files_too=False)) <= most:
            return groups
        if len(groups := _grouped(split, depth, files_too=True)) <= most:
            return groups
    groups = _grouped(split, 1, files_too=False)
    return [*groups[:most], f"and {len(groups) - most:,} more"]


def _grouped(split: list[list[str]], depth: int, *, files_too: bool) -> list[str]:
    """`files_too` also gathers what lies in a folder that is less deep."""
    counts: Counter[str] = Counter()
    only: dict[str, str] = {}
    for parts in split:
        kept = min(depth, len(parts) - 1) if files_too or len(parts) > depth else 0
        key = "/".join(parts[:kept]) + "/" if kept else "/".join(parts)
        counts[key] += 1
        only[key] = "/".join(parts)
    return [only[key] if count == 1 else f"{key} ({count:,} files)" for key, count in sorted(counts.items())]
