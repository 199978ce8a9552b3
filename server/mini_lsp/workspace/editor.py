"""Whoever holds the user's files and attention: an LSP client, or the terminal."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, Event, Notice, Question
from mini_lsp.base.messages import Json
from mini_lsp.text.lines import Encoding
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.save_turns import SaveTurns

TIMEOUT: ContextVar[Callable[[], float]] = ContextVar("editor_timeout", default=lambda: 30)
"""Gives the `editor_timeout` of whichever task or revert is making the request."""


class NotApplied(MiniError):
    """The editor surely did not make the change."""


class Unsupported(NotApplied):
    """The editor has no way to make such a change."""


class Outdated(NotApplied):
    """The text had moved on, so the edit is worth computing again."""

    def __init__(self) -> None:
        super().__init__(
            "The editor did not take the edit: the file keeps changing, or is locked. Read it and try again."
        )


class Misplaced(Outdated):
    """The edit fell on `intact`, which it was not made for, and turned that into `spoiled`."""

    def __init__(self, intact: str, spoiled: str) -> None:
        super().__init__()
        self.intact, self.spoiled = intact, spoiled


class Unconfirmed(MiniError):
    """The editor may or may not have made the edit."""

    def __init__(self) -> None:
        super().__init__("The editor does not show the text that this edit should give. Read the file again.")


class Editor(ABC):
    """Paths are real paths."""

    encoding: Encoding = "utf-32"
    features: frozenset[str] = frozenset()
    """The extensions of docs/protocol.md that it has."""
    keeps_mixed_endings = True
    reports_every_save = True
    sets_line_endings = True
    """False where new text always gets the line endings that its buffer had."""

    def __init__(self) -> None:
        self.buffers: dict[Path, Buffer] = {}
        self.on_save: list[Callable[[Path, str], None]] = []
        self.save_turns = SaveTurns()

    @property
    def timeout(self) -> float:
        """Seconds that it has to answer a request."""
        return TIMEOUT.get()()

    @abstractmethod
    def emit(self, event: Event) -> None: ...

    @abstractmethod
    async def ask(self, number: int, question: Question) -> Answer:
        """May wait for ever; the caller cancels."""

    @abstractmethod
    async def edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        """Turn `old`, the text that the editor holds, into `new`. Returns the text as the editor then has it."""

    @abstractmethod
    async def move(self, path: Path, to: Path) -> None: ...

    @abstractmethod
    async def delete(self, path: Path) -> None: ...

    async def expect_file(self, path: Path) -> bool:
        """A deleted text file is about to be restored. Says whether its buffer has got its name back."""
        return False

    async def ready(self, path: Path) -> None:
        """Returns when it is a good moment to edit the file."""
        return

    def waiting(self, reason: str, *, amid_edits: bool = False) -> AbstractContextManager[None]:
        """Says what the task is waiting for. `amid_edits` is for when the user types, and edits are being refused."""
        self.emit(Notice(reason, "warning"))
        return nullcontext()

    async def request(self, feature: str, params: Json) -> Any:
        """Use one of `features`."""
        raise MiniError(f"This editor does not offer {feature}.")

    def uri(self, path: Path) -> str:
        return path.as_uri()


def path_of(uri: str) -> Path | None:
    """None for what is not a file."""
    parts = urlsplit(uri, allow_fragments=False)
    if parts.scheme != "file":
        return None
    path = unquote(parts.path, errors="surrogateescape")
    if parts.netloc not in ("", "localhost"):
        return Path(f"//{parts.netloc}{path}")
    return Path(path.lstrip("/") if os.name == "nt" else path)
