"""What each task changed, and what still waits for the user's review. Its methods block."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import Warn, journal_path
from mini_lsp.changes import commits, moves
from mini_lsp.changes import marks as marking
from mini_lsp.changes.attribution import AFTERWARDS
from mini_lsp.changes.blobs import Damaged
from mini_lsp.changes.entries import Entry, caught_up, folded, only_moved, unshelved
from mini_lsp.changes.git import Git
from mini_lsp.changes.mark import Mark
from mini_lsp.changes.namesakes import Current, Namesakes
from mini_lsp.changes.sets import ChangeSet, FileChange, Source
from mini_lsp.changes.snapshot import MAX_FILE_BYTES
from mini_lsp.changes.store import REVIEW, Store
from mini_lsp.changes.tasks import TaskId, Tasks
from mini_lsp.changes.versions import Version, decoded, is_text, read, same_content, status_of
from mini_lsp.policy.paths import is_secret
from mini_lsp.workspace.disk import branch


@dataclass(frozen=True)
class RowChange:
    """What recording did to one entry."""

    scope: str
    name: bytes
    rows_before: list[Any]
    revisions_after: list[Any]
    """Each list has one item, or none where there was no entry."""


Receipt = list[RowChange]
"""What `withdraw` needs."""


@dataclass(frozen=True)
class EntryStart:
    """The task, the branch and the commit in which a new entry begins."""

    task: str
    branch: str
    head: str


class Journal:
    def __init__(self, root: Path, warn: Warn) -> None:
        self.root = root
        self.git = Git(root)
        self.store = Store(journal_path(root), warn)
        self.tasks = Tasks(self.store)
        self.namesakes = Namesakes(self.store, root, self.git)

    def record(self, task: TaskId | None, changes: ChangeSet) -> None:
        """Folds a change set into the review, and into the task's entries."""
        self._catch_up_before(changes)
        self._record(task, changes)

    def record_ahead(self, task: TaskId | None, changes: ChangeSet, instead_of: Receipt | None = None) -> Receipt:
        """Records a change that is about to be made, so that no crash can leave it made but unrecorded."""
        keys = [(scope, os.fsencode(file.name)) for file in changes.files for scope in _scopes(task)]
        with self.store.transaction():
            if instead_of:
                self.withdraw(instead_of)
            self._catch_up_before(changes)
            before = {key: self._rows("*", *key) for key in keys}
            self._record(task, changes)
            return [RowChange(*key, rows, self._rows("revision", *key)) for key, rows in before.items()]

    def withdraw(self, receipt: Receipt) -> None:
        """The change was not made. In an entry that has moved on meanwhile it will look undone, which is as good."""
        with self.store.transaction():
            for change in receipt:
                if self._rows("revision", change.scope, change.name) == change.revisions_after:
                    self.store.run("DELETE FROM entries WHERE task = ? AND name = ?", change.scope, change.name)
                    for row in change.rows_before:
                        self.store.run("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def finish(self, task: TaskId, changes: ChangeSet) -> None:
        """Records the work that `Tasks.begin` noted, unless another server has."""
        with self.store.transaction():
            if self.store.run("SELECT 1 FROM tasks WHERE id = ? AND unfinished IS NOT NULL", task.id):
                self.store.run("UPDATE tasks SET unfinished = NULL WHERE id = ?", task.id)
                if changes.files or changes.moves or changes.gaps:
                    self.record(task, changes)

    def entry(self, scope: str, name: str) -> Entry | None:
        with self.store.transaction(write=False):
            return self.store.get(scope, name)

    def owns(self, name: str, now: Version) -> bool:
        """Whether mini created this file, and nobody else has changed it since."""
        with suppress(MiniError):
            if entry := self.entry(REVIEW, name):
                is_as_left = same_content(entry.present, now) and not any(mark.touched for mark in entry.marks or ())
                return is_as_left and not (entry.doubt or entry.inherits) and caught_up(entry, now).without() is None
        return False

    def drop_marks(self, name: str, marks: Sequence[Mark], text: str) -> None:
        """The user has kept or reverted these marks in `text`, so they leave the review and every task."""
        with self.store.transaction():
            for scope in self.store.scopes_with(name):
                entry = self.store.readable(scope, name)
                if entry and entry.marks is not None:
                    entry = unshelved(entry, Version("text", text))
                    entry = replace(entry, marks=marking.outside(entry.marks or (), entry.text, marks, text))
                self.store.put_reviewed(scope, name, entry)

    def drop_made_and_gone(self, names: Sequence[str]) -> None:
        """A revert removed these just as mini made them. What the review took for typing was an unsaved revert."""
        with self.store.transaction():
            for name in names:
                entry = self.store.readable(REVIEW, name)
                if entry and entry.before is None and entry.present is None and not entry.home:
                    self.store.put(REVIEW, name, None)

    def drop_file(self, name: str) -> None:
        """The user has kept the whole file."""
        with self.store.transaction():
            for scope in self.store.scopes_with(name):
                self.store.put_reviewed(scope, name, None)

    def drop_all(self) -> None:
        """The user has kept everything."""
        if self.store.exists:
            with self.store.transaction():
                self.store.run("DELETE FROM entries")
                self.store.run("UPDATE tasks SET state = 'closed'")

    def catch_up(self, names: Collection[str] | None, now: Current) -> None:
        """With what the user has committed or checked out, in these files or else in all."""
        self._drop_committed(names, now)
        self.namesakes.catch_up(names, now, awaits_stash=True)

    def update(self, name: str, revision: int, entry: Entry) -> None:
        """Replaces an entry of the review, unless it has changed since that revision."""
        with self.store.transaction():
            if self.store.revisions(REVIEW, name) == {name: revision}:
                self.store.put(REVIEW, name, entry)

    def note_written(self, conversation: str, name: str, version: Version | None) -> None:
        key = None
        if version is not None:
            key = self.store.put_content(version, name) or ""  # an empty text has no key
        self.store.run("REPLACE INTO written VALUES (?, ?, ?)", conversation, os.fsencode(name), key)

    def last_written(self, conversation: str, limit: int) -> dict[str, str | None]:
        """The files that its tools changed last, each with the text that they left; None for no file."""
        rows = self.store.read(
            "SELECT name, key FROM written WHERE conversation = ? ORDER BY rowid DESC LIMIT ?", conversation, limit
        )
        texts: dict[str, str | None] = {}
        for name, key in reversed(rows):
            with suppress(Damaged), self.store.transaction(write=False):
                texts[os.fsdecode(name)] = None if key is None else self.store.text(key)
        return texts

    def forget(self, conversation: str) -> None:
        """Erases the conversation's tasks. What the review still needs stays."""
        if self.store.exists:
            with self.store.transaction():
                tasks = "SELECT id FROM tasks WHERE conversation = ?"
                self.store.run(f"DELETE FROM entries WHERE task IN ({tasks})", conversation)
                for table in ("tasks", "written", "imported"):
                    self.store.run(f"DELETE FROM {table} WHERE conversation = ?", conversation)
            self.store.sweep()

    def outside_changes(self) -> object:
        """Differs once another process has written the journal, or has made a commit."""
        return self.store.read("PRAGMA data_version"), self.git.heads()

    def _catch_up_before(self, changes: ChangeSet) -> None:
        before = {file.name: file.before for file in reversed(changes.files)}
        self._drop_committed(before, lambda name, _: before[name])
        self.namesakes.catch_up(before, lambda name, _: before[name], awaits_stash=False)

    def _record(self, task: TaskId | None, changes: ChangeSet) -> None:
        on_branch = branch(self.root) if changes.branch is None else changes.branch
        names = [*(file.name for file in changes.files), *(move.to for move in changes.moves)]
        heads = self._heads(names, changes.heads)
        scopes = _scopes(task)
        task_id = task.id if task else REVIEW
        with self.store.transaction():
            if task:
                self._note(task, changes)
            for file in changes.files:
                if changes.source != "revert" and file.before is None and self._is_another_file(file):
                    moves.set_aside(self.store, self.root, file.name)
            for scope in scopes:
                for file in changes.files:
                    self._fold(scope, file, changes.source, EntryStart(task_id, on_branch, heads[file.name]))
            for move in changes.moves:
                moved = _begun(only_moved(self._copy_of(move.to)), EntryStart(task_id, on_branch, heads[move.to]))
                moves.follow(self.store, self.root, scopes, move, moved)
            if task and changes.source in ("tool", "command"):
                self.tasks.note_deleted(task.id, changes.files)

    def _copy_of(self, name: str) -> Version | None:
        path = self.root / name
        status = status_of(path)
        return decoded(read(path, status, MAX_FILE_BYTES)) if status and not is_secret(path) else None

    def _drop_committed(self, names: Collection[str] | None, now: Current) -> None:
        later = commits.later(self.git, self._recorded_heads(names))
        if not later:
            return
        with self.store.transaction():
            for name, commit in later.items():
                entry = self.store.readable(REVIEW, name)
                if entry and (its_own := commits.about(self.git, entry, commit)).differs:
                    entry = commits.uncommitted(entry, its_own, now(name, entry))
                if entry:
                    entry = replace(entry, head=commit.head)
                self.store.put(REVIEW, name, entry)

    def _recorded_heads(self, names: Collection[str] | None) -> dict[str, str]:
        """The commit that each of the review's entries knows."""
        query = "SELECT name, head FROM entries WHERE task = ?"
        if names is None:
            rows = self.store.read(query, REVIEW)
        else:
            rows = []
            for name in names:
                rows += self.store.read(f"{query} AND name = ?", REVIEW, os.fsencode(name))
        return {os.fsdecode(name): head for name, head in rows}

    def _rows(self, columns: str, scope: str, name: bytes) -> list[Any]:
        return self.store.run(f"SELECT {columns} FROM entries WHERE task = ? AND name = ?", scope, name)

    def _heads(self, names: list[str], earlier: Mapping[str, str]) -> dict[str, str]:
        """The commit that each file's change began on. `earlier` has those that may no longer be checked out."""
        repositories = self.git.repositories(names)
        heads = {found: self.git.head(found) for found in set(repositories.values())}
        return {
            name: earlier.get(str(found.top), heads[found]) if found else "" for name, found in repositories.items()
        }

    def _note(self, task: TaskId, changes: ChangeSet) -> None:
        self.tasks.add(task)
        if changes.source in ("revert", "formatter"):
            return
        self.tasks.note_change(task.id, changes.gaps)
        if changes.source == "tool":
            for file in changes.files:
                if file.after is None or is_text(file.after):
                    self.note_written(task.conversation, file.name, file.after)

    def _is_another_file(self, made: FileChange) -> bool:
        """Whether a new file cannot count as a rewrite of the deleted one of its name.

        A rewrite would lose track of typed-in hunks, and of a binary file as soon as the user types in the new text.
        """
        entry = self.store.readable(REVIEW, made.name)
        if entry is None or entry.present is not None:
            return False
        was_binary = entry.before is not None and entry.before.kind == "bytes"
        return (was_binary and is_text(made.after)) or any(mark.touched for mark in entry.marks or ())

    def _fold(self, scope: str, file: FileChange, source: Source, start: EntryStart) -> None:
        earlier = self.store.readable(scope, file.name)
        if earlier is None and source == "formatter":
            return  # nothing of mini's is left in the file
        if earlier is None and file.ignored and scope == REVIEW:
            return
        if file.doubt == AFTERWARDS and scope == REVIEW:
            return  # it may overlie the command's change, so the task has it, and a revert asks
        entry = folded(earlier, file, source)
        if earlier is None or earlier.is_void:
            entry = _begun(entry, start)
        self.store.put(scope, file.name, entry)


def _scopes(task: TaskId | None) -> tuple[str, ...]:
    return (task.id, REVIEW) if task else (REVIEW,)


def _begun(entry: Entry, start: EntryStart) -> Entry:
    return replace(entry, task=start.task, branch=start.branch, head=start.head)
