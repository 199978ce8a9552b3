"""What a conversation's prompt is made from: the project's instructions and skills, the tools, and a builder."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from mini_lsp.base.events import Notice
from mini_lsp.base.storage import Warn
from mini_lsp.context import ContextBuilder, Runtime, Scene, skills
from mini_lsp.context.instructions import Instruction, Instructions
from mini_lsp.policy import trust
from mini_lsp.policy.policy import Policy
from mini_lsp.session.toolbox import Toolbox, offer
from mini_lsp.tools import Tool
from mini_lsp.workspace.files import Workspace


class Scenes:
    """Instructions and skills are read once, and again after `reload`."""

    def __init__(self, workspace: Workspace, instructions: Instructions, toolbox: Toolbox, warn: Warn) -> None:
        self.instructions = instructions
        self._workspace, self._root, self._toolbox, self._warn = workspace, workspace.root, toolbox, warn
        self._skills: dict[str, dict[str, skills.Skill]] = {}
        self._announced: list[Instruction] | None = None

    def reload(self) -> None:
        """Blocks."""
        self.instructions = Instructions(self._root)
        self._skills = {}

    async def scene(self, policy: Policy) -> Scene:
        """With no tools."""
        found = await asyncio.to_thread(self._find_skills, policy.settings.skills.dirs, policy.settings.skills.catalog)
        files = [file for file in self.instructions.files if not policy.denies_read(file.path)]
        return Scene(self._root, policy.settings, files, found, hides=policy.denies_read)

    async def prepare(
        self, policy: Policy, *, with_tools: bool = True, preset: ContextBuilder | None = None
    ) -> tuple[ContextBuilder, Scene, dict[str, Tool[Any]]]:
        settings, scene = policy.settings, await self.scene(policy)
        available = set(self._workspace.editor.features)
        if any(skill.offered for skill in scene.skills.values()):
            available.add("skills")
        tools = await self._toolbox.tools(settings, available) if with_tools else []

        runtime = Runtime(use_skills=bool(scene.skills or settings.skills.active))
        builder = ContextBuilder.resolve_for_llm(preset, runtime, allow_skills=with_tools, tools=tools)
        builder = await asyncio.to_thread(builder.configured, settings, self._root, self._warn)
        offered = {tool.name: tool for tool in tools if builder.has("tools") and not policy.hides(tool.name)}
        definitions, offered = await asyncio.to_thread(offer, offered)
        return builder, replace(scene, tools=definitions), offered

    def news(self) -> list[Notice]:
        """What the user should hear about the instruction files, once. Blocks."""
        notices = [Notice(problem, "warning") for problem in self.instructions.problems]
        self.instructions.problems.clear()
        in_use, on_disk = self.instructions.files, Instructions(self._root).files
        texts = {file.path: file.text for file in in_use}
        if texts and trust.instructions_changed(self._root, texts):
            notices.append(Notice(f"Following the instructions in {self._names(list(texts))}."))
        if on_disk not in (in_use, self._announced):
            differing = set(in_use).symmetric_difference(on_disk)
            names = self._names(sorted({file.path for file in differing}))
            notices.append(Notice(f"{names} changed. That takes effect after `mini.new`."))
        self._announced = on_disk
        return notices

    def _find_skills(self, folders: list[str] | None, catalog: list[str] | None) -> dict[str, skills.Skill]:
        """Blocks the first time. `news` then tells what could not be loaded."""
        key = repr((folders, catalog))
        if key not in self._skills:
            self._skills[key], problems = skills.discover(self._root, folders, catalog)
            self.instructions.problems += problems
        return self._skills[key]

    def _names(self, paths: list[Path]) -> str:
        return ", ".join(map(self._workspace.name, paths))
