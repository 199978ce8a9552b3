"""Where the values stand in a text of valid JSON, so that one can change and the rest stay byte for byte."""

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


def items(text: str) -> Iterator[slice]:
    """Those of an array; or the keys and values of an object, in turn."""
    at = len(text) - len(text.lstrip()) + 1
    while (gap := _BETWEEN.match(text, at)) and text[gap.end()] not in "]}":
        _, at = _DECODER.raw_decode(text, gap.end())
        yield slice(gap.end(), at)


def member(text: str, key: str) -> slice:
    spans = list(items(text))
    return {json.loads(text[name]): value for name, value in zip(spans[::2], spans[1::2], strict=True)}[key]


def with_items(array: str, new: list[str], inner: str, outer: str) -> str:
    """The array with other items, spaced as it is. If it is empty, `inner` precedes each item and `outer` its end."""
    spans = list(items(array))
    if not new:
        return "[]"
    if spans:
        inner, outer = array[1 : spans[0].start], array[spans[-1].stop : -1]
    comma = array[spans[0].stop : spans[1].start] if len(spans) > 1 else f",{inner}"
    return f"[{inner}{comma.join(new)}{outer}]"
