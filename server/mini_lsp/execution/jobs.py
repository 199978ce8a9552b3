"""Commands that run in the background, until they are stopped or the server ends."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mini_lsp.base.errors import MiniError
from mini_lsp.execution.capture import SHOWN
from mini_lsp.execution.new_protected import NewProtectedFiles
from mini_lsp.execution.process import Process
from mini_lsp.execution.saved_outputs import SavedOutputs
from mini_lsp.policy.access import Access
from mini_lsp.policy.policy import Policy

MAX_RUNNING = 16
WITHHELD = (
    "[Its output is withheld: the rule {rule} has changed since it started, so it may have read what you may not. "
    "Stop it, and start it again.]"
)


class Jobs:
    """They count from 1."""

    def __init__(self) -> None:
        self._processes: list[Process] = []
        self._started_under: dict[Process, Access] = {}
        self._watchers: list[asyncio.Task[None]] = []

    def add(self, process: Process, protected: NewProtectedFiles, access: Access) -> int:
        if sum(running.status is None for running in self._processes) >= MAX_RUNNING:
            process.kill()
            raise MiniError(f"{MAX_RUNNING} jobs are running already. Stop one first.")
        self._processes.append(process)
        self._started_under[process] = access
        self._watchers.append(asyncio.create_task(_watch(process, protected)))
        return len(self._processes)

    @property
    def any_running(self) -> bool:
        return any(process.status is None for process in self._processes)

    def process(self, number: int) -> Process:
        if not 0 < number <= len(self._processes):
            raise MiniError(f"There is no job {number}. Jobs end when mini restarts.")
        return self._processes[number - 1]

    async def report(self, number: int, wait: float, current_policy: Callable[[], Policy], saved: SavedOutputs) -> str:
        """Its state and its new output, once it has ended or `wait` seconds have passed."""
        process = self.process(number)
        state = f"ended with status {process.status}" if await process.wait(wait) else "is running"
        access = self._started_under[process]
        if rule := current_policy().access.hides_more_than(access):
            output = WITHHELD.format(rule=rule.text)
        else:
            output = await saved.cut(await process.take(), SHOWN, access)
        return f"Job {number} {state}.\n{output}"

    def close(self) -> None:
        for process in self._processes:
            process.kill()


async def _watch(process: Process, protected: NewProtectedFiles) -> None:
    ended = False
    while not ended:
        ended = await process.wait(1)
        with suppress(MiniError):
            await protected.settle(await protected.find())
