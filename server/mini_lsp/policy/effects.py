"""What a tool declares about a call, and what the rules say to it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Effects:
    """Paths are absolute and as the model named them, with links unresolved."""

    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    deletes: tuple[Path, ...] = ()
    """Those of `writes` that it deletes, unless mini made them and nobody else has changed them. These ask."""
    command: str | None = None
    outside: bool = False
    """The command is to run outside the sandbox."""
    background: bool = False
    """The command is to run on as a job."""
    opaque: bool = False
    """It runs someone else's code, which could do anything."""

    @property
    def read_only(self) -> bool:
        return not (self.writes or self.command is not None or self.opaque)


@dataclass(frozen=True)
class Verdict:
    kind: Literal["allow", "ask", "deny"]
    text: str = ""
    """For `deny`, the reason, to the model. For `ask`, the question; calls with the same one are asked together."""
    detail: str = ""
    """What is asked about: the whole command, or the real paths."""
    always: tuple[str, ...] = ()
    """The narrow rules that "always" would add; none where that answer is not on offer."""
    until_exit: tuple[str, ...] = ()
    """The rules that a plain yes adds until the server ends, such as reading one folder."""
    questions: frozenset[Verdict] = field(default=frozenset(), compare=False)
    """For a whole call, each part that asks. A yes that settles one of them by a rule still covers the others."""
