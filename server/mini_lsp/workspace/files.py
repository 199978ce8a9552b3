"""The one way to read a project's file, and the one way to change it."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mini_lsp import events
from mini_lsp.errors import MiniError
from mini_lsp.folders import Folders
from mini_lsp.safety.paths import real
from mini_lsp.workspace.diff import Change
from mini_lsp.workspace.disk import NotText, branch, load, stamp_of
from mini_lsp.workspace.editor import Editor, NotApplied
from mini_lsp.workspace.journal import Journal
from mini_lsp.workspace.saving import Saving
from mini_lsp.workspace.snapshots import Snapshots
from mini_lsp.workspace.tree import Tree

Transform = Callable[[str | None], str]
"""From a file's text as it is now, or None for no file, to its new text. It may be called again on newer text."""


@dataclass(frozen=True)
class File:
    text: str | None
    held: str | None
    """What the editor holds: other than `text` only where its buffer is stale."""
    encoding: str
    """Of the file on disk."""

    @property
    def utf8(self) -> bool:
        return self.encoding.startswith("utf-8")


class Workspace:
    def __init__(self, root: Path, editor: Editor, folders: Folders) -> None:
        self.root, self.editor, self.folders = root, editor, folders
        self.tree = Tree(root, folders)
        self.saving = Saving(editor, self.name, self._formatted)
        self.snapshots = Snapshots(root, self.tree, editor, self._found)
        self.journal: Journal | None = None
        """That of the conversation in use."""
        self.changed: set[Path] = set()
        self._written: dict[Path, int] = {}
        from mini_lsp.workspace.editing import Editing

        self.editing = Editing(self)

    def resolve(self, name: str) -> Path:
        """Absolute, with links left as they are."""
        if "\0" in name or re.search("[\ud800-\udc7f\udd00-\udfff]", name):
            raise MiniError(f"{name!a} is not a possible path.")
        path = self.root / os.path.expanduser(name)
        return real(path.parent) / path.name if ".." in path.parts[:-1] else real(path) if path.name == ".." else path

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    async def read(self, path: Path) -> str | None:
        """None where there is no such file."""
        return (await self.view(real(path))).text

    def mark(self, path: Path) -> object:
        """Changes when the text at this real path may have."""
        buffer = self.editor.buffers.get(path)
        return stamp_of(path), buffer and buffer.text

    async def is_conflicted(self, path: Path) -> bool:
        """Whether the file has changed on disk under unsaved text."""
        await self.view(path)
        buffer = self.editor.buffers.get(path)
        return buffer is not None and buffer.text != buffer.clean and buffer.disk.stamp != stamp_of(path)

    async def unsaved(self) -> dict[Path, str]:
        texts = {}
        for path, buffer in list(self.editor.buffers.items()):
            if buffer.text != buffer.clean:
                with suppress(MiniError):
                    if (text := (await self.view(path)).text) is not None and text != buffer.clean:
                        texts[path] = text
        return texts

    async def apply(self, transforms: Mapping[Path, Transform], *, record: bool = True) -> list[Change]:
        """Change files through the editor, each in one undo step. If a transform fails, none is applied."""
        await self.snapshots.recorded()
        if len(transforms) > 1:
            await self.preview(transforms)
        changes: list[Change] = []
        for path, transform in transforms.items():
            try:
                change = await self.editing.edit(self._inside(real(path)), transform, partial(self._record, record))
                changes.append(change)
                if change.before != change.after:
                    self._announce(change.path)
            except MiniError as error:
                done = ", ".join(self.name(change.path) for change in changes)
                raise MiniError(f"{self.name(path)}: {error} Already changed: {done}.") if done else error from None
        return changes

    async def preview(self, transforms: Mapping[Path, Transform]) -> list[Change]:
        return [await self.editing.preview(real(path), transform) for path, transform in transforms.items()]

    async def move(self, path: Path, to: Path, *, record: bool = True) -> None:
        await self.snapshots.recorded()
        path, to = self.removable(path), self._inside(real(to.parent) / to.name)
        if (os.path.lexists(to) and not _respelled(path, to)) or await self._has_text(to):
            raise MiniError(f"{self.name(to)} already exists. Delete it first, or choose another name.")
        try:
            text = await self.read(path) or ""
        except NotText:
            text = ""
        await self.editing.finish(self._move(path, to, text, record))

    async def delete(self, path: Path, expected: str | None, *, record: bool = True) -> None:
        """No editor undoes a delete, so it needs the text that was agreed to go, and records that first."""
        await self.snapshots.recorded()
        path = self.removable(path)
        file = await self.view(path)
        if not file.utf8:
            raise MiniError(f"{self.name(path)} is not UTF-8, so revert could not restore it. Use bash.")
        if file.text != expected:
            raise MiniError(f"{self.name(path)} has just changed, so it was not deleted.")
        await self.editing.finish(self._delete(Change(path, expected, None), file, record))

    def came_from_editor(self, path: Path) -> bool:
        """Whether the file on disk is what the user or mini put in the editor. Blocks."""
        with suppress(MiniError):
            if (text := load(path).text) is not None and not os.path.islink(path):
                buffer = self.editor.buffers.get(path)
                saved_by_user = buffer is not None and buffer.saved_at == stamp_of(path)
                return saved_by_user or hash(text) == self._written.get(path) or (path in self._written and not text)
        return False

    async def settle(self) -> None:
        """Let what is under way arrive, as it may after a cancellation."""
        await self.editing.settle()
        await self.snapshots.recorded()

    async def view(self, path: Path) -> File:
        buffer = self.editor.buffers.get(path)
        if buffer and stamp_of(path) == buffer.disk.stamp:
            return File(buffer.text, buffer.text, buffer.disk.encoding)
        disk = await asyncio.to_thread(load, path)
        buffer = self.editor.buffers.get(path)
        if buffer and not buffer.verified and disk.stamp != buffer.disk.stamp:
            del self.editor.buffers[path]  # it was saved, perhaps with more than we sent
        elif buffer:
            stale = buffer.compare(disk) and buffer.text == buffer.clean
            return File(disk.text if stale else buffer.text, buffer.text, disk.encoding)
        return File(disk.text, disk.text, disk.encoding)

    async def _move(self, path: Path, to: Path, text: str, record: bool) -> None:
        self._written[to] = hash(text)
        await self.editing.move(path, to)
        if record and self.journal:
            await asyncio.to_thread(self.journal.record_move, path, to, text, branch(self.root))
        self._announce(path, to)

    async def _delete(self, change: Change, file: File, record: bool) -> None:
        withdraw = await self._record(record, change)
        try:
            await self.editing.delete(change.path, file)
        except NotApplied:
            await withdraw()
            raise
        self._announce(change.path)

    async def _record(self, record: bool, change: Change) -> Callable[[], Awaitable[None]]:
        """Before the change, so that no crash can come between them. Returns the way to take the record back."""
        self._written[change.path] = hash(change.after)
        if not (record and (journal := self.journal)):
            return lambda: asyncio.sleep(0)
        earlier = await asyncio.to_thread(lambda: journal.record(change, branch(self.root)))
        return lambda: asyncio.to_thread(journal.put, change.path, earlier)

    async def _formatted(self, change: Change) -> None:
        if self.journal:
            await asyncio.to_thread(self.journal.record_layout, change)

    async def _found(self, change: Change, on_branch: str, unsure: bool) -> None:
        if self.journal:
            await asyncio.to_thread(self.journal.record, change, on_branch, unsure=unsure)
        self._announce(change.path)

    def _announce(self, *paths: Path) -> None:
        self.changed.update(paths)
        self.editor.emit(events.Changes())

    def _inside(self, path: Path) -> Path:
        if not path.is_relative_to(self.root):
            raise MiniError(f"{path} is outside the project, where mini writes nothing.")
        return path

    def removable(self, path: Path) -> Path:
        if os.path.islink(path) or os.path.isdir(path):
            raise MiniError(f"{self.name(path)} is a folder or a link. Use bash for those.")
        if not os.path.lexists(path):
            raise MiniError(f"There is no file {self.name(path)} on disk.")
        return self._inside(real(path))

    async def _has_text(self, path: Path) -> bool:
        return path in self.editor.buffers and bool((await self.read(path) or "").strip())


def _respelled(path: Path, to: Path) -> bool:
    """Whether only the letter case differs, on a disk that ignores it."""
    return path != to and str(path).casefold() == str(to).casefold() and os.path.samefile(path, to)
