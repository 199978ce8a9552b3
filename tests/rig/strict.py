"""What the real Messages API demands of a request, and how its cache bills one. Tokens are bytes / 4."""

import hashlib
import itertools
import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
FIELDS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "stream",
    "thinking",
    "output_config",
    "context_management",
}


class Refused(Exception):
    def __init__(self, message, expected=False):
        super().__init__(message)
        self.expected = expected


def dumps(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def require(condition, message):
    if not condition:
        raise Refused(message)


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
    return (role + dumps({key: value for key, value in block.items() if key != "cache_control"})).encode()


def extends(earlier, later):
    """Whether a request begins with the whole of another, cache marks aside."""
    old, new = ([canonical(*item) for item in sequence(body)] for body in (earlier, later))
    return new[: len(old)] == old


def check_shape(body, headers):
    require(set(body) <= FIELDS, f"{set(body) - FIELDS}: Extra inputs are not permitted")
    require(
        "context_management" not in body or "context-management-2025-06-27" in headers.get("anthropic-beta", ""),
        "context_management: Extra inputs are not permitted",
    )
    require(body["messages"] and body["messages"][0]["role"] == "user", "the first message must use the user role")
    require(all(message["content"] for message in body["messages"]), "all messages must have non-empty content")
    names = [tool["name"] for tool in body.get("tools", [])]
    require(len(set(names)) == len(names) and all(map(NAME.fullmatch, names)), "tool names must be unique and valid")
    blocks = [block for _, block in sequence(body)]
    require(sum("cache_control" in block for block in blocks) <= 4, "at most 4 blocks may have cache_control")
    for block in blocks:
        if block.get("type") == "tool_use":
            require(NAME.fullmatch(block["id"]) and block["name"], "tool_use needs a valid id and a name")
            require(isinstance(block["input"], dict), "tool_use.input must be a dictionary")
        require(block.get("content") or not block.get("is_error"), "content cannot be empty if is_error is true")
        require("thinking" not in block.get("type", "") or "cache_control" not in block, "thinking cannot be marked")
        for inner in [block, *listed(block.get("content") or [])]:
            require(inner.get("type") != "text" or inner["text"].strip(), "text content blocks must be non-empty")
    ids = [block["id"] for block in blocks if block.get("type") == "tool_use"]
    require(len(set(ids)) == len(ids), "tool_use ids must be unique")


def check_pairs(messages):
    calls = []
    for role, group in itertools.groupby(messages, key=lambda message: message["role"]):
        blocks = [block for message in group for block in listed(message["content"])]
        answers = [block.get("tool_use_id") for block in blocks[: len(calls)]]
        require(set(answers) == set(calls), f"tool_use ids without tool_result blocks immediately after: {calls}")
        require(all(block["type"] != "tool_result" for block in blocks[len(calls) :]), "unexpected tool_result")
        require(role == "user" or "thinking" not in blocks[-1]["type"], "an assistant message cannot end in thinking")
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    require(not calls, f"tool_use ids without tool_result blocks immediately after: {calls}")


class Rules:
    def __init__(self):
        self.limit = None
        """Requests of more tokens are too long."""
        self.cache = set()
        self.count = 0

    def admit(self, body, headers):
        """The request's usage, and a signature that binds thinking to it."""
        check_shape(body, headers)
        check_pairs(body["messages"])
        # Thinking may be dropped for good, so a signature covers all else that came before its message.
        bound, before_reply, size = hashlib.sha1(), None, 0
        for role, block in sequence(body):
            before_reply = (before_reply or bound.hexdigest()) if role == "assistant" else None
            size += len(text := canonical(role, block))
            if block.get("type") == "thinking":
                require(block.get("signature"), "thinking.signature: Field required")
                require(block["signature"][8:] == before_reply, "thinking is bound to a different conversation")
            elif block.get("type") != "redacted_thinking":
                bound.update(text)
        if self.limit and size // 4 > self.limit:
            raise Refused(f"prompt is too long: {size // 4} tokens > {self.limit} maximum", expected=True)
        self.count += 1
        return self.account(body), f"{self.count:08}{bound.hexdigest()}"

    def account(self, body):
        """A mark writes the cache, and reads what was written at most 20 blocks before it."""
        cached, size, prefixes, marks = hashlib.sha1(body["model"].encode()), 0, [], []
        for role, block in sequence(body):
            cached.update(text := canonical(role, block))
            size += len(text)
            marks += [len(prefixes)] * ("cache_control" in block and size // 4 >= 512)
            prefixes.append((cached.digest(), size // 4))
        hits = [tokens for at in marks for key, tokens in prefixes[max(0, at - 20) : at + 1] if key in self.cache]
        self.cache.update(prefixes[at][0] for at in marks)
        read, covered = max(hits, default=0), max((prefixes[at][1] for at in marks), default=0)
        return {
            "input_tokens": prefixes[-1][1] - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
            "output_tokens": 1,
        }
