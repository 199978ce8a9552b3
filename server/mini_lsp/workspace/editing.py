"""Has the editor change one file, on the text as it is at that moment (invariants 2 to 4)."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mini_lsp.errors import MiniError
from mini_lsp.offload import compute
from mini_lsp.text import same
from mini_lsp.workspace.diff import Change, merge
from mini_lsp.workspace.editor import NotApplied, Outdated
from mini_lsp.workspace.files import File, Workspace

ATTEMPTS = 12
"""An edit is computed again whenever the user's typing got to the editor first."""

Transform = Callable[[str | None], str]
"""From a file's text as it is now, or None for no file, to its new text. It may be called again on newer text."""
Withdraw = Callable[[], Awaitable[None]]
Record = Callable[[Change], Awaitable[Withdraw]]
"""Notes a change before it is sent. What it returns takes the note back, for a change that surely did not happen."""
T = TypeVar("T")


class Editing:
    """Paths are real paths in ROOT."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._editor, self._saving = workspace, workspace.editor, workspace.saving
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._in_flight: set[asyncio.Task[Any]] = set()

    async def preview(self, path: Path, transform: Transform) -> Change:
        return (await self._plan(path, transform))[0]

    async def edit(self, path: Path, transform: Transform, record: Record | None = None) -> Change:
        """One undo step. Returns the change as it landed."""
        async with self._locks[path]:
            for attempt in range(ATTEMPTS):
                await self._editor.ready(path)
                with suppress(Outdated):
                    return await self.finish(self._send(*await self._plan(path, transform), record))
                await asyncio.sleep(0.002 * attempt)
        raise Outdated

    async def move(self, path: Path, to: Path) -> None:
        await self._editor.move(path, to)
        if not os.path.lexists(to):
            raise NotApplied(f"The editor did not move {self._workspace.name(path)}.")
        self._saving.moved(path, to)

    async def delete(self, path: Path, seen: File) -> None:
        """`seen` is the file as it was agreed to go."""
        # Nothing waits between this look and the request, which names the version that was looked at.
        if (buffer := self._editor.buffers.get(path)) and buffer.text not in (seen.text, seen.held):
            raise NotApplied(f"{self._workspace.name(path)} has just changed, so it was not deleted.")
        await self._editor.delete(path)
        if os.path.lexists(path):
            raise NotApplied(f"The editor did not delete {self._workspace.name(path)}.")
        self._saving.moved(path, None)

    async def finish(self, work: Coroutine[Any, Any, T]) -> T:
        """What was sent to the editor happens even if the task is cancelled, so it is followed to its end."""
        task = asyncio.create_task(work)
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # nobody may be left to hear of it
        return await asyncio.shield(task)

    async def settle(self) -> None:
        """Let what is under way arrive, as it may after a cancellation."""
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=1)

    async def _plan(self, path: Path, transform: Transform) -> tuple[Change, File]:
        file = await self._workspace.view(path)
        if file.text != file.held and "reload" in self._editor.features:
            await self._editor.request("reload", {"uris": [self._editor.uri(path)]})
            file = await self._workspace.view(path)
        is_open = path in self._editor.buffers

        def transformed() -> str:
            if harm := _harm(file, is_open, self._editor.keeps_mixed_endings):
                raise MiniError(f"{self._workspace.name(path)} was not changed: {harm}.")
            return transform(file.text).encode(errors="replace").decode()

        return Change(path, file.text, await compute(len(file.text or ""), transformed)), file

    async def _send(self, change: Change, file: File, record: Record | None) -> Change:
        if change.before == change.after:
            return change
        path, new = change.path, change.after or ""
        if change.before is not None and file.held == new:
            name = self._workspace.name(path)
            raise MiniError(f"The editor shows {name} as it was before it changed on disk. Reload it first.")
        withdraw = record and await record(change)
        try:
            landed = await self._editor.edit(path, file.held or "", new, create=change.before is None)
        except NotApplied as error:
            if withdraw:
                await withdraw()
            if isinstance(error, Outdated) and error.misplaced:
                await self._repair(path, *error.misplaced)
            raise
        except MiniError:
            self._saving.expect(path)  # it may yet arrive
            raise
        if record and landed != new:
            await record(Change(path, new, landed))
        self._saving.landed(path, None if change.before is None else file.held, landed)
        return Change(path, change.before, landed)

    async def _repair(self, path: Path, intact: str, spoiled: str) -> None:
        """An edit with no version fell on other text than it was made for. Bring that text back."""
        for _ in range(ATTEMPTS):
            now = (await self._workspace.view(path)).held or ""
            mended = intact if same(now, spoiled) else merge(spoiled, intact, now, keep_both=True)[0]
            try:
                await self._editor.edit(path, now, mended, create=False)
                return
            except Outdated as outdated:
                if outdated.misplaced:
                    break
        raise MiniError(f"An edit fell on the wrong lines of {self._workspace.name(path)}. Ask the user to undo it.")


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
