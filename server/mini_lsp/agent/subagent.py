"""A read-only investigation in a fresh context, on its parent's budget and under its parent's rules."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace

from mini_lsp.agent.briefing import deliver_request
from mini_lsp.agent.loop import work
from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Task
from mini_lsp.base.events import CallStarted, Event, Notice
from mini_lsp.context import ContextBuilder
from mini_lsp.context.parts import prompt
from mini_lsp.conversation.history import Conversation
from mini_lsp.tools import Output


async def investigate(tool_names: Collection[str], parent: Task, question: str, show: Callable[[str], None]) -> Output:
    def report(event: Event) -> None:
        if isinstance(event, CallStarted):
            show(f"{event.title}\n")
        elif isinstance(event, Notice):
            show(f"{event.text}\n")

    model = parent.settings.subagent_model or parent.settings.model
    settings = parent.settings.model_copy(update={"mode": "plan", "model": model, "system_prompt": prompt("subagent")})
    tools = {name: tool for name, tool in parent.tools.items() if name in tool_names}
    definitions = [tool.definition for tool in tools.values()]
    scene = replace(parent.scene, settings=settings, tools=definitions)
    preset = ContextBuilder.resolve_for_llm(prefer_react=True)
    builder = await asyncio.to_thread(preset.configured, settings, scene.root, parent.builder.warn)
    task = Task(
        id=parent.id,
        project=parent.project,
        conversation=Conversation.unstored(await asyncio.to_thread(builder.prefix, scene)),
        settings=settings,
        builder=builder,
        scene=scene,
        instructions=parent.instructions,
        tools=tools,
        changes=parent.changes,
        report=report,
        after_step=parent.after_step,
        budget=parent.budget,
        asking=parent.asking,
        parent=parent,
    )
    await deliver_request(task, Request(prompt=question))
    end = await work(task)
    return Output(end.text, ok=end.status == "done")
