"""What an earlier release, or a server that died, has left: in the journal, and in the editor's buffers."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import Warn, project_folder
from mini_lsp.changes import format1
from mini_lsp.changes.attribution import CommandRun
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.recorder import CommandRecorder
from mini_lsp.changes.sets import ChangeSet, FileChange, Move
from mini_lsp.changes.stale import StaleBuffers
from mini_lsp.changes.versions import is_text, look
from mini_lsp.text.lines import same
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.files import Workspace


class Recovery:
    def __init__(
        self, workspace: Workspace, journal: Journal, recorder: CommandRecorder, stale_buffers: StaleBuffers, warn: Warn
    ) -> None:
        self._workspace = workspace
        self._journal = journal
        self._recorder = recorder
        self._stale_buffers = stale_buffers
        self._warn = warn
        self._warnings: list[str] = []
        self._noticing = asyncio.Lock()

    def take_in(self) -> None:
        """Blocks."""
        root = self._workspace.root
        format1.import_all(self._journal, project_folder(root) / "conversations", self._warn)
        for task, work in self._journal.tasks.unfinished():
            if "snapshot" in work:
                for warning in self._recorder.recover(task, CommandRun(**work)):
                    self._warn(warning)
                    self._warnings.append(warning)
            elif os.path.lexists(root / work["to"]) and not os.path.lexists(root / work["name"]):
                self._journal.finish(task, ChangeSet("tool", moves=(Move(**work),)))
        self._recorder.discard_others()

    def repeat_warnings(self) -> None:
        """After a crash a client resumes its conversation, which clears the transcript of what recovery has said."""
        while self._warnings:
            self._warn(self._warnings.pop(0))

    async def notice_stale_buffers(self) -> None:
        """One that differed from its file when the server started seems unsaved, but may only be out of date."""
        async with self._noticing:
            for buffer in list(self._workspace.editor.buffers.values()):
                text, buffer.unexplained = buffer.unexplained, None
                if text is not None and buffer.clean is None:
                    with suppress(MiniError):
                        await self._explain(buffer, text)

    async def _explain(self, buffer: Buffer, first_text: str) -> None:
        if self._stale_buffers.editor_reloads:
            await self._stale_buffers.reload(buffer.path)
        elif missed := await asyncio.to_thread(self._missed_change, buffer.path, first_text):
            self._stale_buffers.note(ChangeSet("command", (missed,)))
            buffer.clean = first_text
            buffer.disk = replace(buffer.disk, stamp=None)

    def _missed_change(self, path: Path, text: str) -> FileChange | None:
        """Blocks. From that text to the file as it is, if a command of mini's has replaced just that text."""
        name, store = self._workspace.name(path), self._journal.store
        if not store.exists:
            return None
        with store.transaction(write=False):
            entries = [store.readable(scope, name) for scope in store.scopes_with(name)]
        for entry in entries:
            before = entry.without() if entry and entry.by_command else None
            if before and is_text(before) and same(before.text, text):
                return FileChange(name, replace(before, text=text), look(path, {}))
        return None
