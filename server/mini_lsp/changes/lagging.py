"""Open buffers that lack what a command wrote to their files.

One with unsaved text could not be saved, since its file is newer. So the command's change is made again as an edit,
and the file gets back the time that the editor knows.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Changes, Notice
from mini_lsp.base.folders import Stamp
from mini_lsp.changes import versions
from mini_lsp.changes.sets import FileChange
from mini_lsp.changes.versions import Version, is_text, same_content
from mini_lsp.text.diff import Change, merge
from mini_lsp.text.lines import line_ending
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.disk import stamp_of
from mini_lsp.workspace.editing import Editing, Record, Transform
from mini_lsp.workspace.files import Workspace

POLL = 0.1
UNMERGED = (
    "A command changed the line endings or the encoding of {name}, which has unsaved text. The two cannot be merged, "
    "so saving it is a conflict. A revert ends that."
)
Merged = Callable[[Change, Change], Awaitable[None]]
"""Told of a merge that left part of a command's change out: that change reversed, and the edit that was made."""


@dataclass(frozen=True)
class Lag:
    known: Version
    """The file as the editor last read or wrote it."""
    time: int
    """When it was last modified then."""
    written: Version | None
    stamp: Stamp | None
    """Of the file as the command left it."""
    typed: str | None = None
    """The buffer's unsaved text as the command started, which may have had the same change already."""

    @property
    def can_merge(self) -> bool:
        known, written = self.known, self.written
        if written is None or not is_text(written):
            return False
        return known.encoding == written.encoding and line_ending(known.text) == line_ending(written.text)


class Lagging:
    def __init__(self, workspace: Workspace, editing: Editing, merged: Merged) -> None:
        self._merged = merged
        self._workspace, self._editor, self._editing = workspace, workspace.editor, editing
        self._at_start: dict[Path, Stamp | None] = {}
        self._typed: dict[Path, str] = {}
        """The text of each buffer that was unsaved as the command started."""
        self._lags: dict[Path, Lag] = {}
        self._turn = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None

    def command_starts(self) -> None:
        self._at_start = {path: stamp_of(path) for path in self._editor.buffers}
        self._typed = {path: buffer.text for path, buffer in self._editor.buffers.items() if self._is_unsaved(path)}
        self._lags = {path: lag for path, lag in self._lags.items() if self.has(path)}

    def written(self) -> list[Path]:
        """The open files that have been written since the command started."""
        return [path for path, stamp in self._at_start.items() if stamp_of(path) != stamp]

    def note(self, change: FileChange) -> None:
        """The command has made this change."""
        path = self._workspace.root / change.name
        buffer, earlier = self._editor.buffers.get(path), self._lags.get(path)
        if (
            buffer
            and buffer.clean is None
            and buffer.disk.utf8
            and change.before
            and self._at_start.get(path) == buffer.disk.stamp
        ):
            buffer.clean = change.before.text  # it had unsaved text already when the server first saw it
        if buffer and earlier and _knows(buffer, earlier.known):
            self._lags[path] = replace(earlier, written=change.after, stamp=stamp_of(path))
        elif buffer and change.before and not same_content(change.before, change.after):
            time = self._known_time(path, buffer)
            self._lags[path] = Lag(change.before, time, change.after, stamp_of(path), self._typed.get(path))
        if self._lags and (self._watcher is None or self._watcher.done()):
            self._watcher = asyncio.create_task(self._watch())

    async def edit(self, path: Path, transform: Transform, record: Record | None = None) -> Change:
        """`Editing.edit`. It starts from the disk's text where the buffer is stale, and so brings that up to date."""
        if not self.has(path) or self._is_unsaved(path):
            return await self._editing.edit(path, transform, record)
        async with self._turn:
            change = await self._editing.edit(path, transform, record)
            if change.before != change.after and self.has(path) and self._lags[path].can_merge:
                with suppress(OSError):
                    await self._let_save(path, self._lags.pop(path))
            return change

    def has(self, path: Path) -> bool:
        """Whether the disk has a command's change, which this file's buffer lacks."""
        buffer, lag = self._editor.buffers.get(path), self._lags.get(path)
        return bool(buffer and lag and _knows(buffer, lag.known) and stamp_of(path) == lag.stamp)

    async def command_ended(self) -> list[str]:
        """Once its changes are noted. A file that it wrote without changing would be a conflict to the editor too."""
        for path in self.written():
            buffer = self._editor.buffers.get(path)
            if buffer and buffer.text != buffer.clean and path not in self._lags:
                stamp, on_disk = stamp_of(path), await asyncio.to_thread(versions.look, path, {})
                if on_disk and _knows(buffer, on_disk) and stamp == stamp_of(path):
                    with suppress(OSError):
                        _set_time(path, self._known_time(path, buffer))
        remarks = await self.catch_up()
        for path in self.written():
            if self.has(path) and self._is_unsaved(path) and self._lags[path].written:
                remarks.append(UNMERGED.format(name=self._workspace.name(path)))
                self._editor.emit(Notice(remarks[-1], "warning"))
        return remarks

    async def catch_up(self) -> list[str]:
        """Returns what the model should know."""
        remarks = []
        async with self._turn:
            for path, lag in list(self._lags.items()):
                if self._is_typed_alike(path, lag):
                    remarks += await self._editing.finish(self._merge(path, self._lags.pop(path)))
                    continue
                if self.has(path):
                    with suppress(MiniError):
                        await self.reload(path)
                if not self.has(path):
                    self._lags.pop(path, None)
                elif self._is_unsaved(path) and self._lags[path].can_merge:
                    remarks += await self._editing.finish(self._merge(path, self._lags.pop(path)))
        return remarks

    async def reload(self, path: Path) -> None:
        """After the file has changed on disk, where the editor can and the buffer has no unsaved text."""
        if path in self._editor.buffers and os.path.exists(path):
            if self.reloads and not self._is_unsaved(path):
                await self._editor.request("reload", {"uris": [self._editor.uri(path)]})
            await self._workspace.view(path)

    async def reload_unknown(self, paths: list[Path]) -> None:
        """A buffer that differed from its file when the server started may be stale, and only the editor knows."""
        uris = [buffer.uri for path in paths if (buffer := self._editor.buffers.get(path)) and buffer.clean is None]
        if uris and self.reloads:
            await self._editor.request("reload", {"uris": uris})

    async def put_back(self, path: Path, version: Version) -> None:
        """Writes the file. A buffer that will not be reloaded, and that knew this text, sees no change at all."""
        buffer, time = self._editor.buffers.get(path), None
        if buffer and (self._is_unsaved(path) or not self.reloads) and _knows(buffer, version):
            time = self._lags[path].time if path in self._lags else (buffer.disk.stamp or (None,))[0]
        await self._write(path, version, time)

    @property
    def reloads(self) -> bool:
        return "reload" in self._editor.features

    async def _let_save(self, path: Path, lag: Lag) -> None:
        """Editors go by the file's time. One that saves for mini also compares bytes, so it gets the old ones back."""
        assert lag.written
        if "save" in self._editor.features:
            await self._write(path, replace(lag.known, mode=lag.written.mode), lag.time)
        else:
            _set_time(path, lag.time)
            _now_knows(self._editor.buffers[path], path, lag.written.text)
        self._workspace.saving.expect(path)

    async def _write(self, path: Path, version: Version, time: int | None) -> None:
        def write() -> None:
            versions.write(path, version)
            if time:
                _set_time(path, time)

        await asyncio.to_thread(write)
        with suppress(MiniError):  # it may not be text
            await self.reload(path)

    def _is_typed_alike(self, path: Path, lag: Lag) -> bool:
        """The command wrote just what the user had typed, which looks as if the buffer had been saved."""
        buffer, text = self._editor.buffers.get(path), lag.written.text if lag.written else None
        is_unsaved = buffer is not None and buffer.saved_at != lag.stamp and lag.stamp == stamp_of(path)
        return is_unsaved and lag.can_merge and lag.typed == text

    def _is_unsaved(self, path: Path) -> bool:
        buffer = self._editor.buffers.get(path)
        return buffer is not None and buffer.text != buffer.clean

    def _known_time(self, path: Path, buffer: Buffer) -> int:
        stamps = self._at_start.get(path) or buffer.disk.stamp, buffer.saved_at
        return max((stamp[0] for stamp in stamps if stamp), default=0)

    async def _watch(self) -> None:
        """In an editor that does not reload, the user may begin to type in such a buffer at any time."""
        while waiting := [path for path, lag in self._lags.items() if lag.can_merge and path in self._editor.buffers]:
            await asyncio.sleep(POLL)
            if any(map(self._is_unsaved, waiting)):
                for remark in await self.catch_up():
                    self._editor.emit(Notice(remark, "warning"))

    async def _merge(self, path: Path, lag: Lag) -> list[str]:
        assert lag.written
        name, theirs, overlaps = self._workspace.name(path), lag.written.text, list[int]()

        def merged(text: str | None) -> str:
            result, overlaps[:] = merge(lag.known.text, theirs, text or "", line_by_line=True)
            return result

        try:
            change = await self._editing.edit(path, merged)
            buffer = self._editor.buffers.get(path)
            if buffer and self._is_typed_alike(path, lag):
                buffer.clean = lag.known.text
            if not (buffer and _knows(buffer, lag.known) and stamp_of(path) == lag.stamp):
                return []  # the user has saved or reloaded it
            had_it = lag.typed is not None and merge(lag.known.text, theirs, lag.typed)[0] == lag.typed
            if change.before == change.after and not (overlaps or had_it):  # the editor had reloaded it after all
                _now_knows(buffer, path, theirs)
                return []
            await self._let_save(path, lag)
            if overlaps or change.before == change.after:
                await self._merged(Change(path, theirs, lag.known.text), change)
        except (MiniError, OSError) as error:
            return [f"A command changed {name} under the user's unsaved text, and the two were not merged: {error}"]
        self._editor.emit(Changes())
        lines = ", ".join(str(line + 1) for line in overlaps[:20])
        return [f"In {name} the user's unsaved text stays in place of the command's, at line {lines}."] if lines else []


def _knows(buffer: Buffer, version: Version) -> bool:
    """Whether that is the file as the buffer last read or wrote it. Neovim gives every text a final newline."""
    if buffer.clean is None or not is_text(version):
        return False
    return buffer.clean in (version.text, version.text + line_ending(version.text))


def _now_knows(buffer: Buffer, path: Path, text: str) -> None:
    buffer.clean, buffer.disk = text, replace(buffer.disk, stamp=stamp_of(path))


def _set_time(path: Path, time: int) -> None:
    os.utime(path, ns=(time, time))
