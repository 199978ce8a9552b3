"""Rights that change while a call waits, a job runs, or a link moves."""

import asyncio

import pytest

from tests.rig import NO_OVERLAY, needs, put
from tests.rig.api import Call, Reply, bash, edit, read
from tests.rig.editor import until

SANDBOXED, UNCONFINED = "Run this command in the sandbox?", "Run this command unconfined, with no sandbox?"


def titles(editor):
    return [question["title"] for question in editor.questions]


def link(path, target):
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@needs("bwrap")
@pytest.mark.parametrize(
    ("change", "questions", "runs"),
    [
        ({"sandbox": False}, [SANDBOXED, UNCONFINED], False),
        ({"permissions": {"ask": ["Bash"]}}, [SANDBOXED, f"{SANDBOXED} Your rule Bash asks."], False),
        ({"mode": "plan"}, [SANDBOXED], False),
        ({"effort": "low"}, [SANDBOXED], True),
    ],
)
async def test_a_yes_holds_only_for_the_question_that_was_asked(start, api, root, change, questions, runs):
    editor = await start(**NO_OVERLAY)

    async def answer(_):
        if len(editor.questions) > 1:
            return "no"
        await editor.command("set", change)
        return "yes"

    editor.answer = answer
    api.script(bash("touch ran"))
    await editor.run()

    assert (titles(editor), (root / "ran").exists()) == (questions, runs)


@needs("bwrap")
async def test_a_no_holds_for_each_of_its_calls_whatever_is_allowed_meanwhile(start, api, root):
    editor = await start(**NO_OVERLAY)

    async def answer(_):
        await editor.command("set", {"mode": "auto"})
        return "no"

    editor.answer = answer
    api.script(Reply(bash("touch a"), bash("touch b")))
    await editor.run()

    assert (titles(editor), list(root.iterdir())) == ([SANDBOXED], [])


@needs("bwrap")
@pytest.mark.parametrize(
    ("change", "result"),
    [
        ({"mode": "plan"}, "Plan mode only reads."),
        ({"permissions": {"deny": ["Bash(touch *)"]}}, "The user's rule Bash(touch *) denies this."),
        ({"sandbox": False}, "The user did not allow this."),
        ({"effort": "low"}, "(no output)"),
    ],
)
async def test_a_command_is_judged_again_after_it_has_waited_for_a_save(start, api, root, change, result):
    editor = await start({"f": "a\n"}, "helix", extensions=("ask",), mode="auto", **NO_OVERLAY)
    api.script(edit("f", "a", "b"), bash("touch ran"))
    running = asyncio.create_task(editor.run())

    await until(lambda: "to run the command: f" in editor.notices)
    await editor.command("set", change)
    editor.save("f")
    await running

    assert api.result().startswith(result)
    assert (root / "ran").exists() == (result == "(no output)")


@pytest.mark.parametrize("at_first", ["v1", None])
async def test_a_rule_follows_its_link_to_where_it_leads_now(start, api, root, at_first):
    editor = await start({"v1/f": "one", "v2/f": "two"}, permissions={"deny": ["Read(./current/**)"]})
    if at_first:
        link(root / "current", at_first)
    api.script(read("v2/f"), Reply(lambda: link(root / "current", "v2"), read("v2/f")))
    await editor.run()
    assert api.result(0) == "two"
    assert "denies this" in api.result(1)

    await editor.command("new")
    api.script(read("v1/f"), read("v2/f"))
    await editor.run()
    assert api.result(0) == "one"
    assert "denies this" in api.result(1)


@needs("bwrap")
async def test_the_model_cannot_lift_a_rule_by_removing_its_link(start, api, root):
    editor = await start({"v1/f": "private"}, mode="auto", permissions={"deny": ["Read(./current/**)"]}, **NO_OVERLAY)
    link(root / "current", "v1")
    api.script(bash("rm current"), read("v1/f"), "Done.", bash("cp v1/f copy"))

    await editor.run()
    await editor.run()

    assert not (root / "current").is_symlink()
    assert "denies this" in api.result(1)
    assert "No such file" in api.result(2)


PRINTING = bash("until [ -e go ]; do sleep 0.05; done; sh -c 'cat ./.env ./p'; touch done; sleep 60", background=True)


async def check_and_stop(editor, api, root):
    """The results of both, in a new conversation, once the job has printed."""
    put(root, {"go": ""})
    await until((root / "done").exists)
    await editor.command("new")
    api.script(Call("job", {"id": 1, "wait": 0.2}), Call("job", {"id": 1, "stop": True}))
    await editor.run()
    return api.result(0), api.result(1)


@needs("bwrap")
@pytest.mark.parametrize(
    ("its_own", "later", "rule"),
    [
        ({}, {"deny": ["Read(p)"]}, "Read(p)"),
        ({}, {"ask": ["Read(p)"]}, "Read(p)"),
        ({"allow": ["Read(.env)"]}, {}, "Read(.env)"),
    ],
)
async def test_a_job_that_sees_more_than_the_rules_now_allow_gives_no_output(start, api, root, its_own, later, rule):
    editor = await start({"p": "private", ".env": "private"}, mode="auto")
    api.script(PRINTING)
    await editor.run(permissions=its_own)
    await editor.command("set", {"permissions": later})

    checked, stopped = await check_and_stop(editor, api, root)

    assert checked == (
        f"Job 1 is running.\n[Its output is withheld: the rule {rule} has changed since it started, so it may have "
        "read what you may not. Stop it, and start it again.]"
    )
    assert stopped.startswith("Job 1 ended") and "private" not in stopped


@needs("bwrap")
async def test_a_job_goes_on_giving_output_where_no_more_is_hidden_than_at_its_start(start, api, root):
    editor = await start({"p": "served"}, mode="auto", permissions={"deny": ["Read(./q)", "Read(*.{a,b})"]})
    api.script(PRINTING)
    await editor.run(permissions={"deny": ["Read(r)"]})
    await editor.command("set", {"mode": "plan", "permissions": {"deny": ["Edit(p)"], "allow": ["Read(~/notes/**)"]}})

    checked, _ = await check_and_stop(editor, api, root)

    assert checked.endswith("served")
