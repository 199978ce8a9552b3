"""Telling an editor's own saves from a change behind its back."""

import asyncio

import pytest

from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.saving import is_newer_on_disk


@pytest.mark.parametrize("is_reported", [True, False])
async def test_saves_that_stay_ahead_of_the_reported_keys_are_no_conflict(root, is_reported):
    path = root / "a"
    path.write_text("a")
    buffer = Buffer(path, path.as_uri(), "a", 1)
    path.write_text("abc")
    looking = asyncio.create_task(is_newer_on_disk(buffer))
    await asyncio.sleep(0.1)
    path.write_text("abcde")
    if is_reported:
        buffer.replace_all("abc")
    assert await looking != is_reported
