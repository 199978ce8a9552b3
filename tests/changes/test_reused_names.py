"""A file that is moved to the name of a deleted one stays another file than that."""

import subprocess

import pytest

from tests.rig.api import Call, bash, edit, write

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
FILES = {"a": "one\n", "b": "two\n", "c": "three\n"}


def move(path, to):
    return Call("move", {"path": path, "to": to})


def delete(path):
    return Call("delete", {"path": path})


def files(editor):
    paths = [path for path in editor.root.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {str(path.relative_to(editor.root)): editor.text(path) for path in paths}


async def review(editor):
    return {file["path"]: file["kind"] for file in await editor.request("mini/changes")}


@pytest.fixture
def after(start, api):
    """Runs each list of calls as a task. Returns the editor, and the files as each task found them."""

    async def after(*tasks, given=FILES, git=False):
        editor = await start(given, extensions=("save", "ask", "reload", "confirm"), **FREE)
        if git:
            run(editor, "git init -q && git add . && git commit -qm first")
        editor.answer, states = "yes", []
        for calls in tasks:
            states.append(files(editor))
            api.script(*calls, "Done.")
            await editor.run()
            assert [result for result in api.results() if result.get("is_error")] == []
        return editor, states

    return after


def run(editor, command):
    command = command.replace("git commit", "git -c user.name=test -c user.email=test@example.com commit")
    subprocess.run(command, shell=True, check=True, cwd=editor.root)


TASKS = [
    [[delete("b"), move("a", "b")]],
    [[delete("b")], [move("a", "b")]],
    [[edit("a", "one", "1")], [delete("b")], [move("a", "b")]],
    [[edit("b", "two", "2")], [delete("b")], [move("a", "b")]],
    [[edit("a", "one", "1"), edit("b", "two", "2")], [delete("b"), move("a", "b")], [edit("b", "1", "uno")]],
    [[delete("b"), move("c", "b"), delete("b"), move("a", "b")]],
    [[move("b", "x"), move("c", "b"), delete("b"), move("a", "c"), move("c", "b")]],
    [[delete("b")], [write("b", "new\n")], [delete("b")], [move("a", "b")]],
    [[delete("b"), delete("c")], [write("c", "new\n")], [move("c", "b"), delete("b")], [move("a", "b")]],
    [[move("b", "x")], [move("x", "b"), delete("b"), move("a", "b")]],
    [[bash("rm b; mkdir b; echo in > b/f")], [bash("rm -r b"), move("a", "b")]],
]


@pytest.mark.parametrize("tasks", TASKS)
async def test_tasks_revert_in_turn_and_typing_goes_home_with_its_file(after, tasks):
    editor, states = await after(*tasks)
    editor.type("b", "mine\n", 0)

    for state in reversed(states):
        expected = {name: "mine\n" * (text in ("one\n", "1\n")) + text for name, text in state.items()}
        assert ((await editor.command("revert"))["left"], files(editor)) == ([], expected)
    assert await review(editor) == {}


async def test_a_key_in_a_line_of_the_moved_file_goes_home_too(after):
    editor, _ = await after([delete("b"), move("a", "b")])
    editor.type("b", "!", 3)
    assert (await editor.command("revert"))["text"] == "Reverted a, b."
    assert files(editor) == FILES | {"a": "one!\n"}


async def test_the_review_lists_both_and_each_is_reverted_on_its_own(after):
    editor, _ = await after([delete("b.py"), move("a", "b.py")], given={"a": "one\n", "b.py": "two\n"})
    assert await review(editor) == {"b (replaced).py": "deleted", "b.py": "moved"}
    replaced = {"uri": editor.uri("b (replaced).py")}

    result = await editor.command("revert", replaced)
    assert result["text"] == "Nothing was reverted. Left b (replaced).py: another file has the name b.py now."
    assert files(editor) == {"b.py": "one\n"}

    await editor.command("revert", {"uri": editor.uri("b.py")})
    assert (await editor.command("revert", replaced))["text"] == "Reverted b.py."
    assert (files(editor), await review(editor)) == ({"a": "one\n", "b.py": "two\n"}, {})


async def test_a_kept_delete_stays_when_the_move_goes_back(after):
    editor, _ = await after([delete("b"), move("a", "b")])
    await editor.command("keep", {"uri": editor.uri("b (replaced)")})
    assert (await editor.command("revert"))["text"] == "Reverted a."
    assert files(editor) == {"a": "one\n", "c": "three\n"}


@pytest.mark.parametrize("calls", [[delete("b"), move("a", "b")], [move("a", "x"), delete("x")]])
async def test_a_commit_ends_their_review_and_a_revert_then_asks(after, calls):
    editor, _ = await after(calls, git=True)
    run(editor, "git add -A && git commit -qm second")
    committed = files(editor)
    assert await review(editor) == {}

    editor.answer = "no"
    result = await editor.command("revert")
    assert (files(editor), {place.partition(": ")[2] for place in result["left"]}) == (committed, {"committed since"})


@pytest.mark.parametrize("typed", ["", "mine\n"])
async def test_a_stash_takes_both_out_of_the_review_until_it_is_popped(after, typed):
    editor, _ = await after([delete("b"), move("a", "b")], git=True)
    editor.type("b", typed, 0)
    editor.save("b")
    listed = await review(editor)
    run(editor, "git stash -q")
    editor.reload("b")
    assert await review(editor) == {}
    run(editor, "git stash pop -q")
    editor.reload("b")
    assert await review(editor) == listed
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], FILES | {"a": typed + "one\n"})


ALIKE = FILES | {"a": "same\none\nrest\n", "b": "same\ntwo\nrest\n"}


def check_out(editor, name):
    run(editor, f"git checkout -q {name}")
    editor.reload(name)


@pytest.mark.parametrize("given", [FILES, ALIKE], ids=["unlike", "alike"])
@pytest.mark.parametrize("looks_first", [True, False])
@pytest.mark.parametrize("tasks", [*TASKS[:4], [[move("a", "x")], [delete("b"), move("x", "b")]]])
async def test_a_moved_file_returns_as_it_was_after_a_checkout_of_the_one_it_replaced(after, tasks, given, looks_first):
    editor, states = await after(*tasks, given=given, git=True)
    check_out(editor, "b")
    editor.type("b", "mine\n", 0)
    if looks_first:
        assert await review(editor) == {"a": "deleted"}

    for _ in states:
        await editor.command("revert")
    assert (files(editor), await review(editor)) == (given | {"b": "mine\n" + given["b"]}, {})


@pytest.mark.parametrize("how", ["kept", "by the user", "moved away", "binary"])
async def test_it_does_so_however_the_name_had_come_free(after, api, root, how):
    given = {"a": b"\0one", "b": b"\0two"} if how == "binary" else {"a": b"one\n", "b": b"two\n"}
    editor, _ = await after(given=given, git=True)
    if how == "by the user":
        (root / "b").unlink()
    else:
        api.script(move("b", "x") if how == "moved away" else delete("b"))
        await editor.run()
    if how == "kept":
        await editor.command("keep")
    api.script(move("a", "b"))
    await editor.run()
    check_out(editor, "b")

    assert (await review(editor))["a"] == "deleted" and "b" not in await review(editor)
    assert (await editor.command("revert"))["reverted"] == ["a"]
    assert {name: (root / name).read_bytes() for name in given} == given


async def test_it_does_so_after_a_revert_has_moved_it_back_to_that_name(after):
    editor, _ = await after([delete("b"), move("a", "b")], [move("b", "x")], git=True)
    await editor.command("revert")
    check_out(editor, "b")
    assert ((await editor.command("revert"))["reverted"], files(editor)) == (["a"], FILES)


async def test_an_edit_after_such_a_checkout_is_of_the_file_that_is_there(after, api):
    editor, _ = await after([delete("b"), move("a", "b")], git=True)
    check_out(editor, "b")
    api.script(Call("read", {"path": "b"}), edit("b", "two", "2"))
    await editor.run()
    assert await review(editor) == {"a": "deleted", "b": "modified"}

    assert (await editor.command("revert"))["text"] == "Reverted b."
    assert (await editor.command("revert"))["reverted"] == ["a"]
    assert (files(editor), await review(editor)) == (FILES, {})


async def test_each_task_reverts_after_a_stash_of_a_moved_file_that_was_edited_later(after):
    editor, states = await after(*TASKS[4], git=True)
    for command in ("git stash -q", "git stash pop -q"):
        run(editor, command)
        editor.reload("b")
        await review(editor)
    for state in reversed(states):
        assert ((await editor.command("revert"))["left"], files(editor)) == ([], state)


async def test_it_does_so_though_the_deleted_file_was_unlike_what_git_has(after, api, root):
    editor, _ = await after(given=ALIKE, git=True)
    (root / "b").write_text("wholly rewritten\n")
    api.script(delete("b"), move("a", "b"))
    await editor.run()
    check_out(editor, "b")
    assert (await editor.command("revert"))["text"] == "Reverted a. Left b, whose name another file has now."
    assert files(editor) == ALIKE


async def test_it_does_so_without_git_after_a_copy_of_the_file_that_was_moved_away(after):
    editor, _ = await after([move("b", "x"), move("a", "b")], given=ALIKE)
    run(editor, "cp x b")
    assert (await editor.command("revert"))["reverted"] == ["a"]
    assert files(editor) == ALIKE | {"x": ALIKE["b"]}


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_file_that_is_unlike_the_moved_one_goes_home_only_after_a_yes(after, root, answer):
    other = "def old():\n    return 1\n"
    editor, _ = await after([move("a", "x")], given={"a": "def new(first):\n    return first + 1\n"})
    (root / "x").write_text(other)
    editor.answer = answer
    await editor.command("revert")
    [question] = editor.questions
    assert question["detail"] == "x: is unlike the file that mini moved there from a"
    assert files(editor) == {"a" if answer == "yes" else "x": other}


@pytest.mark.parametrize(
    "typed",
    [
        "def plus(firstly, secondly):\n    return firstly + secondly\n",
        "def plus(\n\tfirst,\n\tsecond,\n):\n\treturn (first+second)\n",
        "import more\n" * 100 + "def plus(first, second):\n    return 0\n",
    ],
    ids=["in each line", "reformatted", "much above"],
)
async def test_a_moved_file_that_was_worked_on_goes_home_with_no_question(after, typed):
    editor, _ = await after([move("a", "x")], given={"a": "def plus(first, second):\n    return first + second\n"})
    editor.open("x", typed)
    await editor.command("revert")
    assert (editor.questions, files(editor)) == ([], {"a": typed})


@pytest.mark.parametrize(
    ("other", "texts"),
    [
        ("one\n", ["one\n"]),
        ("two\n", ["one\ntwo\n"]),
        ("", ["", "one\n"]),
        ("import os\n\ndef old():\n    pass\n", ["mine\n\n    pass\n"]),
        ("{\n\n}\n", ["{\n\n}\nmine\n"]),
    ],
)
async def test_typing_in_a_moved_file_is_not_taken_for_the_return_of_the_one_it_replaced(after, other, texts):
    editor, _ = await after([delete("b"), move("a", "b")], given={"a": "one\n", "b": other}, git=True)
    for text in texts:
        editor.open("b", text)
        assert (await review(editor))["b"] == "moved"
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], {"a": texts[-1], "b": other})


async def test_a_name_of_the_greatest_length_comes_back(after):
    name = "n" * 255
    editor, [state] = await after([delete(name), move("a", name)], given={"a": "one\n", name: "two\n"})
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], state)


async def test_unsaved_text_goes_along_and_back(after, api):
    editor, _ = await after()
    editor.type("a", "mine\n", 0)
    api.script(delete("b"), edit("a", "one", "1"), move("a", "b"))
    await editor.run()
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], FILES | {"a": "mine\none\n"})


async def test_a_typed_in_hunk_is_under_review_again_though_its_file_was_deleted_and_made_anew(after, api):
    editor, _ = await after([edit("b", "two", "2")])
    editor.type("b", "!", 1)
    api.script(delete("b"), write("b", "new\n"))
    await editor.run()

    assert ((await editor.command("revert"))["text"], editor.text("b")) == ("Reverted b.", "2!\n")
    [file] = await editor.request("mini/changes")
    assert (file["path"], [hunk["removed"] for hunk in file["hunks"]]) == ("b", ["two\n"])


async def test_a_file_that_is_deleted_and_made_anew_is_otherwise_one_that_was_rewritten(after):
    editor, _ = await after([delete("b"), write("b", "new\n")])
    editor.type("b", "mine\n", 0)
    assert await review(editor) == {"b": "modified"}
    assert ((await editor.command("revert"))["text"], editor.text("b")) == ("Reverted b.", "mine\ntwo\n")


@pytest.mark.parametrize("in_one_task", [True, False])
async def test_a_draft_that_is_moved_over_a_deleted_file_is_a_rewrite_of_it(after, in_one_task):
    calls = [write("draft", "new\n"), delete("b"), move("draft", "b")]
    editor, states = await (after(calls) if in_one_task else after(calls[:1], calls[1:]))
    editor.type("b", "mine\n", len("new\n"))
    assert await review(editor) == {"b": "modified"}
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], states[-1] | {"b": "two\nmine\n"})


async def test_a_file_of_the_made_up_name_is_not_touched(after):
    editor, [state] = await after([delete("b"), move("a", "b")], given=FILES | {"b (replaced)": "real\n"})
    assert ((await editor.command("revert"))["left"], files(editor)) == ([], state)


async def test_a_file_that_is_reverted_but_cannot_go_home_is_called_both(after, root):
    editor, _ = await after([move("a", "x"), edit("x", "one", "1")])
    (root / "a").write_text("the user's\n")
    result = await editor.command("revert", {"uri": editor.uri("x")})
    assert (result["text"], editor.text("x")) == ("Reverted x. Left x: another file has the name a now.", "one\n")


async def test_the_last_hunk_of_a_file_that_was_made_anew_brings_its_mode_back(after, api, root):
    editor, _ = await after()
    (root / "b").chmod(0o755)
    api.script(delete("b"), write("b", "new\n"))
    await editor.run()
    [file] = await editor.request("mini/changes")
    await editor.command("revert", {"uri": file["uri"], "hunk": file["hunks"][0]["id"]})
    assert (editor.text("b"), (root / "b").stat().st_mode & 0o777) == ("two\n", 0o755)


async def test_a_binary_file_stays_under_review_though_the_text_that_took_its_name_is_typed_in(after, root):
    editor, _ = await after([delete("b"), write("b", "new\n")], given={"b": b"\0\1"})
    editor.type("b", "mine\n", 0)
    assert await review(editor) == {"b": "created", "b (replaced)": "deleted"}
    editor.undo("b")
    assert ((await editor.command("revert"))["left"], (root / "b").read_bytes()) == ([], b"\0\1")


SWAP = [move("a", "x"), move("b", "a"), move("x", "b")]
STUB = [move("a", "x"), write("a", "see x\n")]


@pytest.mark.parametrize("calls", [SWAP, STUB, TASKS[0][0]], ids=["swap", "stub", "replace"])
async def test_nothing_is_left_to_review_or_revert_once_git_has_undone_it_all(after, calls):
    editor, _ = await after(calls, git=True)
    run(editor, "git reset -q --hard; git clean -qf")
    for name in FILES:
        editor.reload(name)
    assert await review(editor) == {}
    editor.questions.clear()
    result = await editor.command("revert")
    assert (result["reverted"], result["left"], editor.questions, files(editor)) == ([], [], [], FILES)


async def test_an_edit_of_a_file_that_git_put_back_over_a_stub_is_an_edit(after, api):
    editor, _ = await after(STUB, git=True)
    run(editor, "git reset -q --hard; git clean -qf")
    editor.reload("a")
    api.script(Call("read", {"path": "a"}), edit("a", "one", "1"))
    await editor.run()
    assert await review(editor) == {"a": "modified"}
    assert ((await editor.command("revert", {"uri": editor.uri("a")}))["left"], files(editor)) == ([], FILES)
