"""An MCP server with the 100 tools of scenarios.py, on stdio."""

import json
import sys

from scenarios import tool_definitions

for line in sys.stdin:
    message = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        },
        "tools/list": {"tools": list(tool_definitions())},
        "tools/call": {"content": [{"type": "text", "text": "Item 42 of the tracker. " * 40}]},
    }
    if message.get("method") in results:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}), flush=True)
    elif "id" in message:
        error = {"code": -32601, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}), flush=True)
