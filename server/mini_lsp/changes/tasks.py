"""The journal's tasks: their order, what they left unfinished, and how far each is reverted. Blocks."""

import json
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from typing import Literal

from mini_lsp.base.messages import Json
from mini_lsp.changes.sets import FileChange, Gap
from mini_lsp.changes.store import Store

MOST_DELETED = 50
MOST_PASSED = 10

State = Literal["open", "tried", "passed", "closed"]
"""`tried`: a revert has begun. `passed`: one has ended, but some changes were not there, and may be again."""


@dataclass(frozen=True)
class TaskId:
    id: str
    conversation: str


@dataclass(frozen=True)
class PastTask:
    key: TaskId
    gaps: list[Gap]
    deleted: list[str]
    """Some of the user's files that it deleted. Keeping that does not take them off this list."""
    state: State
    time: int
    """Before its first change or command."""


class Tasks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, task: TaskId) -> None:
        query = "INSERT OR IGNORE INTO tasks (id, conversation, time) VALUES (?, ?, ?)"
        self._store.run(query, task.id, task.conversation, time.time_ns())

    def begin(self, task: TaskId, work: Json) -> None:
        """Notes work whose change set is known only afterwards, for the next server to finish if this one dies."""
        with self._store.transaction():
            self.add(task)
            self._store.run("UPDATE tasks SET unfinished = ? WHERE id = ?", json.dumps(work), task.id)

    def unfinished(self) -> list[tuple[TaskId, Json]]:
        rows = self._store.read(
            "SELECT id, conversation, unfinished FROM tasks WHERE unfinished IS NOT NULL ORDER BY time"
        )
        return [(TaskId(task, conversation), json.loads(work)) for task, conversation, work in rows]

    def note_change(self, task: str, gaps: Sequence[Gap]) -> None:
        [(stored,)] = self._store.run("SELECT gaps FROM tasks WHERE id = ?", task)
        known = dict.fromkeys([*(Gap(*gap) for gap in json.loads(stored)), *gaps])
        rows = json.dumps([astuple(gap) for gap in known])
        self._store.run("UPDATE tasks SET state = 'open', gaps = ? WHERE id = ?", rows, task)

    def drop_gaps(self, task: str, gaps: Collection[Gap]) -> None:
        """Nothing was changed there after all."""
        with self._store.transaction():
            [(stored,)] = self._store.run("SELECT gaps FROM tasks WHERE id = ?", task)
            left = [gap for gap in json.loads(stored) if Gap(*gap) not in gaps]
            self._store.run("UPDATE tasks SET gaps = ? WHERE id = ?", json.dumps(left), task)

    def note_deleted(self, task: str, files: Sequence[FileChange]) -> None:
        gone = [file for file in files if file.after is None and file.before and file.before.kind != "folder"]
        # Its own temporary files have no entry by now.
        if names := [file.name for file in gone if self._store.revisions(task, file.name)][:MOST_DELETED]:
            [(stored,)] = self._store.run("SELECT deleted FROM tasks WHERE id = ?", task)
            deleted = list(dict.fromkeys([*json.loads(stored), *names]))[:MOST_DELETED]
            self._store.run("UPDATE tasks SET deleted = ? WHERE id = ?", json.dumps(deleted), task)

    def latest(self) -> list[PastTask]:
        """The last task that changed something, or may have, after any later ones that a revert has passed."""
        changed = "reviewed OR gaps != '[]' OR unfinished IS NOT NULL OR EXISTS (SELECT 1 FROM entries WHERE task = id)"
        last = self._tasks(f"state IN ('open', 'tried') AND ({changed}) ORDER BY time DESC LIMIT 1")
        since = "coalesce((SELECT time FROM tasks WHERE id = ?), 0)"
        passed = f"state = 'passed' AND time > {since} ORDER BY time DESC LIMIT {MOST_PASSED}"
        return self._tasks(passed, last[0].key.id if last else "") + last

    def get(self, task: str) -> PastTask | None:
        found = self._tasks("id = ?", task)
        return found[0] if found else None

    def last_to_change(self, name: str) -> TaskId | None:
        query = "SELECT id, conversation FROM entries JOIN tasks ON id = task WHERE name = ? ORDER BY time DESC LIMIT 1"
        rows = self._store.read(query, os.fsencode(name))
        return TaskId(*rows[0]) if rows else None

    def set_state(self, task: str, state: State) -> None:
        with self._store.transaction():
            self._store.run("UPDATE tasks SET state = ?, reviewed = 1 WHERE id = ?", state, task)

    def end_revert(self, task: str, may_return: Collection[str]) -> None:
        """The task loses its entries, but for the files whose changes may return."""
        with self._store.transaction():
            self.set_state(task, "passed" if may_return else "closed")
            for name in self._store.revisions(task).keys() - may_return:
                self._store.put(task, name, None)

    def release(self, task: str, names: Collection[str]) -> None:
        """This task's changes to these files are reverted. Passed tasks forget the files.

        Otherwise the text that came back could be taken for the return of their changes.
        """
        query = (
            "DELETE FROM entries WHERE name = ? AND task IN (SELECT id FROM tasks WHERE state = 'passed' AND id != ?)"
        )
        with self._store.transaction():
            for name in names:
                self._store.run(query, os.fsencode(name), task)

    def _tasks(self, condition: str, *values: object) -> list[PastTask]:
        query = f"SELECT id, conversation, gaps, deleted, state, time FROM tasks WHERE {condition}"
        tasks = []
        for task, conversation, stored_gaps, deleted, state, began in self._store.read(query, *values):
            gaps = [Gap(*gap) for gap in json.loads(stored_gaps)]
            tasks.append(PastTask(TaskId(task, conversation), gaps, json.loads(deleted), state, began))
        return tasks
