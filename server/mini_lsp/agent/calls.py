"""The calls of one reply, in the order of invariant 8."""

import asyncio
from dataclasses import replace
from pathlib import Path

from mini_lsp.agent.gate import Gate
from mini_lsp.agent.task import Task
from mini_lsp.base import events
from mini_lsp.base.messages import Call, encode
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import one_line, shorten
from mini_lsp.tools import Action, Output

TITLE_LIMIT = 200
SHOWN_LIMIT = 8_000
DIFF_LIMIT = 200_000
"""Bytes of a result, and of a diff, that the user's transcript gets."""


class Calls:
    def __init__(self, task: Task) -> None:
        self._task, self._gate = task, Gate(task)
        self._early: dict[str, asyncio.Task[Output | None]] = {}
        self._all_read: asyncio.Future[bool] | None = None
        """Whether every call offered so far only reads."""
        self._declared: dict[str, Action | Output] = {}
        self._shown: dict[str, str] = {}
        """The calls that the user sees running, with their titles."""
        self._notes: dict[str, str] = {}
        self._unchecked: list[Path] | None = None

    def offer(self, call: Call) -> None:
        """A call is whole, though its reply may not be. It starts now if it, and all before it, only read."""
        earlier, self._all_read = self._all_read, asyncio.get_running_loop().create_future()
        self._early[call.id] = asyncio.create_task(self._start(call, earlier, self._all_read))

    def abandon(self) -> None:
        """The reply is dropped, or the task ends. Whatever has not finished never will."""
        for running in self._early.values():
            running.cancel()
        for call in self._shown:
            self._task.emit(events.Result(call, False, "Stopped."))
        self._early, self._all_read, self._shown, self._declared = {}, None, {}, {}

    async def finish(self, calls: list[Call], refusal: str = "") -> set[int]:
        """Answer every call; with a `refusal`, that answers those with effects. Returns a hash of each exchange."""
        exchanges = set()
        for number, call in enumerate(calls):
            output = await self._early[call.id] if call.id in self._early else None
            if refusal and (output is None or call.fault):
                output = Output(refusal, ok=False)
            output = output or await self._run(call, calls[number + 1 :])
            self._record(call, output)
            exchanges.add(hash((call.name, encode(call.input), output.text)))
        for key, text in self._notes.items():
            self._task.conversation.remind(key, text)
        return exchanges

    async def _start(
        self, call: Call, earlier: asyncio.Future[bool] | None, all_read: asyncio.Future[bool]
    ) -> Output | None:
        if earlier is None or await earlier:
            self._declared[call.id] = await self._gate.declare(call)
        action = self._declared.get(call.id)
        all_read.set_result(isinstance(action, Action) and action.effects.read_only and not action.in_order)
        return await self._through_gate(call, action, []) if action and all_read.result() else None

    async def _through_gate(self, call: Call, action: Action | Output, later: list[Call]) -> Output:
        title, path = (action.title, action.path) if isinstance(action, Action) else (call.name, None)
        self._shown[call.id] = title = one_line(scrub(title), TITLE_LIMIT)
        self._task.emit(events.Call(call.id, call.name, title, path))
        return await self._gate.run(call, action, later) if isinstance(action, Action) else action

    async def _run(self, call: Call, later: list[Call]) -> Output:
        """The last of a run of edits also carries the errors that they all introduced."""
        errors, action = self._task.errors, self._declared.get(call.id) or await self._gate.declare(call)
        watched = errors.active and _writes(action)
        if watched and self._unchecked is None:
            self._unchecked = []
            await errors.before([*_writes(action), *await self._edits_ahead(later)])
        output = await self._through_gate(call, action, later)
        if self._unchecked is not None:
            self._unchecked += _writes(action) if output.ok else ()
            if not await self._edits_ahead(later[:1]):
                found, self._unchecked = await errors.after(self._unchecked), None
                return replace(output, text=f"{output.text}\nNew errors:\n{found}") if found else output
        return output

    async def _edits_ahead(self, calls: list[Call]) -> list[Path]:
        paths: list[Path] = []
        for call in calls:
            if not (writes := _writes(await self._gate.declare(call))):
                break
            paths += writes
        return paths

    def _record(self, call: Call, output: Output) -> None:
        task, title, diff = self._task, self._shown.pop(call.id, None), shorten(scrub(output.diff), DIFF_LIMIT)
        task.conversation.result(
            call.id, output.text, ok=output.ok, images=output.images, title=title or call.name, diff=diff
        )
        for seen in output.seen:
            task.seen.add(seen)
        self._notes |= output.notes
        if title is not None:
            task.emit(events.Result(call.id, output.ok, shorten(scrub(output.text), SHOWN_LIMIT), diff))


def _writes(action: Action | Output) -> tuple[Path, ...]:
    return action.effects.writes if isinstance(action, Action) else ()
