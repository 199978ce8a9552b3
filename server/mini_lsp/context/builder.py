"""The only way that a request is assembled."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mini_lsp.base import plugins
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Prefix, Prompt, encode
from mini_lsp.context import providers as built_in
from mini_lsp.context.filters import Filter, MessageCount, TokenBudget
from mini_lsp.context.orientation import Orientation
from mini_lsp.context.parts import MessageProvider, Part, Scene, Slot
from mini_lsp.policy.credentials import scrub
lazy from mini_lsp.context.skills import Skill
lazy from mini_lsp.conversation.history import Conversation
lazy from mini_lsp.settings import Settings

ENTRY_POINTS = "mini_lsp.providers"


@dataclass(frozen=True)
class ContextBuilder:
    providers: Sequence[MessageProvider] = ()
    filters: Sequence[Filter] = ()
    warn: Callable[[str], None] = field(default=warnings.warn, compare=False)
    """Hears of a provider or filter that fails, and is then left out."""

    @classmethod
    def for_chat(cls) -> ContextBuilder:
        return cls([built_in.Persona("chat"), built_in.InstructionFiles(), built_in.History(), built_in.EditorState()])

    @classmethod
    def for_react(cls) -> ContextBuilder:
        return cls.for_skill().without("skills_summary", "active_skills")

    @classmethod
    def for_skill(cls, skills: Sequence[Skill] | None = None, active: Sequence[Skill] | None = None) -> ContextBuilder:
        """By default the settings say which skills there are, and which are active."""
        return cls(
            [
                built_in.Persona(),
                built_in.ToolProtocol(),
                built_in.ToolDefinitions(),
                built_in.InstructionFiles(),
                built_in.SkillsSummary(skills),
                built_in.ActiveSkills(active),
                built_in.History(),
                Orientation(),
                built_in.EditorState(),
            ]
        )

    @classmethod
    def resolve_for_llm(
        cls,
        builder: ContextBuilder | None = None,
        runtime: Runtime | None = None,
        *,
        allow_skills: bool = False,
        prefer_react: bool = False,
        tools: Sequence[object] = (),
    ) -> ContextBuilder:
        """The builder for one call site."""
        runtime = runtime or Runtime()
        if chosen := builder or runtime.builder:
            return chosen
        if allow_skills and runtime.use_skills:
            return cls.for_skill()
        return cls.for_react() if prefer_react or tools else cls.for_chat()

    def without(self, *names: str) -> ContextBuilder:
        providers = [provider for provider in self.providers if provider.name not in names]
        return replace(self, providers=providers, filters=[item for item in self.filters if item.name not in names])

    def has(self, name: str) -> bool:
        return any(provider.name == name for provider in self.providers)

    def configured(self, settings: Settings, root: Path, warn: Callable[[str], None]) -> ContextBuilder:
        """This preset, as the `context` settings and installed providers change it. May block on the user's code."""
        context = settings.context
        providers: dict[str, Any] = dict.fromkeys(provider.name for provider in self.for_skill().providers)
        providers |= {provider.name: provider for provider in self.providers}  # the others have no place in this preset
        filters: dict[str, Any] = {
            MessageCount.name: MessageCount(context.max_messages),
            TokenBudget.name: TokenBudget(context.token_budget),
        }

        def choose(names: Sequence[str], known: dict[str, Any], method: str) -> list[Any]:
            chosen = []
            for name in names:
                try:
                    chosen.append(known[name] if name in known else _load(name, root, method, known))
                except Exception as error:
                    warn(f"Left out {name}: {error}")
            return [item for item in chosen if item is not None]

        names = [*providers, *plugins.installed(ENTRY_POINTS)] if context.providers is None else context.providers
        filter_names = list(filters) if context.filters is None else context.filters
        builder = ContextBuilder(choose(names, providers, "provide"), choose(filter_names, filters, "cut"), warn)
        known = {*providers, *filters, *(p.name for p in builder.providers), *(f.name for f in builder.filters)}
        for name in set(context.disable) - known:
            warn(f"`context.disable` names {name}, which is not one of: {', '.join(sorted(known))}.")
        return builder.without(*context.disable)

    def parts(self, scene: Scene, slot: Slot) -> list[Part]:
        """May block on the user's code."""
        parts: list[Part] = []
        for provider in self.providers:
            if provider.slot == slot:
                try:
                    parts += [
                        replace(part, text=scrub(part.text)) for part in provider.provide(scene) if part.text.strip()
                    ]
                except (Exception, SystemExit) as error:
                    self.warn(f"The provider {provider.name} failed and was left out: {type(error).__name__}: {error}")
        return parts

    def prefix(self, scene: Scene) -> Prefix:
        """To be frozen with a new conversation."""
        tools = {part.source: json.loads(part.text) for part in self.parts(scene, "tools")}
        return Prefix(tuple((part.source, part.text) for part in self.parts(scene, "system")), tuple(tools.values()))

    def trim(self, conversation: Conversation) -> None:
        """Run the filters. Only between turns, when the current request is the last thing said."""
        wanted = 0 if self.has("history") else len(conversation.messages)
        for item in self.filters:
            try:
                wanted = max(wanted, item.cut(conversation.messages))
            except Exception as error:
                self.warn(f"The filter {item.name} failed and was left out: {type(error).__name__}: {error}")
        if not wanted or not conversation.turns:
            return
        count = next((start for start in conversation.turns if start >= wanted), conversation.turns[-1])
        if count:
            conversation.cut(count)

    def prompt(self, conversation: Conversation) -> Prompt:
        return Prompt(conversation.prefix, conversation.messages, conversation.pruned)

    def show(self, scene: Scene) -> list[tuple[Slot, Part]]:
        """What the next request would hold, in the order that the model sees it."""
        prefix = scene.conversation.prefix if scene.conversation else self.prefix(scene)
        told = scene.conversation.notes if scene.conversation else {}
        shown: list[tuple[Slot, Part]] = [("tools", Part(tool["name"], encode(tool).decode())) for tool in prefix.tools]
        shown += [("system", Part(source, text)) for source, text in prefix.system]
        shown += [("history", part) for part in self.parts(scene, "history")]
        return shown + [("turn", part) for part in self.parts(scene, "turn") if told.get(part.key or "") != part.text]


@dataclass(frozen=True)
class Runtime:
    builder: ContextBuilder | None = None
    use_skills: bool = False


def _load(name: str, root: Path, method: str, known: dict[str, Any]) -> Any:
    if ":" not in name:
        raise MiniError(f"it is neither `module:object` nor one of {', '.join(known)}.")
    loaded = plugins.load(name, root)
    loaded = loaded() if isinstance(loaded, type) else loaded
    if not (hasattr(loaded, "name") and hasattr(loaded, method)):
        raise MiniError(f"it needs a `name` and a `{method}` method.")
    if method == "provide" and getattr(loaded, "slot", None) not in ("system", "turn"):
        raise MiniError("its `slot` must be `system` or `turn`.")
    return loaded
