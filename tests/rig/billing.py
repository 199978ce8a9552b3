"""How the real Messages API prunes a request and bills it through its cache. Tokens are bytes / 4."""

import hashlib
import json

LIFETIMES = {"5m": 300, "1h": 3600}
WRITE_PRICES = {"5m": 1.25, "1h": 2}
READ_PRICE = 0.05
"""Of Opus 5.5, the default model, in units of one uncached token."""
SMALLEST, LOOKBACK = 512, 20
CLEARED = "[This result was cleared.]"


def dumps(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def sequence(body):
    """(role, block) in the order that the model sees them."""
    return [
        *(("tools", tool) for tool in body.get("tools", [])),
        *(("system", block) for block in listed(body.get("system", []))),
        *((message["role"], block) for message in body["messages"] for block in listed(message["content"])),
    ]


def canonical(role, block):
    """An image or a document counts as 1,600 tokens."""
    plain = {key: value for key, value in block.items() if key != "cache_control"}
    if isinstance(block.get("content"), list):
        plain["content"] = [
            hashlib.sha1(dumps(inner).encode()).hexdigest() * 160 if "source" in inner else inner
            for inner in block["content"]
        ]
    return (role + dumps(plain)).encode()


def lifetime(block):
    return block["cache_control"].get("ttl", "5m")


def size(body):
    return sum(len(canonical(*item)) for item in sequence(body)) // 4


def pruned(body):
    """The request as the model sees it, and the `applied_edits`. Nothing is remembered from earlier requests."""
    edits = body.get("context_management", {}).get("edits", [])
    edit = next((edit for edit in edits if edit["type"] == "clear_tool_uses_20250919"), None)
    if edit is None:
        return body, []
    calls = [block["id"] for _, block in sequence(body) if block.get("type") == "tool_use"]
    trigger = edit.get("trigger", {"type": "input_tokens", "value": 100_000})
    old = set(calls[: max(0, len(calls) - edit.get("keep", {"value": 3})["value"])])
    if not old or (len(calls) if trigger["type"] == "tool_uses" else size(body)) <= trigger["value"]:
        return body, []

    def cleared(block):
        return {**block, "content": CLEARED} if block.get("tool_use_id") in old else block

    messages = [{**message, "content": list(map(cleared, listed(message["content"])))} for message in body["messages"]]
    shorter = {**body, "messages": messages}
    saved = size(body) - size(shorter)
    if "clear_at_least" in edit and saved < edit["clear_at_least"]["value"]:
        return body, []
    return shorter, [{"type": edit["type"], "cleared_tool_uses": len(old), "cleared_input_tokens": saved}]


class Cache:
    """A mark writes an entry, and reads one that ends at most 20 blocks before it. A read renews the entry."""

    def __init__(self):
        self.now = 0
        """Seconds."""
        self._entries = {}
        """By a prefix's digest: when it was last used, and its lifetime."""

    def usage(self, body):
        digest, length, prefixes, marks = hashlib.sha1(body["model"].encode()), 0, [], {}
        for role, block in sequence(body):
            digest.update(text := canonical(role, block))
            length += len(text)
            if "cache_control" in block and length // 4 >= SMALLEST:
                marks[len(prefixes)] = lifetime(block)
            prefixes.append((digest.digest(), length // 4))

        self._entries = {
            key: (used, ttl) for key, (used, ttl) in self._entries.items() if self.now < used + LIFETIMES[ttl]
        }
        read = 0
        for at in marks:
            for key, tokens in reversed(prefixes[max(0, at - LOOKBACK) : at + 1]):
                if key in self._entries:
                    self._entries[key] = self.now, self._entries[key][1]
                    read = max(read, tokens)
                    break
        for at, ttl in marks.items():
            self._entries.setdefault(prefixes[at][0], (self.now, ttl))
        for_an_hour = max([read, *(prefixes[at][1] for at, ttl in marks.items() if ttl == "1h")])
        covered = max([read, *(prefixes[at][1] for at in marks)])
        return {
            "input_tokens": prefixes[-1][1] - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
            "cache_creation": {
                "ephemeral_1h_input_tokens": for_an_hour - read,
                "ephemeral_5m_input_tokens": covered - for_an_hour,
            },
            "output_tokens": 1,
        }


def billed(usage):
    """Input, in units of one uncached token."""
    written = usage["cache_creation"]
    writes = sum(price * written[f"ephemeral_{ttl}_input_tokens"] for ttl, price in WRITE_PRICES.items())
    return usage["input_tokens"] + READ_PRICE * usage["cache_read_input_tokens"] + writes
