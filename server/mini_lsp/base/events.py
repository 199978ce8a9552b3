"""What a task reports to whoever is watching, and what it asks them. docs/protocol.md has their wire form."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from mini_lsp.base.messages import Json, Usage

Status = Literal["done", "incomplete", "cancelled", "failed", "running"]
Level = Literal["info", "warning", "error"]


@dataclass(frozen=True, kw_only=True)
class Event:
    type: ClassVar[str]
    """Its name in the protocol."""
    task: str | None = None
    """The id of the task that it comes from."""
    reply: str | None = None
    """The id of the model's reply that it is part of."""

    def as_json(self) -> Json:
        fields = dict(vars(self))
        if self.reply is None:
            del fields["reply"]
        return fields


@dataclass(frozen=True)
class State(Event):
    type = "state"
    state: Literal["idle", "working", "waiting"]
    mode: str
    model: str
    effort: str | None
    conversation: str | None
    tokens: int
    window: int
    cost: float | None
    plan_chosen: bool


@dataclass(frozen=True)
class Reset(Event):
    type = "reset"
    conversation: str | None


@dataclass(frozen=True)
class StartedBeside(Event):
    """This task has a conversation of its own, beside the one on the screen."""

    type = "beside"


@dataclass(frozen=True)
class UserMessage(Event):
    type = "prompt"
    text: str


@dataclass(frozen=True)
class Text(Event):
    type = "text"
    text: str


@dataclass(frozen=True)
class Thinking(Event):
    type = "thinking"
    text: str


@dataclass(frozen=True)
class Discard(Event):
    """What the reply has said so far is void."""

    type = "discard"


@dataclass(frozen=True)
class Draft(Event):
    """The model is still writing a long call."""

    type = "draft"
    tool: str
    title: str


@dataclass(frozen=True)
class CallStarted(Event):
    type = "call"
    id: str
    tool: str
    title: str
    path: Path | None = None


@dataclass(frozen=True)
class CallOutput(Event):
    type = "output"
    id: str
    text: str


@dataclass(frozen=True)
class CallEnded(Event):
    type = "result"
    id: str
    ok: bool
    text: str
    diff: str = ""
    added: int = 0
    removed: int = 0
    line: int | None = None
    """The first that the diff changes, from 0."""


@dataclass(frozen=True)
class Notice(Event):
    type = "notice"
    text: str
    level: Level = "info"


@dataclass(frozen=True)
class Answered(Event):
    type = "answered"
    id: int
    option: str | None = None
    """None if the question was closed with no answer."""


@dataclass(frozen=True)
class Changes(Event):
    type = "changes"


@dataclass(frozen=True)
class End(Event):
    """A task's outcome."""

    type = "end"
    status: Status
    text: str
    changed: list[str] = field(default_factory=list)
    conversation: str | None = None
    usage: Usage = field(default_factory=Usage)
    code: str | None = None

    def as_json(self) -> Json:
        return {**super().as_json(), "usage": asdict(self.usage)}


Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Question:
    title: str
    detail: str = ""
    format: Literal["text", "bash", "diff"] = "text"
    options: tuple[tuple[str, str], ...] = (("yes", "Allow once"), ("no", "Deny"))
    """Each one's id and label. The first is `yes` and the last is `no`."""
    rules: tuple[str, ...] = ()
    """The allow rules that would make the question needless, for a run that cannot ask."""
    task: str | None = None


@dataclass(frozen=True)
class Answer:
    option: str = "no"
    reason: str = ""
    by: Literal["user", "dismissal", "absence"] = "user"
    """A no that the user did not give, because they closed the question or nobody could be asked, destroys nothing."""


DISMISSED = Answer(by="dismissal")
Ask = Callable[[Question], Awaitable[Answer]]
