"""Commands that run in the background, until they are stopped or the server ends."""

import asyncio
from contextlib import suppress

from mini_lsp.base.errors import MiniError
from mini_lsp.execution.process import Process
from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.tools.newcomers import Newcomers

MAX_RUNNING = 16
FIRST_LOOK = 0.5
"""Seconds, so that a command which fails at once says so at once."""


class Job(Arguments):
    id: int
    wait: float = 0
    stop: bool = False


class Jobs:
    def __init__(self) -> None:
        self._processes: list[Process] = []
        self._watchers: list[asyncio.Task[None]] = []
        self.tool = Tool(
            "job", "Get a background command's new output, after up to wait seconds, or stop it.", Job, self._declare
        )

    async def add(self, process: Process, newcomers: Newcomers) -> Output:
        if sum(running.status is None for running in self._processes) >= MAX_RUNNING:
            process.kill()
            raise MiniError(f"{MAX_RUNNING} jobs are running already. Stop one first.")
        self._processes.append(process)
        self._watchers.append(asyncio.create_task(_watch(process, newcomers)))
        return await self._report(len(self._processes), FIRST_LOOK)

    def close(self) -> None:
        for process in self._processes:
            process.kill()

    async def _declare(self, args: Job, scope: Scope) -> Action:
        if not 0 < args.id <= len(self._processes):
            raise MiniError(f"There is no job {args.id}. Jobs end when mini restarts.")

        async def run() -> Output:
            if args.stop:
                self._processes[args.id - 1].kill()
            return await self._report(args.id, 5 if args.stop else min(args.wait, 600))

        return Action(f"{'Stop' if args.stop else 'Check'} job {args.id}", Effects(), run, in_order=True)

    async def _report(self, number: int, wait: float) -> Output:
        process = self._processes[number - 1]
        state = f"ended with status {process.status}" if await process.wait(wait) else "is running"
        return Output(f"Job {number} {state}.\n{process.take()}")


async def _watch(process: Process, newcomers: Newcomers) -> None:
    ended = False
    while not ended:
        ended = await process.wait(1)
        with suppress(MiniError):
            await newcomers.settle(await newcomers.find())
