"""Whatever changes a project is a change set. An edit, a command and a revert differ only in how theirs is found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mini_lsp.changes.versions import Version

Source = Literal["tool", "command", "formatter", "revert"]


@dataclass(frozen=True)
class FileChange:
    name: str
    """Relative to ROOT."""
    before: Version | None
    after: Version | None
    doubt: str = ""
    """Why it may be someone else's work."""
    ignored: bool = False
    """By git, and so by the review."""
    saved_over: bool = False
    """The editor saved the file afterwards, and was not seen to load this change first."""
    overtaken: tuple[str, ...] = ()
    """The texts before `before` that the user's saves replaced while the command ran. It may have read any of them."""
    inherits: bool = False
    """It is a file of the user's under a new name, so it is not mini's own to delete."""


@dataclass(frozen=True)
class Move:
    name: str
    to: str
    is_deleted: bool = False
    """Only its entries move, since the file is about to come back under the new name."""


@dataclass(frozen=True)
class Gap:
    """Something that a command may have changed, and that no record covers."""

    text: str
    may_be_source: bool
    """A new file may be all that is left of what was there."""
    unchecked_folder: str = ""
    """If the gap is only that nobody has looked inside this folder, its name."""


@dataclass(frozen=True)
class ChangeSet:
    source: Source
    files: tuple[FileChange, ...] = ()
    moves: tuple[Move, ...] = ()
    gaps: tuple[Gap, ...] = ()
    branch: str | None = None
    """Where the work began, if that may no longer be the branch that is checked out."""
    heads: Mapping[str, str] = field(default_factory=dict)
    """The same for commits, by repository."""
