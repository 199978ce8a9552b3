"""`$/progress` for the running task."""

import itertools
from contextlib import suppress

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.lsp.asking import answer_to
from mini_lsp.lsp.background import Background

CREATE_SECONDS = 30


class Progress:
    def __init__(self, server: LanguageServer, background: Background) -> None:
        self.token: str | None = None
        self._progress = server.work_done_progress
        self._background = background
        self._numbers = itertools.count(1)
        self._has_begun = False

    def follow(self, event: events.Event) -> None:
        match event:
            case events.State(state="working") if self.token is None:
                self.token = f"mini-{next(self._numbers)}"
                self._background.start(self._begin(self.token))
            case events.State(state="waiting"):
                self._report("Waiting for your answer")
            case events.CallStarted(title=message) | events.Draft(title=message) | events.Notice(text=message):
                self._report(message)
            case events.End():
                self._end(f"{event.status}: {event.usage}")

    async def _begin(self, token: str) -> None:
        """The task does not wait for this, and may end first."""
        with suppress(MiniError):
            await answer_to(types.WINDOW_WORK_DONE_PROGRESS_CREATE, self._progress.create_async(token), CREATE_SECONDS)
            if self.token == token:
                self._has_begun = True
                self._progress.begin(token, types.WorkDoneProgressBegin(title="mini", cancellable=True))
            else:
                del self._progress.tokens[token]

    def _report(self, message: str) -> None:
        if self.token and self._has_begun:
            self._progress.report(self.token, types.WorkDoneProgressReport(message=message))

    def _end(self, message: str) -> None:
        if self.token and self._has_begun:
            self._progress.end(self.token, types.WorkDoneProgressEnd(message=message))
        self.token = None
        self._has_begun = False
