"""Review and revert take back only mini's work."""

import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.api import Call, Reply, bash, edit, write
from tests.rig.editor import PROFILES

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
TEXT = "one\ntwo\nthree\nfour\nfive\n"


async def edited(start, api):
    editor = await start({"f": TEXT})
    api.script(edit("f", "two", "TWO"), edit("f", "four", "FOUR"))
    await editor.run()
    return editor


async def test_revert_keeps_what_the_user_typed_since_and_can_be_undone(start, api):
    editor = await edited(start, api)
    editor.type("f", "!", len("one\nTWO\nthree"))
    editor.type("f", "zero\n", 0)

    await editor.command("revert")

    assert editor.text("f") == "zero\none\ntwo\nthree!\nfour\nfive\n"
    editor.undo("f")
    assert editor.text("f") == "zero\none\nTWO\nthree!\nFOUR\nfive\n"


async def test_a_hunk_that_the_user_changed_too_is_left_and_named(start, api):
    editor = await edited(start, api)
    editor.type("f", "!", len("one\nTWO"))

    result = await editor.command("revert")

    assert editor.text("f") == "one\nTWO!\nthree\nfour\nfive\n"
    assert result["left"] == ["f:2, which you changed too"]


async def test_hunks_follow_the_text_and_are_kept_or_reverted_one_by_one(start, api):
    editor = await edited(start, api)
    (file,) = await editor.request("mini/changes")
    editor.type("f", "zero\n", 0)
    first, second = (await editor.request("mini/changes"))[0]["hunks"]

    assert [first, second] == [{**hunk, "line": hunk["line"] + 1} for hunk in file["hunks"]]
    assert (first["line"], first["count"], first["removed"]) == (2, 1, "two\n")
    assert await editor.request("mini/original", {"uri": file["uri"]}) == "zero\n" + TEXT

    await editor.command("revert", {"uri": file["uri"], "hunk": first["id"]})
    await editor.command("keep", {"uri": file["uri"], "hunk": second["id"]})
    assert editor.text("f") == "zero\none\ntwo\nthree\nFOUR\nfive\n"
    assert await editor.request("mini/changes") == []


async def test_revert_again_takes_back_the_task_before_even_after_a_restart(start, api, root):
    editor = await edited(start, api)
    api.script(edit("f", "TWO", "2"))
    await editor.run()
    await editor.run("Only a question")
    await editor.stop()
    editor = await start()
    await editor.command("resume")

    await editor.command("revert")
    assert (root / "f").read_text() == "one\nTWO\nthree\nFOUR\nfive\n"
    await editor.command("revert")
    assert (root / "f").read_text() == TEXT
    with pytest.raises(JsonRpcException, match="nothing to revert"):
        await editor.command("revert")
    await editor.run()
    assert "+two" in api.told()


async def test_typing_between_a_tasks_edits_is_the_users(start, api):
    editor = await start({"f": TEXT})
    api.script(
        edit("f", "two", "TWO"), Reply(editor.soon(lambda: editor.type("f", "zero\n", 0)), edit("f", "TWO", "2"))
    )
    await editor.run()
    await editor.command("revert")
    assert editor.text("f") == "zero\n" + TEXT


@pytest.mark.parametrize("profile", PROFILES)
async def test_created_moved_and_deleted_files_are_covered(start, api, root, profile):
    editor = await start({"old": TEXT, "doomed": "precious\n", "picture": b"\0\1"}, profile)
    editor.answer = "yes"
    moves = [Call("move", {"path": "old", "to": "dir/new"}), Call("move", {"path": "picture", "to": "image"})]
    api.script(Reply(write("made", "x\n"), *moves, edit("dir/new", "two", "2"), Call("delete", {"path": "doomed"})))
    await editor.run()
    kinds = {file["path"]: file["kind"] for file in await editor.request("mini/changes")}
    editor.type("dir/new", "mine\n", 0)

    await editor.command("revert")

    assert kinds == {"made": "created", "dir/new": "moved", "image": "moved", "doomed": "deleted"}
    assert sorted(path.name for path in root.rglob("*") if path.is_file()) == ["doomed", "old", "picture"]
    assert (editor.text("old"), (root / "doomed").read_text()) == ("mine\n" + TEXT, "precious\n")


async def test_a_created_file_that_the_user_wrote_in_is_not_deleted(start, api):
    editor = await start()
    api.script(write("made", "x\n"))
    await editor.run()
    editor.type("made", "mine\n", 2)
    await editor.command("revert")
    assert editor.text("made") == "mine\n"


async def test_what_a_command_changed_is_reverted_without_git(start, api, root):
    editor = await start({"f": TEXT, "gone": "x\n", ".gitignore": "build\n"}, **FREE)
    editor.answer = "yes"
    api.script(bash("sed -i s/two/2/ f; rm gone; touch made build"))

    assert (await editor.run())["changed"] == ["f", "gone", "made"]
    await editor.command("revert")

    assert {path.name: path.read_text() for path in root.iterdir()} == {
        "f": TEXT,
        "gone": "x\n",
        "build": "",
        ".gitignore": "build\n",
    }


async def test_what_the_user_saved_during_a_command_is_theirs_and_unclear_changes_ask(start, api, root):
    editor = await start({"saved": "a\n", "other": "a\n"}, **FREE)
    api.script(bash("echo; sleep 0.6; until [ -e ../go ]; do sleep 0.05; done"))
    editor.answer = "yes"
    await editor.run(wait=False)
    await editor.until("output")
    editor.open("saved", unsaved="mine\n")
    editor.save("saved")
    (root / "other").write_text("from another editor\n")
    await editor.request("mini/state")
    (root.parent / "go").touch()
    await editor.until("end")

    editor.answer = "no"
    await editor.command("revert")

    assert editor.questions[-1]["detail"] == "other: changed while a command ran"
    assert [(root / name).read_text() for name in ("saved", "other")] == ["mine\n", "from another editor\n"]


async def test_after_a_switch_of_branch_revert_asks_and_the_model_is_told(start, api, root):
    subprocess.run(["git", "init", "-qb", "main", root], check=True)
    editor = await edited(start, api)
    subprocess.run(["git", "symbolic-ref", "HEAD", "refs/heads/other"], cwd=root, check=True)

    await editor.command("revert")
    await editor.run()

    assert editor.questions[0]["detail"] == "f: changed on main"
    assert "TWO" in editor.text("f")
    assert "branch is now other" in api.told()
