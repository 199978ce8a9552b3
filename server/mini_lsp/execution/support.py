"""What this system can do to confine a command, found by trying. Blocks."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.programs import find_program
from mini_lsp.execution.holder import Holder

_TRIAL = ("--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")


class Support:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._holder: Holder | None = None

    @cached_property
    def no_sandbox(self) -> str | None:
        """Why there is none."""
        if sys.platform != "linux":
            return "The sandbox needs Linux."
        if not self._bwrap:
            return "bubblewrap (bwrap) is not on PATH. Install your system's bubblewrap package."
        if self.holder is None and (reason := _failure([self._bwrap, "--unshare-all"])):
            return f"bubblewrap fails, most often because user namespaces are blocked: {reason}"
        return None

    def failure_with(self, mounts: Sequence[str]) -> str | None:
        return _failure(self.bubblewrap(), mounts)

    def bubblewrap(self) -> list[str]:
        """The start of a command line, up to its mounts."""
        return self._holder.joining() if self._holder else [self._bwrap or "bwrap", "--unshare-all"]

    def close(self) -> None:
        if self._holder:
            self._holder.close()

    @cached_property
    def _bwrap(self) -> str | None:
        return find_program("bwrap", self._root)

    @cached_property
    def holder(self) -> Holder | None:
        """Without one, each command has a loopback to itself."""
        nsenter = find_program("nsenter", self._root)
        if not self._bwrap or not nsenter:
            return None
        holder = Holder(self._bwrap, nsenter)
        with suppress(MiniError, OSError):
            if not _failure(holder.joining()):
                self._holder = holder
                return holder
        holder.close()
        return None


def _failure(start: list[str], mounts: Sequence[str] = ()) -> str | None:
    try:
        trial = subprocess.run(
            [*start, *_TRIAL, *mounts, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if trial.returncode:
        return trial.stderr.decode(errors="replace").strip() or f"status {trial.returncode}"
    return None
