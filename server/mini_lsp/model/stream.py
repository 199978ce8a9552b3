"""Assembles a reply from its events, in linear time, into blocks that are safe to send back (invariant 7)."""

import json
import re
import secrets
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from mini_lsp.base import events
from mini_lsp.base.messages import THINKING, Block, Json, ToolUse, Usage, encode
from mini_lsp.model.catalog import priced
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import one_line

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
MAX_DEPTH = 64
PATH = re.compile(r'path"\s*:\s*"([^"]*)"')
PROGRESS_STEP = 2_000
"""Characters of a call's input."""


@dataclass(frozen=True)
class Reply:
    blocks: list[Block]
    calls: list[ToolUse]
    stop: str
    usage: Usage
    explanation: str = ""
    cleared: int = 0
    """How many of the oldest results the API kept from the model."""

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")


@dataclass(frozen=True)
class Listener:
    emit: events.Emit = lambda event: None
    call: Callable[[ToolUse], None] = lambda call: None
    """Hears of each call as soon as it is whole."""
    restart: Callable[[], None] = lambda: None
    """What was heard so far is void, and the reply begins again."""
    taken: Container[str] = ()
    """The call ids that the conversation has used."""
    spent: Callable[[Usage], None] = lambda usage: None
    """Hears of what each try used, even one that broke off or was cancelled."""


@dataclass
class Assembler:
    listener: Listener
    model: str = ""
    _open: dict[int, tuple[Block, dict[str, list[str]]]] = field(default_factory=dict)
    _blocks: list[Block] = field(default_factory=list)
    _calls: list[ToolUse] = field(default_factory=list)
    _counts: Json = field(default_factory=dict)
    _ending: Json = field(default_factory=dict)
    _cleared: int = 0
    _drafted: int = 0
    """Characters of the input of the call that is streaming."""
    _stopped: bool = False
    _blanks: str = ""
    """The API takes back no blank block, so the text of one goes to the next."""

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._grow(*self._open[event["index"]], event["delta"])
            case "content_block_start":
                self._open[event["index"]] = event["content_block"], {}
                self._drafted = 0
            case "content_block_stop" if event["index"] in self._open:  # some gateways send it twice
                self._close(*self._open.pop(event["index"]))
            case "message_start":
                self._count(event["message"].get("usage"))
                if "claude" not in self.model.lower():  # a deployment may have any name
                    self.model = str(event["message"].get("model"))
            case "message_delta":
                self._ending = event["delta"]
                edits = (event.get("context_management") or {}).get("applied_edits") or ()
                self._cleared += sum(edit.get("cleared_tool_uses") or 0 for edit in edits)
                self._count(event.get("usage"))
            case "message_stop":
                self._stopped = True

    def finish(self) -> Reply | None:
        """None if the stream ended before the reply did."""
        if not (self._stopped and self._ending.get("stop_reason")):
            return None
        for block, parts in self._open.values():
            if block["type"] == "text":  # anything else is worthless unfinished
                self._close(block, parts)
        while self._blocks and self._blocks[-1]["type"] in THINKING:
            self._blocks.pop()
        explanation = (self._ending.get("stop_details") or {}).get("explanation") or ""
        return Reply(self._blocks, self._calls, self._ending["stop_reason"], self.usage, explanation, self._cleared)

    @property
    def usage(self) -> Usage:
        if not self._counts:
            return Usage()
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        for_an_hour = (self._counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        return priced(self.model, Usage(*(self._counts.get(key, 0) for key in keys)), for_an_hour)

    def _count(self, usage: Json | None) -> None:
        self._counts |= {key: value for key, value in (usage or {}).items() if value is not None}

    def _grow(self, block: Block, parts: dict[str, list[str]], delta: Json) -> None:
        if delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        elif (key := DELTAS.get(delta["type"])) and delta[key]:
            parts.setdefault(key, []).append(delta[key])
            if key in ("text", "thinking"):
                self.listener.emit(events.Text(delta[key]) if key == "text" else events.Thinking(delta[key]))
            elif key == "partial_json":
                self._tell_progress(str(block.get("name")), parts[key])

    def _tell_progress(self, tool: str, pieces: list[str]) -> None:
        before, self._drafted = self._drafted, self._drafted + len(pieces[-1])
        if self._drafted // PROGRESS_STEP > before // PROGRESS_STEP:
            path = PATH.search("".join(pieces[:100])[:500])
            title = f"{tool} {path[1]}" if path else tool
            self.listener.emit(events.Draft(tool, f"{one_line(scrub(title), 200)}: {self._drafted // 1000} kB so far"))

    def _close(self, block: Block, parts: dict[str, list[str]]) -> None:
        raw, fault = "".join(parts.pop("partial_json", ())), ""
        block |= {key: (block.get(key) or "") + "".join(pieces) for key, pieces in parts.items()}
        if raw:
            block["input"], fault = _parse(raw)
        if block["type"] == "tool_use":
            self._take_call(block, fault)
        if block["type"] == "text":
            block["text"] = self._blanks + scrub(block["text"])
            self._blanks = "" if block["text"].strip() else block["text"]
        if block.get("text", "x").strip() and (block["type"] != "thinking" or block.get("signature")):
            self._blocks.append(block)

    def _take_call(self, block: Block, fault: str) -> None:
        """Servers other than Anthropic's send ids, names and inputs that no later request could carry."""
        name, given = str(block.get("name")), str(block.get("id"))
        if not NAME.fullmatch(given) or given in self.listener.taken or any(call.id == given for call in self._calls):
            block["id"] = "call_" + secrets.token_hex(8)
        block["name"] = name if NAME.fullmatch(name) else "unknown"
        block["input"] = block["input"] if isinstance(block.get("input"), dict) else {}
        self._calls.append(ToolUse(str(block["id"]), name, block["input"], fault))
        self.listener.call(self._calls[-1])


def _parse(raw: str) -> tuple[Json, str]:
    try:
        value = json.loads(raw)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999; the API does not
    except (ValueError, RecursionError) as error:
        return {}, f"The input is not valid JSON ({error})."
    if not isinstance(value, dict) or _deeper(value, MAX_DEPTH):
        return {}, f"The input must be a JSON object, at most {MAX_DEPTH} levels deep."
    return json.loads(encode(value)) if "\\ud" in raw.lower() else value, ""


def _deeper(value: object, levels: int) -> bool:
    if levels < 0:
        return True
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and any(_deeper(item, levels - 1) for item in value)
