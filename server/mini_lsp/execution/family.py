"""A shell's processes: its descendants, and the orphans in its session. `timeout` takes some out of its group."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

lazy import psutil

MOST_LOOKS = 5
"""A process of another user cannot be paused, and may start others without end."""


class Family:
    def __init__(self, shell: int) -> None:
        self._shell = shell
        self._paused: list[psutil.Process] = []

    def pause(self) -> None:
        """It looks again, since a process may have started another just before it stopped."""
        self._signal_group("SIGSTOP")
        for _ in range(MOST_LOOKS):
            running = set(self._tree()).difference(self._paused)
            if not running:
                break
            for process in running:
                with suppress(psutil.Error):
                    process.suspend()
            self._paused += running

    @property
    def paused(self) -> list[psutil.Process]:
        return self._paused[:]

    def resume(self) -> None:
        if not self._paused:
            return
        while self._paused:
            with suppress(psutil.Error):
                self._paused.pop().resume()
        self._signal_group("SIGCONT")

    def kill(self) -> None:
        self.pause()  # or a child could lose its parent, and so be missed
        for process in self._paused:
            with suppress(psutil.Error):
                process.kill()
        self.kill_leftovers()

    def kill_leftovers(self) -> None:
        """Once the shell has ended, only the group can be found."""
        self._signal_group("SIGKILL")

    def _tree(self) -> list[psutil.Process]:
        found = []
        for pid in self._session():
            with suppress(psutil.Error):
                found.append(psutil.Process(pid))
        with suppress(psutil.Error):
            shell = psutil.Process(self._shell)
            found += shell, *shell.children(recursive=True)
        return found

    def _session(self) -> Iterator[int]:
        if sys.platform != "win32":
            for pid in psutil.pids():
                with suppress(OSError):
                    if os.getsid(pid) == self._shell:
                        yield pid

    def _signal_group(self, name: str) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._shell, signal.Signals[name])
