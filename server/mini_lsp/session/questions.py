"""The one way to ask the user: one question at a time, which can be answered from anywhere, or cancelled."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import DISMISSED, Answer, Answered, Question
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import visible
from mini_lsp.workspace.editor import Editor


class Questions:
    def __init__(self, editor: Editor, changed: Callable[[], None]) -> None:
        self.open: Question | None = None
        self._editor, self._changed = editor, changed
        self._turn = asyncio.Lock()
        self._number = 0
        self._by_command: asyncio.Future[Answer] | None = None

    async def ask(self, question: Question, timeout: float) -> Answer:
        """No answer, or one that was not on offer, means no."""
        options = tuple((key, visible(label)) for key, label in question.options)
        title, detail = visible(question.title), visible(scrub(question.detail))
        question, answer = replace(question, title=title, detail=detail, options=options), DISMISSED
        async with self._turn:
            self._number += 1
            self.open = question
            self._changed()
            try:
                given = await self._first_answer(question, timeout)
                if given.option in dict(options):
                    answer = given
            finally:
                self.open = None
                option = None if answer.by == "dismissal" else answer.option
                self._editor.emit(Answered(self._number, option, task=question.task))
                self._changed()
        return answer

    def answer(self, answer: Answer) -> None:
        if self._by_command is None or self._by_command.done():
            raise MiniError("mini is not asking anything.")
        self._by_command.set_result(answer)

    async def _first_answer(self, question: Question, timeout: float) -> Answer:
        self._by_command = asyncio.get_running_loop().create_future()
        ways = [asyncio.ensure_future(self._editor.ask(self._number, question)), self._by_command]
        try:
            done, _ = await asyncio.wait(ways, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for way in ways:
                way.cancel()
        return done.pop().result() if done else DISMISSED
