"""What a command changed on the overlay, as changes that have yet to land."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.folders import Stamp
from mini_lsp.changes.sets import FileChange
from mini_lsp.changes.versions import Version, is_folder


@dataclass(frozen=True)
class Written:
    """A path that the overlay's upper layer says may have changed."""

    name: str
    before: os.stat_result | None
    """What ROOT has there."""
    after: os.stat_result | None
    packages: str = ""
    """The folder of installed packages that it is in."""

    @property
    def is_folder(self) -> bool:
        return all(stat.S_ISDIR(each.st_mode) for each in (self.before, self.after) if each)


@dataclass(frozen=True)
class Proposal:
    name: str
    before: Version | None
    """As the command saw it."""
    after: Version | None
    source: Path
    """Where `after` lies."""
    stamp: Stamp | None
    """Of the file in ROOT, if that was `before`."""
    ignored_as: str = ""
    """If git ignores it, the outermost name on its path that a rule matches."""
    keeps_content: bool = False
    """Only its mode or its time is new."""
    conflict: str = ""
    """Why it cannot land, whatever the rules say."""
    is_own: bool = False
    """`before` is all mini's work."""
    partner: str | None = None
    """The other end of a move."""
    inherits: bool = False
    """It is a file of the user's under a new name."""
    packages: str = ""

    @property
    def ignored(self) -> bool:
        return bool(self.ignored_as)

    @property
    def is_folder(self) -> bool:
        return all(is_folder(each) for each in (self.before, self.after) if each)

    @property
    def is_only_touched(self) -> bool:
        return self.keeps_content and self.before == self.after

    @property
    def removes_a_file(self) -> bool:
        if self.before is None or is_folder(self.before):
            return False
        return self.after is None or is_folder(self.after) or self.after.kind == "link" != self.before.kind

    @property
    def is_lost(self) -> bool:
        """Whether it destroys something of the user's that the journal cannot bring back."""
        is_spared = self.keeps_content or self.is_own or (self.partner and self.removes_a_file)
        return self.before is not None and self.before.kind == "uncopied" and not is_spared

    @property
    def change(self) -> FileChange:
        return FileChange(self.name, self.before, self.after, ignored=self.ignored, inherits=self.inherits)
