"""Limits for a command that nobody may have approved: how many processes it has, and how much it writes."""

import asyncio
import glob
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
lazy import resource

lazy import psutil

from mini_lsp.changes.versions import lstat
from mini_lsp.execution.layers import file_time
from mini_lsp.execution.process import Process
from mini_lsp.settings import Commands

POLL = 0.05
BLOCK = 512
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
    """It watches the system's own counts, which cost nothing, and looks at the command only when one has grown."""

    def __init__(self, limits: Commands, places: Sequence[Path]) -> None:
        """`places` is where the command can write."""
        self.started = file_time()
        self._places = places
        self._most_processes = limits.max_processes
        self._threads_at_start = _threads()
        disks = [shutil.disk_usage(place) for place in places]
        self._rooms = [
            min(limits.max_disk * GIGABYTE, max(free - min(RESERVE, total / 10), LEAST_ROOM))
            for total, _, free in disks
        ]
        self._floors = [disk.free - room for disk, room in zip(disks, self._rooms, strict=True)]
        """With less free than this, the command may be over its limit."""
        self.reason = ""
        """Why it stopped the command."""
        self.is_for_disk = False

    async def watch(self, process: Process) -> None:
        while not self.reason:
            await asyncio.sleep(POLL)
            await self.check_disks(process)
            if _threads() - self._threads_at_start >= self._most_processes:
                with process.paused() as family:
                    self._check_processes(family)
        process.kill()

    async def check_disks(self, process: Process) -> None:
        frees = [shutil.disk_usage(place).free for place in self._places]
        rooms = [room for room, free, floor in zip(self._rooms, frees, self._floors, strict=True) if free < floor]
        if self.reason or not rooms:
            return
        with process.paused() as family:
            written = await asyncio.to_thread(self._written, family)
        if written > min(rooms):
            self.reason = (
                f"it wrote over {min(rooms) / GIGABYTE:.3g} GB (`commands.max_disk`, or all the disk can spare)"
            )
            self.is_for_disk = True
        self._floors = [free - max(room - written, room / 10) for free, room in zip(frees, self._rooms, strict=True)]

    def _check_processes(self, family: Sequence[psutil.Process]) -> None:
        count = 0
        for member in family:
            with suppress(psutil.Error):
                count += member.num_threads()
        if count >= self._most_processes:
            self.reason = f"it had over {self._most_processes:,} processes and threads (`commands.max_processes`)"
        self._threads_at_start = _threads() - count

    def _written(self, family: Sequence[psutil.Process]) -> int:
        """Blocks. In bytes, with files that are deleted but still open. A locked folder counts as full."""
        sizes: dict[int, int] = {}
        locked: list[OSError] = []
        for place in self._places:
            for folder, folders, files in os.walk(place, onerror=locked.append):
                for status in filter(None, (lstat(f"{folder}/{name}") for name in (*folders, *files))):
                    if status.st_ctime_ns >= self.started:
                        sizes[status.st_ino] = status.st_blocks * BLOCK
        for descriptor in (path for member in family for path in glob.glob(f"/proc/{member.pid}/fd/*")):
            with suppress(OSError):
                if not (status := os.stat(descriptor)).st_nlink:
                    sizes[status.st_ino] = status.st_blocks * BLOCK
        return sys.maxsize if locked else sum(sizes.values())


def _threads() -> int:
    with open("/proc/loadavg", "rb") as file:
        return int(os.read(file.fileno(), 100).split()[3].partition(b"/")[2])
