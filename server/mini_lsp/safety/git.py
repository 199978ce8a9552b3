"""What git needs from the sandbox, and what the sandbox needs from git."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.safety.paths import real

_RUNS_PROGRAMS = re.compile(rb"\[\s*(include|filter)|\b(external|textconv|command|program|worktree)\s*=", re.IGNORECASE)
QUIET = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "safe.bareRepository": "explicit"}
"""Settings under which reading a repository starts no hook, and no ordinary folder can pose as one."""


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
        # A submodule's config always names its work tree.
        texts = (
            re.sub(rb"worktree = \.\./", b"", _content(c)) if "modules" in c.parts else _content(c) for c in configs
        )
        return any(map(_RUNS_PROGRAMS.search, texts))


def repository(start: Path) -> Repository | None:
    for top in (start, *start.parents):
        if os.path.lexists(marker := top / ".git"):
            pointer = os.fsdecode(_content(marker)).removeprefix("gitdir:").strip()
            folder = real(top / pointer if pointer else marker)
            common = real(folder / os.fsdecode(_content(folder / "commondir")).strip())
            if os.path.isfile(folder / "HEAD") and os.path.isdir(common / "objects"):
                return Repository(top, folder, common)
    return None


def configure(env: dict[str, str], values: dict[str, str]) -> None:
    """Add settings that outrank every config file."""
    for key, value in values.items():
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value, "GIT_CONFIG_COUNT": str(count + 1)}


def _content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\0", b"") if os.path.isfile(path) and os.access(path, os.R_OK) else b""
