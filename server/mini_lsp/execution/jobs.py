"""Commands that run in the background, until they are stopped or the server ends."""

import asyncio
from contextlib import suppress

from mini_lsp.base.errors import MiniError
from mini_lsp.execution.new_protected import NewProtectedFiles
from mini_lsp.execution.process import Process

MAX_RUNNING = 16


class Jobs:
    """They count from 1."""

    def __init__(self) -> None:
        self._processes: list[Process] = []
        self._watchers: list[asyncio.Task[None]] = []

    def add(self, process: Process, protected: NewProtectedFiles) -> int:
        if sum(running.status is None for running in self._processes) >= MAX_RUNNING:
            process.kill()
            raise MiniError(f"{MAX_RUNNING} jobs are running already. Stop one first.")
        self._processes.append(process)
        self._watchers.append(asyncio.create_task(_watch(process, protected)))
        return len(self._processes)

    def process(self, number: int) -> Process:
        if not 0 < number <= len(self._processes):
            raise MiniError(f"There is no job {number}. Jobs end when mini restarts.")
        return self._processes[number - 1]

    async def report(self, number: int, wait: float) -> str:
        """Its state and its new output, once it has ended or `wait` seconds have passed."""
        process = self.process(number)
        state = f"ended with status {process.status}" if await process.wait(wait) else "is running"
        return f"Job {number} {state}.\n{process.take()}"

    def close(self) -> None:
        for process in self._processes:
            process.kill()


async def _watch(process: Process, protected: NewProtectedFiles) -> None:
    ended = False
    while not ended:
        ended = await process.wait(1)
        with suppress(MiniError):
            await protected.settle(await protected.find())
