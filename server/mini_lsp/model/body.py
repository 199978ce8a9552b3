"""A request's bytes. Only the last message is serialised anew, to carry the cache mark."""

from collections.abc import Container

from mini_lsp.base.messages import THINKING, Json, Message, Prefix, Prompt, encode, text_block
from mini_lsp.settings import Settings

PRUNING_BETA = "context-management-2025-06-27"
EAGER = "eager_input_streaming"


def request_body(prompt: Prompt, settings: Settings, features: Container[str]) -> bytes:
    """`features` are the optional fields to send."""
    fields: Json = {"model": settings.model, "max_tokens": settings.max_tokens, "stream": True}
    if "thinking" in features:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if "output_config" in features:
        fields["output_config"] = {"effort": settings.effort}
    if "context_management" in features:
        fields["context_management"] = {"edits": [_pruning(prompt)]}
    mark = {"cache_control": {"type": "ephemeral", **({"ttl": "1h"} if "ttl" in features else {})}}
    if prompt.prefix.text.strip():
        fields["system"] = [text_block(prompt.prefix.text) | mark]

    last = prompt.messages[-1]
    if prompt.cache_seconds and last.content[-1]["type"] not in THINKING:
        last = Message(last.role, (*last.content[:-1], last.content[-1] | mark))
    pieces = [message.wire for message in prompt.messages]
    pieces[-1] = last.wire + b"]}"
    pieces[0] = b'%s,%s"messages":[%s' % (encode(fields)[:-1], _tools(prompt.prefix, features), pieces[0])
    return b",".join(pieces)


def _pruning(prompt: Prompt) -> Json:
    """The API counts from the newest call. The count grows with each, so that the same ones stay cleared and cached."""
    kept = {"type": "tool_uses", "value": sum(len(message.results) for message in prompt.messages) - prompt.pruned}
    return {"type": "clear_tool_uses_20250919", "trigger": kept, "keep": kept}


def _tools(prefix: Prefix, features: Container[str]) -> bytes:
    if not prefix.tools:
        return b""
    if EAGER in features:
        return b'"tools":%s,' % prefix.tools_wire
    return b'"tools":%s,' % encode([{key: tool[key] for key in tool if key != EAGER} for tool in prefix.tools])
