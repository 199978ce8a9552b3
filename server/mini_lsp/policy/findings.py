"""What a survey finds in a folder or a tree."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    hidden: list[str] = field(default_factory=list)
    """Secrets, sockets and what the user's rules keep from being read."""
    read_only: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    """The outermost protected files, folders and links."""
    protected_links: list[str] = field(default_factory=list)
    """The links among those."""
    repositories: list[str] = field(default_factory=list)
    """The folders that have a `.git`, or look like a git store."""
    below: list[str] = field(default_factory=list)
    """The folders to look in next."""
    lasting: bool = True
    """False if a folder's findings can change while the folder does not."""

    def lists(self) -> tuple[list[str], ...]:
        """Those that add up over a tree, in the order of the fields."""
        return self.hidden, self.read_only, self.protected, self.protected_links, self.repositories
