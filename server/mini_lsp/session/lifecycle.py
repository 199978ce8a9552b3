"""One task from start to end: it gets its settings, tools and conversation, works, and is tidied up however it ends."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from mini_lsp.agent.briefing import deliver_request, tell_of_guesses, with_skill
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.loop import work
from mini_lsp.agent.request import without_comment
from mini_lsp.agent.task import Project, Task
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, End, Notice, Question
from mini_lsp.changes.task import TaskChanges
from mini_lsp.context import ContextBuilder, Scene
from mini_lsp.conversation.history import Conversation
from mini_lsp.session.configuration import Configuration
from mini_lsp.session.conversations import Conversations
from mini_lsp.session.running import Running
from mini_lsp.session.scenes import Scenes
from mini_lsp.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lifecycle:
    project: Project
    configuration: Configuration
    scenes: Scenes
    conversations: Conversations
    announce: Callable[[], None]
    stop_unused_servers: Callable[[Settings], None]

    async def perform(self, running: Running) -> End:
        task = await self._prepare(running)
        tell_of_guesses(task, await asyncio.to_thread(self.configuration.guesses))
        await deliver_request(task, running.requests[0])
        if task.tools:
            self._prepare_for_commands(task.settings)
        while True:
            end = await work(task)
            if end.status != "done":
                return end
            await _remove_comments(running, task)
            if not task.inbox:
                return end

    async def summarise(self, running: Running) -> End:
        await Compaction(await self._prepare(running), mid_task=False).run()
        return End("done", "Summarised the conversation.")

    async def conclude(self, running: Running) -> End:
        """Waits for the work to stop, and leaves the conversation valid and mini's edits saved."""
        await asyncio.wait([running.working])
        end, task = replace(_outcome(running.working), task=running.id), running.task
        if task is None:
            return end
        try:
            task.conversation.close_calls()
            for request in task.inbox:
                task.conversation.steer(request.prompt)
            await task.changes.finish()
        except (MiniError, OSError) as error:
            task.emit(Notice(f"Not all of the changes are saved. {error}", "warning"))
        finally:
            if running.is_beside:
                self.conversations.store.release(task.conversation.id)
        changed = sorted(task.changes.changed)
        return replace(end, changed=changed, conversation=task.conversation.id, usage=task.budget.usage)

    def _prepare_for_commands(self, settings: Settings) -> None:
        """Does the slow things now, while the model thinks."""

        def prepare_snapshot(_: object) -> None:
            if settings.snapshots and settings.mode != "plan" and self.project.sandbox.overlay_problem(settings):
                self.project.changes.recorder.prepare()

        self.project.sandbox.probe(settings).add_done_callback(prepare_snapshot)

    async def _prepare(self, running: Running) -> Task:
        async def ask(question: Question) -> Answer:
            timeout = self.configuration.settings.question_timeout
            return await self.project.ask(replace(question, task=running.id), timeout)

        await self.configuration.seek_trust(ask, running.emit)
        running.configure(self.configuration)
        loading = self.project.model.load(running.settings)
        with suppress(MiniError):  # a task that only reads can do without the journal
            await self.project.changes.ready()
        if running.kind == "run":
            self.stop_unused_servers(running.settings)
        policy = self.project.rulebook.policy(running.settings)
        builder, scene, tools = await self.scenes.prepare(policy, with_tools=running.kind == "run")
        if running.requests:
            running.requests[0] = with_skill(running.requests[0], scene)
        for notice in await asyncio.to_thread(lambda: self.configuration.news() + self.scenes.news()):
            running.emit(notice)
        await asyncio.shield(loading)  # with no key, no empty conversation is left behind
        conversation = await self._conversation(running, builder, scene)
        self.configuration.modes.begin(conversation.id, running.later_mode or running.mode)
        if running.leaves_plan and not running.later_mode:
            self.configuration.modes.leave_plan(conversation.id, running.mode)
        running.task = Task(
            id=running.id,
            project=self.project,
            conversation=conversation,
            settings=running.settings,
            builder=builder,
            scene=scene,
            instructions=self.scenes.instructions,
            tools=self.conversations.usable_tools(conversation, scene, tools, running.emit),
            changes=TaskChanges(self.project.changes, running.id, conversation.id),
            report=running.report,
            after_step=self.announce,
            inbox=running.inbox,
        )
        self.announce()
        return running.task

    async def _conversation(self, running: Running, builder: ContextBuilder, scene: Scene) -> Conversation:
        if not running.requests:
            return self.conversations.current[running.kind]
        title = running.requests[0].prompt or f"/{running.requests[0].name}"
        if running.is_beside:
            return await self.conversations.create(running.kind, builder, scene, title)
        return await self.conversations.fitting(running.kind, builder, scene, title, running.emit)


async def _remove_comments(running: Running, task: Task) -> None:
    """The `mini:` comments of the requests that are done."""
    for request in running.requests:
        if request.comment and request.path and request not in task.inbox:
            line = request.range.start.line if request.range else 0
            remove = partial(without_comment, request.comment, line)
            request.comment = None
            changes = task.changes.for_call()
            changes.permit([request.path])
            with suppress(MiniError):
                await changes.apply({request.path: remove})


def _outcome(working: asyncio.Task[End]) -> End:
    if working.cancelled():
        return End("cancelled", "Cancelled.")
    error = working.exception()
    if error is None:
        return working.result()
    if isinstance(error, MiniError):
        return End("failed", str(error), code=error.code)
    logger.error("A task failed", exc_info=error)
    return End("failed", f"An error in mini itself: {type(error).__name__}: {error}")
