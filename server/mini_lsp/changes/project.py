"""A project's changes for as long as the server runs: the journal, and all that feeds it."""

import asyncio
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import Warn
from mini_lsp.changes.entries import Entry
from mini_lsp.changes.journal import Journal, Receipt
from mini_lsp.changes.recorder import CommandRecorder
from mini_lsp.changes.recovery import Recovery
from mini_lsp.changes.sets import ChangeSet, FileChange, Move, Source
from mini_lsp.changes.stale import StaleBuffers
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.tasks import TaskId
from mini_lsp.changes.versions import Version, look, same_content, status_of, write
from mini_lsp.text.diff import Change
from mini_lsp.workspace.disk import load
from mini_lsp.workspace.editing import Editing, Recorded
from mini_lsp.workspace.editor import NotApplied
from mini_lsp.workspace.files import File, Workspace


class ProjectChanges:
    def __init__(self, workspace: Workspace, warn: Warn) -> None:
        self.workspace = workspace
        self.journal = Journal(workspace.root, warn)
        self.editing = Editing(workspace, self._record_damage)
        self.recorder = CommandRecorder(workspace, self.journal, self.editing)
        self.stale_buffers = StaleBuffers(workspace, self.editing, self._record_merge)
        self.recovery = Recovery(workspace, self.journal, self.recorder, self.stale_buffers, warn)
        self.command_turn = asyncio.Lock()
        """Commands of different tasks take turns, or a snapshot could not tell their changes apart."""
        self.may_revert = False
        """Whether there was a task to revert at the last look."""
        self._recovered = False
        self._recovering = asyncio.Lock()
        workspace.on_format.append(self._formatted)

    async def ready(self) -> None:
        """Returns once the journal has all that has happened so far."""
        if not self._recovered:
            await self.recover()
        await self.recorder.recorded()
        await self.recovery.notice_stale_buffers()

    async def recover(self) -> None:
        async with self._recovering:
            await asyncio.to_thread(self.recovery.take_in)
            self.may_revert = await asyncio.to_thread(self.has_task_to_revert)
            self._recovered = True

    async def unsaved(self, only: Path | None = None) -> dict[Path, str]:
        """The texts of the buffers that count in place of their files. One that lacks a command's change does not."""
        texts = await self.workspace.unsaved(only)
        for path, buffer in self.workspace.editor.buffers.items():
            if only in (None, path) and buffer.saved_at and buffer.is_being_typed_in():
                texts[path] = buffer.text  # auto save may have the file half written
        return {path: text for path, text in texts.items() if not self.stale_buffers.lacks_write(path)}

    async def move(self, task: TaskId | None, move: Move, source: Source) -> None:
        """The journal learns first that it may happen, and afterwards whether it did."""
        moved = ChangeSet(source, moves=(move,))
        if task is None:
            await self.move_unrecorded(move)
            await asyncio.to_thread(self.journal.record, None, moved)
            return
        await asyncio.to_thread(self.journal.tasks.begin, task, asdict(move))
        try:
            await self.move_unrecorded(move)
        except NotApplied:
            await asyncio.to_thread(self.journal.finish, task, ChangeSet(source))
            raise
        await asyncio.to_thread(self.journal.finish, task, moved)

    async def move_unrecorded(self, move: Move) -> None:
        path, to = self.workspace.root / move.name, self.workspace.root / move.to
        if await self.workspace.is_in_conflict(path):
            raise NotApplied(f"{move.name} has unsaved text, and has changed on disk too. The user has to save it.")
        has_leftover_buffer = to in self.workspace.editor.buffers
        await self.editing.move(path, to)
        if has_leftover_buffer:  # which may still show the deleted file of that name
            with suppress(MiniError):
                await self.stale_buffers.reload(to)

    async def delete(self, path: Path, version: Version) -> None:
        """`version` is the file as it was agreed to go.

        Neovim with no plugin deletes it even if a key has come since. Then the file is written again, with that key.
        """
        editor = self.workspace.editor
        await editor.ready(path)
        buffer = editor.buffers.get(path)
        seen = File(version.text, buffer.clean if buffer else None, version.encoding)
        await self.editing.delete(path, seen)
        if buffer and path not in editor.buffers and buffer.text not in (seen.text, seen.held):
            await asyncio.to_thread(write, path, replace(version, text=buffer.text))
            raise NotApplied(f"{self.workspace.name(path)} has just changed, so it was not deleted.")

    def has_task_to_revert(self) -> bool:
        """Blocks."""
        return bool(self.journal.tasks.latest())

    def own_file(self, name: str, entry: Entry | None, unsaved: Mapping[Path, str]) -> Version | None:
        """Blocks. Like `look`, but None where an earlier file of that name is back in place of the entry's."""
        return self.journal.namesakes.own_file(name, entry, self.look(name, entry, unsaved))

    def is_back_home(self, entry: Entry, unsaved: Mapping[Path, str]) -> bool:
        """Blocks. Whether it is of a deleted file that has returned to its own name, as after `git stash`."""
        if entry.present is not None or entry.home is None:
            return False
        at_home = self.journal.entry(REVIEW, entry.home)
        if at_home and at_home.present and self.own_file(entry.home, at_home, unsaved):
            return False  # another file is there, however like this one
        return same_content(look(self.workspace.root / entry.home, unsaved), entry.without())

    def look(self, name: str, entry: Entry | None, unsaved: Mapping[Path, str]) -> Version | None:
        """Blocks. What the user has at an entry's name. The buffer of a file that mini deleted does not count."""
        path = self.workspace.root / name
        if entry and entry.present is None and not os.path.lexists(path):
            return None
        buffer = self.workspace.editor.buffers.get(path)
        if entry and entry.marks and not entry.by_command and buffer and buffer.clean and not buffer.disk.utf8:
            unsaved = {path: buffer.clean, **unsaved}  # an edit is recorded as the editor decoded the file
        left = entry.after if entry else None
        now = look(path, unsaved, left)
        if now and left and not buffer and same_content(now, relabelled := replace(now, encoding=left.encoding)):
            return relabelled  # ASCII is no sign that the file was converted
        return now

    def announce(self) -> None:
        self.workspace.editor.emit(events.Changes())

    def as_file_change(self, edit: Change) -> FileChange:
        """Blocks. An edit leaves the file's mode and encoding as they are. A new file is UTF-8."""
        if edit.before is None:
            encoding = "utf-8"  # whatever a deleted file's buffer had
        elif buffer := self.workspace.editor.buffers.get(edit.path):
            encoding = buffer.disk.encoding
        else:
            encoding = load(edit.path).encoding
        status = status_of(edit.path)
        form = Version("text", mode=stat.S_IMODE(status.st_mode) if status else None, encoding=encoding)
        before = None if edit.before is None else replace(form, text=edit.before)
        return FileChange(self.workspace.name(edit.path), before, replace(form, text=edit.after or ""))

    async def withdraw(self, receipt: Receipt) -> None:
        with suppress(MiniError):  # a change that was not made looks undone
            await asyncio.to_thread(self.journal.withdraw, receipt)

    async def _record_damage(self, edit: Change, instead_of: Receipt | None = None) -> Recorded:
        def record() -> Receipt:
            change = self.as_file_change(edit)
            task = self.journal.tasks.last_to_change(change.name)
            return self.journal.record_ahead(task, ChangeSet("revert", (change,)), instead_of)

        receipt = await asyncio.to_thread(record)
        return Recorded(partial(self.withdraw, receipt), partial(self._record_damage, instead_of=receipt))

    async def _record_merge(self, by_command: FileChange, edit: Change | None) -> None:
        """A command's change has met the user's text, and only `edit` is left of it."""

        def record() -> None:
            changes = [FileChange(by_command.name, by_command.after, by_command.before)]
            if edit:
                changes.append(self.as_file_change(edit))
            if task := self.journal.tasks.last_to_change(by_command.name):
                self.journal.tasks.set_state(task.id, "open")  # it is the last task, even with nothing left of it
            self.journal.record(task, ChangeSet("revert", tuple(changes)))

        await asyncio.to_thread(record)

    async def _formatted(self, edit: Change) -> None:
        def record() -> None:
            change = self.as_file_change(edit)
            self.journal.record(self.journal.tasks.last_to_change(change.name), ChangeSet("formatter", (change,)))

        with suppress(MiniError):  # the formatter's lines then count as the user's
            await asyncio.to_thread(record)
