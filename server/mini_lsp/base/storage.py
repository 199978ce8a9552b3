"""What mini keeps for a user: where it lives, and the append-only log that most of it is."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import PlatformDirs

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json, encode

FORMAT = 1
DIRS = PlatformDirs("mini-lsp", appauthor=False)
Warn = Callable[[str], None]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def project_folder(root: Path) -> Path:
    """This project's part of the user's state folder."""
    return DIRS.user_state_path / "projects" / f"{root.name[:40]}-{digest(os.fsencode(root))[:12]}"


def journal_path(root: Path) -> Path:
    return project_folder(root) / "journal.db"


def has_journal(root: Path) -> bool:
    """In either format."""
    return os.path.exists(journal_path(root)) or any(project_folder(root).glob("conversations/*/journal.jsonl"))


def make_private(folder: Path) -> None:
    """Create `folder`, and any missing above it, for the user alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, data: bytes, *, append: bool = False) -> None:
    def write() -> None:
        with open(path, "ab" if append else "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)

    try:
        write()
    except FileNotFoundError:
        make_private(path.parent)
        write()


class Log:
    """JSON records, one a line. A disk that fails is reported once, and tried again with each record."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self.path = path
        self._warn = warn
        self._unwritten: list[bytes] = []
        self._failing = False

    def append(self, record: Json) -> None:
        self._unwritten.append(encode({"format": FORMAT, **record}))
        try:
            while self._unwritten:
                # The line break goes first, so that a record torn by a crash never swallows the next.
                write_private(self.path, b"\n" + self._unwritten[0], append=True)
                del self._unwritten[0]
            self._failing = False
        except OSError as error:
            if not self._failing:
                self._warn(
                    f"Cannot write {self.path}: {error.strerror}. The work goes on, but may not survive a restart."
                )
            self._failing = True

    def read(self) -> list[Json]:
        try:
            lines = self.path.read_bytes().split(b"\n")
        except FileNotFoundError, NotADirectoryError:
            return []
        records = []
        for number, line in enumerate(lines, 1):
            if not line:
                continue
            try:
                records.append(json.loads(line))
            except ValueError:
                self._warn(f"Skipped a torn record on line {number} of {self.path}.")
        if any(record["format"] > FORMAT for record in records):
            raise MiniError(f"{self.path} was written by a later mini-lsp. Upgrade to open it.")
        return records
