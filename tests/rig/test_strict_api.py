"""The fake API must refuse what the real one does, or the other tests prove nothing."""

import pytest

from tests.rig.billing import Cache
from tests.rig.strict import Refused, Rules

MARK = {"cache_control": {"type": "ephemeral"}}
CALL = {"type": "tool_use", "id": "a", "name": "read", "input": {}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def body(*contents, system="Rules"):
    return {
        "model": "m",
        "system": system,
        "messages": [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)],
    }


@pytest.mark.parametrize(
    ("request_body", "reason"),
    [
        (body("Hi", [CALL], "No result"), "without tool_result"),
        (body([{"type": "tool_result", "tool_use_id": "a"}]), "unexpected tool_result"),
        (body([text(" ")]), "non-empty"),
        (body([text("x", **MARK)] * 5), "at most 4"),
        (body([text("x", **MARK), text("y", cache_control={"type": "ephemeral", "ttl": "1h"})]), "must not come after"),
    ],
)
def test_an_invalid_request_is_refused(request_body, reason):
    with pytest.raises(Refused, match=reason):
        Rules().admit(request_body, {})


def test_thinking_is_bound_to_its_prefix():
    rules = Rules()
    reply = [{"type": "thinking", "thinking": "", "signature": rules.admit(body("Hi"), {})[1]}, text("Hello")]
    rules.admit(body("Hi", reply, "More"), {})
    with pytest.raises(Refused, match="different conversation"):
        rules.admit(body("Hi", reply, "More", system="Other rules"), {})


def test_the_cache_is_written_and_then_read():
    rules, long = Rules(), "x" * 8000
    first, *_ = rules.admit(body([text(long, **MARK)]), {})
    second, *_ = rules.admit(body([text(long)], "Yes", [text("More", **MARK)]), {})
    assert second["cache_read_input_tokens"] == first["cache_creation_input_tokens"] > 2000


def test_an_entry_expires_unless_a_read_renews_it():
    cache, request = Cache(), body([text("x" * 8000, **MARK)])
    hits = []
    for cache.now in (0, 200, 400, 701):
        hits.append(cache.usage(request)["cache_read_input_tokens"] > 0)
    assert hits == [False, True, True, False]
