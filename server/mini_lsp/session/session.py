"""One project with one editor. This is all that a front end calls; what happens comes back as events."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from mini_lsp.agent.request import Request
from mini_lsp.agent.subagent import investigate
from mini_lsp.agent.task import Project
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End, Notice, State
from mini_lsp.base.folders import Folders
from mini_lsp.base.messages import Json, estimate
from mini_lsp.base.offload import import_large
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.context import ContextBuilder
from mini_lsp.context.instructions import Instructions
from mini_lsp.context.skills import Skill
from mini_lsp.conversation.store import Listed
from mini_lsp.execution.jobs import Jobs
from mini_lsp.execution.sandbox import Sandbox
from mini_lsp.model.catalog import ASSUMED_WINDOW, PRICES
from mini_lsp.model.client import Model
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.rulebook import Rulebook
from mini_lsp.search.fuzzy import best_matches
from mini_lsp.session.checkup import Check, check_up
from mini_lsp.session.configuration import Configuration, Source
from mini_lsp.session.conversations import Conversations
from mini_lsp.session.lifecycle import Lifecycle
from mini_lsp.session.pending import PendingChanges
from mini_lsp.session.preview import Preview, PreviewPart
from mini_lsp.session.questions import Questions
from mini_lsp.session.scenes import Scenes
from mini_lsp.session.tasks import TaskTable
from mini_lsp.session.toolbox import Toolbox
from mini_lsp.settings import Effort, Mode, Settings
from mini_lsp.tools import Tool
from mini_lsp.workspace.editor import Editor
from mini_lsp.workspace.files import Workspace

__all__ = ["Request", "Session"]

PRESETS = {"chat": ContextBuilder.for_chat, "react": ContextBuilder.for_react, "skill": ContextBuilder.for_skill}
FILES_SHOWN = 50
FILES_SEARCHED = 200_000


class Session:
    """A method raises `MiniError` with a message for the user. A task that fails returns that as its outcome."""

    def __init__(
        self,
        root: Path,
        editor: Editor,
        options: Source,
        instructions: Instructions,
        tools: Sequence[Tool[Any]],
        subagent_tools: Collection[str],
    ) -> None:
        self.root, self.editor, self._loop = root, editor, asyncio.get_running_loop()
        self.questions = Questions(editor, self._announce)
        folders = Folders()
        workspace = Workspace(root, editor, folders)
        changes = ProjectChanges(workspace, self._warn)
        project = self._project = Project(
            workspace=workspace,
            changes=changes,
            rulebook=Rulebook(root, folders),
            sandbox=Sandbox(workspace, changes.journal),
            jobs=Jobs(),
            model=Model(),
            ask=self.questions.ask,
            investigate=partial(investigate, subagent_tools),
        )
        self.grants = project.rulebook.grants
        self.configuration = Configuration(root, options, project.rulebook)
        self._toolbox = Toolbox(root, tools, self.configuration.mcp_file, self._warn)
        self._scenes = Scenes(workspace, instructions, self._toolbox, self._warn)
        self._conversations = Conversations(project.changes, self.configuration, self._warn)
        lifecycle = Lifecycle(
            project, self.configuration, self._scenes, self._conversations, self._announce, self._stop_unused_servers
        )
        self._tasks = TaskTable(lifecycle, self._announce)
        self.changes = PendingChanges(project, self._tasks, self.configuration)

    # Tasks

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks.running)

    async def run(self, request: Request) -> End:
        """Starts a task, or steers the one that runs. Cancelling this cancels the task."""
        return await self._tasks.run(request, "run")

    async def run_beside(self, request: Request) -> End:
        """Starts a task in a conversation of its own, whatever else runs."""
        return await self._tasks.run_beside(request)

    async def chat(self, request: Request) -> End:
        return await self._tasks.run(request, "chat")

    async def accept(self, request: Request) -> End:
        """Takes the current conversation out of `plan`, and has the plan carried out. The prompt may be empty."""
        prompt = f"I accept the plan. Carry it out. {request.prompt}".strip()
        return await self._tasks.accept(request.model_copy(update={"prompt": prompt}))

    async def cancel(self, task: str | None = None) -> None:
        """That task, or all. Returns once they have stopped."""
        await self._tasks.cancel(task)

    async def choose(self, values: Json) -> None:
        """Settings for the running tasks, from their next step, and for all later ones."""
        await self._tasks.choose(values)
        self._announce()
        try:
            self.configuration.layers()
        except MiniError as error:
            self._warn(f"That is set, but no new task can start. {error}")

    # Conversations

    async def new(self) -> None:
        async with self._tasks.cancelled():
            await asyncio.to_thread(self._scenes.reload)
            self._conversations.clear()
        self._announce()

    async def resume(self, conversation: str | None = None) -> str:
        """By default the latest. Returns its id, which is a new one if it had to be copied."""
        async with self._tasks.idle():
            if conversation is None:
                conversation = await asyncio.to_thread(self._conversations.store.latest)
            resumed = await self._conversations.resume(conversation)
            self.configuration.modes.copy(conversation, resumed)
            if current := self._conversations.current.get("run"):
                self.configuration.modes.resume(current.id)
        self._announce()
        return resumed

    async def forget(self, conversation: str) -> None:
        async with self._tasks.idle():
            await self._conversations.forget(conversation)
        self._announce()

    async def compact(self) -> End:
        return await self._tasks.compact()

    # Queries. None of them changes a task, a conversation or a setting.

    def state(self) -> State:
        main, settings = self._tasks.main, self._shown_settings()
        conversation = self._conversations.current.get(main.kind if main else "run")
        to_resume = self._conversations.current.get("run", conversation)
        activity: Literal["idle", "working", "waiting"] = "working" if self.is_busy else "idle"
        return State(
            "waiting" if self.questions.open else activity,
            settings.mode,
            settings.model,
            settings.effort,
            to_resume.id if to_resume else None,
            conversation.tokens if conversation else 0,
            self._project.model.window(settings) or ASSUMED_WINDOW,
            conversation.usage.cost if conversation else None,
            plan_chosen=self.configuration.modes.current == "plan",
            task=main.id if main else None,
        )

    def choices(self) -> dict[str, Sequence[str]]:
        """The values that a picker can offer for each of these settings."""
        models = list(dict.fromkeys([*PRICES, self._shown_settings().model]))
        return {"model": models, "effort": get_args(Effort), "mode": get_args(Mode)}

    async def conversations(self) -> list[Listed]:
        return await asyncio.to_thread(self._conversations.store.listing)

    async def skills(self) -> list[Skill]:
        return list((await self._scenes.scene(self._policy())).skills.values())

    async def files(self, query: str) -> list[str]:
        tree = self._project.workspace.tree
        return await asyncio.to_thread(lambda: best_matches(tree.files(FILES_SEARCHED), query, FILES_SHOWN))

    async def preview(self, preset: str | None = None) -> Preview:
        """The next request of the current conversation, or the first of a new one with that preset."""
        chosen = PRESETS[preset]() if preset in PRESETS else None
        builder, scene, _ = await self._scenes.prepare(self._policy(), preset=chosen)
        if chosen is None:
            scene = replace(scene, conversation=self._conversations.current.get("run"))
        shown = await asyncio.to_thread(builder.show, scene)
        for problem in self._scenes.instructions.problems:
            self._warn(problem)
        return Preview([PreviewPart(slot, part.source, estimate(part.text), part.text) for slot, part in shown])

    def check_up(self) -> AsyncIterator[Check]:
        return check_up(self._project, self.configuration, self._scenes)

    # The server's life

    async def warm(self) -> None:
        """Does ahead of time what the first task would wait for."""
        with suppress(MiniError):  # that task reports it
            policy = self._policy()
            await asyncio.gather(self._project.model.warm(policy.settings), self._scenes.prepare(policy))
            await asyncio.to_thread(import_large, "filelock")

    async def close(self) -> None:
        """Leaves no process behind."""
        self._project.jobs.close()
        await asyncio.wait([asyncio.create_task(self.cancel())], timeout=1)
        await self._toolbox.close()
        self._project.sandbox.close()
        self._project.changes.recorder.close()

    def _policy(self) -> Policy:
        return self._project.rulebook.policy(self.configuration.settings)

    def _shown_settings(self) -> Settings:
        if main := self._tasks.main:
            return main.shown_settings(self.configuration)
        return self.configuration.shown(self.configuration.modes.current)

    def _stop_unused_servers(self, settings: Settings) -> None:
        if len(self._tasks.running) == 1:
            self._toolbox.stop_other_servers(settings)

    def _announce(self) -> None:
        self.editor.emit(self.state())

    def _warn(self, text: str) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self.editor.emit, Notice(text, "warning"))
