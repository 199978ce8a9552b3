"""The table of running tasks: a request starts one, or steers the one that has the current conversation."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import Any

from mini_lsp.agent.briefing import with_skill
from mini_lsp.agent.request import Request
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End, Notice, StartedBeside, UserMessage
from mini_lsp.base.messages import Json
from mini_lsp.conversation.history import Kind
from mini_lsp.session.lifecycle import Lifecycle
from mini_lsp.session.running import Running
from mini_lsp.settings import flatten
from mini_lsp.workspace.editor import TIMEOUT

BUSY = "A task is running. Wait for it, or cancel it."
RESTRICTIONS = ("permissions.deny", "permissions.ask")
KEEPS_MODE = (
    "The running task goes on in its own mode, and may change files. To stop that, cancel it or switch to `plan`."
)

logger = logging.getLogger(__name__)


class TaskTable:
    def __init__(self, lifecycle: Lifecycle, changed: Callable[[], None]) -> None:
        self.running: dict[str, Running] = {}
        self._lifecycle, self._changed = lifecycle, changed
        self._emit = lifecycle.project.workspace.editor.emit
        self._modes = lifecycle.configuration.modes
        self._admitting = asyncio.Lock()

    @property
    def main(self) -> Running | None:
        """The one that has the current conversation."""
        return next((running for running in self.running.values() if not running.is_beside), None)

    async def run(self, request: Request, kind: Kind) -> End:
        """Starts a task, or steers the main one. Cancelling this cancels that task."""
        async with self._admitting:
            if self.main:
                request = await self._checked(request)
            if self.main and self.main.is_ending:
                await asyncio.wait([self.main.ended])
            if running := self.main:
                self._steer(running, request, kind)
            else:
                running = self._start(
                    Running(kind, [request], self._emit, self._modes.current), self._lifecycle.perform
                )
        return await self._follow(running, request)

    async def run_beside(self, request: Request) -> End:
        async with self._admitting:
            running = Running("run", [request], self._emit, self._modes.current, is_beside=True)
            running.emit(StartedBeside())
            self._start(running, self._lifecycle.perform)
        return await self._follow(running, request)

    async def accept(self, request: Request) -> End:
        """Starts a task that takes the current conversation out of `plan`. Tasks beside go on."""
        async with self._admitting:
            if self.main:
                if not self.main.is_ending:
                    raise MiniError(BUSY)
                await self.cancel(self.main.id)
            if "run" not in self._lifecycle.conversations.current:
                raise MiniError("There is no plan to accept: run a task in `plan` mode first.")
            mode = self._lifecycle.configuration.mode_after_plan()
            running = Running("run", [request], self._emit, mode, leaves_plan=True)
            self._start(running, self._lifecycle.perform)
        return await self._follow(running, request)

    async def compact(self) -> End:
        async with self.idle():
            if "run" not in self._lifecycle.conversations.current:
                raise MiniError("There is no conversation to summarise.")
            running = self._start(Running("run", [], self._emit, self._modes.current), self._lifecycle.summarise)
        return await _outcome(running)

    async def cancel(self, task: str | None = None) -> None:
        """That task, or all. Returns once they have stopped."""
        chosen = [running for running in self.running.values() if task in (None, running.id)]
        for running in chosen:
            running.cancel()
        if chosen:
            await asyncio.wait([running.ended for running in chosen])

    async def choose(self, values: Json) -> None:
        """It takes its turn, or a command that was sent earlier and still waits would undo it."""
        async with self._admitting:
            self._lifecycle.configuration.choose(values)
            for running in self.running.values():
                running.choose(values)

    @asynccontextmanager
    async def idle(self) -> AsyncIterator[None]:
        """No task runs within this. One that is sent meanwhile starts afterwards."""
        async with self._admitting:
            if not all(running.is_ending for running in self.running.values()):
                raise MiniError(BUSY)
            await self.cancel()
            yield

    @asynccontextmanager
    async def cancelled(self) -> AsyncIterator[None]:
        """As `idle`, but it stops those that run."""
        async with self._admitting:
            await self.cancel()
            yield

    async def _checked(self, request: Request) -> Request:
        """Raises for a wrong setting or skill, which must not spoil the task that the message would steer."""
        lifecycle = self._lifecycle
        settings = lifecycle.configuration.layers(("the request", request.settings)).settings
        return with_skill(request, await lifecycle.scenes.scene(lifecycle.project.rulebook.policy(settings)))

    def _steer(self, running: Running, request: Request, kind: Kind) -> None:
        """The task keeps its settings, but takes on the rules that deny or ask, of the message and of the files."""
        if running.kind != kind or not running.requests:
            raise MiniError("mini is busy with something else. Wait for it, or cancel it.")
        rules = self._lifecycle.configuration.layers(("the request", request.settings)).settings.permissions
        running.override(("the request", {"permissions": {"deny": rules.deny, "ask": rules.ask}}))
        running.requests.append(request)
        running.inbox.append(request)
        given = dict(flatten(request.settings))
        if given.get("mode") == "plan":  # the model is told that the message is only a question
            del given["mode"]
            if running.settings.mode != "plan":
                running.emit(Notice(KEEPS_MODE))
        in_force = dict(flatten(running.settings.model_dump()))
        if unused := [key for key, value in given.items() if key not in RESTRICTIONS and value != in_force.get(key)]:
            running.emit(Notice(f"The running task keeps its own {', '.join(unused)}. `mini.set` changes that."))

    def _start(self, running: Running, job: Callable[[Running], Coroutine[Any, Any, End]]) -> Running:
        if running.requests:
            running.override(("the request", running.requests[0].settings))
        self.running[running.id] = running
        context = copy_context()
        context.run(TIMEOUT.set, lambda: running.settings.editor_timeout)
        running.working = asyncio.create_task(job(running), context=context)
        running.ended = asyncio.create_task(self._end(running), context=context)
        logger.info("Task %s started", running.id)
        self._changed()
        return running

    async def _follow(self, running: Running, request: Request) -> End:
        running.emit(UserMessage(f"/{request.name} {request.prompt}".strip() if request.name else request.prompt))
        if request.wait:
            return await _outcome(running)
        conversation = None if running.is_beside else self._lifecycle.conversations.current.get(running.kind)
        return End("running", "", conversation=conversation.id if conversation else None, task=running.id)

    async def _end(self, running: Running) -> End:
        try:
            end = await self._lifecycle.conclude(running)
        finally:
            del self.running[running.id]
        logger.info("Task %s ended: %s, %s", running.id, end.status, end.usage)
        self._emit(end)
        self._changed()
        return end


async def _outcome(running: Running) -> End:
    try:
        return await asyncio.shield(running.ended)
    except asyncio.CancelledError:
        running.cancel()
        raise
