"""Shows events and questions with whatever the client has: mini's extensions, else standard LSP."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lsprotocol import types

from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import DISMISSED, Answer, Question
from mini_lsp.base.messages import Json
from mini_lsp.lsp.encoding import encode_event, encode_options, encode_update
from mini_lsp.lsp.markdown import MarkdownFiles, as_markdown
from mini_lsp.lsp.progress import Progress
from mini_lsp.lsp.wire import Protocol, dig
from mini_lsp.session.transcript import CallEntry, Transcript, Update
from mini_lsp.text.display import one_line
from mini_lsp.workspace.editor import Editor

LINE = 60
"""A longer message can stop Neovim at "Press ENTER", which holds up edits."""
TOGETHER = 0.1
TYPING = 10
"""Seconds after a key press in which the user may still be typing."""
BESIDE_TRANSCRIPT = (events.State, events.Reset, events.Answered, events.Changes, events.End)
"""The events that a client with `transcript` gets too."""
LEVELS = {"info": types.MessageType.Info, "warning": types.MessageType.Warning, "error": types.MessageType.Error}


class Screen:
    def __init__(self, protocol: Protocol, editor: Editor) -> None:
        self._protocol, self._editor = protocol, editor
        self.rich = "events" in editor.features or "transcript" in editor.features
        self.progress = Progress(protocol, self.spawn)
        self.transcript = Transcript()
        self.files = MarkdownFiles()
        self.place: tuple[str, int] | None = None
        """The document and line where the user last asked for something."""
        self._client = " ".join(
            str(dig(protocol.initialize_params, f"clientInfo.{key}")) for key in ("name", "version")
        )
        self._asked_at = 0.0
        self._unsaid: list[tuple[types.MessageType, str]] = []
        self._standing = ""
        self._marked: set[str] = set()
        self._background: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    def emit(self, event: events.Event) -> None:
        self.progress.follow(event)
        self._update(self.transcript.follow(event))
        if self.rich:
            if "transcript" not in self._editor.features or isinstance(event, BESIDE_TRANSCRIPT):
                self._protocol.notify("mini/event", encode_event(event, self._editor.uri))
            return
        if isinstance(event, events.Notice):
            self.say(event.text, event.level)
        elif isinstance(event, events.UserMessage):
            self._asked_at = time.monotonic()
        elif isinstance(event, events.End):
            self._conclude(event)

    def say(self, text: str, level: str = "info") -> None:
        """Messages that come together are joined: two stop Neovim at "Press ENTER", and Helix shows only the last."""
        self._protocol.notify(types.WINDOW_LOG_MESSAGE, {"type": LEVELS[level], "message": text})
        self._unsaid.append((LEVELS[level], text))
        asyncio.get_running_loop().call_later(TOGETHER, self.flush)

    def flush(self) -> None:
        said, self._unsaid = sorted(self._unsaid, key=lambda message: message[0]), []
        if said:
            line = self._fit(" ".join(text for _, text in said))
            # Neovim 0.11 ends any message but an error with a line break, and so with that prompt.
            level = LEVELS["error"] if self._client.startswith("Neovim 0.11") else said[0][0]
            self._protocol.notify(types.WINDOW_SHOW_MESSAGE, {"type": level, "message": line})

    async def show(self, text: str, name: str) -> None:
        with suppress(MiniError, OSError):
            path = await asyncio.to_thread(self.files.write, text, name)
            await self._protocol.call(types.WINDOW_SHOW_DOCUMENT, {"uri": path.as_uri(), "takeFocus": False}, 30)

    async def ask(self, number: int, question: Question) -> Answer:
        self._update(self.transcript.ask(number, question))
        if "ask" in self._editor.features:
            params = {"id": number, "title": question.title, "detail": question.detail, "format": question.format}
            params |= {"task": question.task, "options": encode_options(question.options)}
            with suppress(MiniError):
                answer = await self._protocol.call("mini/ask", params, None)
                return Answer(str(dig(answer, "option")), str(dig(answer, "reason") or ""))
            return DISMISSED
        message = f"mini: {question.title}\n{question.detail}".strip()
        try:
            params = {
                "type": LEVELS["warning"],
                "message": message,
                "actions": [{"title": label} for _, label in question.options],
            }
            chosen = dig(await self._protocol.call(types.WINDOW_SHOW_MESSAGE_REQUEST, params, None), "title")
            return next((Answer(key) for key, label in question.options if label == chosen), DISMISSED)
        except MiniError:
            line = f"{question.title} {question.detail} (answer by code action)"
            with self.standing(line, f"{message}\nAnswer with a code action."):
                return await asyncio.Future()

    @contextmanager
    def standing(self, line: str, message: str) -> Iterator[None]:
        """A message is gone with the next key, so what a task waits for also stands as a diagnostic in each file."""
        self.emit(events.Notice(line, "warning"))
        self._standing = message
        for buffer in self._editor.buffers.values():
            self.mark(buffer.uri)
        try:
            yield
        finally:
            self._standing = ""
            while self._marked:
                self._publish(self._marked.pop(), [])

    def mark(self, uri: str) -> None:
        if self._standing:
            start = {"line": self.place[1] if self.place and self.place[0] == uri else 0, "character": 0}
            span = {"start": start, "end": {**start, "character": 1}}
            self._marked.add(uri)
            self._publish(uri, [{"range": span, "severity": 2, "source": "mini", "message": self._standing}])

    def _update(self, updates: list[Update]) -> None:
        if "transcript" in self._editor.features:
            for update in updates:
                self._protocol.notify("mini/update", encode_update(update, self._editor.uri))

    def _publish(self, uri: str, diagnostics: list[Json]) -> None:
        self._protocol.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, {"uri": uri, "diagnostics": diagnostics})

    def _fit(self, line: str) -> str:
        limit = LINE if self._client.startswith("Neovim") else 4 * LINE
        return one_line(line, limit)

    def _conclude(self, end: events.End) -> None:
        """An answer too long for a line opens beside the code, unless the edits are the answer."""
        text = end.text.strip() or "Done."
        entries = [entry for entry in self.transcript.entries if entry.task == end.task]
        has_edited = any(isinstance(entry, CallEntry) and entry.diff for entry in entries)
        if not has_edited and self._fit(text) != text:
            # Helix moves the focus into the new window, and the user's next keys with it.
            keeps_focus = dig(self._protocol.initialize_params, "capabilities.window.showDocument")
            typed_at = max((buffer.typed_at for buffer in self._editor.buffers.values()), default=0)
            if keeps_focus or typed_at < max(self._asked_at, time.monotonic() - TYPING):
                self.spawn(self.show(as_markdown(entries), "answer"))
            else:
                text = f'See the code action "show the transcript": {text}'
        self.say(text, "error" if end.status == "failed" else "info")
        self.flush()
