"""What happens to open files on disk while a command runs, to tell the user's saves from the command's writes."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.findings import Moment, Story
from mini_lsp.changes.snapshot import Difference
from mini_lsp.changes.versions import Version, decoded, lstat
from mini_lsp.text.lines import same
from mini_lsp.workspace.buffer import Buffer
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
        self._saved_last: set[Path] = set()
        self._buffers = dict(self._editor.buffers)
        self._at_start = {path: stamp_of(path) for path in self._editor.buffers}
        self._editor.on_save.append(self._on_save)
        self._polling = asyncio.create_task(self._poll())

    async def wait_for(self, differences: list[Difference]) -> None:
        """These files have changed, perhaps by a save that the editor has not told of yet, or never will."""
        buffers = {self._workspace.name(path): buffer for path, buffer in self._editor.buffers.items()}
        typed_in = [(each, buffer) for each in differences if (buffer := buffers.get(each.name)) and buffer.typed_at]
        if any(buffer.saved_at != stamp_of(buffer.path) for _, buffer in typed_in):
            await asyncio.sleep(GRACE)
        for each, buffer in typed_in:
            if buffer.path in self._saved and buffer.saved_at == stamp_of(buffer.path):
                self._saved_last.add(buffer.path)
            elif not self._editor.reports_every_save and buffer is self._buffers.get(buffer.path):
                with suppress(MiniError):
                    await self._notice_untold_save(buffer, await asyncio.to_thread(decoded, each.before))

    def stop(self) -> dict[str, Story]:
        """Of each file that was saved."""
        self._polling.cancel()
        self._editor.on_save.remove(self._on_save)
        return {
            self._workspace.name(path): Story(self._stories[path], path in self._saved_last) for path in self._saved
        }

    async def _notice_untold_save(self, buffer: Buffer, before: Version | None) -> None:
        """The file has a new text, and it is one that the user typed."""
        text = (await asyncio.to_thread(load, buffer.path)).text
        is_new = text is not None and before is not None and not same(text, before.text)
        if text is not None and is_new and (text == buffer.clean or buffer.last_had(text)):
            self._on_save(buffer.path, text)
            self._saved_last.add(buffer.path)

    def _on_save(self, path: Path, text: str) -> None:
        self._saved.add(path)
        self._stories[path].append(Moment(text, None))

    async def _poll(self) -> None:
        """The editor may load what the command wrote, and save it again with the user's typing."""
        last, read = dict(self._at_start), dict(self._at_start)
        while True:
            await asyncio.sleep(POLL)
            for path in list(self._editor.buffers):
                stamp = stamp_of(path)
                is_at_rest, last[path] = stamp == last.get(path), stamp
                if is_at_rest and stamp != read.setdefault(path, stamp):
                    read[path], told = stamp, len(self._stories[path])
                    with suppress(MiniError):
                        disk, status = await asyncio.to_thread(load, path), lstat(path)
                        if disk.text is not None and disk.stamp == stamp and status:
                            self._stories[path].insert(told, Moment(disk.text, status))
