"""How the fake editor answers `workspace/applyEdit`. tests/editors/behaviours.py holds it to the real editors' ways."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from pygls.uris import to_fs_path


class Refused(Exception):
    """With the reason, which a client that confirms passes on."""


def path_of(uri):
    return Path(to_fs_path(uri))


def is_crlf(text):
    return "\r\n" in text and text.count("\r\n") == text.count("\n")


def with_ending_of(model, text):
    return re.sub(r"\r?\n", "\r\n" if is_crlf(model) else "\n", text)


def remove_from_disk(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class Applying:
    """What all editors do alike. One is made for each request."""

    def __init__(self, editor):
        self.editor = editor

    async def answer(self, steps):
        try:
            for step in steps:
                await self.take(step)
        except Refused as refusal:
            return self.refusal(str(refusal))
        return {"applied": True}

    def refusal(self, reason):
        return {"applied": False}

    async def take(self, step):
        match step.get("kind"):
            case "create":
                self.create(path_of(step["uri"]))
            case "delete":
                self.delete(path_of(step["uri"]))
            case "rename":
                self.rename(path_of(step["oldUri"]), path_of(step["newUri"]))
            case _:
                document = step["textDocument"]
                await self.edit(path_of(document["uri"]), document.get("version"), step["edits"])

    def create(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
        if path in self.editor.buffers:
            self.editor.buffers[path].disk = b""

    def delete(self, path):
        self.remove(path)

    def remove(self, path):
        self.editor.close(path)
        remove_from_disk(path)

    def rename(self, old, new):
        new.parent.mkdir(parents=True, exist_ok=True)
        old.replace(new)
        self.rename_buffer(old, new)

    def rename_buffer(self, old, new):
        if buffer := self.editor.close(old):
            self.editor.close(new)
            buffer.path = new
            self.editor.buffers[new] = buffer
            self.editor.announce(buffer)

    async def edit(self, path, version, edits):
        buffer = self.editor.open(path)
        if version not in (None, buffer.version):
            raise Refused("stale")
        self.editor.change(buffer, self.splices(buffer, edits))

    def splices(self, buffer, edits):
        def offset(edit, side):
            return self.editor.offset(buffer.text, edit["range"][side])

        return [(offset(edit, "start"), offset(edit, "end"), edit["newText"]) for edit in edits]


class Helix(Applying):
    def remove(self, path):
        remove_from_disk(path)

    def rename(self, old, new):
        if not new.parent.is_dir():
            raise Refused("There is no such folder.")
        if os.path.lexists(old):
            old.replace(new)
        self.rename_buffer(old, new)


class VSCode(Applying):
    def create(self, path):
        if os.path.lexists(path):
            raise Refused("It exists.")
        super().create(path)

    def rename(self, old, new):
        if os.path.lexists(new):
            raise Refused("It exists.")
        super().rename(old, new)

    async def edit(self, path, version, edits):
        if not (path.exists() or path in self.editor.buffers):
            raise Refused("There is no such file.")
        buffer = self.editor.open(path)
        if version not in (None, buffer.version):
            raise Refused("stale")
        await asyncio.sleep(0.001)  # the check is made in one process, and the edit in another
        if self.editor.after_check:
            self.editor.after_check()
        self.editor.change_late(buffer, self.splices(buffer, edits))

    def splices(self, buffer, edits):
        return [(*span, with_ending_of(buffer.text, text)) for *span, text in super().splices(buffer, edits)]


class Neovim(Applying):
    """It skips what it will not do, goes on with the next step, and reports success."""

    def rename(self, old, new):
        if not os.path.lexists(new):
            self.editor.write(old)
            super().rename(old, new)

    async def edit(self, path, version, edits):
        buffer = self.editor.open(path)
        if not (version and version < buffer.version):
            self.editor.change_late(buffer, self.splices(buffer, edits))

    def splices(self, buffer, edits):
        splices, size = [], len(buffer.text)
        for start, end, text in super().splices(buffer, edits):
            if end == size and buffer.text.endswith("\n"):
                is_after_last_line = start == size and text
                is_unterminated = not (buffer.text[:start] + text).endswith("\n")
                text += "\n" if is_after_last_line or is_unterminated else ""
            splices.append((start, end, with_ending_of(buffer.text, text)))
        return splices


class Confirming(Applying):
    """mini's own clients."""

    version_checked = False

    async def answer(self, steps):
        answer = await super().answer(steps)
        for buffer in self.editor.buffers.values():
            self.editor.flush(buffer)
        return answer

    def refusal(self, reason):
        return {"applied": False, "failureReason": reason}

    def has_unsaved_text(self, path):
        buffer = self.editor.buffers.get(path)
        return buffer is not None and buffer.text != buffer.saved

    def delete(self, path):
        if self.has_unsaved_text(path) and not self.version_checked:
            raise Refused("stale")
        self.remove(path)

    def rename(self, old, new):
        if os.path.lexists(new):
            raise Refused(f"{new} already exists.")
        super().rename(old, new)

    async def edit(self, path, version, edits):
        if version is None and self.has_unsaved_text(path):
            raise Refused("stale")
        await super().edit(path, version, edits)
        self.version_checked = True


class NeovimPlugin(Confirming):
    def create(self, path):
        if os.path.lexists(path):
            raise Refused("stale")
        super().create(path)

    def rename(self, old, new):
        if not os.path.lexists(new):
            self.editor.write(old)
        super().rename(old, new)


class VSCodeExtension(Confirming):
    created = False

    def create(self, path):
        if os.path.lexists(path):
            raise Refused(f"{path} already exists.")
        super().create(path)
        self.created = True

    def remove(self, path):
        """The real one keeps the buffer only if it has the keyboard."""
        self.editor.write(path)
        remove_from_disk(path)

    async def edit(self, path, version, edits):
        if not (path.exists() or path in self.editor.buffers):
            raise Refused("There is no such file.")
        if version is None and not self.created:
            self.editor.open(path)
            raise Refused("stale")
        await super().edit(path, version, edits)

    def splices(self, buffer, edits):
        """A document has one kind of line ending, so all of it takes that of the new text."""
        splices = super().splices(buffer, edits)
        added = "".join(text for _, _, text in splices)
        if "\n" not in added or ("\n" in buffer.text and is_crlf(added) == is_crlf(buffer.text)):
            return splices
        whole = buffer.text
        for start, end, text in sorted(splices, reverse=True):
            whole = whole[:start] + text + whole[end:]
        return [(0, len(buffer.text), with_ending_of(added, whole))]


STOCK = {"vscode": VSCode, "nvim": Neovim, "helix": Helix, "plain": Applying}
CONFIRMING = {"vscode": VSCodeExtension, "nvim": NeovimPlugin}


def handler_for(editor):
    if "confirm" in editor.extensions:
        return CONFIRMING.get(editor.profile, Confirming)(editor)
    return STOCK[editor.profile](editor)
