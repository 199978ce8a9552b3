"""Frees the disk of the caches that commands left for projects which are no longer worked on. Blocks."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.storage import project_folder
from mini_lsp.execution.layers import remove, try_lock

UNUSED = 30 * 24 * 3600
"""Seconds."""


def evict_others(root: Path) -> None:
    """ROOT's own caches are about to be used, however old they are."""
    own = project_folder(root)
    for project in own.parent.glob("*/"):
        if project != own:
            with suppress(OSError, RecursionError):
                _evict(project)


def _evict(project: Path) -> None:
    for layers in filter(_is_unused, project.glob("layers/*/")):
        if (lock := try_lock(layers)) is not None:
            _set_aside(layers / "upper", project)
            os.close(lock)
    if _is_unused(project / "caches"):
        _set_aside(project / "caches", project)
    for folder in project.glob("evicted-*"):
        remove(folder)


def _is_unused(folder: Path) -> bool:
    return folder.is_dir() and time.time() - folder.stat().st_mtime > UNUSED


def _set_aside(folder: Path, project: Path) -> None:
    """In one step, since the server may end before it has all gone, and half a cache can break a build."""
    with suppress(OSError):
        folder.rename(project / f"evicted-{secrets.token_hex(4)}")
