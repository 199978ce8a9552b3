"""The conversation as Markdown, for editors that draw no events."""

import tempfile
from pathlib import Path

from mini_lsp.base import events
from mini_lsp.base.storage import write_private
from mini_lsp.text.display import fenced, shorten, visible


class Transcript:
    def __init__(self) -> None:
        self.edited = False
        """Whether the model has changed a file in this task."""
        self._pieces: list[str] = []
        self._task_start = self._reply_start = 0
        self._last: type | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files = 0

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def follow(self, event: events.Event) -> None:
        match event:
            case events.Reset():
                self._pieces, self._task_start, self._reply_start = [], 0, 0
            case events.Discard():
                del self._pieces[self._reply_start :]
            case events.Text(text) | events.Thinking(text):
                thinking = isinstance(event, events.Thinking)
                lead = "" if self._last is type(event) else "\n\n> " if thinking else "\n\n"
                self._pieces.append(lead + (text.replace("\n", "\n> ") if thinking else text))
            case events.Prompt(text):
                self._task_start, self.edited = len(self._pieces), False
                self._add(f"## You\n\n{text}\n\n## mini")
            case events.Call():
                self._add(f"- {event.title}")
            case events.Result() if event.diff or not event.ok:
                self.edited |= bool(event.diff)
                self._add(fenced(shorten(event.diff or event.text, 4000).rstrip()))
            case events.Notice(text):
                self._add(f"**{text}**")
            case events.End():
                self._add(f"*{event.status if event.status == 'done' else event.text} ({event.usage})*")
            case _:
                return
        self._last = type(event)

    def question(self, question: events.Question) -> None:
        self._add(f"**{question.title}**\n\n{fenced(question.detail)}")
        self._last = None

    def text(self, *, last_task: bool = False) -> str:
        return visible("".join(self._pieces[self._task_start if last_task else 0 :]).strip()) + "\n"

    def write(self, text: str, name: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="mini-")
        self._files += 1
        path = Path(self._folder.name, f"{name}-{self._files}.md")
        write_private(path, text.encode(errors="replace"))
        return path

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _add(self, text: str) -> None:
        self._pieces.append(f"\n\n{text}")
        self._reply_start = len(self._pieces)
