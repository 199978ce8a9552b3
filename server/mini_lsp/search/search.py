"""Finding files and lines, in the order of a walk, with unsaved text in place of the disk's."""

import asyncio
import os
import stat
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp, settled, stamp
from mini_lsp.search import ripgrep
from mini_lsp.search.globs import Glob
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.tree import Folder, Tree
from mini_lsp.text.decoding import Decoded, NotText, decode
from mini_lsp.text.display import visible
from mini_lsp.text.lines import to_lf

SECONDS = 60
WHOLE_BYTES, BLOCK_BYTES = 16_000_000, 1_000_000
"""A file larger than the first is read in blocks, and a line longer than it in parts."""
SLOW_FILES = 3
"""A pattern that times out in this many files is given up."""
SMALL_FILES, SMALL_BYTES = 1_000, 6_000_000
"""A tree within both takes less time to read than ripgrep takes to start."""
KEPT_BYTES = 16_000
"""A file up to this size costs more to open than to search, so it is kept for the next search."""

T = TypeVar("T")
_Text = tuple[str, int, str]
"""A file's name, a line's number, and text from that line on."""


class Stopped(Exception):
    """The search ends early, for the reason given; what it found so far stands."""


class Hit(NamedTuple):
    name: str
    """Relative to the folder searched; empty where a file was named."""
    number: int
    line: str
    column: int


@dataclass
class Search:
    """One call's search of the folder or file `top`. Its generators block, so they belong inside `run`."""

    tree: Tree
    top: Path
    glob: Glob | None
    unsaved: Mapping[Path, str]
    may_read: Callable[[Path], bool]
    rg: Callable[[], str | None] = ripgrep.program
    skipped: dict[str, str] = field(default_factory=dict, init=False)
    """By name, why a file that may match was not searched to its end."""
    guesses: dict[Path, str] = field(default_factory=dict, init=False)
    """The encoding of each file whose result rests on a guess at it."""
    searched: bool = field(default=False, init=False)
    """Whether there was any file to search."""
    _deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS, init=False)
    _cancelled: threading.Event = field(default_factory=threading.Event, init=False)

    async def run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        finally:
            self._cancelled.set()

    def names(self) -> Generator[str]:
        for folder in self._walk():
            for name in folder.files:
                self._check()
                if self.may_read(self.top / folder.prefix / name):
                    yield folder.prefix + name

    def hits(self, pattern: Pattern) -> Generator[Hit]:
        slow = 0
        with closing(self._texts(pattern)) as texts:
            for name, first, text in texts:
                if name in self.skipped:
                    continue
                try:
                    for number, line in pattern.candidates(to_lf(text).replace("\r", "\n"), first):
                        self._check()
                        if (column := pattern.find(line)) is not None:
                            yield Hit(name, number, line, column)
                except (TimeoutError, MemoryError):
                    self.skipped[name] = "the pattern is too slow on it"
                    if (slow := slow + 1) == SLOW_FILES:
                        raise Stopped("the pattern backtracks too much; simplify it") from None

    @cached_property
    def _real(self) -> Path:
        return Path(os.path.realpath(self.top))

    def _check(self) -> None:
        if self._cancelled.is_set() or time.monotonic() > self._deadline:
            raise Stopped(f"it took {SECONDS} seconds; search a smaller folder")

    def _walk(self) -> Iterator[Folder]:
        if not self._real.is_dir() and not any(self._real in path.parents for path in self.unsaved):
            raise MiniError(f"{self.top} is not a folder." if self._real.exists() else f"{self.top} does not exist.")
        for folder in self.tree.walk(self._real, self.glob, self.unsaved):
            self._check()
            if folder.files:
                self.searched = True
                yield folder

    def _texts(self, pattern: Pattern) -> Generator[_Text]:
        """The text that may match and may be shown."""
        if self._real in self.unsaved or (self._real.exists() and not self._real.is_dir()):
            self.searched = True
            if self._real in self.unsaved:
                yield "", 1, self.unsaved[self._real]
            else:
                yield from self._load(pattern, "", self._real.as_posix())
            return
        buffers = {path.as_posix(): text for path, text in self.unsaved.items()}
        with closing(self._folders_to_read(pattern)) as folders:
            for folder in folders:
                for file in folder.files:
                    name, path = folder.prefix + file, folder.path + file
                    if path not in buffers:
                        yield from self._load(pattern, name, path)
                    elif self.may_read(self.top / name):
                        yield name, 1, buffers[path]

    def _folders_to_read(self, pattern: Pattern) -> Generator[Folder]:
        """The walk, narrowed by ripgrep where that saves time."""
        walk = self._walk()
        if pattern.for_ripgrep is None:
            yield from walk
            return
        first, is_small = _look_ahead(walk)
        if (is_small and pattern.needles) or not (rg := self.rg()):
            yield from chain(first, walk)
            return
        unsaved = {path.relative_to(self._real).as_posix() for path in self.unsaved if self._real in path.parents}
        yield from ripgrep.sieve(rg, pattern.for_ripgrep, self._real, chain(first, walk), unsaved, self._check)

    def _load(self, pattern: Pattern, name: str, path: str) -> Iterator[_Text]:
        """`name` is empty for a file that the call named: the gate has allowed that one, and any failure is told."""
        data = b""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                self._skip(name, "not a regular file")
                return
            is_large = status.st_size > WHOLE_BYTES
            for first, data in _blocks(path) if is_large else [(1, _read(path, status))]:
                if is_large and b"\0" in data:
                    self._skip(name, "binary or UTF-16, and large", binary=b"\0\0" in data)
                    return
                if not name or pattern.has_needle(data):
                    decoded = decode(data, name)
                    if not name or (_needs_searching(pattern, decoded) and self.may_read(self.top / name)):
                        if decoded.guess:
                            self.guesses[Path(path)] = decoded.guess
                        yield name, first, decoded.text
                self._check()
        except OSError as error:
            if not name:
                self._skip(name, error.strerror or "unreadable")
        except NotText:
            is_binary = b"\0" in data
            self._skip(name, "binary" if is_binary else "in no known encoding", binary=is_binary)

    def _skip(self, name: str, reason: str, *, binary: bool = False) -> None:
        """Nobody expects a folder's binary files to be searched, so those go unmentioned."""
        if not name or (not binary and self.may_read(self.top / name)):
            self.skipped[name] = reason


def _needs_searching(pattern: Pattern, decoded: Decoded) -> bool:
    """A wrong guess could hide a match outside ASCII, so such a file counts as searched, and its guess is told."""
    return bool(decoded.guess and not pattern.is_ascii) or pattern.may_match(decoded.text)


def _look_ahead(walk: Iterator[Folder]) -> tuple[list[Folder], bool]:
    """The first folders of a walk, and whether they are all of it and small."""
    first, count = [], 0
    for folder in walk:
        first.append(folder)
        count += len(folder.files)
        if count > SMALL_FILES:
            return first, False
    return first, sum(_size(folder.path + file) for folder in first for file in folder.files) <= SMALL_BYTES


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def _read(path: str, status: os.stat_result) -> bytes:
    is_worth_keeping = status.st_size <= KEPT_BYTES and settled(status)
    return _read_once(path, stamp(status)) if is_worth_keeping else _read_now(path)


@lru_cache(SMALL_FILES)
def _read_once(path: str, _: Stamp) -> bytes:
    return _read_now(path)


def _read_now(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _blocks(path: str) -> Iterator[tuple[int, bytes]]:
    """A file in runs of whole lines, each with the number of its first."""
    first = 1
    with open(path, "rb") as file:
        while data := file.read(BLOCK_BYTES) + file.readline(WHOLE_BYTES):
            yield first, data
            first += data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def one_line(name: str) -> str:
    return visible(name).replace("\n", "\\n")
