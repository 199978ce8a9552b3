"""Loads the user's own Python objects: providers, filters and tools."""

import pkgutil
import runpy
from functools import cache
from pathlib import Path
from typing import Any
lazy from importlib.metadata import entry_points

from mini_lsp.base.errors import MiniError


def load(name: str, root: Path) -> Any:
    """`package.module:object` from what is installed, or `some/file.py:object`. ROOT is never on the import path."""
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            return runpy.run_path(str(root / Path(place).expanduser()))[attribute]
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise MiniError(f"Cannot load {name}: {type(error).__name__}: {error}") from error


@cache
def installed(group: str) -> tuple[str, ...]:
    """The names, for `load`, that installed packages give under this entry point group."""
    return tuple(sorted(entry.value for entry in entry_points(group=group)))
