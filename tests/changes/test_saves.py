"""The editor saves a file while a command runs. Neither the keys nor the command's change is lost."""

import asyncio

import pytest

from mini_lsp.workspace.save_turns import HOLD
from tests.rig import KEY, NO_OVERLAY, needs
from tests.rig.api import bash, edit
from tests.rig.editor import on_disk, until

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


TICKING = "sh -c 'until [ -e ../go ]; do echo >> ../ticks; touch ../waiting; sleep 0.01; done'"
STARTED_AS = [
    pytest.param(TICKING, id="plain"),
    pytest.param(f"timeout 60 {TICKING}; true", id="in a group of its own"),
    pytest.param(f"setsid -w {TICKING}; true", id="in a session of its own"),
    pytest.param(f"(timeout 60 {TICKING} &); until [ -e ../go ]; do sleep 0.01; done", id="as an orphaned group"),
    pytest.param(f"({TICKING} &); until [ -e ../go ]; do sleep 0.01; done", id="as an orphan"),
]


@pytest.mark.parametrize("command", STARTED_AS)
async def test_a_long_command_stands_still_for_a_save_and_for_one_that_fails(amid, root, command):
    editor, task = await amid(command)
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


@pytest.mark.parametrize("command", STARTED_AS)
async def test_all_of_a_cancelled_command_ends(amid, root, command):
    editor, task = await amid(command)
    await editor.command("cancel")
    await task
    await asyncio.sleep(0.05)
    before = (root.parent / "ticks").read_text()
    await asyncio.sleep(0.1)
    (root.parent / "go").touch()
    assert (root.parent / "ticks").read_text() == before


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


async def restart_amid(editor, task, env, reloads=True):
    """Kills the server once the journal has the saves, lets the command go on to its end, and starts another."""
    await asyncio.sleep(0.3)
    await editor.kill()
    await asyncio.wait([task])
    task.exception()
    (editor.root.parent / "go").touch()
    await until((editor.root.parent / "ended").exists)
    if reloads:
        editor.reload("f")
    editor.new_client()
    await editor.start(env, FREE)


@pytest.mark.parametrize("client", CLIENTS[:2])
@pytest.mark.parametrize(
    ("command", "written", "removed"),
    [
        (READ_THEN_WRITE, "1\ntwo\nthree\n", ["one\n", "mine\n"]),
        (f"cp f ../copy; {WAIT}; cp ../copy f", TEXT, ["mine\n"]),
        (f"{WAIT}; rm f", None, [TEXT + "mine\n"]),
        (f"{WAIT}; touch other", TEXT + "mine\n", []),
        (f"sed -i s/one/1/ f; sleep 0.5; {WAIT}", "1\ntwo\nthree\nmine\n", ["one\n"]),
    ],
    ids=["overwritten", "restored", "deleted", "untouched", "written first"],
)
async def test_a_save_outlasts_a_kill_during_the_command(amid, env, root, client, command, written, removed):
    editor, task = await amid(f"{command}; touch ../ended", *client)
    editor.reload("f")
    at = len(editor.text("f"))
    for keys in ("ne\n", "mi"):
        editor.type("f", keys, at)
        assert editor.save("f")
        await asyncio.sleep(0.25)
    await restart_amid(editor, task, env)
    assert on_disk(root / "f") == (written and written.encode())

    review = {file["path"]: file["hunks"] for file in await editor.request("mini/changes")}
    assert [hunk["removed"] for hunk in review.get("f", [])] == removed
    assert ("changed what you had saved in f" in editor.notices) == ("mine" not in (written or ""))
    assert (await editor.command("revert"))["left"] == []
    assert (root / "f").read_text() == TEXT + "mine\n"


@pytest.mark.parametrize(("name", "secret"), [(".env", "TOKEN=hunter2-of-the-user"), ("f", KEY)])
async def test_no_secret_is_stored_with_a_save(amid, home, root, name, secret):
    (root / ".env").write_text("")
    editor, task = await amid(WAIT)
    editor.type(name, f"{secret}\n", 0)
    editor.save(name)
    await asyncio.sleep(0.3)
    stored = b"".join(path.read_bytes() for path in home.rglob("journal.db*"))
    await finish(editor, task)
    assert stored and secret.encode() not in stored


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_buffer_that_is_only_stale_after_a_restart_hides_no_change(amid, env, root, client):
    editor, task = await amid(f"{READ_THEN_WRITE}; touch ../ended", *client)
    editor.watches = False
    editor.on("window/showMessageRequest", lambda params: params["actions"][0])  # Helix would show code actions
    editor.type("f", "mine\n", len(TEXT))
    editor.save("f")
    await restart_amid(editor, task, env, reloads=False)

    [file] = await editor.request("mini/changes")
    assert [hunk["removed"] for hunk in file["hunks"]] == ["one\n", "mine\n"]
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == (root / "f").read_text() == TEXT + "mine\n"


async def restarted_with_a_stale_buffer(start, api, env, commands, typed_before=""):
    editor = await start({"f": TEXT}, "helix", (), **FREE)
    editor.open("f")
    for command in commands:
        api.script(bash(command), "Done.")
        await editor.run()
    await editor.kill()
    editor.type("f", typed_before, len(TEXT))
    editor.new_client()
    return await editor.start(env, FREE)


async def test_a_stale_buffer_that_was_typed_in_leaves_the_task_to_be_reverted(start, api, env):
    editor = await restarted_with_a_stale_buffer(start, api, env, ["sed -i s/one/1/ f"], "mine\n")
    assert (await editor.command("revert"))["text"].endswith("does not. Revert again to try those once more.")
    editor.close("f")
    assert ((await editor.command("revert"))["text"], editor.text("f")) == ("Reverted f.", TEXT)


@pytest.mark.parametrize("typed", ["", "mine\n"])
async def test_an_edit_after_a_restart_keeps_what_commands_did_behind_a_stale_buffer(start, api, env, typed):
    editor = await restarted_with_a_stale_buffer(start, api, env, ["sed -i s/one/1/ f", "sed -i s/two/2/ f"])
    editor.type("f", typed, len(TEXT))
    api.script(edit("f", "three", "3"))
    await editor.run()
    assert editor.text("f") == "1\n2\n3\n" + typed
    [file] = await editor.request("mini/changes")
    assert [hunk["removed"] for hunk in file["hunks"]] == [TEXT]


@pytest.mark.parametrize("is_killed", [True, False])
async def test_a_new_file_that_is_saved_and_then_deleted_by_the_command_comes_back(amid, env, root, is_killed):
    editor, task = await amid(f"{WAIT}; rm new; touch ../ended")
    editor.can_save = lambda buffer: True
    editor.type("new", "mine\n", 0)
    editor.save("new")
    await (restart_amid(editor, task, env) if is_killed else finish(editor, task))

    assert [(file["path"], file["kind"]) for file in await editor.request("mini/changes")] == [("new", "deleted")]
    assert ((await editor.command("revert"))["text"], (root / "new").read_text()) == ("Reverted new.", "mine\n")


@needs("bwrap")
async def test_what_is_saved_after_a_kill_has_ended_the_command_is_not_under_review(start, api, root):
    editor = await start({"f": TEXT, "g": TEXT}, permissions={"allow": ["Bash"]}, **NO_OVERLAY)
    api.script(bash("sleep 1.2; echo late > g; echo; sleep 20"))
    await editor.run(wait=False)
    await editor.until("output")
    await editor.kill()
    await asyncio.sleep(1)
    (root / "f").write_text("mine\n")

    editor = await start(**NO_OVERLAY)
    assert [file["path"] for file in await editor.request("mini/changes")] == ["g"]
    assert (await editor.command("revert"))["left"] == [
        "f: changed after mini and its command had stopped",
        "g: changed while a command ran",
    ]
