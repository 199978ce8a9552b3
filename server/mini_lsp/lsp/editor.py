"""An LSP client as an Editor. It believes `didChange`, not `applied` (invariant 3)."""

import asyncio
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from lsprotocol import types

from mini_lsp.errors import MiniError
from mini_lsp.events import Answer, Event, Notice, Question
from mini_lsp.lsp.documents import Documents, Trail
from mini_lsp.lsp.edits import NOTHING, line_edits
from mini_lsp.lsp.screen import Screen
from mini_lsp.lsp.wire import Protocol, dig
from mini_lsp.messages import Json
from mini_lsp.offload import compute
from mini_lsp.safety.paths import real
from mini_lsp.text import Encoding, same, to_lf
from mini_lsp.workspace.buffer import Buffer, edited
from mini_lsp.workspace.editor import Editor, NotApplied, Outdated

TYPING_PAUSE = 0.4
DEBOUNCE = 0.3
"""Neovim reports the first part of an edit at once, and the rest 150 ms later."""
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
                buffer.saved(path)
        return await self._edit(path, old, new, create=create)

    async def _edit(self, path: Path, old: str, new: str, *, create: bool) -> str:
        edits = (
            await compute(len(old) + len(new), line_edits, old, new, self.encoding, self._neovim) if old != new else []
        )
        buffer = self.buffers.get(path)
        if (buffer and buffer.text != old) or (create and os.path.lexists(path)):
            raise Outdated
        if "confirm" in self.features:
            await self._apply(self._text_edit(path, edits, create))
            if (buffer := self.buffers.get(path)) and buffer.text == new:
                buffer.typed_at = 0
            return new
        with self.documents.trail(path) as trail:
            applied = await self._apply(self._text_edit(path, edits, create))
            if not applied and not any(same(text, new) for text in trail.texts):
                raise Outdated
            if old == new:
                return new
            if not (trail.texts or (buffer and buffer.verified) or "attach" in self.features):
                await _grows(trail, 0 if buffer else OPEN_GRACE)
                if not trail.texts:
                    return self._on_trust(path, new, first=buffer is None)
            checked = self._versioned and not create and buffer is not None and buffer.verified
            landed = await self._confirm(trail, old, new, edits, checked=checked)
        if (buffer := self.buffers.get(path)) and buffer.text == landed:
            buffer.typed_at = 0
        return landed

    async def move(self, path: Path, to: Path) -> None:
        self._require("rename")
        rename = {"kind": "rename", "oldUri": self.uri(path), "newUri": self.uri(to)}
        if "confirm" not in self.features and not to.parent.is_dir():
            # Helix makes folders for a create, but not for a rename.
            stand_in = {"uri": self.uri(to)}
            await self._apply({"documentChanges": [{"kind": "create", **stand_in}, {"kind": "delete", **stand_in}]})
        await self._apply({"documentChanges": [rename]})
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

    def _text_edit(self, path: Path, edits: list[Json], create: bool) -> Json:
        uri, buffer = self.uri(path), self.buffers.get(path)
        if not self._versioned:
            return {"changes": {uri: edits}}
        version = buffer.version if buffer and not create else None
        if version == 0 and self._neovim:
            version = 1  # Neovim skips its check for 0
        steps: list[Json] = [{"kind": "create", "uri": uri}] if create and "create" in self._operations else []
        return {
            "documentChanges": steps
            + [{"textDocument": {"uri": uri, "version": version}, "edits": edits}] * bool(edits)
        }

    async def _apply(self, edit: Json) -> bool:
        answer = await self._protocol.call(types.WORKSPACE_APPLY_EDIT, {"label": "mini", "edit": edit}, self.timeout)
        applied = bool(dig(answer, "applied"))
        if "confirm" in self.features and not applied:
            reason = dig(answer, "failureReason") or "It gave no reason."
            raise Outdated if reason == "stale" else NotApplied(f"The editor refused the change. {reason}")
        return applied

    async def _confirm(self, trail: Trail, old: str, new: str, edits: list[Json], *, checked: bool) -> str:
        """`checked` says that the edit named a version, so that it cannot have fallen on other text."""
        deadline = asyncio.get_running_loop().time() + min(CHANGE_GRACE, self.timeout)
        while True:
            texts = trail.texts[:]
            trail.grew.clear()
            if not checked and (
                misplaced := await compute(len(old), self._misplaced, texts, trail.ends, old, new, edits)
            ):
                raise Outdated(misplaced)
            if matches := [text for text in texts if text == new] or [
                t for t in texts if trail.changed and same(t, new)
            ]:
                return matches[-1]
            # A checked edit that is not among the first changes after it was sent has been dropped.
            dropped, left = checked and trail.changed, deadline - asyncio.get_running_loop().time()
            if left > 0 and await _grows(trail, (DEBOUNCE if self._bare_neovim else 0) if dropped else left):
                continue
            if dropped and all(texts[-1].count(text) <= old.count(text) for e in edits if (text := e["newText"])):
                raise Outdated
            raise MiniError("The editor does not show the text that this edit should give. Read the file again.")

    def _misplaced(
        self, texts: list[str], ends: set[int], old: str, new: str, edits: list[Json]
    ) -> tuple[str, str] | None:
        """If an edit with no version fell on other text than it was made for: that text, and what became of it."""
        for at, before in enumerate(texts[:-1]):
            if same(before, old) or (fell := edited(before, edits, self.encoding)) == before:
                continue
            # Even the expected text may have come by overwriting typing, which must be told from a half-made edit.
            # Neovim makes ours line by line, amid other changes. Others may go letter by letter, in one notification.
            if same(fell, new):
                has_other_lines = not {*to_lf(before).split("\n")} <= {"", *to_lf(f"{old}\n{new}").split("\n")}
                if not (has_other_lines and (at in ends or self._neovim)):
                    continue
            if any(same(text, fell) for text in texts[at + 1 :]):
                return before, fell
        return None

    def _on_trust(self, path: Path, text: str, *, first: bool) -> str:
        self.buffers[path] = Buffer.of(path, self.uri(path), text, None, verified=False)
        if first:
            self.emit(Notice(f"{path.name} is unverified: the editor does not report it to mini.", "warning"))
        return text


async def _grows(trail: Trail, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await trail.grew.wait()
    return trail.grew.is_set()
