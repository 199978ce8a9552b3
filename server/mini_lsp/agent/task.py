"""A running task, and what the tasks of one server share."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mini_lsp.agent.limits import Budget
from mini_lsp.agent.request import Request
from mini_lsp.base.events import Answer, Emit, Event, Question
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.task import TaskChanges
from mini_lsp.context import ContextBuilder, Scene
from mini_lsp.context.instructions import Instructions
from mini_lsp.conversation.history import Conversation
from mini_lsp.execution.jobs import Jobs
from mini_lsp.execution.sandbox import Sandbox
from mini_lsp.model.client import Model
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.rulebook import Rulebook
from mini_lsp.settings import Settings
from mini_lsp.tools import Output, Tool
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.new_errors import NewErrors

WITHDRAWN = "Your request and the latest results were taken out of the conversation. Rephrase, or try another model."


@dataclass(frozen=True)
class Project:
    """Lives as long as the server. Nothing in it holds a task's settings or rules."""

    workspace: Workspace
    changes: ProjectChanges
    rulebook: Rulebook
    sandbox: Sandbox
    jobs: Jobs
    model: Model
    ask: Callable[[Question, float], Awaitable[Answer]]
    """Asks the user, and waits that many seconds."""
    investigate: Callable[[Task, str, Callable[[str], None]], Awaitable[Output]]
    """Runs a subagent. It is wired in, since the loop that it runs is also what calls it."""


@dataclass
class Task:
    id: str
    project: Project
    conversation: Conversation
    settings: Settings
    """An immutable value. Only `mini.set`, or a steering message, puts another in its place."""
    builder: ContextBuilder
    scene: Scene
    instructions: Instructions
    tools: Mapping[str, Tool[Any]]
    changes: TaskChanges
    report: Emit
    after_step: Callable[[], None]
    budget: Budget = field(default_factory=Budget)
    inbox: list[Request] = field(default_factory=list)
    """The user's messages that the model has not had yet."""
    reasons: list[str] = field(default_factory=list)
    """What the user has said in answers since the last step. It is repeated outside the results, which get pruned."""
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    parent: Task | None = None
    """Of a subagent."""

    @property
    def workspace(self) -> Workspace:
        return self.project.workspace

    @property
    def policy(self) -> Policy:
        """With the answers that the user has given so far. A subagent has its parent's rules."""
        if self.parent:
            return replace(self.parent.policy, settings=self.settings)
        active = [
            skill.folder
            for skill in self.scene.skills.values()
            if skill.name in self.settings.skills.active or skill_note(skill.name) in self.conversation.notes
        ]
        return self.project.rulebook.policy(self.settings, active, self.conversation.rule_links)

    @cached_property
    def errors(self) -> NewErrors:
        return NewErrors(self.workspace, lambda: self.policy.may_read)

    def may_read(self, path: Path) -> bool:
        return self.policy.may_read(path)

    def emit(self, event: Event) -> None:
        self.report(replace(event, task=self.id))

    def new_reply(self) -> Emit:
        """Reports events as parts of one reply of the model's."""
        reply = new_id()
        return lambda event: self.report(replace(event, task=self.id, reply=reply))

    async def ask(self, question: Question) -> Answer:
        answer = await self.project.ask(replace(question, task=self.id), self.settings.question_timeout)
        if answer.by == "user" and answer.reason.strip():
            self.reasons.append(answer.reason)
        return answer

    def declined(self, explanation: str) -> str:
        """Takes out what the model refused, and says so."""
        self.conversation.withdraw([skill_note(name) for name in self.scene.skills])
        return " ".join(filter(None, ["The model declined.", explanation, "" if self.parent else WITHDRAWN]))


def new_id() -> str:
    return secrets.token_hex(8)


def skill_note(name: str) -> str:
    """The key under which a conversation keeps a skill that was loaded."""
    return f"skill {name}"
