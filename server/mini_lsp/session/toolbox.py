"""Which tools there are for some settings: mini's own, the user's Python functions, and those of MCP servers."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from mini_lsp.base import plugins
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.storage import Warn
from mini_lsp.settings import McpServer, Settings
from mini_lsp.tools import Tool
lazy from mini_lsp.mcp import on_demand
lazy from mini_lsp.mcp.config import parse
lazy from mini_lsp.mcp.servers import Servers
lazy from mini_lsp.tools.function import checked, from_function

MCP_WAIT = 5
"""Seconds that the first task waits for MCP servers to list their tools."""


class Toolbox:
    """A project that uses no function or MCP server imports nothing for them."""

    def __init__(
        self, root: Path, built_in: Sequence[Tool[Any]], mcp_file: Callable[[], bytes | None], warn: Warn
    ) -> None:
        self._root, self._built_in, self._mcp_file, self._warn = root, built_in, mcp_file, warn
        self._functions: dict[str, Tool[Any] | None] = {}
        """None for one that failed to load, which is reported once."""
        self._servers: Servers | None = None

    async def tools(self, settings: Settings, available: Collection[str]) -> list[Tool[Any]]:
        """`available` is what a tool's `needs` may name."""
        functions = await asyncio.to_thread(self._load_functions, settings)
        tools: dict[str, Tool[Any]] = {}
        for tool in (*self._built_in, *functions, *await self._mcp_tools(settings)):
            if tool.needs is not None and tool.needs not in available:
                continue
            if tool.name in tools:
                self._warn(f"Left out a second tool named {tool.name}.")
            else:
                tools[tool.name] = tool
        return list(tools.values())

    def stop_other_servers(self, settings: Settings) -> None:
        """Those that these settings do not name. Call it only when no other task could be using one."""
        if self._servers:
            self._servers.stop_all_but(self._mcp_configs(settings, lambda problem: None))

    async def close(self) -> None:
        if self._servers:
            await self._servers.close()

    def _load_functions(self, settings: Settings) -> list[Tool[Any]]:
        """Blocks."""
        names = dict.fromkeys([*plugins.installed("mini_lsp.tools"), *settings.tools])
        for name in names:
            if name not in self._functions:
                self._functions[name] = self._load(name)
        return [tool for name in names if (tool := self._functions[name])]

    def _load(self, name: str) -> Tool[Any] | None:
        try:
            loaded = plugins.load(name, self._root)
            return checked(loaded) if isinstance(loaded, Tool) else from_function(loaded)
        except MiniError as error:
            self._warn(f"Left out the tool {name}: {error}")
            return None

    async def _mcp_tools(self, settings: Settings) -> list[Tool[Any]]:
        configs = self._mcp_configs(settings, self._warn)
        if not configs:
            return []
        self._servers = self._servers or Servers(self._root, self._warn)
        return await self._servers.tools(configs, MCP_WAIT)

    def _mcp_configs(self, settings: Settings, warn: Warn) -> dict[str, McpServer]:
        listed = self._mcp_file()
        if not listed:
            return settings.mcp_servers
        return settings.mcp_servers | parse(listed, warn)


def offer(tools: dict[str, Tool[Any]]) -> tuple[list[Json], dict[str, Tool[Any]]]:
    """The definitions for a new conversation, and the tools for any: an older one may have begun the other way."""
    from_mcp = [tool for tool in tools.values() if tool.on_demand]
    stand_ins: list[Tool[Any]] = [on_demand.finder(from_mcp), on_demand.USE_TOOL] if from_mcp else []
    defined = list(tools.values())
    if from_mcp and on_demand.are_too_many(from_mcp):
        defined = [tool for tool in defined if not tool.on_demand] + stand_ins
    return [tool.definition for tool in defined], {tool.name: tool for tool in stand_ins} | tools
