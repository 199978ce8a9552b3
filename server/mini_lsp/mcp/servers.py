"""The tools of MCP servers. Each server lives in a task of its own, so that none holds up another, or mini."""

import asyncio
import importlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import RootModel

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.storage import Warn, digest
from mini_lsp.mcp.config import expand
from mini_lsp.policy.effects import Effects
from mini_lsp.settings import McpServer
from mini_lsp.tools import Action, Output, Scope, Tool
from mini_lsp.tools.function import spell_out
from mini_lsp.tools.mending import mend
lazy from mini_lsp.mcp.connection import McpConnection, connect

START_LIMIT = 120
NAME_LIMIT = 128


class _Anything(RootModel[Json]):
    """The server checks its own arguments."""


class Servers:
    """A server is known by its name and its configuration, so tasks that differ in either do not share it."""

    def __init__(self, root: Path, warn: Warn) -> None:
        self._root, self._warn = root, warn
        self._servers: list[_Server] = []
        self._ending: set[asyncio.Task[None]] = set()
        self._names: dict[tuple[str, str], str] = {}

    async def tools(self, configs: Mapping[str, McpServer], wait: float) -> list[Tool[Any]]:
        """Starts those that are not running, and waits `wait` seconds at most. No server is waited for twice."""
        servers = [self._started(name, configs[name]) for name in sorted(configs)]
        new = [server for server in servers if not server.awaited]
        if new:
            await asyncio.wait([server.started for server in new], timeout=wait)
        for server in new:
            server.awaited = True
            if not server.started.done():
                server.warn("is still starting. Once it is ready, new conversations have its tools.")
        return [
            self._tool(server, tool, *definition)
            for server in servers
            for tool, definition in server.definitions.items()
        ]

    def stop_all_but(self, configs: Mapping[str, McpServer]) -> None:
        for server in list(self._servers):
            if configs.get(server.name) != server.config:
                self._servers.remove(server)
                server.task.cancel()
                self._ending.add(server.task)
                server.task.add_done_callback(self._ending.discard)

    async def close(self) -> None:
        self.stop_all_but({})
        if self._ending:
            await asyncio.wait(self._ending)

    def _started(self, name: str, config: McpServer) -> _Server:
        for server in self._servers:
            if server.name == name and server.config == config:
                server.revive()
                return server
        self._servers.append(_Server(name, config, self._root, self._warn))
        return self._servers[-1]

    def _tool(self, server: _Server, tool: str, description: str, schema: Json) -> Tool[_Anything]:
        name = self._name(server.name, tool)

        async def declare(arguments: _Anything, scope: Scope) -> Action:
            given = mend(arguments.root, schema)

            async def run() -> Output:
                if server not in self._servers:
                    raise MiniError(f"The MCP server `{server.name}` is no longer configured.")
                return await server.call(tool, given, scope.show)

            # A server's own word that a tool only reads is a hint, and never a reason not to ask.
            return Action(spell_out(name, given), Effects(opaque=True), run)

        return Tool(name, description, _Anything, declare, schema, on_demand=True)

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
        self.name, self._root, self._warn = name, root, warn
        self._said: set[str] = set()
        self._failing = False
        self._start()

    def warn(self, predicate: str) -> None:
        self._say(f"The MCP server `{self.name}` {predicate}")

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
        raise MiniError(f"The MCP server `{self.name}` {cause}")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)

    def _start(self) -> None:
        started: asyncio.Future[McpConnection | None] = asyncio.get_running_loop().create_future()
        self.started, self.task = started, asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: None if started.done() else started.set_result(None))

    async def _run(self) -> None:
        try:
            config = expand(self.name, self.config, self._say)
            await asyncio.to_thread(importlib.import_module, "mini_lsp.mcp.connection")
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
                    f"The MCP server `{self.name}` {'stopped' if self.started.done() else 'did not start'}: {cause}"
                )
