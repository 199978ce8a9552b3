"""What a command prints, within bounds: for its result, and for the user while it runs."""

import asyncio
import codecs
import re
from collections.abc import Callable

from mini_lsp.policy.credentials import scrub
from mini_lsp.text.terminal import UNFINISHED, redraws, render

SHOWN = 30_000
"""Bytes in a result."""
EACH_END = 5_000_000
"""Bytes that are held from the start, and from the end."""
LIVE_BYTES, LIVE_EVERY = 4_000, 0.1
_BROKEN_START = re.compile(rb"[^\r\n\x1b]{0,1000}(?:\n|(?=[\r\x1b]))")
"""The rest of a line, of a character or of an escape sequence whose start was dropped."""


class Capture:
    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        room = EACH_END - len(self._head)
        self.size += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-EACH_END]

    def text(self) -> str:
        head, tail = self._head, self._tail
        if self.size == len(head) + len(tail):
            return _rendered(head + tail)
        head, tail = head[: head.rfind(b"\n", -1000) + 1 or None], _from_whole_line(tail)
        gap = f"[... {self.size - len(head) - len(tail):,} bytes were not kept ...]"
        return "\n".join([_rendered(head).removesuffix("\n"), gap, _rendered(tail)])


class Live:
    """Shows the latest output at intervals. What is shown cannot be redrawn, so each state gets a line."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._waiting = bytearray()
        self._is_due = self._is_closed = False

    def add(self, data: bytes) -> None:
        self._waiting += data[-LIVE_BYTES - 1 :]
        if len(self._waiting) > LIVE_BYTES:
            self._waiting = _from_whole_line(self._waiting[-LIVE_BYTES:])
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(LIVE_EVERY, self._flush)

    def close(self) -> None:
        self._is_closed = True

    def _flush(self) -> None:
        text, used = codecs.utf_8_decode(self._waiting, "replace", False)
        del self._waiting[:used]
        if unfinished := UNFINISHED.search(text):
            text = text[: unfinished.start()]
            self._waiting[:0] = unfinished[0].encode()
        self._is_due = False
        if (shown := render(scrub(text))) and not self._is_closed:
            self._show(shown.removesuffix("\n") + "\n" if redraws(text) else shown)


def _from_whole_line(data: bytearray) -> bytearray:
    broken = _BROKEN_START.match(data)
    return data[broken.end() :] if broken else data


def _rendered(data: bytearray) -> str:
    """A key that was partly overwritten could not be found afterwards."""
    return render(scrub(data.decode(errors="replace")))
