"""Finds the secret and protected files of a tree. An unchanged folder costs one stat, or nothing if it is watched."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path

from mini_lsp.base.folders import Folders, Listing
from mini_lsp.base.paths import inside, real
from mini_lsp.base.watcher import Watcher
from mini_lsp.policy.access import Access
from mini_lsp.policy.findings import Findings
from mini_lsp.policy.paths import (
    DEPENDENCIES,
    fold,
    is_git_store,
    is_protected_name,
    is_secret_folder_name,
    is_secret_name,
)
from mini_lsp.policy.watched_tree import WatchedTree

_PACKAGES = ("node_modules", "site-packages", "dist-packages")
"""Their keys are other people's test data, and they hold most of a project's folders."""
_LOCKED = "a locked folder"
_GIT_RUNS = ("config", "config.worktree", "commondir", "hooks", "modules")
_LARGE = 100
"""A tree of fewer folders is walked in about half a millisecond."""

Leads = dict[str, tuple[str, bool]]
"""For some links, where each leads and whether that is a folder."""


class Survey:
    def __init__(self, folders: Folders, access: Access, watcher: Watcher | None = None) -> None:
        self.access = access
        self._folders, self._watcher = folders, watcher
        self._known: dict[str, tuple[Listing, Findings, Leads]] = {}
        self._listings: dict[str, Listing] = {}
        self._trees: dict[str, WatchedTree] = {}

    def tree(self, top: Path) -> Findings:
        """The lists are in no particular order."""
        path, watcher = str(top), self._watcher
        if watcher and (watched := self._trees.get(path)):
            if watcher.covers(path):
                return watched.findings(self._look)
            self._trees.pop(path, None)
        total, count = self._walk(path)
        if watcher and count >= _LARGE and watcher.covers(path):
            return self._trees.setdefault(path, WatchedTree(path, watcher)).findings(self._look)
        return total

    def listings(self) -> dict[str, Listing]:
        """Each folder as it was last surveyed. Some may have been deleted before that."""
        return self._listings.copy()

    def protected(self) -> dict[str, str]:
        """The outermost protected paths in ROOT, each with where it leads, since a command can replace a link."""
        root, found = self.access.root, self.tree(self.access.root)
        guarded = (str(path) for path in self.access.guarded if inside(path, root) and os.path.lexists(path))
        indirect = found.protected_links if real(root) == root else found.protected
        leads = {path: path for path in found.protected}
        leads |= {path: os.path.realpath(path) if os.path.exists(path) else "" for path in (*indirect, *guarded)}
        return leads | {path: _LOCKED for path in found.hidden if is_locked(path)}

    def appeared(self, before: Mapping[str, str]) -> list[str]:
        """The protected files that are new since `protected` gave `before`."""
        new = {path: lead for path, lead in self.protected().items() if before.get(path) != lead}
        # A folder that cannot be listed still serves its files by name, so the command's lock comes off.
        locked = [path for path, lead in new.items() if lead == _LOCKED]
        for folder in locked:
            with suppress(OSError):
                os.chmod(folder, os.stat(folder).st_mode | 0o500)
        if not all(map(is_locked, locked)):
            return self.appeared(before)
        return [file for path in new if path not in locked for file in self._files(path)]

    def folder(self, folder: str) -> Findings:
        found = self._look(folder)
        return Findings(**{name: copy(value) for name, value in vars(found).items()})

    def _walk(self, top: str) -> tuple[Findings, int]:
        """With the number of folders."""
        total, count = Findings(below=[top]), 0
        while total.below:
            found = self._look(total.below.pop())
            total.hidden += found.hidden
            total.read_only += found.read_only
            total.protected += found.protected
            total.protected_links += found.protected_links
            total.repositories += found.repositories
            total.below += found.below
            count += 1
        return total, count

    def _look(self, folder: str) -> Findings:
        listing = self._listings[folder] = self._folders.list(folder)
        known = self._known.get(folder)
        if known is None or known[0] is not listing or (known[2] and known[2] != _leads(known[2])):
            known = self._known[folder] = listing, *self._examine(folder, listing)
        return known[1]

    def _files(self, path: str) -> list[str]:
        """What to ask about if this protected path is new: few files of a repository, none of installed packages."""
        name = fold(os.path.basename(path))
        is_store = name == "modules" and ".git" in Path(path).parts
        if name in DEPENDENCIES or is_store or os.path.islink(path) or not os.path.isdir(path):
            return [path]
        listing = self._folders.list(path)
        entries = [*listing.files, *listing.links, *listing.folders]
        if name == ".git":
            entries = [entry for entry in entries if fold(entry) in _GIT_RUNS]
        kept = (entry for entry in entries if not (name == "hooks" and entry.endswith(".sample")))
        return [file for entry in kept for file in self._files(os.path.join(path, entry))]

    def _examine(self, folder: str, listing: Listing) -> tuple[Findings, Leads]:
        """With the links on whose targets the findings rest."""
        if folder in ("/proc", "/sys", "/dev"):
            return Findings(), {}
        if is_locked(folder):  # a command could unlock it, and read what we could not see
            return Findings(hidden=[folder], lasting=False), {}
        # Sockets and named pipes lead to a process outside.
        access, found = self.access, Findings(hidden=[os.path.join(folder, name) for name in listing.others])
        leads: Leads = {}
        parts = folder.removeprefix(str(access.root)).split(os.sep)
        is_open = inside(folder, access.root) and not any(map(is_protected_name, parts))
        is_store = is_git_store(listing)
        if ".git" in (*listing.files, *listing.links, *listing.folders) or (is_store and parts[-1] != ".git"):
            found.repositories.append(folder)
        kinds = (listing.files, False, False), (listing.links, True, False), (listing.folders, False, True)
        for names, is_link, is_folder in kinds:
            for name in names:
                path = os.path.join(folder, name)
                if is_open and is_protected_name(name):
                    found.protected.append(path)
                    if is_link:
                        found.protected_links.append(path)
                if access.deny.for_path("edit", path, folder=is_folder):
                    found.read_only.append(path)
                is_suspect = is_secret_folder_name(name) or (not is_folder and is_secret_name(name))
                is_ruled = any(among.for_path("read", path, folder=is_folder) for among in (access.deny, access.ask))
                if (is_suspect or is_ruled) and is_link:
                    leads |= _leads([path])
                if (is_suspect or is_ruled) and access.read(Path(path)).kind != "allow":
                    found.hidden.append(path)
                elif (
                    is_folder
                    and parts[-1] not in _PACKAGES
                    and not (name == "objects" and is_store and ".git" in parts)
                ):
                    found.below.append(path)
        if is_open and "pyvenv.cfg" in listing.files and folder != str(access.root):
            found.read_only.append(folder)
        found.lasting = not (leads or listing.failed)
        return found, leads


def is_locked(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path) and not os.access(path, os.R_OK | os.X_OK)


def _leads(links: Iterable[str]) -> Leads:
    return {link: (os.path.realpath(link), os.path.isdir(link)) for link in links}
