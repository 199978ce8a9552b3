"""Carries out the steps of a revert in an order that loses nothing, and looks at the result (invariants 12, 13)."""

import asyncio
import os
import secrets
import stat
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.plan import Step, folders_of
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.restoring import Restoring
from mini_lsp.changes.sets import ChangeSet, FileChange, Move
from mini_lsp.changes.tasks import TaskId
from mini_lsp.changes.versions import Version, is_folder, is_text, status_of

MOST_LOADED = 100
"""A revert of more files than this writes those that are not open on disk, and does not load them into the editor."""


class Undoing:
    """`task` is None for a revert of a file or a hunk. What goes wrong is added to each step's `left`."""

    def __init__(self, project: ProjectChanges, task: TaskId | None) -> None:
        self._project, self._journal, self._root = project, project.journal, project.workspace.root
        self._task, self._restoring = task, Restoring(project)
        self._done: dict[str, Step] = {}
        self._unrecorded: list[tuple[FileChange, Step]] = []
        self._only_moved: set[str] = set()
        self._load = True
        self.failed = False
        self.unsaved: set[str] = set()
        """Reverted in the buffer alone. They are not recorded, since closing it unsaved brings the change back."""

    async def carry_out(self, steps: list[Step], *, is_source_lost: bool) -> list[Step]:
        """Returns those found done. First all comes back that can. Then new files go, and make room for the rest."""
        self._load = sum(step.changes and not step.entry.ignored for step in steps) <= MOST_LOADED
        in_the_way = {step.name for step in steps if (step.removes or step.home) and not is_folder(step.now)}
        deepest_first = steps[::-1]
        free, blocked = list[Step](), list[Step]()
        for step in steps:
            is_blocked = step.removes or not in_the_way.isdisjoint(folders_of(step.name))
            (blocked if is_blocked else free).append(step)
        try:
            await self._change_files(free)
            is_source_lost = is_source_lost or any(step.is_stuck for step in steps)
            for step in steps:
                if step.removes and not is_folder(step.now):
                    if is_source_lost and step.entry.by_command:
                        step.left.append(f"{step.name}, which may be the only copy of something that cannot come back")
                    else:
                        await self._attempt(step, self._remove)
            await self.remove_empty_folders(deepest_first)
            await self._move_home(free)
            await self.remove_empty_folders(deepest_first)
            await self._change_files(blocked)
            await self._move_home(blocked)
            await self.remove_empty_folders(deepest_first)
            for step in deepest_first:  # last, since a mode may lock a folder
                if step.removes and is_folder(step.now):
                    step.left.append(f"{step.name}/, which is not empty")
                elif step.changes and is_folder(step.wanted) and not step.removes:
                    await self._attempt(step, self._change)
            await self._restoring.save([self._root / name for name in self._done])
            await self._project.workspace.saving.after_task()
            return await self._check()
        finally:
            await self._record()
            self._project.announce()

    async def unlock_folders(self, steps: list[Step]) -> dict[str, int]:
        """Lets the owner into the folders that these steps change. Returns the modes that those had, by name."""
        folders = await asyncio.to_thread(self._locked_folders, steps)
        for name, mode in folders.items():
            await self._set_folder_mode(name, mode, mode | stat.S_IRWXU)
        return folders

    async def lock_again(self, folders: dict[str, int]) -> None:
        for name, mode in reversed(folders.items()):
            await self._set_folder_mode(name, mode | stat.S_IRWXU, mode)

    def _locked_folders(self, steps: list[Step]) -> dict[str, int]:
        """Blocks."""
        folders: set[Path] = set()
        for step in steps:
            if step.changes and is_folder(step.now):
                folders.add(self._root / step.name)
            if (step.changes or step.home) and step.name != ".":
                for name in (step.name, step.home or step.name):
                    folders.add(next(folder for folder in (self._root / name).parents if os.path.lexists(folder)))
        locked = {}
        for folder in sorted(folders):
            status = status_of(folder)
            if status and stat.S_ISDIR(status.st_mode) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                locked[self._project.workspace.name(folder)] = stat.S_IMODE(status.st_mode)
        return locked

    async def _set_folder_mode(self, name: str, old: int, new: int) -> None:
        """The journal has it first, so that the next revert locks a folder that a kill has left open."""

        def set_mode() -> None:
            change = FileChange(name, Version("folder", mode=old), Version("folder", mode=new))
            self._journal.record(self._task, ChangeSet("revert", (change,)))
            os.chmod(self._root / name, new)

        if os.path.isdir(self._root / name):
            with suppress(MiniError, OSError):  # the steps in that folder then fail, and say why
                await asyncio.to_thread(set_mode)

    async def _change_files(self, steps: list[Step]) -> None:
        for step in steps:
            if step.changes and step.wanted and not (step.removes or is_folder(step.wanted)):
                await self._attempt(step, self._change)

    async def remove_empty_folders(self, steps: list[Step]) -> None:
        for step in steps:
            with suppress(OSError):
                if step.removes and is_folder(step.now) and not os.listdir(self._root / step.name):
                    await self._attempt(step, self._remove)
        await self._record()

    async def _attempt(self, step: Step, act: Callable[[Step], Coroutine[None, None, None]]) -> None:
        try:
            await self._project.editing.finish(act(step))
            self._done[step.name] = step
        except (MiniError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            step.left.append(f"{step.name}: {why}")
            step.is_stuck = step.is_stuck or step.wanted is not None
            self.failed = True
            self._done.pop(step.name, None)

    async def _change(self, step: Step) -> None:
        assert step.wanted
        before, after = await self._restoring.change(
            self._root / step.name, step.now, step.wanted, step.again, load=self._may_load(step)
        )
        if step.entry.deleted and before is None:
            await self._restoring.revert_leftover_buffer(self._root / step.name, step.entry.text, after.text)
        step.now = step.wanted = after
        self._note(step, before)

    async def _remove(self, step: Step) -> None:
        assert step.now
        path = self._root / step.name
        was_unsaved = bool(await self._project.unsaved(path))
        await self._restoring.remove(path, step.now, load=self._may_load(step))
        editor = self._project.workspace.editor
        if was_unsaved and path in editor.buffers and "save" not in editor.features:
            step.left.append(f"{step.name} open in the editor: close it unsaved, or a save makes the file again")
        before, step.now = step.now, None
        self._note(step, before)

    def _may_load(self, step: Step) -> bool:
        """A name that is not Unicode has no URI that editors agree on."""
        return self._load and not step.entry.ignored and step.name.isprintable()

    def _note(self, step: Step, before: Version | None) -> None:
        change = FileChange(step.name, before, step.now, ignored=step.entry.ignored)
        if self._is_unsaved_edit(change) and not step.home:
            self.unsaved.add(step.name)
        else:
            self._unrecorded.append((change, step))

    def _is_unsaved_edit(self, change: FileChange) -> bool:
        editor = self._project.workspace.editor
        buffer = editor.buffers.get(self._root / change.name)
        if not (_is_edit(change) and change.before and buffer and buffer.text != buffer.clean):
            return False
        return "save" not in editor.features or change.before.text != buffer.clean  # mini saves no typing

    async def _record(self) -> None:
        """Afterwards, since the journal has both versions. Without this record the changes look undone by the user."""
        done, self._unrecorded = self._unrecorded, []

        def record() -> None:
            # A running task may have edited the file since. Settling the hunks does not disturb its record of that.
            changes = tuple(change for change, step in done if self._task or not (_is_edit(change) and step.marks))
            self._journal.record(self._task, ChangeSet("revert", changes))
            for change, step in done:
                if self._task is None and change.before and step.marks:
                    self._journal.settle(change.name, step.marks, change.before.text)

        if done:
            with suppress(MiniError):
                await asyncio.to_thread(record)

    async def _move_home(self, steps: list[Step]) -> None:
        """A file can return to its name only once the file that took it has gone. In a ring, one steps aside."""
        steps = [step for step in steps if step.home and step.now]
        while steps:
            taken = {step.name for step in steps}
            free = [step for step in steps if step.home not in taken]
            steps = [step for step in steps if step.home in taken]
            for step in free:
                await self._attempt(step, self._move)
            if not free:
                step, home = steps[0], steps[0].home
                step.home = aside = f"{step.name}.{secrets.token_hex(4)}"
                await self._attempt(step, self._move)
                step.home = home
                if step.name != aside:
                    del steps[0]

    async def _move(self, step: Step) -> None:
        assert step.home
        if os.path.lexists(self._root / step.home):
            raise MiniError(f"another file has the name {step.home} now")
        await self._record()
        await self._project.move(self._task, Move(step.name, step.home), "revert")
        if self._done.pop(step.name, None) is None or step.name in self._only_moved:
            self._only_moved.add(step.home)
        step.name, step.home = step.home, None

    async def _check(self) -> list[Step]:
        """Nothing counts as reverted that is not found so."""
        found = []
        for name, step in sorted(self._done.items()):
            path = self._root / name
            if name in self._only_moved:
                is_right = os.path.lexists(path)
            else:
                is_right = not await self._restoring.differs(path, step.now)
            if not is_right:
                step.left.append(f"{name}: on disk it is not as it should be")
            else:
                found.append(step)
        return found


def _is_edit(change: FileChange) -> bool:
    """Of the text, and nothing else."""
    before, after = change.before, change.after
    return bool(before and after and is_text(after) and replace(before, text=after.text) == after)
