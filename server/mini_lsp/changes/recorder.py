"""Takes a snapshot before each command and records what differs afterwards, or after a kill."""

import asyncio
import os
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from mini_lsp.base.events import Notice
from mini_lsp.base.paths import inside
from mini_lsp.base.storage import project_folder, write_private
from mini_lsp.changes.attribution import (
    AFTERWARDS,
    CommandRun,
    FileHistory,
    change_set,
    locked_gaps,
    unfollowed_gaps,
    unrecorded,
    words_of,
)
from mini_lsp.changes.coverage import REPOSITORIES, Coverage, TooManyFiles, cover
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.kept_saves import pack_saves, unpack_saves
from mini_lsp.changes.saves import SaveTracker
from mini_lsp.changes.sets import ChangeSet, Gap
from mini_lsp.changes.snapshot import Difference, Snapshot, SnapshotInUse
from mini_lsp.changes.store import Unrecorded
from mini_lsp.changes.tasks import TaskId
from mini_lsp.policy.credentials import scrub
from mini_lsp.policy.paths import is_secret
from mini_lsp.workspace.disk import branch
from mini_lsp.workspace.editing import Editing
from mini_lsp.workspace.files import Workspace

SAVES_CHANGED = "mini stopped during a command that changed what you had saved in {names}. The journal has your text."
PULSE = 0.1
"""Seconds. While a command runs its snapshot is touched, which tells the next server when this one died."""
LONGEST_PULSE_NS = 300_000_000

Found = Callable[[ChangeSet], None]


class CommandRecorder:
    def __init__(self, workspace: Workspace, journal: Journal, editing: Editing) -> None:
        self._workspace = workspace
        self._editing = editing
        self._journal = journal
        self._root = workspace.root
        self._file = project_folder(self._root) / "snapshots" / f"{secrets.token_hex(8)}.db"
        self._snapshot: Snapshot | None = None
        self._refreshing: asyncio.Task[str] | None = None
        self._recording: asyncio.Task[None] | None = None
        self._unwritten: tuple[TaskId, ChangeSet] | None = None
        """A command's changes that the journal could not take yet."""
        self._last_problem = ""

    def prepare(self) -> None:
        """Takes the first, slow copy now, while the model thinks."""
        if self._refreshing is None:
            self._refreshing = asyncio.create_task(asyncio.to_thread(self._refresh))

    @asynccontextmanager
    async def command(self, task: TaskId, text: str, found: Found, *, is_confined: bool) -> AsyncIterator[None]:
        """The look afterwards does not hold up the command's result; `recorded` waits for it."""
        await self.recorded()
        if self._refreshing:
            await asyncio.shield(self._refreshing)
        self._refreshing = refreshing = asyncio.create_task(asyncio.to_thread(self._refresh))
        saves = SaveTracker(self._workspace, self._editing)
        try:
            if problem := await asyncio.shield(refreshing):
                await self._go_without(task, problem)
            command = None if problem else await asyncio.to_thread(self._begin, task, text, is_confined)
        except BaseException:
            saves.stop()
            raise
        keeping = asyncio.create_task(self._keep_saves(task, command, saves))
        pulse = asyncio.create_task(self._pulse())
        try:
            yield
        finally:
            pulse.cancel()
            if command:
                command = replace(command, ended=time.time_ns())
            self._recording = asyncio.create_task(self._record(task, command, saves, keeping, found))

    async def recorded(self) -> None:
        """Returns once the journal has the last command's changes, and raises while it cannot take them."""
        if self._recording:
            await asyncio.shield(self._recording)
        if self._unwritten:
            await asyncio.to_thread(self._journal.finish, *self._unwritten)
            self._unwritten = None

    def recover(self, task: TaskId, command: CommandRun) -> list[str]:
        """Blocks. Records the command of a server that died. Returns what the user should know."""
        file = self._file.with_name(command.snapshot)
        if file == self._file:
            return []
        try:
            last_alive = max(os.stat(file).st_mtime_ns, command.started)
            if command.dies_with_server:
                command = replace(command, killed=last_alive + LONGEST_PULSE_NS)
            snapshot = Snapshot(self._root, str(file))
            try:
                saves = unpack_saves(command.saves)
                changes = change_set(command, *self._compare(snapshot, saves), saves)
            finally:
                snapshot.close()
        except SnapshotInUse:
            return []
        except OSError, sqlite3.Error:
            changes = ChangeSet("command", gaps=(unrecorded("the server stopped and its snapshot is gone"),))
        self._journal.finish(task, changes)
        names = sorted({file.name for file in changes.files if file.overtaken and file.doubt != AFTERWARDS})
        return [SAVES_CHANGED.format(names=", ".join(names))] if names else []

    def is_command_elsewhere(self) -> bool:
        """Blocks. Once dead servers' commands are recovered, whether another server runs one."""
        snapshots = {work["snapshot"] for _, work in self._journal.tasks.unfinished() if "snapshot" in work}
        return bool(snapshots - {self._file.name})

    def discard_others(self) -> None:
        """Blocks. Deletes the snapshots of servers that died, once nothing is to be recovered from them."""
        needed = {work.get("snapshot") for _, work in self._journal.tasks.unfinished()}
        needed.add(self._file.name)
        for file in self._file.parent.glob("*.db"):
            with suppress(SnapshotInUse, OSError):
                if file.name not in needed and file.stat().st_size:  # an empty one is about to be locked
                    with suppress(sqlite3.Error, ValueError):
                        Snapshot(self._root, str(file)).close()  # which raises if its server still runs
                    file.unlink()

    def close(self) -> None:
        """Deletes the snapshot, unless the next server will need it."""
        is_recording = self._recording is not None and not self._recording.done()
        if not is_recording and not self._unwritten:
            with suppress(OSError):
                self._file.unlink()

    def _refresh(self) -> str:
        """Blocks. Returns why there is no snapshot, if there is none."""
        if Path.home().resolve().is_relative_to(self._root):
            return "the project is a home folder"
        try:
            coverage = self._cover()
            if self._snapshot is None:
                self._snapshot = self._create()
            self._snapshot.refresh(coverage)
        except TooManyFiles as error:
            return str(error)
        except sqlite3.Error as error:
            if self._snapshot:
                self._snapshot.close()
            self._snapshot = None
            self.close()
            return f"mini could not copy the project ({error})"
        return ""

    def _create(self) -> Snapshot:
        try:
            write_private(self._file, b"")
        except OSError:
            return Snapshot(self._root, "")  # SQLite's own temporary file
        return Snapshot(self._root, str(self._file))

    def _cover(self, snapshot: Snapshot | None = None) -> Coverage:
        workspace = self._workspace
        coverage = cover(self._root, workspace.tree, workspace.folders, snapshot.unfollowed if snapshot else ())
        if coverage.ignored or len(coverage.unfollowed) > 1:  # one is the repository itself
            coverage.names |= self._journal.git.tracked_though_ignored()
        return coverage

    async def _go_without(self, task: TaskId, problem: str) -> None:
        await asyncio.to_thread(self._journal.record, task, ChangeSet("command", gaps=(unrecorded(problem),)))
        if problem != self._last_problem:
            self._workspace.editor.emit(Notice(f"Revert will not cover what commands change: {problem}.", "warning"))
        self._last_problem = problem

    def _begin(self, task: TaskId, text: str, is_confined: bool) -> CommandRun:
        heads = self._journal.git.heads()
        words = words_of(scrub(text))
        command = CommandRun(words, time.time_ns(), branch(self._root), heads, self._file.name, is_confined)
        self._journal.tasks.begin(task, asdict(command))
        return command

    async def _pulse(self) -> None:
        with suppress(OSError):
            while True:
                await asyncio.sleep(PULSE)
                os.utime(self._file)

    async def _keep_saves(self, task: TaskId, command: CommandRun | None, saves: SaveTracker) -> None:
        """The command may overwrite a save, and outlive the server. The journal then has the only copy."""

        def keep(command: CommandRun, histories: dict[str, FileHistory]) -> None:
            packed = pack_saves({name: history for name, history in histories.items() if self._may_hold(name)})
            self._journal.tasks.begin(task, asdict(replace(command, saves=packed)))

        while command and await saves.has_news.wait() and not saves.is_stopped:
            saves.has_news.clear()
            with suppress(Unrecorded):  # the user is told when the command's change cannot be recorded
                await asyncio.to_thread(keep, command, saves.histories())

    async def _record(
        self, task: TaskId, command: CommandRun | None, saves: SaveTracker, keeping: asyncio.Task[None], found: Found
    ) -> None:
        snapshot = self._snapshot
        try:
            if command is None or snapshot is None:
                return
            await self._workspace.editor.save_turns.ended()
            differences, gaps = await asyncio.to_thread(self._compare, snapshot, saves.histories())
            await saves.wait_for(differences)
        finally:
            saves.stop()
        await keeping
        changes = await asyncio.to_thread(change_set, command, differences, gaps, saves.histories())
        try:
            await asyncio.to_thread(self._journal.finish, task, changes)
        except Unrecorded as error:
            self._unwritten = task, changes
            self._workspace.editor.emit(Notice(str(error), "warning"))
        else:
            found(changes)

    def _may_hold(self, name: str) -> bool:
        """Whether the journal may have a copy of what the user saved there."""
        path = self._root / name
        return inside(path, self._root) and not is_secret(path) and set(name.split("/")).isdisjoint(REPOSITORIES)

    def _compare(self, snapshot: Snapshot, saved: Collection[str]) -> tuple[list[Difference], list[Gap]]:
        """Blocks. What differs between the snapshot and the disk, and what could not be compared."""
        try:
            coverage = self._cover(snapshot)
        except TooManyFiles as error:
            return list(snapshot.differences(snapshot.coverage())), [unrecorded(str(error))]
        differences = list(snapshot.differences(coverage, saved))
        for name in set(saved).difference(each.name for each in differences):
            if self._may_hold(name) and not os.path.lexists(self._root / name):  # it came and went meanwhile
                differences.append(Difference(name, None, None, None, None, ignored=False))
        gaps = unfollowed_gaps(snapshot.unfollowed, coverage.unfollowed) + locked_gaps(self._root, differences)
        return differences, gaps
