"""A running command: its output, kept within bounds as it comes, and all of its processes."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import psutil

from mini_lsp.base.offload import compute
from mini_lsp.execution.capture import Capture, Live
from mini_lsp.execution.family import Family

DRAIN = 0.1
"""Seconds to wait for the pipe to close; a child that left the group may hold it for ever."""


class Process(asyncio.SubprocessProtocol):
    def __init__(self, show: Callable[[str], None] | None) -> None:
        self._capture = Capture()
        self._live = Live(show) if show else None
        self._exited, self._closed = asyncio.Event(), asyncio.Event()
        self._transport: asyncio.SubprocessTransport
        self._family: Family
        self._guard: subprocess.Popen[bytes] | None = None

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        show: Callable[[str], None] | None,
        inherits: Sequence[int] = (),
    ) -> Process:
        process = cls(show)
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                *argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=inherits,
            )
        except asyncio.CancelledError:
            if hasattr(process, "_family"):
                process._family.kill()
            raise
        return process

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    async def wait(self, seconds: float | None) -> bool:
        """Whether the shell ended in that time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        if self._exited.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN):
                    await self._closed.wait()
            self._transport.close()
        return self._exited.is_set()

    def kill(self) -> None:
        if not self._exited.is_set():  # afterwards the group's number could be another's
            self._family.kill()

    def set_paused(self, is_paused: bool) -> None:
        if not is_paused:
            self._family.resume()
        elif not self._exited.is_set():
            self._family.pause()

    def end_with_server(self) -> None:
        """For one outside the sandbox. A small process waits for a pipe, which closes however the server ends."""
        if os.name == "posix" and not self._exited.is_set():
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", f"read -r _; kill -KILL -{self._transport.get_pid()}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )

    @contextmanager
    def paused(self) -> Iterator[list[psutil.Process]]:
        """Gives its processes, which cannot grow or write while they are looked at."""
        self.set_paused(True)
        try:
            yield self._family.paused
        finally:
            self.set_paused(False)

    async def stop(self) -> None:
        self.kill()
        await self.wait(1)

    async def take(self) -> str:
        """The output since it was last taken."""
        taken, self._capture = self._capture, Capture()
        return await compute(taken.size, taken.text)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        self._family = Family(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._capture.add(data)
        if self._live:
            self._live.add(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._closed.set()

    def process_exited(self) -> None:
        self._family.kill_leftovers()
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
        if self._live:
            self._live.close()
        self._exited.set()
