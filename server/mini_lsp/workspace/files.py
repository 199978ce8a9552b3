"""The one way to read a project's file: its buffer over the disk."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Folders
from mini_lsp.base.paths import inside, real
from mini_lsp.search.tree import Tree
from mini_lsp.text.decoding import is_utf8
from mini_lsp.text.diff import Change
from mini_lsp.workspace.disk import load, stamp_of
from mini_lsp.workspace.editor import Editor
from mini_lsp.workspace.saving import Saving, is_newer_on_disk


@dataclass(frozen=True)
class File:
    text: str | None
    held: str | None
    """What the editor holds: other than `text` only where its buffer is stale."""
    encoding: str
    """Of the file on disk."""
    guess: str | None = None
    """The encoding, where `text` is mini's own guess at the disk's bytes."""

    @property
    def utf8(self) -> bool:
        return is_utf8(self.encoding)


class Workspace:
    def __init__(self, root: Path, editor: Editor, folders: Folders) -> None:
        self.root, self.editor, self.folders = root, editor, folders
        self.tree = Tree(root, folders)
        self.saving = Saving(editor, self.name, self._formatted)
        self.on_format: list[Callable[[Change], Awaitable[None]]] = []
        """Told of what the editor's formatter did as it saved."""
        self.written: dict[Path, int] = {}
        """A hash of the last text that mini sent to the editor, for each file."""

    def resolve(self, name: str) -> Path:
        """Absolute, with links left as they are, and with accents encoded as in the file's own name."""
        if "\0" in name or re.search("[\ud800-\udc7f\udd00-\udfff]", name):
            raise MiniError(f"{name!a} is not a possible path.")
        path = self.root / os.path.expanduser(name)
        if not name.isascii():
            path = self._as_stored(path)
        if ".." in path.parts[:-1]:  # which leads out of a link's target, not out of the link
            return real(path.parent) / path.name
        if path.name == "..":
            return real(path)
        return path

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    async def read(self, path: Path) -> str | None:
        """None where there is no such file."""
        return (await self.view(real(path))).text

    def fingerprint(self, path: Path) -> object:
        """Changes when the text at this real path may have."""
        buffer = self.editor.buffers.get(path)
        return stamp_of(path), buffer.text if buffer else None

    async def is_in_conflict(self, path: Path) -> bool:
        """Whether the file has changed on disk under unsaved text."""
        buffer = self.editor.buffers.get(path)
        if buffer is None or buffer.text == buffer.clean:
            return False
        try:
            return await is_newer_on_disk(buffer)
        except MiniError:  # it is no longer text
            return True

    async def unsaved(self, only: Path | None = None) -> dict[Path, str]:
        """The text of each buffer that has unsaved changes, or of one only."""
        texts = {}
        for path in [only] if only else list(self.editor.buffers):
            buffer = self.editor.buffers.get(path)
            if buffer is None or buffer.text == buffer.clean:
                continue
            with suppress(MiniError):
                text = (await self.view(path)).text  # which may find that it has been saved
                if text is not None and text != buffer.clean:
                    texts[path] = text
        return texts

    def decoded_by_editor(self) -> dict[Path, str]:
        """The open files whose text on disk would be a guess."""
        return {
            path: buffer.text
            for path, buffer in self.editor.buffers.items()
            if not buffer.disk.utf8 and stamp_of(path) == buffer.disk.stamp
        }

    def came_from_editor(self, path: Path) -> bool:
        """Whether the file on disk is what the user or mini put in the editor. Blocks."""
        try:
            text = load(path).text
        except MiniError:
            return False
        if text is None or os.path.islink(path):
            return False
        buffer = self.editor.buffers.get(path)
        if buffer and buffer.saved_at == stamp_of(path):
            return True
        if path not in self.written:
            return False
        return text == "" or hash(text) == self.written[path]  # a file that mini made is empty until it is saved

    async def view(self, path: Path) -> File:
        """The file at this real path. Its buffer counts, unless that has no unsaved text and the disk is newer."""
        buffer = self.editor.buffers.get(path)
        if buffer and buffer.clean is not None and stamp_of(path) == buffer.disk.stamp:
            return File(buffer.text, buffer.text, buffer.disk.encoding)
        disk = await asyncio.to_thread(load, path)
        if buffer and buffer.text == buffer.clean and buffer.is_being_typed_in() and not disk.text:
            # Auto save may be writing a key that the editor has yet to report.
            if not await is_newer_on_disk(buffer):
                return File(buffer.text, buffer.text, buffer.disk.encoding)
            disk = await asyncio.to_thread(load, path)
        guess = None if disk.utf8 else disk.encoding
        buffer = self.editor.buffers.get(path)
        if buffer and not buffer.verified and disk.stamp != buffer.disk.stamp:
            del self.editor.buffers[path]  # it was saved, perhaps with more than we sent
        elif buffer:
            has_changed_on_disk = buffer.compare(disk)
            if has_changed_on_disk and buffer.text == buffer.clean:
                return File(disk.text, buffer.text, disk.encoding, guess)
            return File(buffer.text, buffer.text, disk.encoding)
        return File(disk.text, disk.text, disk.encoding, guess)

    def _as_stored(self, path: Path) -> Path:
        """An accent is one character or two (NFC or NFD), and a model cannot see which."""
        stored = Path(path.anchor)
        for part in path.parts[1:]:
            names = [] if part.isascii() else self._names_in(stored)
            if part not in names:
                part = next((name for name in names if normalize("NFC", name) == normalize("NFC", part)), part)
            stored /= part
        return stored

    def _names_in(self, folder: Path) -> list[str]:
        """With those that only the editor has yet."""
        listing, folder = self.folders.list(str(folder)), real(folder)
        depth = len(folder.parts)
        unsaved = [path.parts[depth] for path in self.editor.buffers if inside(path.parent, folder)]
        return [*listing.files, *listing.folders, *listing.links, *unsaved]

    async def _formatted(self, change: Change) -> None:
        for listener in self.on_format:
            await listener(change)
