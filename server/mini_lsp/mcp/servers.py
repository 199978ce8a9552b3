"""The tools of MCP servers. Each server lives in a task of its own, so that none holds up another, or mini."""

import asyncio
import importlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import RootModel

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.storage import Warn, digest
from mini_lsp.mcp.config import expand, parse
from mini_lsp.policy.effects import Effects
from mini_lsp.settings import McpServer
from mini_lsp.tools import Action, Output, Scope, Tool
from mini_lsp.tools.function import spell_out

if TYPE_CHECKING:
    from mini_lsp.mcp.connection import Session

__all__ = ["Servers", "parse"]

START_LIMIT = 120
NAME_LIMIT = 128


class _Anything(RootModel[Json]):
    """The server checks its own arguments."""


class Servers:
    def __init__(self, root: Path, warn: Warn) -> None:
        self._root, self._warn = root, warn
        self._servers: dict[str, _Server] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._names: dict[tuple[str, str], str] = {}

    def configure(self, servers: Mapping[str, McpServer]) -> None:
        """Stops those that are gone or changed, and starts in the background those that are not running."""
        for name, server in list(self._servers.items()):
            if servers.get(name) != server.config:
                del self._servers[name]
                server.task.cancel()
                self._ending.add(server.task)
                server.task.add_done_callback(self._ending.discard)
        for name, config in servers.items():
            if name in self._servers:
                self._servers[name].revive()
            else:
                self._servers[name] = _Server(name, config, self._root, self._warn)

    async def tools(self, wait: float) -> list[Tool[Any]]:
        """Those known after `wait` seconds at most. No server is waited for twice."""
        new = [server for server in self._servers.values() if not server.awaited]
        if new:
            await asyncio.wait([server.started for server in new], timeout=wait)
        for server in new:
            server.awaited = True
            if not server.started.done():
                server.warn("is still starting. Once it is ready, new conversations have its tools.")
        return [
            self._tool(name, tool, *definition)
            for name, server in sorted(self._servers.items())
            for tool, definition in server.definitions.items()
        ]

    async def close(self) -> None:
        self.configure({})
        if self._ending:
            await asyncio.wait(self._ending)

    def _tool(self, server: str, tool: str, description: str, schema: Json) -> Tool[_Anything]:
        name = self._name(server, tool)

        async def declare(arguments: _Anything, scope: Scope) -> Action:
            async def run() -> Output:
                if server not in self._servers:
                    raise MiniError(f"The MCP server `{server}` is no longer configured.")
                return await self._servers[server].call(tool, arguments.root, scope.show)

            # A server's own word that a tool only reads is a hint, and never a reason not to ask.
            return Action(spell_out(name, arguments.root), Effects(opaque=True), run)

        return Tool(name, description, _Anything, declare, schema)

    def _name(self, server: str, tool: str) -> str:
        """Valid for the API, and never given to another tool, since conversations and rules hold on to it."""
        if (server, tool) not in self._names:
            name = re.sub(r"[^a-zA-Z0-9_-]", "_", f"mcp__{server}__{tool}")
            if len(name) > NAME_LIMIT or name in self._names.values():
                name = f"{name[: NAME_LIMIT - 9]}_{digest(ascii((server, tool)).encode())[:8]}"
            self._names[server, tool] = name
        return self._names[server, tool]


class _Server:
    def __init__(self, name: str, config: McpServer, root: Path, warn: Warn) -> None:
        self.config = config
        self.definitions: dict[str, tuple[str, Json]] = {}
        self.awaited = False
        self._name, self._root, self._warn = name, root, warn
        self._said: set[str] = set()
        self._failing = False
        self._start()

    def warn(self, predicate: str) -> None:
        self._say(f"The MCP server `{self._name}` {predicate}")

    def revive(self) -> None:
        if self.task.done():
            self._start()

    async def call(self, tool: str, arguments: Json, show: Callable[[str], None]) -> Output:
        try:
            async with asyncio.timeout(self.config.timeout):
                if self.started.done() and (last := self.started.result()) and last.lost.is_set():
                    await asyncio.wait([self.task])
                self.revive()
                if not (session := await asyncio.shield(self.started)):
                    raise MiniError("is not running. The user has been told why.")
                return await session.call(tool, arguments, show)
        except TimeoutError:
            cause = f"gave no answer in {self.config.timeout:g} seconds. The call may still take effect."
        except MiniError as error:
            cause = str(error)
        raise MiniError(f"The MCP server `{self._name}` {cause}")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)

    def _start(self) -> None:
        started: asyncio.Future[Session | None] = asyncio.get_running_loop().create_future()
        self.started, self.task = started, asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: None if started.done() else started.set_result(None))

    async def _run(self) -> None:
        try:
            config = expand(self._name, self.config, self._say)
            await asyncio.to_thread(importlib.import_module, "mini_lsp.mcp.connection")
            from mini_lsp.mcp.connection import connect

            async with asyncio.timeout(START_LIMIT) as limit, connect(config, self._root) as session:
                self.definitions = await session.definitions(self.warn)
                limit.reschedule(None)
                self._failing = False
                self.started.set_result(session)
                await session.lost.wait()
                raise MiniError("The connection closed")
        except Exception as error:
            if not self._failing:  # each task tries it again
                self._failing = True
                cause = f"no answer in {START_LIMIT} seconds." if isinstance(error, TimeoutError) else error
                self._warn(
                    f"The MCP server `{self._name}` {'stopped' if self.started.done() else 'did not start'}: {cause}"
                )
