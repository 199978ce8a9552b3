"""Whether someone else changed, during a command, what the command also changed. Blocks.

An open file is not in question here: the command saw a copy of it, so the two changes can be merged.
"""

import os
import re
import stat
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

from mini_lsp.base.folders import Listing
from mini_lsp.changes.versions import lstat

CHANGED_MEANWHILE = "Something else changed it during the command, and that version stays."
IN_USE = "Another program has it open and locked. To change it, run the command with outside."
_COMPANION = re.compile(r"-(wal|shm|journal)$")
"""SQLite's files beside a database, which must stay in step with it."""


class Conflicts:
    def __init__(self, root: Path, started: int, listings: Mapping[str, Listing]) -> None:
        """`listings` has the folders as they were when the command began."""
        self._root, self._started, self._listings = str(root), started, listings
        self._was_moved = cache(self._look_at_folder)
        self._names = cache(self._names_at_start)

    def of(self, name: str, now: os.stat_result | None, *, keeps_content: bool) -> str:
        """Why the command's change cannot land; empty if it can."""
        path = os.path.normpath(f"{self._root}/{name}")
        database = lstat(_COMPANION.sub("", path))
        if database and stat.S_ISREG(database.st_mode) and database.st_ino in self._locked:
            return IN_USE
        if now is None:
            has_changed = self._existed(path)
        elif stat.S_ISDIR(now.st_mode):
            has_changed = self._was_moved(path)
        else:
            has_changed = (now.st_ctime_ns > self._started and not keeps_content) or self._was_moved(
                os.path.dirname(path)
            )
        return CHANGED_MEANWHILE if has_changed else ""

    def _existed(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return path == self._root or (name in self._names(folder) and self._existed(folder))

    def _names_at_start(self, folder: str) -> set[str]:
        listing = self._listings.get(folder, Listing())
        return {*listing.files, *listing.folders, *listing.links}

    def _look_at_folder(self, folder: str) -> bool:
        """Its time of change leaves its other time behind only when it is moved, or given another mode."""
        status = lstat(folder)
        if status and self._started < status.st_ctime_ns != status.st_mtime_ns:
            return True
        return folder != self._root and self._was_moved(os.path.dirname(folder))

    @cached_property
    def _locked(self) -> set[int]:
        """Inodes. A lock does not reach through the overlay, so the command took the file for unused."""
        try:
            return set(map(int, re.findall(rb"(?:POSIX|OFDLCK) .* \w+:\w+:(\d+) ", Path("/proc/locks").read_bytes())))
        except OSError:
            return set()
