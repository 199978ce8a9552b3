"""Runs git on a repository's objects and index under a config of mini's own, so no program that it names can run."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base import git

TIMEOUT = 600
_SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
_at_once = threading.Semaphore(4)

FAILURES = (OSError, subprocess.SubprocessError)


@dataclass(frozen=True)
class Plumbing:
    program: str
    folder: str
    env: dict[str, str]

    def on_index(self, index: Path, owner: Path) -> Plumbing:
        """`owner` is the git folder that has the rest of a split index. Its config stays out of use."""
        return replace(self, env=self.env | {"GIT_INDEX_FILE": str(index), "GIT_DIR": str(owner)})

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        """Raises one of `FAILURES`."""
        with _at_once:
            return subprocess.run(
                [self.program, "--literal-pathspecs", *arguments],
                input=given,
                capture_output=True,
                cwd=self.folder,
                env=self.env,
                timeout=TIMEOUT,
                check=True,
            ).stdout


def algorithm(store: Path) -> str:
    """The hash that names its objects."""
    return "sha256" if re.search(rb"(?i)objectformat\s*=\s*sha256", git.content(store / "config")) else "sha1"


@contextmanager
def plumbing(program: str, store: Path) -> Iterator[Plumbing]:
    """An empty repository that borrows the objects of `store`."""
    with tempfile.TemporaryDirectory(prefix="mini-git-") as folder:
        Path(folder, "refs").mkdir()
        Path(folder, "HEAD").write_text("ref: refs/heads/none\n")
        Path(folder, "config").write_text(_SHA256 if algorithm(store) == "sha256" else "")
        env = dict.fromkeys(("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE"), folder)
        env |= {"GIT_OBJECT_DIRECTORY": str(store / "objects"), "GIT_NO_REPLACE_OBJECTS": "1"}
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_FLUSH": "0"}
        yield Plumbing(program, folder, git.configured(env, git.QUIET))
