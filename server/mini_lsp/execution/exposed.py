"""What commands get to see of the hidden places, collected path by path, and whether that still holds. Blocks."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.folders import Stamp, settled, stamp
from mini_lsp.base.paths import inside, real
from mini_lsp.policy.paths import is_secret_folder_name, is_secret_name

_SHARED = (".local", ".local/share", ".local/state", ".config", ".cache")
_CREDENTIALS = ("credentials", ".condarc", "pip.conf")
_MOST_LINKS = 40


class Exposed:
    def __init__(self, root: Path, writable: Sequence[Path], is_visible: Callable[[str], bool]) -> None:
        """`is_visible` says whether commands see a real path anyway."""
        self.root, self.writable, self.is_visible = root, writable, is_visible
        self.home = str(real(Path.home()))
        self.places: set[str] = set()
        """Real paths, to show read-only."""
        self.links: set[str] = set()
        """On the ways to them."""
        self.new_links: dict[str, str] = {}
        """Those that only commands have, each with its target."""
        self.secrets: set[str] = set()
        self.copies: dict[str, bytes] = {}
        """What to show in place of files that hold credentials."""
        self.env: dict[str, str] = {}
        self._stamps: dict[str, Stamp | None] = {}
        self._is_settled = True

    def is_current(self) -> bool:
        return self._is_settled and all(_stamp(path) == known for path, known in self._stamps.items())

    def exists(self, path: str) -> bool:
        """Like the two below, it notes that the result depends on `path`."""
        try:
            status = os.stat(path)
        except OSError:
            self._stamps[path] = None
            return False
        self._stamps[path] = stamp(status)
        self._is_settled &= settled(status)
        return True

    def names_in(self, folder: str) -> list[str]:
        with suppress(OSError):
            if self.exists(folder):
                return sorted(os.listdir(folder))
        return []

    def content(self, path: str) -> bytes:
        return git.content(Path(path)) if self.exists(path) else b""

    def is_changeable(self, path: str) -> bool:
        """What a command can write must not decide what the next one sees."""
        return any(inside(path, folder) for folder in (self.root, *self.writable))

    def is_shared(self, folder: str) -> bool:
        """Whether it is bound to hold more than one tool's files."""
        is_outermost = folder.count("/") < 2 and not self.is_visible(folder)
        if is_outermost or inside(self.home, folder) or inside(self.root, folder):
            return True
        named = (value for name, value in os.environ.items() if name.startswith("XDG_") and value)
        return any(folder == os.path.realpath(os.path.join(self.home, name)) for name in (*_SHARED, *named))

    def reach(self, path: str) -> str | None:
        """Where `path` leads, with the links on the way shown. None if it is missing or a command could redirect it."""
        if not os.path.isabs(path) or not self.exists(path):
            return None
        target, links = trace(path)
        self.links.update(links)
        return None if any(map(self.is_changeable, links)) else target

    def show(self, path: str) -> str | None:
        """A file, or a tool's folder less the credentials at its top. Returns where it really is."""
        target = self.reach(path)
        if target is None or inside(target, self.root) or self.is_shared(target):
            return None
        self.places.add(target)
        self.secrets.update(f"{target}/{name}" for name in self.names_in(target) if _is_credential(name))
        return target

    def show_redacted(self, path: str, redact: Callable[[bytes], bytes]) -> bytes:
        """Returns what commands find in it, unless they could have written that."""
        target = self.reach(path)
        if target is None or inside(target, self.root) or not os.path.isfile(target):
            return b""
        self.copies[target] = redact(self.content(target))
        return b"" if self.is_changeable(target) else self.copies[target]


def trace(path: str) -> tuple[str, list[str]]:
    """The real path, and each link on the way to it."""
    reached, ahead = "/", path.split("/")
    links: list[str] = []
    while ahead:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        if len(links) < _MOST_LINKS and os.path.islink(step):
            links.append(step)
            ahead = os.path.join(reached, os.readlink(step)).split("/") + ahead
            step = "/"
        reached = step
    return reached, links


def _is_credential(name: str) -> bool:
    if name == "go.env":  # Go's own defaults
        return False
    return name.startswith(_CREDENTIALS) or is_secret_name(name) or is_secret_folder_name(name)


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None
