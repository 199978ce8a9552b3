"""Finds the programs that mini itself runs. A project must not be able to supply them."""

import os
import shutil
from pathlib import Path

from mini_lsp.base.paths import inside, real


def trusted_path(root: Path) -> str:
    """PATH, less the folders that the project controls, unless ROOT holds the whole system."""
    entries = [entry for entry in os.get_exec_path() if os.path.isabs(entry)]
    outside = [entry for entry in entries if not (inside(real(entry), root) or inside(entry, root))]
    return os.pathsep.join(outside or entries)


def find_program(name: str, root: Path) -> str | None:
    return shutil.which(name, path=trusted_path(root))
