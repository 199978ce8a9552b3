"""The one place where the parts meet."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mini_lsp.agent.briefing import activate, find_skill
from mini_lsp.agent.subagent import investigate
from mini_lsp.agent.task import Task
from mini_lsp.base import plugins
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Notice
from mini_lsp.base.folders import Folders
from mini_lsp.base.messages import Json
from mini_lsp.context import Runtime, Scene
from mini_lsp.context.instructions import Instructions
from mini_lsp.policy.policy import Policy
from mini_lsp.session.commands import COMMANDS
from mini_lsp.session.project import Project
from mini_lsp.session.session import Session
from mini_lsp.session.stage import Stage
from mini_lsp.tools import (
    Output,
    Tool,
    bash,
    delete,
    diagnostics,
    edit,
    glob,
    grep,
    move,
    navigation,
    read,
    skill,
    task,
    write,
)
from mini_lsp.tools.job import Jobs
from mini_lsp.workspace.editor import Editor
from mini_lsp.workspace.files import Workspace

if TYPE_CHECKING:
    from mini_lsp.mcp.servers import Servers

MCP_WAIT = 5
"""Seconds that the first task waits for MCP servers to list their tools."""


class App:
    def __init__(
        self,
        root: Path,
        editor: Editor,
        options: tuple[str, Json],
        instructions: Instructions,
        runtime: Runtime | None = None,
    ) -> None:
        folders = Folders()
        self._project = Project(root, options, instructions, Policy(root, folders), editor.emit)
        loop = asyncio.get_running_loop()

        def warn(text: str) -> None:
            """From any thread."""
            loop.call_soon_threadsafe(editor.emit, Notice(text, "warning"))

        self._warn = warn
        self.session = Session(
            Stage(self._project, self._tools, runtime or Runtime(), warn), Workspace(root, editor, folders)
        )
        self._jobs = Jobs()
        self._servers: Servers | None = None
        self._custom: dict[str, Tool[Any] | None] = {}
        self._looking: list[Tool[Any]] = [read.TOOL, grep.TOOL, glob.TOOL]
        self._acting: list[Tool[Any]] = [
            edit.TOOL,
            write.TOOL,
            move.TOOL,
            delete.TOOL,
            bash.tool(self._jobs),
            self._jobs.tool,
        ]
        self._acting.append(task.tool(self._investigate))
        self._skill = skill.tool(self._activate)
        if "diagnostics" in editor.features:
            self._looking.append(diagnostics.TOOL)
        if "navigate" in editor.features:
            self._looking += navigation.LOOKING
            self._acting.append(navigation.RENAME)

    async def execute(self, name: str, argument: Any = None) -> Any:
        return await COMMANDS[name](self.session, argument)

    async def close(self) -> None:
        """Leaves no process behind."""
        self._jobs.close()
        await asyncio.wait([asyncio.create_task(self.session.cancel())], timeout=1)
        if self._servers:
            await self._servers.close()
        self._project.policy.close()
        self.session.changes.watching.close()

    async def _tools(self, scene: Scene) -> list[Tool[Any]]:
        tools = [*self._looking, *self._acting, *[self._skill] * any(found.offered for found in scene.skills.values())]
        for tool in [*await asyncio.to_thread(self._load_custom, scene), *await self._mcp_tools(scene)]:
            if any(tool.name == other.name for other in tools):
                self._warn(f"Left out a second tool named {tool.name}.")
            else:
                tools.append(tool)
        return tools

    def _load_custom(self, scene: Scene) -> list[Tool[Any]]:
        names = dict.fromkeys([*plugins.installed("mini_lsp.tools"), *scene.settings.tools])
        for name in names.keys() - self._custom.keys():
            from mini_lsp.tools.function import from_function

            self._custom[name] = None
            try:
                loaded = plugins.load(name, scene.root)
                self._custom[name] = loaded if isinstance(loaded, Tool) else from_function(loaded)
            except MiniError as error:
                self._warn(f"Left out the tool {name}: {error}")
        return [tool for name in names if (tool := self._custom[name])]

    async def _mcp_tools(self, scene: Scene) -> list[Tool[Any]]:
        listed = self._project.trusted_files.get(".mcp.json")
        if not (listed or scene.settings.mcp_servers or self._servers):
            return []
        from mini_lsp.mcp import servers

        self._servers = self._servers or servers.Servers(scene.root, self._warn)
        self._servers.configure(scene.settings.mcp_servers | (servers.parse(listed, self._warn) if listed else {}))
        return await self._servers.tools(MCP_WAIT)

    @property
    def _task(self) -> Task:
        assert self.session.running and self.session.running.task, "tools run only within a task"
        return self.session.running.task

    def _activate(self, name: str) -> dict[str, str]:
        offered = [found for found in self._task.scene.skills.values() if found.offered]
        return activate(find_skill(offered, name), self._project.policy)

    async def _investigate(self, question: str, show: Callable[[str], None]) -> Output:
        return await investigate(self._task, [tool.name for tool in self._looking], question, show)
