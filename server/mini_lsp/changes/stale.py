"""Open buffers that lack what a command wrote to their files.

One with unsaved text could not be saved, since its file is newer. So the command's change is made again as an edit,
and the file gets back the time that the editor knows.
"""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Changes, Notice
from mini_lsp.base.folders import Stamp
from mini_lsp.changes import versions
from mini_lsp.changes.attribution import ARRIVED
from mini_lsp.changes.merging import MergeTransform, MissedWrite, line_numbers
from mini_lsp.changes.overwritten import OverwrittenChanges, RecordMerge
from mini_lsp.changes.sets import ChangeSet, FileChange
from mini_lsp.changes.versions import Version, is_text, same_content
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import line_ending, to_lf
from mini_lsp.text.merge import merge
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.disk import stamp_of
from mini_lsp.workspace.editing import Editing, Record, Transform
from mini_lsp.workspace.files import Workspace

POLL = 0.1
CONFLICT = (
    "A command replaced {name}, which has unsaved text. The two cannot be merged, so saving it is a conflict. "
    "A revert ends that."
)


@dataclass(frozen=True)
class AtStart:
    """An open file as a command started."""

    stamp: Stamp | None
    typed: str | None
    """The buffer's text, if that was unsaved."""
    base: str | None
    """The file's text as the editor decoded it, if the editor had read or written the file last."""


class StaleBuffers:
    def __init__(self, workspace: Workspace, editing: Editing, record_merge: RecordMerge) -> None:
        self._workspace = workspace
        self._editor = workspace.editor
        self._editing = editing
        self._record_merge = record_merge
        self._overwritten = OverwrittenChanges(workspace, self._edit_locked, record_merge)
        self._at_start: dict[Path, AtStart] = {}
        self._missed: dict[Path, MissedWrite] = {}
        self._lock = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None

    @property
    def editor_reloads(self) -> bool:
        return "reload" in self._editor.features

    def lacks_write(self, path: Path) -> bool:
        """Whether the disk has a command's change, which this file's buffer lacks."""
        buffer = self._editor.buffers.get(path)
        missed = self._missed.get(path)
        return buffer is not None and missed is not None and _still_lacks(buffer, missed)

    def command_starts(self) -> None:
        self._at_start = {}
        for path, buffer in self._editor.buffers.items():
            stamp = stamp_of(path)
            typed = buffer.text if self._is_unsaved(path) else None
            base = buffer.clean if stamp == buffer.disk.stamp else None
            self._at_start[path] = AtStart(stamp, typed, base)
        self._missed = {path: missed for path, missed in self._missed.items() if self.lacks_write(path)}

    def written_files(self) -> list[Path]:
        """The open files that have been written since the command started."""
        return [path for path, start in self._at_start.items() if stamp_of(path) != start.stamp]

    def note(self, changes: ChangeSet) -> None:
        """A command has made these changes."""
        self._overwritten.note(changes)
        for change in changes.files:
            buffer = self._editor.buffers.get(self._workspace.root / change.name)
            if buffer and not change.saved_over:
                self._note_write(buffer, change)
        if self._missed and (self._watcher is None or self._watcher.done()):
            self._watcher = asyncio.create_task(self._merge_once_typed_in())

    async def command_ended(self) -> list[str]:
        """Call it once the command's changes are noted. Returns what the model should know."""
        for path in self.written_files():
            if self._is_unsaved(path) and path not in self._missed:
                await self._hide_idle_write(path)
        remarks = await self.catch_up()
        for path in self.written_files():
            if self.lacks_write(path) and self._is_unsaved(path) and self._missed[path].written:
                remarks += self._warn([CONFLICT.format(name=self._workspace.name(path))])
        return remarks

    async def catch_up(self) -> list[str]:
        """Reloads or merges each stale buffer that can be. Returns what the model should know."""
        async with self._lock:
            remarks = []
            for path in list(self._missed):
                remarks += await self._catch_up_file(path)
            if self._overwritten.has_any:
                remarks += self._warn(await self._editing.run_to_end(self._overwritten.make_again()))
            return remarks

    async def edit(self, path: Path, transform: Transform, record: Record | None = None) -> Change:
        """`Editing.edit`. It starts from the disk's text where the buffer is stale, and so brings that up to date."""
        if not self.lacks_write(path) or self._is_unsaved(path):
            return await self._editing.edit(path, transform, record)
        async with self._lock:
            return await self._edit_locked(path, transform, record)

    async def _edit_locked(self, path: Path, transform: Transform, record: Record | None = None) -> Change:
        starts_from_disk = not self._is_unsaved(path)
        change = await self._editing.edit(path, transform, record)
        has_write = starts_from_disk and change.before != change.after
        if has_write and self.lacks_write(path) and self._missed[path].changes_only_text(self._editor):
            with suppress(OSError):
                await self._allow_save(path, self._missed.pop(path))
        return change

    async def reload(self, path: Path) -> None:
        """Call it after the file has changed on disk. The editor reloads it, if it can and nothing is unsaved."""
        buffer = self._editor.buffers.get(path)
        if buffer and os.path.exists(path):
            if self.editor_reloads and buffer.clean in (None, buffer.text):  # with None, only the editor knows
                await self._editor.request("reload", {"uris": [self._editor.uri(path)]})
            await self._workspace.view(path)

    async def reload_unknown(self, paths: list[Path]) -> None:
        """A buffer that differed from its file when the server started may be stale, and only the editor knows."""
        uris = [buffer.uri for path in paths if (buffer := self._editor.buffers.get(path)) and buffer.clean is None]
        if uris and self.editor_reloads:
            await self._editor.request("reload", {"uris": uris})

    async def put_back(self, path: Path, version: Version) -> None:
        """Writes the file. A buffer that will not be reloaded, and that knew this text, sees no change at all."""
        buffer = self._editor.buffers.get(path)
        will_reload = self.editor_reloads and not self._is_unsaved(path)
        time = None
        if buffer and not will_reload and is_text(version) and _last_matched(buffer, version.text):
            if path in self._missed:
                time = self._missed[path].known_time
            elif buffer.disk.stamp:
                time = _time_in(buffer.disk.stamp)
        await self.write(path, version, time)

    def _note_write(self, buffer: Buffer, change: FileChange) -> None:
        path = buffer.path
        start = self._at_start.get(path, AtStart(None, None, None))
        if buffer.clean is None and buffer.disk.utf8 and change.before and start.stamp == buffer.disk.stamp:
            buffer.clean = change.before.text  # it had unsaved text already when the server first saw it
        is_unsaved = self._is_unsaved(path)
        may_be_text = change.after is not None and change.after.kind in ("text", "bytes")
        may_take_back = is_unsaved and may_be_text and change.doubt != ARRIVED

        earlier = self._missed.get(path)
        if earlier and _last_matched(buffer, earlier.base):
            self._missed[path] = replace(
                earlier, written=change.after, stamp=stamp_of(path), may_take_back=may_take_back
            )
        elif change.before and not same_content(change.before, change.after):
            if is_text(change.before) and _last_matched(buffer, change.before.text):
                base = change.before.text
            elif start.typed is not None and start.base is not None and start.base == buffer.clean:
                base = start.base  # the editor reads the file another way than mini
            elif is_text(change.before):
                base = change.before.text
            else:
                return
            time = self._known_time(buffer)
            self._missed[path] = MissedWrite(
                change.before, base, change.after, time, stamp_of(path), start.typed, may_take_back
            )

    async def _hide_idle_write(self, path: Path) -> None:
        """A file that was written with the text that it had would be a conflict to the editor too."""
        buffer = self._editor.buffers[path]
        stamp = stamp_of(path)
        on_disk = await asyncio.to_thread(versions.look, path, {})
        if on_disk and is_text(on_disk) and _last_matched(buffer, on_disk.text) and stamp == stamp_of(path):
            with suppress(OSError):
                _set_time(path, self._known_time(buffer))

    async def _catch_up_file(self, path: Path) -> list[str]:
        if self._is_what_was_typed(path, self._missed[path]):
            return await self._editing.run_to_end(self._merge(path, self._missed.pop(path)))
        if self.lacks_write(path):
            with suppress(MiniError):
                await self.reload(path)
        if not self.lacks_write(path):
            self._missed.pop(path, None)
        elif self._is_unsaved(path) and self._missed[path].changes_only_text(self._editor):
            return await self._editing.run_to_end(self._merge(path, self._missed.pop(path)))
        elif self._is_unsaved(path) and self._missed[path].may_take_back:
            return self._warn(await self._editing.run_to_end(self._take_back_and_merge(path, self._missed.pop(path))))
        return []

    async def _merge_once_typed_in(self) -> None:
        """In an editor that does not reload, the user may begin to type in a stale buffer at any time."""
        while waiting := [
            path
            for path, missed in self._missed.items()
            if path in self._editor.buffers and missed.changes_only_text(self._editor)
        ]:
            await asyncio.sleep(POLL)
            if any(map(self._is_unsaved, waiting)):
                async with self._lock:
                    for path in waiting:
                        if path in self._missed:
                            self._warn(await self._catch_up_file(path))

    async def _merge(self, path: Path, missed: MissedWrite) -> list[str]:
        """For a write that changed only text."""
        assert missed.written
        name = self._workspace.name(path)
        try:
            edit, overlaps = await self._edit_in(path, missed)
            buffer = self._editor.buffers.get(path)
            if buffer and self._is_what_was_typed(path, missed):
                buffer.clean = missed.base
            if buffer is None or not _still_lacks(buffer, missed):
                return []  # the user has saved or reloaded it
            had_it_all = edit.before == edit.after
            if had_it_all and not overlaps and not _had_typed_it(missed):  # the editor had reloaded it after all
                _take_as_clean(buffer, missed.written.text)
                return []
            await self._allow_save(path, missed)
            if overlaps or had_it_all:
                await self._record_merge(_as_change(name, missed), edit)
        except (MiniError, OSError) as error:
            return [_not_merged(name, error)]
        self._editor.emit(Changes())
        return _overlap_remarks(name, overlaps)

    async def _take_back_and_merge(self, path: Path, missed: MissedWrite) -> list[str]:
        """For a write that converted the file. The file goes back first, so that the edit is judged in its old form."""
        name = self._workspace.name(path)
        buffer = self._editor.buffers[path]
        try:
            await self._write_known(path, missed)
        except (MiniError, OSError) as error:
            return [_not_merged(name, error)]
        _take_as_clean(buffer, missed.base)
        buffer.disk = replace(buffer.disk, encoding=missed.known.encoding)

        left_out = missed.cannot_land(self._editor)
        edit: Change | None = None
        overlaps: list[int] = []
        if missed.is_readable:
            try:
                edit, overlaps = await self._edit_in(path, missed)
            except MiniError as error:
                left_out = [f"all of the command's change ({error})"]
        with suppress(MiniError):  # the command's change then looks undone, and the edit like the user's
            await self._record_merge(_as_change(name, missed), edit)
        self._editor.emit(Changes())
        remarks = _overlap_remarks(name, overlaps)
        if left_out:
            remarks.append(f"{name} has unsaved text of the user's, so this did not land there: {'; '.join(left_out)}.")
        return remarks

    async def _edit_in(self, path: Path, missed: MissedWrite) -> tuple[Change, list[int]]:
        """Makes the command's change in the buffer. Also returns the lines where the user's text stays instead."""
        transform = MergeTransform(lambda text: missed.merged_with(text or "", self._editor))
        edit = await self._editing.edit(path, transform)
        return edit, transform.overlaps

    async def _allow_save(self, path: Path, missed: MissedWrite) -> None:
        """Editors go by the file's time. One that saves for mini also compares bytes, so it gets the old ones back."""
        assert missed.written
        if "save" in self._editor.features:
            await self._write_known(path, missed)
        else:
            _set_time(path, missed.known_time)
            _take_as_clean(self._editor.buffers[path], missed.written.text)
        self._workspace.saving.expect(path)

    async def _write_known(self, path: Path, missed: MissedWrite) -> None:
        assert missed.written
        await self.write(path, replace(missed.known, mode=missed.written.mode), missed.known_time)

    async def write(self, path: Path, version: Version, time: int | None) -> None:
        def write() -> None:
            versions.write(path, version)
            if time:
                _set_time(path, time)

        await asyncio.to_thread(write)
        with suppress(MiniError):  # it may not be text
            await self.reload(path)

    def _is_what_was_typed(self, path: Path, missed: MissedWrite) -> bool:
        """Whether the command wrote just what the user had typed, which looks as if the buffer had been saved."""
        buffer = self._editor.buffers.get(path)
        if buffer is None or buffer.saved_at == missed.stamp or stamp_of(path) != missed.stamp:
            return False
        is_typed_text = missed.written is not None and missed.written.text == missed.typed
        return is_typed_text and missed.changes_only_text(self._editor)

    def _is_unsaved(self, path: Path) -> bool:
        buffer = self._editor.buffers.get(path)
        return buffer is not None and buffer.text != buffer.clean

    def _known_time(self, buffer: Buffer) -> int:
        """When the file had last been modified, as far as the editor knows."""
        start = self._at_start.get(buffer.path)
        before_command = start.stamp if start and start.stamp else buffer.disk.stamp
        return max((_time_in(stamp) for stamp in (before_command, buffer.saved_at) if stamp), default=0)

    def _warn(self, remarks: list[str]) -> list[str]:
        """Tells the user too."""
        for remark in remarks:
            self._editor.emit(Notice(remark, "warning"))
        return remarks


def _still_lacks(buffer: Buffer, missed: MissedWrite) -> bool:
    if stamp_of(buffer.path) != missed.stamp or buffer.clean is None:
        return False
    if _last_matched(buffer, missed.base):
        return True
    # A buffer takes a file that differs only in its line endings for one that it has saved.
    return to_lf(buffer.clean) == to_lf(missed.base) and line_ending(buffer.text) == line_ending(missed.base)


def _last_matched(buffer: Buffer, text: str) -> bool:
    """Whether that is the file's text as the buffer last read or wrote it. Neovim gives every text a final newline."""
    return buffer.clean in (text, text + line_ending(text))


def _had_typed_it(missed: MissedWrite) -> bool:
    """Whether the user had made all of the command's change before it started."""
    if missed.typed is None or missed.written is None:
        return False
    return merge(missed.base, missed.written.text, missed.typed).text == missed.typed


def _take_as_clean(buffer: Buffer, text: str) -> None:
    buffer.clean = text
    buffer.disk = replace(buffer.disk, stamp=stamp_of(buffer.path))


def _as_change(name: str, missed: MissedWrite) -> FileChange:
    """Less any change of the mode, which stays."""
    assert missed.written
    return FileChange(name, replace(missed.known, mode=missed.written.mode), missed.written)


def _overlap_remarks(name: str, overlaps: list[int]) -> list[str]:
    if not overlaps:
        return []
    return [f"In {name} the user's unsaved text stays in place of the command's, at line {line_numbers(overlaps)}."]


def _not_merged(name: str, error: Exception) -> str:
    return f"A command changed {name} under the user's unsaved text, and the two were not merged: {error}"


def _time_in(stamp: Stamp) -> int:
    modified, _, _, _ = stamp
    return modified


def _set_time(path: Path, time: int) -> None:
    os.utime(path, ns=(time, time))
