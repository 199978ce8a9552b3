"""A private copy of a project's files, to find what a command changed. It outlasts a kill. Its methods block."""

import json
import os
import sqlite3
import stat
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base.folders import Stamp, settled, stamp
from mini_lsp.changes import versions
from mini_lsp.changes.coverage import Coverage
from mini_lsp.changes.versions import READ_NOTHING, UNCOPIED, Version
from mini_lsp.policy.credentials import seal, unseal
from mini_lsp.policy.paths import is_secret

MAX_FILE_BYTES = 16 * 2**20
MAX_BYTES = 512 * 2**20
MAX_IGNORED_BYTES = 64 * 2**20

SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS copies (name BLOB PRIMARY KEY, state TEXT, kind TEXT, mode INTEGER, data BLOB);
    CREATE TABLE IF NOT EXISTS unfollowed (folders TEXT);
    COMMIT;
"""
"""The lock is held until the server ends, which is how another can tell that it has."""


@dataclass(frozen=True, slots=True)
class CopiedPath:
    """What the snapshot knows of a path that it has copied."""

    stamp: Stamp
    settled: bool
    size: int
    """Of its copy."""
    ignored: bool


@dataclass(frozen=True)
class Difference:
    name: str
    before: Version | None
    after: Version | None
    old_stamp: Stamp | None
    status: os.stat_result | None
    """Of the path as it is now."""
    ignored: bool


class SnapshotInUse(Exception):
    """The server that took this snapshot still runs."""


class Snapshot:
    def __init__(self, root: Path, place: str) -> None:
        self._root = root
        self._connection = sqlite3.connect(place, timeout=0, check_same_thread=False)
        try:
            self._connection.executescript(SCHEMA)
        except sqlite3.OperationalError as error:
            self._connection.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise SnapshotInUse from None
            raise
        self._seen: dict[str, CopiedPath] = {}
        for name, state in self._connection.execute("SELECT name, state FROM copies"):
            old_stamp, is_settled, size, ignored = json.loads(state)
            self._seen[os.fsdecode(name)] = CopiedPath(tuple(old_stamp), is_settled, size, ignored)
        stored = self._connection.execute("SELECT folders FROM unfollowed").fetchone()
        self.unfollowed: dict[str, str] = json.loads(stored[0]) if stored else {}

    def close(self) -> None:
        self._connection.close()

    def coverage(self) -> Coverage:
        """The paths that it has."""
        ignored = {name for name, seen in self._seen.items() if seen.ignored}
        return Coverage(self._seen.keys() - ignored, ignored, self.unfollowed)

    def refresh(self, coverage: Coverage) -> None:
        """Brings the copies up to date."""
        with self._connection as connection:
            for name in self._seen.keys() - coverage.names - coverage.ignored:
                self._drop(name)
            for name, status, version, ignored in self._changed(coverage):
                if status is None or version is None:
                    self._drop(name)
                    continue
                seen = CopiedPath(stamp(status), settled(status), len(version.data), ignored)
                self._seen[name] = seen
                state = json.dumps([seen.stamp, seen.settled, seen.size, ignored])
                row = os.fsencode(name), state, version.kind, version.mode, seal(version.data)
                connection.execute("REPLACE INTO copies VALUES (?, ?, ?, ?, ?)", row)
            if coverage.unfollowed != self.unfollowed:
                self.unfollowed = coverage.unfollowed
                connection.execute(
                    "REPLACE INTO unfollowed (rowid, folders) VALUES (1, ?)", [json.dumps(self.unfollowed)]
                )

    def differences(self, coverage: Coverage, saved: Container[str] = ()) -> Iterator[Difference]:
        """Between the copies and the disk. A file that was `saved` meanwhile counts even if it is as it was."""
        for name, status, after, ignored in self._changed(coverage):
            before = self._copy(name)
            comparable = after
            if before and before.kind == "uncopied" and status:  # all that it has is the time and the size
                comparable = versions.read(self._root / name, status, READ_NOTHING)
            if versions.identical(before, comparable) and name not in saved:
                continue
            old = self._seen.get(name)
            was_followed = old is not None and not old.ignored
            yield Difference(name, before, after, old.stamp if old else None, status, ignored and not was_followed)

    def _changed(self, coverage: Coverage) -> Iterator[tuple[str, os.stat_result | None, Version | None, bool]]:
        """Each path whose stamp differs from its copy's, as it is now, and whether it is ignored."""
        room = {False: MAX_BYTES, True: MAX_IGNORED_BYTES}  # by whether a file is ignored
        for seen in self._seen.values():
            room[seen.ignored] -= seen.size
        for name in coverage.names.union(coverage.ignored, self._seen):
            path = f"{self._root}/{name}"
            old = self._seen.get(name)
            ignored = name not in coverage.names
            is_listed = not ignored or name in coverage.ignored
            status = versions.lstat(path) if is_listed else versions.status_of(Path(path))
            if status is None:
                if old and not _is_locked_away(path):
                    yield name, None, None, old.ignored
                continue
            if old and old.settled and old.stamp == stamp(status) and old.ignored == ignored:
                continue
            if old:
                room[ignored] += old.size
            limit = min(MAX_FILE_BYTES, room[ignored])
            if stat.S_ISREG(status.st_mode) and is_secret(Path(path)):
                limit = READ_NOTHING
            version = versions.read(path, status, limit)
            room[ignored] -= len(version.data)
            yield name, status, version, ignored

    def _copy(self, name: str) -> Version | None:
        query = "SELECT kind, mode, data FROM copies WHERE name = ?"
        row = self._connection.execute(query, [os.fsencode(name)]).fetchone()
        if row is None:
            return None
        kind, mode, data = row
        try:
            return Version(kind, data=unseal(data), mode=mode)
        except LookupError:  # it held a key that mini no longer has
            return replace(UNCOPIED, mode=mode)

    def _drop(self, name: str) -> None:
        del self._seen[name]
        self._connection.execute("DELETE FROM copies WHERE name = ?", [os.fsencode(name)])


def _is_locked_away(path: str) -> bool:
    """In a folder that cannot be entered, and so not known to be gone."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
