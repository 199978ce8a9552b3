"""The mode shown is the mode in force, and a restriction never widens silently."""

import asyncio
import threading

import pytest

from tests.rig import put
from tests.rig.api import Reply, write

CONFIG = ".config/mini-lsp/config.toml"
PLAN_ONLY_READS = "Plan mode only reads."


async def shown(editor):
    return (await editor.request("mini/state"))["mode"]


async def result_of_a_write(editor, api):
    api.script(write("new", "text"))
    await editor.run()
    return api.result()


@pytest.mark.parametrize("broken", ["project/mini.toml", "project/.claude/settings.json", f"home/{CONFIG}"])
@pytest.mark.parametrize("given_in", ["the options", "the file"])
async def test_a_file_that_breaks_leaves_the_mode_shown(start, root, home, given_in, broken):
    put(home, {CONFIG: 'mode = "ask"' if given_in == "the file" else ""})
    editor = await (start(mode="ask") if given_in == "the options" else start())
    await editor.run()

    put(root.parent, {broken: "{"})

    assert (await editor.run())["status"] == "failed"
    assert {event["mode"] for event in editor.seen("state")} == {"ask"}


async def test_a_server_that_starts_with_broken_settings_shows_those_that_are_sound(start, home):
    put(home, {CONFIG: 'mode = "ask"'})
    editor = await start({"mini.toml": "{"}, model="claude-haiku-5-5", effort="hgih")
    state = await editor.request("mini/state")
    assert (state["mode"], state["model"]) == ("ask", "claude-haiku-5-5")


async def test_a_conversation_is_resumed_while_a_file_is_broken_and_goes_on_once_it_is_mended(start, api, root):
    persona = 'prompt.persona = "You review."'
    earlier = await start({"mini.toml": persona})
    first = await earlier.run()
    await earlier.stop()
    editor = await start({"mini.toml": "{"})

    await editor.command("resume", first["conversation"])
    put(root, {"mini.toml": persona})

    assert (await editor.run())["conversation"] == first["conversation"]


async def test_after_an_accepted_plan_the_configured_mode_still_counts(start, api, home):
    put(home, {CONFIG: 'mode = "plan"'})
    editor = await start()
    await editor.run()
    await editor.command("accept")
    assert await shown(editor) == "edit"

    put(home, {CONFIG: 'mode = "ask"'})

    assert (await shown(editor), await result_of_a_write(editor, api)) == ("ask", "The user did not allow this.")


async def test_a_copy_of_a_conversation_has_its_mode(start, api):
    editor = await start()
    await editor.command("set", {"mode": "plan"})
    planned = (await editor.run())["conversation"]
    await editor.command("new")
    await editor.run()
    await editor.command("accept")
    await (await start()).command("resume", planned)

    assert (await editor.command("resume", planned))["conversation"] != planned

    assert await shown(editor) == "plan"
    assert (await result_of_a_write(editor, api)).startswith(PLAN_ONLY_READS)


@pytest.mark.parametrize("wrong", [{"effort": "hgih"}, {"mode": "aks"}, {"name": "nope"}], ids=str)
async def test_an_accept_that_cannot_begin_leaves_the_conversation_in_plan(start, api, wrong):
    editor = await start()
    await editor.command("set", {"mode": "plan"})
    await editor.run()

    assert (await editor.command("accept", wrong))["status"] == "failed"

    assert await shown(editor) == "plan"
    assert (await result_of_a_write(editor, api)).startswith(PLAN_ONLY_READS)


@pytest.mark.parametrize(("configured", "own"), [("edit", "plan"), ("plan", "auto")])
async def test_a_tasks_own_mode_is_shown_from_its_start(start, configured, own):
    editor = await start(mode=configured)
    await editor.run(mode=own)
    assert {event["mode"] for event in editor.seen("state") if event["state"] == "working"} == {own}


async def test_the_mode_that_trust_brings_and_the_conversation_are_shown_before_the_first_step_ends(start, api):
    editor, looked = await start({"mini.toml": 'mode = "auto"'}), threading.Event()
    editor.answer = "yes"
    api.script(Reply("Working", looked.wait))
    running = asyncio.create_task(editor.run())

    await editor.until("text")
    state = editor.seen("state")[-1]
    looked.set()

    assert (state["mode"], state["conversation"]) == ("auto", (await running)["conversation"])


@pytest.mark.parametrize("task", [("accept",), ("run", {"prompt": "Go", "mode": "edit"})], ids=lambda task: task[0])
async def test_of_commands_sent_without_waiting_the_last_wins(start, api, task):
    editor, answered = await start(mode="plan"), threading.Event()
    await editor.run()
    api.script(Reply(answered.wait, write("new", "text")))

    sent = [asyncio.create_task(editor.command(*each)) for each in [("resume",), task, ("set", {"mode": "plan"})]]
    await sent[-1]
    answered.set()
    await asyncio.gather(*sent)

    assert api.result().startswith(PLAN_ONLY_READS)
    assert await shown(editor) == "plan"


async def test_during_a_chat_the_state_names_the_conversation_that_a_restart_should_resume(start):
    editor = await start()
    first = await editor.run()
    before = len(editor.seen("state"))

    await editor.command("chat", "Hello")

    assert {event["conversation"] for event in editor.seen("state")[before:]} == {first["conversation"]}


async def test_the_state_tells_a_chosen_plan_from_one_that_is_configured_or_a_tasks_own(start):
    editor = await start(mode="plan")
    await editor.run(mode="plan")
    assert {event["plan_chosen"] for event in editor.seen("state")} == {False}

    assert (await editor.command("set", {"mode": "plan"}))["plan_chosen"]
    await editor.command("accept")

    assert not [event for event in editor.seen("state") if event["state"] == "working"][-1]["plan_chosen"]
