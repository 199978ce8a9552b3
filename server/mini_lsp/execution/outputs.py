"""The files that commands have made on disk, which later ones may delete with no question. Blocks."""

import json
from collections.abc import Mapping
from contextlib import suppress

from mini_lsp.base.storage import write_private
from mini_lsp.changes.versions import lstat
from mini_lsp.execution.layers import Layers


class Outputs:
    def __init__(self, layers: Layers) -> None:
        self._root, self._file = layers.root, layers.folder / "outputs.json"
        self._left: dict[str, list[int] | None] = {}
        with suppress(OSError, ValueError):
            self._left = json.loads(self._file.read_bytes())
        self._left = {name: state for name, state in self._left.items() if self.is_own(name)}

    def is_own(self, name: str) -> bool:
        """Whether a command made this file, and nobody else has changed it."""
        return self._left.get(name) is not None and self._left[name] == self._state(name)

    def note(self, own: Mapping[str, bool]) -> None:
        for name, is_own in own.items():
            if is_own and (state := self._state(name)):
                self._left[name] = state
            else:
                self._left.pop(name, None)
        with suppress(OSError):
            write_private(self._file, json.dumps(self._left).encode())

    def _state(self, name: str) -> list[int] | None:
        status = lstat(self._root / name)
        return [status.st_mtime_ns, status.st_size] if status else None
