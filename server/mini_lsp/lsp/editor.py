"""An LSP client as an Editor. It believes the answer to an edit only where the client has `confirm` (invariant 3)."""

import asyncio
import os
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from lsprotocol import types

from mini_lsp.base.events import Answer, Event, Notice, Question
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import compute
from mini_lsp.base.paths import real
from mini_lsp.lsp.documents import Documents
from mini_lsp.lsp.edits import NOTHING, line_edits, narrow_edits
from mini_lsp.lsp.screen import Screen
from mini_lsp.lsp.watching import Watch, grows
from mini_lsp.lsp.wire import Protocol, dig
from mini_lsp.text.lines import Encoding, same
from mini_lsp.workspace.buffer import Buffer
from mini_lsp.workspace.editor import Editor, NotApplied, Outdated

TYPING_PAUSE = 0.4
OPEN_GRACE = 0.1
CHANGE_GRACE = 3
"""Seconds to wait after the editor's answer: for `didOpen`, which normally comes before it, and for `didChange`."""


class LspEditor(Editor):
    def __init__(self, protocol: Protocol, root: Path, encoding: Encoding) -> None:
        """`root` is as the client spells it, perhaps through a link."""
        super().__init__()
        capabilities = protocol.initialize_params.get("capabilities")
        edits = dig(capabilities, "workspace.workspaceEdit")
        self.encoding = encoding
        self.features = frozenset(key for key, on in dict(dig(capabilities, "experimental.mini") or {}).items() if on)
        self._protocol, self._root, self._real_root = protocol, root, real(root)
        self._operations = dig(edits, "resourceOperations") or ()
        self._exact_versions = bool(dig(edits, "documentChanges"))
        self._versioned = self._exact_versions or bool(self._operations)
        # Neovim claims to normalise too, but keeps them; it is the one that does not claim `documentChanges`.
        self.keeps_mixed_endings = not (dig(edits, "normalizesLineEndings") and self._exact_versions)
        self._neovim = self._versioned and not self._exact_versions
        self._bare_neovim = self._neovim and "attach" not in self.features
        self._confirms = "confirm" in self.features
        self.sets_line_endings = self._confirms or not self._bare_neovim
        # Neovim tells of no save that an autocommand makes. Its reload, a close and an open, cannot pass for one.
        self.reports_every_save = dig(protocol.initialize_params, "clientInfo.name") != "Neovim"
        self.screen = Screen(protocol, self)
        self.documents = Documents(self)

    def emit(self, event: Event) -> None:
        self.screen.emit(event)

    async def ask(self, number: int, question: Question) -> Answer:
        return await self.screen.ask(number, question)

    async def ready(self, path: Path) -> None:
        """Neovim answers each stale edit with a message, and two make a prompt that swallows the user's next key."""
        while self._bare_neovim and (buffer := self.buffers.get(path)):
            if (pause := buffer.typed_at + TYPING_PAUSE - time.monotonic()) <= 0:
                break
            await asyncio.sleep(pause)

    def waiting(self, reason: str) -> AbstractContextManager[None]:
        return self.screen.standing(reason, reason)

    async def request(self, feature: str, params: Json) -> Any:
        return await self._protocol.call(f"mini/{feature}", params, self.timeout)

    def uri(self, path: Path) -> str:
        if buffer := self.buffers.get(path):
            return buffer.uri
        return (
            self._root / path.relative_to(self._real_root) if path.is_relative_to(self._real_root) else path
        ).as_uri()

    async def edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        if create and old.strip():
            # The file is gone but its buffer is not. Empty both first, or the editor may see nothing to save.
            old, create = await self._edit(path, old, "", create=True), False
            if buffer := self.buffers.get(path):
                buffer.saved()
        return await self._edit(path, old, new, create=create)

    async def _edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        edits = await self._edits(path, old, new, create)
        buffer = self.buffers.get(path)
        if (buffer and buffer.text != old) or (create and os.path.lexists(path)):
            raise Outdated
        typed_at = buffer.typed_at if buffer else 0
        if self._confirms:
            await self._apply(self._text_edit(path, edits, create))
            landed = new
        else:
            landed = await self._apply_and_watch(path, old, new, edits, create)
        if (buffer := self.buffers.get(path)) and buffer.text == landed:
            buffer.typed_at = typed_at  # the last change was ours
        return landed

    async def _edits(self, path: Path, old: str, new: str, create: bool) -> list[Json]:
        if old == new:
            return []
        if self._exact_versions and self._version(path, create) is not None:
            return await compute(len(old) + len(new), narrow_edits, old, new, self.encoding)
        return await compute(len(old) + len(new), line_edits, old, new, self.encoding, self._neovim)

    async def _apply_and_watch(self, path: Path, old: str, new: str, edits: list[Json], create: bool) -> str:
        buffer, versioned = self.buffers.get(path), self._version(path, create) is not None
        is_reported = "attach" in self.features or (buffer is not None and buffer.verified)
        with self.documents.trail(path) as trail:
            applied = await self._apply(self._text_edit(path, edits, create))
            if not applied and not any(same(text, new) for text in trail.texts):
                raise Outdated
            if old == new:
                return new
            if not is_reported and not await grows(trail, 0 if buffer else OPEN_GRACE):
                return self._on_trust(path, new, first=buffer is None)
            watch = Watch(trail, old, new, edits, self.encoding, versioned, self._neovim)
            return await watch.outcome(min(CHANGE_GRACE, self.timeout))

    async def move(self, path: Path, to: Path) -> None:
        self._require("rename")
        rename = {"kind": "rename", "oldUri": self.uri(path), "newUri": self.uri(to)}
        if not self._confirms and not to.parent.is_dir():
            # Helix makes folders for a create, but not for a rename.
            stand_in = {"uri": self.uri(to)}
            await self._apply({"documentChanges": [{"kind": "create", **stand_in}, {"kind": "delete", **stand_in}]})
        await self._apply({"documentChanges": [rename]})
        if not os.path.lexists(path):
            self.documents.moved(path, to)

    async def delete(self, path: Path) -> None:
        self._require("delete")
        # An empty edit with a version makes the editor refuse the delete if the user has typed there meanwhile.
        check = self._text_edit(path, [NOTHING], False)["documentChanges"] if path in self.buffers else []
        delete = {"kind": "delete", "uri": self.uri(path), "options": {"recursive": path.is_dir()}}
        await self._apply({"documentChanges": [*check, delete]})
        if not os.path.lexists(path):
            self.documents.moved(path, None)

    def _require(self, operation: str) -> None:
        if operation not in self._operations:
            raise NotApplied(f"This editor cannot {operation} files for a language server. Use bash.")

    def _version(self, path: Path, create: bool) -> int | None:
        """The one that an edit of this file names."""
        buffer = self.buffers.get(path)
        if buffer is None or create or not self._versioned:
            return None
        if buffer.version == 0 and self._neovim:
            return 1  # Neovim skips its check for 0
        return buffer.version

    def _text_edit(self, path: Path, edits: list[Json], create: bool) -> Json:
        uri = self.uri(path)
        if not self._versioned:
            return {"changes": {uri: edits}}
        steps: list[Json] = []
        if create and "create" in self._operations:
            steps.append({"kind": "create", "uri": uri})
        if edits:
            steps.append({"textDocument": {"uri": uri, "version": self._version(path, create)}, "edits": edits})
        return {"documentChanges": steps}

    async def _apply(self, edit: Json) -> bool:
        answer = await self._protocol.call(types.WORKSPACE_APPLY_EDIT, {"label": "mini", "edit": edit}, self.timeout)
        applied = bool(dig(answer, "applied"))
        if self._confirms and not applied:
            reason = dig(answer, "failureReason") or "It gave no reason."
            raise Outdated if reason == "stale" else NotApplied(f"The editor refused the change. {reason}")
        return applied

    def _on_trust(self, path: Path, text: str, *, first: bool) -> str:
        self.buffers[path] = Buffer(path, self.uri(path), text, None, verified=False)
        if first:
            self.emit(Notice(f"{path.name} is unverified: the editor does not report it to mini.", "warning"))
        return text
