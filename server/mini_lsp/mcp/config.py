"""What the user wrote about an MCP server, in .mcp.json or the settings, made ready to start."""

import json
import os
import re

from pydantic import ValidationError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import Warn
from mini_lsp.policy.credentials import scrub
from mini_lsp.settings import McpServer
from mini_lsp.text.decoding import decode

FILE = ".mcp.json"
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_HARMLESS = {"$schema", "description", "alwaysLoad", "disabled"}


def parse(data: bytes, warn: Warn) -> dict[str, McpServer]:
    """The servers of a trusted .mcp.json. A broken entry is reported, and costs no other."""
    try:
        document = json.loads(decode(data, "it").text.strip() or "{}")
    except (MiniError, ValueError, RecursionError) as error:
        warn(f"Skipped {FILE}, which is not valid JSON: {error}")
        return {}
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        if document != {}:
            warn(f"Skipped {FILE}: it has no `mcpServers` object.")
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            if server := _entry(name, entry, warn):
                servers[name] = server
        except MiniError as cause:
            warn(f"Skipped `{name}` in {FILE}: {cause}")
    return servers


def _entry(name: str, entry: object, warn: Warn) -> McpServer | None:
    if not isinstance(entry, dict):
        raise MiniError("it is not an object.")
    if entry.get("disabled") is True:
        return None
    known = {key: value for key, value in entry.items() if key in McpServer.model_fields and value is not None}
    try:
        server = McpServer.model_validate(known)
    except ValidationError as error:  # whose own text would show the values, and so any token
        raise MiniError(" ".join(f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}." for e in error.errors())) from None
    _check(server)
    if server.timeout >= 1000:  # Claude Code counts it in milliseconds, and other agents in seconds
        server = server.model_copy(update={"timeout": server.timeout / 1000})
    if ignored := sorted(entry.keys() - McpServer.model_fields.keys() - _HARMLESS):
        warn(f"`{name}` in {FILE} has keys that mini does not use: {', '.join(ignored)}.")
    return server


def _check(server: McpServer) -> None:
    if server.type != "stdio" and not server.url:
        raise MiniError("it has no `url`.")
    if server.type == "stdio" and not server.command:
        raise MiniError("a server with a `url` needs the `type` `http`." if server.url else "it has no `command`.")


def expand(name: str, server: McpServer, warn: Warn) -> McpServer:
    """With `${VAR}` and `${VAR:-default}` filled in, from an environment less mini's own credentials."""
    _check(server)

    def value(match: re.Match[str]) -> str:
        variable, default = match.groups()
        found = os.environ.get(variable)
        if variable.upper().startswith("ANTHROPIC_") or (found and scrub(found) != found):
            warn(f"The MCP server `{name}` does not get ${{{variable}}}: mini keeps its own credentials to itself.")
            found = None
        elif found is None and default is None:
            warn(f"The MCP server `{name}` uses ${{{variable}}}, which is not set.")
        if default is not None:
            return str(found or default)
        return match[0] if found is None else found

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    filled = {
        "command": fill(server.command or ""),
        "args": [fill(argument) for argument in server.args],
        "env": {key: fill(text) for key, text in server.env.items()},
        "url": fill(server.url or ""),
        "headers": {key: fill(text) for key, text in server.headers.items()},
    }
    return server.model_copy(update=filled)
