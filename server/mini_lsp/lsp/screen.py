"""Shows events and questions with whatever the client has: mini's extensions, else standard LSP."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import DISMISSED, Answer, Question
from mini_lsp.lsp.abilities import Abilities
from mini_lsp.lsp.as_json import encode_event, encode_question, encode_update
from mini_lsp.lsp.asking import answer_to
from mini_lsp.lsp.background import Background
from mini_lsp.lsp.markdown import MarkdownFiles, as_markdown
from mini_lsp.lsp.progress import Progress
from mini_lsp.lsp.set_aside import WARNING, SetAside
from mini_lsp.session.transcript import CallEntry, Update
from mini_lsp.session.transcripts import Transcripts
from mini_lsp.text.display import one_line
from mini_lsp.workspace.editor import Editor, path_of

JOIN_SECONDS = 0.1
"""Messages within this time are shown as one."""
TYPING_SECONDS = 10
"""For this long after a key press, the user may still be typing."""
SHOW_SECONDS = 30
BESIDE_TRANSCRIPT = (events.State, events.Reset, events.Answered, events.Changes, events.End)
"""The events that a client with `transcript` gets too."""
LEVELS = {"info": types.MessageType.Info, "warning": types.MessageType.Warning, "error": types.MessageType.Error}


class Screen:
    def __init__(
        self, server: LanguageServer, abilities: Abilities, editor: Editor, background: Background, set_aside: SetAside
    ) -> None:
        self._server = server
        self._abilities = abilities
        self._editor = editor
        self._background = background
        self._set_aside = set_aside
        self.is_drawn_by_client = "events" in abilities.extensions or "transcript" in abilities.extensions
        self.progress = Progress(server, background)
        self._transcripts = Transcripts()
        self.transcript = self._transcripts.shown
        self.files = MarkdownFiles()
        self.place: tuple[str, int] | None = None
        """The document and line where the user last asked for something."""
        self._prompted_at = 0.0
        self._queued_messages: list[tuple[types.MessageType, str]] = []
        self._waiting_for = ""
        self._marked_uris: set[str] = set()

    def emit(self, event: events.Event) -> None:
        if self._abilities.shows_progress:
            self.progress.follow(event)
        self._send_updates(self._transcripts.follow(event))
        if self.is_drawn_by_client:
            if "transcript" not in self._abilities.extensions or isinstance(event, BESIDE_TRANSCRIPT):
                self._server.protocol.notify("mini/event", encode_event(event, self._editor.uri))
        elif isinstance(event, events.Notice):
            self.say(event.text, event.level)
        elif isinstance(event, events.UserMessage):
            self._prompted_at = time.monotonic()
        elif isinstance(event, events.End):
            self._show_end(event)

    def say(self, text: str, level: events.Level = "info") -> None:
        """Messages that come together are joined: two stop Neovim at "Press ENTER", and Helix shows only the last."""
        self._server.window_log_message(types.LogMessageParams(type=LEVELS[level], message=text))
        self._queued_messages.append((LEVELS[level], text))
        asyncio.get_running_loop().call_later(JOIN_SECONDS, self._show_queued_messages)

    async def show(self, text: str, name: str) -> None:
        with suppress(MiniError, OSError):
            path = await asyncio.to_thread(self.files.write, text, name)
            params = types.ShowDocumentParams(uri=path.as_uri(), take_focus=False)
            await answer_to(types.WINDOW_SHOW_DOCUMENT, self._server.window_show_document_async(params), SHOW_SECONDS)

    async def show_transcript(self) -> None:
        await self.show(as_markdown(self.transcript.entries), "transcript")

    async def ask(self, number: int, question: Question) -> Answer:
        self._send_updates(self._transcripts.ask(number, question))
        if "ask" in self._abilities.extensions:
            return await self._ask_by_extension(number, question)
        message = f"mini: {question.title}\n{question.detail}".strip()
        try:
            return await self._ask_by_dialog(message, question)
        except MiniError:
            line = f"{question.title} {question.detail} (answer by code action)"
            with self.waiting(line, f"{message}\nAnswer with a code action."):
                return await asyncio.Future()  # the answer comes as a command, which cancels this

    @contextmanager
    def waiting(self, line: str, message: str) -> Iterator[None]:
        """A message is gone with the next key, so what a task waits for also stands as a diagnostic in each file."""
        self.emit(events.Notice(line, "warning"))
        try:
            with self.marked_waiting(message):
                yield
        finally:  # or a wait that is over could crowd out the next message
            self._queued_messages = [each for each in self._queued_messages if each[1] != line]

    @contextmanager
    def marked_waiting(self, message: str) -> Iterator[None]:
        self._waiting_for = message
        for buffer in self._editor.buffers.values():
            self._mark_waiting(buffer.uri)
        try:
            yield
        finally:
            self._waiting_for = ""
            while self._marked_uris:
                self._publish(self._marked_uris.pop(), [])

    def opened(self, uri: str) -> None:
        if self._set_aside.holds(uri):
            self._publish(uri, [])
        self._mark_waiting(uri)

    def closed(self, uri: str) -> None:
        if self._set_aside.holds(uri):
            self._publish(uri, [])

    def _mark_waiting(self, uri: str) -> None:
        """Puts that diagnostic in this file, if a task is waiting."""
        if not self._waiting_for:
            return
        line = self.place[1] if self.place and self.place[0] == uri else 0
        diagnostic = types.Diagnostic(
            range=types.Range(start=types.Position(line, 0), end=types.Position(line, 1)),
            message=self._waiting_for,
            severity=types.DiagnosticSeverity.Warning,
            source="mini",
        )
        self._marked_uris.add(uri)
        self._publish(uri, [diagnostic])

    async def _ask_by_extension(self, number: int, question: Question) -> Answer:
        request = self._server.protocol.send_request_async("mini/ask", encode_question(number, question))
        try:
            answer = await answer_to("mini/ask", request, None)
        except MiniError:
            return DISMISSED
        if not isinstance(answer, dict):
            answer = {}
        return Answer(str(answer.get("option")), str(answer.get("reason") or ""))

    async def _ask_by_dialog(self, message: str, question: Question) -> Answer:
        buttons = [types.MessageActionItem(title=label) for _, label in question.options]
        params = types.ShowMessageRequestParams(type=types.MessageType.Warning, message=message, actions=buttons)
        request = self._server.window_show_message_request_async(params)
        chosen = await answer_to(types.WINDOW_SHOW_MESSAGE_REQUEST, request, None)
        for option, label in question.options:
            if chosen and chosen.title == label:
                return Answer(option)
        return DISMISSED

    def _send_updates(self, updates: list[Update]) -> None:
        if "transcript" in self._abilities.extensions:
            for update in updates:
                self._server.protocol.notify("mini/update", encode_update(update, self._editor.uri))

    def _publish(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        """A buffer that is set aside has its warning too, on every line, so that it shows wherever the cursor is."""
        path = path_of(uri) if self._set_aside.holds(uri) else None
        if path and (buffer := self._editor.buffers.get(path)):
            whole = types.Range(types.Position(0, 0), types.Position(len(buffer.lines), 0))
            warning = types.Diagnostic(whole, WARNING, types.DiagnosticSeverity.Warning, source="mini")
            diagnostics = [*diagnostics, warning]
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics))

    def _show_queued_messages(self) -> None:
        gravest_first = sorted(self._queued_messages, key=lambda message: message[0])
        self._queued_messages = []
        if not gravest_first:
            return
        level = types.MessageType.Error if self._abilities.quirks.prompts_unless_error else gravest_first[0][0]
        line = self._fit(" ".join(text for _, text in gravest_first))
        self._server.window_show_message(types.ShowMessageParams(type=level, message=line))

    def _fit(self, text: str) -> str:
        return one_line(text, self._abilities.quirks.message_length)

    def _show_end(self, end: events.End) -> None:
        """An answer too long for a line opens beside the code, unless the edits are the answer."""
        text = end.text.strip() or "Done."
        entries = [entry for entry in self._transcripts.of(end.task).entries if entry.task == end.task]
        has_edited = any(isinstance(entry, CallEntry) and entry.diff for entry in entries)
        if not has_edited and self._fit(text) != text:
            if self._abilities.quirks.focuses_shown_documents and self._is_user_typing():
                text = f'See the code action "show the transcript": {text}'
            else:
                self._background.start(self.show(as_markdown(entries), "answer"))
        self.say(text, "error" if end.status == "failed" else "info")
        self._show_queued_messages()

    def _is_user_typing(self) -> bool:
        typed_at = max((buffer.typed_at for buffer in self._editor.buffers.values()), default=0)
        return typed_at >= self._prompted_at and time.monotonic() - typed_at <= TYPING_SECONDS
