"""The least editor that mini needs, for the demo: buffers, workspace edits, saving and events."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.client import JsonRPCClient

from mini_lsp.base.events import Event
from mini_lsp.base.messages import Json, Usage
from mini_lsp.lsp.wire import PlainJson
from mini_lsp.workspace.buffer import edited
from mini_lsp.workspace.editor import path_of

EVENTS: dict[str, Callable[..., Event]] = {kind.type: kind for kind in Event.__subclasses__()}


class Client:
    def __init__(self, root: Path, show: Callable[[Event], None], allow: Callable[[str], None]) -> None:
        self.events: list[Event] = []
        self._root, self._show, self._allow = root, show, allow
        self._buffers: dict[str, str] = {}
        self._rpc = JsonRPCClient(protocol_cls=PlainJson)
        handlers = {
            types.WORKSPACE_APPLY_EDIT: self._edit,
            "mini/save": self._save,
            "mini/ask": self._ask,
            "mini/event": self._event,
        }
        self._rpc.protocol.fm.features.update(handlers)

    async def run(self, server: Sequence[str], env: Mapping[str, str], options: Json, task: str) -> Any:
        await self._rpc.start_io(*server, env=env, cwd=self._root)
        request = self._rpc.protocol.send_request_async
        capabilities = {"experimental": {"mini": dict.fromkeys(("events", "ask", "save", "attach"), True)}}
        try:
            await request(
                types.INITIALIZE,
                {"rootUri": self._root.as_uri(), "capabilities": capabilities, "initializationOptions": options},
            )
            self._rpc.protocol.notify(types.INITIALIZED, {})
            outcome = await request(types.WORKSPACE_EXECUTE_COMMAND, {"command": "mini.run", "arguments": [task]})
            await request(types.SHUTDOWN)
            return outcome
        finally:
            self._rpc.protocol.notify(types.EXIT)
            await self._rpc.stop()  # type: ignore[no-untyped-call]

    def _edit(self, params: Json) -> Json:
        notify = self._rpc.protocol.notify
        for uri, edits in params["edit"]["changes"].items():
            if uri not in self._buffers:
                self._buffers[uri] = _path(uri).read_bytes().decode()
                notify(
                    types.TEXT_DOCUMENT_DID_OPEN,
                    {"textDocument": {"uri": uri, "version": 0, "text": self._buffers[uri]}},
                )
            self._buffers[uri] = edited(self._buffers[uri], edits, "utf-16")
            document = {"uri": uri, "version": len(self.events)}
            notify(
                types.TEXT_DOCUMENT_DID_CHANGE,
                {"textDocument": document, "contentChanges": [{"text": self._buffers[uri]}]},
            )
        return {"applied": True}

    def _save(self, params: Json) -> Json:
        for uri in params["uris"]:
            _path(uri).write_bytes(self._buffers[uri].encode())
        return {"saved": params["uris"]}

    def _ask(self, question: Json) -> Json:
        self._allow(question["title"])
        return {"option": "yes"}

    def _event(self, params: Json) -> None:
        fields = {
            key: Usage(**value) if key == "usage" else value
            for key, value in params.items()
            if key not in ("type", "uri")
        }
        self.events.append(EVENTS[params["type"]](**fields))
        self._show(self.events[-1])


def _path(uri: str) -> Path:
    return path_of(uri) or Path(uri)
