"""`$/progress` for the running task."""

import itertools
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from lsprotocol import types

from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.lsp.wire import Protocol, dig


class Progress:
    def __init__(self, protocol: Protocol, spawn: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self.token: str | None = None
        self._protocol, self._spawn = protocol, spawn
        self._supported = dig(protocol.initialize_params, "capabilities.window.workDoneProgress")
        self._numbers = itertools.count(1)
        self._begun = False

    def follow(self, event: events.Event) -> None:
        match event:
            case events.State(state="working") if self.token is None and self._supported:
                self.token = f"mini-{next(self._numbers)}"
                self._spawn(self._begin(self.token))
            case events.State(state="waiting"):
                self._send(kind="report", message="Waiting for your answer")
            case events.CallStarted(title=message) | events.Notice(text=message):
                self._send(kind="report", message=message)
            case events.End():
                self._send(kind="end", message=f"{event.status}: {event.usage}")
                self.token, self._begun = None, False

    async def _begin(self, token: str) -> None:
        """The task does not wait for this."""
        with suppress(MiniError):
            await self._protocol.call(types.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": token}, 30)
            if self.token == token:
                self._begun = True
                self._send(kind="begin", title="mini", cancellable=True)

    def _send(self, **value: object) -> None:
        if self._begun:
            self._protocol.notify(types.PROGRESS, {"token": self.token, "value": value})
