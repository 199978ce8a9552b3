"""A script in the model's place, served as the Messages API on loopback."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mini_lsp.base.messages import Json, block_text

TEST = f"{'python' if os.name == 'nt' else 'python3'} -m unittest"
FIX = {"old_string": "subtotal - discount_percent", "new_string": "subtotal * (1 - discount_percent / 100)"}
STEPS: list[tuple[str, str, Json]] = [
    ("First, how does it fail?", "bash", {"command": TEST}),
    ("Where is the discount applied?", "grep", {"pattern": "discount_percent"}),
    ("I will read that file.", "read", {"path": "shop.py"}),
    ("It subtracts the percentage as if it were an amount.", "edit", {"path": "shop.py", "edits": [FIX]}),
    ("Now the tests again.", "bash", {"command": TEST}),
]


def serve() -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _reply(messages: list[Json]) -> tuple[str, Json | None]:
    if (step := len(messages) // 2) < len(STEPS):
        text, tool, arguments = STEPS[step]
        return text, {"type": "tool_use", "id": f"call_{step}", "name": tool, "input": arguments}
    if (result := messages[-1]["content"][0]).get("is_error"):
        return f"The tests still fail:\n{block_text(result)}", None
    return "Fixed `total` in shop.py: the discount is now a percentage. The tests pass.", None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        text, call = _reply(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"])
        events: list[Json] = [
            {"type": "message_start", "message": {}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
        ]
        if call:
            events += [{"type": "content_block_start", "index": 1, "content_block": call}]
            events += [{"type": "content_block_stop", "index": 1}]
        events += [
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}},
            {"type": "message_stop"},
        ]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
