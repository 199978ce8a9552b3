"""The server's copy of an open file."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mini_lsp.errors import MiniError
from mini_lsp.folders import Stamp
from mini_lsp.messages import Json
from mini_lsp.text import Encoding, index, same, split_lines
from mini_lsp.workspace.disk import Disk, load


class Buffer:
    def __init__(self, uri: str, text: str, version: int | None, *, verified: bool = True) -> None:
        self.uri = uri
        self.version = version
        self.verified = verified
        """False for the text that we sent to an editor which does not report this file."""
        self.lines = split_lines(text)
        self.text = text
        self.clean: str | None = None
        """The text when it last matched the disk. LSP does not say whether a buffer is modified."""
        self.disk = Disk()
        """The file as it was then, less its text."""
        self.saved_at: Stamp | None = None
        self.typed_at = 0.0

    @classmethod
    def of(cls, path: Path, uri: str, text: str, version: int | None, *, verified: bool = True) -> "Buffer":
        buffer = cls(uri, text, version, verified=verified)
        with suppress(MiniError):
            disk = load(path)
            buffer.compare(disk)
            buffer.disk = Disk(None, disk.stamp, disk.encoding)
        return buffer

    @cached_property
    def text(self) -> str:
        return "".join(self.lines)

    def compare(self, disk: Disk) -> bool:
        """Take note of the file as it is now, and say whether it has changed behind the buffer's back."""
        if disk.text is not None and same(disk.text, self.text):
            self.clean = self.text
        elif disk.text is None or self.clean is None or not same(disk.text, self.clean):
            return disk.stamp != self.disk.stamp
        self.disk = Disk(None, disk.stamp, disk.encoding)
        return False

    def saved(self, path: Path) -> None:
        """The disk says what was saved: the buffer may have changed again while the editor wrote it."""
        with suppress(MiniError):
            disk = load(path)
            self.clean = self.text if not disk.utf8 or same(disk.text or "", self.text) else disk.text
            self.disk, self.saved_at = Disk(None, disk.stamp, disk.encoding), disk.stamp

    def change(self, change: Json, encoding: Encoding) -> None:
        """Apply one of LSP's content changes, in time that depends on its own lines alone."""
        self.__dict__.pop("text", None)
        if not change.get("range"):
            self.lines = split_lines(change["text"])
            return
        (first, start), (last, end) = (self._locate(change["range"][side], encoding) for side in ("start", "end"))
        head, tail = "".join(self.lines[first : first + 1])[:start], "".join(self.lines[last : last + 1])[end:]
        # The neighbours are split again too: a line may lose its ending, or a CR may meet an LF.
        above, below = self.lines[max(first - 1, 0) : first], self.lines[last + 1 : last + 2]
        self.lines[max(first - 1, 0) : last + 2] = split_lines("".join([*above, head, change["text"], tail, *below]))

    def _locate(self, position: Json, encoding: Encoding) -> tuple[int, int]:
        if position["line"] >= len(self.lines):
            return len(self.lines), 0
        return position["line"], index(self.lines[position["line"]], position["character"], encoding)


def edited(text: str, edits: list[Json], encoding: Encoding) -> str:
    """`text` after LSP text edits."""
    buffer = Buffer("", text, None)
    in_order = sorted(edits, key=lambda edit: (edit["range"]["start"]["line"], edit["range"]["start"]["character"]))
    for edit in reversed(in_order):
        buffer.change({"range": edit["range"], "text": edit["newText"]}, encoding)
    return buffer.text
