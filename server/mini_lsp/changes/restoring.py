"""Takes one file back to an earlier version: through the editor where it can carry the change, else on disk."""

import asyncio
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.changes import versions
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.versions import Version, is_text, look, same_content
from mini_lsp.text.decoding import is_utf8
from mini_lsp.text.lines import line_ending, same, to_lf
from mini_lsp.workspace.buffer import Buffer

MOST_LOADED = 100
"""A revert of more files than this writes those that are not open on disk, and does not load them into the editor."""

Target = Callable[[Version], Version | None]
"""From the file as it is now to what it should be. It is asked again whenever the user has typed."""


class FileRestorer:
    def __init__(self, project: ProjectChanges) -> None:
        self._project = project
        self._editor = project.workspace.editor

    async def change(
        self, path: Path, now: Version | None, wanted: Version, target: Target, *, may_load: bool
    ) -> tuple[Version | None, Version]:
        """Returns the file just before and just after. `may_load` lets the editor load a file that is not open."""
        if wanted.kind == "folder":  # which the return of a file in it may have made
            await asyncio.to_thread(versions.write, path, wanted)
            return now, wanted
        if now is None or same_content(now, wanted) or not self._editor_carries(path, now, wanted, may_load):
            await self._require_unchanged(path, now)
            if now is None and is_text(wanted) and await self._editor.expect_file(path):
                await self._put_back_under_buffer(path, wanted)
            elif same_content(now, wanted) and wanted.mode is not None:
                await self._set_mode(path, wanted.mode)
            else:
                await self._project.stale_buffers.put_back(path, wanted)
            return now, wanted

        def transform(text: str | None) -> str:
            if text is None:
                raise MiniError("it is gone")
            version = target(replace(now, text=text))
            return version.text if version else ""

        change = await self._project.stale_buffers.edit(path, transform)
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
                    await self._project.stale_buffers.put_back(
                        formatted.path, replace(now, text=formatted.before or "")
                    )

    async def revert_leftover_buffer(self, path: Path, last: str, restored: str) -> None:
        """Helix keeps a deleted file's buffer. If that has its `last` text, a save would bring mini's edits back."""
        buffer = self._editor.buffers.get(path)
        if buffer and buffer.text == last and last not in (restored, buffer.clean):
            await self._project.editing.edit(path, lambda text: restored if text == last else text or "")

    async def remove(self, path: Path, now: Version, *, may_load: bool) -> None:
        with suppress(MiniError):  # an editor refuses to delete a file that is newer than its buffer
            await self._project.stale_buffers.reload(path)
        await self._require_unchanged(path, now)
        buffer = self._editor.buffers.get(path)
        if (buffer and now.kind == "bytes") or (is_text(now) and (buffer or may_load)):
            await self._project.delete(path, now)
        else:
            await asyncio.to_thread(versions.write, path, None)

    async def differs(self, path: Path, expected: Version | None) -> bool:
        """Whether the disk has something else than it should."""
        buffer = self._editor.buffers.get(path)
        if expected and buffer and is_text(expected):
            await self._project.workspace.view(path)
            if not self._disk_can_tell(buffer, expected.text):
                return False
        found = await asyncio.to_thread(look, path, {}, expected)
        has_other_text = expected is not None and (found is None or to_lf(found.text) != to_lf(expected.text))
        if has_other_text and buffer and buffer.is_being_typed_in():
            return False  # auto save is writing the next key
        return not versions.identical(found, expected)

    async def _put_back_under_buffer(self, path: Path, wanted: Version) -> None:
        """The buffer has the file's text as it was deleted, and will not be reloaded."""
        buffer = self._editor.buffers[path]
        last, buffer.clean = buffer.text, wanted.text
        await self._project.stale_buffers.put_back(path, wanted)
        await self.revert_leftover_buffer(path, last, wanted.text)

    def _disk_can_tell(self, buffer: Buffer, expected: str) -> bool:
        """Whether an open file should have the text on disk. If not, its edit was confirmed as it landed."""
        has_expected = same(buffer.text, expected)
        if self._project.stale_buffers.lacks_write(buffer.path) and not has_expected:
            return True  # only the disk was changed
        is_saved = buffer.text == buffer.clean
        return is_saved and has_expected and buffer.disk.utf8  # in another encoding, our reading is a guess

    def _editor_carries(self, path: Path, now: Version, wanted: Version, may_load: bool) -> bool:
        """Whether the change is best made as an edit, and not on disk."""
        if not (is_text(now) and is_text(wanted)):
            return False
        buffer = self._editor.buffers.get(path)
        if buffer is None:
            return may_load and is_utf8(now.encoding) and survives_an_editor(now, wanted)

        reloads = self._project.stale_buffers.editor_reloads
        is_saved = buffer.text == buffer.clean
        if self._project.stale_buffers.lacks_write(path):  # only an edit can change a buffer that will not be reloaded
            return is_saved and not reloads and not same(buffer.text, wanted.text)
        if not is_saved or not _can_encode(wanted):
            return True
        if now.encoding != wanted.encoding:
            return False
        is_read_alike = buffer.text == now.text
        if not is_read_alike and not now.encoding.startswith("utf"):
            return False
        if not reloads:
            return is_read_alike or not same(buffer.text, wanted.text)
        return (is_read_alike or is_utf8(now.encoding)) and survives_an_editor(now, wanted)

    async def _set_mode(self, path: Path, mode: int) -> None:
        await asyncio.to_thread(os.chmod, path, mode)
        await self._project.stale_buffers.reload(path)

    async def _require_unchanged(self, path: Path, now: Version | None) -> None:
        unsaved = await self._project.unsaved(path) if now else {}
        if not same_content(await asyncio.to_thread(look, path, unsaved, now), now):
            raise MiniError("it has just changed")


def survives_an_editor(now: Version, wanted: Version) -> bool:
    """Editors keep a file's encoding and line endings whatever an edit says, and some its final newline."""
    is_writable = now.mode is None or bool(now.mode & stat.S_IWUSR)
    layout = _layout(now.text)
    return is_writable and now.encoding == wanted.encoding and layout is not None and layout == _layout(wanted.text)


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
