"""ripgrep as a sieve: of the files that a walk gives, it names those worth reading. It decides nothing else."""

import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from mini_lsp.policy.credentials import child_environment
from mini_lsp.search.tree import Folder

FLAGS = [
    *("--no-config", "--no-ignore", "--hidden", "--max-depth=1", "--no-mmap", "--crlf"),
    *("--files-with-matches", "--null", "--path-separator=/"),
]
ARGUMENT_LIMIT = 10_000 if os.name == "nt" else 200_000
"""Characters of paths on one command line."""
FIRST_BATCH = 2_000
"""Files. Batches grow from here, so that a pattern which fills the output at once costs little."""
_UNREADABLE = re.compile(r"(?:rg: )?\./([^\ufffd]+): [^:]+ \(os error \d+\)")
"""Its complaint about one file. A name that is not UTF-8 comes garbled, so that does not match."""


def program() -> str | None:
    found = shutil.which("rg")
    return found if found and os.path.isabs(found) else None  # a relative one could be the project's own file


def sieve(
    rg: str, pattern: list[str], top: Path, folders: Iterable[Folder], unsaved: set[str], check: Callable[[], None]
) -> Generator[Folder]:
    """`folders` with only the files that may match, are unreadable or are `unsaved`. `check` raises to stop it."""
    command = [rg, *FLAGS, *pattern, "--"]
    with ExitStack() as children:
        running: deque[tuple[list[Folder], subprocess.Popen[bytes] | None]] = deque()
        for batch, paths in _batches(folders):
            running.append((batch, _start(command + paths, top, children)))
            if len(running) > 1:  # the walk goes on while one runs
                yield from _narrowed(*running.popleft(), unsaved, check)
        while running:
            yield from _narrowed(*running.popleft(), unsaved, check)


def _batches(folders: Iterable[Folder]) -> Iterator[tuple[list[Folder], list[str]]]:
    batch: list[Folder] = []
    paths: list[str] = []
    files, length, wanted = 0, 0, FIRST_BATCH
    for folder in folders:
        here = "./" + folder.prefix
        more = [here] if folder.whole or len(folder.files) > 100 else [here + name for name in folder.files]
        batch.append(folder)
        paths += more
        files, length = files + len(folder.files), length + sum(map(len, more))
        if files > wanted or length > ARGUMENT_LIMIT:
            yield batch, paths
            batch, paths, files, length, wanted = [], [], 0, 0, wanted * 3
    if batch:
        yield batch, paths


def _start(command: list[str], top: Path, children: ExitStack) -> subprocess.Popen[bytes] | None:
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            command, cwd=top, env=child_environment(), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
    except OSError:
        return None
    children.enter_context(child)
    children.callback(child.kill)
    return child


def _narrowed(
    batch: list[Folder], child: subprocess.Popen[bytes] | None, unsaved: set[str], check: Callable[[], None]
) -> Iterator[Folder]:
    names = _names(child, check) if child else None
    if names is None:
        yield from batch
        return
    names |= unsaved
    prefixes = {name[: name.rfind("/") + 1] for name in names}
    for folder in batch:
        if folder.prefix in prefixes:
            yield folder._replace(files=tuple(name for name in folder.files if folder.prefix + name in names))


def _names(child: subprocess.Popen[bytes], check: Callable[[], None]) -> set[str] | None:
    """None where ripgrep could not do the search."""
    while True:
        check()
        with suppress(subprocess.TimeoutExpired):
            found, complaint = child.communicate(timeout=0.05)
            complaints = [_UNREADABLE.fullmatch(line) for line in os.fsdecode(complaint).splitlines()]
            if not all(complaints) or child.returncode not in (0, 1, 2):
                return None
            unreadable = {each[1] for each in complaints if each}
            return unreadable | {name.removeprefix("./") for name in os.fsdecode(found).split("\0")}
