"""The one way for a task to change files: into the journal, then through the editor."""

import asyncio
import copy
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.changes.attribution import unrecorded
from mini_lsp.changes.coverage import MAX_FILES
from mini_lsp.changes.journal import Receipt
from mini_lsp.changes.placing import place_all
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.sets import ChangeSet, FileChange, Gap, Move, Source
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.tasks import TaskId
from mini_lsp.changes.versions import FOLDER, Version, look, lstat, same_content
from mini_lsp.policy.credentials import hides_key
from mini_lsp.text.diff import Change
from mini_lsp.workspace.diagnostics import text_of
from mini_lsp.workspace.editing import Recorded, Transform
from mini_lsp.workspace.editor import NotApplied
from mini_lsp.workspace.new_errors import NewErrors

JOBS = Gap("whatever a background job changed, which mini does not follow", may_be_source=False)


class TaskChanges:
    def __init__(self, project: ProjectChanges, task: str, conversation: str) -> None:
        self._project = project
        self._workspace = project.workspace
        self._journal = project.journal
        self._editing = project.editing
        self._key = TaskId(task, conversation)
        self.changed: set[str] = set()
        """The names of the files that it has changed, less ignored output."""
        self._by_command: set[str] = set()
        self._permitted: set[Path] = set()
        self._source: Source = "tool"
        self._errors = NewErrors(self._workspace, lambda: lambda _: False)
        """It looks at no file until `watched_by` puts the task's own in its place."""

    def for_call(self) -> TaskChanges:
        """The same task's changes, which can change no file until `permit` has named it."""
        own = copy.copy(self)
        own._permitted = set()
        return own

    def for_command(self) -> TaskChanges:
        """The same, for what a command changed on the overlay."""
        own = self.for_call()
        own._source = "command"
        return own

    def watched_by(self, errors: NewErrors) -> TaskChanges:
        own = copy.copy(self)
        own._errors = errors
        return own

    async def expect(self, changes: Iterable[FileChange]) -> None:
        """These are about to land, one by one."""
        await self._errors.before(self._texts(changes))

    def permit(self, paths: Iterable[Path]) -> None:
        self._permitted.update(map(real, paths))

    async def preview(self, transforms: Mapping[Path, Transform]) -> list[Change]:
        return [await self._editing.preview(real(path), _keeping_keys(each)) for path, each in transforms.items()]

    async def apply(self, transforms: Mapping[Path, Transform]) -> list[Change]:
        """Changes files through the editor, each in one undo step. If a transform fails, none is applied."""
        self._require_permitted(*transforms)
        await self._ready()
        if len(transforms) > 1:
            await self._errors.before(await self.preview(transforms))
        elif self._errors.active:
            with suppress(MiniError):  # the edit itself may fare better, as it first brings a stale buffer up to date
                await self._errors.before(await self.preview(transforms))
        changes: list[Change] = []
        for path, transform in transforms.items():
            try:
                changes.append(await self._editing.run_to_end(self._edit(self._inside(real(path)), transform)))
            except MiniError as error:
                if not changes:
                    raise
                done = ", ".join(self._name(change.path) for change in changes)
                raise MiniError(f"{self._name(path)}: {error} Already changed: {done}.") from None
        return changes

    async def move(self, path: Path, to: Path) -> None:
        self._require_permitted(path, to)
        await self._ready()
        path = self.removable(path)
        to = self._inside(real(to.parent) / to.name)
        text = await text_of(self._workspace, path) if self._errors.active else None
        await self._errors.before([Change(path, text, None)])
        in_buffer = await self._workspace.read(to) if to in self._workspace.editor.buffers else None
        is_on_disk = os.path.lexists(to) and not _differ_only_in_case(path, to)
        if is_on_disk or (in_buffer and in_buffer.strip()):
            raise MiniError(f"{self._name(to)} already exists. Delete it first, or choose another name.")
        await self._editing.run_to_end(self._move(path, to))
        self._errors.landed([Change(path, text, None), Change(to, None, text)])

    async def look(self, path: Path) -> Version | None:
        """The file as a delete would record it."""
        await self._ready()
        return await asyncio.to_thread(look, path, await self._workspace.unsaved())

    async def is_own(self, path: Path, now: Version) -> bool:
        return await asyncio.to_thread(self._journal.owns, self._name(path), now)

    async def delete(self, path: Path, agreed: Version | None) -> None:
        """Deletes the file if it is still `agreed`. No editor undoes a delete, so the journal must be able to."""
        self._require_permitted(path)
        path = self.removable(path)
        texts = self._texts([FileChange(self._name(path), agreed, None)])
        await self._errors.before(texts)
        now = await self.look(path)
        if now is None or not same_content(now, agreed):
            raise MiniError(f"{self._name(path)} has just changed, so it was not deleted.")
        try:
            now.to_bytes()
        except MiniError as error:
            raise MiniError(f"{self._name(path)} was not deleted, as revert could not restore it: {error}.") from None
        await self._editing.run_to_end(self._delete(path, now))
        self._errors.landed(texts)

    async def set_mode(self, path: Path, mode: int) -> None:
        self._require_permitted(path)
        now = await self.look(path)
        if now is None or now.mode is None:
            raise MiniError("It has never been saved, so it has no mode to change.")
        if now.mode != mode:
            change = FileChange(self._name(path), now, replace(now, mode=mode))
            await self._record_ahead(lambda: ChangeSet(self._source, (change,)))
            await asyncio.to_thread(os.chmod, path, mode)
            await self._project.stale_buffers.reload(path)
            self._note(change.name)

    async def place(self, proposals: Sequence[Proposal]) -> dict[str, str]:
        """Puts them on disk. Returns why, for each that failed."""
        await self._ready()
        placing = asyncio.create_task(self._place(proposals))
        try:
            return await asyncio.shield(placing)
        except asyncio.CancelledError:
            await asyncio.wait([placing])  # it needs the overlay's files, which the caller is about to drop
            raise

    def removable(self, path: Path) -> Path:
        """Its real path. Raises if it is no file that mini may move or delete."""
        if os.path.islink(path) or os.path.isdir(path):
            raise MiniError(f"{self._name(path)} is a folder or a link. Use bash for those.")
        if not os.path.lexists(path):
            raise MiniError(f"There is no file {self._name(path)} on disk.")
        return self._inside(real(path))

    @asynccontextmanager
    async def overlay_turn(self) -> AsyncIterator[None]:
        """Begins when no other command runs. Nothing needs saving, and the editor may save at any time."""
        async with self._project.command_turn:
            await self._ready()
            yield

    @asynccontextmanager
    async def command_turn(self, timeout: float) -> AsyncIterator[None]:
        """Begins only when no other command runs, the disk holds all of mini's edits, and no save is under way."""
        saves = self._workspace.editor.save_turns
        async with self._project.command_turn:
            await self._ready()
            await self._workspace.saving.before_command(timeout)
            saves.hold()
            try:
                await saves.ended()
                self._project.stale_buffers.command_starts()
                yield
            finally:
                saves.release()

    @asynccontextmanager
    async def command(self, text: str, *, snapshots: bool, is_confined: bool) -> AsyncIterator[None]:
        """Records what changes meanwhile."""
        if snapshots:
            async with self._project.recorder.command(self._key, text, self._found, is_confined=is_confined):
                yield
        else:
            await self.cannot_follow(unrecorded("`snapshots` is off"))
            yield

    async def after_command(self) -> list[str]:
        """Brings the command's changes to open buffers. Returns what the model should know."""
        if not self._project.stale_buffers.written_files():
            return []
        with suppress(MiniError):  # the user has been told
            await self._project.ready()
        return await self._project.stale_buffers.command_ended()

    async def cannot_follow(self, gap: Gap) -> None:
        await asyncio.to_thread(self._journal.record, self._key, ChangeSet("command", gaps=(gap,)))
        self._project.may_revert = True

    async def recorded(self) -> None:
        """Returns once the last command's changes are known."""
        with suppress(MiniError):  # `finish` reports it
            await self._project.recorder.recorded()

    async def finish(self) -> None:
        """Lets what is under way arrive, as it may after a cancellation, and saves what is mini's alone."""
        await self._editing.wait_for_pending()
        await self._project.recorder.recorded()
        await self._project.stale_buffers.catch_up()
        await self._workspace.saving.after_task()

    async def _place(self, proposals: Sequence[Proposal]) -> dict[str, str]:
        changes = [each.change for each in proposals if not each.is_only_touched]
        if len(changes) > MAX_FILES:
            await self.cannot_follow(unrecorded(f"it changed over {MAX_FILES:,} files"))
            changes = []
        receipt = await self._record_ahead(lambda: ChangeSet("command", tuple(changes))) if changes else []
        self._project.stale_buffers.command_starts()
        failed = await asyncio.to_thread(place_all, self._workspace.root, proposals)
        if failed:
            await self._project.withdraw([row for row in receipt if os.fsdecode(row.name) in failed])
        self._found(ChangeSet("command", tuple(each for each in changes if each.name not in failed)))
        return failed

    async def _ready(self) -> None:
        await self._project.ready()
        await self._project.stale_buffers.catch_up()

    async def _edit(self, path: Path, transform: Transform) -> Change:
        change = await self._project.stale_buffers.edit(
            path, _keeping_keys(transform), partial(self._record_edit, self._folders(path))
        )
        if change.before != change.after:
            self._note(self._name(path))
            self._errors.landed([change])
        if change.before is None and change.after and "save" not in self._workspace.editor.features:
            await self._save_if_as_deleted(path, change.after)
        return change

    async def _save_if_as_deleted(self, path: Path, text: str) -> None:
        """A new file is empty until it is saved. If it only undoes a delete, the buffer would have the one copy."""
        status = lstat(path)
        if status is None or status.st_size:
            return
        entry = await asyncio.to_thread(self._journal.entry, REVIEW, self._name(path))
        if entry is None or entry.is_void:  # it keeps the time that the editor knows, so that a save is no conflict
            await self._project.stale_buffers.write(path, Version("text", text), status.st_mtime_ns)

    async def _record_edit(
        self, folders: tuple[FileChange, ...], change: Change, instead_of: Receipt | None = None
    ) -> Recorded:
        self._workspace.written[change.path] = hash(change.after)
        name = self._name(change.path)
        status = lstat(change.path)
        gaps: tuple[Gap, ...] = ()
        if name in self._by_command and status and status.st_nlink > 1:  # a revert will part them, not write through
            gaps = (Gap(f"any other name of the hard link {name} unchecked", may_be_source=False),)
        receipt = await self._record_ahead(
            lambda: ChangeSet(self._source, (*folders, self._project.as_file_change(change)), gaps=gaps), instead_of
        )
        return Recorded(
            partial(self._project.withdraw, receipt), partial(self._record_edit, folders, instead_of=receipt)
        )

    async def _record_ahead(self, changes: Callable[[], ChangeSet], instead_of: Receipt | None = None) -> Receipt:
        """`changes` is called in a thread, since it may read the disk."""
        return await asyncio.to_thread(lambda: self._journal.record_ahead(self._key, changes(), instead_of))

    async def _move(self, path: Path, to: Path) -> None:
        move = Move(self._name(path), self._name(to))
        folders = self._folders(to)
        with suppress(MiniError):
            self._workspace.written[to] = hash(await self._workspace.read(path))
        if folders:
            await self._record_ahead(lambda: ChangeSet(self._source, folders))
        if draft := await self._draft_for(path, to):
            await self._rewrite_by_move(move, draft)
        else:
            await self._project.move(self._key, move, self._source)
        self._note(move.name, move.to)

    async def _draft_for(self, path: Path, to: Path) -> Version | None:
        """The file, if it is all mini's and takes the place of one that mini deleted."""
        replaced = await asyncio.to_thread(self._journal.entry, REVIEW, self._name(to))
        if replaced is None or replaced.present is not None:
            return None
        now = await self.look(path)
        return now if now and await self.is_own(path, now) else None

    async def _rewrite_by_move(self, move: Move, draft: Version) -> None:
        """A draft has no name to go back to, so typing in it would else keep the deleted file from its own."""
        files = FileChange(move.name, draft, None), FileChange(move.to, None, draft)
        receipt = await self._record_ahead(lambda: ChangeSet(self._source, files))
        try:
            await self._project.move_unrecorded(move)
        except NotApplied:
            await self._project.withdraw(receipt)
            raise

    async def _delete(self, path: Path, version: Version) -> None:
        receipt = await self._record_ahead(
            lambda: ChangeSet(self._source, (FileChange(self._name(path), version, None),))
        )
        try:
            await self._project.delete(path, version)
        except NotApplied:
            await self._project.withdraw(receipt)
            raise
        self._note(self._name(path))

    def _folders(self, path: Path) -> tuple[FileChange, ...]:
        """Those that the editor will make for this file."""
        missing = itertools.takewhile(lambda folder: not os.path.lexists(folder), path.parents)
        return tuple(FileChange(self._name(folder), None, FOLDER) for folder in missing)

    def _found(self, changes: ChangeSet) -> None:
        self._project.stale_buffers.note(changes)
        self._errors.landed(self._texts(changes.files))
        self._by_command.update(file.name for file in changes.files)
        if changes.files or changes.gaps:
            self._note(*(file.name for file in changes.files if not file.ignored and _involves_a_file(file)))

    def _texts(self, changes: Iterable[FileChange]) -> list[Change]:
        return [
            Change(self._workspace.root / each.name, _text(each.before), _text(each.after))
            for each in changes
            if not each.ignored
        ]

    def _note(self, *names: str) -> None:
        self.changed.update(names)
        self._project.may_revert = True
        self._project.announce()

    def _name(self, path: Path) -> str:
        return self._workspace.name(path)

    def _require_permitted(self, *paths: Path) -> None:
        for path in paths:
            if real(path) not in self._permitted:
                raise MiniError(f"{self._name(path)} was not changed: the tool's `Effects.writes` did not name it.")

    def _inside(self, path: Path) -> Path:
        if not path.is_relative_to(self._workspace.root):
            raise MiniError(f"{path} is outside the project, where mini writes nothing.")
        return path


def _text(version: Version | None) -> str | None:
    return version.text if version and version.kind == "text" else None


def _involves_a_file(change: FileChange) -> bool:
    return any(version.kind != "folder" for version in (change.before, change.after) if version)


def _keeping_keys(transform: Transform) -> Transform:
    def checked(text: str | None) -> str:
        new = transform(text)
        if text and hides_key(text, new):
            raise MiniError(
                "The file holds mini's own key, which you see only as a placeholder, and this would put the "
                "placeholder in its place. Use edit, around that text."
            )
        return new

    return checked


def _differ_only_in_case(path: Path, to: Path) -> bool:
    """Whether they name one file, on a disk that ignores letter case."""
    return path != to and str(path).casefold() == str(to).casefold() and os.path.samefile(path, to)
