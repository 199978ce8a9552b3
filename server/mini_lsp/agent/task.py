"""A running task: what it works with, and what limits it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mini_lsp.agent.request import Request
from mini_lsp.base.events import Emit
from mini_lsp.base.messages import Usage
from mini_lsp.changes.task import TaskChanges
from mini_lsp.context import ContextBuilder, Scene
from mini_lsp.context.instructions import Instructions
from mini_lsp.conversation.history import Conversation
from mini_lsp.model.client import Model
from mini_lsp.policy.policy import Policy
from mini_lsp.session.questions import Questions
from mini_lsp.settings import Settings
from mini_lsp.tools import Tool
from mini_lsp.workspace.diagnostics import NewErrors
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.seen import SeenFiles

WARN_AT, STOP_AT = 3, 6
PATIENCE = 3
"""How many replies in a row may be cut off or void."""


@dataclass
class Budget:
    """Shared by a task and its subagents."""

    steps: int = 0
    usage: Usage = field(default_factory=Usage)

    def spend(self, usage: Usage) -> None:
        self.steps += 1
        self.usage += usage

    def exceeded(self, settings: Settings) -> str:
        if self.steps >= settings.max_steps:
            return f"Stopped after {self.steps} steps (`max_steps`). Send a message to go on."
        if (self.usage.cost or 0) >= settings.max_cost:
            return f"Stopped at ${self.usage.cost:.2f} (`max_cost`). Send a message to go on."
        return ""


class Repeats:
    """Counts how often the same call has had the same result since anything new happened."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._recent: Counter[int] = Counter()

    def add(self, step: set[int]) -> int:
        if not step <= self._seen:
            self._seen |= step
            self._recent.clear()
        self._recent.update(step)
        return max(self._recent.values(), default=0)


@dataclass
class Task:
    conversation: Conversation
    builder: ContextBuilder
    scene: Scene
    settings: Settings
    """These can change between steps."""
    tools: Mapping[str, Tool[Any]]
    instructions: Instructions
    workspace: Workspace
    changes: TaskChanges
    seen: SeenFiles
    policy: Policy
    questions: Questions
    model: Model
    emit: Emit
    errors: NewErrors
    stepped: Callable[[], None] = lambda: None
    inbox: list[Request] = field(default_factory=list)
    """The user's messages that the model has not had yet."""
    budget: Budget = field(default_factory=Budget)
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
