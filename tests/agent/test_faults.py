"""Stop reasons, faults of the API, and loops: a task is never stuck, and no call runs twice."""

import asyncio
import re

import pytest

from mini_lsp.base.messages import Usage
from mini_lsp.model.catalog import priced
from mini_lsp.model.stream import Assembler, Listener
from tests.rig import put
from tests.rig.api import KEY, Call, Fail, Reply, Think, bash, edit, read, write
from tests.rig.editor import until

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
COUNT = bash("echo ran >> count")
HALF = Call("write", raw='{"path": "f", "content": "hal')


@pytest.mark.parametrize(
    "faults",
    [
        [Fail(408), Fail(429), Fail(500), Fail(529)],
        [Reply("Now", COUNT, 0.05, cut="reset")],
        [Reply("Now", COUNT, cut="eof")],
        [Reply(read("f"), COUNT, cut="error")],
        [Reply(COUNT, 60)],
    ],
    ids=["status", "reset", "early end", "error event", "stall"],
)
async def test_a_passing_fault_is_retried_and_nothing_runs_twice(start, api, root, faults):
    editor = await start(stall_timeout=1, **FREE)
    api.script(*faults, COUNT)

    assert (await editor.run())["status"] == "done"

    assert (root / "count").read_text() == "ran\n"
    assert api.requests[0] == api.requests[len(faults)]
    assert "Trying again" in editor.notices
    assert len(editor.seen("call")) == len(editor.seen("result"))


async def test_when_retries_run_out_the_task_fails_and_the_next_goes_on(start, api):
    editor = await start(retries=1)
    api.script(Fail(529, "Overloaded"), Fail(529, "Overloaded"))

    failed, next_one = await editor.run("One"), await editor.run("Two")

    assert (failed["status"], next_one["status"]) == ("failed", "done")
    assert "Overloaded" in failed["text"]
    assert api.told().endswith("One\nTwo")


async def test_retry_after_is_honoured_up_to_a_limit_and_the_wait_can_be_cancelled(start, api):
    editor = await start()
    api.script(Fail(429, headers={"retry-after": "600"}), Fail(429, headers={"retry-after": "7200"}))
    await editor.run(wait=False)
    await until(lambda: "Trying again in 600.0 s" in editor.notices)
    await editor.command("cancel")
    assert editor.seen("end")[0]["status"] == "cancelled"
    assert (await editor.run())["text"].startswith("The API asks for a wait of 120 minutes")


async def test_the_code_and_the_header_outrank_the_status(start, api):
    editor = await start()
    api.script(
        Fail(429, "No more", "rate_limit_error", {"request-id": "req_1"}, "enforced_spend_limit_reached"),
        Fail(500, "For good", headers={"x-should-retry": "false"}),
        Fail(400, "For now", "invalid_request_error", {"x-should-retry": "true", "retry-after": "0"}),
    )
    assert [(await editor.run())["text"] for _ in range(3)] == [
        "The account has reached its spend limit: No more [req_1]",
        "The API refused the request: For good",
        "Done.",
    ]
    assert len(api.requests) == 4


async def test_an_overload_gets_longer_waits_than_other_faults(start, api):
    editor = await start()
    api.script(Fail(529), Fail(529), Fail(529), Fail(529, headers={}))
    await editor.run(wait=False)
    await until(lambda: "(4 of 6)" in editor.notices)
    assert 16 <= float(re.search(r"([\d.]+) s \(4 of 6", editor.notices)[1]) <= 24
    await editor.command("cancel")


@pytest.mark.parametrize(
    "fault",
    [
        Fail(400, "This model's maximum context length is 8192 tokens.", "BadRequestError"),
        Fail(400, "input length and `max_tokens` exceed context limit: 199000 + 16000 > 200000"),
        Fail(400, "Input is too long for requested model."),
        Fail(400, "Your input exceeds the context window of this model."),
        Fail(400, "Too much", "invalid_request_error", code="request_json_values_limit_exceeded"),
    ],
    ids=["vLLM", "with max_tokens", "Bedrock", "a gateway", "by code"],
)
async def test_an_overflow_in_other_words_brings_a_summary(start, api, fault):
    editor = await start({"f": "x"})
    api.script(read("f"), fault, "The summary.")
    assert (await editor.run())["text"] == "Done."
    assert "The summary." in api.told()


async def test_a_refused_key_is_fetched_again_once(start, api, root, home):
    put(home, {".config/mini-lsp/config.toml": f'api_key_command = "echo >> {root}/runs; echo {KEY}"'})
    editor, expired = await start(), Fail(401, "Expired", "authentication_error")
    api.script(expired, "Renewed.", expired, expired)
    assert ((await editor.run())["text"], (root / "runs").read_text()) == ("Renewed.", "\n\n")
    assert (await editor.run())["text"].startswith("The API refused the key (Expired).")


@pytest.mark.parametrize("void", [Reply(), Reply(" "), Reply(Think("Hm")), Reply("I will look.", stop="tool_use")])
async def test_a_reply_with_no_call_and_no_answer_is_never_done(start, api, void):
    editor = await start({"f": "x"})
    api.script(read("f"), void, "It has x.", *[void] * 4)
    assert (await editor.run())["text"] == "It has x."
    assert (await editor.run())["status"] == "incomplete"


async def test_a_blank_block_keeps_its_place_in_the_answer(start, api):
    editor = await start()
    api.script(Reply("One", " ", "\n", "two.", " "))
    assert [(await editor.run())["text"] for _ in range(2)] == ["One \ntwo.", "Done."]


def test_a_block_that_is_stopped_twice_is_one_call():
    calls, use = [], {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    assembler = Assembler(Listener(call=calls.append))
    assembler.feed({"type": "content_block_start", "index": 0, "content_block": use})
    for _ in range(2):
        assembler.feed({"type": "content_block_stop", "index": 0})
    assert [call.id for call in calls] == ["a"]


@pytest.mark.parametrize(("wait", "status"), [(0.01, "done"), (0, "incomplete")])
async def test_waiting_for_a_quiet_job_is_no_loop(start, api, wait, status):
    editor = await start(**FREE)
    api.script(bash("sleep 600", background=True), *[Call("job", {"id": 1, "wait": wait})] * 8)
    assert (await editor.run())["status"] == status


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("claude-opus-4-5-20251101", 5 + 25 + 0.5),
        ("claude-opus-5", 5 + 25 + 0.5),
        ("claude-haiku-4-5@20251001", 1 + 5 + 0.1),
        ("claude-haiku-5-5", 5 * (0.1 + 0.5 + 0.01)),
        ("global.anthropic.claude-sonnet-5-5", 2 + 10 + 0.1),
        ("us.anthropic.claude-sonnet-5-5-v1:0", 1.1 * (2 + 10 + 0.1)),
        ("anthropic/claude-haiku-4.5", 1 + 5 + 0.1),
        ("claude-opus-9", 10 + 50 + 1),
        ("my-Claude-deployment", 10 + 50 + 1),
        ("smollm2", None),
    ],
)
def test_every_claude_has_a_price(model, cost):
    assert priced(model, Usage(10**6, 10**6, 10**6)).cost == pytest.approx(cost)


@pytest.mark.parametrize("unclosed", [True, False])
async def test_a_cut_off_call_never_runs_and_the_limit_is_raised_a_bounded_number_of_times(start, api, root, unclosed):
    editor = await start()
    api.otherwise = Reply(Think("Hm"), write("whole", "x"), HALF, stop="max_tokens", unclosed=unclosed)

    outcome = await editor.run()

    assert (outcome["status"], list(root.iterdir())) == ("incomplete", [])
    assert [request["max_tokens"] for request in api.requests] == [16000, 128000, 128000, 128000]
    assert "cut off" in api.told()


async def test_thinking_that_is_cut_off_gets_one_more_try_and_the_conversation_keeps_the_limit(start, api):
    editor = await start()
    api.script(*[Reply(Think("Hm"), stop="max_tokens")] * 2)
    assert (await editor.run())["text"].startswith("The model used its whole limit of tokens")
    assert api.requests[1]["messages"] == api.requests[0]["messages"]
    await editor.stop()

    editor = await start()
    await editor.command("resume")
    await editor.run()
    await editor.command("new")
    await editor.run()
    assert [request["max_tokens"] for request in api.requests] == [16000, 128000, 128000, 16000]


async def test_a_high_effort_gets_more_room_unless_the_user_set_the_limit(start, api):
    editor = await start()
    for settings in [{"effort": "medium"}, {"effort": "high"}, {"effort": "max", "max_tokens": 16000}]:
        await editor.run(**settings)
    await editor.run(effort="high", model="smollm2")
    assert [request["max_tokens"] for request in api.requests] == [16000, 64000, 16000, 16000]


async def test_an_answer_that_was_cut_off_is_continued(start, api):
    editor = await start()
    api.script(Reply("The first half", stop="max_tokens"), " and the second.")
    assert (await editor.run())["text"] == "The first half and the second."


async def test_each_stop_reason_has_its_handling(start, api, root):
    editor = await start()
    api.script(
        Reply("Paused.", stop="pause_turn"),
        Reply(write("f", "x"), stop="schema_enforcement_failed"),
        Reply("Partial", write("f", "x"), stop="refusal", details={"explanation": "Against policy."}),
        Reply("Stopped.", stop="stop_sequence"),
    )

    refused, stopped = await editor.run(), await editor.run()

    assert api.requests[1]["messages"][-1]["content"][0]["text"] == "Paused."
    assert (refused["status"], stopped["status"]) == ("failed", "done")
    assert "Against policy." in refused["text"]
    assert "Partial" not in api.everything()
    assert not (root / "f").exists()


async def test_a_rejected_signature_drops_the_old_thinking_once(start, api):
    editor = await start({"f": "x"})
    rejected = Fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block", "invalid_request_error")
    api.script(Reply(Think("Old thought"), read("f")), rejected, "Recovered.", rejected)

    assert (await editor.run())["text"] == "Recovered."
    assert "Old thought" not in str(api.requests[-1])
    assert (await editor.run())["status"] == "failed"


async def test_nothing_from_the_model_or_a_file_name_poisons_the_history(start, api, root):
    editor = await start()
    (root / "caf\udce9").write_text("x")
    same_id = Call("glob", {"pattern": "*"}, id="one")
    api.script(
        Reply(" ", Think("x", signed=False), "\ud83d", same_id, same_id), Reply(same_id), Reply("Bye", Think("after"))
    )

    assert [(await editor.run())["status"] for _ in range(2)] == ["done", "done"]
    assert len(api.results()) == 3


async def test_a_model_that_repeats_itself_is_warned_and_then_stopped(start, api):
    editor = await start({"a": "a", "b": "b"})
    api.script(*[read("a"), read("b")] * 20)

    outcome = await editor.run()

    assert outcome["status"] == "incomplete"
    assert "Change course" in api.everything()
    assert len(api.requests) < 15


async def test_the_same_test_result_after_different_edits_is_no_loop(start, api):
    editor = await start({"f": "0"}, **FREE)
    api.script(*(step for n in range(8) for step in (edit("f", str(n), str(n + 1)), bash("false"))))
    assert (await editor.run())["status"] == "done"


@pytest.mark.parametrize("limit", [{"max_steps": 2}, {"max_cost": 0.000001}])
async def test_limits_stop_a_runaway(start, api, limit):
    editor = await start()
    api.script(*(read(f"f{n}") for n in range(5)))
    outcome = await editor.run(**limit)
    assert outcome["status"] == "incomplete"
    assert next(iter(limit)) in outcome["text"]


@pytest.mark.parametrize(
    "first", [bash("sleep 0.5; echo finished"), Reply(0.5, "finished")], ids=["in a call", "in the last reply"]
)
async def test_a_message_sent_during_a_task_reaches_the_model_at_the_next_step(start, api, first):
    editor = await start(**FREE)
    api.script(first, "Heard.")
    running = asyncio.create_task(editor.run("Start"))
    await until(lambda: api.requests)

    steered = await editor.run("Also this")

    assert steered == await running
    assert (steered["text"], api.told(1)) == ("Heard.", "Also this")
    assert "finished" in str(api.requests[1])


async def test_a_dismissed_or_cancelled_question_leaves_each_call_a_result(start, api, root):
    editor = await start(sandbox=False)
    editor.answer = None
    api.script(Reply(bash("touch a"), bash("touch b")), "Denied.", Reply(bash("touch a"), read("a")))
    await editor.run()

    editor.answer = lambda question: asyncio.sleep(60)
    await editor.run(wait=False)
    await until(lambda: len(editor.questions) == 2)
    await editor.command("cancel")
    await editor.run("Hi")

    assert (len(api.results()), list(root.iterdir()), len(editor.seen("answered"))) == (4, [], 2)


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        ("claude-opus-5-6", {"thinking", "output_config"}),
        ("claude-opus-4-5-20251101", {"output_config"}),
        ("claude-haiku-4-5", set()),
        ("smollm2", set()),
    ],
)
async def test_each_model_gets_only_what_it_accepts(start, api, model, fields):
    await (await start(model=model, effort="low")).run()
    assert set(api.requests[0]) - {"model", "max_tokens", "stream", "system", "tools", "messages"} == fields


async def test_a_gateway_that_lacks_an_optional_field_is_not_sent_it_again(start, api):
    editor = await start()
    api.script(Fail(400, "tools.4.eager_input_streaming: Extra inputs are not permitted", "invalid_request_error"))
    assert [(await editor.run())["status"] for _ in range(2)] == ["done", "done"]
    assert ["eager_input_streaming" in str(request) for request in api.requests] == [True, False, False]


async def test_a_refused_level_of_effort_spares_the_others(start, api):
    editor = await start()
    api.script(Fail(400, "This model does not support effort level 'xhigh'."))
    await editor.run(effort="xhigh", max_tokens=1000)
    await editor.run(effort="low")
    assert [request.get("output_config") for request in api.requests] == [{"effort": "xhigh"}, None, {"effort": "low"}]


@pytest.mark.parametrize("words", ["max_tokens must be at most 8192", "This model's maximum context length is 32768"])
async def test_a_guessed_limit_that_is_refused_gives_way_to_the_users(start, api, words):
    editor = await start(model="other", max_tokens=4000)
    api.script(Reply("Half", stop="max_tokens"))
    api.otherwise = lambda body: Fail(400, words) if body["max_tokens"] > 8192 else " and half."
    assert (await editor.run())["text"] == "Half and half."
    assert [request["max_tokens"] for request in api.requests] == [4000, 64000, 4000]


@pytest.mark.parametrize("void", [Reply(), Reply(Think("Hm")), Reply(stop="pause_turn")])
async def test_a_void_reply_does_not_finish_one_that_was_cut_off(start, api, void):
    editor = await start()
    api.script(Reply("The cause is", stop="max_tokens"))
    api.otherwise = void
    assert ((await editor.run())["status"], len(api.requests)) == ("incomplete", 4)


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"retry-after-ms": "600000"}, "Trying again in 600.0 s"),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, "The API asks for a wait of"),
        ({"retry-after": "0.001"}, "Trying again in 0."),
    ],
)
async def test_each_form_of_retry_after(start, api, headers, words):
    editor = await start()
    api.script(Fail(529, headers=headers))
    await editor.run(wait=False)
    await until(lambda: words in str(editor.events))
    await editor.command("cancel")
    assert "in 0.0 s" not in editor.notices


def test_a_deployment_is_priced_as_the_model_that_answers():
    assembler = Assembler(Listener(), "my-deployment")
    assembler.feed({"type": "message_start", "message": {"model": "claude-opus-5", "usage": {"input_tokens": 10**6}}})
    assert assembler.usage.cost == 5
