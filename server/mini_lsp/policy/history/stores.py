"""Which git stores are closed to the model, because they hold a file that it may not read freely."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from weakref import WeakSet

from mini_lsp.base import git
from mini_lsp.base.folders import Folders
from mini_lsp.base.git import Repository
from mini_lsp.base.paths import inside
from mini_lsp.policy.access import Access
from mini_lsp.policy.history.closed import Closed, Withheld, withheld
from mini_lsp.policy.history.inventory import Contents, Inventory

PATIENCE = 5
"""Seconds. A command that does not plainly need a store waits no longer for its check, and runs without it."""
MOST_COMPARED = 200
"""Files of one hidden folder that are compared with a store's nameless blobs."""


@dataclass
class _Store:
    lock: threading.Lock = field(default_factory=threading.Lock)
    busy_since: float | None = None
    inventory: Inventory | None = None
    tops: frozenset[Path] = frozenset()
    """The work trees that have led here."""
    basis: object = None
    """All that the judgement of a name depends on."""
    judged: frozenset[str] = frozenset()
    withheld: list[Withheld] = field(default_factory=list)
    open_to: WeakSet[Access] = field(default_factory=WeakSet)


class Stores:
    def __init__(self, folders: Folders, program: str) -> None:
        self._folders, self._program = folders, program
        self._stores: dict[Path, _Store] = {}

    def check(self, repository: Repository, access: Access, hidden: Sequence[str]) -> Future[Closed | None]:
        """`hidden` are the survey's finds. A long history must not keep the server from ending, hence the daemon."""
        store = self._stores.setdefault(repository.common, _Store())
        result: Future[Closed | None] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            with store.lock:
                store.busy_since = time.monotonic()
                try:
                    closed = self._check(store, repository, access, hidden)
                except Exception as error:
                    store.open_to.clear()
                    store.busy_since = None
                    result.set_exception(error)
                    return
                if closed:
                    store.open_to.clear()  # what closed it may be new to the other rules too
                else:
                    store.open_to.add(access)
                store.busy_since = None
                result.set_result(closed)

        threading.Thread(target=work, daemon=True).start()
        return result

    def closed(self, repositories: Iterable[Repository], access: Access, hidden: Sequence[str]) -> list[Closed]:
        """Blocks, for `PATIENCE` at most."""
        started, found = time.monotonic(), {}
        for repository, result in [(each, self.check(each, access, hidden)) for each in repositories]:
            store = repository.common
            deadline = min(started, self._stores[store].busy_since or started) + PATIENCE
            try:
                closed = result.result(max(0, deadline - time.monotonic()))
            except TimeoutError:
                closed = Closed(store, repository.top, access)
            if closed:
                found[store] = closed
        return list(found.values())

    def is_open(self, store: Path, access: Access) -> bool:
        """As of its last check. One that has had none is not."""
        return store in self._stores and access in self._stores[store].open_to

    def _check(self, store: _Store, repository: Repository, access: Access, hidden: Sequence[str]) -> Closed | None:
        store.tops |= git.work_trees(repository)
        tops = sorted(store.tops, key=lambda top: _distance(top, access.root)) or [repository.common]
        # A bare store is likely to be a copy of the project, whose rules then apply to its files.
        places = tops if store.tops else [*tops, access.root]
        inventory = store.inventory = store.inventory or Inventory(repository.common, self._program, self._folders)

        def judge() -> Closed | None:
            if inventory.current().nameless:
                for path in self._files(path for path in hidden if inside(path, repository.top)):
                    inventory.recognise(path, Path(path).relative_to(repository.top).as_posix())
            contents = inventory.current()
            closed = Closed(repository.common, tops[0], access, _judge(store, contents, places, access))
            return closed if closed.files or (contents.damaged and not closed.is_waived) else None

        if (closed := judge()) and inventory.current().outdated:
            inventory.start_again()
            return judge()
        return closed

    def _files(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            listing = self._folders.list(path)
            below = (os.path.join(path, name) for name in (*listing.files, *listing.folders))
            yield from islice(self._files(below), MOST_COMPARED) if os.path.isdir(path) else [path]


def _judge(store: _Store, contents: Contents, places: list[Path], access: Access) -> tuple[Withheld, ...]:
    """Each name once, while the rules stay as they are."""
    basis = places, access.history_basis()
    if basis != store.basis or not (store.judged is contents.names or store.judged <= contents.names):
        store.basis, store.judged, store.withheld = basis, frozenset(), []
    if store.judged is not contents.names:
        store.withheld += withheld(contents.names - store.judged, places, access)
        store.withheld.sort()
        store.judged = contents.names
    return tuple(store.withheld)


def _distance(top: Path, root: Path) -> tuple[int, int, Path]:
    """Puts first the work tree that the user knows the files by."""
    if inside(root, top):
        return 0, -len(top.parts), top
    return 1 if inside(top, root) else 2, len(top.parts), top
