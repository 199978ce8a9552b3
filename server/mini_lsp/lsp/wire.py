"""pygls, bent where its defaults would cost correctness or time, and a stdio transport that never blocks the loop."""

import asyncio
import os
import queue
import sys
import threading
from contextlib import suppress
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCProtocol, LanguageServerProtocol

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json

BATCH_SECONDS = 0.01
NOTIFICATION = b'\r\n{"jsonrpc": "2.0", "method"'
"""How the body of a frame from `PlainJson.notify` begins."""
LIFECYCLE = (types.INITIALIZE, types.SHUTDOWN, types.EXIT)


class PlainJson(JsonRPCProtocol):
    """Messages stay JSON: each of pygls's typed ones takes tens of milliseconds on first use, and renames odd keys."""

    def structure_message(self, data: Json) -> Json:
        return data

    def get_message_type(self, method: str) -> None:
        return None

    def handle_message(self, message: Any) -> None:
        method, params = message.get("method"), message.get("params")
        if self._shutdown and method != types.EXIT:
            return
        if method is None:
            error = message.get("error")
            self._handle_response(
                message["id"], message.get("result"), error and types.ResponseError(error["code"], error["message"])
            )
        elif "id" in message:
            self._handle_request(message["id"], method, params)
        elif method == types.CANCEL_REQUEST:
            self._handle_cancel_notification(params["id"])
        else:
            self._handle_notification(method, params)

    def notify(self, method: str, params: Any = None) -> None:
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": params})


class Protocol(PlainJson, LanguageServerProtocol):
    """Of pygls's own handlers only the life cycle's remain: its document store breaks lines at form feeds, and its
    command dispatch cannot be cancelled."""

    initialize_params: Json

    def _register_builtin_features(self) -> None:
        super()._register_builtin_features()  # type: ignore[no-untyped-call]
        for method in self.fm.builtin_features.keys() - LIFECYCLE:
            del self.fm.builtin_features[method]

    def _handle_request(self, msg_id: str | int, method_name: str, params: Any) -> None:
        if method_name == types.INITIALIZE:  # pygls needs only the encodings
            self.initialize_params = params
            general = types.GeneralClientCapabilities(
                position_encodings=dig(params, "capabilities.general.positionEncodings")
            )
            params = types.InitializeParams(types.ClientCapabilities(general=general))
        super()._handle_request(msg_id, method_name, params)

    async def call(self, method: str, params: Json, timeout: float | None) -> Any:
        try:
            async with asyncio.timeout(timeout):
                return await self.send_request_async(method, params)
        except TimeoutError:
            raise MiniError(f"The editor did not answer {method} within {timeout:g} s.") from None
        except JsonRpcException as error:
            raise MiniError(f"The editor answered {method} with an error: {error.message}") from None


def dig(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


class Stdio:
    """Takes stdin and stdout for itself, so that no print and no child can reach them (invariant 11).

    Threads do the reading and writing, since Windows cannot poll an editor's pipes.
    """

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._batch: list[bytes] = []
        self._batches: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    async def serve(self, server: LanguageServer) -> None:
        """Until the editor closes its end."""
        reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()

        def read_all() -> None:
            with suppress(OSError):
                while data := os.read(self._in, 2**16):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            loop.call_soon_threadsafe(reader.feed_eof)

        threading.Thread(target=read_all, daemon=True).start()
        server.protocol.set_writer(self)
        with suppress(asyncio.IncompleteReadError):
            await run_async(threading.Event(), reader, server.protocol)

    def write(self, data: bytes) -> None:
        """Nobody waits for a notification, so those that come close together wake the editor once."""
        self._batch.append(data)
        if NOTIFICATION not in data[:200]:
            self._flush()
        elif len(self._batch) == 1:
            asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)

    def close(self) -> None:
        self._flush()
        self._batches.put(None)
        self._writer.join(1)

    def _flush(self) -> None:
        if self._batch:
            self._batches.put(b"".join(self._batch))
            self._batch.clear()

    def _write_all(self) -> None:
        with suppress(OSError):
            while (batch := self._batches.get()) is not None:
                self._out.write(batch)
                self._out.flush()
