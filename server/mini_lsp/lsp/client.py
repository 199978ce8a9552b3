"""The least editor that mini needs, for the demo: buffers, workspace edits, saving and events."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from mini_lsp import __version__
from mini_lsp.base.events import Event
from mini_lsp.base.messages import Json, Usage
from mini_lsp.lsp.commands import CommandName
from mini_lsp.lsp.converter import create_converter
from mini_lsp.lsp.edits import from_lsp_range
from mini_lsp.workspace.buffer import TextEdit, edited
from mini_lsp.workspace.editor import path_of

EVENTS: dict[str, Callable[..., Event]] = {kind.type: kind for kind in Event.__subclasses__()}
EXTENSIONS = {"events": True, "ask": True, "save": True, "attach": True}


class DemoClient(LanguageClient):
    def __init__(self, root: Path) -> None:
        super().__init__("mini-lsp demo", __version__, converter_factory=create_converter)
        self.events: list[Event] = []
        self.documents: dict[str, types.TextDocumentItem] = {}
        self._root = root

    async def run(self, server: Sequence[str], env: Mapping[str, str], options: Json, task: str) -> Any:
        """Starts the server, has it do one task, and returns the outcome."""
        await self.start_io(*server, env=env, cwd=self._root)
        try:
            await self.initialize_async(
                types.InitializeParams(
                    capabilities=types.ClientCapabilities(experimental={"mini": EXTENSIONS}),
                    client_info=types.ClientInfo(name=self.name, version=self.version),
                    root_uri=self._root.as_uri(),
                    initialization_options=options,
                )
            )
            self.initialized(types.InitializedParams())
            command = types.ExecuteCommandParams(command=CommandName.RUN.value, arguments=[task])
            outcome = await self.workspace_execute_command_async(command)
            await self.shutdown_async(None)
            return outcome
        finally:
            self.exit(None)
            await self.stop()  # type: ignore[no-untyped-call]

    async def server_exit(self, server: asyncio.subprocess.Process) -> None:
        """Passes on the server's log."""
        if server.stderr:
            log = await server.stderr.read()
            sys.stderr.write(log.decode(errors="replace"))

    def edit(self, uri: str, edits: Sequence[types.TextEdit]) -> None:
        if uri not in self.documents:
            text = _path(uri).read_bytes().decode()
            self.documents[uri] = types.TextDocumentItem(uri=uri, language_id="python", version=0, text=text)
            self.text_document_did_open(types.DidOpenTextDocumentParams(text_document=self.documents[uri]))
        document = self.documents[uri]
        text_edits = [TextEdit(from_lsp_range(edit.range), edit.new_text) for edit in edits]
        document.text = edited(document.text, text_edits, "utf-16")
        document.version += 1
        self.text_document_did_change(
            types.DidChangeTextDocumentParams(
                text_document=types.VersionedTextDocumentIdentifier(uri=uri, version=document.version),
                content_changes=[types.TextDocumentContentChangeWholeDocument(text=document.text)],
            )
        )


def create_client(root: Path, show: Callable[[Event], None], allow: Callable[[str], None]) -> DemoClient:
    client = DemoClient(root)

    @client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply_edit(params: types.ApplyWorkspaceEditParams) -> types.ApplyWorkspaceEditResult:
        for uri, edits in (params.edit.changes or {}).items():
            client.edit(uri, edits)
        return types.ApplyWorkspaceEditResult(applied=True)

    @client.feature("mini/save")
    def save(params: Json) -> Json:
        for uri in params["uris"]:
            _path(uri).write_bytes(client.documents[uri].text.encode())
        return {"saved": params["uris"]}

    @client.feature("mini/ask")
    def ask(question: Json) -> Json:
        allow(question["title"])
        return {"option": "yes"}

    @client.feature("mini/event")
    def event(params: Json) -> None:
        client.events.append(_decode_event(params))
        show(client.events[-1])

    return client


def _decode_event(params: Json) -> Event:
    fields = {key: value for key, value in params.items() if key not in ("type", "uri")}
    if "usage" in fields:
        fields["usage"] = Usage(**fields["usage"])
    return EVENTS[params["type"]](**fields)


def _path(uri: str) -> Path:
    return path_of(uri) or Path(uri)
