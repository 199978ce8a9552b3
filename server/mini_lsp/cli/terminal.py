"""The terminal as an Editor. It has no buffers, so it writes the disk itself."""

import asyncio
import os
import shlex
import shutil
import sys
from pathlib import Path

from mini_lsp.base.events import DISMISSED, Answer, Event, Question
from mini_lsp.cli.display import Display
from mini_lsp.text.decoding import NotText, encode
from mini_lsp.workspace.disk import load, overwrite
from mini_lsp.workspace.editor import Editor, NotApplied, Outdated


class Terminal(Editor):
    def __init__(self, display: Display, *, agrees: bool | None = None) -> None:
        """`agrees` is the flag `--yes`, or None for a command that has none."""
        super().__init__()
        self._display, self._agrees = display, agrees
        self._typed: asyncio.Future[str] | None = None

    def emit(self, event: Event) -> None:
        self._display.show(event)

    async def ask(self, number: int, question: Question) -> Answer:
        if self._agrees:
            return Answer("yes")
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in question.rules)
            remedy = f"To allow it, pass {flags}" if flags else "Only a yes in a terminal or an editor allows it."
            remedy = remedy if self._agrees is None else "For a yes, pass --yes."
            self._display.line(f"No terminal, so no: {question.title} {remedy}", "yellow")
            return Answer(reason="There is no terminal to ask in.", by="absence")
        self._display.line(question.title, "bold yellow")
        if question.format == "diff":
            self._display.diff(question.detail)
        else:
            self._display.line(question.detail)
        choices = "   ".join(f"[{key[0]}] {label}" for key, label in question.options)
        self._display.line(f"{choices}   or type why not", "yellow")
        if self._typed is None or self._typed.done():  # a read cannot be cancelled, so one that timed out is taken over
            self._typed = asyncio.ensure_future(asyncio.to_thread(sys.stdin.readline))
        typed = (await asyncio.shield(self._typed)).strip()
        if not typed:
            return DISMISSED
        return next((Answer(key) for key, _ in question.options if typed.lower() in (key, key[0])), Answer("no", typed))

    async def edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        try:
            await asyncio.to_thread(_replace, path, None if create else old, new)
        except OSError as error:
            raise NotApplied(f"Cannot write {path}: {error.strerror}.") from None
        return new

    async def move(self, path: Path, to: Path) -> None:
        try:
            to.parent.mkdir(parents=True, exist_ok=True)
            path.rename(to)
        except OSError as error:
            raise NotApplied(f"Cannot move {path}: {error.strerror}.") from None

    async def delete(self, path: Path) -> None:
        await asyncio.to_thread(shutil.rmtree if path.is_dir() and not path.is_symlink() else os.unlink, path)


def _replace(path: Path, old: str | None, new: str) -> None:
    try:
        before = load(path)
    except NotText:
        raise Outdated from None
    if before.text != old:
        raise Outdated
    if old is not None and not os.access(path, os.W_OK):
        raise NotApplied(f"{path} is read-only.")
    if old is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    overwrite(path, encode(new, before.encoding))
