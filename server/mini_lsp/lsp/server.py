"""The server's life, and one handler for each LSP method. All that is slow to import waits for the first command."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from mini_lsp import __version__
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End, Notice
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import import_large
from mini_lsp.base.paths import real
from mini_lsp.base.storage import has_journal
from mini_lsp.context.instructions import Instructions
from mini_lsp.lsp import actions, commands
from mini_lsp.lsp.editor import LspEditor
from mini_lsp.lsp.encoding import encode_entry
from mini_lsp.lsp.markdown import as_markdown
from mini_lsp.lsp.wire import Protocol, Stdio, dig
from mini_lsp.text.lines import Encoding
from mini_lsp.workspace.editor import path_of

if TYPE_CHECKING:
    from mini_lsp.session.session import Session

SHOW_TRANSCRIPT = "mini.transcript"
COMMANDS = (*commands.TASKS, *commands.COMMANDS, SHOW_TRANSCRIPT)
NO_ROOT = "mini needs a folder to work in, and the editor named none. Open a folder, or set the server's root."


class Server:
    def __init__(self) -> None:
        self.lsp = LanguageServer("mini-lsp", __version__, protocol_cls=Protocol)
        self.protocol = cast(Protocol, self.lsp.protocol)
        self.editor: LspEditor
        self._instructions: Instructions | None = None
        self._session: Session | None = None
        self._loading = asyncio.Lock()
        self.stop = asyncio.Event()
        handlers: dict[str, Any] = {
            types.INITIALIZE: self.initialize,
            types.INITIALIZED: self.initialized,
            types.SHUTDOWN: self.shutdown,
            types.TEXT_DOCUMENT_DID_OPEN: self.did_open,
            types.TEXT_DOCUMENT_DID_CHANGE: lambda params: self.editor.documents.did_change(params),
            types.TEXT_DOCUMENT_DID_SAVE: lambda params: self.editor.documents.did_save(params),
            types.TEXT_DOCUMENT_DID_CLOSE: lambda params: self.editor.documents.did_close(params),
            types.TEXT_DOCUMENT_CODE_ACTION: self.code_actions,
            types.TEXT_DOCUMENT_CODE_LENS: self.code_lenses,
            types.WORKSPACE_EXECUTE_COMMAND: self.execute_command,
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL: self.cancel_progress,
            "mini/entries": self.entries,
            **{name: partial(self.execute, name) for name in commands.QUERIES},
        }
        self.lsp.protocol.fm.features.update(handlers)
        self.lsp.protocol.fm.commands.update(dict.fromkeys(COMMANDS, self.execute_command))

    def initialize(self, _: types.InitializeParams) -> None:
        params = self.protocol.initialize_params
        folders = params.get("workspaceFolders") or [{"uri": params.get("rootUri") or ""}]
        root = path_of(folders[0]["uri"])
        self._root = real(root) if root and root.is_dir() else None
        self._instructions = Instructions(self._root) if self._root else None
        encoding = cast(Encoding, self.lsp.workspace.position_encoding)
        self.editor = LspEditor(self.protocol, root or Path(), encoding)
        # On Windows signal 0 would kill it, and the pid of an editor in another container means nothing here.
        if sys.platform != "win32" and (pid := params.get("processId")) and _exists(pid):
            self.editor.screen.spawn(self._outlive_no_editor(pid))

    async def initialized(self, _: Json) -> None:
        """What mini changed before is still there to review and to revert."""
        if self._root is not None and has_journal(self._root):
            with suppress(MiniError):  # the first command reports it
                await (await self._load()).changes.recover()

    async def shutdown(self, _: None = None) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
        if hasattr(self, "editor"):
            self.editor.screen.files.close()

    def did_open(self, params: Json) -> None:
        self.editor.documents.did_open(params)
        self.editor.screen.mark(params["textDocument"]["uri"])

    async def execute_command(self, params: Json) -> Any:
        name, (argument, *_) = params["command"], params.get("arguments") or [None]
        if name not in COMMANDS:
            raise JsonRpcInvalidParams(f"There is no command {name}.")
        screen = self.editor.screen
        if uri := dig(argument, "uri"):
            screen.place = uri, dig(argument, "range.start.line") or 0
        if name == SHOW_TRANSCRIPT:
            return await screen.show(as_markdown(screen.transcript.entries), "transcript")
        result = await self.execute(name, argument)
        if not screen.rich and name == "mini.context":
            await screen.show(result["text"], "context")
        elif not screen.rich and name == "mini.revert":
            screen.emit(Notice(result["text"], "warning" if result["left"] else "info"))
        return result

    async def execute(self, name: str, argument: Any) -> Any:
        try:
            session = await self._load()
            if name in commands.TASKS:
                return (await commands.TASKS[name](session, argument)).as_json()
            return await (commands.COMMANDS | commands.QUERIES)[name](session, argument)
        except MiniError as error:
            if name in commands.TASKS:
                self.editor.emit(Notice(str(error), "warning" if self.editor.screen.rich else "error"))
                return End("failed", str(error)).as_json()
            if not self.editor.screen.rich and name in commands.COMMANDS:
                self.editor.screen.say(str(error), "error")
            raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None

    def entries(self, _: Any) -> list[Json]:
        return [encode_entry(entry, self.editor.uri) for entry in self.editor.screen.transcript.entries]

    async def cancel_progress(self, params: Json) -> None:
        if self._session and params["token"] == self.editor.screen.progress.token:
            await self._session.cancel()

    def code_actions(self, params: Json) -> list[Json]:
        session, screen = self._session, self.editor.screen
        buffer = self.editor.documents.get(params["textDocument"]["uri"])
        diagnostics = [item for item in dig(params, "context.diagnostics") or () if item.get("source") != "mini"]
        offers = actions.answers(session.questions.open) if session and session.questions.open else []
        if session and session.is_busy:
            offers.append(actions.command("cancel", "cancel"))
        elif buffer and self._root:
            offers += actions.offered(buffer, params["range"], diagnostics)
            if (
                offers
                and self._session is None
                and dig(params, "context.triggerKind") == types.CodeActionTriggerKind.Invoked
            ):
                screen.spawn(self.execute("mini/warm", None))
            if session and not screen.rich and session.changes.may_revert:
                offers.append(actions.command("revert the last task", "revert"))
        if not screen.rich and screen.transcript.entries:
            offers.append(actions.command("show the transcript", "transcript"))
        kind, only = types.CodeActionKind.QuickFix.value, dig(params, "context.only")
        return [
            {"title": command["title"], "kind": kind, "command": command}
            for command in offers
            if not only or kind in only
        ]

    def code_lenses(self, params: Json) -> list[Json]:
        buffer = self.editor.documents.get(params["textDocument"]["uri"])
        return actions.lenses(buffer) if buffer else []

    async def _load(self) -> "Session":
        if not (self._root and self._instructions):
            raise MiniError(NO_ROOT)
        async with self._loading:  # which also keeps the first commands in order
            if self._session is None:
                options = self.protocol.initialize_params.get("initializationOptions") or {}
                if not isinstance(options, dict):
                    raise MiniError("initializationOptions must be an object of settings.")
                module = await asyncio.to_thread(import_large, "mini_lsp.app")
                self._session = module.open_session(
                    self._root, self.editor, ("initializationOptions", options), self._instructions
                )
        assert self._session
        return self._session

    async def _outlive_no_editor(self, pid: int) -> None:
        """Another process may hold the editor's end of the pipe, so its closing is not enough."""
        while _exists(pid):
            await asyncio.sleep(1)
        self.stop.set()


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


async def serve() -> int:
    """Returns the exit status that LSP asks for."""
    logging.getLogger("pygls").setLevel(logging.ERROR)  # it warns of ordinary things, such as a late answer
    logging.getLogger("pygls.protocol.json_rpc").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))  # the user was told
    )
    stdio, server = Stdio(), Server()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):  # Windows
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), server.stop.set)

    async def talk() -> int:
        try:
            await stdio.serve(server.lsp)
        except SystemExit as leaving:
            return int(leaving.code or 0)
        return 0

    talking = asyncio.create_task(talk())
    await asyncio.wait([talking, asyncio.create_task(server.stop.wait())], return_when=asyncio.FIRST_COMPLETED)
    await server.shutdown()
    stdio.close()
    return talking.result() if talking.done() else 0
