"""Which of a command's writes stay in mini's layer. Nobody could review them, and the user's tools would run them."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mini_lsp.base.paths import real
from mini_lsp.policy.paths import DEPENDENCIES, fold

BYTECODE = "__pycache__"
Use = Literal["bytecode", "cache", "packages", "project"]


def use_of(folder: str) -> Use:
    """`folder` is the user's own if they have one of that name, so that a command cannot declare it a cache."""
    name = os.path.basename(folder)
    if name == BYTECODE:
        return "bytecode"
    if fold(name) in DEPENDENCIES or os.access(f"{folder}/pyvenv.cfg", os.F_OK):
        return "packages"
    return "cache" if os.access(f"{folder}/CACHEDIR.TAG", os.F_OK) else "project"


def is_tool_state(name: str) -> bool:
    """For a path among installed packages: whether tools rewrite it as they run, as they do `.vite` and `.lock`."""
    parts = name.split("/")
    last = max((index for index, part in enumerate(parts) if fold(part) in DEPENDENCIES), default=0)
    first = "".join(parts[last + 1 : last + 2])
    return (first.startswith(".") and first != ".bin") or name.endswith(".tsbuildinfo")


def forget_bytecode(source: Path) -> None:
    """Python goes by a file's size and whole seconds, which two quick edits can share."""
    folder = source.parent / BYTECODE
    if source.suffix == ".py" and real(folder) == folder:
        for path in folder.glob(f"{glob.escape(source.stem)}.*.pyc"):
            with suppress(OSError):
                path.unlink()
