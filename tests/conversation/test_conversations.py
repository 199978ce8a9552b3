"""Conversations survive anything."""

import asyncio
import json
import shutil
import stat
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.api import Reply, Think, bash, edit, read, write
from tests.rig.editor import until
from tests.rig.strict import extends

FIXTURE = Path(__file__).with_name("format-1")


def log_of(home):
    (log,) = home.rglob("log.jsonl")
    return log


async def test_a_resumed_conversation_has_the_same_prefix_whatever_has_changed(start, api, root):
    editor = await start({"AGENTS.md": "Old rules", "f": "x"})
    api.script(Reply(Think(""), {"type": "redacted_thinking", "data": "x"}, "Looking.", read("f")), write("new", "y"))
    first = await editor.run("One")
    await editor.stop()

    editor = await start({"AGENTS.md": "New rules"}, "nvim", prompt={"persona": "Another"})
    assert await editor.command("resume") == {"conversation": first["conversation"]}
    await editor.run("Two")

    assert extends(api.requests[-2], api.requests[-1])
    replayed = [event["type"] for event in editor.events if event["type"] != "changes"]
    assert replayed[:5] == ["reset", "prompt", "text", "call", "result"]


async def test_after_a_kill_the_open_call_is_answered_and_not_run_again(start, api, root):
    editor = await start({"f": "a\n"}, permissions={"allow": ["Bash"]}, sandbox=False)
    api.script(Reply(read("f"), bash("echo ran >> count; sleep 2")))
    await editor.run(wait=False)
    await until((root / "count").exists)
    await editor.kill()

    editor = await start()
    await editor.command("resume")
    await editor.run("Hi")

    assert api.result(0) == "a\n"
    assert "Interrupted" in api.result(1)
    assert (root / "count").read_text() == "ran\n"


async def test_a_torn_record_is_skipped_and_later_turns_are_kept(start, api, home):
    editor = await start()
    await editor.run("One")
    await editor.stop()
    log_of(home).write_bytes(log_of(home).read_bytes()[:-40])

    for prompt in ("Two", "Three"):
        editor = await start()
        await editor.command("resume")
        await editor.run(prompt)
        await editor.stop()

    assert "torn record" in editor.notices
    assert extends(api.requests[1], api.requests[2])


async def test_on_resume_the_model_hears_which_of_its_edits_are_gone(start, api, root):
    editor = await start({"kept": "a\n", "lost": "a\n"})
    api.script(Reply(edit("kept", "a", "b"), edit("lost", "a", "b")))
    await editor.run()
    await editor.stop()

    editor = await start({"lost": "a\n"})
    await editor.command("resume")
    await editor.run()

    assert "+++ lost\n@@ -1,1 +1,1 @@\n-b\n+a" in api.told()
    assert "kept" not in api.told()


async def test_conversations_are_private_listed_and_deleted(start, home):
    editor = await start()
    first = await editor.run("First\nrequest")
    await editor.command("new")
    await editor.run("Second")

    assert [found["title"] for found in await editor.request("mini/conversations")] == ["Second", "First request"]
    stored = [path for path in (home / ".local/state/mini-lsp").rglob("*") if not path.full_match("**/layers/*/**")]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in stored} == {0}
    await editor.command("forget", first["conversation"])
    assert len(await editor.request("mini/conversations")) == 1
    with pytest.raises(JsonRpcException, match="no conversation"):
        await editor.command("forget", "..")


async def test_resuming_a_conversation_that_is_in_use_forks_it(start, api):
    one, two = await start(), await start()
    original = (await one.run("Shared"))["conversation"]

    assert (await two.command("resume", original))["conversation"] != original
    await asyncio.gather(one.run("Only in one"), two.run("Only in two"))

    assert sorted(("Shared" in str(r), "Only in one" in str(r), "Only in two" in str(r)) for r in api.requests[1:]) == [
        (True, False, True),
        (True, True, False),
    ]


async def test_a_disk_that_cannot_be_written_is_reported_and_stops_nothing(start, api, home):
    (home / ".local").write_text("a file where the state folder should be")
    editor = await start({"f": "a\n", "AGENTS.md": "Rules"})
    api.script(edit("f", "a", "b"))

    assert (await editor.run())["status"] == "done"
    assert "Cannot write" in editor.notices
    await editor.command("revert")
    assert editor.text("f") == "a\n"


async def test_the_first_format_opens_whole(start, api, home):
    """format-1 was written by the first release. Never change it."""
    editor = await start({"calc.py": "x = 2\n"})
    await editor.run()
    shutil.copytree(FIXTURE / "conversation", log_of(home).parent.with_name("old"))

    await editor.command("resume", "old")
    await editor.run("Go on")

    assert extends(json.loads((FIXTURE / "last-request.json").read_text()), api.requests[-1])
    assert (await editor.command("revert"))["reverted"] == ["calc.py"]
    assert editor.text("calc.py") == "x = 1\n"
