"""The journal's file: one SQLite database a project, which several servers may share. Its methods block."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.storage import Warn, write_private
from mini_lsp.changes.blobs import Blobs, Damaged, pack, unpack
from mini_lsp.changes.entries import Entry
from mini_lsp.changes.mark import Mark, Marks
from mini_lsp.changes.versions import Version

FORMAT = 2
SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, name BLOB, base TEXT, depth INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS blobs_by_name ON blobs (name);
    CREATE TABLE IF NOT EXISTS tasks (
        id TEXT PRIMARY KEY, conversation TEXT, time INTEGER,
        state TEXT DEFAULT 'open', reviewed INTEGER DEFAULT 0, gaps TEXT DEFAULT '[]', deleted TEXT DEFAULT '[]',
        unfinished TEXT);
    CREATE TABLE IF NOT EXISTS entries (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, task TEXT, name BLOB,
        head TEXT, before TEXT, after TEXT, body BLOB, origin BLOB, UNIQUE (task, name));
    CREATE INDEX IF NOT EXISTS moved_entries ON entries (task, origin) WHERE origin IS NOT NULL;
    CREATE INDEX IF NOT EXISTS entries_by_name ON entries (name);
    CREATE TABLE IF NOT EXISTS written (conversation TEXT, name BLOB, key TEXT, UNIQUE (conversation, name));
    CREATE TABLE IF NOT EXISTS imported (conversation TEXT PRIMARY KEY);
    PRAGMA user_version = {FORMAT};
"""
REVIEW = ""
"""In place of a task's id: all that the user has not kept, reverted or committed."""


class Unrecorded(MiniError):
    """The journal cannot be read or written."""


class Store:
    def __init__(self, path: Path, warn: Warn) -> None:
        self.path = path
        self._warn = warn
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self.blobs: Blobs

    @property
    def exists(self) -> bool:
        return self._connection is not None or os.path.exists(self.path)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All of it happens or none, however the process ends. One within another is part of that one."""
        with self._lock:
            try:
                connection = self._connection or self._connect()
                if connection.in_transaction:
                    yield
                    return
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield
            except sqlite3.Error as error:
                raise Unrecorded(
                    f"mini cannot use its journal, so it could not undo a change: {error}. "
                    f"Make room for {self.path}, or move it away if it is damaged."
                ) from None

    def run(self, statement: str, *values: object) -> list[Any]:
        """Inside a transaction."""
        assert self._connection and self._connection.in_transaction
        return self._connection.execute(statement, values).fetchall()

    def read(self, statement: str, *values: object) -> list[Any]:
        """In a transaction of its own. It creates no journal where there is none."""
        if not self.exists:
            return []
        with self.transaction(write=False):
            return self.run(statement, *values)

    def revisions(self, scope: str, only: str | None = None) -> dict[str, int]:
        """The names that have an entry, each with a number that changes when the entry does."""
        if only is None:
            rows = self.read("SELECT name, revision FROM entries WHERE task = ?", scope)
        else:
            rows = self.read("SELECT name, revision FROM entries WHERE task = ? AND name = ?", scope, os.fsencode(only))
        return {os.fsdecode(name): revision for name, revision in sorted(rows)}

    def get(self, task: str, name: str) -> Entry | None:
        rows = self.run("SELECT body, before, after FROM entries WHERE task = ? AND name = ?", task, os.fsencode(name))
        if not rows:
            return None
        [(packed, before_key, after_key)] = rows
        body = json.loads(unpack(packed))
        body["before"] = self._version(body["before"], before_key)
        body["after"] = self._version(body["after"], after_key)
        body["marks"] = None if body["marks"] is None else tuple(Mark(*mark) for mark in body["marks"])
        body["shelved"] = tuple(Mark(*mark) for mark in body.get("shelved", ()))
        return Entry(**body)

    def readable(self, task: str, name: str) -> Entry | None:
        """A damaged entry counts as none."""
        try:
            return self.get(task, name)
        except Damaged:
            return None

    def scopes_with(self, name: str) -> list[str]:
        """The tasks that have an entry of this name, and REVIEW if it has one."""
        return [scope for (scope,) in self.run("SELECT task FROM entries WHERE name = ?", os.fsencode(name))]

    def moved(self, origin: str | None = None) -> dict[str, str]:
        """The origin of each of the review's moved files, or of those from one origin."""
        query = "SELECT name, origin FROM entries WHERE task = ? AND origin"
        if origin is None:
            rows = self.read(f"{query} IS NOT NULL", REVIEW)
        else:
            rows = self.read(f"{query} = ?", REVIEW, os.fsencode(origin))
        return {os.fsdecode(name): os.fsdecode(came_from) for name, came_from in rows}

    def rename(self, name: str, to: str) -> None:
        """In every scope. No entry may have the new name."""
        self.run("UPDATE entries SET name = ? WHERE name = ?", os.fsencode(to), os.fsencode(name))

    def put(self, task: str, name: str, entry: Entry | None) -> None:
        """An entry that says nothing is dropped, unless the review has hunks in it that may come back."""
        key = os.fsencode(name)
        if entry is None or (entry.is_void and not (task == REVIEW and entry.shelved)):
            self.run("DELETE FROM entries WHERE task = ? AND name = ?", task, key)
            return
        before = self.put_content(entry.before, name)
        after = self.put_content(entry.after, name)
        body = {field.name: getattr(entry, field.name) for field in fields(entry)}
        body |= {"before": _form(entry.before), "after": _form(entry.after)}
        body["marks"] = None if entry.marks is None else _rows(entry.marks)
        body["shelved"] = _rows(entry.shelved)
        packed = pack(json.dumps(body, ensure_ascii=False).encode(errors="surrogatepass"))
        row = task, key, entry.head, before, after, packed, os.fsencode(entry.origin) if entry.origin else None
        self.run("REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)

    def put_reviewed(self, scope: str, name: str, entry: Entry | None) -> None:
        """The task still counts as one to revert, so that the task before is not taken for it."""
        self.put(scope, name, entry)
        self.run("UPDATE tasks SET reviewed = 1 WHERE id = ?", scope)

    def put_content(self, version: Version | None, name: str) -> str | None:
        """Stores its content, if it has any, and returns the key."""
        if version is None or not (version.text or version.data):
            return None
        return self.blobs.put(version.data or version.text.encode(errors="surrogatepass"), os.fsencode(name))

    def text(self, key: str | None) -> str:
        return self.blobs.get(key).decode(errors="surrogatepass") if key else ""

    def sweep(self) -> None:
        """Erases the contents that nothing refers to."""
        with self.transaction():
            used = "SELECT before FROM entries UNION SELECT after FROM entries UNION SELECT key FROM written"
            self.blobs.keep_only(key for (key,) in self.run(used))
        with self._lock:
            assert self._connection
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _version(self, form: Json | None, key: str | None) -> Version | None:
        if form is None:
            return None
        if form["kind"] == "text":
            return Version(text=self.text(key), **form)
        return Version(data=self.blobs.get(key) if key else b"", **form)

    def _connect(self) -> sqlite3.Connection:
        place = str(self.path)
        if not os.path.exists(place):
            try:
                write_private(self.path, b"", append=True)
            except OSError as error:  # with no journal on disk, there is no earlier task to take for the last
                self._warn(f"Cannot write {place}: {error.strerror}. Revert will not survive a restart.")
                place = ":memory:"
        connection = sqlite3.connect(place, timeout=30, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise Unrecorded(f"{place} was written by a later mini-lsp. Upgrade to open it.")
        if found < FORMAT:
            connection.executescript(f"BEGIN IMMEDIATE; {SCHEMA} COMMIT;")
        self._connection = connection
        self.blobs = Blobs(connection)
        return connection


def _rows(marks: Marks) -> list[tuple[object, ...]]:
    return [(m.start, m.end, m.removed, m.touched, m.id, m.earlier, m.dormant) for m in marks]


def _form(version: Version | None) -> Json | None:
    """All of a version but its content."""
    return {"kind": version.kind, "mode": version.mode, "encoding": version.encoding} if version else None
