"""A process that holds the namespaces which one server's commands share: their loopback, and the overlay's mount.

Mounting here, and not with bubblewrap's `--overlay`, also works with a bubblewrap older than 0.11. Its methods block.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError

PROGRAM = Path(__file__).with_name("holder_program.py")
_NAMESPACES = ("--unshare-user", "--unshare-net", "--uid", "0", "--gid", "0", "--cap-add", "ALL")


class Holder:
    def __init__(self, bwrap: str, nsenter: str) -> None:
        self._bwrap, self._nsenter = bwrap, nsenter
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._pid = ""

    def joining(self) -> list[str]:
        """The start of a command line: bubblewrap in these namespaces, as the user again."""
        with self._lock:
            self._start()
        enter = [self._nsenter, "--target", self._pid, "--user", "--net", "--mount", "--preserve-credentials"]
        user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        return [*enter, self._bwrap, "--unshare-all", "--share-net", *user]

    def mount(self, layers: Path) -> None:
        """Raises OSError."""
        with self._lock:
            self._start()
            self._send(f"mount {os.fsencode(layers).hex()}")
            if error := int(self._receive()):
                raise OSError(error, os.strerror(error))

    def unmount(self) -> None:
        """Does not wait. The next mount comes after it."""
        with self._lock, suppress(OSError):
            self._send("unmount")

    def close(self) -> None:
        with self._lock, suppress(OSError):
            process, self._process = self._process, None
            if process:
                process.communicate()

    def _start(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self._process = subprocess.Popen(
            [self._bwrap, *_NAMESPACES, "--dev-bind", "/", "/", sys.executable, "-I", "-S", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            cwd="/",
            text=True,
            start_new_session=True,
        )
        self._pid = self._receive()

    def _send(self, request: str) -> None:
        if self._process and self._process.stdin:
            print(request, file=self._process.stdin, flush=True)

    def _receive(self) -> str:
        assert self._process and self._process.stdout
        if line := self._process.stdout.readline():
            return line.strip()
        process, self._process = self._process, None
        _, reason = process.communicate()
        raise MiniError(f"The sandbox's shared namespaces failed: {reason.strip() or 'their process ended'}")
