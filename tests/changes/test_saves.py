"""The editor saves a file while a command runs. Neither the keys nor the command's change is lost."""

import asyncio

import pytest

from mini_lsp.workspace.save_turns import HOLD
from tests.rig.api import bash
from tests.rig.editor import until

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
PLUGIN = ("save", "events", "ask", "reload", "confirm")
TEXT = "one\ntwo\nthree\n"
WAIT = "touch ../waiting; until [ -e ../go ]; do sleep 0.01; done"


@pytest.fixture
def amid(start, api, root):
    """Starts a task with the command, and returns the editor and the task once that has come to WAIT."""

    async def amid(command, profile="vscode", extensions=PLUGIN):
        editor = await start({"f": TEXT}, profile, extensions, **FREE)
        editor.open("f")
        editor.answer = "yes"
        if profile == "vscode":
            editor.can_save = lambda buffer: buffer.path.stat().st_size == len(buffer.disk)
        api.script(bash(command))
        task = asyncio.ensure_future(editor.run())
        await until((root.parent / "waiting").exists)
        return editor, task

    return amid


async def finish(editor, task):
    await editor.request("mini/state")
    (editor.root.parent / "go").touch()
    assert (await task)["status"] == "done"


async def test_a_save_waits_until_the_buffer_has_a_short_commands_change(amid, root):
    editor, task = await amid(f"{WAIT}; sleep 0.1; sed -i s/one/1/ f")
    editor.type("f", "typed\n", len(TEXT))
    asking = asyncio.ensure_future(editor.ask_to_save("f"))
    (root.parent / "go").touch()
    await asking
    assert (editor.save("f"), (root / "f").read_text()) == (True, "1\ntwo\nthree\ntyped\n")
    await task


async def test_a_long_command_stands_still_for_a_save_and_for_one_that_fails(amid, root):
    editor, task = await amid("touch ../waiting; until [ -e ../go ]; do echo >> ../ticks; sleep 0.01; done")
    ticks = (root.parent / "ticks").read_text
    editor.type("f", "!", 0)
    for succeeds in (True, False):
        await editor.ask_to_save("f")
        await asyncio.sleep(0.05)
        before = ticks()
        await asyncio.sleep(0.1)
        assert ticks() == before
        if succeeds:
            editor.save("f")
        await until(lambda before=before: ticks() != before)
    await finish(editor, task)


async def test_a_paused_command_can_be_cancelled(amid):
    editor, task = await amid(WAIT)
    await editor.ask_to_save("f")
    await editor.command("cancel")
    assert (await task)["status"] == "cancelled"


async def test_a_write_that_comes_as_the_editor_saves_is_made_again(amid, api, root):
    """As by a process that has left the command's group."""
    editor, task = await amid(WAIT)
    editor.type("f", "typed\n", len(TEXT))
    await editor.ask_to_save("f")
    (root / "f").write_text(TEXT.replace("one", "ONE"))
    await asyncio.sleep(0.02)
    await editor.request("mini/state")
    assert editor.save("f")
    await finish(editor, task)
    assert editor.text("f") == "ONE\ntwo\nthree\ntyped\n"
    assert api.result() == "[The editor saved f over the command's change, so mini made that change again.]"


CLIENTS = [("vscode", PLUGIN), ("nvim", PLUGIN), ("nvim", ()), ("helix", ())]
READ_THEN_WRITE = f'new=$(sed s/one/1/ f); {WAIT}; echo "$new" > f'


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("saves", [["mine\n"], ["mi", "ne\n"]])
async def test_keys_that_were_saved_after_the_command_read_the_file_are_put_back(amid, api, root, client, saves):
    editor, task = await amid(READ_THEN_WRITE, *client)
    at = len("one\ntwo\nthree")
    for keys in saves:
        editor.type("f", keys, at)
        assert editor.save("f")
        await editor.request("mini/state")
        at += len(keys)
    await finish(editor, task)

    assert editor.text("f") == "1\ntwo\nthreemine\n\n"
    assert api.result() == "[The command wrote f without what the user had just saved there, so mini put that back.]"
    assert (editor.save("f"), (root / "f").read_text()) == (True, "1\ntwo\nthreemine\n\n")
    if editor.profile != "helix":  # which cannot ask about a change that came so late
        assert ((await editor.command("revert"))["left"], editor.text("f")) == ([], "one\ntwo\nthreemine\n\n")


async def test_where_the_command_changed_the_same_line_the_keys_stay_and_that_is_told(amid, api):
    editor, task = await amid(READ_THEN_WRITE)
    editor.type("f", "!", len("one"))
    editor.save("f")
    await finish(editor, task)
    assert editor.text("f") == "one!\ntwo\nthree\n"
    assert api.result().endswith("so mini put that back. It stays in place of the command's text at line 1.]")


CHANGED = "[The command changed or removed what the user had just saved in f, at line 4. A revert brings it back.]"
PUT_BACK = "[The command wrote f without what the user had just saved there, so mini put that back.]"


@pytest.mark.parametrize(
    ("command", "saved", "right", "result"),
    [
        (f"{WAIT}; sed -i 's/x=1/x = 1/' f", TEXT + "x=1\n", TEXT + "x = 1\n", "(no output)"),
        (f"{WAIT}; sort -o f f", TEXT + "abc\n", "abc\none\nthree\ntwo\n", "(no output)"),
        (f"{WAIT}; sort -ro f f", "one\nthree\n", "three\none\n", "(no output)"),
        (rf"{WAIT}; sed -i 's/.*/\U&/' f", TEXT + "mine\n", TEXT.upper() + "MINE\n", "(no output)"),
        (f"{WAIT}; sed -i s/old/new/ f", TEXT + "an old name\n", TEXT + "an new name\n", CHANGED),
        (f'was=$(cat f); {WAIT}; printf "$was\\nelderberry\\n" > f', TEXT + "berry\n", TEXT + "elderberry\n", CHANGED),
        (f"cp f ../copy; {WAIT}; cp ../copy f", TEXT + "mine\n", TEXT + "mine\n", PUT_BACK),
        (READ_THEN_WRITE, "one\ntwo\n", "1\ntwo\n", PUT_BACK),
        (
            rf"sed 's/$/\r/' f > ../copy; {WAIT}; cp ../copy f",
            "one\nmine\ntwo\nthree\n",
            "one\r\nmine\r\ntwo\r\nthree\r\n",
            PUT_BACK,
        ),
    ],
    ids=["spaced", "sorted", "cut and sorted", "upper", "renamed", "lookalike", "restored", "cut", "to CRLF"],
)
@pytest.mark.parametrize("client", CLIENTS[:2])
async def test_what_was_saved_is_kept_once_or_named(amid, api, client, command, saved, right, result):
    editor, task = await amid(command, *client)
    editor.open("f", saved)
    editor.save("f")
    await finish(editor, task)
    assert (editor.text("f"), api.result()) == (right, result)
    await editor.command("revert")
    assert editor.text("f") == saved


async def test_keys_outlast_a_command_that_changes_the_file_for_a_while_and_restores_it(amid, api):
    editor, task = await amid(f"cp f ../copy; sed -i s/one/ONE/ f; sleep 0.3; {WAIT}; cp ../copy f")
    await until(lambda: "ONE" in editor.text("f"))
    editor.type("f", "mine\n", len(TEXT))
    editor.save("f")
    await finish(editor, task)
    assert (editor.text("f"), api.result()) == (TEXT + "mine\n", PUT_BACK)


async def test_an_untold_save_of_the_first_text_is_no_commands_write(amid, api, root):
    editor, task = await amid(WAIT, "nvim", ())
    editor.type("f", "mine\n", 0)
    editor.save("f")
    await editor.request("mini/state")
    editor.undo("f")
    editor.write("f")
    await finish(editor, task)
    assert (editor.text("f"), api.result()) == (TEXT, "(no output)")


@pytest.mark.parametrize("word", ["ONE", "a longer word"])
async def test_a_save_in_a_long_command_carries_its_change_so_far(amid, api, root, word):
    editor, task = await amid(f"{WAIT}; sed -i 's/one/{word}/' f; rm ../go ../waiting; {WAIT}; cat f")
    editor.type("f", "typed\n", len(TEXT))
    editor.can_save = lambda buffer: buffer.path.stat().st_mtime_ns <= buffer.time
    await asyncio.sleep(HOLD)
    (root.parent / "go").touch()
    await until(lambda: not (root.parent / "go").exists())

    await editor.ask_to_save("f")

    assert editor.save("f")
    await finish(editor, task)
    assert api.result() == editor.text("f") == TEXT.replace("one", word) + "typed\n"
    assert ((await editor.command("revert"))["left"], editor.text("f")) == ([], TEXT + "typed\n")


async def test_neovim_is_not_made_to_wait_before_it_saves(start):
    editor = await start({}, "nvim", PLUGIN)
    assert not editor.capabilities.text_document_sync.will_save_wait_until
