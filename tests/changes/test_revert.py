"""Review and revert take back only mini's work."""

import os
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.api import Call, Reply, bash, edit, read, write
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
    assert "<branch>other</branch>" in api.told()


@pytest.mark.parametrize("command", ["echo '*.pyc' > .gitignore", "mv notes/mine mine"])
async def test_a_file_that_a_command_brought_out_of_hiding_is_not_taken_for_its_work(start, api, root, command):
    editor = await start({".gitignore": "notes/\n", "notes/mine": "my only copy\n"}, **FREE)
    os.utime(root / "notes/mine", (0, 0))
    api.script(bash(f"{command}; touch made"))
    await editor.run()
    await editor.command("revert")
    assert [path.read_text() for path in root.rglob("mine")] == ["my only copy\n"]


async def test_a_file_that_a_command_moved_goes_back(start, api, root):
    editor = await start({"old": TEXT}, **FREE)
    os.utime(root / "old", (0, 0))
    editor.answer = "yes"
    api.script(bash("mv old new"))
    await editor.run()
    await editor.command("revert")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"old": TEXT}


@pytest.mark.parametrize("profile", PROFILES)
async def test_an_open_file_that_a_command_removed_comes_back_on_disk(start, api, root, profile):
    editor = await start({"f": TEXT}, profile, **FREE)
    editor.open("f")
    api.script(bash("rm f"))
    await editor.run()
    await editor.command("revert")
    assert (root / "f").read_text() == editor.text("f") == TEXT


async def test_a_line_that_was_last_gets_an_ending_when_the_users_line_follows_it(start, api):
    editor = await start({"f": "a = 1"})
    api.script(edit("f", "a = 1", "a = 1\nb = 2\n"))
    await editor.run()
    editor.type("f", "c = 3\n", len(editor.text("f")))
    await editor.command("revert")
    assert editor.text("f") == "a = 1\nc = 3\n"


async def test_a_chain_of_moves_is_undone_from_its_end(start, api, root):
    editor = await start({"main": "old", "new": "new"})
    api.script(Call("move", {"path": "main", "to": "legacy"}), Call("move", {"path": "new", "to": "main"}))
    await editor.run()
    await editor.command("revert")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"main": "old", "new": "new"}


async def test_a_revert_that_partly_failed_can_be_tried_again(start, api):
    editor = await edited(start, api)
    api.script(edit("f", "one", "1"), write("g", "x"))
    await editor.run()
    await editor.command("set", {"editor_timeout": 1})
    editor.before_edit = lambda: "drop" if editor.uri("f") in str(editor.edits[-1]) else None
    assert (await editor.command("revert"))["reverted"] == ["g"]

    editor.before_edit = None
    await editor.command("revert")
    assert editor.text("f") == "one\nTWO\nthree\nFOUR\nfive\n"


async def test_a_delete_that_is_refused_leaves_the_file_and_its_edits_revertible(start, api, root):
    editor = await start({"f": "one\n"}, "plain")
    editor.answer = "yes"
    api.script(edit("f", "one", "1"), Call("delete", {"path": "f"}))
    await editor.run()
    await editor.command("revert")
    assert ("cannot delete" in api.result(1), editor.text("f")) == (True, "one\n")


@pytest.mark.parametrize("created", [False, True])
async def test_a_file_that_was_being_made_anew_when_the_server_died_comes_back(start, api, root, created):
    editor = await start({"f": TEXT}, **FREE)

    async def crash():
        await editor.kill()
        if created:
            (root / "f").touch()
        return "drop"

    editor.before_edit = crash
    api.script(bash("rm f"), write("f", "new\n"))
    await editor.run(wait=False)
    await editor.process.wait()

    editor = await start()
    editor.answer = "yes"
    await editor.command("revert")
    assert (root / "f").read_text() == TEXT


async def test_code_that_was_moved_to_another_file_stays_there_if_it_cannot_go_back(start, api):
    editor = await start({"a": TEXT})
    api.script(write("b", "two\nthree\n"), edit("a", "two\nthree", "import b"), write("c", "other\n"))
    await editor.run()
    editor.type("a", "!", len("one\nimport b"))
    result = await editor.command("revert")
    assert (result["reverted"], editor.text("b")) == (["c"], "two\nthree\n")
    assert result["left"] == ["a:2, which you changed too", "b:1, which has text that cannot go back to where it was"]


async def test_a_revert_that_was_never_saved_can_be_made_again_and_then_no_more(start, api, root):
    editor = await start({"f": TEXT}, "helix", extensions=())
    for old, new in ("two", "2"), ("2", "two"):
        api.script(edit("f", old, new))
        await editor.run()
        editor.save("f")
    await editor.command("revert")
    editor.close("f")

    assert (await editor.command("revert"))["reverted"] == ["f"]
    assert editor.text("f") == TEXT.replace("two", "2")
    await editor.command("revert")
    with pytest.raises(JsonRpcException, match="nothing to revert"):
        await editor.command("revert")
    assert editor.text("f") == TEXT


async def test_typing_in_a_file_that_mini_made_and_then_deleted_comes_back(start, api, root):
    editor = await start()
    editor.answer = "yes"
    typing = editor.soon(lambda: editor.type("made", "mine", 1))
    api.script(write("made", "x\n"), Reply(typing, Call("delete", {"path": "made"})))
    await editor.run()
    await editor.command("revert")
    assert (root / "made").read_text() == "xmine\n"


async def test_a_file_that_was_typed_in_deleted_and_replaced_comes_back_with_the_typing(start, api, root):
    editor = await start({"f": TEXT, "other": "else\n"})
    editor.answer = "yes"
    typing = editor.soon(lambda: editor.type("f", "!", len("one\n2")))
    replacing = Call("delete", {"path": "f"}), Call("move", {"path": "other", "to": "f"})
    api.script(edit("f", "two", "2"), Reply(typing, *replacing))
    await editor.run()
    await editor.command("revert")
    assert [editor.text(name) for name in ("f", "other")] == [TEXT.replace("two", "2!"), "else\n"]


async def test_the_buffer_that_helix_kept_of_a_deleted_file_is_reverted_too(start, api, root):
    editor = await start({"f": TEXT}, "helix", extensions=())
    editor.answer = "yes"
    api.script(edit("f", "two", "2"), Call("delete", {"path": "f"}))
    await editor.run(permissions={"allow": ["Delete"]})
    await editor.command("revert")
    assert (editor.text("f"), (root / "f").read_text()) == (TEXT, TEXT)


@pytest.mark.parametrize("asks_for_review", [False, True])
@pytest.mark.parametrize(
    ("old", "typed"),
    [("total\nb\nc\nd\ne\n", "b\nc\nd\ne\ntotal\n"), ("x = total\nb\n", "xy = total\nb\n")],
    ids=["moves the line", "types in the line"],
)
async def test_keys_that_overtake_an_edit_count_as_typed_before_it(start, api, old, typed, asks_for_review):
    editor = await start({"f": old}, extensions=("save", "events", "confirm"))
    editor.open("f")

    async def type_once():
        editor.before_edit = None
        editor.type("f", typed, 0, len(old))
        if asks_for_review:
            await editor.request("mini/changes")

    editor.before_edit = type_once
    api.script(edit("f", "total", "sum"))
    await editor.run()

    [file] = await editor.request("mini/changes")
    [line] = [line for line in typed.splitlines(True) if "total" in line]
    assert [hunk["removed"] for hunk in file["hunks"]] == [line]
    assert ((await editor.command("revert"))["left"], editor.text("f")) == ([], typed)


@pytest.mark.parametrize(
    ("old", "new", "key", "at"),
    [("one", "one\nadded", "!", 4), ("\n", "added\n", "!\n", 5), ("}\n", "added\n", "!\n}", 5)],
    ids=["after a last line with no newline", "over a blank line", "over a bracket"],
)
async def test_a_hunk_that_is_typed_in_stays_under_review_though_its_old_line_is_there(start, api, old, new, key, at):
    editor = await start({"f": old})
    api.script(read("f"), write("f", new))
    await editor.run()
    editor.type("f", key, at)
    typed = editor.text("f")

    assert (await editor.command("revert"))["left"] == ["f:1, which you changed too"]
    assert (editor.text("f"), [file["path"] for file in await editor.request("mini/changes")]) == (typed, ["f"])


@pytest.mark.parametrize(
    ("encoding", "line", "new"),
    [
        ("latin-1", b"it\x92s", b"it\x92s so"),
        ("cp1251", b"\xf1\xeb\xee\xe2\xee", b"word"),
        ("cp850", b"\x82t\x82", b"x"),
    ],
)
async def test_a_closed_file_that_the_editor_decoded_another_way_waits_to_be_opened(
    start, api, cli, root, encoding, line, new
):
    data = b"\xe0 bas\n\n" + line + b"\n"
    editor = await start({"f": data}, extensions=("save", "ask", "reload", "confirm"))
    editor.shown, editor.stored = lambda disk: disk.decode(encoding), lambda text: text.encode(encoding)
    editor.open("f")
    api.script(edit("f", line.decode(encoding), new.decode(encoding)))
    await editor.run()
    editor.close("f")

    assert "Left f: it is not UTF-8, and mini edited it as the editor decoded it. Open it" in cli("revert").stdout
    assert (root / "f").read_bytes() == data.replace(line, new)
    editor.open("f")
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert (root / "f").read_bytes() == data


@pytest.mark.parametrize("wrong", ["utf-8", "cp1252"])
async def test_a_file_that_is_open_in_another_encoding_is_not_taken_for_typed_in(start, api, root, wrong):
    editor = await start({"f": "слово\n".encode("cp1251")}, extensions=("save", "ask", "reload", "confirm"))

    def open_as(encoding):
        editor.close("f")
        editor.shown, editor.stored = lambda disk: disk.decode(encoding, "replace"), lambda text: text.encode(encoding)
        editor.open("f")

    open_as("cp1251")
    api.script(edit("f", "слово", "дело"))
    await editor.run()
    open_as(wrong)
    left = (await editor.command("revert"))["left"]
    assert left == ["f: it is open in another encoding than when mini edited it. Reopen it in that one"]
    open_as("cp1251")
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert (root / "f").read_bytes() == "слово\n".encode("cp1251")


async def test_a_legacy_file_that_an_edit_left_as_ascii_gets_its_own_bytes_back(start, api, cli, root):
    editor = await start({"f": b"caf\xe9\n"}, extensions=("save", "confirm"))
    editor.shown, editor.stored = lambda disk: disk.decode("cp1252"), lambda text: text.encode("cp1252")
    editor.open("f")
    api.script(edit("f", "café", "coffee"))
    await editor.run()
    editor.close("f")
    assert (cli("revert").returncode, (root / "f").read_bytes()) == (0, b"caf\xe9\n")


async def test_a_key_that_is_saved_just_after_a_file_has_moved_home_is_no_failed_revert(start, api):
    editor = await start({"a": "one\n"}, "nvim", ("save", "reload", "confirm"))
    api.script(edit("a", "one", "1"), Call("move", {"path": "a", "to": "b"}))
    await editor.run()

    async def amid_typing(params):
        answer = await editor.on_edit(params)
        if "oldUri" in str(params):
            await editor.request("mini/state")
            editor.lag = 60
            editor.type("a", "y", 0)
            editor.write("a")
        return answer

    editor.on("workspace/applyEdit", amid_typing)
    editor.type("b", "x\n", 0)
    assert ((await editor.command("revert"))["left"], editor.text("a")) == ([], "yx\none\n")
