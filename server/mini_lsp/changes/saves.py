"""What happens to open files on disk while a command runs, to tell the user's saves from the command's writes."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.changes.attribution import DiskText, FileHistory
from mini_lsp.changes.before_save import merge_into_save
from mini_lsp.changes.snapshot import Difference
from mini_lsp.changes.versions import Version, decoded, is_text, lstat
from mini_lsp.text.lines import same
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.disk import load, stamp_of
from mini_lsp.workspace.editing import Editing
from mini_lsp.workspace.files import Workspace

POLL = 0.1
GRACE = 0.3
"""Seconds. An editor tells of a save a little after it has written the file."""
STILL_IN_DOUBT = 3
"""Of the latest texts on disk, so many may hold keys that the editor has yet to report."""


class SaveTracker:
    """It follows the open files from its creation until `stop`."""

    def __init__(self, workspace: Workspace, editing: Editing) -> None:
        self._workspace = workspace
        self._editing = editing
        self._editor = workspace.editor
        self._texts: defaultdict[Path, list[DiskText]] = defaultdict(list)
        self._saved: set[Path] = set()
        self._saved_last: set[Path] = set()
        self._buffers_at_start = dict(self._editor.buffers)
        self._clean_at_start = {path: buffer.clean for path, buffer in self._editor.buffers.items()}
        self._started = time.monotonic()
        self._last_polled = {path: stamp_of(path) for path in self._editor.buffers}
        self._last_read = dict(self._last_polled)
        self._editor.on_save.append(self._on_save)
        self._editor.save_turns.on_start.append(self._on_save_start)
        self._reading = asyncio.Lock()
        self.has_news = asyncio.Event()
        """Set by each save, and by `stop`."""
        self.is_stopped = False
        self._watcher = asyncio.create_task(self._poll())

    def histories(self) -> dict[str, FileHistory]:
        """Of each file that was saved, by name."""
        return {
            self._workspace.name(path): FileHistory(tuple(self._texts[path]), path in self._saved_last)
            for path in self._saved
        }

    async def wait_for(self, differences: list[Difference]) -> None:
        """These files have changed, perhaps by a save that the editor has not told of yet, or never will."""
        buffers = {self._workspace.name(path): buffer for path, buffer in self._editor.buffers.items()}
        if any(each.name in buffers for each in differences):
            await self._let_editor_catch_up()
        typed_in = [(each, buffer) for each in differences if (buffer := buffers.get(each.name)) and buffer.typed_at]
        if any(buffer.saved_at != stamp_of(buffer.path) for _, buffer in typed_in):
            await asyncio.sleep(GRACE)
        for difference, buffer in typed_in:
            if buffer.path in self._saved and buffer.saved_at == stamp_of(buffer.path):
                self._saved_last.add(buffer.path)
            elif self._may_save_untold(buffer):
                await self._notice_untold_save(buffer, await asyncio.to_thread(decoded, difference.after))
            self._notice_untold_texts(buffer)

    def stop(self) -> None:
        self.is_stopped = True
        self.has_news.set()
        self._watcher.cancel()
        self._editor.save_turns.on_start.remove(self._on_save_start)
        self._editor.on_save.remove(self._on_save)

    async def _let_editor_catch_up(self) -> None:
        """Neovim's plugin reports an autocommand's save, and the keys in it, before it answers any request."""
        if not self._editor.reports_every_save and "reload" in self._editor.features:
            with suppress(MiniError):
                await self._editor.request("reload", {"uris": []})

    def _may_save_untold(self, buffer: Buffer) -> bool:
        """Such an editor reloads a file as a new buffer, so whatever this one has held was typed."""
        return not self._editor.reports_every_save and buffer is self._buffers_at_start.get(buffer.path)

    def _was_typed(self, buffer: Buffer, text: str) -> bool:
        """A command that puts the file's first text back, as `git stash pop` does, has made no save.

        The user who undoes all their keys has, and then the buffer has that text too.
        """
        if buffer.path in self._saved and same(text, buffer.text):
            return True
        return not same(text, self._clean_at_start[buffer.path] or "") and self._has_held(buffer, text)

    def _has_held(self, buffer: Buffer, text: str) -> bool:
        return text == buffer.clean or buffer.last_had(text, self._started) is not None

    async def _notice_untold_save(self, buffer: Buffer, after: Version | None) -> None:
        """`after` is the file as the command's end found it, which may have been in the middle of a save."""
        texts = [after.text] if after and is_text(after) else []
        with suppress(MiniError):
            texts.append((await asyncio.to_thread(load, buffer.path)).text or "")
        for text in texts:
            if text and self._was_typed(buffer, text):
                self._on_save(buffer.path, text)
                self._saved_last.add(buffer.path)

    def _notice_untold_texts(self, buffer: Buffer) -> None:
        """Of saves in quick succession, only the last may be told."""
        if not self._may_save_untold(buffer):
            return
        texts = self._texts.get(buffer.path, [])
        untold = [number for number, each in enumerate(texts) if not each.is_save]
        for number in untold[-STILL_IN_DOUBT:]:
            if self._was_typed(buffer, texts[number].text):
                texts[number] = DiskText(texts[number].text, is_save=True)
                self._saved.add(buffer.path)
                self.has_news.set()

    def _on_save(self, path: Path, text: str) -> None:
        self._saved.add(path)
        self._texts[path].append(DiskText(text, is_save=True))
        self.has_news.set()

    async def _on_save_start(self, path: Path) -> None:
        await self._read_if_written(path, is_at_rest=True)  # the command is paused
        with suppress(MiniError, OSError):  # the editor then overwrites the change, or calls it a conflict
            await self._editing.run_to_end(self._merge_into_save(path))

    async def _merge_into_save(self, path: Path) -> None:
        buffer, texts = self._editor.buffers.get(path), self._texts[path]
        if buffer is None or not texts:
            return
        number = len(texts) - 1
        written = texts[number]
        base = next((each.text for each in reversed(texts) if each.reached_buffer), buffer.clean)
        if base is None or written.status is None or written.reached_buffer or self._has_held(buffer, written.text):
            return
        overlaps = await merge_into_save(self._editing, buffer, base, written.text, stamp(written.status))
        if overlaps is not None:
            self._last_read[path] = stamp_of(path)
            texts[number] = replace(texts[number], reached_buffer=not overlaps)  # an overlap is told after the command

    async def _poll(self) -> None:
        """The editor may save over what the command wrote, with or without loading it first."""
        while True:
            await asyncio.sleep(POLL)
            for path, buffer in list(self._editor.buffers.items()):
                now = stamp_of(path)
                await self._read_if_written(path, is_at_rest=now == self._last_polled.get(path))
                self._last_polled[path] = now
                self._notice_untold_texts(buffer)
                texts = self._texts.get(path)
                if texts and not texts[-1].reached_buffer and self._has_held(buffer, texts[-1].text):
                    texts[-1] = replace(texts[-1], reached_buffer=True)

    async def _read_if_written(self, path: Path, *, is_at_rest: bool = False) -> None:
        """A file that has its old size is not half written, and auto save may overwrite it before it comes to rest."""
        async with self._reading:
            now = stamp_of(path)
            is_whole = is_at_rest or _size_in(now) == self._size_known_to_editor(path)
            if now == self._last_read.setdefault(path, now) or not is_whole:
                return
            self._last_read[path] = now
            place = len(self._texts[path])  # ahead of any save that is told of meanwhile
            with suppress(MiniError):
                disk = await asyncio.to_thread(load, path)
                status = lstat(path)
                if disk.text and disk.stamp == now and status:  # an empty file may be a save that has stalled
                    found = DiskText(disk.text, is_save=False, reached_buffer=False, status=status)
                    self._texts[path].insert(place, found)

    def _size_known_to_editor(self, path: Path) -> int | None:
        buffer = self._editor.buffers.get(path)
        return _size_in(buffer.disk.stamp) if buffer else None


def _size_in(stamp: Stamp | None) -> int | None:
    if stamp is None:
        return None
    _, _, size, _ = stamp
    return size
