"""What each model costs and accepts."""

import re
from dataclasses import replace

from mini_lsp.base.messages import Json, Usage
from mini_lsp.settings import Settings

PRICES = {  # dollars a million tokens: input, output, cache read
    "claude-opus-5-5": (4, 20, 0.20),
    "claude-opus-5-6": (4, 20, 0.20),
    "claude-sonnet-5-5": (2, 10, 0.10),
    "claude-sonnet-5-6": (2, 10, 0.10),
    "claude-haiku-5-5": (0.10, 0.50, 0.01),
    "claude-fable-5-2": (8, 40, 0.20),
}
CACHE_WRITE = 1.25
ASSUMED_WINDOW = 200_000
PRUNING_BETA = "context-management-2025-06-27"
PRUNING = {
    "type": "clear_tool_uses_20250919",
    "trigger": {"type": "input_tokens", "value": 120_000},
    "keep": {"type": "tool_uses", "value": 20},
    "clear_at_least": {"type": "input_tokens", "value": 40_000},  # each clearing costs a rewrite of the cache
}


def priced(model: str, usage: Usage) -> Usage:
    if model not in PRICES:
        return usage
    sent, received, cached = PRICES[model]
    cost = sent * (usage.input + CACHE_WRITE * usage.cache_write) + received * usage.output + cached * usage.cache_read
    long_prompt = 5 if "haiku" in model and usage.prompt > 100_000 else 1
    return replace(usage, cost=long_prompt * cost / 1e6)


def options(settings: Settings, *, has_tools: bool) -> Json:
    """The optional fields that this model takes. A model that is not Claude gets none."""
    match = re.search(r"claude-([a-z]+)-(\d+)(?:-(\d{1,2}))?(?!\d)", settings.model)
    if match is None:
        return {}
    family, version = match[1], (int(match[2]), int(match[3] or 0))
    fields: Json = {}
    if version >= (4, 6):
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if settings.effort and version >= ((4, 5) if family == "opus" else (4, 6)):
        fields["output_config"] = {"effort": settings.effort}
    if has_tools:
        fields["context_management"] = {"edits": [PRUNING]}
    return fields
