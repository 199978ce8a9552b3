"""A sandbox's first process. It outlives bubblewrap by a moment, and only its end shows that the rest are gone."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

POLL = 0.001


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
        with suppress(OSError, ValueError):  # it never started, or is gone
            status = Path("/proc", str(json.loads(os.read(self._reading, 4096))["child-pid"]), "status")
            while b"\nState:\tZ" not in status.read_bytes():  # many builds of Python have no pidfd_open
                await asyncio.sleep(POLL)
