"""Document sync: the server's copy of each open file, and a trail of its texts while an edit is under way."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types

from mini_lsp.base.events import Notice
from mini_lsp.base.paths import real
from mini_lsp.lsp.edits import from_lsp_range
from mini_lsp.workspace.buffer import Buffer, TextEdit
from mini_lsp.workspace.editor import Editor, NotApplied, path_of

TRAIL_LINES = 2_000_000
"""Above this many lines times changes, a notification leaves only its last text on the trail."""


@dataclass
class Trail:
    """The texts that a file has had, in order."""

    texts: list[str] = field(default_factory=list)
    ends: set[int] = field(default_factory=set)
    """Those of `texts` that a notification ended on."""
    changed: bool = False
    complete: bool = True
    """False once a text was left out."""
    grew: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, text: str, *, is_end: bool) -> None:
        if is_end:
            self.ends.add(len(self.texts))
        self.texts.append(text)
        self.grew.set()

    async def grows_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.grew.wait()
        return self.grew.is_set()


class Documents:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._open: dict[str, Buffer] = {}
        self._trails: dict[Path, Trail] = {}
        self._lost: dict[str, Path] = {}
        """By URI, the open files whose text is not known."""

    def get(self, uri: str) -> Buffer | None:
        return self._open.get(uri)

    @contextmanager
    def trail(self, path: Path) -> Iterator[Trail]:
        """For an edit that is about to be sent. Raises if there is no telling where it would land."""
        if path in self._lost.values():
            raise NotApplied(f"mini has lost track of {path.name} in the editor. The user has to close and reopen it.")
        self._trails[path] = Trail()
        try:
            yield self._trails[path]
        finally:
            self._trails.pop(path, None)

    def did_open(self, document: types.TextDocumentItem) -> None:
        if (path := path_of(document.uri)) is None:
            return
        self._lost.pop(document.uri, None)
        buffer = Buffer(real(path), document.uri, document.text, document.version)
        self._open[buffer.uri] = buffer
        self._editor.buffers[buffer.path] = buffer
        if trail := self._trails.get(buffer.path):
            trail.add(buffer.text, is_end=True)

    def did_change(
        self, document: types.VersionedTextDocumentIdentifier, changes: Sequence[types.TextDocumentContentChangeEvent]
    ) -> None:
        if (
            document.uri in self._lost
            and changes
            and not isinstance(changes[0], types.TextDocumentContentChangePartial)
        ):
            self.did_open(types.TextDocumentItem(document.uri, "", document.version, changes[0].text))
        # VS Code can report a change after it has closed the document.
        if (buffer := self._open.get(document.uri)) is None:
            return
        buffer.version = document.version
        buffer.typed_at = time.monotonic()
        trail = self._trails.get(buffer.path)
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                buffer.apply(TextEdit(from_lsp_range(change.range), change.text), self._editor.encoding)
                if len(changes) == 1:  # several at once are seldom a key
                    buffer.typed_line = change.range.start.line
            else:
                buffer.replace_all(change.text)
            if trail is None:
                continue
            trail.changed = True
            is_end = change is changes[-1]
            if is_end or len(changes) * len(buffer.lines) < TRAIL_LINES:
                trail.add(buffer.text, is_end=is_end)
            else:
                trail.complete = False
        self._editor.buffers[buffer.path] = buffer  # of two names for one file, the one last typed in

    async def will_save(self, uri: str) -> None:
        """Returns when the editor may write the file."""
        if buffer := self._open.get(uri):
            await self._editor.save_turns.start(buffer.path)
            buffer.being_saved = buffer.text

    def did_save(self, uri: str) -> None:
        if buffer := self._open.get(uri):
            buffer.saved()
            self._editor.save_turns.end(buffer.path)
            for listener in self._editor.on_save:
                listener(buffer.path, buffer.clean or "")

    def lose(self, uri: str) -> None:
        """A message with its text could not be read, so the disk stands in until the whole text comes again."""
        if uri in self._lost or (path := path_of(uri)) is None:
            return
        self.did_close(uri)
        self._lost[uri] = real(path)
        text = (
            f"mini could not read the editor's text of {path.name}, and cannot edit it until you close and reopen it."
        )
        self._editor.emit(Notice(text, "warning"))

    def did_close(self, uri: str) -> None:
        self._lost.pop(uri, None)
        if (closed := self._open.pop(uri, None)) is None:
            return
        self._editor.buffers.pop(closed.path, None)
        for other in self._open.values():
            if other.path == closed.path:  # it is open under another name too
                self._editor.buffers[other.path] = other

    def moved(self, path: Path, to: Path | None) -> None:
        """Helix and VS Code keep the buffer of a file that is gone, and none tells of an unreported one."""
        buffer = self._editor.buffers.get(path)
        if buffer is None:
            return
        if buffer.verified:
            buffer.clean = buffer.text  # which makes it stale, so that the file reads as gone
            buffer.typed_at = 0  # the last change was the delete's own empty edit
            return
        del self._editor.buffers[path]
        if to:
            self._editor.buffers[to] = Buffer(to, self._editor.uri(to), buffer.text, None, verified=False)
