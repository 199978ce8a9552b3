"""A scripted Messages API on loopback. It refuses what the real one refuses; see strict.py."""

import json
import socket
import struct
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.billing import dumps
from tests.rig.strict import LARGEST_REQUEST, LONGEST_REPLY, Refused, Rules

KEY = "dummy-key-for-the-fake-api"


@dataclass
class Call:
    name: str
    input: object = field(default_factory=dict)
    raw: str | None = None
    """Streamed in place of the input's JSON."""
    id: str | None = None


@dataclass
class Think:
    text: str = ""
    signed: bool = True


class Reply:
    """Items are text, `Call`, `Think`, a whole block (dict), a pause (seconds), or a function to run at that point.

    `cut` ends the stream early: "reset", "eof" or "error". `unclosed` leaves the last block open.
    """

    def __init__(self, *items, stop=None, cut=None, unclosed=False, chunk=None, details=None):
        self.items, self.cut, self.unclosed, self.chunk, self.details = items, cut, unclosed, chunk, details
        self.stop = stop or ("tool_use" if any(isinstance(item, Call) for item in items) else "end_turn")


@dataclass
class Fail:
    status: int
    message: str = "A scripted fault"
    type: str = "api_error"
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})
    code: str | None = None


def read(path, **more):
    return Call("read", {"path": str(path), **more})


def grep(pattern, **more):
    return Call("grep", {"pattern": pattern, **more})


def edit(path, old, new, **more):
    return Call("edit", {"path": str(path), "edits": [{"old_string": old, "new_string": new, **more}]})


def write(path, content):
    return Call("write", {"path": str(path), "content": content})


def bash(command, **more):
    return Call("bash", {"command": command, **more})


class FakeApi(ThreadingHTTPServer):
    """Answers each request with the script's next step, and with "Done." when there is none.

    A step is a `Reply`, a `Fail`, one item of a reply, or a function from the request's body to a step.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.requests, self.headers, self.refused = [], [], [], []
        self.otherwise = "Done."
        self.rules = Rules()
        self.window = 1_000_000
        self.largest_request = LARGEST_REQUEST
        self.closing = threading.Event()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def script(self, *steps):
        self.steps += steps

    def results(self, request=-1):
        """The tool results in a request, oldest first."""
        messages = self.requests[request]["messages"]
        return [block for message in messages for block in message["content"] if block["type"] == "tool_result"]

    def result(self, index=-1):
        """The text of one tool result in the latest request."""
        content = self.results()[index]["content"]
        return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)

    def told(self, request=-1):
        """The text in a request's last message, outside tool results."""
        return "\n".join(
            block["text"] for block in self.requests[request]["messages"][-1]["content"] if "text" in block
        )

    def system(self, request=-1):
        return "".join(block["text"] for block in self.requests[request].get("system", []))

    def everything(self):
        return dumps(self.requests)

    def handle_error(self, request, client_address):
        """A client that hangs up is ordinary here; `Handler.do_POST` records any other error."""

    def respond(self, body, headers):
        """The step for a request, its usage, the signature for its thinking, and what was pruned."""
        with self.lock:
            self.requests.append(body)
            self.headers.append(headers)
            usage, signature, edits = self.rules.admit(body, headers)
            step = self.steps.pop(0) if self.steps else self.otherwise
        while callable(step):
            step = step(body)
        return step if isinstance(step, Reply | Fail) else Reply(step), usage, signature, edits


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        model = self.path.split("?")[0].rpartition("/")[2]
        if not model.startswith("claude-"):
            return self.fail(Fail(404, f"model: {model}", "not_found_error"))
        self.send_json(
            200, {"id": model, "type": "model", "max_input_tokens": self.server.window, "max_tokens": LONGEST_REPLY}
        )

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if len(raw) < int(self.headers["content-length"]):
            return None  # the client was cancelled or killed while it sent
        if len(raw) > self.server.largest_request:
            return self.fail(Fail(413, "Request exceeds the maximum size", "request_too_large"))
        if self.headers.get("authorization") != f"Bearer {KEY}" and self.headers.get("x-api-key") != KEY:
            return self.fail(Fail(401, "invalid x-api-key", "authentication_error"))
        try:
            body = json.loads(raw.decode())
            step, *facts = self.server.respond(body, {k.lower(): v for k, v in self.headers.items()})
        except Exception as error:
            if not (isinstance(error, Refused) and error.expected):
                self.server.refused.append(repr(error))
            return self.fail(Fail(400, str(error), "invalid_request_error"))
        if isinstance(step, Fail):
            return self.fail(step)
        return self.stream(events(step, body, *facts), step.cut)

    def fail(self, fail):
        details = {"details": {"error_code": fail.code}} if fail.code else {}
        error = {"type": fail.type, "message": fail.message, **details}
        self.send_json(fail.status, {"type": "error", "error": error}, fail.headers)

    def send_json(self, status, value, headers=()):
        data = dumps(value).encode()
        lines = {"content-type": "application/json", "content-length": len(data), **dict(headers)}
        head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        self.wfile.write(f"HTTP/1.1 {status} Fake\r\n{head}\r\n".encode() + data)

    def stream(self, parts, cut):
        """All that lies between two pauses goes out in one write."""
        out = [b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\ncontent-type: text/event-stream\r\n\r\n"]
        for part in parts:
            if isinstance(part, bytes):
                out.append(b"%x\r\n%s\r\n" % (len(part), part))
                continue
            self.wfile.write(b"".join(out))
            out = []
            part() if callable(part) else self.server.closing.wait(part)
        self.finish_reply(b"".join(out) + (b"" if cut == "reset" else b"0\r\n\r\n"))
        if cut == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
            self.close_connection = True

    def finish_reply(self, data):
        self.wfile.write(data)


def sse(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def events(reply, body, usage, signature, edits=()):
    message = {"id": "msg_" + signature[:20], "type": "message", "role": "assistant", "model": body["model"]}
    yield sse("message_start", message={**message, "content": [], "stop_reason": None, "usage": usage})
    blocks = sum(isinstance(item, str | dict | Call | Think) for item in reply.items)
    index = 0
    for item in reply.items:
        if callable(item) or isinstance(item, int | float):
            yield item
            continue
        block, deltas = spell(item, f"toolu_{signature[:16]}{index:04}", signature, reply.chunk)
        yield sse("content_block_start", index=index, content_block=block)
        yield from (sse("content_block_delta", index=index, delta=delta) for delta in deltas)
        index += 1
        if not (reply.unclosed and index == blocks):
            yield sse("content_block_stop", index=index - 1)
    if reply.cut == "error":
        yield sse("error", error={"type": "overloaded_error", "message": "Overloaded"})
    elif not reply.cut:
        delta = {"stop_reason": reply.stop, "stop_details": reply.details}
        applied = {"context_management": {"applied_edits": edits}} if edits else {}
        yield sse("message_delta", delta=delta, usage={"output_tokens": 30}, **applied)
        yield sse("message_stop")


def spell(item, call_id, signature, chunk):
    """A block's start, and its deltas."""

    def deltas(kind, key, text):
        size = chunk or len(text) or 1
        return [{"type": kind, key: text[at : at + size]} for at in range(0, len(text), size)]

    match item:
        case str():
            return {"type": "text", "text": ""}, deltas("text_delta", "text", item)
        case Think():
            signed = [{"type": "signature_delta", "signature": signature}] * item.signed
            start = {"type": "thinking", "thinking": "", "signature": ""}
            return start, deltas("thinking_delta", "thinking", item.text) + signed
        case Call():
            start = {"type": "tool_use", "id": item.id or call_id, "name": item.name, "input": {}}
            return start, deltas(
                "input_json_delta", "partial_json", json.dumps(item.input) if item.raw is None else item.raw
            )
    return item, []
