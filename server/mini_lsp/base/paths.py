"""Comparing paths."""

import os
from pathlib import Path


def real(path: Path | str) -> Path:
    """Where `path` leads. Unlike `Path.resolve`, a loop of links is no error."""
    target = os.path.realpath(path)
    return path if isinstance(path, Path) and target == str(path) else Path(target)


def inside(path: Path | str, folder: Path | str) -> bool:
    """`Path.is_relative_to` at a twentieth of the cost."""
    return f"{path}{os.sep}".startswith(str(folder).rstrip(os.sep) + os.sep)


def folders_between(top: Path, bottom: Path) -> list[Path]:
    """From `top` down to `bottom`, both included."""
    return [*reversed(bottom.parents), bottom][len(top.parents) :]


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())
