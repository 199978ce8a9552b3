"""What providers take and give."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:  # this package is imported before the server answers `initialize`
    from mini_lsp.base.messages import Json
    from mini_lsp.context.instructions import Instruction
    from mini_lsp.context.skills import Skill
    from mini_lsp.conversation.history import Conversation
    from mini_lsp.settings import Settings
    from mini_lsp.workspace.seen import SeenFile

Slot = Literal["tools", "system", "history", "turn"]
"""`tools` and `system` are asked for once and frozen. `turn` is asked for with each of the user's messages."""


@dataclass(frozen=True)
class Part:
    source: str
    text: str
    key: str | None = None
    """A `turn` part with a key is sent only when its text changes, and outlives summaries."""
    seen: SeenFile | None = None
    """The part of a file that this shows, which then counts as read."""
    guesses: Mapping[Path, str] = field(default_factory=dict, hash=False)
    """The encoding of that file, if it was read by a guess."""


@dataclass(frozen=True)
class Scene:
    root: Path
    settings: Settings
    instructions: Sequence[Instruction] = ()
    skills: Mapping[str, Skill] = field(default_factory=dict)
    tools: Sequence[Json] = ()
    focus: Sequence[Part] = ()
    """What the user is looking at, and the files that they mention."""
    conversation: Conversation | None = None
    hides: Callable[[Path], bool] = lambda path: False
    """Whether a rule denies reading that path."""


class MessageProvider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def slot(self) -> Slot: ...

    def provide(self, scene: Scene) -> Iterable[Part]: ...


@cache
def prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text("utf-8").strip()
