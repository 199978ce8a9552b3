"""Which paths of a project a snapshot follows. Blocks."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from mini_lsp.base.folders import SETTLED_NS, Folders, Listing
from mini_lsp.base.storage import digest
from mini_lsp.policy.paths import DEPENDENCIES
from mini_lsp.search.tree import Tree

MAX_FILES = 50_000
MAX_IGNORED = 10_000
MAX_IN_IGNORED_FOLDER = 2_000
MAX_CHECKED = 500_000
FOLDERS_GLANCED_AT = 200
REPOSITORIES = (".git", ".hg", ".jj", ".svn")


class TooManyFiles(Exception):
    pass


@dataclass
class Coverage:
    names: set[str] = field(default_factory=set)
    """Files, links and folders, relative to ROOT."""
    ignored: set[str] = field(default_factory=set)
    """More of the same, which git ignores."""
    unfollowed: dict[str, str] = field(default_factory=dict)
    """Repositories and large ignored folders, each with a hash of the names near its top."""


def cover(root: Path, tree: Tree, folders: Folders, unfollowed: Collection[str] = ()) -> Coverage:
    """What was `unfollowed` stays so, or all in it would seem new."""
    found = Coverage({"."})
    walked: set[str] = set()
    subfolders: list[str] = []
    skipped: str | None = None
    for folder in tree.walk(root):
        listing = folders.list(folder.path)
        name = folder.prefix.removesuffix("/")
        if skipped and folder.prefix.startswith(skipped):
            continue
        if name and (_is_cache(name, listing) or name in unfollowed or is_repository(name)):
            skipped = folder.prefix  # the walk finishes one folder before it begins the next
            continue
        walked.add(name)
        found.names.update(folder.prefix + each for each in (*folder.files, *listing.links))
        if not folder.whole:
            found.ignored.update(folder.prefix + each for each in set(listing.files).difference(folder.files))
        subfolders += [folder.prefix + each for each in listing.folders]
        if len(found.names) + len(subfolders) > MAX_FILES:
            raise TooManyFiles(f"the project has over {MAX_FILES:,} files")

    for name in sorted(subfolders):
        if name in walked:
            found.names.add(name)
        elif is_repository(name):
            found.unfollowed[name] = ""
        elif name in unfollowed or is_dependency(name):
            _cover_ignored(root, folders, name, found, room=-1)
        else:
            _cover_ignored(root, folders, name, found, min(MAX_IN_IGNORED_FOLDER, MAX_IGNORED - len(found.ignored)))
    return found


def last_change_in(folder: Path) -> int | None:
    """When anything in it last changed. None if that cannot be told, or would take too long.

    It goes by the time of the last change of status. Every write, rename and chmod moves that, on the file or on its
    folder, and no program can set it back.
    """
    waiting = [str(folder)]
    count = 0
    try:
        latest = os.lstat(folder).st_ctime_ns
        while waiting:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    count += 1
                    if count > MAX_CHECKED:
                        return None
                    latest = max(latest, entry.stat(follow_symlinks=False).st_ctime_ns)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
    except OSError:
        return None
    keeps_whole_seconds = latest % 10**9 == 0
    return latest + (2 * 10**9 if keeps_whole_seconds else SETTLED_NS)


def is_dependency(name: str) -> bool:
    return not DEPENDENCIES.isdisjoint(name.split("/"))


def is_repository(name: str) -> bool:
    return base_name(name) in REPOSITORIES


def _cover_ignored(root: Path, folders: Folders, top: str, found: Coverage, room: int) -> None:
    """Follows all in an ignored folder if it has no more than `room` entries, and else nothing."""
    names: list[str] = []
    repositories: list[str] = []
    waiting = [top]
    for count, folder in enumerate(waiting):
        if len(names) > room and count >= FOLDERS_GLANCED_AT:
            break
        listing = folders.list(f"{root}/{folder}/")
        if is_repository(folder):
            repositories.append(folder)
        elif not _is_cache(folder, listing):
            names += [folder, *(f"{folder}/{each}" for each in (*listing.files, *listing.links))]
            waiting += [f"{folder}/{each}" for each in listing.folders]
    if names and len(names) > room:
        found.unfollowed[top] = digest(ascii(names).encode())
    else:
        found.ignored.update(names)
        found.unfollowed |= dict.fromkeys(repositories, "")


def _is_cache(name: str, listing: Listing) -> bool:
    """Tools mark their caches with this file, for backups to skip. Python does not."""
    return base_name(name) == "__pycache__" or "CACHEDIR.TAG" in listing.files


def base_name(name: str) -> str:
    return name.rpartition("/")[2]
