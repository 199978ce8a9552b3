"""What a task reports to whoever is watching, and what it asks them. docs/protocol.md has their wire form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mini_lsp.base.messages import Usage

Status = Literal["done", "incomplete", "cancelled", "failed", "running"]


@dataclass(frozen=True)
class State:
    state: Literal["idle", "working", "waiting"]
    mode: str
    model: str
    effort: str | None
    conversation: str | None
    tokens: int
    window: int
    cost: float | None


@dataclass(frozen=True)
class Reset:
    conversation: str | None


@dataclass(frozen=True)
class Prompt:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thinking:
    text: str


@dataclass(frozen=True)
class Discard:
    pass


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    title: str
    path: Path | None = None


@dataclass(frozen=True)
class Output:
    id: str
    text: str


@dataclass(frozen=True)
class Result:
    id: str
    ok: bool
    text: str
    diff: str = ""


@dataclass(frozen=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Answered:
    id: int


@dataclass(frozen=True)
class Changes:
    pass


@dataclass(frozen=True)
class End:
    """A task's outcome."""

    status: Status
    text: str
    changed: list[str] = field(default_factory=list)
    conversation: str | None = None
    usage: Usage = field(default_factory=Usage)
    code: str | None = None


Event = State | Reset | Prompt | Text | Thinking | Discard | Call | Output | Result | Notice | Answered | Changes | End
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


@dataclass(frozen=True)
class Answer:
    option: str = "no"
    reason: str = ""
    by: Literal["user", "dismissal", "absence"] = "user"
    """A no that the user did not give, because they closed the question or nobody could be asked, destroys nothing."""


DISMISSED = Answer(by="dismissal")
