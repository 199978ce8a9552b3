"""The findings of a large tree, kept up to date by looking only at the folders that changed or cannot be watched."""

import os
import threading
from collections.abc import Callable
from itertools import chain

from mini_lsp.base.watcher import Watcher
from mini_lsp.policy.findings import Findings

Look = Callable[[str], Findings]
"""Gives a folder's findings, as the same object while they hold."""


class WatchedTree:
    def __init__(self, top: str, watcher: Watcher) -> None:
        self._top, self._watcher = top, watcher
        self._subscription = watcher.subscribe()
        self._lock = threading.Lock()
        self._found: dict[str, Findings] = {}
        self._lists: list[dict[str, list[str]]] = [{} for _ in Findings().lists()]
        """Each of `Findings.lists` by folder, where it is not empty."""
        self._watched: set[str] = set()
        self._due = {top}
        """The folders to look at next time, whatever the watcher says."""

    def findings(self, look: Look) -> Findings:
        with self._lock:
            changed, replaced = self._watcher.take(self._subscription)
            # Nothing reports that a folder above has moved.
            if self._top in self._watched and not self._watcher.add(self._subscription, self._top):
                replaced.add(self._top)
            self._due.update(changed & self._watched)
            for folder in sorted(replaced):
                if folder in self._watched:
                    self._forget(folder)
                    self._due.add(folder)
            for folder in sorted(self._due):  # parents first, since they can drop or add the others
                if folder in self._due:
                    self._visit(folder, look)
            hidden, read_only, protected, links, repositories = (
                list(chain.from_iterable(each.values())) for each in self._lists
            )
            return Findings(hidden, read_only, protected, links, repositories)

    def _visit(self, start: str, look: Look) -> None:
        """A folder stays due until it has been seen, so an error loses nothing."""
        stack = [start]
        while stack:
            folder = stack.pop()
            self._watch(folder)  # first, so that no change falls between the listing and the watch
            found, old = look(folder), self._found.get(folder)
            if found is not old:
                for gone in set(old.below if old else ()).difference(found.below):
                    self._forget(gone)
                self._record(folder, found)
                new = [path for path in found.below if path not in self._found]
                self._due.update(new)
                stack += new
            if found.lasting and folder in self._watched:
                self._due.discard(folder)

    def _watch(self, folder: str) -> None:
        # Only its parent reports for sure that a folder was replaced.
        can_watch = folder == self._top or os.path.dirname(folder) in self._watched
        if can_watch and folder not in self._watched and self._watcher.add(self._subscription, folder):
            self._watched.add(folder)

    def _unwatch(self, folder: str) -> None:
        self._watched.discard(folder)
        self._watcher.remove(self._subscription, folder)

    def _record(self, folder: str, found: Findings) -> None:
        self._found[folder] = found
        for by_folder, paths in zip(self._lists, found.lists(), strict=True):
            if paths:
                by_folder[folder] = paths
            else:
                by_folder.pop(folder, None)

    def _forget(self, start: str) -> None:
        """With all that is below it."""
        stack = [start]
        while stack:
            folder = stack.pop()
            self._unwatch(folder)
            self._due.discard(folder)
            for by_folder in self._lists:
                by_folder.pop(folder, None)
            if found := self._found.pop(folder, None):
                stack += found.below
