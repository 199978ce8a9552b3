"""What is pruned and how long the cache lasts, through the fake API's own pruning and billing."""

import json

import pytest

from mini_lsp.base.messages import HOUR, MINUTES, Usage
from mini_lsp.conversation.rhythm import Rhythm
from mini_lsp.model.catalog import priced
from tests.rig.api import Fail, Reply, Think, read, write
from tests.rig.billing import CLEARED, pruned, sequence
from tests.rig.strict import extends


def files(count, lines):
    return {f"f{n}": "".join(f"line {k:05} of file {n:03}\n" for k in range(lines)) for n in range(count)}


def reads(count, first=0):
    return [Reply(Think("Next."), read(f"f{n}")) for n in range(first, first + count)]


def cleared(request):
    return sum(block.get("content") == CLEARED for _, block in sequence(pruned(request)[0]))


def lifetimes(request):
    return {block["cache_control"].get("ttl", "5m") for _, block in sequence(request) if "cache_control" in block}


@pytest.fixture
def pause(start, api, home):
    """Restarts the server that many minutes later, as far as the conversation and the API can tell."""

    async def pause(editor, minutes):
        await editor.stop()
        (log,) = home.rglob("log.jsonl")
        records = [json.loads(line) for line in log.read_text().splitlines() if line]
        for record in records:
            if "sent" in record:
                record["sent"]["at"] -= 60 * minutes
        log.write_text("".join(json.dumps(record) + "\n" for record in records))
        api.rules.cache.now += 60 * minutes
        editor = await start()
        await editor.command("resume")
        return editor

    return pause


@pytest.mark.parametrize(("minutes", "expected"), [(1, 0), (6, 12)])
async def test_old_results_go_when_the_cache_has_expired_anyway(start, api, pause, minutes, expected):
    editor = await start(files(25, 200))
    api.script(*reads(22), "Read.", *reads(3, 22))
    await editor.run()
    assert not any("context_management" in request for request in api.requests)

    editor = await pause(editor, minutes)
    usage = (await editor.run())["usage"]

    assert [cleared(request) for request in api.requests[-4:]] == [expected] * 4
    assert extends(api.requests[22], api.requests[-1])  # so its thinking is still valid
    assert usage["cache_read"] > 2 * usage["cache_write"]


async def test_little_is_not_worth_pruning(start, api, pause):
    editor = await start(files(22, 5))
    api.script(*reads(22))
    await editor.run()
    await (await pause(editor, 6)).run()
    assert cleared(api.requests[-1]) == 0


async def test_a_warm_cache_is_given_up_once_to_halve_a_long_history(start, api):
    editor = await start(files(34, 800))
    api.script(*reads(34))
    await editor.run()
    counts = [cleared(request) for request in api.requests]
    first = next(number for number, count in enumerate(counts) if count)
    assert counts[first:] == [first - 10] * (len(counts) - first)
    assert 120_000 < len(json.dumps(api.requests[first])) / 4 < 130_000


async def test_a_file_whose_read_was_pruned_must_be_read_again_to_be_replaced(start, api, root):
    editor = await start(files(22, 200))
    api.script(*reads(22), "Read.", Reply(write("f11", "new"), write("f12", "new")), read("f11"), write("f11", "newer"))
    await editor.run()

    await editor.run(effort="low")  # which the cache does not survive

    assert api.result(22).startswith("f11 was not replaced: you have not read all of it, or no longer have what you")
    assert [(root / name).read_text() for name in ("f11", "f12")] == ["newer", "new"]


async def test_a_gateway_that_cannot_prune_is_not_asked_again(start, api, root):
    editor = await start(files(22, 200))
    refusal = Fail(400, "context_management: Extra inputs are not permitted", "invalid_request_error")
    api.script(*reads(22), "Read.", refusal, write("f0", "new"))
    await editor.run()
    assert (await editor.run(effort="low"))["status"] == "done"
    assert ["context_management" in request for request in api.requests[-3:]] == [True, False, False]
    assert (root / "f0").read_text() == "new"


async def test_a_conversation_that_keeps_pausing_is_cached_for_an_hour(start, api, pause):
    editor = await start(files(1, 1500))
    api.script(read("f0"))
    await editor.run()
    usages = []
    for _ in range(4):
        editor = await pause(editor, 20)
        usages.append((await editor.run())["usage"])

    assert [lifetimes(request) for request in api.requests[2:]] == [{"5m"}, {"1h"}, {"1h"}, {"1h"}]
    assert [usage["cache_read"] > 8000 for usage in usages] == [False, False, True, True]
    assert usages[1]["cost"] == pytest.approx((usages[1]["cache_write"] * 2 * 4 + 30 * 20) / 1e6)


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([(0, 20), (10, 21), (20, 22), (30, 23)], "mmHH"),
        ([(0, 20), (100, 21), (200, 22), (300, 23)], "mmmm"),
        ([(0, 5), (1, 40), (11, 15), (12, 50), (22, 25), (23, 60)], "mmmmmm"),
        ([(0, 20), (10, 21), (20, 22), (21, 50), (22, 60)], "mmHHm"),
    ],
    ids=["pauses", "absences", "much work between pauses", "then unattended"],
)
def test_the_lifetime_follows_the_rhythm(requests, expected):
    rhythm, chosen = Rhythm(), ""
    for minute, size in requests:
        sending = rhythm.next(60 * minute, "model", size)
        rhythm.follow(sending, size)
        chosen += {MINUTES: "m", HOUR: "H"}[sending.lifetime]
    assert chosen == expected


def test_each_lifetime_has_its_price():
    assert priced("claude-opus-5-5", Usage(cache_write=3 * 10**6), 10**6).cost == 4 * (2 * 1.25 + 2)


async def test_pruning_outlasts_a_refusal(start, api):
    api.window = 200_000
    editor = await start(files(36, 800))
    api.script(*reads(36), Reply(stop="refusal"))
    await editor.run()
    await editor.run()
    assert ("Summarising" in editor.notices, cleared(api.requests[-1])) == (False, 26)


async def test_the_users_reason_outlasts_pruning(start, api):
    editor = await start(files(22, 200), mode="ask")
    editor.answer = {"option": "no", "reason": "Never touch that."}
    api.script(write("new", ""), *reads(22))
    await editor.run()
    await editor.run(effort="low")
    assert str(pruned(api.requests[-1])[0]).count("Never touch that.") == 1


async def test_a_reply_that_breaks_off_is_paid_for(start, api):
    editor = await start()
    api.script(Reply("Half", cut="error"))
    usage = (await editor.run())["usage"]
    assert usage["cache_write"] == usage["cache_read"] > 500
