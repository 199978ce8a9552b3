"""A command's move is no delete, and the file stays the user's."""

import os
import subprocess

import pytest

from tests.execution.test_overlay import LINES, each_client, run
from tests.execution.test_second_gate import files_in, listed
from tests.rig import SERVER, needs, put
from tests.rig.api import Call, bash

pytestmark = needs("bwrap")


@pytest.mark.parametrize("to", ["b", "out/b"])
@pytest.mark.parametrize("by", ["command", "tool"])
async def test_deleting_a_moved_file_still_asks(start, api, root, to, by):
    editor = await start({"a": "mine\n", ".gitignore": "out/\n"})
    api.script(bash("mkdir out; mv a c"), bash(f"mv c {to}"), bash(f"echo more >> {to}"))
    api.script(bash(f"rm {to}") if by == "command" else Call("delete", {"path": to}))
    await editor.run()
    assert (len(editor.questions), editor.text(to)) == (1, "mine\nmore\n")


async def test_a_large_file_moves_with_no_question_and_comes_back(start, api, root):
    editor = await start({"big": (data := os.urandom(17 * 2**20))})
    await run(editor, api, "mkdir d; mv big d/")
    assert (files_in(root), editor.questions) == (["d/big"], [])
    await run(editor, api, "rm d/big")
    assert listed(editor.questions[0]) == ["Delete d/big"]
    await editor.command("revert")
    assert (files_in(root), (root / "big").read_bytes() == data) == (["big"], True)


@each_client
@pytest.mark.parametrize("is_open", [True, False])
async def test_a_file_that_is_moved_and_changed_has_moved(start, api, root, profile, extensions, is_open):
    editor = await start({"old": LINES}, profile, extensions)
    typed = "typed\n" * is_open
    if is_open:
        editor.open("old", typed + LINES)
    await run(editor, api, "mv old new; sed -i s/two/2/ new")
    assert (files_in(root), editor.text("new"), editor.questions) == (["new"], typed + LINES.replace("two", "2"), [])
    assert "typed" not in (root / "new").read_text() or profile == "nvim"  # whose rename saves
    await editor.command("revert")
    assert (files_in(root), editor.text("old")) == (["old"], typed + LINES)


@pytest.mark.parametrize("line", ["rm empty; touch other", "rm a; ln -s nowhere a", "rm a; echo unlike > b"])
async def test_these_are_deletes(start, api, root, line):
    editor = await start({"empty": "", "a": LINES})
    await run(editor, api, line)
    assert (len(editor.questions), editor.text("empty"), editor.text("a")) == (1, "", LINES)


@pytest.mark.parametrize("profile", ["vscode", "nvim"])
async def test_moving_aside_and_back_leaves_nothing_to_review(start, api, profile):
    editor = await start({"a": "old\n"}, profile, ("save", "events", "ask", "confirm", "reload"))
    editor.open("a")
    await run(editor, api, "mv a b", "echo new > a", "mv b a")
    assert (editor.text("a"), await editor.request("mini/changes")) == ("old\n", [])


async def test_a_new_file_takes_the_buffer_that_helix_kept_of_a_deleted_one(start, api, root):
    editor = await start({"a": "old\n"}, "helix", ("events", "ask"), mode="auto")
    editor.open("a")
    await run(editor, api, "true")
    (root / "a").unlink()
    api.script(*map(bash, ("echo new > a", "mv a b", "mv b a", "cat a")))
    await editor.run()
    assert (api.result(), editor.text("a"), editor.save("a")) == ("new\n", "new\n", True)


@needs("unshare")
def test_modes_for_a_user_who_is_not_root(api, root, env):
    def mini(*lines):
        api.script(*map(bash, lines))
        as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        subprocess.run([*as_user, SERVER, "run", "Go"], cwd=root, env=env, stdin=subprocess.DEVNULL, check=True)
        return api.result()

    put(root, {"locked/a": ""})
    (root / "locked").chmod(0o555)
    assert mini("chmod u+w locked; echo b > locked/b; chmod u-w locked") == "[Created: locked/b.]"
    assert mini("chmod 644 .", "mkdir -p d/e; echo c > d/e/c; chmod 0 d/e/c d/e") == "[Created: d/e/c.]"
    assert [(root / name).stat().st_mode & 0o777 for name in (".", "locked", "d/e")] == [0o755, 0o555, 0]


async def test_no_question_is_asked_about_deleting_what_is_only_a_buffer(start, api):
    editor = await start()
    editor.open("new", "typed\n")
    api.script(bash("rm new"))
    await editor.run()
    assert api.result() == "[Did not land: new. It is only a buffer in the editor, which the user has to close.]"
    assert (editor.questions, editor.text("new")) == ([], "typed\n")
