"""mini may move or make a file under a name that another had, and that one may be put back, as by `git checkout`.

A revert must neither carry that text to the moved file's old name, nor take it for mini's. Blocks.
"""

import os
from collections.abc import Callable, Collection, Iterator, Set
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

lazy from rapidfuzz.distance import LCSseq

from mini_lsp.changes import moves
from mini_lsp.changes.entries import Entry, caught_up, folded
from mini_lsp.changes.git import Git
from mini_lsp.changes.mark import lines_with_words
from mini_lsp.changes.sets import FileChange, Move
from mini_lsp.changes.store import REVIEW, Store
from mini_lsp.changes.versions import Version, is_text, look, of_bytes, same_content

MOST_OF_IT = 0.75
HALF = 0.5
LETTERS_COMPARED = 5_000
SOME_KEYS = 20

Current = Callable[[str, Entry], Version | None]
"""What the user has now, at an entry's name."""


class Namesakes:
    def __init__(self, store: Store, root: Path, git: Git) -> None:
        self._store = store
        self._root = root
        self._git = git
        self._committed = lru_cache(256)(self._read_commit)

    def own_file(self, name: str, entry: Entry | None, now: Version | None) -> Version | None:
        """`now`, unless that is not the entry's file."""
        return None if entry and self._is_back(name, entry, now) else now

    def _is_back(self, name: str, entry: Entry, now: Version | None) -> bool:
        """Whether a file that had the name before is there, in place of the one that mini moved there or made."""
        own = entry.after or entry.before
        is_newcomer = entry.origin is not None or entry.before is None
        if not is_newcomer or own is None or now is None or same_content(now, own):
            return False
        with self._store.transaction(write=False):
            return any(_is_rather(now, namesake, than=own) for namesake in self._earlier_at(name, entry))

    def catch_up(self, names: Collection[str] | None, current: Current, *, awaits_stash: bool) -> None:
        """With `awaits_stash`, a move stays as it is while its file is back at its origin too, since it may return."""
        for name, origin in self._store.moved().items():
            if names is not None and origin in names and not awaits_stash:
                self._drop_if_replaced(origin, current)
            if names is not None and name not in names:
                continue
            with self._store.transaction():
                entry = self._store.readable(REVIEW, name)
                now = current(name, entry) if entry else None
                if entry is None or now is None or not self._is_back(name, entry, now):
                    continue
                if not (awaits_stash and self._is_at_origin(entry, now)):
                    self._take_as_deleted(name, entry, now)

    def _drop_if_replaced(self, name: str, current: Current) -> None:
        """A file that mini made is forgotten once it has given way to a namesake."""
        with self._store.transaction():
            entry = self._store.readable(REVIEW, name)
            if entry and entry.before is None and self._is_back(name, entry, current(name, entry)):
                for scope in self._store.scopes_with(name):
                    self._store.put_reviewed(scope, name, None)

    def _is_at_origin(self, entry: Entry, namesake: Version) -> bool:
        assert entry.origin
        there, moved = look(self._root / entry.origin, {}), entry.without()
        return there is not None and moved is not None and _is_rather(there, moved, than=namesake)

    def _earlier_at(self, name: str, entry: Entry) -> Iterator[Version]:
        """The files that mini deleted there or moved away, and the one that git has."""
        for other in (self._last_set_aside(name), *self._store.moved(origin=name)):
            if other and (gone := self._store.readable(REVIEW, other)):
                yield from filter(None, (gone.without(), gone.after))
        if entry.origin and entry.head and (committed := self._committed(name, entry.head)):
            yield committed

    def _read_commit(self, name: str, commit: str) -> Version | None:
        found = self._git.repositories([name])[name]
        if found is None:
            return None
        path = self._git.path_in(found, name)
        content = self._git.contents(found, commit, [path]).get(path)
        return None if content is None else of_bytes(content, None)

    def _last_set_aside(self, name: str) -> str | None:
        def is_taken(each: str) -> bool:
            return bool(self._store.scopes_with(each)) or os.path.lexists(self._root / each)

        for aside in reversed(list(takewhile(is_taken, moves.made_up_names(name)))):
            entry = self._store.readable(REVIEW, aside)
            if entry and entry.displaced_from == name:
                return aside
        return None

    def _take_as_deleted(self, name: str, moved: Entry, now: Version) -> None:
        store = self._store
        movers = self._with_last_move(name)
        for scope, entry in movers.items():
            if entry.present:
                store.put(scope, name, folded(entry, FileChange(name, entry.present, None), "tool"))

        deleted = self._last_set_aside(name)
        aside = moves.set_aside(store, self._root, name)
        if moved.origin and not store.scopes_with(moved.origin):
            moves.follow(store, self._root, list(movers), Move(aside, moved.origin, is_deleted=True))
        if deleted:
            moves.follow(store, self._root, (), Move(deleted, name, is_deleted=True))
            for scope in store.scopes_with(name):
                gone = store.readable(scope, name)
                last = gone and (gone.after or gone.before)
                if last and moved.after and _is_rather(now, last, than=moved.after):
                    store.put_reviewed(scope, name, caught_up(gone, now))

    def _with_last_move(self, name: str) -> dict[str, Entry]:
        """The review's entry, and that of the last task to move the file."""
        query = "SELECT task FROM entries JOIN tasks ON id = task WHERE name = ? AND origin IS NOT NULL"
        tasks = [task for (task,) in self._store.run(f"{query} ORDER BY time DESC LIMIT 1", os.fsencode(name))]
        return {scope: entry for scope in (REVIEW, *tasks) if (entry := self._store.readable(scope, name))}


def is_unlike(now: Version, moved: Version) -> bool:
    """Whether it may be another file altogether, though none that mini knows."""
    if not (is_text(now) and is_text(moved)):
        return moved.kind != "uncopied" and not same_content(now, moved)
    if not _lines(moved) or _share(_lines(moved), _lines(now)) >= HALF:
        return False
    # Typing or a formatter may have touched every line. A long enough text would hold any letters in order.
    letters = "".join(moved.text.split())[:LETTERS_COMPARED]
    found = "".join(now.text.split())[: 2 * len(letters) + SOME_KEYS]
    return LCSseq.similarity(letters, found) < MOST_OF_IT * len(letters)


def _is_rather(now: Version, one: Version, *, than: Version) -> bool:
    """Whether it has most of the one's lines, and more of those that are only the one's than only the other's."""
    lines, ones, others = _lines(now), _lines(one), _lines(than)
    return _share(ones, lines) >= MOST_OF_IT and _share(ones - others, lines) > _share(others - ones, lines)


def _share(part: Set[object], found: Set[object]) -> float:
    """An empty part is no sign either way."""
    return len(part & found) / len(part) if part else HALF


def _lines(version: Version) -> set[str | bytes]:
    """Less blank lines and lone brackets, which any two files share."""
    return {*lines_with_words(version.text), *version.data.splitlines()}
