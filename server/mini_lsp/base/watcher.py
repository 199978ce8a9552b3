"""Says which folders have changed, by inotify. Events are read when a caller asks, so none is still on its way."""

import errno
import os
import sys
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy from asyncinotify import Event, Inotify, Mask, Watch

from mini_lsp.base.mount_table import MountTable

_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_SHARE = 4
"""The limit is for all of the user's programs, and their editor needs it more."""
_MOST_EVENTS = 10_000
"""With more, a walk is no slower. And a busy writer must not keep the reader here."""


class Subscription:
    """One reader's folders. Only the `Watcher` changes it. A dataclass would import `Watch` to read its fields."""

    def __init__(self) -> None:
        self.watches: dict[str, Watch] = {}
        self.folders: dict[Watch, str] = {}
        self.changed: set[str] = set()
        self.replaced: set[str] = set()


class Watcher:
    """One for the server. A folder takes one watch, for as long as any subscription has it."""

    def __init__(self, most: int | None = None) -> None:
        """`most` is how many watches it may take, by default a share of the user's limit."""
        self._most = most
        self._lock = threading.Lock()
        self._is_usable = sys.platform == "linux"
        self._mounts: MountTable | None = None
        self._inotify: Inotify | None = None
        self._watches: set[Watch] = set()
        self._subscriptions: weakref.WeakSet[Subscription] = weakref.WeakSet()
        self._abandoned: list[dict[Watch, str]] = []

    def covers(self, top: str) -> bool:
        """Whether it is worth subscribing to this tree."""
        with self._lock:
            self._catch_up()
            return os.path.realpath(top) == top and self._is_local(top)

    def subscribe(self) -> Subscription:
        subscription = Subscription()
        # A finalizer can run while its thread has the lock, so it only leaves a note.
        weakref.finalize(subscription, self._abandoned.append, subscription.folders)
        with self._lock:
            self._subscriptions.add(subscription)
        return subscription

    def add(self, subscription: Subscription, folder: str) -> bool:
        """Whether the folder that is now at this real path is watched. False if another was added under that path."""
        with self._lock:
            if not self._is_local(folder) or not (watch := self._watch(folder)):
                return False
            if folder not in subscription.watches and watch not in subscription.folders:
                subscription.watches[folder], subscription.folders[watch] = watch, folder
            self._release(watch)
            return subscription.watches.get(folder) is watch

    def remove(self, subscription: Subscription, folder: str) -> None:
        with self._lock:
            if watch := subscription.watches.pop(folder, None):
                del subscription.folders[watch]
                self._release(watch)

    def take(self, subscription: Subscription) -> tuple[set[str], set[str]]:
        """Since the last call: the folders with other names or permissions, and those of which nothing is known now."""
        with self._lock:
            self._catch_up()
            taken = subscription.changed, subscription.replaced
            subscription.changed, subscription.replaced = set(), set()
            return taken

    def _is_local(self, folder: str) -> bool:
        if self._is_usable and self._mounts is None:
            try:
                self._mounts = MountTable()
            except OSError:
                self._is_usable = False
        return self._is_usable and self._mounts is not None and self._mounts.is_local(folder)

    def _watch(self, folder: str) -> Watch | None:
        try:
            if self._most is None:
                self._most = int(_LIMIT.read_text()) // _SHARE
            is_full = len(self._watches) >= self._most
            if is_full and not any(folder in each.watches for each in self._subscriptions):
                return None
            self._inotify = self._inotify or Inotify(sync_timeout=0)
            watch = self._inotify.add_watch(folder, _mask())
        except OSError as error:
            if self._inotify is None or error.errno == errno.ENOSPC:  # the user has none left: give ours back
                self._is_usable = False
                self._start_again()
            return None
        if is_full and watch not in self._watches:
            self._release(watch)
            return None
        self._watches.add(watch)
        return watch

    def _release(self, watch: Watch) -> None:
        if self._inotify and not any(watch in each.folders for each in self._subscriptions):
            self._watches.discard(watch)
            with suppress(OSError):  # it ended with its folder
                self._inotify.rm_watch(watch)

    def _catch_up(self) -> None:
        while self._abandoned:
            for watch in self._watches.intersection(self._abandoned.pop()):
                self._release(watch)
        if self._mounts and self._mounts.changed():
            self._start_again()
        for count, event in enumerate(self._inotify or ()):
            if count == _MOST_EVENTS or event.mask & Mask.Q_OVERFLOW:
                self._start_again()
                return
            if event.mask & Mask.IGNORED:
                self._watches.discard(event.watch)
            for subscription in self._subscriptions:
                _note(subscription, event)

    def _start_again(self) -> None:
        for each in self._subscriptions:
            each.replaced.update(each.watches)
            each.watches.clear()
            each.folders.clear()
        if self._inotify:
            self._inotify.close()
        self._inotify, self._mounts, self._watches = None, None, set()


@cache
def _mask() -> Mask:
    """No writes, which change no name. Without MASK_ADD the kernel clears a mask to set it, and drops events."""
    events = Mask.CREATE | Mask.DELETE | Mask.MOVE | Mask.ATTRIB | Mask.MOVE_SELF
    return events | Mask.ONLYDIR | Mask.DONT_FOLLOW | Mask.MASK_ADD


def _note(subscription: Subscription, event: Event) -> None:
    if not event.watch or not (folder := subscription.folders.get(event.watch)):
        return
    if not event.name:
        (subscription.changed if event.mask & Mask.ATTRIB else subscription.replaced).add(folder)
    elif not event.mask & Mask.ATTRIB:
        subscription.changed.add(folder)
        # A deleted folder reports nothing itself while a process is in it.
        if (path := os.path.join(folder, event.name)) in subscription.watches:
            subscription.replaced.add(path)
