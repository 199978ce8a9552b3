"""What is said to and by the model, in the Messages API's own form."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]
Block = Json
"""A content block stays as it came, since the API wants even the kinds that we do not know back unchanged."""

THINKING = ("thinking", "redacted_thinking")
MEDIA = ("image", "document")
MEDIA_TOKENS = 1600
MINUTES, HOUR = 300, 3600
"""The two lifetimes of the API's cache, in seconds."""


def encode(value: object) -> bytes:
    """Compact JSON. A lone surrogate, as from a file name that is not UTF-8, becomes `?`: the API refuses them."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def estimate(text: str | bytes) -> int:
    """Tokens, roughly. The API's own count replaces it wherever there is one."""
    return len(text) // 4


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def block_text(block: Block) -> str:
    """A block as a person would read it."""
    match block:
        case {"type": "text", "text": str(text)} | {"type": "thinking", "thinking": str(text)}:
            return text
        case {"type": "tool_use"}:
            return f"{block['name']} {encode(block['input']).decode()}"
        case {"type": "tool_result", "content": content}:
            return content if isinstance(content, str) else "\n".join(map(block_text, content))
    return f"[{block['type']}]"


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    content: tuple[Block, ...]

    @cached_property
    def wire(self) -> bytes:
        """Serialised once, however many requests carry it."""
        return encode({"role": self.role, "content": self.content})

    @cached_property
    def tokens(self) -> int:
        return _tokens(self.wire, self.media)

    @cached_property
    def media(self) -> list[int]:
        """The bytes of each image and document."""
        return [size for block in self.content for size in _media(block)]

    @cached_property
    def results(self) -> list[int]:
        """The tokens of each call's result."""
        results = (block for block in self.content if block["type"] == "tool_result")
        return [_tokens(encode(block["content"]), _media(block)) for block in results]


def _media(block: Block) -> list[int]:
    inner = block["content"] if block["type"] == "tool_result" and isinstance(block["content"], list) else ()
    return [len(each["source"].get("data", "")) for each in inner if each["type"] in MEDIA]


def _tokens(wire: bytes, media: list[int]) -> int:
    return estimate(wire) + sum(MEDIA_TOKENS - size // 4 for size in media)


@dataclass(frozen=True)
class Prefix:
    """The system prompt and the tools: frozen when a conversation starts."""

    system: tuple[tuple[str, str], ...] = ()
    """Each part's source and text."""
    tools: tuple[Json, ...] = ()

    @cached_property
    def text(self) -> str:
        return "\n\n".join(text for _, text in self.system)

    @cached_property
    def tools_wire(self) -> bytes:
        return encode(self.tools)

    @cached_property
    def tokens(self) -> int:
        return estimate(self.tools_wire) + estimate(encode(self.text))


@dataclass(frozen=True)
class Prompt:
    """All that the model sees in one request."""

    prefix: Prefix
    messages: list[Message]
    pruned: int = 0
    """How many of the oldest results the API is to clear."""
    cache_seconds: int | None = None
    """None for a request that no other will extend."""


@dataclass(frozen=True)
class ToolUse:
    """A call as the model wrote it."""

    id: str
    name: str
    input: Json
    fault: str = ""
    """Why the input could not be read, if so."""


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            sum(costs) if costs else None,
        )

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def __str__(self) -> str:
        cost = "" if self.cost is None else f", ${self.cost:.2f}"
        return f"{self.prompt:,} tokens in ({self.cache_read:,} cached), {self.output:,} out{cost}"
