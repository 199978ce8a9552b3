"""The conversations in use, one for tasks and one for chat, and starting and resuming them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Changes, Emit, Notice, Reset
from mini_lsp.base.storage import Warn
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.context import ContextBuilder, Scene
from mini_lsp.conversation.history import Conversation, Kind
from mini_lsp.conversation.store import ConversationStore
from mini_lsp.session.configuration import Configuration
from mini_lsp.session.replay import replay
from mini_lsp.settings import Settings
from mini_lsp.tools import Tool
from mini_lsp.workspace.seen import ALL_LINES, REMEMBERED, SeenFile


class Conversations:
    def __init__(self, changes: ProjectChanges, configuration: Configuration, warn: Warn) -> None:
        self._configuration = configuration
        self._changes, self._workspace = changes, changes.workspace
        self._emit = changes.workspace.editor.emit
        self.store = ConversationStore(changes.workspace.root, warn)
        self.current: dict[Kind, Conversation] = {}
        self._made_with: dict[Kind, object] = {}
        """The settings that each one's prefix was made from. For a resumed one, the configured ones."""
        self._lacking: set[tuple[str, str]] = set()
        """A conversation and a tool that came too late for it, once the user has been told."""

    async def create(self, kind: Kind, builder: ContextBuilder, scene: Scene, title: str) -> Conversation:
        """It does not become the current one."""
        return await asyncio.to_thread(lambda: self.store.create(builder.prefix(scene), kind, title))

    async def fitting(self, kind: Kind, builder: ContextBuilder, scene: Scene, title: str, emit: Emit) -> Conversation:
        """The current one, or a new one in its place if the scene's settings would give another prefix."""
        if kind in self.current:
            if kind not in self._made_with:
                self._made_with[kind] = _prefix_settings(self._configuration.settings)
            if self._made_with[kind] == _prefix_settings(scene.settings):
                return self.current[kind]
            emit(Notice("A setting changed the system prompt or the tools, so this is a new conversation."))
        self._adopt(await self.create(kind, builder, scene, title))
        self._made_with[kind] = _prefix_settings(scene.settings)
        return self.current[kind]

    def usable_tools(
        self, conversation: Conversation, scene: Scene, tools: Mapping[str, Tool[Any]], emit: Emit
    ) -> dict[str, Tool[Any]]:
        """Those that its prefix has, or can reach. The user hears of any other that a new conversation would have."""
        frozen = {tool["name"] for tool in conversation.prefix.tools}
        can_forward = any(tools[name].forwards for name in frozen & tools.keys())
        usable = {name: tool for name, tool in tools.items() if name in frozen or (tool.on_demand and can_forward)}
        wanted = {tool["name"] for tool in scene.tools}
        if late := sorted(name for name in wanted - usable.keys() if (conversation.id, name) not in self._lacking):
            self._lacking.update((conversation.id, name) for name in late)
            emit(Notice(f"This conversation began without {', '.join(late)}. `mini.new` adds them."))
        return usable

    async def resume(self, name: str) -> str:
        await self._changes.recover()
        self._release(name)
        conversation, records = await asyncio.to_thread(self.store.open, name)
        self._adopt(conversation)
        with suppress(MiniError):  # left to its next task, which starts only once the settings are mended
            self._made_with[conversation.kind] = _prefix_settings(self._configuration.settings)
        # Taking its last edits as seen makes the next step tell the model which of them are no longer there.
        written = await asyncio.to_thread(self._changes.journal.last_written, name, REMEMBERED)
        for file, text in written.items():
            path = self._workspace.root / file
            conversation.seen.add(SeenFile(path, text, unseen=ALL_LINES))
            if (buffer := self._workspace.editor.buffers.get(path)) and buffer.text == text:
                self._workspace.saving.expect(path)  # the server died before it was saved
        self._emit(Reset(conversation.id))
        for event in replay(records):
            self._emit(event)
        self._emit(Changes())
        self._changes.recovery.repeat_warnings()
        return conversation.id

    async def forget(self, name: str) -> None:
        if any(conversation.id == name for conversation in self.current.values()):
            self._release(name)
            self._emit(Reset(None))
        await asyncio.to_thread(self.store.delete, name)
        await asyncio.to_thread(self._changes.journal.forget, name)

    def clear(self) -> None:
        for conversation in list(self.current.values()):
            self._release(conversation.id)
        self._emit(Reset(None))

    def _adopt(self, conversation: Conversation) -> None:
        if earlier := self.current.get(conversation.kind):
            self._release(earlier.id)
        self.current[conversation.kind] = conversation
        self._made_with.pop(conversation.kind, None)

    def _release(self, name: str) -> None:
        self.store.release(name)
        self.current = {kind: each for kind, each in self.current.items() if each.id != name}


def _prefix_settings(settings: Settings) -> object:
    return (
        settings.system_prompt,
        settings.prompt,
        settings.skills,
        settings.tools,
        settings.mcp_servers,
        settings.context.providers,
        settings.context.disable,
    )
