"""The language server: one handler for each LSP method."""

import asyncio
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import FeatureRequestError, JsonRpcException
from pygls.lsp.server import LanguageServer

from mini_lsp import __version__
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import inside, real
from mini_lsp.base.storage import has_journal
from mini_lsp.lsp import actions, commands, wire
from mini_lsp.lsp.abilities import abilities_of
from mini_lsp.lsp.as_json import encode_entry
from mini_lsp.lsp.background import Background
from mini_lsp.lsp.converter import create_converter
from mini_lsp.lsp.dispatch import run_command, run_query
from mini_lsp.lsp.editor import LspEditor
from mini_lsp.lsp.lazy_session import LazySession
from mini_lsp.workspace.editor import path_of

logger = logging.getLogger(__name__)


class MiniServer(LanguageServer):
    protocol: wire.Protocol
    editor: LspEditor
    session: LazySession
    """This and `editor` exist from `initialize` on. The protocol lets no other message through before it."""

    def __init__(self) -> None:
        super().__init__("mini-lsp", __version__, protocol_cls=wire.Protocol, converter_factory=create_converter)
        self.background = Background()
        self.has_started = asyncio.Event()
        self.must_exit = asyncio.Event()
        self.exit_code = 0
        self._closing = asyncio.Lock()

    async def close(self) -> None:
        """Leaves no process and no temporary file behind."""
        if not self.has_started.is_set():
            return
        async with self._closing:  # `exit` may come before `shutdown` has finished
            await self.session.close()
            self.editor.screen.files.close()

    def report_server_error(self, error: Exception, source: Any) -> None:
        """pygls calls this while it handles the exception, of which `error` may be only a summary."""
        cause = sys.exception()
        if not isinstance(cause, JsonRpcException):
            logger.error("A message could not be handled", exc_info=cause)
        elif source is not FeatureRequestError:
            logger.warning("Ignored a notification: %s", cause.message)
        super().report_server_error(error, source)


def create_server() -> MiniServer:
    server = MiniServer()
    _add_life_cycle(server)
    _add_document_sync(server)
    _add_code_actions(server)
    for name in commands.CommandName:
        _add_command(server, name)
    for method, query in commands.QUERIES.items():
        _add_query(server, method, query)

    @server.feature("mini/entries")
    def entries(_: Any) -> list[Json]:
        return [encode_entry(entry, server.editor.uri) for entry in server.editor.screen.transcript.entries]

    @server.feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
    async def cancel_progress(params: types.WorkDoneProgressCancelParams) -> None:
        if server.session.opened and params.token == server.editor.screen.progress.token:
            await server.session.opened.cancel()

    return server


def _add_life_cycle(server: MiniServer) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        client = params.client_info or types.ClientInfo(name="unnamed")
        abilities = abilities_of(client, params.capabilities)
        folder = _folder_of(params)
        root = real(folder) if folder and folder.is_dir() else None
        server.editor = LspEditor(server, abilities, folder or Path(), server.background)
        server.session = LazySession(root, server.editor, params.initialization_options)
        if not abilities.quirks.freezes_before_saves:
            _add_will_save(server)
        server.has_started.set()
        logger.info("mini-lsp %s, for the client %s, version %s", __version__, client.name, client.version or "unknown")
        logger.info("Quirks: %s", abilities.quirks)
        logger.info("Extensions: %s", ", ".join(sorted(abilities.extensions)) or "none")
        logger.info("ROOT: %s", root or "none")

    @server.feature(types.INITIALIZED)
    async def initialized(_: types.InitializedParams) -> None:
        """What mini changed before is still there to review and to revert."""
        if server.session.root and has_journal(server.session.root):
            with suppress(MiniError):  # the first command reports it
                session = await server.session.open()
                await session.changes.recover()

    @server.feature(types.SHUTDOWN)
    async def shutdown(_: None) -> None:
        await server.close()

    @server.feature(types.EXIT)
    def exit_(_: None) -> None:
        server.exit_code = 0 if server.protocol.stage == "shut down" else 1
        server.must_exit.set()


def _add_document_sync(server: MiniServer) -> None:
    server.protocol.on_unreadable_text = lambda uri: server.editor.documents.lose(uri)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        server.editor.documents.did_open(params.text_document)
        server.editor.screen.opened(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        server.editor.documents.did_change(params.text_document, params.content_changes)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def did_save(params: types.DidSaveTextDocumentParams) -> None:
        server.editor.documents.did_save(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        server.editor.documents.did_close(params.text_document.uri)
        server.editor.screen.closed(params.text_document.uri)


def _add_will_save(server: MiniServer) -> None:
    @server.feature(types.TEXT_DOCUMENT_WILL_SAVE_WAIT_UNTIL)
    async def will_save(params: types.WillSaveTextDocumentParams) -> None:
        await server.editor.documents.will_save(params.text_document.uri)


def _add_code_actions(server: MiniServer) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        buffer = server.editor.documents.get(params.text_document.uri) if server.session.root else None
        session = server.session.opened
        offers = actions.offers(session, server.editor.screen, buffer, params)
        if offers and session is None and params.context.trigger_kind == types.CodeActionTriggerKind.Invoked:
            server.background.start(_warm_up(server.session))
        kind = types.CodeActionKind.QuickFix
        if params.context.only and kind not in params.context.only:
            return []
        return [types.CodeAction(title=command.title, kind=kind, command=command) for command in offers]

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    def code_lens(params: types.CodeLensParams) -> list[types.CodeLens]:
        buffer = server.editor.documents.get(params.text_document.uri)
        return actions.lenses(buffer) if buffer else []


def _add_command(server: MiniServer, name: commands.CommandName) -> None:
    @server.command(name.value)
    async def command(*arguments: Any) -> Any:
        return await run_command(server.session, server.editor.screen, name, arguments[0] if arguments else None)


def _add_query(server: MiniServer, method: str, query: commands.Handler) -> None:
    @server.feature(method)
    async def answer(params: Any) -> Any:
        return await run_query(server.session, query, params)


async def _warm_up(session: LazySession) -> None:
    with suppress(MiniError):  # the first command reports it
        opened = await session.open()
        await opened.warm()


def _folder_of(params: types.InitializeParams) -> Path | None:
    if params.workspace_folders:
        return path_of(params.workspace_folders[0].uri)
    # Helix gives only `rootPath` if it starts the server for a file outside its folder, or in no repository.
    if not params.root_uri and os.path.isabs(params.root_path or ""):
        folder = Path(params.root_path or "")
        return None if inside(real(Path.home()), real(folder)) else folder
    return path_of(params.root_uri or "")
