"""A session in the test's own process, for tests of its API. It writes the disk, as the command line does."""

import asyncio
import os

import pytest

from mini_lsp.app import ACTING, LOOKING
from mini_lsp.base.events import Answer
from mini_lsp.cli.display import Display
from mini_lsp.cli.terminal import Terminal
from mini_lsp.context.instructions import Instructions
from mini_lsp.session.session import Session
from tests.rig import put


class Recorder(Terminal):
    def __init__(self):
        super().__init__(Display(quiet=True))
        self.events, self.questions = [], []
        self.answer = "no"
        """An option's id, or a function from the question to one, which may be async."""

    def emit(self, event):
        self.events.append(event)

    async def ask(self, number, question):
        self.questions.append(question)
        answer = self.answer(question) if callable(self.answer) else self.answer
        return Answer(await answer if asyncio.iscoroutine(answer) else answer)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
async def open_session(root, env, monkeypatch):
    """Writes the files, and opens a session with mini's own tools and `tools`. Other keywords are settings."""
    for name in [name for name in os.environ if name.startswith(("XDG_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    sessions = []

    def open_session(files=None, tools=(), **settings):
        put(root, files or {})
        every_tool, for_subagents = [*LOOKING, *ACTING, *tools], [tool.name for tool in LOOKING]
        sessions.append(
            Session(root, Recorder(), ("the test", settings), Instructions(root), every_tool, for_subagents)
        )
        return sessions[-1]

    yield open_session
    for session in sessions:
        await session.close()
