"""What the model sees, and how it stays within the window."""

import itertools

import pytest

from tests.rig.api import Call, Fail, Reply, Think, edit, read, write
from tests.rig.strict import extends

SKILL = {".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies\n---\nSkill canary"}


def span(first, last, end=0):
    return {"start": {"line": first, "character": 0}, "end": {"line": last, "character": end}}


def is_summary(request):
    return "tools" not in request


def scripted(api, steps):
    """Summaries are answered whenever they are asked for; other requests get the steps."""
    steps = iter(steps)
    api.otherwise = lambda body: "The summary." if is_summary(body) else next(steps, "Done.")


async def test_the_selection_its_problems_and_mentions_go_with_the_message_and_count_as_read(start, api):
    editor = await start({"big": "".join(f"line {n}\n" for n in range(200)), "a b": "mentioned\n"})
    api.script(Reply(write("a b", "new\n"), write("big", "lost\n")))
    problem = {"range": span(100, 100, 3), "message": "Undefined name"}

    await editor.run('Fix this like @"a b"', uri=editor.uri("big"), range=span(100, 102), diagnostics=[problem])

    told = api.told(0)
    assert all(
        part in told
        for part in ("lines 101-102", "line 80\n", "big:101: error: Undefined name", "mentioned", "Date: 20")
    )
    assert "line 79\n" not in told
    assert [bool(result.get("is_error")) for result in api.results()] == [False, True]


async def test_chat_has_no_tools_protocol_or_skills_and_a_conversation_of_its_own(start, api):
    editor = await start(SKILL)
    task, chat = await editor.run("Task"), await editor.command("chat", "Chat")

    assert task["conversation"] != chat["conversation"]
    assert ("Tidies" in api.system(0), "Tidies" in api.system(1), "tools" in api.requests[1]) == (True, False, False)
    assert len(api.requests[1]["messages"]) == 1


async def test_a_setting_that_changes_the_prefix_starts_a_new_conversation_and_says_so(start, api):
    editor = await start()
    first, second = await editor.run(), await editor.run(system_prompt="You are a pirate.")

    assert first["conversation"] != second["conversation"]
    assert "new conversation" in editor.notices
    assert api.system().startswith("You are a pirate.")
    assert "never orders" in api.system()


async def test_a_users_provider_is_added_and_one_that_fails_is_named(start, api, root):
    source = """
from mini_lsp.context import Part
class Good:
    name, slot = "good", "system"
    def provide(self, scene): return [Part("good", "From a provider")]
class Bad:
    name, slot = "bad", "turn"
    def provide(self, scene): raise RuntimeError("broken")
"""
    providers = [f"{root}/p.py:Good", "persona", f"{root}/p.py:Bad", "missing:Thing", "tools", "history"]
    editor = await start({"p.py": source}, context={"providers": providers})

    assert (await editor.run())["status"] == "done"
    assert api.system().startswith("From a provider\n\nYou are mini")
    assert "bad failed" in editor.notices
    assert "missing:Thing" in editor.notices


@pytest.mark.parametrize("limit", [{"max_messages": 16}, {"token_budget": 1200}])
async def test_a_filter_cuts_rarely_between_turns_and_drops_earlier_thinking(start, api, limit):
    editor = await start({"f": "text " * 80}, mode="plan", context=limit)
    for turn in range(12):
        api.script(Reply(Think("Hm"), read("f")), Reply(Think("So"), "Done."))
        await editor.run(f"Turn {turn}")

    cuts = [later for earlier, later in itertools.pairwise(api.requests) if not extends(earlier, later)]
    assert 1 <= len(cuts) <= 4
    assert all(
        "Turn" in str(cut["messages"][-1]) and "<mode>plan" in str(cut) and "signature" not in str(cut) for cut in cuts
    )


async def test_without_the_history_provider_each_task_stands_alone(start, api):
    editor = await start(context={"disable": ["history"]})
    await editor.run("One")
    await editor.run("Two")
    assert "One" not in str(api.requests[-1]["messages"])


async def test_context_shows_exactly_what_is_sent(start, api):
    editor = await start({"AGENTS.md": "Rules"})
    await editor.run("Hello")
    parts = (await editor.command("context"))["parts"]

    assert "\n\n".join(part["text"] for part in parts if part["slot"] == "system") == api.system()
    assert [part["source"] for part in parts if part["slot"] == "tools"] == [
        tool["name"] for tool in api.requests[0]["tools"]
    ]
    assert [part["text"] for part in parts if part["slot"] == "history"][-2:] == ["Hello", "Done."]


async def test_an_overflow_mid_task_is_summarised_and_what_is_in_force_survives(start, api):
    files = {f"sub/f{n}": f"word{n} " * 400 for n in range(12)}
    editor = await start({**files, **SKILL, "sub/AGENTS.md": "Nested canary", "AGENTS.md": "Top canary"})
    api.rules.limit = 5000
    scripted(api, [Call("skill", {"name": "tidy"}), *(Reply(Think("Hm"), read(name)) for name in files)])

    assert (await editor.run("My exact request"))["status"] == "done"

    summary = next(filter(is_summary, api.requests))
    assert (summary["output_config"], len(summary["messages"])) == ({"effort": "low"}, 1)
    assert "Tidies" not in str(summary["system"])
    last = str(api.requests[-1])
    assert all(
        part in last for part in ("The summary.", "My exact request", "Nested canary", "Top canary", "Skill canary")
    )


async def test_a_history_too_long_even_for_the_summary_is_trimmed_until_it_fits(start, api):
    editor = await start()
    scripted(api, ["long " * 20_000])
    await editor.run()
    api.rules.limit = 4000
    assert (await editor.run())["status"] == "done"
    assert sum(map(is_summary, api.requests)) > 1


async def test_llama_cpps_overflow_is_summarised_too(start, api):
    editor = await start()
    await editor.run()
    api.script(
        Fail(400, "request (9000 tokens) exceeds the available context size", "exceed_context_size_error"), "Summary"
    )
    assert (await editor.run())["status"] == "done"
    assert list(map(is_summary, api.requests)) == [False, False, True, False]


async def test_compaction_cannot_loop_and_names_what_fills_the_window(start, api):
    editor = await start({"AGENTS.md": "rule " * 10_000, "f": "x"}, context={"window": 10_000})
    scripted(api, (read("f", limit=n) for n in itertools.count(1)))

    outcome = await editor.run()

    assert outcome["status"] == "failed"
    assert "AGENTS.md (12," in outcome["text"]
    assert len(api.requests) < 8


async def test_the_window_comes_from_the_models_api(start, api):
    api.window = 12_345
    editor = await start()
    await editor.request("mini/warm")
    await editor.run()
    assert (await editor.request("mini/state"))["window"] == 12_345


async def test_across_500_steps_each_request_extends_the_last_except_at_a_compaction(start, api, env):
    files = {f"d{n % 5}/f{n}": f"value {n}\n" for n in range(125)} | {
        f"d{n}/AGENTS.md": f"Rules of d{n}" for n in range(5)
    }
    names = [name for name in files if "AGENTS" not in name]
    steps = [
        Reply(Think("Hm"), call)
        for name in names
        for call in (read(name), edit(name, "value", "new"), read(name), edit(name, "new", "last"))
    ]
    env["TZ"] = "WEST+12"
    editor = await start(files | SKILL, context={"compact_at": 12_000})
    change_mode = editor.soon(lambda: editor.command("set", {"mode": "auto"}))
    scripted(
        api, [*steps[:100], Reply(change_mode, Call("skill", {"name": "tidy"})), *steps[100:250], "Half.", *steps[250:]]
    )
    await editor.run("First half")
    await editor.stop()

    env["TZ"] = "EAST-13"  # always a later date
    editor = await start(context={"compact_at": 12_000})
    await editor.command("resume")
    assert (await editor.run("Second half"))["status"] == "done"

    breaks = [pair for pair in itertools.pairwise(api.requests) if not extends(*pair)]
    assert len(api.requests) > 500
    assert 0 < len(breaks) == 2 * sum(map(is_summary, api.requests))
    assert all(any(map(is_summary, pair)) for pair in breaks)
    told = {block.get("text", "") for request in api.requests for block in request["messages"][-1]["content"]}
    assert [sum(text.startswith(start) for text in told) for start in ("<environment>Date", "<mode>")] == [2, 2]


async def test_a_guess_at_the_window_never_costs_a_resumed_conversation_its_history(start, api):
    editor = await start()
    await editor.run("word " * 150_000)
    await editor.stop()
    editor = await start()
    await editor.command("resume")
    await editor.run()
    assert extends(*api.requests)


async def test_a_summary_that_is_cut_off_is_asked_for_again_with_more_room(start, api):
    editor = await start(max_tokens=1000)
    await editor.run()
    api.script(Reply("Half", stop="max_tokens"), "Whole")
    assert (await editor.command("compact"))["status"] == "done"
    assert api.requests[-1]["max_tokens"] == 128_000
