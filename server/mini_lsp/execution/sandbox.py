"""Turns a command into the process that runs it, inside bubblewrap where that works."""

import asyncio
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside, real
from mini_lsp.base.programs import trusted_path
from mini_lsp.base.storage import digest
from mini_lsp.changes.journal import Journal
from mini_lsp.execution import mounts, stand_in
from mini_lsp.execution.overlay import Overlay
from mini_lsp.execution.support import Support
from mini_lsp.execution.watchdog import kernel_limits
from mini_lsp.policy.credentials import OWN, child_environment
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.history.closed import Closed
from mini_lsp.policy.history.needs import own_repository
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.shell import readers, syntax
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.survey import is_locked
from mini_lsp.settings import Settings
from mini_lsp.workspace.files import Workspace

_POWERLESS = ("--die-with-parent", "--cap-drop", "ALL")
_LIMITS = "/dev/.limits"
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
    only_reads: bool = False
    """It has no way to write."""
    on_overlay: bool = False
    withheld: tuple[str, ...] = ()
    """The names of the variables that it does not get."""
    shows: Callable[[str], bool] | None = None
    """Whether it can see a real path."""
    hidden: tuple[str, ...] = ()
    """What the command cannot see in ROOT."""
    protected: Mapping[str, str] | None = None
    """The protected paths that exist at its start, if it is confined and could create more on disk."""
    closed: tuple[Closed, ...] = ()
    """The git stores that it cannot read."""

    def closed_note(self, *, ok: bool) -> str:
        """Lines for its result. Any program may have missed a store, except a reader that went well."""
        if ok and self.only_reads and ".git" not in self.argv[-1]:
            return ""
        return "".join(f"\n{each.note}" for each in self.closed[:3])


class Sandbox:
    def __init__(self, workspace: Workspace, journal: Journal) -> None:
        self._workspace, self._journal = workspace, journal
        self._root = workspace.root
        self._lock = threading.Lock()
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._probing: dict[tuple[bool, bool], asyncio.Task[None]] = {}
        self._support = Support(self._find)
        self._overlay: Overlay | None = None
        self._no_overlay: str | None = None
        self._has_told = False

    def probe(self, settings: Settings) -> asyncio.Task[None]:
        """Starts the slow things that judging a command needs, unless that is done."""
        wanted = settings.sandbox, settings.commands.overlay
        if wanted not in self._probing:
            self._probing[wanted] = asyncio.create_task(asyncio.to_thread(self._probe, *wanted))
        return self._probing[wanted]

    async def works(self, settings: Settings) -> bool:
        await asyncio.shield(self.probe(settings))
        return self.problem(settings) is None

    def problem(self, settings: Settings) -> str | None:
        """Why there is no working sandbox. Blocks if that has not been probed."""
        return self._support.no_sandbox if settings.sandbox else "The `sandbox` setting is false."

    def overlay_problem(self, settings: Settings) -> str | None:
        """Why there is no overlay, once that has been probed."""
        if problem := self.problem(settings):
            return problem
        if not settings.commands.overlay:
            return "The `commands.overlay` setting is false."
        if any(inside(each, self._root) or inside(self._root, each) for each in self._writable(settings)):
            return "`commands.writable` has a folder in or around the project."
        return self._overlay.problem if self._overlay else self._no_overlay or "It is not ready."

    def overlay_for(self, effects: Effects, settings: Settings) -> Overlay | None:
        """A job gets none, since it would miss some of the later changes to the disk."""
        return None if effects.outside or effects.background or self.overlay_problem(settings) else self._overlay

    def news(self, effects: Effects, settings: Settings) -> str:
        """For the first question that an overlay would have spared, why there is none."""
        is_chosen = not (settings.sandbox and settings.commands.overlay)
        if self._has_told or is_chosen or effects.outside or effects.background:
            return ""
        problem = self.overlay_problem(settings)
        self._has_told = bool(problem)
        return f" Commands would not need to ask if they could run on an overlay. {problem}" if problem else ""

    def launch(self, command: str, policy: Policy, *, outside: bool, overlay: Path | None = None) -> Launch:
        """How to run `command` in ROOT, or on the `overlay` that is mounted there. Blocks."""
        if outside or self.problem(policy.settings):
            return self._unconfined(command, policy.settings.commands.env)
        return self._confined(command, policy, overlay)

    def own_copy(self, path: Path) -> Path | None:
        """Where the file lies that commands see at `path`, if they have one that the user does not."""
        if inside(path, self._root):
            return self._overlay.kept_copy(path) if self._overlay else None
        if self._temporary and inside(path, "/tmp"):
            temporary = real(self._temporary.name) / "tmp"
            copy = real(temporary / path.relative_to("/tmp"))
            return copy if inside(copy, temporary) and copy.is_file() else None
        return None

    @property
    def temporary(self) -> Path:
        """What commands see as /tmp."""
        return self._folder() / "tmp"

    def free_disk(self, since: int) -> None:
        """Blocks. Removes all that a command which began then may have written."""
        if self._overlay:
            self._overlay.drop_caches()
        for folder, _, files in self.temporary.walk():
            for path in (folder / name for name in files):
                with suppress(OSError):
                    if path.lstat().st_ctime_ns >= since:
                        path.unlink()

    def close(self) -> None:
        with self._lock:
            if self._overlay:
                self._overlay.close()
            self._overlay, self._no_overlay = None, "The server is stopping."
            self._support.close()
            if self._temporary:
                self._temporary.cleanup()
                self._temporary = None

    def _probe(self, sandbox: bool, overlay: bool) -> None:
        with self._lock:
            if sandbox and not self._support.no_sandbox and overlay and not (self._overlay or self._no_overlay):
                try:
                    self._overlay = Overlay(self._workspace, self._journal, self._support.require_holder())
                except MiniError as error:
                    self._no_overlay = str(error)
        syntax.grammar()

    def _writable(self, settings: Settings) -> list[Path]:
        return [real(self._root / os.path.expanduser(folder)) for folder in settings.commands.writable]

    def _unconfined(self, command: str, keep: Sequence[str]) -> Launch:
        given = child_environment(keep)
        env = {name: value for name, value in given.items() if not name.startswith(_CHANGES_MEANING)}
        env |= _UNATTENDED | {"PWD": str(self._root)}
        withheld = tuple(name for name in os.environ if name not in given and name not in OWN)
        return Launch([self._bash, "-c", command], env, confined=False, withheld=withheld)

    def _confined(self, command: str, policy: Policy, overlay: Path | None) -> Launch:
        """A command that only reads runs with no question, so it gets no way to write."""
        if is_locked(self._root):
            raise MiniError(f"Cannot list {self._root} to hide its secrets. Ask the user to restore its permissions.")
        survey, settings = policy.survey, policy.settings
        plain, script = self._unconfined(command, settings.commands.env), analyse(command)
        only_reads = readers.script_only_reads(script)
        env = plain.env | _PRIVATE
        if only_reads:
            env = self._for_readers(env, [each.texts[0] for each in script.commands])
        kind: mounts.Kind = "read" if only_reads else "overlay" if overlay else "write"
        may_write_elsewhere = not only_reads and settings.mode != "plan"
        with self._lock:
            folder = self._folder()
            table, hidden, repositories = mounts.plan(
                survey, own_repository(self._root), self._writable(settings), kind, may_write_elsewhere
            )
            closed = policy.stores.closed(sorted(repositories, key=lambda each: each.top), survey.access, hidden)
            for each in closed:
                table.restrict(str(each.store), "read")  # else a command could disguise a bare one for the next
                for path in git.content_folders(each.store):
                    table.restrict(str(path), "empty")
            first, last = table.arguments(folder / "tmp", overlay)
            for repository in repositories:
                index, within = repository.folder / "index", [path for path in hidden if inside(path, repository.top)]
                if table.shows(index) and (made := stand_in.index(self._git, repository, within, folder / "git")):
                    first += ["--ro-bind", str(made), str(index)]
            if kind == "overlay":
                first += self._limits(settings, folder)
                env["BASH_ENV"] = _LIMITS
            existing = survey.protected() if kind == "write" else None
            start = self._support.bubblewrap()
        return replace(
            plain,
            argv=[*start, *_POWERLESS, *first, *last, "--chdir", str(self._root), "--", *plain.argv],
            env=env,
            confined=True,
            only_reads=only_reads,
            on_overlay=overlay is not None,
            shows=table.shows,
            hidden=tuple(survey.access.show(Path(path)) for path in hidden if inside(path, self._root)),
            protected=existing,
            closed=tuple(closed),
        )

    def _limits(self, settings: Settings, folder: Path) -> list[str]:
        """Bash reads this file before the command, which saves starting another program."""
        text = f"unset BASH_ENV; {kernel_limits(settings.commands)}"
        file = folder / digest(text.encode())
        if not file.exists():
            file.write_text(text)
        return ["--ro-bind", str(file), _LIMITS]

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

    def _is_shadowed(self, program: str) -> bool:
        own = set(os.get_exec_path()) - set(self._path.split(os.pathsep))
        return any(os.path.lexists(self._root / entry / program) for entry in own)

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self._path)
