"""The calls of one reply, in the order of invariant 8."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mini_lsp.agent.briefing import tell_of_guesses
from mini_lsp.agent.call import Call
from mini_lsp.agent.gate import through_gate
from mini_lsp.agent.task import Task
from mini_lsp.base.events import CallEnded, CallStarted, Emit
from mini_lsp.base.messages import ToolUse, encode
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.diff_size import diff_size
from mini_lsp.text.display import one_line, shorten
from mini_lsp.tools import Action, Output

TITLE_LIMIT = 200
SHOWN_LIMIT = 8_000
DIFF_LIMIT = 200_000
"""Bytes of a result, and of a diff, that the user's transcript gets."""


class Calls:
    def __init__(self, task: Task, emit: Emit) -> None:
        self._task, self._emit = task, emit
        self._early: dict[Call, asyncio.Task[Output | None]] = {}
        """Every call so far, in order. The result is None for one that has to wait for the reply's end."""
        self._all_read: asyncio.Future[bool] | None = None
        """Whether every call so far only reads."""

    def offer(self, use: ToolUse) -> None:
        """A call is whole, though its reply may not be. It starts now if it, and all before it, only read."""
        call, earlier = Call(use, self._task, self._emit), self._all_read
        self._all_read = asyncio.get_running_loop().create_future()
        self._early[call] = asyncio.create_task(self._start_early(call, earlier, self._all_read))

    def abandon(self) -> None:
        """The reply is dropped, or the task ends. Whatever has not finished never will."""
        for call, running in self._early.items():
            running.cancel()
            if call.title is not None:
                self._emit(CallEnded(call.use.id, False, "Stopped."))
        self._early, self._all_read = {}, None

    async def finish(self, refusal: str = "") -> set[int]:
        """Answer every call; with a `refusal`, that answers those with effects. Returns a hash of each exchange."""
        calls, exchanges = list(self._early), set()
        notes: dict[str, str] = {}
        guesses: dict[Path, str] = {}
        for number, call in enumerate(calls):
            output = await self._early[call]
            if refusal and (output is None or call.use.fault):
                output = Output(refusal, ok=False)
            elif output is None:
                output = await self._run_and_check(call, calls[number + 1 :])
            self._record(call, output)
            notes |= output.notes
            guesses |= output.guesses
            if not output.is_wait:
                exchanges.add(hash((call.use.name, encode(call.use.input), output.text)))
        for key, text in notes.items():
            self._task.conversation.remind(key, text)
        tell_of_guesses(self._task, guesses)
        return exchanges

    async def _start_early(
        self, call: Call, earlier: asyncio.Future[bool] | None, all_read: asyncio.Future[bool]
    ) -> Output | None:
        may_start = (earlier is None or await earlier) and await _only_reads(call)
        all_read.set_result(may_start)
        return await self._run(call, ()) if may_start else None

    async def _run(self, call: Call, later: Sequence[Call]) -> Output:
        declared, use = await call.declaration(), call.use
        if isinstance(declared, Output):
            call.title = one_line(scrub(use.name), TITLE_LIMIT)
            self._emit(CallStarted(use.id, use.name, call.title))
            return declared
        call.title = one_line(scrub(declared.title), TITLE_LIMIT)
        self._emit(CallStarted(use.id, use.name, call.title, declared.path))
        return await through_gate(self._task, call, declared, later)

    async def _run_and_check(self, call: Call, later: Sequence[Call]) -> Output:
        """The last of a run of edits also carries the errors that they all introduced."""
        output = await self._run(call, later)
        if not self._task.errors.active or (later and await _is_edit(later[0])):
            return output
        found = await self._task.errors.after()
        return replace(output, text=f"{output.text}\n{found}".lstrip("\n")) if found else output

    def _record(self, call: Call, output: Output) -> None:
        conversation, use = self._task.conversation, call.use
        diff = shorten(scrub(output.diff), DIFF_LIMIT)
        title = call.title or use.name
        conversation.result(
            use.id, output.text, ok=output.ok, images=output.images, tool=use.name, title=title, diff=diff
        )
        for file in output.seen:
            conversation.saw(file)
        if call.title is not None:
            text = shorten(scrub(output.text), SHOWN_LIMIT)
            self._emit(CallEnded(use.id, output.ok, text, diff, *diff_size(diff)))
            call.title = None


async def _only_reads(call: Call) -> bool:
    if call.declares_in_turn:
        return False
    declared = await call.declaration()
    return isinstance(declared, Action) and declared.effects.read_only and not declared.in_order


async def _is_edit(call: Call) -> bool:
    if call.declares_in_turn:
        return False
    declared = await call.declaration()
    return isinstance(declared, Action) and bool(declared.effects.writes)
