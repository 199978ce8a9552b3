"""Sets the stage for one call site: its builder, its scene and its tools."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from mini_lsp.base.storage import Warn
from mini_lsp.context import ContextBuilder, Runtime, Scene, resolve_for_llm
from mini_lsp.session.project import Project
from mini_lsp.settings import Settings
from mini_lsp.tools import Tool


@dataclass(frozen=True)
class Stage:
    project: Project
    toolbox: Callable[[Scene], Awaitable[list[Tool[Any]]]]
    runtime: Runtime
    warn: Warn

    async def set(
        self, settings: Settings, *, with_tools: bool = True, preset: ContextBuilder | None = None
    ) -> tuple[ContextBuilder, Scene, dict[str, Tool[Any]]]:
        scene = await asyncio.to_thread(self.project.scene, settings)
        tools = await self.toolbox(scene) if with_tools else []
        runtime = replace(self.runtime, use_skills=bool(scene.skills or settings.skills.active))
        builder = resolve_for_llm(preset, runtime, allow_skills=with_tools, tools=tools)
        if builder is not runtime.builder:
            builder = await asyncio.to_thread(builder.configured, settings, scene.root, self.warn)
        for name in scene.skills.keys() & settings.skills.active:
            self.project.policy.trust_folder(scene.skills[name].folder)
        offered = {
            tool.name: tool for tool in tools if builder.has("tools") and not self.project.policy.hides(tool.name)
        }
        definitions = await asyncio.to_thread(lambda: [tool.definition for tool in offered.values()])
        return builder, replace(scene, tools=definitions), offered
