"""Results that are too long for the model. It gets both ends, and the whole is kept in a file to read or search."""

import asyncio
import os
import re
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.base.storage import digest, write_private
from mini_lsp.policy.access import Access
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import to_lf

LARGEST, TOTAL, MOST_FILES = 12_000_000, 100_000_000, 200
ABANDONED = 24 * 3600
"""Seconds after its last output at which a folder counts as left by a server that was killed."""
PREFIX = "mini-output-"
GONE = (
    "That output is no longer kept: it goes when mini restarts, when a Read rule changes, or to make room. "
    "If you need it, make the call again."
)
_LOOKS_SAVED = re.compile(rf"{PREFIX}\w{{8}}[/\\][0-9a-f]{{8}}\.txt\Z")


class _Saved(NamedTuple):
    size: int
    made_under: Access


class SavedOutputs:
    def __init__(self) -> None:
        self._folder: Path | None = None
        self._files: dict[Path, _Saved] = {}
        """The oldest first."""
        self._saving = threading.Lock()

    @property
    def folder(self) -> Path | None:
        """Private to the user. It is made for the first output."""
        return self._folder if self._folder and _is_own(self._folder) else None

    async def cut(self, text: str, limit: int, access: Access) -> str:
        """At most about `limit` bytes. `access` has the rules under which the text was made."""
        if len(text) <= limit and len(text.encode(errors="replace")) <= limit:
            return text
        return await asyncio.to_thread(self._cut, text, limit, access)

    def has(self, path: Path) -> bool:
        """Raises MiniError for one that this server or an earlier one had."""
        if path in self._files and path.parent == self.folder and os.path.isfile(path):
            return True
        if _LOOKS_SAVED.search(str(path)):
            raise MiniError(GONE)
        return False

    def drop_hidden(self, access: Access) -> None:
        """The part that the model has not seen may hold what a newer rule keeps from it."""
        for path, saved in self._files.copy().items():
            if saved.made_under is not access and access.hides_more_than(saved.made_under):
                self._drop(path)

    def close(self) -> None:
        with self._saving:
            if folder := self.folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _cut(self, text: str, limit: int, access: Access) -> str:
        # `read` and `grep` take a NUL for a sign of a binary file, and a lone CR for the end of a line.
        text = to_lf(shorten(scrub(text), LARGEST)).replace("\r", "\n").replace("\0", "\N{SYMBOL FOR NULL}")
        data = text.encode(errors="replace")
        if len(data) <= limit:
            return text
        start, end = _middle(data, limit)
        try:
            where = f"To see them, read or grep {self._save(data, access)}"
        except OSError as error:
            where = f"They could not be saved: {error.strerror}"
        first, last = data.count(b"\n", 0, start) + 1, data.count(b"\n", 0, end - 1) + 1
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        head, tail = data[:start].decode(errors="ignore"), data[end:].decode(errors="ignore")
        return f"{head.removesuffix('\n')}\n[... {end - start:,} bytes cut, in {lines}. {where} ...]\n{tail}"

    def _save(self, data: bytes, access: Access) -> Path:
        with self._saving:
            folder = self._folder = self.folder or real(tempfile.mkdtemp(prefix=PREFIX))
            # By its content, so that a call which is repeated has the same result, and counts as a loop.
            path = folder / f"{digest(data)[:8]}.txt"
            self._drop(path)
            while (kept := self._files.copy()) and _is_full(kept, len(data)):
                self._drop(next(iter(kept)))
            try:
                write_private(path, data)
            except OSError:
                self._drop(path)
                raise
            self._files[path] = _Saved(len(data), access)
            return path

    def _drop(self, path: Path) -> None:
        self._files.pop(path, None)
        with suppress(OSError):
            path.unlink()


def remove_abandoned() -> None:
    """Blocks."""
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}????????"):
            if _is_own(folder) and time.time() - folder.lstat().st_mtime > ABANDONED:
                shutil.rmtree(folder, ignore_errors=True)


def _is_own(folder: Path) -> bool:
    """Once a cleaner has removed it, any user can put something else under its name."""
    with suppress(OSError):
        return not folder.is_symlink() and folder.is_dir() and (os.name == "nt" or folder.stat().st_uid == os.getuid())
    return False


def _is_full(files: dict[Path, _Saved], more: int) -> bool:
    return len(files) >= MOST_FILES or sum(each.size for each in files.values()) + more > TOTAL


def _middle(data: bytes, limit: int) -> tuple[int, int]:
    """What to leave out: whole lines, unless they are long. More of the end stays, where programs sum up."""
    start, end = limit // 3, len(data) - limit * 2 // 3
    return data.rfind(b"\n", start - 1000, start) + 1 or start, data.find(b"\n", end - 1, end + 1000) + 1 or end
