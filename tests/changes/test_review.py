"""The review holds all that mini changed and the user has not kept, reverted or committed."""

import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig import put
from tests.rig.api import Call, Reply, bash, edit, write
from tests.rig.editor import until

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
TEXT = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def git(root, env):
    def git(*arguments, folder=root):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)

    return git


async def review(editor, params=None):
    """Each file's hunks, as their line, their size and the text that they replaced."""
    files = await editor.request("mini/changes", params)
    return {file["path"]: [(h["line"], h["count"], h["removed"]) for h in file["hunks"]] for file in files}


async def hunk(editor, name, index=0):
    (file,) = await editor.request("mini/changes", {"uri": editor.uri(name)})
    return {"uri": file["uri"], "hunk": file["hunks"][index]["id"]}


async def task(editor, api, *steps):
    api.script(*steps)
    assert (await editor.run())["status"] == "done"


async def test_it_lasts_through_follow_ups_new_conversations_and_restarts(start, api):
    editor = await start({"a": TEXT, "b": TEXT})
    await task(editor, api, edit("a", "two", "2"))
    await task(editor, api, edit("b", "one", "1"))
    await editor.command("new")
    await task(editor, api, edit("a", "2", "II"), edit("a", "five", "5"))
    expected = {"a": [(1, 1, "two\n"), (4, 1, "five\n")], "b": [(0, 1, "one\n")]}
    assert await review(editor) == expected
    await editor.kill()

    editor = await start()
    await editor.until("changes")
    assert await review(editor) == expected
    assert await review(editor, {"uri": editor.uri("b")}) == {"b": expected["b"]}
    assert await editor.request("mini/original", {"uri": editor.uri("a")}) == TEXT
    await editor.command("revert")
    assert await review(editor) == {"a": [(1, 1, "two\n")], "b": [(0, 1, "one\n")]}
    await editor.command("revert", {"uri": editor.uri("a")})
    await editor.command("keep")
    assert (editor.text("a"), editor.text("b")[:2], await review(editor)) == (TEXT, "1\n", {})


async def test_a_kept_hunk_outlasts_every_revert_and_the_task_before_is_not_taken_for_its_task(start, api):
    editor = await start({"earlier": "a\n", "f": TEXT})
    await task(editor, api, edit("earlier", "a", "b"))
    await task(editor, api, edit("f", "two", "2"), edit("f", "four", "4"))
    await editor.command("keep", await hunk(editor, "f"))
    await editor.command("revert", await hunk(editor, "f"))

    result = await editor.command("revert")

    assert result["text"] == "Nothing was reverted. All that the last task changed is kept or undone already."
    assert (editor.text("f"), editor.text("earlier")) == (TEXT.replace("two", "2"), "b\n")
    assert (await editor.command("revert"))["reverted"] == ["earlier"]


async def test_a_hunk_that_two_tasks_built_is_kept_from_both_even_after_a_move(start, api):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"), edit("f", "five", "5"))
    await task(editor, api, edit("f", "2", "II"), Call("move", {"path": "f", "to": "g"}))
    editor.type("g", "zero\n", 0)
    await editor.command("keep", await hunk(editor, "g"))

    results = [await editor.command("revert") for _ in range(2)]

    assert [result["text"] for result in results] == ["Reverted f."] * 2
    assert editor.text("f") == "zero\n" + TEXT.replace("two", "II")


@pytest.mark.parametrize(("answer", "text"), [("no", "one\na\nb!\nc\nd\nthree\nfour\nfive\n"), ("yes", TEXT)])
async def test_a_hunk_survives_typing_inside_it_and_its_revert_asks_about_that_typing(start, api, answer, text):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "a\nb\nc\nd"))
    before = await hunk(editor, "f")
    editor.type("f", "!", len("one\na\nb"))

    assert (await review(editor), await hunk(editor, "f")) == ({"f": [(1, 4, "two\n")]}, before)
    editor.answer = answer
    await editor.command("revert", before)

    assert "-b!" in editor.questions[0]["detail"]
    assert editor.text("f") == text


async def test_typing_in_a_hunk_is_not_forgotten_when_mini_edits_the_file_again(start, api):
    editor = await start({"f": TEXT})
    typing = editor.soon(lambda: editor.type("f", "!", len("one\na")))
    await task(editor, api, edit("f", "two", "a\nb"), Reply(typing, edit("f", "five", "5")))

    result = await editor.command("revert")

    assert editor.text("f") == "one\na!\nb\nthree\nfour\nfive\n"
    assert result["text"] == "Reverted f. Left f:2, which you changed too."
    assert await review(editor) == {"f": [(1, 2, "two\n")]}


async def test_a_typed_in_hunk_is_still_under_review_once_its_deleted_file_is_back(start, api):
    editor = await start({"f": TEXT})
    editor.answer = "yes"
    typing = editor.soon(lambda: editor.type("f", "!", len("one\n2")))
    await task(editor, api, edit("f", "two", "2"), edit("f", "five", "5"), Reply(typing, Call("delete", {"path": "f"})))

    result = await editor.command("revert")

    assert (result["text"], editor.text("f")) == (
        "Reverted f. Left f:2, which you changed too.",
        TEXT.replace("two", "2!"),
    )
    assert await review(editor) == {"f": [(1, 1, "two\n")]}


async def test_an_undone_hunk_leaves_and_a_redone_one_returns(start, api):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two\n", ""))
    editor.undo("f")
    assert await review(editor) == {}
    editor.type("f", "", len("one\n"), len("one\ntwo\n"))
    assert await review(editor) == {"f": [(1, 0, "two\n")]}


async def test_undoing_the_last_edits_of_a_hunk_does_not_make_it_the_users(start, api):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"), edit("f", "2\nthree", "II\nIII"), edit("f", "one", "I"))
    editor.undo("f")
    editor.undo("f")
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == TEXT


async def test_an_expanded_import_is_one_hunk_and_reverts_to_the_import(start, api):
    rest = "".join(f"\n\ndef f{number}():\n    return {number}\n" for number in range(200))
    old, new = "from shop import a, b\n", "from shop import (\n    a,\n    b,\n)\n\n\nLIMIT = 1\n"
    editor = await start({"f.py": old + rest})
    await task(editor, api, edit("f.py", old, new), edit("f.py", "return 150", "pass"))

    assert (await review(editor))["f.py"] == [(0, 7, old), (610, 1, "    return 150\n")]
    await editor.command("revert", await hunk(editor, "f.py"))
    assert editor.text("f.py") == old + rest.replace("return 150", "pass")


async def test_what_is_committed_leaves_and_the_client_hears_of_it(start, api, root, git):
    put(root, {"a": TEXT, "b": TEXT, "gone": "x\n", "lib/c": TEXT})
    for folder in (root / "lib", root):
        git("init", "-q", folder=folder)
        git("add", ".", folder=folder)
        git("commit", "-m", "First", folder=folder)
    editor = await start()
    editor.answer = "yes"
    edits = [edit(name, old, old.upper()) for name in ("a", "b", "lib/c") for old in ("one", "four")]
    await task(editor, api, Reply(*edits, write("new", "x\n"), Call("delete", {"path": "gone"})))
    both = [(0, 1, "one\n"), (3, 1, "four\n")]
    assert await review(editor) == {"a": both, "b": both, "lib/c": both, "new": [(0, 1, "")], "gone": [(0, 0, "x\n")]}

    editor.type("a", "!", len("ONE"))
    editor.save("a")
    (root / "b").write_text(TEXT.replace("one", "ONE"))  # as `git add -p` would stage it
    git("add", "a", "b", "gone")
    (root / "b").write_text(editor.text("b"))
    editor.events.clear()
    git("commit", "-m", "Part")

    await until(lambda: editor.seen("changes"))
    assert await review(editor) == {"b": both[1:], "lib/c": both, "new": [(0, 1, "")]}
    git("commit", "-am", "Library", folder=root / "lib")
    editor.type("a", "?", 0)
    assert await review(editor) == {"b": both[1:], "new": [(0, 1, "")]}


async def test_a_change_on_top_of_a_commit_shows_only_itself_and_reverting_the_commits_task_asks(start, api, root, git):
    git("init", "-q")
    editor = await start({"f": TEXT})
    git("add", ".")
    git("commit", "-m", "First")
    await task(editor, api, edit("f", "two", "2"))
    git("commit", "-am", "Second")
    await task(editor, api, edit("f", "2", "II"))
    assert await review(editor) == {"f": [(1, 1, "2\n")]}

    await editor.command("revert")
    await editor.command("revert")

    assert [question["detail"] for question in editor.questions] == ["f: committed since"]
    assert editor.text("f") == TEXT.replace("two", "2")


async def test_it_lists_binary_files_and_modes_but_no_ignored_output_or_caches(start, api):
    editor = await start({".gitignore": "out/\n", "run": "x\n"}, **FREE)
    command = r"mkdir out __pycache__ new; touch out/a __pycache__/b; printf '\0' > new/bin; chmod +x run"
    await task(editor, api, bash(command))
    files = await editor.request("mini/changes")
    assert [(file["path"], file["kind"], file["hunks"]) for file in files] == [
        ("new/bin", "created", []),
        ("run", "modified", []),
    ]


async def test_reverting_a_new_file_takes_the_folders_that_were_made_for_it(start, api, root):
    editor = await start()
    await task(editor, api, write("a/b/one", "1\n"), write("a/two", "2\n"))
    await editor.command("revert", await hunk(editor, "a/b/one"))
    assert [path.name for path in root.rglob("*")] == ["a", "two"]
    await editor.command("revert", {"uri": editor.uri("a/two")})
    assert list(root.iterdir()) == []


async def test_a_hunk_that_mini_has_changed_since_is_neither_kept_nor_reverted_unseen(start, api):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"))
    seen = await hunk(editor, "f")
    await task(editor, api, edit("f", "2", "II"))
    for command in ("keep", "revert"):
        with pytest.raises(JsonRpcException, match="has changed or is gone"):
            await editor.command(command, seen)


@pytest.mark.parametrize("whole_task", [True, False])
async def test_what_format_on_save_does_as_mini_saves_is_reviewed_and_reverted(start, api, root, whole_task):
    text = "import b\nimport a\n\nx  = 1\n\ny = 2\n"
    editor = await start({"f": text}, extensions=("save", "events", "ask", "reload"))
    editor.format = lambda text: text.replace("  ", " ").replace("b\nimport a", "a\nimport b")
    await task(editor, api, edit("f", "y = 2", "y  = 3"))
    assert await editor.request("mini/original", {"uri": editor.uri("f")}) == text

    result = await editor.command("revert", None if whole_task else {"uri": editor.uri("f")})

    assert (result["text"], editor.text("f"), (root / "f").read_text()) == ("Reverted f.", text, text)
    assert await review(editor) == {}


async def test_typing_that_was_formatted_as_mini_saved_it_comes_back_as_it_was_typed(start, api, root):
    editor = await start({"f": "x  = 1\n\ny = 2\n"}, extensions=("save", "events", "ask", "reload"), **FREE)
    editor.format = lambda text: text.replace("  ", " ")
    editor.open("f", "x  = 1\n\ny = 2\n\nmine  = 3\n")
    await task(editor, api, Reply(1.1, edit("f", "y = 2", "y = 3")), bash("touch made"))  # the typing has paused
    assert (root / "f").read_text() == "x = 1\n\ny = 3\n\nmine = 3\n"
    await editor.command("revert")
    assert editor.text("f") == "x  = 1\n\ny = 2\n\nmine  = 3\n"


@pytest.mark.parametrize("looks", [False, True], ids=["unwatched", "watched"])
@pytest.mark.parametrize(("second", "put_away"), [("five", "commit"), ("five", "stash"), ("two", "stash")])
async def test_a_stashed_change_returns_though_mini_edited_the_file_meanwhile(
    start, api, root, git, second, put_away, looks
):
    async def user_runs(*arguments):
        editor.close("f")
        git(*arguments)
        if looks:
            await review(editor)

    git("init", "-q")
    editor = await start({"f": TEXT})
    editor.answer = "yes"
    git("add", ".")
    git("commit", "-m", "First")
    await task(editor, api, edit("f", "two", "2"))
    await user_runs("stash")
    await task(editor, api, edit("f", second, "second"))
    await (user_runs("commit", "-am", "Second") if put_away == "commit" else user_runs("stash"))
    without_first = editor.text("f")
    await user_runs("stash", "pop", "stash@{0}" if put_away == "commit" else "stash@{1}")

    assert await review(editor) == {"f": [(1, 1, "two\n")]}
    editor.type("f", "!", len("one\n2"))
    assert await review(editor) == {"f": [(1, 1, "two\n")]}
    await editor.command("revert", await hunk(editor, "f"))
    assert (editor.text("f"), await review(editor)) == (without_first, {})


@pytest.mark.parametrize(("then", "text"), [("revert", TEXT), ("keep", TEXT.replace("two", "2"))])
async def test_a_change_that_was_stashed_in_the_middle_of_its_task_is_that_tasks_again(start, api, root, then, text):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"), Reply(editor.soon(lambda: editor.undo("f")), edit("f", "five", "5")))
    editor.type("f", "2", len("one\n"), len("one\ntwo"))
    if then == "keep":
        await editor.command("keep", await hunk(editor, "f"))
    await editor.command("revert")
    assert editor.text("f") == text


async def test_lines_like_a_stashed_change_are_the_users_in_any_other_place(start, api):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "one\n", "one\nnew\n"))
    editor.undo("f")
    await task(editor, api, edit("f", "five", "5"))
    editor.type("f", "new\n", len("one\ntwo\nthree\n"))
    assert await review(editor) == {"f": [(5, 1, "five\n")]}


@pytest.mark.parametrize("elsewhere", [{"f": TEXT.replace("two", "other")}, {}])
async def test_a_stash_and_another_branch_take_nothing_out_of_it_for_good(start, api, root, git, elsewhere):
    git("init", "-qb", "other")
    put(root, {"earlier": "a\n", **elsewhere})
    git("add", ".")
    git("commit", "-m", "Other")
    git("checkout", "-b", "main")
    editor = await start({"f": TEXT})
    git("add", ".")
    git("commit", "-m", "Main")
    await task(editor, api, edit("earlier", "a", "b"))
    await task(editor, api, edit("f", "two", "2"))
    editor.close("f")
    git("stash", "push", "f")
    result = await editor.command("revert")
    git("checkout", "other")
    assert list(await review(editor)) == ["earlier"]
    git("checkout", "main")
    git("stash", "pop")

    assert result["text"].startswith("Nothing was reverted. The changes to f are not there now")
    assert (await review(editor))["f"] == [(1, 1, "two\n")]
    editor.answer = "yes"
    assert [(await editor.command("revert"))["reverted"] for _ in range(2)] == [["f"], ["earlier"]]


async def test_what_the_user_writes_where_they_discarded_minis_work_is_theirs(start, api, root):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"), write("new", "x\n"))
    editor.undo("f")
    editor.close("new")
    (root / "new").unlink()
    assert await review(editor) == {}
    editor.type("f", "!", len("one\ntwo"))
    put(root, {"new": "mine\n"})
    assert await review(editor) == {}


async def test_a_hunk_goes_with_the_block_that_the_user_moves(start, api):
    first, second = "def f():\n    a()\n    b()\n", "def g():\n    c()\n    d()\n    e()\n"
    editor = await start({"f": first + second})
    await task(editor, api, edit("f", "a()", "A()"))
    editor.open("f", second + first.replace("a()", "A()"))
    assert await review(editor) == {"f": [(5, 1, "    a()\n")]}
    await editor.command("revert")
    assert editor.text("f") == second + first


async def test_a_new_branch_at_the_same_commit_raises_no_question_and_a_first_commit_does(start, api, git):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "two", "2"))
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-m", "First")
    await task(editor, api, edit("f", "five", "5"))
    git("checkout", "-b", "feature")
    await editor.command("revert")
    await editor.command("revert")
    assert [question["detail"] for question in editor.questions] == ["f: committed since"]


@pytest.mark.parametrize("whole_task", [True, False])
async def test_a_revert_that_is_discarded_with_the_users_typing_can_be_made_again(start, api, root, whole_task):
    editor = await start({"f": TEXT})
    await task(editor, api, edit("f", "five", "5"))
    editor.type("f", "!", 0)
    await editor.command("revert", None if whole_task else await hunk(editor, "f"))
    assert await review(editor) == {}
    editor.close("f")
    assert await review(editor) == {"f": [(4, 1, "five\n")]}
    await editor.command("revert")
    assert (root / "f").read_text() == TEXT


@pytest.mark.parametrize(("profile", "extensions"), [("helix", ()), ("vscode", ("save", "confirm", "reload"))])
@pytest.mark.parametrize("deletes", [False, True])
async def test_nothing_is_left_once_each_task_on_a_new_file_is_reverted(start, api, root, profile, extensions, deletes):
    editor = await start({}, profile, extensions)
    calls = [write("z", "z\n"), edit("z", "z", "zz"), *[Call("delete", {"path": "z"})] * deletes]
    for call in calls:
        await task(editor, api, call)
    for _ in calls:
        await editor.command("revert")
    assert (await review(editor), list(root.iterdir())) == ({}, [])
