"""What the real Messages API demands of a request."""

import hashlib
import itertools
import re

from tests.rig.billing import Cache, canonical, lifetime, listed, pruned, sequence, size

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
LONGEST_REPLY = 128_000
LARGEST_REQUEST = 32_000_000
MOST_MEDIA = 100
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


def require(condition, message):
    if not condition:
        raise Refused(message)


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
    lifetimes = [lifetime(block) for block in blocks if "cache_control" in block]
    require(lifetimes == sorted(lifetimes), "a ttl of 1h must not come after one of 5m")
    require(body.get("max_tokens", 1) <= LONGEST_REPLY, "max_tokens is above the model's limit")
    media = [inner for block in blocks for inner in listed(block.get("content") or []) if "source" in inner]
    require(len(media) <= MOST_MEDIA, "too many images")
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
        self.cache = Cache()
        self.count = 0

    def admit(self, body, headers):
        """The request's usage, a signature that binds thinking to it, and what was pruned."""
        check_shape(body, headers)
        check_pairs(body["messages"])
        # Thinking may be dropped for good, so a signature covers all else that came before its message.
        bound, before_reply = hashlib.sha1(), None
        for role, block in sequence(body):
            before_reply = (before_reply or bound.hexdigest()) if role == "assistant" else None
            if block.get("type") == "thinking":
                require(block.get("signature"), "thinking.signature: Field required")
                require(block["signature"][8:] == before_reply, "thinking is bound to a different conversation")
            elif block.get("type") != "redacted_thinking":
                bound.update(canonical(role, block))
        seen, edits = pruned(body)
        if self.limit and size(seen) > self.limit:
            raise Refused(f"prompt is too long: {size(seen)} tokens > {self.limit} maximum", expected=True)
        self.count += 1
        return self.cache.usage(seen), f"{self.count:08}{bound.hexdigest()}", edits
