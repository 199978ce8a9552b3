"""Has the editor change one file, on the text as it is at that moment (invariants 2 to 4)."""

import asyncio
import os
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.offload import compute
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import same
from mini_lsp.text.merge import merge_keeping_both
from mini_lsp.text.splices import Splice, line_splices, narrowed
from mini_lsp.workspace.editor import Misplaced, NotApplied, Outdated, Unconfirmed
from mini_lsp.workspace.files import File, Workspace
from mini_lsp.workspace.refusals import refusal_of_file, refusal_of_text

MOST_RETRIES = 12
"""In a row, with no typing to explain them. An edit that typing overtakes is computed again for as long as it takes."""
BACK_OFF = 0.005
QUIET_WAIT = 2
"""Seconds for which typing may hold up an edit before the user is told."""

Transform = Callable[[str | None], str]
"""From a file's text as it is now, or None for no file, to its new text.

It may run in a thread, and is called again if the user types first. So it must find its place by content: lines move.
"""
CANCELLED: ContextVar[asyncio.Event] = ContextVar("cancelled")
"""Inside `run_to_end`: set once its outermost caller is cancelled."""


@dataclass(frozen=True)
class Recorded:
    """What can be done with the record of a change."""

    withdraw: Callable[[], Awaitable[None]]
    correct: Callable[[Change], Awaitable[Recorded]]
    """Puts another change in its place, in one transaction."""


Record = Callable[[Change], Awaitable[Recorded]]
"""Records a change before it is sent."""


class PendingRecord:
    """The journal's record of an edit that is under way. It is written before the edit is sent."""

    def __init__(self, record: Record | None, record_damage: Record) -> None:
        self._record = record
        self._record_damage = record_damage
        self._change: Change | None = None
        self._recorded: Recorded | None = None

    async def write(self, change: Change) -> None:
        """An edit that is tried again with the same replacements keeps its record until it has landed.

        Writing one takes long enough for another key to come, so an edit might otherwise never get through.
        """
        if self._record is None:
            return
        if self._change is not None:
            is_recorded = await compute(len(change.after or ""), _same_replacements, self._change, change)
            if is_recorded:
                return
        await self.withdraw()
        self._recorded = await self._record(change)
        self._change = change

    async def landed(self, change: Change) -> None:
        """If the record is of an earlier try, it would count the keys since as typed after the edit."""
        recorded, is_exact = self._recorded, self._change == change
        self.keep()
        if recorded and not is_exact:
            with suppress(MiniError):  # the earlier record then stands
                await recorded.correct(change)

    async def misplaced(self, change: Change) -> None:
        """The record becomes that of the damage, which a revert can then take back if the repair never lands."""
        if self._change != change:
            record = self._recorded.correct if self._recorded else self._record_damage
            with suppress(MiniError):
                self._recorded = await record(change)
                self._change = change

    def keep(self) -> None:
        """The edit has landed, or may have."""
        self._change = None
        self._recorded = None

    async def withdraw(self) -> None:
        """Takes the record back, unless it has been kept."""
        recorded = self._recorded
        self.keep()
        if recorded:
            await recorded.withdraw()


class Editing:
    """Paths are real paths in ROOT."""

    def __init__(self, workspace: Workspace, record_damage: Record) -> None:
        """`record_damage` is for a misplaced edit that had no record, such as a revert's."""
        self._workspace = workspace
        self._record_damage = record_damage
        self._editor = workspace.editor
        self._saving = workspace.saving
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._in_flight: set[asyncio.Task[Any]] = set()

    async def preview(self, path: Path, transform: Transform) -> Change:
        change, _ = await self._plan(path, transform)
        return change

    async def edit(self, path: Path, transform: Transform, record: Record | None = None) -> Change:
        """One undo step. Returns the change as it landed."""
        return await self.run_to_end(self._edit(path, transform, record))

    async def move(self, path: Path, to: Path) -> None:
        with self._saving.moving(path):
            await self._editor.move(path, to)
        if not os.path.lexists(to):
            raise NotApplied(f"The editor did not move {self._workspace.name(path)}.")
        self._saving.moved(path, to)

    async def delete(self, path: Path, seen: File) -> None:
        """`seen` is the file as it was agreed to go."""
        # Nothing waits between this look and the request, which names the version that was looked at.
        changed = NotApplied(f"{self._workspace.name(path)} has just changed, so it was not deleted.")
        if (buffer := self._editor.buffers.get(path)) and buffer.text not in (seen.text, seen.held):
            raise changed
        try:
            await self._editor.delete(path)
        except Outdated:
            raise changed from None
        if os.path.lexists(path):
            raise NotApplied(f"The editor did not delete {self._workspace.name(path)}.")
        self._saving.moved(path, None)

    async def run_to_end[T](self, work: Coroutine[Any, Any, T]) -> T:
        """What was sent to the editor happens even if the task is cancelled, so it is followed to its end."""
        cancelled = CANCELLED.get(asyncio.Event())
        context = copy_context()
        context.run(CANCELLED.set, cancelled)
        task = asyncio.create_task(work, context=context)
        self._in_flight.add(task)
        task.add_done_callback(self._finished)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    async def wait_for_pending(self) -> None:
        """Let what is under way arrive, as it may after a cancellation."""
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=1)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log it, where a cancelled caller no longer waits for it

    async def _edit(self, path: Path, transform: Transform, record: Record | None) -> Change:
        async with self._locks[path]:
            pending = PendingRecord(record, self._record_damage)
            try:
                change, landed = await self._keep_trying(path, transform, pending)
            finally:
                await pending.withdraw()
            if record and landed != change.after:  # the editor added to it, as with a final newline
                await record(Change(path, change.after, landed))
            return Change(path, change.before, landed)

    async def _keep_trying(self, path: Path, transform: Transform, pending: PendingRecord) -> tuple[Change, str | None]:
        """The change as it was last computed, and the text that the editor made of it."""
        retries = 0
        tell_at: float | None = time.monotonic() + QUIET_WAIT
        with ExitStack() as notice:
            while retries < MOST_RETRIES:
                if tell_at is not None and await self._is_held_up(path, tell_at):
                    tell_at = None
                    reason = f"Waiting for a pause in your typing to change {self._workspace.name(path)}"
                    notice.enter_context(self._editor.waiting(reason, amid_edits=True))
                await self._editor.ready(path)
                change, file = await self._plan(path, transform)
                if change.before == change.after:
                    return change, change.after
                try:
                    return change, await self._send(change, file, pending)
                except Misplaced as misplaced:
                    await self._repair(path, misplaced, pending)
                    retries += 1
                except Outdated:
                    if await self._has_moved_on(path, file, patience=BACK_OFF * retries):
                        retries = 0
                    else:
                        retries += 1
                if CANCELLED.get().is_set():
                    break
        raise Outdated

    async def _is_held_up(self, path: Path, deadline: float) -> bool:
        """Whether the user is still typing at `deadline`. It returns sooner if the editor is ready for a try."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._editor.ready(path)
        except TimeoutError:
            return True
        buffer = self._editor.buffers.get(path)
        return time.monotonic() >= deadline and buffer is not None and buffer.is_being_typed_in()

    async def _has_moved_on(self, path: Path, file: File, patience: float) -> bool:
        """Whether the user has typed since `file` was read. An editor may refuse an edit before it reports the key."""

        def differs() -> bool:
            buffer = self._editor.buffers.get(path)
            return buffer is not None and buffer.text != file.held

        if not differs():
            await asyncio.sleep(patience)
        return differs()

    async def _plan(self, path: Path, transform: Transform) -> tuple[Change, File]:
        """The change, and the file that it was computed from."""
        file = await self._workspace.view(path)
        if file.text != file.held and "reload" in self._editor.features:
            await self._editor.request("reload", {"uris": [self._editor.uri(path)]})
            file = await self._workspace.view(path)

        def refuse(reason: str | None) -> None:
            if reason:
                raise MiniError(f"{self._workspace.name(path)} was not changed: {reason}.")

        def transformed() -> str:
            refuse(refusal_of_file(self._editor, path, file))
            new = transform(file.text).encode(errors="replace").decode()  # a lone surrogate cannot be saved
            if new != file.text:
                refuse(refusal_of_text(self._editor, path, file, new))
            return new

        return Change(path, file.text, await compute(len(file.text or ""), transformed)), file

    async def _send(self, change: Change, file: File, pending: PendingRecord) -> str:
        """Returns the text that the editor made of it."""
        path = change.path
        new = change.after or ""
        if change.before is not None and file.held == new:
            name = self._workspace.name(path)
            raise MiniError(f"The editor shows {name} as it was before it changed on disk. Reload it first.")
        await pending.write(change)
        try:
            landed = await self._editor.edit(path, file.held or "", new, create=change.before is None)
        except NotApplied:
            raise
        except BaseException:  # it may yet arrive
            pending.keep()
            self._saving.expect(path)
            raise
        self._saving.landed(path, None if change.before is None else file.held, landed)
        await pending.landed(change)
        return landed

    async def _repair(self, path: Path, damage: Misplaced, pending: PendingRecord) -> None:
        """An edit fell on other text than it was made for. Bring that text back, although a repair may fall so too."""

        def mended(text: str) -> str:
            if same(text, damage.spoiled):
                return damage.intact
            return merge_keeping_both(damage.spoiled, damage.intact, text)

        for attempt in range(MOST_RETRIES):
            await pending.misplaced(Change(path, damage.intact, damage.spoiled))
            now = (await self._workspace.view(path)).held or ""
            try:
                await self._editor.edit(path, now, mended(now), create=False)
            except Misplaced as again:
                damage = Misplaced(mended(again.intact), again.spoiled)
            except Outdated, Unconfirmed:  # unlike an edit, a repair may be sent again
                await asyncio.sleep(BACK_OFF * attempt)
            else:
                await pending.withdraw()
                return
        pending.keep()
        raise MiniError(f"An edit fell on the wrong lines of {self._workspace.name(path)}. Ask the user to undo it.")


def _same_replacements(one: Change, other: Change) -> bool:
    if one.before is None or other.before is None:
        return one == other
    ones, others = line_splices(one.before, one.after or ""), line_splices(other.before, other.after or "")
    # To narrow them is slow, and matters only for the hunks that were typed in.
    shared = Counter(map(_texts, ones)) & Counter(map(_texts, others))
    return _narrowed_without(ones, shared) == _narrowed_without(others, shared)


def _narrowed_without(wholes: list[Splice], shared: Counter[tuple[str, str]]) -> list[tuple[str, str]]:
    left = shared.copy()
    found: list[tuple[str, str]] = []
    for whole in wholes:
        if left[_texts(whole)]:
            left[_texts(whole)] -= 1
        else:
            found += map(_texts, narrowed(whole))
    return found


def _texts(splice: Splice) -> tuple[str, str]:
    return splice.removed, splice.added
