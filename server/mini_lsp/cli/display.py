"""Draws a task's events in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

lazy from rich.cells import set_cell_size
lazy from rich.console import Console

from mini_lsp.base import events
from mini_lsp.text.display import visible

RESULT_LINES = 8
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
NOTICE_STYLES = {"info": "blue", "warning": "yellow", "error": "red"}


class Display:
    """The answer goes to stdout, and all else to stderr."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._streaming: type | None = None
        self._commands: set[str] = set()

    @cached_property
    def _console(self) -> Console | None:
        if not sys.stderr.isatty():
            return None
        return Console(stderr=True, highlight=False)

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Only notices show."""
        quiet, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = quiet

    def show(self, event: events.Event) -> None:
        match event:
            case events.Notice(text, level):
                self.line(text, NOTICE_STYLES[level])
            case _ if self._quiet:
                pass
            case events.Text(text):
                self._switch(events.Text)
                print(visible(text), end="", flush=True)
            case events.Thinking(text) | events.CallOutput(text=text):
                self._switch(type(event))
                self._write(text.replace("\r", ""), "dim")
            case events.Draft() if self._console:
                self._switch(events.Draft)
                self._console.file.write("\r\x1b[K")
                title = set_cell_size(visible(event.title), self._console.width - 1)
                self._console.out(title.rstrip(), style="dim", end="")
            case events.CallStarted():
                if event.tool == "bash":
                    self._commands.add(event.id)
                self.line(f"● {event.title}", "bold")
            case events.CallEnded() if event.diff:
                self.diff(event.diff)
            case events.CallEnded() if not event.ok or event.id in self._commands:
                self.line(
                    "\n".join(f"  {line}" for line in event.text.splitlines()[-RESULT_LINES:]),
                    "dim" if event.ok else "red",
                )
            case events.Discard() if self._streaming:
                self.line("(That reply was dropped.)", "dim")
            case events.End():
                if event.status != "done":
                    self.line(event.text, "red")
                if event.usage.prompt:
                    self.line(f"{event.status}: {event.usage}", "dim")
                self._switch(None)

    def line(self, text: str, style: str = "") -> None:
        self._switch(None)
        self._write(text + "\n", style)

    def diff(self, text: str) -> None:
        for line in text.rstrip("\n").split("\n"):
            self.line(f"  {line}", DIFF_STYLES.get(line[:1], "dim"))

    def _switch(self, kind: type | None) -> None:
        if self._streaming not in (None, kind):
            print(file=sys.stdout if self._streaming is events.Text else sys.stderr, flush=True)
        self._streaming = kind

    def _write(self, text: str, style: str) -> None:
        if self._console:
            self._console.out(visible(text), style=style, end="")
        else:
            print(visible(text), end="", file=sys.stderr)
