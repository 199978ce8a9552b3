"""Stdin and stdout as a transport that never blocks the event loop."""

import asyncio
import os
import queue
import sys
import threading
from contextlib import suppress

BATCH_SECONDS = 0.01


class Stdio:
    """Takes stdin and stdout for itself, so that no print and no child can reach them (invariant 11).

    Threads do the reading and writing, since Windows cannot poll an editor's pipes.
    """

    def __init__(self) -> None:
        self._input = os.dup(0)
        self._output = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

        self._loop = asyncio.get_running_loop()
        self.reader = asyncio.StreamReader()
        self.is_batching = False
        """While true, what is written may wait a moment for more, so that the editor wakes once for all of it."""
        self._batch: list[bytes] = []
        self._batches: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writing = threading.Thread(target=self._write_all, daemon=True)
        self._writing.start()
        threading.Thread(target=self._read_all, daemon=True).start()

    def write(self, data: bytes) -> None:
        self._batch.append(data)
        if not self.is_batching:
            self._flush()
        elif len(self._batch) == 1:
            self._loop.call_later(BATCH_SECONDS, self._flush)

    def close(self) -> None:
        self._flush()
        self._batches.put(None)
        self._writing.join(1)

    def _flush(self) -> None:
        if self._batch:
            self._batches.put(b"".join(self._batch))
            self._batch.clear()

    def _read_all(self) -> None:
        with suppress(OSError):
            while data := os.read(self._input, 2**16):
                self._loop.call_soon_threadsafe(self.reader.feed_data, data)
        self._loop.call_soon_threadsafe(self.reader.feed_eof)

    def _write_all(self) -> None:
        with suppress(OSError):
            while (batch := self._batches.get()) is not None:
                self._output.write(batch)
                self._output.flush()
