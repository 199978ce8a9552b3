"""The texts that commands saw, and that the disk does not have yet.

Build tools go by times. Output made from a text that is then discarded is newer than the file, and would pass for
fresh. In mini's caches it is made old. On disk nobody can tell output from source, so there the file is touched.
"""

import asyncio
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import digest, write_private
from mini_lsp.execution.layers import Layers
from mini_lsp.execution.upper import Upper
from mini_lsp.workspace.files import Workspace


class Draft(NamedTuple):
    digest: str
    since: int
    """When the first command began that saw a draft of this file."""
    built: int = 0
    """When such a command last put files on disk."""


class Drafts:
    def __init__(self, layers: Layers, upper: Upper) -> None:
        self._root, self._file, self._upper = layers.root, layers.folder / "drafts.json", upper
        self._open: dict[str, Draft] = {}
        self.to_touch: set[str] = set()
        with suppress(OSError, ValueError):
            drafts, to_touch = json.loads(self._file.read_bytes())
            self._open, self.to_touch = {name: Draft(*each) for name, each in drafts.items()}, set(to_touch)

    @property
    def is_empty(self) -> bool:
        return not self._open and not self.to_touch

    def note(self, contents: Mapping[str, bytes], since: int, built: int = 0) -> None:
        """A command that began at `since` saw these. With `built`, it has put files on disk."""
        drafts = self._open | {
            name: self._open.get(name, Draft("", since))._replace(digest=digest(data))
            for name, data in contents.items()
        }
        if built:
            drafts = {name: each._replace(built=built) for name, each in drafts.items()}
        if drafts != self._open:
            self._open = drafts
            self._save()

    async def catch_up(self, workspace: Workspace) -> None:
        """To an editor that cannot reload, a new time is a conflict. There the touch waits until the file is closed."""
        root, editor = self._root, workspace.editor
        saved = {name for name in (*self._open, *self.to_touch) if not await workspace.unsaved(root / name)}
        if ended := saved.intersection(self._open):
            await asyncio.to_thread(self._end, ended)
        reloads = "reload" in editor.features
        if due := [name for name in self.to_touch & saved if reloads or root / name not in editor.buffers]:
            await asyncio.to_thread(self._touch, due)
            if uris := [editor.uri(root / name) for name in due if root / name in editor.buffers]:
                with suppress(MiniError):
                    await editor.request("reload", {"uris": uris})

    def close(self) -> None:
        """Whatever is unsaved now may never be saved."""
        if not self.is_empty:
            self._end(list(self._open))
            self._touch(self.to_touch)

    def _end(self, names: Iterable[str]) -> None:
        """These have been saved or discarded."""
        for name in names:
            draft, path = self._open.pop(name), self._root / name
            with suppress(OSError):
                if path.is_file() and digest(path.read_bytes()) == draft.digest:
                    continue
                modified = path.stat().st_mtime_ns if path.is_file() else 0
                if draft.built >= max(modified, 1):
                    self.to_touch.add(name)
                self._upper.backdate(max(draft.since, modified))
        self._save()

    def _touch(self, names: Iterable[str]) -> None:
        """For a file that was never saved, its folder."""
        for name in list(names):
            self.to_touch.remove(name)
            path = self._root / name
            with suppress(OSError, StopIteration):
                os.utime(next(each for each in (path, *path.parents) if os.path.lexists(each)), follow_symlinks=False)
        self._save()

    def _save(self) -> None:
        with suppress(OSError):
            write_private(self._file, json.dumps([self._open, sorted(self.to_touch)]).encode())
