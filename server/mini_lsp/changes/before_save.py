"""The editor is about to save a file that a running command has written, so the buffer gets that change first."""

import asyncio
import os
import re

from mini_lsp.base.folders import Stamp
from mini_lsp.changes.merging import MergeTransform
from mini_lsp.text.merge import merge_by_line
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.disk import load
from mini_lsp.workspace.editing import Editing


async def merge_into_save(
    editing: Editing, buffer: Buffer, base: str, written: str, written_at: Stamp
) -> list[int] | None:
    """Also gives the file the time that the editor knows. Returns the overlaps, or None if it could not merge."""
    disk = await asyncio.to_thread(load, buffer.path)
    known = buffer.disk
    if disk.stamp != written_at or not (disk.utf8 and known.utf8 and known.stamp) or _layout(base) != _layout(written):
        return None
    transform = MergeTransform(lambda text: merge_by_line(base, written, text or ""))
    await editing.edit(buffer.path, transform)
    known_time, _, _, _ = known.stamp
    os.utime(buffer.path, ns=(known_time, known_time))
    return transform.overlaps


def _layout(text: str) -> tuple[set[str], bool]:
    """Its line endings, and whether it ends with one. A file that is half written seldom does."""
    return set(re.findall(r"\r\n?|\n", text)), text.endswith("\n")
