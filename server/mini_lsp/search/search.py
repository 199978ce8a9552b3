"""Finding files and lines, in the order of a walk, with unsaved text in place of the disk's."""

import asyncio
import os
import stat
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mini_lsp.base.errors import MiniError
from mini_lsp.search import ripgrep
from mini_lsp.search.globs import Glob, advice
from mini_lsp.search.ignored import Ignored
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.tree import Folder, Tree, listing_error
from mini_lsp.text.decoding import Decoded, NotText, decode
from mini_lsp.text.display import visible
from mini_lsp.text.lines import to_lf

SECONDS = 60
WHOLE_BYTES, BLOCK_BYTES = 16_000_000, 1_000_000
"""A file larger than the first is read in blocks, and a line longer than it in parts."""
SLOW_FILES = 3
"""A pattern that times out in this many files is given up."""
SKIPPED_SHOWN = 5
SMALL_FILES, SMALL_BYTES = 1_000, 6_000_000
"""A tree within both takes less time to read than ripgrep takes to start."""
IGNORED = "[Ignored, so not searched: {}. To search one, name it.]"
READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)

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
    around: tuple[tuple[int, str], ...] = ()
    """The lines of its context, each with its number. It is among them."""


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
    """By name, why a file or folder that may match was not searched to its end."""
    guesses: dict[Path, str] = field(default_factory=dict, init=False)
    """The encoding of each file whose result rests on a guess at it."""
    searched: bool = field(default=False, init=False)
    """Whether there was any file to search that may be read."""
    _ignored: Ignored | None = field(default=None, init=False)
    _deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS, init=False)
    _cancelled: threading.Event = field(default_factory=threading.Event, init=False)

    async def run[T](self, work: Callable[[], T]) -> T:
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

    def hits(self, pattern: Pattern, context: int = 0) -> Generator[Hit]:
        slow = 0
        with closing(self._texts(pattern)) as texts:
            for name, first, text in texts:
                if name in self.skipped:
                    continue
                flat = to_lf(text).replace("\r", "\n")
                lines = flat.removesuffix("\n").split("\n") if context else []
                try:
                    for number, line in pattern.candidates(flat, first):
                        self._check()
                        if (column := pattern.find(line)) is not None:
                            top = max(number - first - context, 0)
                            around = enumerate(lines[top : number - first + context + 1], first + top)
                            yield Hit(name, number, line, column, tuple(around))
                except TimeoutError, MemoryError:
                    self.skipped[name] = "the pattern is too slow on it"
                    if (slow := slow + 1) == SLOW_FILES:
                        raise Stopped("the pattern backtracks too much; simplify it") from None

    def not_searched(self, show: Callable[[str], str]) -> list[str]:
        """The note on what was skipped, if anything was."""
        reasons = [f"{one_line(show(name))} ({reason})" for name, reason in sorted(self.skipped.items())]
        if len(reasons) > SKIPPED_SHOWN:
            reasons[SKIPPED_SHOWN:] = [f"and {len(reasons) - SKIPPED_SHOWN} more"]
        return [f"[Not searched: {', '.join(reasons)}.]"] if reasons else []

    def why_empty(self, show: Callable[[str], str]) -> list[str]:
        """The notes for a search that ran to its end and found nothing."""
        ignored = self._ignored.names(lambda name: self.may_read(self.top / name), show) if self._ignored else []
        notes = [IGNORED.format(one_line(", ".join(ignored)))] if ignored else []
        return notes if self.searched else [*notes, *advice(self.glob)]

    @cached_property
    def _real(self) -> Path:
        return Path(os.path.realpath(self.top))

    def _check(self) -> None:
        if self._cancelled.is_set() or time.monotonic() > self._deadline:
            raise Stopped(f"it took {SECONDS} seconds; search a smaller folder")

    def _walk(self) -> Iterator[Folder]:
        is_folder = os.path.isdir(self._real) or any(self._real in path.parents for path in self.unsaved)
        if not is_folder and not listing_error(self._real):
            raise MiniError(f"{self.top} is not a folder." if self._real.exists() else f"{self.top} does not exist.")
        self._ignored = Ignored(self.tree, self._real, self.glob)
        for folder in self._ignored.with_tracked(self.tree.walk(self._real, self.glob, self.unsaved)):
            self._check()
            if folder.error:
                self._skip(folder.prefix, folder.error)
            if folder.files:
                if not self.searched:
                    self.searched = any(self.may_read(self.top / folder.prefix / name) for name in folder.files)
                yield folder

    def _texts(self, pattern: Pattern) -> Generator[_Text]:
        """The text that may match and may be shown."""
        if self._real in self.unsaved or (os.path.exists(self._real) and not os.path.isdir(self._real)):
            self.searched = True
            if self._real in self.unsaved:
                yield "", 1, self.unsaved[self._real]
            else:
                yield from self._load(pattern, "", self._real.as_posix())
            return
        buffers = {path.as_posix(): text for path, text in self.unsaved.items()}
        walk = self._walk()
        first = _look_ahead(walk)
        contents = _read_if_small(first) if pattern.needles else {}
        rg = None if contents else self.rg()
        with closing(self._narrowed(chain(first, walk), pattern, rg)) as folders:
            for folder in folders:
                for file in folder.files:
                    name, path = folder.prefix + file, folder.path + file
                    if path in buffers:
                        if self.may_read(self.top / name):
                            yield name, 1, buffers[path]
                    elif path not in contents or pattern.has_needle(contents[path]):
                        yield from self._load(pattern, name, path)

    def _narrowed(self, folders: Iterator[Folder], pattern: Pattern, rg: str | None) -> Generator[Folder]:
        if rg and pattern.for_ripgrep:
            unsaved = {path.relative_to(self._real).as_posix() for path in self.unsaved if self._real in path.parents}
            folders = ripgrep.sieve(rg, pattern.for_ripgrep, self._real, folders, unsaved, self._check)
        yield from folders

    def _load(self, pattern: Pattern, name: str, path: str) -> Iterator[_Text]:
        """`name` is empty for a file that the call named: the gate has allowed that one, and any failure is told."""
        data = b""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                self._skip(name, "not a regular file")
                return
            is_large = status.st_size > WHOLE_BYTES
            for first, data in _blocks(path) if is_large else [(1, _read(path))]:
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
            if not name or not isinstance(error, FileNotFoundError):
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


def _look_ahead(walk: Iterator[Folder]) -> list[Folder]:
    """All of a small walk, or enough of another to show that it is not."""
    first, count = [], 0
    while count <= SMALL_FILES and (folder := next(walk, None)):
        first.append(folder)
        count += len(folder.files)
    return first


def _read_if_small(folders: list[Folder]) -> dict[str, bytes]:
    """By path. Empty if they are too many or too large, or if one cannot be read whole."""
    paths = [folder.path + file for folder in folders for file in folder.files]
    if len(paths) > SMALL_FILES:
        return {}
    contents, room = {}, SMALL_BYTES
    try:
        for path in paths:
            descriptor = os.open(path, READING)  # `open` takes twice as long
            try:
                size = os.fstat(descriptor).st_size
                room -= size
                if room < 0 or len(data := os.read(descriptor, size + 1)) != size:
                    return {}
            finally:
                os.close(descriptor)
            contents[path] = data
    except OSError:
        return {}
    return contents


def _read(path: str) -> bytes:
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
