"""An MCP server on streamable HTTP, by the official package. It prints its loopback port."""

import socket

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("over_http")


@server.tool()
async def whoami(context: Context) -> str:
    """The request's authorization header."""
    await context.report_progress(1, 2, "halfway")
    return context.request_context.request.headers["authorization"]


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
