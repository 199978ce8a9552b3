"""Turns a command into the arguments and the environment of the process that runs it. Blocks."""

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
from mini_lsp.base.storage import make_private, project_folder
from mini_lsp.execution import gradle, mounts, stand_in, toolchains
from mini_lsp.execution.exposed import Exposed
from mini_lsp.execution.support import Support
from mini_lsp.execution.watchdog import kernel_limits
from mini_lsp.policy.credentials import OWN, child_environment
from mini_lsp.policy.history.closed import Closed
from mini_lsp.policy.history.needs import own_repository
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.shell import readers
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.shell.syntax import Script
from mini_lsp.policy.survey import is_locked
from mini_lsp.settings import Settings

_POWERLESS = ("--die-with-parent", "--cap-drop", "ALL")
_LIMITS = "/dev/.limits"
_MOST_ARGUMENTS = 8900
"""bubblewrap takes 9,000."""
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "TERM": "dumb",
}
_CHANGES_MEANING = ("BASH_ENV", "BASH_FUNC_", "BASHOPTS", "SHELLOPTS", "CDPATH", "GLOBIGNORE")
"""With these, Bash would run something other than what the rules saw."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    confined: bool
    only_reads: bool = False
    """It writes nothing."""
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


class Launcher:
    def __init__(self, root: Path, support: Support) -> None:
        self._root, self._support = root, support
        self._lock = threading.Lock()
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._exposed: tuple[git.Repository | None, Exposed] | None = None

    @property
    def temporary(self) -> Path:
        """What commands see as /tmp."""
        return self._folder() / "tmp"

    @property
    def caches(self) -> Path:
        """What commands see as /tmp/.cache. It outlasts the server, or Go would compile its whole library again."""
        folder = project_folder(self._root) / "caches"
        try:
            make_private(folder)
            os.utime(folder)  # which keeps it from eviction
        except OSError:
            make_private(folder := self._folder() / "caches")
        with suppress(OSError):
            os.mkdir(folder / gradle.CACHES)
        return folder

    def close(self) -> None:
        with self._lock:
            if self._temporary:
                self._temporary.cleanup()
                self._temporary = None

    def unconfined(self, command: str, policy: Policy) -> Launch:
        """One that only lists names may be running with no question."""
        plain, script = self._plain(command, policy.settings.commands.env), analyse(command)
        if readers.script_only_reads(script) and all(map(readers.shows_no_content, script.commands)):
            return replace(plain, env=self._for_readers(plain.env, script), only_reads=True)
        return plain

    def _plain(self, command: str, keep: Sequence[str]) -> Launch:
        given = child_environment(keep)
        env = {name: value for name, value in given.items() if not name.startswith(_CHANGES_MEANING)}
        env |= _UNATTENDED | {"PWD": str(self._root)}
        withheld = tuple(name for name in os.environ if name not in given and name not in OWN)
        return Launch([self._bash, "-c", command], env, confined=False, withheld=withheld)

    def confined(self, command: str, policy: Policy, overlay: Sequence[str], saved_outputs: Path | None) -> Launch:
        """A command that only reads runs with no question, so it gets no way to write."""
        if is_locked(self._root):
            raise MiniError(f"Cannot list {self._root} to hide its secrets. Ask the user to restore its permissions.")
        survey, settings = policy.survey, policy.settings
        plain, script = self._plain(command, settings.commands.env), analyse(command)
        only_reads = readers.script_only_reads(script)
        env = plain.env | toolchains.PRIVATE_PLACES
        if only_reads:
            env = self._for_readers(env, script)
        kind: mounts.Kind = "read" if only_reads else "overlay" if overlay else "write"
        may_write_elsewhere = not only_reads and settings.mode != "plan"
        with self._lock:
            folder = self._folder()
            own = own_repository(self._root)
            exposed = self._toolchains(own, writable_folders(self._root, settings))
            env |= exposed.env
            if overlay and own and own.top != self._root:
                env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
            table, hidden, repositories = mounts.plan(survey, own, exposed, kind, may_write_elsewhere)
            closed = policy.stores.closed(sorted(repositories, key=lambda each: each.top), survey.access, hidden)
            for each in closed:
                table.restrict(str(each.store), "read")  # else a command could disguise a bare one for the next
                for path in git.content_folders(each.store):
                    table.restrict(str(path), "empty")
            if saved_outputs and not mounts.is_ruled_out(policy.access, str(saved_outputs / "a.txt")):
                table.put(saved_outputs, "read")
            first, last = table.arguments(folder / "tmp", self.caches, folder, overlay)
            for link, target in exposed.new_links.items():
                first += ["--symlink", target, link]
            for repository in repositories:
                index, within = repository.folder / "index", [path for path in hidden if inside(path, repository.top)]
                if table.shows(index) and (made := stand_in.index(self._git, repository, within, folder / "git")):
                    first += ["--ro-bind", str(made), str(index)]
            if kind == "overlay":
                first += self._limits(settings, folder)
                env["BASH_ENV"] = _LIMITS
            if len(first) + len(last) > _MOST_ARGUMENTS:
                raise MiniError(
                    "Not run: the project has more secrets and protected paths, such as node_modules folders, "
                    "than the sandbox can guard. Use outside."
                )
            existing = survey.protected() if kind == "write" else None
            start = self._support.bubblewrap()
        return replace(
            plain,
            argv=[*start, *_POWERLESS, *first, *last, "--chdir", str(self._root), "--", *plain.argv],
            env=env,
            confined=True,
            only_reads=only_reads,
            on_overlay=bool(overlay),
            shows=table.shows,
            hidden=tuple(survey.access.show(Path(path)) for path in hidden if inside(path, self._root)),
            protected=existing,
            closed=tuple(closed),
        )

    def _limits(self, settings: Settings, folder: Path) -> list[str]:
        """Bash reads this file before the command, which saves starting another program."""
        text = f"unset BASH_ENV; {kernel_limits(settings.commands)}"
        return ["--ro-bind", mounts.stored(text.encode(), folder), _LIMITS]

    def _toolchains(self, repository: git.Repository | None, writable: list[Path]) -> Exposed:
        """Finding them takes longer than a small command does, so it is done again only after a change."""
        if self._exposed:
            known_for, known = self._exposed
            if (known_for, known.writable) == (repository, writable) and known.is_current():
                return known
        exposed = Exposed(self._root, writable, mounts.system(self._root).shows)
        toolchains.expose(exposed, self._git, repository)
        self._exposed = repository, exposed
        return exposed

    def _for_readers(self, env: dict[str, str], script: Script) -> dict[str, str]:
        """No hook or configuration may start a program for them, and none of the project's may take their name."""
        env = git.configured(env, git.QUIET) | {"GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
        env["RIPGREP_CONFIG_PATH"] = ""
        if any(self._is_shadowed(each.texts[0]) for each in script.commands):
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


def writable_folders(root: Path, settings: Settings) -> list[Path]:
    return [real(root / os.path.expanduser(folder)) for folder in settings.commands.writable]
