"""An MCP server with one tool. It needs `pip install mcp`."""

from datetime import date

from mcp.server import MCPServer

server = MCPServer("calendar")


@server.tool()
def days_between(start: date, end: date) -> int:
    """The number of days from one date to another."""
    return (end - start).days


if __name__ == "__main__":
    server.run()
