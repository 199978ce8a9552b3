"""An LSP client as an Editor. It believes the answer to an edit only where the client has `confirm` (invariant 3)."""

import asyncio
import logging
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, Event, Notice, Question
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import compute
from mini_lsp.base.paths import real
from mini_lsp.lsp.abilities import Abilities
from mini_lsp.lsp.asking import answer_to
from mini_lsp.lsp.background import Background
from mini_lsp.lsp.documents import Documents
from mini_lsp.lsp.edit_outcome import SentEdit
from mini_lsp.lsp.edits import EMPTY_EDIT, line_edits, narrow_edits, to_lsp_edit
from mini_lsp.lsp.screen import Screen
from mini_lsp.lsp.set_aside import SetAside
from mini_lsp.text.lines import same
from mini_lsp.workspace.buffer import Buffer, TextEdit
from mini_lsp.workspace.disk import load
from mini_lsp.workspace.editor import Editor, Misplaced, NotApplied, Outdated, Unsupported

logger = logging.getLogger(__name__)

TYPING_PAUSE = 0.4
"""Seconds without a key after which an edit is unlikely to be stale."""
OPEN_GRACE = 0.1
"""Seconds to wait after the editor's answer for `didOpen`, which normally comes before it."""
CHANGE_GRACE = 3
"""Seconds to wait after the editor's answer for `didChange`."""

DocumentChange = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


class LspEditor(Editor):
    def __init__(self, server: LanguageServer, abilities: Abilities, root: Path, background: Background) -> None:
        """`root` is as the client spells it, perhaps through a link."""
        super().__init__()
        self._server = server
        self._abilities = abilities
        self._quirks = abilities.quirks
        self._confirms = "confirm" in abilities.extensions
        self._root = root
        self._real_root = real(root)
        self.encoding = types.PositionEncodingKind(server.workspace.position_encoding).value
        self.features = abilities.extensions
        self.keeps_mixed_endings = abilities.keeps_mixed_endings
        self.sets_line_endings = not self._quirks.imposes_line_endings
        self.reports_every_save = not self._quirks.omits_some_saves
        self.set_aside = SetAside(self._real_root, self.buffers)
        self.screen = Screen(server, abilities, self, background, self.set_aside)
        self.documents = Documents(self)

    def emit(self, event: Event) -> None:
        self.screen.emit(event)

    async def ask(self, number: int, question: Question) -> Answer:
        return await self.screen.ask(number, question)

    async def ready(self, path: Path) -> None:
        """A stale edit usually costs nothing. Where it raises a prompt, or lands all the same, wait for a pause."""
        if self._is_version_checked(path, create=False) and not self._quirks.prompts_after_stale_edits:
            return
        while buffer := self.buffers.get(path):
            pause = buffer.typed_at + TYPING_PAUSE - time.monotonic()
            if pause <= 0:
                return
            await asyncio.sleep(pause)

    def waiting(self, reason: str, *, amid_edits: bool = False) -> AbstractContextManager[None]:
        if amid_edits and self._quirks.prompts_after_stale_edits:
            return self.screen.marked_waiting(reason)  # a message beside its own about the edit would take a key
        if amid_edits and "diagnostics" in self.features:
            # Such a client would take mini's diagnostic for a checker's, and wait for another after each later edit.
            return super().waiting(reason)
        return self.screen.waiting(reason, reason)

    async def request(self, feature: str, params: Json) -> Any:
        method = f"mini/{feature}"
        return await answer_to(
            method, self._server.protocol.send_request_async(method, params), self.timeout, self._last_key
        )

    def uri(self, path: Path) -> str:
        if buffer := self.buffers.get(path):
            return buffer.uri
        if path.is_relative_to(self._real_root):
            path = self._root / path.relative_to(self._real_root)
        return path.as_uri()

    async def edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        try:
            if create and old.strip():
                # The file is gone but its buffer is not. Empty both first, or the editor may see nothing to save.
                known = self.buffers[path].disk.stamp if path in self.buffers else None
                emptied = await self._edit(path, old, "", create=True)
                if known and "save" not in self.features:  # Helix will not save over a file that is newer
                    with suppress(OSError):
                        os.utime(path, ns=(known[0], known[0]))
                if buffer := self.buffers.get(path):
                    buffer.saved()
                landed = await self._edit(path, emptied, new, create=False)
            else:
                landed = await self._edit(path, old, new, create=create)
        except MiniError as error:
            logger.debug("The edit of %s %s", path, _describe_failure(error))
            raise
        logger.debug("The edit of %s landed", path)
        return landed

    async def move(self, path: Path, to: Path) -> None:
        self._require(types.ResourceOperationKind.Rename)
        rename = types.RenameFile(old_uri=self.uri(path), new_uri=self.uri(to))
        logger.debug("Sending a move of %s to %s", path, to)
        if not self._confirms and not to.parent.is_dir():
            # LSP does not say who makes missing folders. Every editor does so for a create, but Helix not for a rename.
            await self._apply_changes([types.CreateFile(uri=self.uri(to)), types.DeleteFile(uri=self.uri(to))])
        old = self.buffers.get(path)
        await self._apply_changes([*self._setting_aside(to), rename])
        if old and (new := self.buffers.get(to)):
            new.typed_at = max(new.typed_at, old.typed_at)  # the user types on under the new name
        if os.path.lexists(path):
            return
        logger.debug("The move of %s landed", path)
        self.documents.moved(path, to)
        if old and self._quirks.omits_files_with_no_language and to not in self.buffers:
            await asyncio.sleep(OPEN_GRACE)
            if to not in self.buffers:
                self._take_on_trust(to, old.text, is_first=old.text != old.clean)

    async def delete(self, path: Path) -> None:
        self._require(types.ResourceOperationKind.Delete)
        changes: list[DocumentChange] = []
        if path in self.buffers:
            # An empty edit with a version makes the editor refuse the delete if the user has typed there meanwhile.
            changes.append(self._document_edit(path, [EMPTY_EDIT], self._version(path)))
        changes.append(types.DeleteFile(uri=self.uri(path), options=types.DeleteFileOptions(recursive=path.is_dir())))
        buffer, aside = self.buffers.get(path), self._setting_aside(path)
        logger.debug("Sending a delete of %s", path)
        if await self._apply_changes([*changes, *aside]) and aside and buffer:
            again = (await asyncio.to_thread(load, path)).text
            if again is not None and same(again, buffer.text):  # a save that was under way has made it again
                await self._apply_changes(changes[-1:])
        if not os.path.lexists(path):
            logger.debug("The delete of %s landed", path)
            self.documents.moved(path, None)

    async def expect_file(self, path: Path) -> bool:
        if (aside := self.set_aside.take(path)) is None:
            return False
        with suppress(MiniError, OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            aside.place.unlink(missing_ok=True)  # or the editor would move what it saved there
            await self._apply_changes([types.RenameFile(old_uri=aside.place.as_uri(), new_uri=aside.earlier.uri)])
        if buffer := self.buffers.get(path):
            buffer.clean, buffer.disk = aside.earlier.text, aside.earlier.disk
        return buffer is not None

    def _setting_aside(self, path: Path) -> list[DocumentChange]:
        """For the buffer of a file that is gone by then."""
        buffer = self.buffers.get(path)
        if buffer is None or not self._quirks.keeps_deleted_buffers:
            return []
        return [types.RenameFile(old_uri=buffer.uri, new_uri=self.set_aside.place_for(buffer).as_uri())]

    async def _edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        edits = await self._text_edits(path, old, new, create=create)
        buffer = self.buffers.get(path)
        if buffer and buffer.text != old:
            raise Outdated
        if create and os.path.lexists(path):
            raise Outdated
        typed_at = buffer.typed_at if buffer else 0
        if self._confirms:
            await self._send(path, edits, create=create)
            landed = new
        else:
            landed = await self._send_and_watch(path, old, new, edits, create=create)
        buffer = self.buffers.get(path)
        if buffer and buffer.text == landed:
            buffer.typed_at = typed_at  # the last change was ours
        return landed

    async def _text_edits(self, path: Path, old: str, new: str, *, create: bool) -> list[TextEdit]:
        if old == new:
            return []
        is_narrow = self._abilities.takes_narrow_edits and self._is_version_checked(path, create=create)
        typed_line = self.buffers[path].typed_line if path in self.buffers else None

        def text_edits() -> list[TextEdit]:
            if is_narrow:
                return narrow_edits(old, new, self.encoding, typed_line)
            run_past_end = self._quirks.doubles_final_newline and new.endswith("\n")
            return line_edits(old, new, self.encoding, typed_line, run_past_end=run_past_end)

        return await compute(len(old) + len(new), text_edits)

    async def _send_and_watch(self, path: Path, old: str, new: str, edits: list[TextEdit], *, create: bool) -> str:
        buffer = self.buffers.get(path)
        is_reported = "attach" in self.features or (buffer is not None and buffer.verified)
        is_version_checked = self._is_version_checked(path, create=create)
        may_be_undo = not is_version_checked and buffer is not None and buffer.last_had(new) is not None
        with self.documents.trail(path) as trail:
            applied = await self._send(path, edits, create=create)
            if not applied and not any(same(text, new) for text in trail.texts):
                raise Outdated
            if old == new:
                return new
            if not is_reported and not await trail.grows_within(0 if buffer else OPEN_GRACE):
                self._take_on_trust(path, new, is_first=buffer is None)
                return new
            sent = SentEdit(trail, old, new, edits, self.encoding, is_version_checked, may_be_undo, self._quirks)
            return await sent.outcome(min(CHANGE_GRACE, self.timeout))

    async def _send(self, path: Path, edits: list[TextEdit], *, create: bool) -> bool:
        version = None if create else self._version(path)
        logger.debug("Sending an edit of %s: version %s, ranges %d", path, version, len(edits))
        if not self._abilities.takes_document_changes:
            return await self._apply(types.WorkspaceEdit(changes={self.uri(path): list(map(to_lsp_edit, edits))}))
        changes: list[DocumentChange] = []
        if create and types.ResourceOperationKind.Create in self._abilities.file_operations:
            changes.append(types.CreateFile(uri=self.uri(path)))
        if edits:
            changes.append(self._document_edit(path, edits, version))
        return await self._apply_changes(changes)

    def _document_edit(self, path: Path, edits: list[TextEdit], version: int | None) -> types.TextDocumentEdit:
        document = types.OptionalVersionedTextDocumentIdentifier(uri=self.uri(path), version=version)
        return types.TextDocumentEdit(text_document=document, edits=list(map(to_lsp_edit, edits)))

    async def _apply_changes(self, changes: list[DocumentChange]) -> bool:
        return await self._apply(types.WorkspaceEdit(document_changes=changes))

    async def _apply(self, edit: types.WorkspaceEdit) -> bool:
        request = self._server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit=edit, label="mini"))
        answer = await answer_to(types.WORKSPACE_APPLY_EDIT, request, self.timeout, self._last_key)
        logger.debug("The editor answered applied: %s", answer.applied)
        if self._confirms and not answer.applied:
            if answer.failure_reason == "stale":
                raise Outdated
            raise NotApplied(f"The editor refused the change. {answer.failure_reason or 'It gave no reason.'}")
        return answer.applied

    def _last_key(self) -> float:
        return max((buffer.typed_at for buffer in self.buffers.values()), default=0)

    def _version(self, path: Path) -> int | None:
        """The one that an edit of this file names."""
        buffer = self.buffers.get(path)
        if buffer is None or not self._abilities.takes_document_changes:
            return None
        if buffer.version == 0 and self._quirks.ignores_version_zero:
            return 1
        return buffer.version

    def _is_version_checked(self, path: Path, *, create: bool) -> bool:
        return self._abilities.checks_versions and not create and self._version(path) is not None

    def _require(self, operation: types.ResourceOperationKind) -> None:
        if operation not in self._abilities.file_operations:
            raise Unsupported(f"This editor cannot {operation.value} files for a language server. Use bash.")

    def _take_on_trust(self, path: Path, text: str, *, is_first: bool) -> None:
        logger.debug("The editor does not report %s, so its edit is taken on trust", path)
        self.buffers[path] = Buffer(path, self.uri(path), text, None, verified=False)
        if is_first:
            self.emit(Notice(f"{path.name} is unverified: the editor does not report it to mini.", "warning"))


def _describe_failure(error: MiniError) -> str:
    """For the log. The error's own message may quote the file."""
    if isinstance(error, Misplaced):
        return "fell on other text"
    if isinstance(error, Outdated):
        return "was stale"
    if isinstance(error, NotApplied):
        return "was refused"
    return "may or may not have landed"
