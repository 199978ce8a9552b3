"""Folder listings, kept while the folder is unchanged: walking a tree again costs one stat a folder."""

import os
import time
from dataclasses import dataclass

SETTLED_NS = 50_000_000
"""File times are coarse: a second change this soon after the first may leave them as they were."""

Stamp = tuple[int, int, int, int]


def stamp(stat: os.stat_result) -> Stamp:
    """Changes when the file does."""
    return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino


def settled(stat: os.stat_result) -> bool:
    """Whether any later change is sure to alter the stamp. Some file systems keep only whole seconds."""
    margin = SETTLED_NS if stat.st_ctime_ns % 10**9 else 2 * 10**9
    return time.time_ns() - stat.st_ctime_ns > margin


@dataclass(frozen=True, eq=False)
class Listing:
    """Sorted names. The same object comes back while the folder is unchanged, so it can key other caches."""

    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """Sockets, named pipes and devices."""
    failed: bool = False


class Folders:
    def __init__(self) -> None:
        self._known: dict[str, tuple[Stamp, Listing]] = {}

    def list(self, folder: str) -> Listing:
        """Empty for a folder that is missing or unreadable."""
        try:
            stat = os.stat(folder)
            if (known := self._known.get(folder)) and known[0] == stamp(stat):
                return known[1]
            keep = settled(stat)
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError:
            return Listing(failed=True)
        files = tuple(entry.name for entry in entries if entry.is_file(follow_symlinks=False))
        folders = tuple(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        links = tuple(entry.name for entry in entries if entry.is_symlink())
        usual = {*files, *folders, *links}
        listing = Listing(files, folders, links, tuple(entry.name for entry in entries if entry.name not in usual))
        if keep:
            self._known[folder] = stamp(stat), listing
        return listing
