"""Keeps the editor's saves apart from a command's writes, in an editor that asks before it saves.

VS Code would overwrite what the command wrote, with no question if the size is the same, or call it a conflict. And
a command would read a file that is half written.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

POLL = 0.002
HOLD = 1
LONGEST_WAIT = 1.3
"""Seconds. After 1.5, VS Code saves without an answer."""
LONGEST_SAVE = 1
"""Seconds after which a save counts as failed, which no editor reports."""


class SaveTurns:
    """A save waits for a short command. A longer one is paused for the save."""

    def __init__(self) -> None:
        self.on_start: list[Callable[[Path], Awaitable[None]]] = []
        """Awaited just before the editor writes the file."""
        self._held_until = 0.0
        self._under_way: dict[Path, asyncio.TimerHandle] = {}
        self._set_paused: Callable[[bool], None] | None = None

    def hold(self) -> None:
        """New saves wait until `release`, but not for long."""
        self._held_until = time.monotonic() + HOLD

    def release(self) -> None:
        self._held_until = 0

    @contextmanager
    def beside(self, set_paused: Callable[[bool], None]) -> Iterator[None]:
        """For as long as a command's processes run."""
        self.hold()
        self._set_paused = set_paused
        if self._under_way:
            set_paused(True)
        try:
            yield
        finally:
            self._set_paused = None
            self.hold()  # until the buffers have its changes

    async def start(self, path: Path) -> None:
        """Returns when the editor may save the file."""
        deadline = time.monotonic() + LONGEST_WAIT
        while time.monotonic() < min(self._held_until, deadline):
            await asyncio.sleep(POLL)
        if earlier := self._under_way.get(path):
            earlier.cancel()
        self._under_way[path] = asyncio.get_running_loop().call_later(LONGEST_SAVE, self.end, path)
        self._pause_or_resume()
        for listener in list(self.on_start):
            await listener(path)

    def end(self, path: Path) -> None:
        if timer := self._under_way.pop(path, None):
            timer.cancel()
            self._pause_or_resume()

    async def ended(self) -> None:
        """Returns when the saves that are under way now have ended."""
        for path, timer in list(self._under_way.items()):
            while self._under_way.get(path) is timer:
                await asyncio.sleep(POLL)

    def _pause_or_resume(self) -> None:
        if self._set_paused:
            self._set_paused(bool(self._under_way))
