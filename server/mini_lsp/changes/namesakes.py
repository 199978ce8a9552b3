"""A moved file may take a name that another had, and that one may be put back over it, as by `git checkout`. Blocks.

A revert must not carry that text to the moved file's old name. So the move then becomes a delete and a rewrite.
"""

import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from zlib import crc32

from mini_lsp.changes import moves
from mini_lsp.changes.entries import Entry, folded, with_copy
from mini_lsp.changes.git import Git
from mini_lsp.changes.sets import FileChange, Move
from mini_lsp.changes.store import REVIEW, Store
from mini_lsp.changes.versions import Version, look, of_bytes


class Namesakes:
    """Each is known by the hashes of its lines."""

    def __init__(self, store: Store, root: Path, git: Git) -> None:
        self._store = store
        self._root = root
        self._git = git

    def names(self) -> list[str]:
        return [os.fsdecode(name) for (name,) in self._store.read("SELECT name FROM namesakes")]

    def note(self, name: str) -> None:
        """Inside the transaction that records a move to this name."""
        self._forget(name)
        entry = self._store.readable(REVIEW, name)
        if entry is None or entry.origin is None or (namesake := self._last_at(name)) is None:
            return
        self._store.run("INSERT INTO namesakes VALUES (?, ?)", os.fsencode(name), json.dumps(_lines(namesake)))
        if moved := look(self._root / name, {}):
            movers, _ = self._last_move(name)
            for scope, entry in movers.items():
                self._store.put(scope, name, with_copy(entry, moved))

    def check(self, name: str, current: Callable[[Entry], Version | None]) -> None:
        """`current` gives what the user has at the name."""
        with self._store.transaction():
            entry = self._store.readable(REVIEW, name)
            rows = self._store.run("SELECT lines FROM namesakes WHERE name = ?", os.fsencode(name))
            moved = (entry.after or entry.before) if entry and entry.origin else None
            if not rows or entry is None or moved is None:
                self._forget(name)
                return
            [(lines,)] = rows
            now = current(entry)
            if now and _is_namesake(Counter(_lines(now)), Counter(_lines(moved)), Counter(json.loads(lines))):
                self._split_move(name)
                self._forget(name)

    def _forget(self, name: str) -> None:
        self._store.run("DELETE FROM namesakes WHERE name = ?", os.fsencode(name))

    def _last_at(self, name: str) -> Version | None:
        """The file that mini deleted there, or else the one that git has."""
        if (aside := self._last_set_aside(name)) and (deleted := self._store.readable(REVIEW, aside)):
            return deleted.without()
        found = self._git.repositories([name])[name]
        if found is None or not (head := self._git.head(found)):
            return None
        path = self._git.path_in(found, name)
        content = self._git.contents(found, head, [path]).get(path)
        return None if content is None else of_bytes(content, None)

    def _last_set_aside(self, name: str) -> str | None:
        def is_taken(each: str) -> bool:
            return bool(self._store.scopes_with(each)) or os.path.lexists(self._root / each)

        for aside in reversed(list(takewhile(is_taken, moves.made_up_names(name)))):
            entry = self._store.readable(REVIEW, aside)
            if entry and entry.displaced_from == name:
                return aside
        return None

    def _split_move(self, name: str) -> None:
        store = self._store
        movers, later = self._last_move(name)
        for scope in later:
            store.put(scope, name, None)
        for scope, entry in movers.items():
            if entry.present:
                store.put(scope, name, folded(entry, FileChange(name, entry.present, None), "tool"))

        namesake = self._last_set_aside(name)
        aside = moves.set_aside(store, self._root, name)
        origin = movers[REVIEW].origin
        if origin and not store.scopes_with(origin):
            moves.follow(store, self._root, list(movers), Move(aside, origin, is_deleted=True))
        if namesake:
            moves.follow(store, self._root, (), Move(namesake, name, is_deleted=True))

        for scope, entry in movers.items():
            if entry.present:
                store.put(scope, name, _rewritten(store.readable(scope, name), name, entry))
        for scope, edited in later.items():  # their edits were of the text under this name
            store.put(scope, name, edited)

    def _last_move(self, name: str) -> tuple[dict[str, Entry], dict[str, Entry]]:
        """By scope, the entries that have the last move to this name, and those of the tasks since."""
        query = "SELECT task FROM entries LEFT JOIN tasks ON id = task WHERE name = ? ORDER BY time DESC NULLS FIRST"
        movers, later = {}, {}
        for (scope,) in self._store.run(query, os.fsencode(name)):
            entry = self._store.readable(scope, name)
            if entry and entry.origin:
                movers[scope] = entry
                if scope != REVIEW:
                    break
            elif entry:
                later[scope] = entry
        return movers, later


def _rewritten(deleted: Entry | None, name: str, moved: Entry) -> Entry:
    entry = folded(deleted, FileChange(name, None, moved.present), "tool")
    return entry if deleted else replace(entry, task=moved.task, branch=moved.branch, head=moved.head)


def _is_namesake(now: Counter[int], moved: Counter[int], namesake: Counter[int]) -> bool:
    """Whether it is more like the namesake than like the moved file, and not just by being short."""

    def distance(other: Counter[int]) -> int:
        return (now - other).total() + (other - now).total()

    own_lines = namesake - moved
    has_a_sign = bool(now & (own_lines or namesake)) or now == namesake
    return has_a_sign and distance(namesake) < distance(moved)


def _lines(version: Version) -> list[int]:
    return list(map(crc32, (version.data or version.text.encode(errors="replace")).splitlines()))
