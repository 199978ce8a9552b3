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
from mini_lsp.changes import moves
from mini_lsp.changes.plan import RevertStep, folders_of
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.restoring import MOST_LOADED, FileRestorer
from mini_lsp.changes.sets import ChangeSet, FileChange, Move
from mini_lsp.changes.tasks import TaskId
from mini_lsp.changes.versions import Version, is_folder, is_text, same_content, status_of


class RevertRunner:
    """`task` is None for a revert of a file or a hunk. What goes wrong is added to each step's `left`."""

    def __init__(self, project: ProjectChanges, task: TaskId | None) -> None:
        self._project = project
        self._journal = project.journal
        self._root = project.workspace.root
        self._task = task
        self._restorer = FileRestorer(project)
        self._done: dict[str, RevertStep] = {}
        self._unrecorded: list[tuple[FileChange, RevertStep]] = []
        self._only_moved: set[str] = set()
        self._loads_files = True
        self.failed = False
        self.unsaved: set[str] = set()
        """Reverted in the buffer alone. They are not recorded, since closing it unsaved brings the change back."""

    async def carry_out(self, steps: list[RevertStep], *, is_source_lost: bool) -> list[RevertStep]:
        """Returns the steps that it finds done.

        First all comes back that can. Only then do new files go, which makes room for the rest. `is_source_lost` says
        that something cannot come back, so that a file which a command made may be its only copy.
        """
        self._loads_files = sum(step.changes and not step.entry.ignored for step in steps) <= MOST_LOADED
        deepest_first = steps[::-1]
        try:
            await self._set_aside(steps)
            free, blocked = _free_and_blocked(steps)
            await self._change_files(free)
            await self._bring_home(free)
            await self._remove_files(steps, is_source_lost=is_source_lost or any(step.is_stuck for step in steps))
            await self.remove_empty_folders(deepest_first)
            await self._move_home(free)
            await self.remove_empty_folders(deepest_first)
            await self._change_files(blocked)
            await self._move_home(blocked)
            await self.remove_empty_folders(deepest_first)
            await self._bring_home(blocked)
            await self._change_folders(deepest_first)  # last, since a mode may lock a folder
            await self._restorer.save([self._root / name for name in self._done])
            await self._project.workspace.saving.after_task()
            return await self._check()
        finally:
            await self._record()
            self._project.announce()

    async def unlock_folders(self, steps: list[RevertStep]) -> dict[str, int]:
        """Lets the owner into the folders that these steps change. Returns the modes that those had, by name."""
        folders = await asyncio.to_thread(self._locked_folders, steps)
        for name, mode in folders.items():
            await self._set_folder_mode(name, mode, mode | stat.S_IRWXU)
        return folders

    async def lock_again(self, folders: dict[str, int]) -> None:
        for name, mode in reversed(folders.items()):
            await self._set_folder_mode(name, mode | stat.S_IRWXU, mode)

    def _locked_folders(self, steps: list[RevertStep]) -> dict[str, int]:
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

    async def _change_files(self, steps: list[RevertStep]) -> None:
        for step in steps:
            if step.changes and step.wanted and not (step.removes or step.is_away or is_folder(step.wanted)):
                await self._attempt(step, self._change)

    async def _remove_files(self, steps: list[RevertStep], *, is_source_lost: bool) -> None:
        for step in steps:
            if not step.removes or is_folder(step.now):
                continue
            if is_source_lost and step.entry.by_command:
                step.left.append(f"{step.name}, which may be the only copy of something that cannot come back")
            else:
                await self._attempt(step, self._remove)

    async def _change_folders(self, steps: list[RevertStep]) -> None:
        for step in steps:
            if step.removes and is_folder(step.now):
                step.left.append(f"{step.name}/, which is not empty")
            elif step.changes and is_folder(step.wanted) and not (step.removes or step.is_away):
                await self._attempt(step, self._change)

    async def remove_empty_folders(self, steps: list[RevertStep]) -> None:
        for step in steps:
            with suppress(OSError):
                if step.removes and is_folder(step.now) and not os.listdir(self._root / step.name):
                    await self._attempt(step, self._remove)
        await self._record()

    async def _attempt(self, step: RevertStep, act: Callable[[RevertStep], Coroutine[None, None, None]]) -> None:
        try:
            await self._project.editing.run_to_end(act(step))
            self._done[step.name] = step
        except (MiniError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            step.left.append(f"{step.name}: {why}")
            step.is_stuck = step.is_stuck or step.wanted is not None
            self.failed = True
            if act != self._move:  # a file that stays where it is may have been reverted there
                self._done.pop(step.name, None)

    async def _change(self, step: RevertStep) -> None:
        assert step.wanted
        before, after = await self._restorer.change(
            self._root / step.name, step.now, step.wanted, step.replan, may_load=self._may_load(step)
        )
        if step.entry.deleted and before is None:
            await self._restorer.revert_leftover_buffer(self._root / step.name, step.entry.text, after.text)
        step.now = step.wanted = after
        self._note(step, before)

    async def _remove(self, step: RevertStep) -> None:
        assert step.now
        path = self._root / step.name
        was_unsaved = bool(await self._project.unsaved(path))
        await self._restorer.remove(path, step.now, may_load=self._may_load(step))
        editor = self._project.workspace.editor
        if was_unsaved and path in editor.buffers and "save" not in editor.features:
            step.left.append(f"{step.name} open in the editor: close it unsaved, or a save makes the file again")
        before = step.now
        step.now = None
        self._note(step, before)

    def _may_load(self, step: RevertStep) -> bool:
        """Whether the editor may open the file. A name that is not Unicode has no URI that editors agree on."""
        return self._loads_files and not step.entry.ignored and step.name.isprintable()

    def _note(self, step: RevertStep, before: Version | None) -> None:
        change = FileChange(step.name, before, step.now, ignored=step.entry.ignored)
        if self._is_unsaved_edit(change) and not step.home:
            self.unsaved.add(step.name)
        else:
            self._unrecorded.append((change, step))

    def _is_unsaved_edit(self, change: FileChange) -> bool:
        """Whether the change is in a buffer that mini will not save: it cannot, or the user has typed there."""
        editor = self._project.workspace.editor
        buffer = editor.buffers.get(self._root / change.name)
        if change.before is None or not _is_edit(change) or buffer is None or buffer.text == buffer.clean:
            return False
        return "save" not in editor.features or change.before.text != buffer.clean

    async def _record(self) -> None:
        """Records what is done. That can wait until afterwards, since the journal has both versions.

        If it fails, the changes look undone by the user.
        """
        done = self._unrecorded
        self._unrecorded = []
        if done:
            with suppress(MiniError):
                await asyncio.to_thread(self._write_record, done)
                if names := [change.name for change, step in done if _removes_it_as_made(change, step)]:
                    await asyncio.to_thread(self._journal.drop_made_and_gone, names)

    def _write_record(self, done: list[tuple[FileChange, RevertStep]]) -> None:
        """Blocks."""
        if self._task:
            self._journal.record(self._task, ChangeSet("revert", tuple(change for change, _ in done)))
            return
        # A running task may have edited the file since. Dropping the marks does not disturb its record of that.
        others = tuple(change for change, step in done if not (_is_edit(change) and step.marks))
        self._journal.record(None, ChangeSet("revert", others))
        for change, step in done:
            if change.before and step.marks:
                self._journal.drop_marks(change.name, step.marks, change.before.text)

    async def _set_aside(self, steps: list[RevertStep]) -> None:
        """A file may move home to the name of a deleted one's entry. That is freed now, while its step can follow."""
        for step in steps:
            if step.is_away and not step.entry.displaced_from:
                step.name = await asyncio.to_thread(moves.set_aside, self._journal.store, self._root, step.name)

    async def _bring_home(self, steps: list[RevertStep]) -> None:
        for step in steps:
            if step.is_away:
                await self._attempt(step, self._restore_at_home)

    async def _restore_at_home(self, step: RevertStep) -> None:
        assert step.home
        is_made_already = is_folder(step.wanted) and os.path.isdir(self._root / step.home)  # for a file in it
        if not is_made_already:
            self._require_free(step.home)
        await self._record()
        move = Move(step.name, step.home, is_deleted=True)
        await asyncio.to_thread(self._journal.record, self._task, ChangeSet("revert", moves=(move,)))
        step.name = step.home
        step.home = None
        if not is_folder(step.wanted):
            await self._change(step)

    def _require_free(self, name: str) -> None:
        if os.path.lexists(self._root / name):
            raise MiniError(f"another file has the name {name} now")

    async def _move_home(self, steps: list[RevertStep]) -> None:
        """A file can return to its name only once the file that took it has gone. In a ring, one steps aside."""
        steps = [step for step in steps if step.home and step.now]
        while steps:
            taken = {step.name for step in steps}
            free = [step for step in steps if step.home not in taken]
            steps = [step for step in steps if step.home in taken]
            for step in free:
                await self._attempt(step, self._move)
            if not free and not await self._step_aside(steps[0]):
                del steps[0]

    async def _step_aside(self, step: RevertStep) -> bool:
        """Moves the file to a name that no other needs, and returns whether it could."""
        home = step.home
        aside = f"{step.name}.{secrets.token_hex(4)}"
        step.home = aside
        await self._attempt(step, self._move)
        step.home = home
        return step.name == aside

    async def _move(self, step: RevertStep) -> None:
        assert step.home
        self._require_free(step.home)
        await self._record()
        await self._project.move(self._task, Move(step.name, step.home), "revert")
        earlier = self._done.pop(step.name, None)
        if earlier is None or step.name in self._only_moved:
            self._only_moved.add(step.home)
        step.name = step.home
        step.home = None

    async def _check(self) -> list[RevertStep]:
        """Nothing counts as reverted that is not found so."""
        found = []
        for name, step in sorted(self._done.items()):
            path = self._root / name
            if name in self._only_moved:
                is_right = os.path.lexists(path)
            else:
                is_right = not await self._restorer.differs(path, step.now)
            if is_right:
                found.append(step)
            else:
                step.left.append(f"{name}: on disk it is not as it should be")
        return found


def _free_and_blocked(steps: list[RevertStep]) -> tuple[list[RevertStep], list[RevertStep]]:
    """A step is blocked until something has gone that has its name, or the name of one of its folders."""
    in_the_way = {step.name for step in steps if (step.removes or step.home) and not is_folder(step.now)}
    names = {step.name for step in steps}
    free = []
    blocked = []
    for step in steps:
        place = step.home if step.home and step.is_away else step.name
        is_name_taken = step.removes or (step.is_away and place in names)
        if is_name_taken or not in_the_way.isdisjoint(folders_of(place)):
            blocked.append(step)
        else:
            free.append(step)
    return free, blocked


def _removes_it_as_made(change: FileChange, step: RevertStep) -> bool:
    entry = step.entry
    is_all_minis = entry.before is None and not any(mark.touched for mark in entry.marks or ())
    return change.after is None and is_all_minis and same_content(change.before, entry.present)


def _is_edit(change: FileChange) -> bool:
    """Whether it changes a file's text, and nothing else."""
    before, after = change.before, change.after
    if before is None or after is None:
        return False
    return is_text(after) and replace(before, text=after.text) == after
