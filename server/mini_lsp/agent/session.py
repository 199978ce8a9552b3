"""One project with one editor: runs a task at a time, steers it, and ends it tidily however it ends."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mini_lsp import events
from mini_lsp.agent.briefing import deliver, find_skill
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.loop import work
from mini_lsp.agent.project import Project
from mini_lsp.agent.questions import Questions
from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Budget, Task
from mini_lsp.agent.threads import Threads
from mini_lsp.context import ContextBuilder, Runtime, Scene, resolve_for_llm
from mini_lsp.errors import MiniError
from mini_lsp.events import End, Notice
from mini_lsp.messages import Json
from mini_lsp.model.client import Model
from mini_lsp.settings import Settings
from mini_lsp.tools import Tool
from mini_lsp.workspace.diagnostics import NewErrors
from mini_lsp.workspace.files import Workspace

Toolbox = Callable[[Scene], Awaitable[list[Tool[Any]]]]


@dataclass
class Run:
    kind: str
    requests: list[Request]
    inbox: list[Request] = field(default_factory=list)
    budget: Budget = field(default_factory=Budget)
    task: Task | None = None
    working: "asyncio.Task[End]" = field(init=False)
    """Cancelling this stops the work; `ended` then still saves and reports."""
    ended: "asyncio.Task[End]" = field(init=False)


class Session:
    def __init__(
        self, project: Project, workspace: Workspace, toolbox: Toolbox, runtime: Runtime | None = None
    ) -> None:
        self.project, self.workspace, self.emit = project, workspace, workspace.editor.emit
        self.model = Model()
        self.questions = Questions(workspace.editor, self.announce)
        self.threads = Threads(workspace, self.warn)
        self.settings = Settings()
        """Those in force when they were last read."""
        self.running: Run | None = None
        self._toolbox, self._runtime = toolbox, runtime or Runtime()
        self._loop = asyncio.get_running_loop()

    def warn(self, text: str) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self.emit, Notice(text, "warning"))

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
        self.project.policy.configure(self.project.layers(values).settings)  # raises before anything is kept
        self.project.chosen |= values
        for request in self.running.requests if self.running else ():
            for key in values:
                request.settings.pop(key, None)
        self.configure()
        self.announce()

    def state(self) -> events.State:
        thread = self.threads.current.get(self.running.kind if self.running else "run")
        conversation, settings = thread and thread.opened.conversation, self.settings
        return events.State(
            "waiting" if self.questions.open else "working" if self.running else "idle",
            settings.mode,
            settings.model,
            settings.effort,
            conversation.id if conversation else None,
            conversation.tokens if conversation else 0,
            self.model.window(settings),
            conversation.usage.cost if conversation else None,
        )

    def announce(self) -> None:
        self.emit(self.state())

    async def run(self, request: Request, kind: str = "run") -> End:
        """Start a task, or steer the one that runs. Cancelling this cancels the task."""
        while (run := self.running) and run.working.done():
            await asyncio.wait([run.ended])
        if run is None:
            run = self._start(kind, request, self._perform)
        elif run.kind != kind or not run.requests[0].prompt + (run.requests[0].name or ""):
            raise MiniError("mini is busy with something else. Wait for it, or cancel it.")
        else:
            request = _with_skill(
                request, await asyncio.to_thread(self.project.scene, self.project.layers(request.settings).settings)
            )
            if run.working.done():
                return await self.run(request, kind)
            run.requests.append(request)
            run.inbox.append(request)
            self.configure()
        self.emit(events.Prompt(f"/{request.name} {request.prompt}".strip() if request.name else request.prompt))
        return await self._outcome(run) if request.wait else End("running", "", conversation=self.state().conversation)

    async def compact(self) -> End:
        async def summarise(run: Run) -> End:
            await Compaction(await self._prepare(run)).run()
            return End("done", "Summarised the conversation.")

        self.require_idle()
        if (
            not self.threads.fits("run", self.configure())
            or not self.threads.current["run"].opened.conversation.messages
        ):
            raise MiniError("There is no conversation to summarise.")
        return await self._outcome(self._start("run", Request(), summarise))

    async def cancel(self) -> None:
        if run := self.running:
            run.working.cancel()
            await asyncio.wait([run.ended])

    def require_idle(self) -> None:
        if self.running:
            raise MiniError("A task is running. Wait for it, or cancel it.")

    async def stage(
        self, kind: str, settings: Settings, preset: ContextBuilder | None = None
    ) -> tuple[ContextBuilder, Scene, list[Tool[Any]]]:
        """The builder, the scene and the tools for one call site."""
        scene = await asyncio.to_thread(self.project.scene, settings)
        tools = await self._toolbox(scene) if kind == "run" else []
        runtime = replace(self._runtime, use_skills=bool(scene.skills or settings.skills.active))
        builder = resolve_for_llm(preset, runtime, allow_skills=kind == "run", prefer_react=kind == "run", tools=tools)
        if builder is not runtime.builder:
            builder = await asyncio.to_thread(builder.configured, settings, scene.root, self.warn)
        tools = [tool for tool in tools if builder.has("tools") and not self.project.policy.hides(tool.name)]
        return builder, replace(scene, tools=[tool.definition for tool in tools]), tools

    def _start(self, kind: str, request: Request, job: Callable[[Run], Awaitable[End]]) -> Run:
        run = self.running = Run(kind, [request])
        self.workspace.changed = set()
        run.working = asyncio.ensure_future(job(run))
        run.ended = asyncio.create_task(self._end(run))
        self.announce()
        return run

    async def _outcome(self, run: Run) -> End:
        try:
            return await asyncio.shield(run.ended)
        except asyncio.CancelledError:
            run.working.cancel()
            raise

    async def _prepare(self, run: Run) -> Task:
        await self.project.seek_trust(self.questions)
        settings = self.configure()
        loading = self.model.load(settings)
        builder, scene, tools = await self.stage(run.kind, settings)
        run.requests[0] = request = _with_skill(run.requests[0], scene)
        for notice in await asyncio.to_thread(self.project.news):
            self.emit(notice)
        await asyncio.shield(loading)  # with no key, no empty conversation is left behind
        if not self.threads.fits(run.kind, settings):
            await self.threads.start(run.kind, builder, scene, request.prompt or f"/{request.name}")
        thread, policy = self.threads.current[run.kind], self.project.policy
        offered = {tool["name"] for tool in thread.opened.conversation.prefix.tools}
        for name in settings.skills.active:
            policy.trust_folder(scene.skills[name].folder) if name in scene.skills else None
        run.task = Task(
            conversation=thread.opened.conversation,
            builder=builder,
            scene=scene,
            settings=self.settings,
            tools={tool.name: tool for tool in tools if tool.name in offered},
            instructions=self.project.instructions,
            workspace=self.workspace,
            sights=thread.sights,
            policy=policy,
            questions=self.questions,
            model=self.model,
            emit=self.emit,
            errors=NewErrors(self.workspace, policy.may_read),
            stepped=self.announce,
            inbox=run.inbox,
            budget=run.budget,
        )
        thread.opened.journal.begin()
        return run.task

    async def _perform(self, run: Run) -> End:
        task = await self._prepare(run)
        await deliver(task, run.requests[0], steering=False)
        if task.tools and task.settings.snapshots:
            self.workspace.snapshots.prepare()
        while (end := await work(task)).status == "done":
            for request in run.requests:
                if request.comment and request.path:
                    with suppress(MiniError):
                        await self.workspace.apply({request.path: partial(_without_comment, request.comment)})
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
            await self.workspace.settle()
            await self.workspace.saving.after_task()
        except (MiniError, OSError) as error:
            self.emit(Notice(f"Not all of the changes are saved. {error}", "warning"))
        finally:
            self.running = None
        with suppress(MiniError):
            self.configure()
        changed = sorted(map(self.workspace.name, self.workspace.changed))
        end = replace(
            end, changed=changed, conversation=run.task.conversation.id if run.task else None, usage=run.budget.usage
        )
        self.emit(end)
        self.announce()
        return end


def _with_skill(request: Request, scene: Scene) -> Request:
    """A prompt that starts with `/name` runs that skill. Any other `/` is a path."""
    if request.name:
        find_skill(scene.skills.values(), request.name)
    elif (match := re.match(r"\s*/(\S+)\s*(.*)", request.prompt, re.DOTALL)) and match[1] in scene.skills:
        return request.model_copy(update={"name": match[1], "prompt": match[2]})
    return request


def _without_comment(comment: str, text: str | None) -> str:
    if text is None:
        raise MiniError("The file is gone.")
    escaped = re.escape(comment)
    return re.sub(rf"^[ \t]*{escaped}[ \t]*(?:\r?\n|\Z)|[ \t]*{escaped}", "", text, count=1, flags=re.MULTILINE)
