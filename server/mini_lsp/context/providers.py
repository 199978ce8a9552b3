"""The built-in providers, in their default order."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import block_text, encode
from mini_lsp.context.parts import Part, Scene, Slot, prompt
from mini_lsp.context.skills import Skill


@dataclass(frozen=True)
class Persona:
    name = "persona"
    slot: ClassVar[Slot] = "system"
    default: str = "persona"
    """The file in prompts/ to use where the settings give no text."""

    def provide(self, scene: Scene) -> Iterator[Part]:
        own = {"system_prompt": scene.settings.system_prompt, "prompt.persona": scene.settings.prompt.persona}
        yield next(
            (Part(key, text) for key, text in own.items() if text is not None), Part("persona", prompt(self.default))
        )


class ToolProtocol:
    name = "protocol"
    slot: ClassVar[Slot] = "system"

    def provide(self, scene: Scene) -> Iterator[Part]:
        own = scene.settings.prompt.protocol
        yield Part("protocol", prompt("protocol")) if own is None else Part("prompt.protocol", own)


class ToolDefinitions:
    name = "tools"
    slot: ClassVar[Slot] = "tools"

    def provide(self, scene: Scene) -> Iterator[Part]:
        return (Part(tool["name"], encode(tool).decode()) for tool in scene.tools)


class InstructionFiles:
    name = "instructions"
    slot: ClassVar[Slot] = "system"

    def provide(self, scene: Scene) -> Iterator[Part]:
        return (Part(str(file.path), file.block) for file in scene.instructions)


@dataclass(frozen=True)
class SkillsSummary:
    name = "skills_summary"
    slot: ClassVar[Slot] = "system"
    skills: Sequence[Skill] | None = None
    """By default, those that the settings find."""

    def provide(self, scene: Scene) -> Iterator[Part]:
        skills = scene.skills.values() if self.skills is None else self.skills
        lines = [f"- {skill.name}: {skill.description}" for skill in skills if skill.offered]
        if lines and scene.settings.skills.include_summary:
            yield Part("skills", "\n".join(["# Skills, which the skill tool loads", *lines]))


@dataclass(frozen=True)
class ActiveSkills:
    name = "active_skills"
    slot: ClassVar[Slot] = "system"
    skills: Sequence[Skill] | None = None
    """By default, those that `skills.active` names."""

    def provide(self, scene: Scene) -> Iterator[Part]:
        names = scene.settings.skills.active if self.skills is None else []
        if missing := [name for name in names if name not in scene.skills]:
            raise MiniError(f"`skills.active` names {', '.join(missing)}, but there is no such skill")
        if scene.settings.skills.include_active:
            yield from (Part(str(s.folder), s.block()) for s in self.skills or [scene.skills[name] for name in names])


class History:
    """Without it, each task sees only itself."""

    name = "history"
    slot: ClassVar[Slot] = "history"

    def provide(self, scene: Scene) -> Iterator[Part]:
        for message in scene.conversation.messages if scene.conversation else ():
            yield from (Part(f"{message.role} {block['type']}", block_text(block)) for block in message.content)


class EditorState:
    name = "editor_state"
    slot: ClassVar[Slot] = "turn"

    def provide(self, scene: Scene) -> Iterator[Part]:
        facts = f"Date: {date.today()}. OS: {platform.system()}. Project: {scene.root}"
        yield Part("environment", f"<environment>{facts}</environment>", key="environment")
        yield from scene.focus
