"""The conversations in use, one for tasks and one for chat, and starting, resuming and replaying them."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from mini_lsp.base import events
from mini_lsp.base.messages import Json, block_text
from mini_lsp.base.storage import Warn
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.context import ContextBuilder, Scene
from mini_lsp.conversation.store import Opened, Store
from mini_lsp.settings import Settings
from mini_lsp.text.display import shorten
from mini_lsp.workspace.seen import REMEMBERED, SeenFile, SeenFiles


@dataclass
class InUse:
    opened: Opened
    shape: object
    """The settings that its prefix was made from."""
    seen: SeenFiles = field(default_factory=SeenFiles)
    missed: set[str] = field(default_factory=set)
    """The tools that came too late for its prefix, once the user has been told."""


class Conversations:
    def __init__(self, changes: ProjectChanges, warn: Warn) -> None:
        workspace, self._changes = changes.workspace, changes
        self.store = Store(workspace.root, warn)
        self.current: dict[str, InUse] = {}
        self._workspace, self._emit = workspace, workspace.editor.emit

    def fits(self, kind: str, settings: Settings) -> bool:
        return kind in self.current and self.current[kind].shape == _shape(settings)

    async def start(self, kind: str, builder: ContextBuilder, scene: Scene, title: str) -> None:
        if kind in self.current:
            self._emit(
                events.Notice("A setting changed the system prompt or the tools, so this is a new conversation.")
            )
        opened = await asyncio.to_thread(lambda: self.store.create(builder.prefix(scene), kind, title))
        self._adopt(InUse(opened, _shape(scene.settings)))

    async def resume(self, name: str | None, settings: Settings) -> str:
        name = name or await asyncio.to_thread(self.store.latest)
        await self._changes.recover()
        self._release(name)
        opened, records = await asyncio.to_thread(self.store.open, name)
        self._adopt(used := InUse(opened, _shape(settings)))
        # Taking its last edits as seen makes the next step tell the model which of them are no longer there.
        written = await asyncio.to_thread(self._changes.journal.last_written, name, REMEMBERED)
        for file, text in written.items():
            path = self._workspace.root / file
            used.seen.add(SeenFile(path, text, unseen=-1))
            if (buffer := self._workspace.editor.buffers.get(path)) and buffer.text == text:
                self._workspace.saving.expect(path)  # the server died before it was saved
        self._emit(events.Reset(opened.conversation.id))
        for event in _replay(records):
            self._emit(event)
        self._emit(events.Changes())
        return opened.conversation.id

    async def forget(self, name: str) -> None:
        if self._release(name):
            self._emit(events.Reset(None))
        await asyncio.to_thread(self.store.delete, name)
        await asyncio.to_thread(self._changes.journal.forget, name)

    def clear(self) -> None:
        for used in list(self.current.values()):
            self._release(used.opened.conversation.id)
        self._emit(events.Reset(None))

    def _adopt(self, used: InUse) -> None:
        if earlier := self.current.get(used.opened.kind):
            self._release(earlier.opened.conversation.id)
        self.current[used.opened.kind] = used

    def _release(self, name: str) -> bool:
        for kind, used in self.current.items():
            if used.opened.conversation.id == name:
                used.opened.lock.close()
                del self.current[kind]
                return True
        return False


def _shape(settings: Settings) -> object:
    context = settings.context
    return (
        settings.system_prompt,
        settings.prompt,
        settings.skills,
        settings.tools,
        settings.mcp_servers,
        context.providers,
        context.disable,
    )


def _replay(records: list[Json]) -> Iterator[events.Event]:
    shown = {r["block"]["tool_use_id"]: r.get("shown", {}) for r in records if r["kind"] == "result"}
    for record in records:
        if record["kind"] in ("request", "steer"):
            yield events.Prompt(record["text"])
        elif record["kind"] == "summary":
            yield events.Notice("The conversation was summarised here.")
        for block in record.get("blocks") or [record.get("block")]:
            match block:
                case {"type": "text", "text": text}:
                    yield events.Text(text)
                case {"type": "thinking", "thinking": text} if text:
                    yield events.Thinking(text)
                case {"type": "tool_use", "name": name}:
                    yield events.Call(block["id"], name, shown.get(block["id"], {}).get("title", name))
                case {"type": "tool_result", "tool_use_id": call}:
                    text = shorten(block_text(block), 4000)
                    yield events.Result(call, not block.get("is_error"), text, shown[call].get("diff", ""))
