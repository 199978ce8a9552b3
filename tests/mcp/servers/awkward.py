"""An MCP server on stdio, written by hand so that it can misbehave. It speaks the 2025 protocol, two tools a page.

Its arguments name more tools to list. With GATE set, it says nothing until that file exists. It notes its process id
in `pids`, and what it is sent in `heard`.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SCHEMAS = {
    "echo": {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"text": {"type": "string"}}},
    "union": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "old": {"properties": {"a": {"type": "string", "required": True}}},
    "key": {"properties": {"filter[name]": {"type": "string"}}},
}
NAMES = [*SCHEMAS, "environment", "picture", "flood", "fail", "silent", "hang", "crash", "spawn", *sys.argv[1:]]


def note(file, text):
    with open(file, "a") as notes:
        print(text, file=notes)


def text(value):
    return {"type": "text", "text": value}


def image(data):
    return {"type": "image", "mimeType": "image/jpeg", "data": data}


def call(name, arguments):
    match name:
        case "environment":
            return {"content": [text(json.dumps({**os.environ, "argv": sys.argv[1:]}))]}
        case "picture":
            return {"content": [image(PNG), image("bm8gaW1hZ2U="), {"type": "audio", "mimeType": "a/b", "data": ""}]}
        case "flood":
            return {"content": [text("first " + "x" * 5_000_000 + " last")]}
        case "fail":
            return {"content": [text("No such row"), image(PNG)], "isError": True}
        case "silent":
            return {"content": [text("")]}
        case "hang":
            return None
        case "crash":
            sys.exit("Out of cheese")
        case "spawn":
            note("pids", subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).pid)
    return {"content": [text(f"{name} got {json.dumps(arguments)}")]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "awkward", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        at = int(params.get("cursor", 0))
        page = [
            {"name": name, "inputSchema": {"type": "object", **SCHEMAS.get(name, {})}} for name in NAMES[at : at + 2]
        ]
        return {"result": {"tools": page, **({"nextCursor": str(at + 2)} if NAMES[at + 2 :] else {})}}
    if method == "tools/call":
        return (result := call(params["name"], params.get("arguments"))) and {"result": result}
    return {"error": {"code": -32601, "message": "Method not found"}}


note("pids", os.getpid())
while not Path(os.environ.get("GATE", ".")).exists():
    time.sleep(0.02)
print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    note("heard", line.strip())
    message = json.loads(line)
    if "id" in message and (reply := answer(message["method"], message.get("params") or {})):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
