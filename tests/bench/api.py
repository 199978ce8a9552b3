"""The fake API, with a clock, and without its checks: other agents send other fields, and checking takes time."""

import json
import time

from tests.rig.api import FakeApi, Handler, Reply, events
from tests.rig.billing import Cache, billed, listed


class TimedHandler(Handler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        arrived, api = time.perf_counter(), self.server
        if not self.path.split("?")[0].endswith("/messages"):
            return self.send_json(404, {})
        body = json.loads(raw) if api.keep else {"model": "m", "tools": b'"input_schema"' in raw}
        self.main, step = bool(body.get("tools")), "A side request."
        if self.main:
            api.arrivals.append(arrived)
            api.last = raw
            step = api.steps.pop(0) if api.steps else "Done."
        api.requests += [body] * api.keep
        usage = {"input_tokens": len(raw) // 4, "output_tokens": 1}
        parts = events(step if isinstance(step, Reply) else Reply(step), body, usage, f"{len(api.arrivals):016}")
        return self.stream(parts, None)

    def finish_reply(self, data):
        self.server.departures += [time.perf_counter()] * self.main  # before the write, after which the agent may run
        self.wfile.write(data)


class TimedApi(FakeApi):
    def __init__(self, *steps, keep=False):
        super().__init__()
        self.RequestHandlerClass, self.keep = TimedHandler, keep
        self.arrivals, self.departures, self.last = [], [], b""
        self.script(*steps)

    def gaps(self):
        """Milliseconds from the end of each reply to the next request: all that the agent does for a step."""
        return [(arrived - left) * 1000 for left, arrived in zip(self.departures, self.arrivals[1:], strict=False)]

    def billed(self):
        cache = Cache()
        return sum(billed(cache.usage(billable(body))) for body in self.requests)


def billable(body):
    """Less what costs nothing, and with one spelling for what the API takes in two."""

    def plain(block):
        return dict(sorted({**block, **({"content": listed(block["content"])} if "content" in block else {})}.items()))

    system = [block for block in listed(body.get("system", [])) if not block["text"].startswith("x-anthropic-billing")]
    messages = [{**message, "content": list(map(plain, listed(message["content"])))} for message in body["messages"]]
    return {
        **body,
        "tools": [tool for tool in body.get("tools", []) if not tool.get("defer_loading")],
        "system": system,
        "messages": messages,
    }
