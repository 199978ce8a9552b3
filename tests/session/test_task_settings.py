"""A task's settings and rules are its own: only the user changes them, and nothing of them outlives it."""

import asyncio

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig import put
from tests.rig.api import Call, Reply, edit, read, write


async def test_a_question_during_a_task_leaves_it_its_mode(start, api):
    editor = await start({"f": "old"})
    question = editor.soon(lambda: editor.run("Why?", mode="plan", wait=False))
    api.script(Reply(question, read("f")), edit("f", "old", "new"))

    outcome = await editor.run()

    assert (outcome["status"], outcome["changed"], editor.text("f")) == ("done", ["f"], "new")
    assert api.told(1).endswith("change nothing for it, and go on with the task.\nWhy?")
    assert {event["mode"] for event in editor.seen("state")} == {"edit"}
    assert editor.notices == (
        "The running task goes on in its own mode, and may change files. To stop that, cancel it or switch to `plan`."
    )


async def test_a_question_during_a_plan_needs_no_notice(start, api):
    editor = await start({"f": "old"}, mode="plan")
    api.script(Reply(editor.soon(lambda: editor.run("Why?", mode="plan", wait=False)), read("f")))
    await editor.run()
    assert editor.notices == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("project/mini.toml", 'permissions = {deny = ["Read(a)"], ask = ["Read(b)"]}'),
        (
            "home/.config/mini-lsp/config.toml",
            'mode = "auto"\npermissions = {deny = ["Read(a)"], ask = ["Read(b)"], allow = ["Edit"]}',
        ),
        ("project/.claude/settings.local.json", '{"permissions": {"deny": ["Read(a)"], "ask": ["Read(b)"]}}'),
    ],
    ids=["project", "user", "Claude Code"],
)
async def test_a_steering_message_brings_the_restrictions_that_the_files_have_now(start, api, root, home, name, text):
    put(home, {".config/mini-lsp/config.toml": 'mode = "ask"\npermissions.deny = ["Read(c)"]'})
    editor = await start(dict.fromkeys("abc", "private"))

    async def restrict_and_steer():
        put(root.parent, {name: text})
        await editor.run("Go on", wait=False)

    api.script(Reply(editor.soon(restrict_and_steer), read("a"), read("b"), read("c"), write("new", "text")))
    await editor.run()

    assert "Read(a) denies this" in api.result(0)
    assert "Read(c) denies this" in api.result(2)
    assert [each["title"] for each in editor.questions] == ["Read this? Your rule Read(b) asks.", "Make this change?"]


@pytest.mark.parametrize(
    ("configured", "chosen", "after"),
    [
        ("edit", ["ask", "plan"], "ask"),
        ("edit", ["auto", "ask", "plan", "plan"], "ask"),
        ("plan", ["ask", "plan"], "ask"),
        ("ask", ["plan"], "ask"),
        ("plan", [], "edit"),
    ],
)
async def test_accepting_a_plan_returns_to_the_mode_from_before(start, configured, chosen, after):
    editor = await start(mode=configured)
    for mode in chosen:
        await editor.command("set", {"mode": mode})
    await editor.run()
    await editor.command("accept")
    assert (await editor.request("mini/state"))["mode"] == after


@pytest.mark.parametrize("name", ["mini.toml", ".claude/settings.json"])
async def test_set_reaches_a_running_task_while_a_settings_file_is_broken(start, api, root, name):
    editor = await start()

    async def break_and_choose():
        put(root, {name: "{"})
        await asyncio.gather(editor.command("set", {"mode": "plan"}), return_exceptions=True)

    api.script(Reply(editor.soon(break_and_choose), write("new", "text")))
    await editor.run()

    assert api.result().startswith("Plan mode only reads.")
    assert name in editor.notices
    assert (await editor.request("mini/state"))["mode"] == "plan"


async def test_a_steering_message_can_restrict_the_task_but_not_widen_it(start, api):
    editor = await start({"f": "old", "g": "text"})
    wider = {"mode": "auto", "permissions": {"allow": ["Edit"], "deny": ["Read(g)"]}}
    api.script(Reply(editor.soon(lambda: editor.run("More", wait=False, **wider)), read("g"), edit("f", "old", "new")))

    await editor.run(mode="ask")

    assert "Read(g) denies this" in api.result(0)
    assert (api.result(1), editor.text("f")) == ("The user did not allow this.", "old")
    assert editor.notices == "The running task keeps its own mode, permissions.allow. `mini.set` changes that."


@pytest.mark.parametrize("query", ["mini/state", "mini/warm", "mini/skills"])
async def test_a_query_does_not_bring_new_settings_to_a_running_task(start, api, home, query):
    editor = await start({"f": "old"})

    async def configure_and_ask():
        put(home, {".config/mini-lsp/config.toml": 'mode = "plan"\npermissions.deny = ["Edit"]\n'})
        await editor.request(query)

    api.script(Reply(editor.soon(configure_and_ask), edit("f", "old", "new")))
    assert (await editor.run())["changed"] == ["f"]
    assert (await editor.request("mini/state"))["mode"] == "plan"


async def test_set_reaches_a_running_task_over_its_own_settings_and_its_subagent(start, api):
    editor = await start({"f": "old", "g": "text"})
    choose = editor.soon(lambda: editor.command("set", {"mode": "edit", "permissions": {"deny": ["Read(g)"]}}))
    api.script(Call("task", {"prompt": "Look"}), Reply(choose, read("g")), "Denied.", edit("f", "old", "new"))

    await editor.run(mode="plan")

    assert "Read(g) denies this" in api.results(2)[0]["content"]
    assert editor.text("f") == "new"


async def test_wrong_settings_change_nothing_and_a_tasks_rules_end_with_it(start, api):
    editor = await start({"f": "text"})
    with pytest.raises(JsonRpcException, match="is not a rule"):
        await editor.command("set", {"permissions": {"deny": ["Read(f)", "Bash(("]}})
    api.script(read("f"), "Done.", read("f"))

    await editor.run(permissions={"deny": ["Read(./f)"]})
    await editor.run()

    assert "Read(./f) denies this" in api.result(0)
    assert api.result(1) == "text"


async def test_a_skills_folder_is_readable_in_the_conversation_that_loaded_it_alone(start, api, home):
    folder = home / ".agents/skills/pdf"
    put(folder, {"SKILL.md": "---\nname: pdf\ndescription: PDFs\n---\nSee forms.md.", "forms.md": "The forms"})
    editor = await start()
    api.script(Call("skill", {"name": "pdf"}))
    first = await editor.run()

    await editor.command("new")
    api.script(read(folder / "forms.md"))
    await editor.run()
    assert api.result() == "The user did not allow this."

    restarted = await start()
    await restarted.command("resume", first["conversation"])
    api.script(read(folder / "forms.md"))
    await restarted.run()
    assert api.result() == "The forms"


async def test_a_finished_request_is_not_sent_again_after_a_summary(start, api):
    editor = await start()
    await editor.run("Rename the cart")
    api.script("The cart was renamed.")
    await editor.command("compact")
    await editor.stop()
    editor = await start()
    await editor.command("resume")

    await editor.run("Add a test")

    assert "The cart was renamed." in api.told()
    assert "Rename the cart" not in api.told() and "latest request" not in api.told()


async def test_a_task_is_reverted_after_another_with_its_own_system_prompt(start, api):
    editor = await start({"f": "old"})
    api.script(edit("f", "old", "new"))
    await editor.run()
    await editor.run(system_prompt="You review.")

    assert (await editor.command("revert"))["reverted"] == ["f"]
    assert editor.text("f") == "old"
