"""The one shim: what pygls lacks, added through its public methods. Each part says what pygls would do without it."""

import json
import logging
from collections.abc import Callable, Generator
from typing import Any, Literal

import attrs
from lsprotocol import types
from pygls import exceptions
from pygls.protocol import (
    LanguageServerProtocol,
    lsp_method,
)

from mini_lsp.base.messages import Json
from mini_lsp.lsp.stdio import Stdio

logger = logging.getLogger(__name__)

CARRY_TEXT = (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE)


class Protocol(LanguageServerProtocol):
    stage: Literal["starting", "running", "shut down"] = "starting"
    on_unreadable_text: Callable[[str], None]
    """Gets the URI of a document whose text or change could not be parsed."""

    # pygls's document store breaks lines at form feeds, takes 9 ms a key in 50,000 lines, and leaves a future behind
    # for each notification. Where pygls has no handler of its own, it calls the server's directly.
    lsp_text_document__did_open = None  # type: ignore[assignment]
    lsp_text_document__did_change = None  # type: ignore[assignment]
    lsp_text_document__did_close = None  # type: ignore[assignment]
    # pygls would exit at once, and leave a task's processes running.
    lsp_exit = None  # type: ignore[assignment]

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        """pygls would claim that the server follows changes of the workspace folders."""
        result = yield from super().lsp_initialize(params)
        result.capabilities.workspace = None
        self.stage = "running"
        return result

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        """pygls would run a cancelled command to its end, and keep every result for ever."""
        if params.command not in self.fm.commands:
            raise exceptions.JsonRpcInvalidParams(f"There is no command {params.command}.")
        return await self.fm.commands[params.command](*(params.arguments or ()))

    def notify(self, method: str, params: Any = None) -> None:
        """pygls would wake the editor for each word of a streamed answer, and take twice as long to send it."""
        assert isinstance(self.writer, Stdio)
        self.writer.is_batching = True
        try:
            if method.startswith("mini/"):
                self._write({"method": method, "params": params})
            else:
                super().notify(method, params)
        finally:
            self.writer.is_batching = False

    def structure_message(self, data: Json) -> Json:
        """pygls calls this for each nested object, and would take any with a `jsonrpc` key for a message."""
        return data

    def handle_message(self, message: Any) -> None:
        if "method" not in message:
            self._receive_response(message)
        elif "id" in message:
            self._receive_request(message)
        elif self.stage != "starting" or message["method"] == types.EXIT:
            self._receive_notification(message)

    def _receive_notification(self, message: Json) -> None:
        """pygls would show an error for an odd one that nothing here uses, and forget one that it cannot parse."""
        if message["method"] not in self.fm.features and message["method"] != types.CANCEL_REQUEST:
            return
        try:
            notification = self._parse({"params": None, **message})
        except exceptions.JsonRpcException:
            match message:
                case {"method": method, "params": {"textDocument": {"uri": str(uri)}}} if method in CARRY_TEXT:
                    return self.on_unreadable_text(uri)
            raise
        super().handle_message(notification)

    def _receive_request(self, message: Json) -> None:
        """pygls would run one that is too early, and not answer one that is too late or that it cannot parse."""
        match message:
            case {"method": types.TEXT_DOCUMENT_CODE_ACTION, "params": dict(params)}:
                context = params["context"] if isinstance(params.get("context"), dict) else {}
                params["context"] = {**context, "diagnostics": context.get("diagnostics") or []}
        try:
            self._check_stage(message["method"])
            request = self._parse({"params": None, **message})
        except exceptions.JsonRpcException as error:
            logger.warning("Refused a request: %s", error.message)
            self._write({"id": message["id"], "error": {"code": error.code, "message": error.message}})
            return
        if message["method"] == types.SHUTDOWN:
            self.stage = "shut down"
        super().handle_message(request)

    def _receive_response(self, message: Json) -> None:
        """pygls would go on waiting for an answer that it cannot parse, or that leaves out a null result."""
        outcome = {"error": message["error"]} if message.get("error") else {"result": message.get("result")}
        try:
            response = self._parse({"jsonrpc": self.VERSION, "id": message["id"], **outcome})
        except exceptions.JsonRpcException as error:
            response = types.ResponseErrorMessage(id=message["id"], error=error.to_response_error())
        super().handle_message(response)

    def _check_stage(self, method: str) -> None:
        if self.stage == "starting" and method != types.INITIALIZE:
            raise exceptions.JsonRpcServerNotInitialized(f"{method} came before initialize.")
        if self.stage == "running" and method == types.INITIALIZE:
            raise exceptions.JsonRpcInvalidRequest("initialize came twice.")
        if self.stage == "shut down":
            raise exceptions.JsonRpcInvalidRequest(f"{method} came after shutdown.")

    def _parse(self, message: Json) -> Any:
        try:
            # lsprotocol would refuse a whole message for one number out of range, such as a diagnostic at column -1.
            with attrs.validators.disabled():
                return super().structure_message(message)
        except exceptions.JsonRpcException:
            name = message.get("method", "The answer")
            raise exceptions.JsonRpcInvalidParams(f"{name} does not have the form that LSP gives it.") from None

    def _write(self, message: Json) -> None:
        """pygls has no public way to send ready JSON, or to answer from outside a handler."""
        assert self.writer
        body = json.dumps({"jsonrpc": self.VERSION, **message}).encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
