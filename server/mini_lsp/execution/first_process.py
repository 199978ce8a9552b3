"""A sandbox's first process. It outlives bubblewrap by a moment, and only its end shows that all the others are gone."""

import asyncio
import json
import os
from contextlib import suppress
from typing import Self


class FirstProcess:
    def __init__(self) -> None:
        self._reading, self.descriptor = os.pipe()
        os.set_blocking(self._reading, False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._reading)
        os.close(self.descriptor)

    def reported_by(self, argv: list[str]) -> list[str]:
        """bubblewrap's command line, with the option that names the process. It must inherit `descriptor`."""
        at = argv.index("--")
        return [*argv[:at], "--info-fd", str(self.descriptor), *argv[at:]]

    async def ended(self) -> None:
        """Call it once bubblewrap has ended."""
        with suppress(BlockingIOError, ValueError, ProcessLookupError):  # it never started, or is long gone
            process = os.pidfd_open(json.loads(os.read(self._reading, 4096))["child-pid"])
            loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(process, has_ended.set)
            try:
                await has_ended.wait()
            finally:
                loop.remove_reader(process)
                os.close(process)
