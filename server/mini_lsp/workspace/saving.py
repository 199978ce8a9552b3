"""Brings the disk up to date with mini's edits, through the editor (invariant 5)."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Notice
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import same
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.disk import Disk, load, stamp_of
from mini_lsp.workspace.editor import Editor

POLL = 0.05
MID_SAVE = 0.25
"""Seconds. While an editor saves a file, it is empty or missing for a moment."""
SLOW_SAVE = 10
"""Seconds. VS Code sends a long file from its window piece by piece, and that may be on another machine."""
PIECE = 2**16
"""Bytes. A shorter file is written at once."""


@dataclass(frozen=True)
class Edited:
    """A buffer that mini changed."""

    time: float
    text: str | None
    """None if it also holds the user's unsaved text."""


class Saving:
    def __init__(
        self, editor: Editor, name: Callable[[Path], str], formatted: Callable[[Change], Awaitable[None]]
    ) -> None:
        self._editor = editor
        self._name = name
        self._formatted = formatted
        self._edited: dict[Path, Edited] = {}
        editor.on_save.append(self._saved)

    def expect(self, path: Path) -> None:
        """The buffer has a change that the disk lacks, or may be about to get one."""
        self._edited[path] = Edited(time.monotonic(), self._own_text(path))

    def landed(self, path: Path, before: str | None, after: str) -> None:
        """mini's edit has turned the buffer's text `before` into `after`."""
        buffer = self._editor.buffers.get(path)
        was_blank = before is None or not before.strip()
        has_typing = buffer is not None and not was_blank and before not in (buffer.clean, self._own_text(path))
        self._edited[path] = Edited(time.monotonic(), None if has_typing else after)

    @contextmanager
    def moving(self, path: Path) -> Iterator[None]:
        """VS Code saves the old buffer to be rid of it, which says nothing of the file under its new name."""
        edited = self._edited.get(path)
        yield
        if edited:
            self._edited[path] = edited

    def moved(self, path: Path, to: Path | None) -> None:
        edited = self._edited.pop(path, None)
        if edited and to:
            self._edited[to] = Edited(time.monotonic(), edited.text)

    async def before_command(self, timeout: float) -> None:
        """Returns only when the disk holds all of mini's edits."""
        unsaved, conflicts = await self._survey()
        if unsaved and not conflicts:
            if "save" in self._editor.features:
                conflicts = await self._save_and_tell(unsaved)
            else:
                await self._wait_for_user(unsaved, timeout)
        if conflicts:
            self._report(conflicts)
            raise MiniError(
                f"Not run: the editor could not save {self._list(conflicts)}, which may have changed on disk. "
                "The user has to save or reload it."
            )

    async def after_task(self) -> None:
        """Saves what is mini's alone."""
        unsaved, conflicts = await self._survey()
        if "save" in self._editor.features:
            conflicts += await self._save_and_tell([path for path in unsaved if self._has_only_own_text(path)])
        elif unsaved:
            self._editor.emit(Notice(f"Not saved yet: {self._list(unsaved)}."))
        if conflicts:
            self._report(conflicts)

    async def save_own(self, among: Container[Path] | None = None) -> list[Path]:
        """Saves those that hold no text of the user's, if the editor can. Returns the others that mini edited."""
        unsaved, _ = await self._survey()
        unsaved = [path for path in unsaved if among is None or path in among]
        own = [path for path in unsaved if "save" in self._editor.features and self._has_only_own_text(path)]
        return await self._save_and_tell(own) + [path for path in unsaved if path not in own]

    async def save_reverted(self, paths: list[Path]) -> list[Change]:
        """Saves those that hold no typing. Returns what format-on-save did to them, which is not recorded."""
        if "save" not in self._editor.features:
            return []
        unsaved, _ = await self._survey()
        _, formatted = await self._save([path for path in unsaved if path in paths and self._has_only_own_text(path)])
        return formatted

    def _has_only_own_text(self, path: Path) -> bool:
        buffer = self._editor.buffers.get(path)
        return buffer is not None and buffer.text == self._own_text(path)

    def _own_text(self, path: Path) -> str | None:
        return self._edited[path].text if path in self._edited else None

    def _is_saved(self, buffer: Buffer) -> bool:
        """Whether the file has mini's edit. It may lack the keys that came after that."""
        edited = self._edited.get(buffer.path)
        return edited is None or buffer.text == buffer.clean or buffer.clean_until >= edited.time

    def _saved(self, path: Path, text: str) -> None:
        if (buffer := self._editor.buffers.get(path)) and self._is_saved(buffer):
            self._edited.pop(path, None)

    async def _survey(self) -> tuple[list[Path], list[Path]]:
        """The edited buffers that differ from disk: those that can be saved, and those whose file is newer."""
        unsaved: list[Path] = []
        conflicts: list[Path] = []
        for path in list(self._edited):
            buffer = self._editor.buffers.get(path)
            is_newer = buffer is not None and await is_newer_on_disk(buffer)
            if buffer is None or self._is_saved(buffer) or (is_newer and not buffer.verified):
                self._edited.pop(path, None)
            elif is_newer and "save" in self._editor.features:
                conflicts.append(path)
            else:
                unsaved.append(path)
        return unsaved, conflicts

    async def _save_and_tell(self, paths: list[Path]) -> list[Path]:
        """Returns those that the editor did not save."""
        refused, formatted = await self._save(paths)
        for change in formatted:
            await self._formatted(change)
        return refused

    async def _save(self, paths: list[Path]) -> tuple[list[Path], list[Change]]:
        """Returns those that the editor did not save, and what its format-on-save did to the others."""
        before = {path: buffer.text for path in paths if (buffer := self._editor.buffers.get(path))}
        if not before:
            return [], []
        typed_in = {path for path in before if self._editor.buffers[path].is_being_typed_in()}
        typed_at = {path: self._editor.buffers[path].typed_at for path in before}
        uris = {path: self._editor.uri(path) for path in before}
        answer = await self._editor.request("save", {"uris": list(uris.values())})
        saved_uris = (answer or {}).get("saved") or ()
        saved = [path for path, uri in uris.items() if uri in saved_uris]
        formatted = []
        for path in saved:
            self._edited.pop(path, None)
            if path in typed_in:
                continue  # a space or a new line of the user's would pass for the formatter's
            after = await self._text_as_saved(path, before[path])
            if after != before[path] and _letters(after) == _letters(before[path]):
                formatted.append(Change(path, before[path], after))
                if (buffer := self._editor.buffers.get(path)) and buffer.text == after:
                    buffer.typed_at = typed_at[path]  # the last change was no key
        return [path for path in before if path not in saved], formatted

    async def _text_as_saved(self, path: Path, sent: str) -> str:
        """The buffer may have a key that came after the save."""
        buffer = self._editor.buffers.get(path)
        if buffer and buffer.text == sent:
            return sent
        disk = await asyncio.to_thread(load, path)
        if buffer and (not disk.utf8 or same(buffer.text, disk.text or "")):
            return buffer.text
        return disk.text or ""

    async def _has_unsaved_edits(self) -> bool:
        unsaved, _ = await self._survey()
        return bool(unsaved)

    async def _wait_for_user(self, paths: list[Path], timeout: float) -> None:
        try:
            with self._editor.waiting(f"Save all (:wa) to run the command: {self._list(paths)}"):
                async with asyncio.timeout(timeout):
                    while await self._has_unsaved_edits():
                        await asyncio.sleep(POLL)
        except TimeoutError:
            raise MiniError(f"Not run: the user has not saved {self._list(paths)}.") from None

    def _report(self, paths: list[Path]) -> None:
        self._editor.emit(Notice(f"Could not save {self._list(paths)}: it is newer on disk, or read-only.", "warning"))

    def _list(self, paths: Iterable[Path]) -> str:
        return ", ".join(map(self._name, paths))


def _letters(text: str) -> Counter[str]:
    """A formatter may reorder them, as it sorts imports. If any come or go, that could be the user's typing."""
    return Counter(re.sub(r"\W", "", text))


async def is_newer_on_disk(buffer: Buffer) -> bool:
    """Whether its file has changed behind its back. It looks again, since a save under way would seem so too."""

    async def look() -> Disk | None:
        """The file, if the buffer does not know it."""
        if stamp_of(buffer.path) == buffer.disk.stamp:
            return None
        disk = await asyncio.to_thread(load, buffer.path)
        return disk if buffer.compare(disk) else None

    began = time.monotonic()
    if not (first := await look()):
        return False
    while True:
        await asyncio.sleep(MID_SAVE)
        if first.text and buffer.last_had(first.text, began) is not None:
            return False  # a save of keys that the editor had yet to report, as the next may be too
        is_too_early = _may_be_half_written(buffer) and time.monotonic() < began + SLOW_SAVE
        if not await look():
            return False
        if not is_too_early:
            return True


def _may_be_half_written(buffer: Buffer) -> bool:
    try:
        status = buffer.path.stat()
    except OSError:
        return False
    is_recent = time.time() - status.st_mtime < SLOW_SAVE
    is_short = status.st_size < len(buffer.text.encode(errors="replace"))
    return is_recent and is_short and not 0 < status.st_size < PIECE
