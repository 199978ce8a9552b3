"""Turns a command into the process that runs it, inside bubblewrap where that works."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside, real
from mini_lsp.base.programs import trusted_path
from mini_lsp.execution import mounts, stand_in
from mini_lsp.policy.credentials import child_environment
from mini_lsp.policy.history.closed import Closed
from mini_lsp.policy.history.needs import own_repository
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.shell import readers, syntax
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.survey import is_locked
from mini_lsp.settings import Settings

_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "TERM": "dumb",
}
_CHANGES_MEANING = ("BASH_ENV", "BASH_FUNC_", "BASHOPTS", "SHELLOPTS", "CDPATH", "GLOBIGNORE")
"""With these, Bash would run something other than what the rules saw."""
_PRIVATE = {
    # Not /tmp itself: where ROOT is in /tmp, the read-only way to it may have a name that a tool wants.
    **dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"), "/tmp/.tmp"),
    "XDG_CACHE_HOME": "/tmp/.cache",
    "UV_CACHE_DIR": "/tmp/.cache/uv",
    "PIP_CACHE_DIR": "/tmp/.cache/pip",
    "GOCACHE": "/tmp/.cache/go",
    "npm_config_cache": "/tmp/.cache/npm",
    "npm_config_update_notifier": "false",
    "GIT_OPTIONAL_LOCKS": "0",
}


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    confined: bool
    hidden: tuple[str, ...] = ()
    """What the command cannot see in ROOT."""
    protected: Mapping[str, str] | None = None
    """The protected paths that exist at its start, if it is confined and could create more."""
    closed: tuple[Closed, ...] = ()
    """The git stores that it cannot read."""

    @property
    def only_reads(self) -> bool:
        """Whether it has no way to write."""
        return self.confined and self.protected is None

    def closed_note(self, *, ok: bool) -> str:
        """Lines for its result. Any program may have missed a store, except a reader that went well."""
        if ok and self.only_reads and ".git" not in self.argv[-1]:
            return ""
        return "".join(f"\n{each.note}" for each in self.closed[:3])


class Sandbox:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._is_ready = False

    async def works(self, settings: Settings) -> bool:
        """The first time, this does the slow things that judging a command needs."""
        if not self._is_ready:
            await asyncio.to_thread(syntax.grammar)
            await asyncio.to_thread(lambda: self._probed)
            self._is_ready = True
        return self.problem(settings) is None

    def problem(self, settings: Settings) -> str | None:
        """Why there is no working sandbox. Blocks the first time."""
        return self._probed if settings.sandbox else "The `sandbox` setting is false."

    def launch(self, command: str, policy: Policy, *, outside: bool) -> Launch:
        """How to run `command` in ROOT. Blocks."""
        if outside or self.problem(policy.settings):
            return self._unconfined(command, policy.settings.commands.env)
        return self._confined(command, policy)

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()
            self._temporary = None

    @cached_property
    def _probed(self) -> str | None:
        if sys.platform != "linux":
            return "The sandbox needs Linux."
        if not (bwrap := self._bwrap):
            return "bubblewrap (bwrap) is not on PATH. Install your system's bubblewrap package."
        argv = [bwrap, *_ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"]
        try:
            probe = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=20)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not start: {error}"
        reason = probe.stderr.decode(errors="replace").strip()
        if probe.returncode:
            return f"bubblewrap fails, most often because user namespaces are blocked: {reason}"
        return None

    def _unconfined(self, command: str, keep: Sequence[str]) -> Launch:
        env = {name: value for name, value in child_environment(keep).items() if not name.startswith(_CHANGES_MEANING)}
        return Launch([self._bash, "-c", command], env | _UNATTENDED | {"PWD": str(self._root)}, confined=False)

    def _confined(self, command: str, policy: Policy) -> Launch:
        """A command that only reads runs with no question, so it gets no way to write."""
        if is_locked(self._root):
            raise MiniError(f"Cannot list {self._root} to hide its secrets. Ask the user to restore its permissions.")
        survey, given = policy.survey, policy.settings.commands
        plain, script = self._unconfined(command, given.env), analyse(command)
        only_reads = readers.script_only_reads(script)
        env = plain.env | _PRIVATE
        if only_reads:
            env = self._for_readers(env, [each.texts[0] for each in script.commands])
        writable = [real(self._root / os.path.expanduser(folder)) for folder in given.writable]
        with self._lock:
            folder = self._folder()
            table, hidden, repositories = mounts.plan(
                survey, own_repository(self._root), writable, "read" if only_reads else "write"
            )
            closed = policy.stores.closed(sorted(repositories, key=lambda each: each.top), survey.access, hidden)
            for each in closed:
                table.restrict(str(each.store), "read")  # else a command could disguise a bare one for the next
                for path in git.content_folders(each.store):
                    table.restrict(str(path), "empty")
            first, last = table.arguments(folder / "tmp")
            for repository in repositories:
                index, within = repository.folder / "index", [path for path in hidden if inside(path, repository.top)]
                if table.shows(index) and (made := stand_in.index(self._git, repository, within, folder / "git")):
                    first += ["--ro-bind", str(made), str(index)]
            existing = None if only_reads else survey.protected()
        argv = [self._bwrap or "bwrap", *_ISOLATION, *first, *last, "--chdir", str(self._root), "--", *plain.argv]
        shown = tuple(survey.access.show(Path(path)) for path in hidden if inside(path, self._root))
        return Launch(argv, env, True, shown, existing, tuple(closed))

    def _for_readers(self, env: dict[str, str], programs: list[str]) -> dict[str, str]:
        """No hook or configuration may start a program for them, and none of the project's may take their name."""
        env = git.configured(env, git.QUIET) | {"GIT_ALLOW_PROTOCOL": "", "RIPGREP_CONFIG_PATH": ""}
        if any(map(self._is_shadowed, programs)):
            env["PATH"] = self._path
        return env

    def _folder(self) -> Path:
        try:
            self._temporary = self._temporary or tempfile.TemporaryDirectory(prefix="mini-", ignore_cleanup_errors=True)
            os.makedirs(os.path.join(self._temporary.name, "tmp"), exist_ok=True)
            with suppress(FileExistsError):  # as anything: a command may have replaced it
                os.mkdir(os.path.join(self._temporary.name, "tmp", ".tmp"), 0o700)
        except OSError as error:
            raise MiniError(f"Cannot create the sandbox's temporary folder: {error}") from None
        return Path(self._temporary.name)

    @cached_property
    def _path(self) -> str:
        return trusted_path(self._root)

    @cached_property
    def _git(self) -> str:
        return self._find("git") or os.devnull

    @cached_property
    def _bash(self) -> str:
        if os.name == "nt":  # the bash.exe on PATH is usually WSL's, which sees another file system
            near_git = (folder / "bin/bash.exe" for folder in Path(self._find("git") or ".").parents)
            found = next((str(path) for path in near_git if path.is_file()), None)
        else:
            found = self._find("bash") or shutil.which("bash", path=os.defpath)
        if not found:
            raise MiniError("Commands need Bash, which was not found. On Windows, install Git for Windows.")
        return found

    @cached_property
    def _bwrap(self) -> str | None:
        return self._find("bwrap")

    def _is_shadowed(self, program: str) -> bool:
        own = set(os.get_exec_path()) - set(self._path.split(os.pathsep))
        return any(os.path.lexists(self._root / entry / program) for entry in own)

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self._path)
