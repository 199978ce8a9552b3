"""Document sync: the server's copy of each open file, and a trail of its texts while an edit is under way."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mini_lsp.messages import Json
from mini_lsp.safety.paths import real
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.editor import Editor, path_of

TRAIL_LINES = 2_000_000
"""Above this many lines times changes, a notification leaves only its last text on the trail."""


@dataclass
class Trail:
    texts: list[str] = field(default_factory=list)
    ends: set[int] = field(default_factory=set)
    """Those of `texts` that a notification ended on."""
    changed: bool = False
    grew: asyncio.Event = field(default_factory=asyncio.Event)


class Documents:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._open: dict[str, tuple[Path, Buffer]] = {}
        self._trails: dict[Path, Trail] = {}

    def get(self, uri: str) -> Buffer | None:
        return self._open[uri][1] if uri in self._open else None

    @contextmanager
    def trail(self, path: Path) -> Iterator[Trail]:
        self._trails[path] = Trail()
        try:
            yield self._trails[path]
        finally:
            self._trails.pop(path, None)

    def did_open(self, params: Json) -> None:
        document = params["textDocument"]
        if path := path_of(document["uri"]):
            path = real(path)
            buffer = self._editor.buffers[path] = Buffer.of(
                path, document["uri"], document["text"], document["version"]
            )
            self._open[buffer.uri] = path, buffer
            self._mark(path, buffer, changed=False, last=True)

    def did_change(self, params: Json) -> None:
        # VS Code can report a change after it has closed the document.
        if (known := self._open.get(params["textDocument"]["uri"])) is None:
            return
        (path, buffer), changes = known, params["contentChanges"]
        buffer.version, buffer.typed_at = params["textDocument"]["version"], time.monotonic()
        for change in changes:
            buffer.change(change, self._editor.encoding)
            if change is changes[-1] or len(changes) * len(buffer.lines) < TRAIL_LINES:
                self._mark(path, buffer, changed=True, last=change is changes[-1])
        self._editor.buffers[path] = buffer  # of two names for one file, the one last typed in

    def did_save(self, params: Json) -> None:
        if known := self._open.get(params["textDocument"]["uri"]):
            path, buffer = known
            buffer.saved(path)
            for listener in self._editor.on_save:
                listener(path, buffer.clean or "")

    def did_close(self, params: Json) -> None:
        if known := self._open.pop(params["textDocument"]["uri"], None):
            self._editor.buffers.pop(known[0], None)
            self._editor.buffers.update(other for other in self._open.values() if other[0] == known[0])

    def moved(self, path: Path, to: Path | None) -> None:
        """Helix keeps a deleted file's buffer, and no editor tells of a file that it does not report."""
        if (buffer := self._editor.buffers.get(path)) and not buffer.verified:
            del self._editor.buffers[path]
            if to:
                self._editor.buffers[to] = Buffer.of(to, self._editor.uri(to), buffer.text, None, verified=False)
        elif buffer and to is None:
            buffer.clean = buffer.text  # which makes it stale, so that the file reads as gone

    def _mark(self, path: Path, buffer: Buffer, *, changed: bool, last: bool) -> None:
        if trail := self._trails.get(path):
            trail.ends |= {len(trail.texts)} if last else set()
            trail.texts.append(buffer.text)
            trail.changed |= changed
            trail.grew.set()
