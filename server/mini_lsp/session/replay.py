"""A stored conversation as the events that it was first shown by."""

from collections.abc import Iterator
from dataclasses import replace

from mini_lsp.agent.calls import SHOWN_LIMIT
from mini_lsp.agent.task import new_id
from mini_lsp.base.events import CallEnded, CallStarted, Event, Notice, Text, Thinking, UserMessage
from mini_lsp.base.messages import Block, Json, block_text
from mini_lsp.text.diff_size import diff_size
from mini_lsp.text.display import shorten


def replay(records: list[Json]) -> Iterator[Event]:
    results = {record["block"]["tool_use_id"]: record for record in records if record["kind"] == "result"}
    task = None
    for record in records:
        match record["kind"]:
            case "request":
                task = record.get("task")
                yield UserMessage(record["text"], task=task)
            case "steer":
                yield UserMessage(record["text"], task=task)
            case "summary":
                yield Notice("The conversation was summarised here.", task=task)
            case "reply":
                reply = new_id()
                for block in record["blocks"]:
                    yield from (replace(event, task=task, reply=reply) for event in _events(block, results))


def _events(block: Block, results: dict[str, Json]) -> Iterator[Event]:
    match block:
        case {"type": "text", "text": text}:
            yield Text(text)
        case {"type": "thinking", "thinking": text} if text:
            yield Thinking(text)
        case {"type": "tool_use", "id": call, "name": name} if call in results:
            result, shown = results[call]["block"], results[call].get("shown", {})
            text, diff = shorten(block_text(result), SHOWN_LIMIT), shown.get("diff", "")
            yield CallStarted(call, shown.get("tool", name), shown.get("title", name))
            yield CallEnded(call, not result.get("is_error"), text, diff, *diff_size(diff))
        case {"type": "tool_use", "id": call, "name": name}:  # the server died while it ran
            yield CallStarted(call, name, name)
            yield CallEnded(call, False, "Stopped.")
