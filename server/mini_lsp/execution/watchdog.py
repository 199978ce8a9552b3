"""Limits for a command that nobody may have approved: how many processes it has, and how much it writes."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
lazy import resource

from mini_lsp.execution.layers import file_time
from mini_lsp.execution.process import Process
from mini_lsp.settings import Commands

POLL = 0.05
GIGABYTE = 10**9
RESERVE = 2 * GIGABYTE
"""What a command must leave free on a disk, or a tenth of a small one."""
LEAST_ROOM = 64 * 10**6


def kernel_limits(limits: Commands) -> str:
    """A line for Bash. These hold between two looks, though the one on processes does not bind root.

    It also makes the command the first to be ended if memory runs out.
    """

    def within_own(kind: int, wanted: int) -> int:
        _, own = resource.getrlimit(kind)
        return wanted if own == resource.RLIM_INFINITY else min(wanted, own)

    processes = within_own(resource.RLIMIT_NPROC, 2 * limits.max_processes)
    size = within_own(resource.RLIMIT_FSIZE, int(2 * limits.max_disk * GIGABYTE))
    return f"ulimit -u {processes} -f {max(size // 1024, 1)}; echo 1000 > /proc/self/oom_score_adj"


class Watchdog:
    """It goes by the system's own counts, which cost nothing, and include files that are deleted but still open."""

    def __init__(self, limits: Commands, places: Sequence[Path]) -> None:
        self.started = file_time()
        self._most_processes = limits.max_processes
        self._threads_at_start = _threads()
        self._disks = {}
        for place in places:
            total, _, free = shutil.disk_usage(place)
            room = min(limits.max_disk * GIGABYTE, max(free - min(RESERVE, total / 10), LEAST_ROOM))
            self._disks[place] = free, room
        self.reason = ""
        """Why it stopped the command."""
        self.is_for_disk = False

    async def watch(self, process: Process) -> None:
        while not self.reason:
            await asyncio.sleep(POLL)
            self.check_disks()
            has_grown = _threads() - self._threads_at_start >= self._most_processes
            if has_grown and process.has_threads(self._most_processes):
                self.reason = f"it had over {self._most_processes:,} processes and threads (`commands.max_processes`)"
        process.kill()

    def check_disks(self) -> None:
        for place, (free, room) in self._disks.items():
            if free - shutil.disk_usage(place).free > room:
                self.reason = f"it wrote over {room / GIGABYTE:.3g} GB (`commands.max_disk`, or all the disk can spare)"
                self.is_for_disk = True


def _threads() -> int:
    with open("/proc/loadavg", "rb") as file:
        return int(os.read(file.fileno(), 100).split()[3].partition(b"/")[2])
