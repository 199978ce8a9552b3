"""Takes one file back to an earlier version: through the editor where it can carry the change, else on disk."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.changes import versions
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.versions import Version, is_text, look, same_content
from mini_lsp.text.lines import line_ending, same

Target = Callable[[Version], Version | None]
"""From the file as it is now to what it should be. It is asked again whenever the user has typed."""


class Restoring:
    def __init__(self, project: ProjectChanges) -> None:
        self._project, self._editor = project, project.workspace.editor

    async def change(
        self, path: Path, now: Version | None, wanted: Version, target: Target, *, load: bool
    ) -> tuple[Version | None, Version]:
        """Returns the file just before and just after. `load` lets the editor load a file that is not open."""
        if wanted.kind == "folder":  # which the return of a file in it may have made
            await asyncio.to_thread(versions.write, path, wanted)
            return now, wanted
        if now is None or same_content(now, wanted) or not self._editor_carries(path, now, wanted, load):
            await self._unchanged(path, now)
            if same_content(now, wanted) and wanted.mode is not None:
                await self._set_mode(path, wanted.mode)
            else:
                await self._project.lagging.put_back(path, wanted)
            return now, wanted

        def transform(text: str | None) -> str:
            if text is None:
                raise MiniError("it is gone")
            return (target(replace(now, text=text)) or Version("text")).text

        change = await self._project.lagging.edit(path, transform)
        if wanted.mode not in (None, now.mode):
            await self.save([path])
            await self._set_mode(path, wanted.mode)
        return replace(now, text=change.before or ""), replace(now, text=change.after or "", mode=wanted.mode)

    async def save(self, paths: list[Path]) -> None:
        """Saves reverted buffers. No editor can be asked to skip format-on-save, so its work is taken back on disk."""
        for formatted in await self._project.workspace.saving.save_reverted(paths):
            with suppress(MiniError, OSError):  # the check at the end finds that the file differs
                await self._project.workspace.view(formatted.path)
                now = await asyncio.to_thread(look, formatted.path, {})
                buffer = self._editor.buffers.get(formatted.path)
                is_typed_in = buffer is not None and buffer.text != formatted.after
                if now and is_text(now) and same(now.text, formatted.after or "") and not is_typed_in:
                    await self._project.lagging.put_back(formatted.path, replace(now, text=formatted.before or ""))

    async def revert_leftover_buffer(self, path: Path, last: str, restored: str) -> None:
        """Helix keeps a deleted file's buffer. If that has its `last` text, a save would bring mini's edits back."""
        buffer = self._editor.buffers.get(path)
        if buffer and buffer.text == last and last not in (restored, buffer.clean):
            await self._project.editing.edit(path, lambda text: restored if text == last else text or "")

    async def remove(self, path: Path, now: Version, *, load: bool) -> None:
        await self._unchanged(path, now)
        buffer = self._editor.buffers.get(path)
        if (buffer and now.kind == "bytes") or (is_text(now) and (buffer or load)):
            await self._project.delete(path, now)
        else:
            await asyncio.to_thread(versions.write, path, None)

    async def differs(self, path: Path, expected: Version | None) -> bool:
        """Whether the disk has something else. A buffer with unsaved text was confirmed as its edit landed."""
        buffer = self._editor.buffers.get(path)
        if expected and buffer and is_text(expected):
            await self._project.workspace.view(path)
            is_on_disk_only = self._project.lagging.lacks_write(path) and not same(buffer.text, expected.text)
            if not is_on_disk_only and (buffer.text != buffer.clean or not same(buffer.text, expected.text)):
                return False
            if not (buffer.disk.utf8 or is_on_disk_only):  # our reading of the disk is a guess
                return False
        found = await asyncio.to_thread(look, path, {}, expected)
        if expected and buffer and buffer.is_being_typed_in() and not (found and same(found.text, expected.text)):
            return False  # auto save is writing the next key
        return not versions.identical(found, expected)

    def _editor_carries(self, path: Path, now: Version, wanted: Version, load: bool) -> bool:
        """Editors keep a file's encoding and line endings whatever an edit says, and some its final newline."""
        buffer = self._editor.buffers.get(path)
        if not (is_text(now) and is_text(wanted)):
            return False
        if buffer and self._project.lagging.lacks_write(path):
            return (
                buffer.text == buffer.clean
                and not same(buffer.text, wanted.text)
                and not self._project.lagging.editor_reloads
            )
        if buffer and (buffer.text != buffer.clean or not _can_encode(wanted)):
            return True
        if now.encoding != wanted.encoding:
            return False
        if buffer and buffer.text != now.text and not now.encoding.startswith("utf"):
            return False  # the editor reads it another way
        if buffer and not self._project.lagging.editor_reloads:
            return not same(buffer.text, wanted.text) or buffer.text == now.text
        is_writable = now.mode is None or now.mode & 0o200
        is_decoded = now.encoding.startswith("utf-8") or (buffer is not None and buffer.text == now.text)
        is_plain = _layout(now.text) is not None and _layout(now.text) == _layout(wanted.text) and is_decoded
        return bool((buffer or load) and is_writable and is_plain)

    async def _set_mode(self, path: Path, mode: int) -> None:
        await asyncio.to_thread(os.chmod, path, mode)
        await self._project.lagging.reload(path)

    async def _unchanged(self, path: Path, now: Version | None) -> None:
        unsaved = await self._project.unsaved(path) if now else {}
        if not same_content(await asyncio.to_thread(look, path, unsaved, now), now):
            raise MiniError("it has just changed")


def _can_encode(version: Version) -> bool:
    try:
        version.to_bytes()
    except MiniError:
        return False
    return True


def _layout(text: str) -> tuple[str, bool] | None:
    """Its line ending, and whether its last line has one. None if it mixes endings, or is empty."""
    pairs = text.count("\r\n")
    if not text or text.count("\r") != pairs or pairs not in (0, text.count("\n")):
        return None
    return line_ending(text), text.endswith("\n")
