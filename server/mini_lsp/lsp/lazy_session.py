"""The session, opened on first use, since `initialize` must not wait for its imports."""

import asyncio
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.offload import import_large
from mini_lsp.context.instructions import Instructions
from mini_lsp.workspace.editor import Editor
lazy from mini_lsp.session.session import Session

NO_ROOT = "mini needs a folder to work in, and the editor named none. Open a folder, or set the server's root."


class LazySession:
    def __init__(self, root: Path | None, editor: Editor, options: object) -> None:
        self.root = root
        self.opened: Session | None = None
        self._editor = editor
        self._options = options or {}
        self._instructions = Instructions(root) if root else None
        self._opening = asyncio.Lock()

    async def open(self) -> Session:
        if self.root is None:
            raise MiniError(NO_ROOT)
        if not isinstance(self._options, dict):
            raise MiniError("initializationOptions must be an object of settings.")
        async with self._opening:  # which also keeps the first commands in order
            if self.opened is None:
                app = await asyncio.to_thread(import_large, "mini_lsp.app")
                options = ("initializationOptions", self._options)
                self.opened = app.open_session(self.root, self._editor, options, self._instructions)
        assert self.opened
        return self.opened

    async def close(self) -> None:
        session, self.opened = self.opened, None
        if session:
            await session.close()
