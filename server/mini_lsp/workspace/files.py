"""The one way to read a project's file, and the one way to change it."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mini_lsp import events
from mini_lsp.errors import MiniError
from mini_lsp.folders import Folders
from mini_lsp.offload import compute
from mini_lsp.safety.paths import real
from mini_lsp.text import same
from mini_lsp.workspace.diff import Change, merge
from mini_lsp.workspace.disk import NotText, branch, load, stamp_of
from mini_lsp.workspace.editor import Editor, NotApplied, Outdated
from mini_lsp.workspace.journal import Journal
from mini_lsp.workspace.saving import Saving
from mini_lsp.workspace.snapshots import Snapshots
from mini_lsp.workspace.tree import Tree

ATTEMPTS = 12
"""An edit is computed again whenever the user's typing got to the editor first."""

Transform = Callable[[str | None], str]
"""From a file's text as it is now, or None for no file, to its new text. It may be called again on newer text."""
T = TypeVar("T")


@dataclass(frozen=True)
class File:
    text: str | None
    held: str | None
    """What the editor holds: other than `text` only where its buffer is stale."""
    utf8: bool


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
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._in_flight: set[asyncio.Task[Any]] = set()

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
        return (await self._view(real(path))).text

    def mark(self, path: Path) -> object:
        """Changes when the text at this real path may have."""
        buffer = self.editor.buffers.get(path)
        return stamp_of(path), buffer and buffer.text

    async def is_conflicted(self, path: Path) -> bool:
        """Whether the file has changed on disk under unsaved text."""
        await self._view(path)
        buffer = self.editor.buffers.get(path)
        return buffer is not None and buffer.text != buffer.clean and buffer.disk.stamp != stamp_of(path)

    async def unsaved(self) -> dict[Path, str]:
        texts = {}
        for path, buffer in list(self.editor.buffers.items()):
            if buffer.text != buffer.clean:
                with suppress(MiniError):
                    if (text := (await self._view(path)).text) is not None and text != buffer.clean:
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
                changes.append(await self._edit(self._inside(real(path)), transform, record))
            except MiniError as error:
                done = ", ".join(self.name(change.path) for change in changes)
                raise MiniError(f"{self.name(path)}: {error} Already changed: {done}.") if done else error from None
        return changes

    async def preview(self, transforms: Mapping[Path, Transform]) -> list[Change]:
        return [(await self._plan(real(path), transform))[0] for path, transform in transforms.items()]

    async def move(self, path: Path, to: Path, *, record: bool = True) -> None:
        await self.snapshots.recorded()
        path, to = self.removable(path), self._inside(real(to.parent) / to.name)
        if (os.path.lexists(to) and not _respelled(path, to)) or await self._has_text(to):
            raise MiniError(f"{self.name(to)} already exists. Delete it first, or choose another name.")
        try:
            text = await self.read(path) or ""
        except NotText:
            text = ""
        await self._finish(self._move(path, to, text, record))

    async def delete(self, path: Path, expected: str | None, *, record: bool = True) -> None:
        """No editor undoes a delete, so it needs the text that was agreed to go, and records that first."""
        await self.snapshots.recorded()
        path = self.removable(path)
        file = await self._view(path)
        if not file.utf8:
            raise MiniError(f"{self.name(path)} is not UTF-8, so revert could not restore it. Use bash.")
        if file.text != expected:
            raise MiniError(f"{self.name(path)} has just changed, so it was not deleted.")
        await self._finish(self._delete(Change(path, expected, None), file.held, record))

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
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=1)
        await self.snapshots.recorded()

    async def _view(self, path: Path) -> File:
        buffer = self.editor.buffers.get(path)
        if buffer and stamp_of(path) == buffer.disk.stamp:
            return File(buffer.text, buffer.text, buffer.disk.utf8)
        disk = await asyncio.to_thread(load, path)
        buffer = self.editor.buffers.get(path)
        if buffer and not buffer.verified and disk.stamp != buffer.disk.stamp:
            del self.editor.buffers[path]  # it was saved, perhaps with more than we sent
        elif buffer:
            stale = buffer.compare(disk) and buffer.text == buffer.clean
            return File(disk.text if stale else buffer.text, buffer.text, disk.utf8)
        return File(disk.text, disk.text, disk.utf8)

    async def _plan(self, path: Path, transform: Transform) -> tuple[Change, File]:
        file = await self._view(path)
        if file.text != file.held and "reload" in self.editor.features:
            await self.editor.request("reload", {"uris": [self.editor.uri(path)]})
            file = await self._view(path)
        is_open = path in self.editor.buffers

        def transformed() -> str:
            if harm := _harm(file, is_open, self.editor.keeps_mixed_endings):
                raise MiniError(f"{self.name(path)} was not changed: {harm}.")
            return transform(file.text).encode(errors="replace").decode()

        return Change(path, file.text, await compute(len(file.text or ""), transformed)), file

    async def _edit(self, path: Path, transform: Transform, record: bool) -> Change:
        async with self._locks[path]:
            for attempt in range(ATTEMPTS):
                await self.editor.ready(path)
                with suppress(Outdated):
                    return await self._finish(self._send(*await self._plan(path, transform), record))
                await asyncio.sleep(0.002 * attempt)
        raise Outdated

    async def _send(self, change: Change, file: File, record: bool) -> Change:
        if change.before == change.after:
            return change
        path, new = change.path, change.after or ""
        if change.before is not None and file.held == new:
            raise MiniError(f"The editor shows {self.name(path)} as it was before it changed on disk. Reload it first.")
        restore = await self._record(change, record)
        self._written[path] = hash(new)
        try:
            landed = await self.editor.edit(path, file.held or "", new, create=change.before is None)
        except NotApplied as error:
            restore()
            if isinstance(error, Outdated) and error.misplaced:
                await self._repair(path, *error.misplaced)
            raise
        except MiniError:
            self.saving.expect(path)  # it may yet arrive
            raise
        if landed != new:
            await self._record(Change(path, new, landed), record)
        self.saving.landed(path, None if change.before is None else file.held, landed)
        self._announce(path)
        return Change(path, change.before, landed)

    async def _repair(self, path: Path, intact: str, spoiled: str) -> None:
        """An edit with no version fell on other text than it was made for. Bring that text back."""
        for _ in range(ATTEMPTS):
            now = (await self._view(path)).held or ""
            mended = intact if same(now, spoiled) else merge(spoiled, intact, now, keep_both=True)[0]
            try:
                await self.editor.edit(path, now, mended, create=False)
                return
            except Outdated as outdated:
                if outdated.misplaced:
                    break
        raise MiniError(f"An edit fell on the wrong lines of {self.name(path)}. Ask the user to undo it.")

    async def _move(self, path: Path, to: Path, text: str, record: bool) -> None:
        self._written[to] = hash(text)
        await self.editor.move(path, to)
        if not os.path.lexists(to):
            raise MiniError(f"The editor did not move {self.name(path)}.")
        if record and self.journal:
            await asyncio.to_thread(self.journal.record_move, path, to, text, branch(self.root))
        self.saving.moved(path, to)
        self._announce(path, to)

    async def _delete(self, change: Change, held: str | None, record: bool) -> None:
        restore = await self._record(change, record)
        try:
            # Nothing waits between this look and the request, which names the version that was looked at.
            if (buffer := self.editor.buffers.get(change.path)) and buffer.text not in (change.before, held):
                raise NotApplied(f"{self.name(change.path)} has just changed, so it was not deleted.")
            await self.editor.delete(change.path)
            if os.path.lexists(change.path):
                raise NotApplied(f"The editor did not delete {self.name(change.path)}.")
        except NotApplied:
            restore()
            raise
        self.saving.moved(change.path, None)
        self._announce(change.path)

    async def _record(self, change: Change, record: bool) -> Callable[[], None]:
        """Before the change, so that no crash can come between them. Returns the way to take the record back."""
        if not (record and (journal := self.journal)):
            return lambda: None
        earlier = await asyncio.to_thread(lambda: journal.record(change, branch(self.root)))
        return lambda: journal.put(change.path, earlier)

    async def _formatted(self, change: Change) -> None:
        if self.journal:
            await asyncio.to_thread(self.journal.record_layout, change)

    async def _found(self, change: Change, on_branch: str, unsure: bool) -> None:
        if self.journal:
            await asyncio.to_thread(self.journal.record, change, on_branch, unsure=unsure)
        self._announce(change.path)

    async def _finish(self, work: Coroutine[Any, Any, T]) -> T:
        """What was sent to the editor happens even if the task is cancelled, so it is followed to its end."""
        task = asyncio.create_task(work)
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # nobody may be left to hear of it
        return await asyncio.shield(task)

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


def _harm(file: File, is_open: bool, keeps_mixed_endings: bool) -> str:
    """How an editor would damage this file's bytes, if it would."""
    text = file.held or ""
    if not file.utf8 and (not is_open or "\ufffd" in text):
        return "it is not UTF-8, and saving would corrupt it. Ask the user to open it in its encoding, or to convert it"
    if "\r" in text:
        pairs = text.count("\r\n")
        if text.count("\r") > pairs:
            return "it has a carriage return with no line feed, and editors disagree on its lines"
        if text.count("\n") > pairs and not keeps_mixed_endings:
            return "it mixes CRLF and LF line endings, and this editor would rewrite them all"
    return ""
