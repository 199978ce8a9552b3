"""bash, background jobs, and invariant 5: the disk catches up through the editor."""

import asyncio

import pytest

from tests.rig import alive
from tests.rig.api import Call, Reply, bash, edit, read
from tests.rig.editor import until

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}


async def test_a_command_sees_minis_edits_and_hears_of_the_users_unsaved_ones(start, api, root):
    editor = await start({"mine": "a\n", "theirs": "a\n"}, **FREE)
    editor.open("theirs", unsaved="typed\n")
    api.script(Reply(edit("mine", "a", "b"), bash("cat mine theirs")))

    await editor.run()

    assert api.result() == "b\na\n\n[The command saw the disk, not the user's unsaved changes in: theirs]"
    assert (root / "theirs").read_text() == "a\n"


async def test_without_the_save_request_the_command_starts_once_the_user_saves(start, api, root):
    editor = await start({"f": "a\n"}, "helix", extensions=(), **FREE)
    api.script(edit("f", "a", "b"), bash("cat f"))
    running = asyncio.create_task(editor.run())

    await until(lambda: "to run the command: f" in editor.notices)
    assert (root / "f").read_text() == "a\n"
    assert "Save all" in editor.client.diagnostics[editor.uri("f")][0].message
    editor.save("f")

    await running
    assert api.result() == "b\n"


async def test_a_save_never_overwrites_a_newer_file_and_the_command_does_not_run(start, api, root):
    editor = await start({"f": "a\n"}, **FREE)
    api.script(edit("f", "a", "b"), Reply(lambda: (root / "f").write_text("newer\n"), bash("touch ran")))

    await editor.run()

    assert ((root / "f").read_text(), (root / "ran").exists()) == ("newer\n", False)
    assert "Not run" in api.result()
    assert "Could not save f" in editor.notices


async def test_the_model_hears_what_format_on_save_changed_and_revert_still_works(start, api):
    editor = await start({"f": "a = 1\n"}, **FREE)
    editor.format = lambda text: text.replace("b=2", "b = 2")
    api.script(edit("f", "a = 1", "b=2"), bash("true"))

    await editor.run()

    assert "-b=2\n+b = 2" in api.told()
    await editor.command("revert")
    assert editor.text("f") == "a = 1\n"


async def test_the_time_limit_ends_the_whole_group_and_keeps_the_output(start, api):
    editor = await start(**FREE)
    api.script(bash("(echo $BASHPID; exec sleep 60) | cat", timeout=1))
    await editor.run()
    assert "time limit of 1 s" in api.result()
    await until(lambda: not alive(int(api.result().split()[0])))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat; echo end", "end\n"),
        ("sleep 60 & echo started", "started\n"),
        ("setsid sleep 3 & echo started", "started\n"),
        ("echo $PAGER $GIT_PAGER; ${GIT_EDITOR} || echo no editor", "cat cat\nno editor\n"),
        ("printf '\\xff'; exit 3", "\ufffd\n[Exit status 3.]"),
        ("true", "(no output)"),
    ],
)
async def test_a_command_cannot_hang_on_stdin_a_pager_or_a_child(start, api, command, output):
    editor = await start(**FREE)
    editor.answer = "yes"
    api.script(bash(command))
    await editor.run()
    assert api.result() == output


async def test_output_is_capped_keeps_both_ends_and_shows_live(start, api):
    editor = await start(**FREE)
    api.script(bash("echo first; sleep 0.5; yes | head -c 10000000; echo last"))
    await editor.run()
    assert len(api.result()) < 31_000
    assert all(part in api.result() for part in ("first", "bytes cut", "last", "read or grep"))
    assert editor.seen("output")[0]["text"] == "first\n"


async def test_a_background_job_is_read_and_stopped_and_another_ends_with_the_server(start, api):
    editor = await start(**FREE)
    editor.answer = "yes"
    server = bash("echo $$; sleep 0.8; echo later; exec sleep 60", background=True)
    api.script(
        server,
        Call("job", {"id": 1, "wait": 2}),
        Call("job", {"id": 1, "stop": True}),
        server,
        Call("job", {"id": 2, "wait": 1}),
    )

    await editor.run()

    assert "later" in api.result(1)
    assert "Job 1 ended" in api.result(2)
    pid = next(int(word) for word in (api.result(3) + api.result(4)).split()[4:] if word.isdigit() and int(word) > 2)
    assert alive(pid)
    await editor.stop()
    await until(lambda: not alive(pid))


async def test_reads_start_while_the_reply_streams_and_effects_wait_for_its_end(start, api, root):
    editor = await start({"early": "early", "late": "before"}, **FREE)
    happened = []

    def look():
        happened.extend([[event["title"] for event in editor.seen("call")], (root / "late").read_text()])

    api.script(Reply(read("early"), bash("printf after > late"), read("late"), 1.0, look, "Still talking."))
    await editor.run()

    assert happened == [["Read early"], "before"]
    assert api.result(2) == "after"


async def test_once_the_user_has_saved_minis_edit_their_later_typing_is_theirs_alone(start, api, root):
    editor = await start({"f": "a\n"}, **FREE)
    editor.open("f", unsaved="a\nmine\n")
    api.script(edit("f", "a", "b"), "Done.", bash("true"))
    await editor.run()
    editor.save("f")
    editor.type("f", "half typed", 0)
    await editor.run()
    assert (root / "f").read_text() == "b\nmine\n"


async def test_a_task_sent_right_after_a_cancel_runs(start, api, root):
    editor = await start(**FREE)
    api.script(bash("touch up; sleep 30"))
    await editor.run(wait=False)
    await until((root / "up").exists)
    _, outcome = await asyncio.gather(editor.command("cancel"), editor.run("This instead"))
    assert outcome["status"] == "done"
