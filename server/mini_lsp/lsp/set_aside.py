"""The buffers of deleted files, in an editor that keeps them open. LSP has no way to close one.

Under its old name, a save would bring the file back, and a move onto that name would leave two buffers with it. So it
is renamed into the state folder, and gets its name back if a revert restores the file. A new file of that name
does not get it, since it keeps its encoding and line endings.
"""

import itertools
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.paths import inside, real
from mini_lsp.base.storage import make_private, project_folder
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.editor import path_of

WARNING = "This file was deleted or replaced. What you type here is not part of the project."


@dataclass(frozen=True)
class Aside:
    place: Path
    earlier: Buffer
    """As it was under its own name."""


class SetAside:
    def __init__(self, root: Path, buffers: Mapping[Path, Buffer]) -> None:
        self._folder = real(project_folder(root)) / "deleted"
        self._buffers = buffers
        self._by_name: dict[Path, Aside] = {}

    def holds(self, uri: str) -> bool:
        path = path_of(uri)
        return path is not None and inside(path, self._folder)

    def place_for(self, buffer: Buffer) -> Path:
        """It keeps the file's name, by which the editor knows its language, and so its servers."""
        places = (self._folder / str(number) / buffer.path.name for number in itertools.count(1))
        place = next(each for each in places if each not in self._buffers and not os.path.lexists(each))
        with suppress(OSError):  # the editor then says that it cannot save there
            make_private(place.parent)
        self._by_name[buffer.path] = Aside(place, buffer)
        return place

    def take(self, path: Path) -> Aside | None:
        """The one that had this name, unless the user has typed in it since or the name is in use."""
        aside = self._by_name.pop(path, None)
        buffer = self._buffers.get(aside.place) if aside else None
        if not aside or not buffer or buffer.text != aside.earlier.text or path in self._buffers:
            return None
        return aside
