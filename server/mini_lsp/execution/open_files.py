"""The layer of open files. A command sees each as the editor had it when the command began.

Saved files are there too. The user may save one at any moment, and a merge needs the very text that the command read.
"""

import asyncio
import os
import shutil
import stat
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.base.paths import inside, real
from mini_lsp.changes.versions import Version, lstat, status_of
from mini_lsp.execution.caches import forget_bytecode
from mini_lsp.execution.layers import Layers
from mini_lsp.policy.access import Access
from mini_lsp.text.decoding import encode
from mini_lsp.text.lines import same
from mini_lsp.workspace.disk import SIZE_LIMIT, stamp_of
from mini_lsp.workspace.files import Workspace

NEW_FILE = 0o644
NEW_FOLDER = 0o755


@dataclass(frozen=True)
class OpenFile:
    on_disk: Stamp | None
    typed: str | None = None
    """Its buffer's text, if that is unsaved."""
    clean: str | None = None
    """With that, the file's text as the editor decoded it."""
    encoding: str = "utf-8"
    is_touched: bool = False
    """Commands must take it for newer than its time on disk."""


class OpenFiles:
    def __init__(self, workspace: Workspace, layers: Layers) -> None:
        self._workspace = workspace
        self._layers = layers
        self._files: dict[str, OpenFile] = {}
        self._access: Access | None = None
        self.unsaved: dict[str, Version] = {}
        """The unsaved texts in the layer, by name."""
        self.left_out: set[str] = set()
        """The names of those that a command cannot be shown."""

    async def refresh(self, access: Access, touched: Container[str]) -> None:
        """Only what has changed is written again, so that the other files keep their times, and builds skip them."""
        wanted = await self._wanted(touched)
        is_outdated = wanted != self._files or self.left_out or access is not self._access
        if is_outdated and await asyncio.to_thread(self._write_all, wanted, access):
            await asyncio.to_thread(self._write_all, await self._wanted(touched), access)
        if self._files:
            self._mirror_folders()

    def changed_on_disk(self) -> dict[str, bytes]:
        """The files that have been written since they were copied, each as commands see it. Blocks."""
        found = {}
        for name, file in self._files.items():
            if file.typed is None and stamp_of(self._layers.root / name) != file.on_disk:
                with suppress(OSError):
                    found[name] = (self._layers.open / name).read_bytes()
        return found

    async def _wanted(self, touched: Container[str]) -> dict[str, OpenFile]:
        workspace = self._workspace
        unsaved = await workspace.unsaved()
        wanted = {}
        for path, buffer in list(workspace.editor.buffers.items()):
            if not inside(path, workspace.root):
                continue
            name = workspace.name(path)
            # Auto save may be writing it, and Neovim and Helix do that by way of a rename.
            may_be_mid_save = buffer.is_being_typed_in()
            if may_be_mid_save and path not in unsaved:
                with suppress(MiniError):
                    unsaved[path] = (await workspace.view(path)).text or buffer.text
            status = lstat(path)
            if status is None:
                is_deleted = buffer.disk.stamp is not None and not may_be_mid_save
                if unsaved.get(path, "").strip() and not is_deleted:
                    wanted[name] = OpenFile(None, unsaved[path], None, buffer.disk.encoding)
            elif stat.S_ISREG(status.st_mode) and path in unsaved:
                wanted[name] = OpenFile(stamp(status), unsaved[path], buffer.clean, buffer.disk.encoding)
            elif stat.S_ISREG(status.st_mode) and status.st_size <= SIZE_LIMIT:
                wanted[name] = OpenFile(stamp(status), is_touched=name in touched)
        return wanted

    def _write_all(self, wanted: dict[str, OpenFile], access: Access) -> bool:
        """Says whether a save came in the way of a copy."""
        is_spoiled = False
        for folder, names, _ in self._layers.open.walk():  # they have the modes of ROOT's, which may be read-only
            for name in names:
                (folder / name).chmod(stat.S_IRWXU)
        has_new_rules, self._access = access is not self._access, access
        for name, file in list(self._files.items()):
            is_ruled_out = has_new_rules and access.read(self._layers.root / name).kind != "allow"
            if wanted.get(name) != file or name in self.left_out or is_ruled_out:
                self._remove(name)
        for name, file in wanted.items():
            if name in self._files:
                continue
            self._files[name] = file
            is_written = False
            with suppress(MiniError, OSError):
                is_written = access.read(self._layers.root / name).kind == "allow" and self._write(name, file)
            if not is_written:
                self._remove(name)
                self._files[name] = file
                if file.typed is not None:
                    self.left_out.add(name)
                is_spoiled |= stamp_of(self._layers.root / name) != file.on_disk
        return is_spoiled

    def _write(self, name: str, file: OpenFile) -> bool:
        source, copy = self._layers.root / name, self._layers.open / name
        status = status_of(source)
        if real(source.parent) != source.parent:
            return False  # a link has taken the place of its folder
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.typed is None:
            (shutil.copy if file.is_touched else shutil.copy2)(source, copy)
            return stamp(os.lstat(source)) == file.on_disk  # else the copy may have half of a save
        mode = stat.S_IMODE(status.st_mode) if status else NEW_FILE
        version = Version("text", file.typed, mode=mode, encoding=_encoding(source, file))
        copy.write_bytes(version.to_bytes())
        copy.chmod(mode)
        self.unsaved[name] = version
        forget_bytecode(self._layers.upper / name)
        return True

    def _remove(self, name: str) -> None:
        self._files.pop(name, None)
        if self.unsaved.pop(name, None):
            forget_bytecode(self._layers.upper / name)
        self.left_out.discard(name)
        with suppress(OSError):
            (self._layers.open / name).unlink()
        with suppress(OSError):  # at the first folder that has other files
            for folder in Path(name).parents[:-1]:
                (self._layers.open / folder).rmdir()

    def _mirror_folders(self) -> None:
        """A folder in this layer gives its mode to the one that a command sees."""
        folders = {str(folder) for name in self._files for folder in Path(name).parents[:-1]}
        for name in sorted(folders, reverse=True):
            mine, theirs = lstat(f"{self._layers.open}/{name}"), lstat(f"{self._layers.root}/{name}")
            mode = stat.S_IMODE(theirs.st_mode) if theirs else NEW_FOLDER
            if mine and stat.S_IMODE(mine.st_mode) != mode:
                os.chmod(self._layers.open / name, mode)


def _encoding(path: Path, file: OpenFile) -> str:
    """The one that the editor would save it in. LSP does not say, but it must turn the saved text into the file."""
    if file.encoding.startswith("utf") or file.clean is None:
        return file.encoding
    on_disk = path.read_bytes().decode("latin-1")
    for encoding in (file.encoding, "latin-1"):  # Neovim reads every legacy file as the second
        with suppress(MiniError):
            if same(encode(file.clean, encoding).decode("latin-1"), on_disk):
                return encoding
    raise MiniError("its encoding is unknown")
