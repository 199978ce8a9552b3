"""How entries follow a file that moves. A name has the entries of one file only, in every scope. Blocks."""

import itertools
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mini_lsp.changes.entries import Entry
from mini_lsp.changes.sets import Move
from mini_lsp.changes.store import Store


def follow(store: Store, root: Path, scopes: Sequence[str], move: Move, only_moved: Entry | None = None) -> None:
    """Inside a transaction. The move is a change in `scopes`; other tasks' entries just go with the file."""
    set_aside(store, root, move.to)
    for scope in scopes:
        entry = store.readable(scope, move.name) or (None if move.is_deleted else only_moved)
        if entry is None:
            continue
        origin = entry.origin
        if origin is None and entry.before is not None:  # a file that mini made has no name to go back to
            origin = entry.displaced_from or move.name
        store.put(scope, move.name, replace(entry, origin=None if origin == move.to else origin))
    store.rename(move.name, move.to)
    if move.is_deleted:
        _note_displaced(store, move.to, None)


def set_aside(store: Store, root: Path, name: str) -> str:
    """Frees the name of a file that is gone. Returns the one that its entries have now, which no file is given."""
    with store.transaction():
        unused = (each for each in made_up_names(name) if not store.scopes_with(each))
        aside = next(each for each in unused if not os.path.lexists(root / each))
        store.rename(name, aside)
        _note_displaced(store, aside, name)
        return aside


def made_up_names(name: str) -> Iterator[str]:
    """The review shows them, and editors pick a syntax by the extension."""
    stem, extension = posixpath.splitext(name)
    yield f"{stem} (replaced){extension}"
    for number in itertools.count(2):
        yield f"{stem} (replaced {number}){extension}"


def _note_displaced(store: Store, name: str, displaced_from: str | None) -> None:
    for scope in store.scopes_with(name):
        if entry := store.readable(scope, name):
            store.put(scope, name, replace(entry, displaced_from=displaced_from))
