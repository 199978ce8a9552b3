"""What happens to open files on disk while a command runs, to tell the user's saves from the command's writes."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mini_lsp.changes.findings import Moment
from mini_lsp.changes.versions import lstat
from mini_lsp.errors import MiniError
from mini_lsp.workspace.disk import load, stamp_of
from mini_lsp.workspace.files import Workspace

POLL = 0.1
GRACE = 0.3
"""Seconds. An editor tells of a save a little after it has written the file."""


class Saves:
    """From its creation until `stop`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._editor = workspace, workspace.editor
        self._stories: defaultdict[Path, list[Moment]] = defaultdict(list)
        self._saved: set[Path] = set()
        self._stamps = {path: stamp_of(path) for path in self._editor.buffers}
        self._editor.on_save.append(self._on_save)
        self._polling = asyncio.create_task(self._poll())

    async def wait_for(self, names: list[str]) -> None:
        """These files have changed, perhaps by a save that the editor has not told of yet."""
        buffers = self._editor.buffers
        paths = [self._workspace.root / name for name in names] if buffers else []
        if any(
            path in buffers and buffers[path].typed_at and buffers[path].saved_at != stamp_of(path) for path in paths
        ):
            await asyncio.sleep(GRACE)

    def stop(self) -> dict[str, list[Moment]]:
        """The story of each file that was saved."""
        self._polling.cancel()
        self._editor.on_save.remove(self._on_save)
        return {self._workspace.name(path): self._stories[path] for path in self._saved}

    def _on_save(self, path: Path, text: str) -> None:
        self._saved.add(path)
        self._stories[path].append(Moment(text, None))

    async def _poll(self) -> None:
        """The editor may load what the command wrote, and save it again with the user's typing."""
        last = dict(self._stamps)
        while True:
            await asyncio.sleep(POLL)
            for path in list(self._editor.buffers):
                stamp = stamp_of(path)
                is_at_rest, last[path] = stamp == last.get(path), stamp
                if is_at_rest and stamp != self._stamps.setdefault(path, stamp):
                    self._stamps[path], told = stamp, len(self._stories[path])
                    with suppress(MiniError):
                        disk, status = await asyncio.to_thread(load, path), lstat(path)
                        if disk.text is not None and disk.stamp == stamp and status:
                            self._stories[path].insert(told, Moment(disk.text, status))
