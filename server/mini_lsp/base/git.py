"""Where a repository keeps what, as its files say."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.paths import names, real

QUIET = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "safe.bareRepository": "explicit"}
"""Settings under which reading a repository starts no hook, and no ordinary folder can pose as one."""
CONTENT = names("objects lfs annex rr-cache rebase-apply lost-found")
"""The folders of a store that hold the text of tracked files."""
_RUNS_PROGRAMS = re.compile(
    rb"\[\s*(include|filter)|\b(external|textconv|command|program)\s*=|\bfsmonitor\s*=(?!\s*(true|false)\s*$)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Repository:
    top: Path
    folder: Path
    """Holds the index."""
    common: Path
    """Holds the objects and the config. It differs from `folder` in a linked worktree."""

    @property
    def runs_programs(self) -> bool:
        """Whether its own config could make `git status` or `git diff` start a program."""
        configs = [self.common / "config", self.folder / "config.worktree", *self.folder.glob("modules/*/config")]
        return any(_RUNS_PROGRAMS.search(content(config)) for config in configs)


def repository(start: Path) -> Repository | None:
    """The one that git would find from `start`. A folder that is itself a git store has no work tree but itself."""
    for top in (start, *start.parents):
        pointer = os.fsdecode(content(top / ".git")).removeprefix("gitdir:").strip()
        for folder in (top / (pointer or ".git"), top):
            if os.path.isfile(folder / "HEAD"):
                common = real(folder / os.fsdecode(content(folder / "commondir")).strip())
                if os.path.isdir(common / "objects"):
                    return Repository(top, real(folder), common)
    return None


def configured(env: dict[str, str], values: dict[str, str]) -> dict[str, str]:
    """`env` with settings that outrank every config file."""
    count = int(env["GIT_CONFIG_COUNT"]) if env.get("GIT_CONFIG_COUNT", "").isdigit() else 0
    added = {"GIT_CONFIG_COUNT": str(count + len(values))}
    for number, (key, value) in enumerate(values.items(), count):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | added


def with_top(folder: Path) -> Repository | None:
    """The one whose top is this very folder."""
    found = repository(folder)
    return found if found and found.top == folder else None


def at(folders: Iterable[str]) -> set[Repository]:
    """Those that have one of these folders as their top."""
    return {found for folder in folders if (found := with_top(Path(folder)))}


def holding(path: Path) -> Repository | None:
    """The one that keeps the text of files at `path`, which is a real path."""
    for depth, part in enumerate(path.parts):
        if part.lower() in CONTENT and os.path.isfile((folder := Path(*path.parts[:depth])) / "HEAD"):
            return repository(folder)
    return None


def content_folders(store: Path) -> list[Path]:
    folders = (store, *store.glob("worktrees/*"))
    return [*object_folders(store), *(folder / name for folder in folders for name in CONTENT)]


def object_folders(store: Path) -> list[Path]:
    """Its own, and those that it borrows from."""
    found = [real(store / "objects")]
    for folder in found:
        lines = os.fsdecode(content(folder / "info/alternates")).splitlines()
        borrowed = (real(folder / line.strip('"')) for line in lines if line and not line.startswith("#"))
        found += [each for each in borrowed if each not in found]
    return found


def indexes(store: Path) -> Iterator[Path]:
    return filter(os.path.isfile, (store / "index", *store.glob("worktrees/*/index")))


def work_trees(found: Repository) -> set[Path]:
    """All that share its store, and for a submodule that is not checked out, where it would be."""
    store = found.common
    tops = {found.top} - {found.folder}
    outer, _, modules = store.as_posix().partition("/.git/modules/")
    if modules or store.name == ".git":
        tops.add(Path(outer, modules.replace("/modules/", "/")) if modules else store.parent)
    if named := re.search(rb"(?im)^\s*worktree\s*=(.+)", content(store / "config")):
        tops.add(real(store / os.fsdecode(named[1]).strip().strip('"')))
    for pointer in store.glob("worktrees/*/gitdir"):
        tops.add(real(pointer.parent / os.fsdecode(content(pointer)).strip()).parent)
    return tops


def content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\0", b"") if os.path.isfile(path) and os.access(path, os.R_OK) else b""
