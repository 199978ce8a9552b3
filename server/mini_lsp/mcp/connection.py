"""All that touches the `mcp` package. Importing this takes a second, so it is done in a thread."""

import asyncio
import base64
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import IO, TextIO, cast

import httpx2
from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.images import image_block
from mini_lsp.base.messages import Block, Json, encode
from mini_lsp.base.storage import Warn
from mini_lsp.settings import McpServer
from mini_lsp.text.display import shorten, visible
from mini_lsp.tools import Output

MAX_TOOLS = 500
MAX_IMAGES = 8
DESCRIPTION_LIMIT = 4_000
SCHEMA_LIMIT = 30_000
MESSAGE_LIMIT = 32 * 1024 * 1024
_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
# The package ends a server only on a clean exit, and leaves that server's children. This watcher covers the rest.
_WATCHED = '(while kill -0 $PPID && kill -0 $$; do sleep 1; done; kill -s KILL -- -$$) >/dev/null 2>&1 & exec "$@"'


class McpConnection:
    """One connection to a server."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.lost = asyncio.Event()

    async def definitions(self, warn: Warn) -> dict[str, tuple[str, Json]]:
        """Each tool's description and schema, by the server's name for it."""
        tools: dict[str, types.Tool] = {}
        cursors: list[str | None] = [None]
        while self._client.server_capabilities.tools is not None and len(tools) <= MAX_TOOLS:
            page = await self._client.list_tools(cursor=cursors[-1])
            tools |= {tool.name: tool for tool in page.tools}
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        if len(tools) > MAX_TOOLS:
            warn(f"has more than {MAX_TOOLS} tools; the model gets the first {MAX_TOOLS}.")
        return await asyncio.to_thread(lambda: {name: _definition(tools[name]) for name in list(tools)[:MAX_TOOLS]})

    async def call(self, name: str, arguments: Json, show: Callable[[str], None]) -> Output:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            if message:
                show(f"{message}\n")

        try:
            result = await self._client.call_tool(name, json.loads(encode(arguments)), progress_callback=progress)
        except ConnectionClosedError, SessionNotFoundError:
            self.lost.set()
            raise MiniError("went away. The call may have taken effect; the next one reconnects.") from None
        except (MCPError, RuntimeError, ValueError) as error:
            raise MiniError(f"failed: {shorten(str(error), DESCRIPTION_LIMIT)}") from None
        return await asyncio.to_thread(_output, result)


@asynccontextmanager
async def connect(server: McpServer, root: Path) -> AsyncIterator[McpConnection]:
    """Enter and leave it in one task. Any failure is a `MiniError` that ends with the server's last words."""
    status = ""

    async def note(response: httpx2.Response) -> None:  # the package's errors leave out the status
        nonlocal status
        if response.request.method == "POST":
            status = f" (HTTP {response.status_code} {response.reason_phrase})" if response.is_error else ""

    with tempfile.TemporaryFile("a+b") as log:
        try:
            async with AsyncExitStack() as stack:
                if server.type == "stdio":
                    watcher = ["/bin/sh", "-c", _WATCHED, "sh"] if os.name == "posix" else []
                    argv = [*watcher, os.path.expanduser(server.command or ""), *server.args]
                    parameters = StdioServerParameters(command=argv[0], args=argv[1:], env=server.env, cwd=root)
                    transport = stdio_client(parameters, cast(TextIO, log))
                else:
                    http = await asyncio.to_thread(httpx2.AsyncClient, headers=server.headers, timeout=None)
                    http.event_hooks = {"response": [note]}
                    await stack.enter_async_context(http)
                    transport = streamable_http_client(
                        server.url or "", http_client=http, max_sse_event_size=MESSAGE_LIMIT
                    )
                # A call that took effect must not look failed because its result strays from the output schema.
                yield McpConnection(await stack.enter_async_context(Client(transport, validate_tool_results=False)))
        except Exception as error:
            raise MiniError(f"{_cause(error)}{status}. {_last_words(log)}".strip()) from error


def _cause(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, httpx2.LocalProtocolError):  # its text would show the header, token and all
        return "A header has a character that HTTP does not allow"
    return " ".join(str(error).split())[:300].removesuffix(".") or type(error).__name__


def _last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 500))
    words = " ".join(log.read().decode(errors="replace").split())
    return f"It last wrote: {visible(words)}" if words else ""


def _definition(tool: types.Tool) -> tuple[str, Json]:
    description = shorten(tool.description or tool.title or tool.name, DESCRIPTION_LIMIT)
    schema = {"type": "object", "properties": {}} | {k: v for k, v in tool.input_schema.items() if k != "$schema"}
    if _acceptable(schema):
        return description, schema
    # One refused schema would fail every request. As prose it still guides the model, and the server checks the call.
    prose = shorten(encode(schema).decode(), SCHEMA_LIMIT)
    return f"{description}\n\nIts arguments follow this JSON Schema: {prose}", {"type": "object", "properties": {}}


def _acceptable(schema: Json) -> bool:
    """To the Messages API."""
    try:
        if len(json.dumps(schema, allow_nan=False)) > SCHEMA_LIMIT:
            return False
        Draft202012Validator.check_schema(schema)
    except Exception:
        return False
    plain = schema["type"] == "object" and schema.keys().isdisjoint({"anyOf", "oneOf", "allOf"})
    return plain and all(map(_PROPERTY.fullmatch, schema["properties"]))


def _output(result: types.CallToolResult) -> Output:
    texts: list[str] = []
    images: list[Block] = []
    for part in result.content:
        match part.resource if isinstance(part, types.EmbeddedResource) else part:
            case types.TextContent(text=text):
                texts.append(text)
            case types.TextResourceContents(uri=uri, text=text):
                texts.append(f"{uri}:\n{text}")
            case types.ResourceLink(uri=uri, name=name):
                texts.append(f"[A link to {name}: {uri}]")
            case types.ImageContent(data=data) | types.BlobResourceContents(blob=data):
                try:
                    if result.is_error or len(images) == MAX_IMAGES:
                        raise MiniError(f"a result holds up to {MAX_IMAGES} images, and an error none.")
                    images.append(image_block(base64.b64decode(data)))
                except (MiniError, ValueError) as cause:
                    texts.append(f"[Left out binary content: {cause}]")
            case _:
                texts.append(f"[Left out content of the type {part.type}.]")
    if result.structured_content is not None and not any(part.type == "text" for part in result.content):
        texts.append(encode(result.structured_content).decode())
    text = "\n".join(texts)
    return Output(text if text.strip() else "The result has no text.", not result.is_error, tuple(images))
