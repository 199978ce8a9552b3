"""Auto save begins to write a key before the editor reports it, so the buffer still looks saved."""

import asyncio
import math
from types import SimpleNamespace

import pytest

from mini_lsp.base.folders import Folders
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.files import Workspace


@pytest.fixture
def typed_in(tmp_path):
    path = tmp_path / "a"
    path.write_text("one\n")
    buffer = Buffer(path, path.as_uri(), "one\n", 1)
    buffer.typed_at = math.inf
    return Workspace(tmp_path, SimpleNamespace(buffers={path: buffer}, on_save=[]), Folders()), buffer


async def test_a_file_that_a_save_has_emptied_is_not_read_as_empty(typed_in):
    workspace, buffer = typed_in
    buffer.path.write_text("")
    reading = asyncio.create_task(workspace.read(buffer.path))
    await asyncio.wait([reading], timeout=0.1)
    buffer.replace_all("one!\n")
    buffer.path.write_text("one!\n")
    assert await reading == "one!\n"


async def test_a_file_that_stays_away_is_gone(typed_in):
    workspace, buffer = typed_in
    buffer.path.unlink()
    assert await workspace.read(buffer.path) is None
