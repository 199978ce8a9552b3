"""One project with one editor: runs a task at a time, steers it, and ends it tidily however it ends."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from mini_lsp.agent.briefing import deliver, with_skill
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.loop import work
from mini_lsp.agent.request import Request, without_comment
from mini_lsp.agent.task import Budget, Task
from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End, Notice
from mini_lsp.base.messages import Json
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.review import Review
from mini_lsp.changes.task import TaskChanges
from mini_lsp.model.catalog import ASSUMED_WINDOW
from mini_lsp.model.client import Model
from mini_lsp.session.conversations import Conversations
from mini_lsp.session.questions import Questions
from mini_lsp.session.stage import Stage
from mini_lsp.settings import Settings, merge, withdraw
from mini_lsp.workspace.diagnostics import NewErrors
from mini_lsp.workspace.files import Workspace


@dataclass
class Run:
    kind: str
    requests: list[Request]
    """The first, and those that steered it. None for a summary."""
    inbox: list[Request] = field(default_factory=list)
    budget: Budget = field(default_factory=Budget)
    task: Task | None = None
    cancelled: bool = False
    working: "asyncio.Task[End]" = field(init=False)
    """Cancelling this stops the work; `ended` then still saves and reports."""
    ended: "asyncio.Task[End]" = field(init=False)

    @property
    def is_ending(self) -> bool:
        return self.cancelled or self.working.done()

    def cancel(self) -> None:
        if not self.is_ending:  # a second time would interrupt its tidying up
            self.cancelled = True
            self.working.cancel()


class Session:
    def __init__(self, stage: Stage, workspace: Workspace) -> None:
        self.stage, self.project, self.workspace, self.emit = stage, stage.project, workspace, workspace.editor.emit
        self.model = Model()
        self.questions = Questions(workspace.editor, self.announce)
        self.changes = ProjectChanges(workspace, stage.warn)
        self.review = Review(self.changes)
        self.conversations = Conversations(self.changes, stage.warn)
        self.settings = Settings()
        """Those in force when they were last read."""
        self.running: Run | None = None
        self._admitting = asyncio.Lock()

    def configure(self) -> Settings:
        """Read the settings, and hand them to all that depends on them."""
        run = self.running
        settings = self.project.layers(*(request.settings for request in run.requests) if run else ()).settings
        self.project.policy.configure(settings)
        self.workspace.editor.timeout, self.questions.timeout = settings.editor_timeout, settings.question_timeout
        self.settings = settings
        if run and run.task:
            run.task.settings = settings
        return settings

    def choose(self, values: Json) -> None:
        self._checked(values)
        self.project.chosen = merge(self.project.chosen, values)
        for request in self.running.requests if self.running else ():
            withdraw(request.settings, values)
        self.configure()
        self.announce()

    def state(self) -> events.State:
        used = self.conversations.current.get(self.running.kind if self.running else "run")
        conversation, settings = used and used.opened.conversation, self.settings
        return events.State(
            "waiting" if self.questions.open else "working" if self.running else "idle",
            settings.mode,
            settings.model,
            settings.effort,
            conversation.id if conversation else None,
            conversation.tokens if conversation else 0,
            self.model.window(settings) or ASSUMED_WINDOW,
            conversation.usage.cost if conversation else None,
        )

    def announce(self) -> None:
        self.emit(self.state())

    async def run(self, request: Request, kind: str = "run") -> End:
        """Start a task, or steer the one that runs. Cancelling this cancels the task."""
        async with self._admitting:
            if self.running:  # a steering message must not be able to spoil the task
                settings = self._checked(request.settings)
                request = with_skill(request, await asyncio.to_thread(self.project.scene, settings))
            if (run := self.running) and run.is_ending:
                await asyncio.wait([run.ended])
            if (run := self.running) is None:
                run = self._start(kind, [request], self._perform)
            elif run.kind == kind and run.requests:
                run.requests.append(request)
                run.inbox.append(request)
                self.configure()
            else:
                raise MiniError("mini is busy with something else. Wait for it, or cancel it.")
        self.emit(events.Prompt(f"/{request.name} {request.prompt}".strip() if request.name else request.prompt))
        return await self._outcome(run) if request.wait else End("running", "", conversation=self.state().conversation)

    async def compact(self) -> End:
        async def summarise(run: Run) -> End:
            await Compaction(await self._prepare(run)).run()
            return End("done", "Summarised the conversation.")

        async with self.idle():
            if "run" not in self.conversations.current:
                raise MiniError("There is no conversation to summarise.")
            run = self._start("run", [], summarise)
        return await self._outcome(run)

    async def cancel(self) -> None:
        if run := self.running:
            run.cancel()
            await asyncio.wait([run.ended])

    @asynccontextmanager
    async def idle(self, *, cancel: bool = False) -> AsyncIterator[None]:
        """No task runs within this. One that is sent meanwhile starts afterwards."""
        async with self._admitting:
            if self.running and not (cancel or self.running.is_ending):
                raise MiniError("A task is running. Wait for it, or cancel it.")
            await self.cancel()
            yield

    def _checked(self, values: Json) -> Settings:
        """Raises if these settings, or the rules in them, are wrong."""
        settings = self.project.layers(values).settings
        self.project.policy.configure(settings)
        self.project.policy.configure(self.settings)
        return settings

    def _start(self, kind: str, requests: list[Request], job: Callable[[Run], Awaitable[End]]) -> Run:
        run = self.running = Run(kind, requests)
        run.working = asyncio.ensure_future(job(run))
        run.ended = asyncio.create_task(self._end(run))
        self.announce()
        return run

    async def _outcome(self, run: Run) -> End:
        try:
            return await asyncio.shield(run.ended)
        except asyncio.CancelledError:
            run.cancel()
            raise

    async def _prepare(self, run: Run) -> Task:
        await self.project.seek_trust(self.questions)
        settings = self.configure()
        loading = self.model.load(settings)
        builder, scene, tools = await self.stage.set(settings, with_tools=run.kind == "run")
        run.requests[:1] = [with_skill(request, scene) for request in run.requests[:1]]
        for notice in await asyncio.to_thread(self.project.news):
            self.emit(notice)
        await asyncio.shield(loading)  # with no key, no empty conversation is left behind
        if run.requests and not self.conversations.fits(run.kind, settings):
            await self.conversations.start(
                run.kind, builder, scene, run.requests[0].prompt or f"/{run.requests[0].name}"
            )
        used, policy = self.conversations.current[run.kind], self.project.policy
        frozen = {tool["name"] for tool in used.opened.conversation.prefix.tools}
        if late := tools.keys() - frozen - used.missed:
            used.missed |= late
            self.emit(Notice(f"This conversation began without {', '.join(sorted(late))}. `mini.new` adds them."))
        run.task = Task(
            conversation=used.opened.conversation,
            builder=builder,
            scene=scene,
            settings=self.settings,
            tools={name: tool for name, tool in tools.items() if name in frozen},
            instructions=self.project.instructions,
            workspace=self.workspace,
            changes=TaskChanges(self.changes, used.opened.conversation.id),
            seen=used.seen,
            policy=policy,
            questions=self.questions,
            model=self.model,
            emit=self.emit,
            errors=NewErrors(self.workspace, policy.may_read),
            stepped=self.announce,
            inbox=run.inbox,
            budget=run.budget,
        )
        return run.task

    async def _perform(self, run: Run) -> End:
        task = await self._prepare(run)
        await deliver(task, run.requests[0], steering=False)
        if task.tools and task.settings.snapshots and task.settings.mode != "plan":
            self.changes.watching.prepare()
        while (end := await work(task)).status == "done":
            for request in run.requests:
                if request.comment and request.path and request not in run.inbox:
                    remove = partial(without_comment, request.comment, request.range.start.line if request.range else 0)
                    request.comment = None
                    with suppress(MiniError):
                        await task.changes.apply({request.path: remove})
            if not run.inbox:
                break
        return end

    async def _end(self, run: Run) -> End:
        await asyncio.wait([run.working])
        if run.working.cancelled():
            end = End("cancelled", "Cancelled.")
        elif isinstance(error := run.working.exception(), MiniError):
            end = End("failed", str(error), code=error.code)
        elif error:
            logging.getLogger(__name__).error("A task failed", exc_info=error)
            end = End("failed", f"An error in mini itself: {type(error).__name__}: {error}")
        else:
            end = run.working.result()
        try:
            if run.task:
                run.task.conversation.close_calls()
                for request in run.inbox:
                    run.task.conversation.request(request.prompt, steering=True)
                await run.task.changes.finish()
        except (MiniError, OSError) as error:
            self.emit(Notice(f"Not all of the changes are saved. {error}", "warning"))
        finally:
            self.running = None
        with suppress(MiniError):
            self.configure()
        changed = sorted(run.task.changes.changed) if run.task else []
        end = replace(
            end, changed=changed, conversation=run.task.conversation.id if run.task else None, usage=run.budget.usage
        )
        self.emit(end)
        self.announce()
        return end
