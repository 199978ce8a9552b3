"""Finds out what a command changed, from a private copy of the project's files. git is not involved."""

import asyncio
import os
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mini_lsp.events import Notice
from mini_lsp.folders import SETTLED_NS, Stamp, settled, stamp
from mini_lsp.safety.paths import is_secret
from mini_lsp.workspace.diff import Change
from mini_lsp.workspace.disk import branch
from mini_lsp.workspace.editor import Editor
from mini_lsp.workspace.tree import Tree

MAX_FILES = 50_000
MAX_FILE_BYTES = 4 * 2**20
MAX_BYTES = 512 * 2**20
BRIEF = 0.5
"""Seconds. What changes during a longer command that does not name the file could be anyone's work."""


@dataclass(frozen=True, slots=True)
class Copy:
    stamp: Stamp
    settled: bool
    offset: int = 0
    size: int | None = None
    """None for a file that is not copied: large, secret or not UTF-8 text."""


class Snapshots:
    def __init__(
        self, root: Path, tree: Tree, editor: Editor, found: Callable[[Change, str, bool], Awaitable[None]]
    ) -> None:
        self._root, self._tree, self._editor, self._found = root, tree, editor, found
        self._copies: dict[str, Copy] = {}
        self._pack: IO[bytes] | None = None
        self._scanning: asyncio.Task[object] | None = None
        self._recording: asyncio.Task[None] | None = None
        self._off = Path.home().resolve().is_relative_to(root)
        self._untold = "the project is a home folder" if self._off else ""

    def prepare(self) -> None:
        """Take the first, slow copy now, while the model thinks."""
        if not self._off and self._scanning is None:
            self._scanning = asyncio.create_task(asyncio.to_thread(self._scan))

    @asynccontextmanager
    async def watching(self, command: str, *, enabled: bool) -> AsyncIterator[None]:
        """Records what changes meanwhile. The look afterwards does not hold up the command's result."""
        if not enabled:
            yield
            return
        await self.recorded()
        await self._rescan()
        if self._untold:
            self._editor.emit(Notice(f"Revert will not cover what commands change: {self._untold}.", "warning"))
            self._untold = ""
        saves: dict[Path, str] = {}
        self._editor.on_save.append(saves.__setitem__)
        on_branch, started = branch(self._root), time.time_ns()
        try:
            yield
        finally:
            self._recording = asyncio.create_task(self._record(command, on_branch, started, time.time_ns(), saves))

    async def recorded(self) -> None:
        if self._recording:
            await asyncio.shield(self._recording)

    async def _rescan(self) -> list[tuple[str, Copy | None, Copy | None]]:
        if self._scanning:
            await asyncio.shield(self._scanning)
        self._scanning = scanning = asyncio.create_task(asyncio.to_thread(self._scan))
        return await asyncio.shield(scanning)

    async def _record(self, command: str, on_branch: str, started: int, ended: int, saves: dict[Path, str]) -> None:
        found, lost = await self._rescan(), []
        self._editor.on_save.remove(saves.__setitem__)
        gone = {(old.stamp[0], old.stamp[3]) for _, old, new in found if old and not new}
        rules_changed = any(name.rpartition("/")[2] == ".gitignore" for name, _, _ in found)
        for name, old, new in found:
            path = self._root / name
            if any(copy and copy.size is None for copy in (old, new)):
                lost += [name] if old else []
                continue
            # A file that is new here but older than the command, and not one that it moved, was ignored until now.
            if new and not old and new.stamp[0] < started - SETTLED_NS and (new.stamp[0], new.stamp[3]) not in gone:
                continue
            before, after = await asyncio.to_thread(lambda *copies: list(map(self._text, copies)), old, new)
            if after != (before := saves.get(path, before)):
                slow = ended - started > BRIEF * 1e9 and path.name not in command
                late = bool(new and new.stamp[1] > ended)
                unsure = slow or late or (rules_changed and not old and path.name != ".gitignore")
                await self._found(Change(path, before, after), on_branch, unsure)
        if lost:
            names = ", ".join(lost[:10]) + f" and {len(lost) - 10} more" * (len(lost) > 10)
            self._editor.emit(Notice(f"Revert cannot restore {names}: large, secret or not UTF-8 text.", "warning"))

    def _scan(self) -> list[tuple[str, Copy | None, Copy | None]]:
        """Brings the copies up to date, and lists the files that differ."""
        if self._off:
            return []
        try:
            names = self._tree.files(MAX_FILES)
            if len(names) > MAX_FILES:
                raise OSError(f"the project has over {MAX_FILES:,} files")
            # A file that has become ignored is still followed: it is not gone.
            looked = ((name, self._copies.get(name)) for name in self._copies.keys() | names)
            changed = [(name, old, new) for name, old in looked if (new := self._copy(name, old)) is not old]
        except OSError as error:
            self._off, self._untold = True, str(error)
            return []
        for name, _, new in changed:
            self._copies.pop(name) if new is None else self._copies.update({name: new})
        return changed

    def _copy(self, name: str, old: Copy | None) -> Copy | None:
        path = f"{self._root}/{name}"
        try:
            status = os.lstat(path)
        except OSError:
            return None
        if old and old.settled and old.stamp == stamp(status):
            return old
        is_settled, text = settled(status), None
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES and not is_secret(Path(path)):
            with suppress(OSError, UnicodeDecodeError):
                text = Path(path).read_bytes().decode("utf-8-sig")
        if text is None or "\0" in text:
            return Copy(stamp(status), True)
        if old and old.size is not None and text == self._text(old):
            return Copy(stamp(status), is_settled, old.offset, old.size)
        self._pack = self._pack or tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the server)
        if (offset := self._pack.seek(0, os.SEEK_END)) > MAX_BYTES:
            raise OSError(f"the project has over {MAX_BYTES // 2**20} MiB of text")
        return Copy(stamp(status), is_settled, offset, self._pack.write(text.encode()))

    def _text(self, copy: Copy | None) -> str | None:
        if copy is None or self._pack is None:
            return None
        self._pack.seek(copy.offset)
        return self._pack.read(copy.size or 0).decode()
