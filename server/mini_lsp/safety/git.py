"""What git needs from the sandbox, and what the sandbox needs from git."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.folders import stamp
from mini_lsp.safety.paths import real
from mini_lsp.storage import digest

QUIET = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "safe.bareRepository": "explicit"}
"""Settings under which reading a repository starts no hook, and no ordinary folder can pose as one."""
ATTRIBUTES = "/dev/git-attributes"
"""In a folder that is new for each command, so that no command can put a link there for the next."""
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
        return any(_RUNS_PROGRAMS.search(_content(config)) for config in configs)


def repository(start: Path) -> Repository | None:
    """The one that git would find from `start`. A folder that is itself a git store has no work tree but itself."""
    for top in (start, *start.parents):
        pointer = os.fsdecode(_content(top / ".git")).removeprefix("gitdir:").strip()
        for folder in (top / (pointer or ".git"), top):
            if os.path.isfile(folder / "HEAD"):
                common = real(folder / os.fsdecode(_content(folder / "commondir")).strip())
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


def stand_ins(git: str, env: dict[str, str], found: Repository, hidden: Sequence[str], store: Path) -> dict[str, Path]:
    """Files to mount over the repository's own, if it tracks any of the `hidden` paths.

    git cannot open a hidden file, so `git diff` would fail, or print the file's last version as deleted. The index
    made here says that such files are unchanged, and the attributes keep their text out of diffs between commits.
    """
    index = found.folder / "index"
    if not index.is_file() or found.runs_programs:
        return {}
    folder = store / digest(repr((stamp(index.stat()), hidden)).encode())
    if not folder.is_dir():
        for old in sorted(store.glob("*"), key=os.path.getmtime)[:-2]:  # the latest may be about to be mounted
            shutil.rmtree(old, ignore_errors=True)
        folder.mkdir(parents=True)
        shutil.copy2(index, folder / "index")
        env = configured(env, QUIET | {"core.splitIndex": "false"}) | {"GIT_INDEX_FILE": str(folder / "index")}

        def run(*arguments: str, given: bytes = b"") -> bytes:
            argv = [git, "--literal-pathspecs", *arguments]
            return subprocess.run(argv, input=given, capture_output=True, cwd=found.top, env=env).stdout

        if tracked := run("ls-files", "-z", "--", *hidden):
            run("update-index", "--assume-unchanged", "-z", "--stdin", given=tracked)
            patterns = (re.sub(rb"[^\w./-]", b"?", name) for name in tracked.split(b"\0") if name)
            (folder / "attributes").write_bytes(b"".join(b"/%s -diff\n" % pattern for pattern in patterns))
    if not (folder / "attributes").exists():
        return {}
    return {str(index): folder / "index", ATTRIBUTES: folder / "attributes"}


def _content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\0", b"") if os.path.isfile(path) and os.access(path, os.R_OK) else b""
