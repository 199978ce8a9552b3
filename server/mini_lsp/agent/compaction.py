"""Replaces the history by a summary, written in a fresh request that has the transcript as text."""

import math
from dataclasses import replace

from mini_lsp.agent.task import Task
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Event, Notice
from mini_lsp.base.messages import THINKING, block_text, estimate
from mini_lsp.context import ContextBuilder, Persona
from mini_lsp.conversation.history import Conversation
from mini_lsp.model.catalog import ASSUMED_WINDOW
from mini_lsp.model.faults import Overflow
from mini_lsp.model.stream import Listener
from mini_lsp.settings import PromptTexts
from mini_lsp.text.display import shorten

FULL = 0.8
IN_A_ROW = 2
"""Summaries with at most one step between them. More would be a loop."""
BYTES_A_TOKEN = 2
"""Few, so that the first try at a summary is likely to fit."""
TOOL_TEXT_LIMIT = 3_000
SMALLEST_TRANSCRIPT = 2_000
LEAD = "<summary>\nThe conversation so far was replaced by this summary. Read files again before you rely on them.\n\n"
TRAIL = "\nThe instructions in force and the user's latest request follow, word for word."


class Compaction:
    def __init__(self, task: Task, *, mid_task: bool = True) -> None:
        self._task, self._mid_task = task, mid_task
        self._in_a_row, self._last_step = 0, 0

    async def when_needed(self) -> None:
        task = self._task
        # A guess at the window must not cost the history: if it is too small, the API says so.
        window = task.project.model.window(task.settings) or math.inf
        threshold = min(task.settings.context.compact_at, FULL * window)
        if task.conversation.tokens > threshold and len(task.conversation.messages) > 1:
            await self.run()

    async def run(self) -> None:
        task, conversation = self._task, self._task.conversation
        self._in_a_row = self._in_a_row + 1 if task.budget.steps <= self._last_step + 1 else 1
        if self._in_a_row > IN_A_ROW:
            raise MiniError(
                f"The context is too full even after a summary. Its largest parts: {_largest(conversation)}."
            )
        task.emit(Notice(f"Summarising about {conversation.tokens:,} tokens of conversation."))
        transcript = _transcript(conversation)
        window = task.project.model.window(task.settings) or ASSUMED_WINDOW
        room = min(len(transcript.encode(errors="replace")), BYTES_A_TOKEN * window)
        while True:
            try:
                return await self._summarise(shorten(transcript, room))
            except Overflow:
                room //= 2
                if room < SMALLEST_TRANSCRIPT:
                    raise MiniError(
                        f"The window is too small for a summary. What fills it: {_largest(conversation)}."
                    ) from None

    async def _summarise(self, transcript: str) -> None:
        task = self._task
        settings = task.settings.model_copy(update={"effort": "low", "system_prompt": None, "prompt": PromptTexts()})
        builder = ContextBuilder.resolve_for_llm(ContextBuilder([Persona("summary")]))
        fresh = Conversation.unstored(builder.prefix(replace(task.scene, settings=settings)))
        fresh.request(f"<transcript>\n{transcript}\n</transcript>\nWrite the summary.", task.id)

        def pass_on_notices(event: Event) -> None:
            if isinstance(event, Notice):
                task.emit(event)

        model, listener = task.project.model, Listener(pass_on_notices, spent=task.budget.spend)
        for whole in (False, True):
            reply = await model.reply(builder.prompt(fresh), settings, listener, whole=whole)
            task.budget.steps += 1
            if reply.stop != "max_tokens":
                break
        if reply.stop == "model_context_window_exceeded":
            raise Overflow
        if reply.stop == "refusal" and self._mid_task:
            raise MiniError(f"{task.declined(reply.explanation)} If it declines again, use `mini.new`.")
        if reply.stop != "end_turn" or not reply.text.strip():
            raise MiniError(f"The model gave no whole summary ({reply.stop}). Try `mini.compact` again, or `mini.new`.")
        summary = f"{LEAD}{reply.text}\n</summary>"
        if self._mid_task:
            summary += TRAIL
        task.conversation.summarise(summary, reply.usage, mid_task=self._mid_task)
        self._last_step = task.budget.steps


def _transcript(conversation: Conversation) -> str:
    lines, in_force = [], set(conversation.notes.values())
    for message in conversation.messages:
        for block in message.content:
            if block["type"] == "text" and block["text"] not in in_force:
                lines.append(f"[{message.role}] {block['text']}")
            elif block["type"] not in ("text", *THINKING):
                lines.append(f"[{block['type']}] {shorten(block_text(block), TOOL_TEXT_LIMIT)}")
    return "\n\n".join(lines)


def _largest(conversation: Conversation) -> str:
    texts = {**dict(conversation.prefix.system), **conversation.notes, "the request": "".join(conversation.requests)}
    sizes = {name: estimate(text) for name, text in texts.items()}
    sizes["the tools"] = estimate(str(conversation.prefix.tools))
    sizes["the history"] = conversation.tokens - sum(sizes.values())
    return ", ".join(
        f"{name} ({sizes[name]:,} tokens)" for name in sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
    )
