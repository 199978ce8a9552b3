"""The files that commands have put on disk, and the unsaved texts that those commands saw. Blocks.

Build tools go by times. Output made from a text that is then discarded is newer than the file, and would pass for
fresh. So it is given a time before the file's.
"""

import json
import os
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mini_lsp.base.storage import digest, write_private
from mini_lsp.changes.versions import Version, lstat
from mini_lsp.execution.layers import Layers

EARLIER_NS = 2 * 10**9
"""Some tools and file systems know only whole seconds."""


class Output(NamedTuple):
    time: int
    size: int
    is_own: bool
    """Nothing of the user's was there before."""


class Draft(NamedTuple):
    digest: str
    since: int
    """When a command first saw unsaved text for this file."""


class Outputs:
    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._file = layers.folder / "outputs.json"
        self._outputs: dict[str, Output] = {}
        self.drafts: dict[str, Draft] = {}
        with suppress(OSError, ValueError):
            outputs, drafts = json.loads(self._file.read_bytes())
            self._outputs = {name: Output(*each) for name, each in outputs.items()}
            self.drafts = {name: Draft(*each) for name, each in drafts.items()}
        self._outputs = {name: each for name, each in self._outputs.items() if self._is_as_left(name)}

    def is_own(self, name: str) -> bool:
        """Whether a command made this file, and nobody else has changed it."""
        return self._is_as_left(name) and self._outputs[name].is_own

    def note_landed(self, own: Mapping[str, bool]) -> None:
        for name, is_own in own.items():
            if status := lstat(self._layers.root / name):
                self._outputs[name] = Output(status.st_mtime_ns, status.st_size, is_own)
            else:
                self._outputs.pop(name, None)
        self._save()

    def note_drafts(self, unsaved: Mapping[str, Version], now: int) -> None:
        drafts = {
            name: Draft(digest(version.to_bytes()), self.drafts[name].since if name in self.drafts else now)
            for name, version in unsaved.items()
        }
        if not drafts.items() <= self.drafts.items():
            self.drafts |= drafts
            self._save()

    def end_drafts(self, names: Iterable[str], open_files: Container[Path]) -> None:
        """These have been saved or discarded. An open file keeps its time, or its editor would see a conflict."""
        for name in names:
            draft, path = self.drafts.pop(name), self._layers.root / name
            with suppress(OSError):
                if path.is_file() and digest(path.read_bytes()) != draft.digest:
                    self._backdate(draft.since, path.stat().st_mtime_ns, open_files)
        self._save()

    def _backdate(self, since: int, source_time: int, open_files: Container[Path]) -> None:
        newer_than, time = max(since, source_time), source_time - EARLIER_NS
        for name, output in self._outputs.items():
            path = self._layers.root / name
            if output.time >= newer_than and path not in open_files and self._is_as_left(name):
                os.utime(path, ns=(time, time), follow_symlinks=False)
                self._outputs[name] = output._replace(time=os.lstat(path).st_mtime_ns)
        for folder, _, files in self._layers.upper.walk():
            for path in (folder / name for name in files):
                if os.lstat(path).st_mtime_ns >= newer_than:
                    os.utime(path, ns=(time, time), follow_symlinks=False)

    def _is_as_left(self, name: str) -> bool:
        output, status = self._outputs.get(name), lstat(self._layers.root / name)
        return bool(output and status and (output.time, output.size) == (status.st_mtime_ns, status.st_size))

    def _save(self) -> None:
        with suppress(OSError):
            draft = self._file.with_suffix(".new")
            write_private(draft, json.dumps([self._outputs, self.drafts]).encode())
            draft.replace(self._file)
