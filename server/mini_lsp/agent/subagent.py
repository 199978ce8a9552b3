"""A read-only investigation in a fresh context, on its parent's budget."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace

from mini_lsp.agent.briefing import deliver
from mini_lsp.agent.loop import work
from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Task
from mini_lsp.base import events
from mini_lsp.context import resolve_for_llm
from mini_lsp.context.parts import prompt
from mini_lsp.conversation.history import Conversation
from mini_lsp.tools import Output
from mini_lsp.workspace.diagnostics import NewErrors
from mini_lsp.workspace.seen import SeenFiles


async def investigate(parent: Task, tool_names: Collection[str], question: str, show: Callable[[str], None]) -> Output:
    def emit(event: events.Event) -> None:
        if isinstance(event, events.Call | events.Notice):
            show(f"{event.title if isinstance(event, events.Call) else event.text}\n")

    changes = {"mode": "plan", "model": parent.settings.subagent_model or parent.settings.model}
    settings = parent.settings.model_copy(update={**changes, "system_prompt": prompt("subagent")})
    tools = {name: tool for name, tool in parent.tools.items() if name in tool_names}
    scene = replace(parent.scene, settings=settings, tools=[tool.definition for tool in tools.values()])
    builder = await asyncio.to_thread(
        resolve_for_llm(prefer_react=True).configured, settings, scene.root, parent.builder.warn
    )
    conversation = Conversation("subagent", await asyncio.to_thread(builder.prefix, scene), lambda record: None)
    task = replace(
        parent,
        conversation=conversation,
        builder=builder,
        scene=scene,
        settings=settings,
        tools=tools,
        seen=SeenFiles(),
        errors=NewErrors(parent.workspace, parent.policy.may_read),
        emit=emit,
        inbox=[],
    )
    await deliver(task, Request(prompt=question), steering=False)
    end = await work(task)
    return Output(end.text, ok=end.status == "done")
