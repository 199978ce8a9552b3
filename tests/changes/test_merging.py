"""A command changes a file in which the user types. Their text stays, they can save it, and the model is told."""

import asyncio

import pytest

from tests.rig.api import Call, bash

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
TEXT = "one\ntwo\ncafé\nfour\n"
TYPED = TEXT + "typed\n"
MERGED = TYPED.replace("one", "1")
WAIT = "echo; until [ -e ../go ]; do sleep 0.05; done"
PLUGIN = ("save", "events", "ask", "reload", "confirm")
WITH_PLUGIN = [("vscode", PLUGIN), ("nvim", PLUGIN)]
WITH_NO_PLUGIN = [("nvim", ("ask",)), ("helix", ("ask",))]
TO_CRLF = r"sed -i 's/$/\r/' f"


def crlf(text):
    return text.replace("\n", "\r\n")


def recode(encoding):
    return f"iconv -f utf-8 -t {encoding} f > ../new; cat ../new > f"


def told(*remarks):
    """The result of a command with no output."""
    remarks += ("The command saw the disk, not the user's unsaved changes in: f",)
    return "\n".join(f"[{remark}]" for remark in remarks)


def left_out(what):
    return told(f"f has unsaved text of the user's, so this did not land there: {what}.")


async def typing_in(start, client, content=TEXT, typed=TYPED):
    editor = await start({"f": content}, *client, **FREE)
    editor.answer = "yes"
    editor.open("f", typed)
    return editor


def saved(editor):
    assert editor.save("f")
    return (editor.root / "f").read_bytes()


@pytest.mark.parametrize("client", WITH_PLUGIN)
@pytest.mark.parametrize(
    ("command", "old", "new"), [(TO_CRLF, str, crlf), (r"sed -i 's/\r$//' f", crlf, str)], ids=["to CRLF", "to LF"]
)
async def test_new_line_endings_reach_the_typing_too_and_a_revert_keeps_the_typing(
    start, api, client, command, old, new
):
    editor = await typing_in(start, client, old(TEXT), old(TYPED))
    api.script(bash(f"sed -i s/one/1/ f; {command}"))
    await editor.run()
    assert (api.result(), saved(editor)) == (told(), new(MERGED).encode())

    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert saved(editor) == old(TYPED).encode()


async def test_a_file_of_two_lines_is_converted_too_and_can_then_be_moved(start, api, root):
    editor = await typing_in(start, WITH_PLUGIN[0], "a\r\nb\r\n", "mine\r\nb\r\n")
    api.script(bash(r"sed -i 's/\r//' f"), Call("move", {"path": "f", "to": "g"}))
    await editor.run()
    assert (api.result(0), editor.text("g")) == (told(), "mine\nb\n")


@pytest.mark.parametrize(
    ("client", "command", "what"),
    [
        *[(client, TO_CRLF, "the new line endings") for client in WITH_NO_PLUGIN],
        (WITH_PLUGIN[0], r"sed -i '2s/$/\r/' f", "the new line endings"),
        *[(client, recode("utf-16"), "the new encoding") for client in WITH_PLUGIN + WITH_NO_PLUGIN],
        (WITH_PLUGIN[0], recode("latin1"), "the new encoding"),
        (WITH_PLUGIN[0], r"sed -i '1s/^/\xef\xbb\xbf/' f", "the new encoding"),
        (WITH_NO_PLUGIN[0], f"{TO_CRLF}; {recode('utf-16')}", "the new line endings; the new encoding"),
    ],
)
async def test_what_the_editor_cannot_carry_is_named_and_the_rest_is_merged(start, api, client, command, what):
    editor = await typing_in(start, client)
    api.script(bash(f"sed -i s/one/1/ f; {command}"))
    await editor.run()
    assert (api.result(), saved(editor)) == (left_out(what), MERGED.encode())
    assert [hunk["removed"] for hunk in (await editor.request("mini/changes"))[0]["hunks"]] == ["one\n"]

    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert saved(editor) == TYPED.encode()


@pytest.mark.parametrize("client", [WITH_PLUGIN[0], WITH_NO_PLUGIN[1]])
async def test_a_conversion_to_what_mini_cannot_read_is_taken_back_whole(start, api, client):
    editor = await typing_in(start, client)
    api.script(bash(f"sed -i s/one/1/ f; {recode('utf-16le')}"))
    await editor.run()
    assert api.result() == left_out("all of the command's change, whose result mini cannot read as text")
    assert (saved(editor), await editor.request("mini/changes")) == (TYPED.encode(), [])


async def test_a_file_that_only_the_editor_can_decode_keeps_its_encoding(start, api, root):
    text = "one\nпривет\n"
    editor = await start({"f": text.encode("cp1251")}, "vscode", PLUGIN, **FREE)
    editor.answer, editor.shown = "yes", lambda disk: disk.decode("cp1251")
    editor.open("f", text + "typed\n")
    api.script(bash("iconv -f cp1251 -t utf-8 f | sed s/one/1/ > ../new; cat ../new > f"))
    await editor.run()
    assert (api.result(), editor.text("f")) == (left_out("the new encoding"), "1\nпривет\ntyped\n")
    assert (root / "f").read_bytes() == text.encode("cp1251")


async def test_a_file_that_may_be_an_only_copy_is_left_on_disk_and_is_not_moved(start, api, root):
    (root.parent / "picture").write_bytes(b"\0\1")
    editor = await typing_in(start, WITH_PLUGIN[0])
    await asyncio.sleep(0.1)  # the picture is older than the command
    api.script(bash("mv ../picture f"), Call("move", {"path": "f", "to": "g"}))
    await editor.run()
    assert "saving it is a conflict" in api.result(0)
    assert ((root / "f").read_bytes(), editor.text("f")) == (b"\0\1", TYPED)


async def saved_over(start, api, root, typed, command="sed -i s/one/ONE/ f", afterwards=":"):
    """VS Code's auto save overwrites a newer file of the same size."""
    editor = await typing_in(start, WITH_PLUGIN[0], typed=typed)
    editor.can_save = lambda buffer: buffer.path.stat().st_size == len(buffer.disk)
    api.script(bash(f"{command}; {WAIT}; {afterwards}"))
    await editor.run(wait=False)
    await editor.until("output")
    await asyncio.sleep(1)  # auto save's delay
    assert editor.save("f")
    await editor.request("mini/state")
    (root.parent / "go").touch()
    await editor.until("end")
    return editor


async def test_a_change_that_auto_save_overwrote_is_merged_back(start, api, root):
    editor = await saved_over(start, api, root, TYPED)
    remark = "The editor saved f over the command's change, so mini made that change again."
    assert (api.result(), saved(editor)) == (told(remark), TYPED.replace("one", "ONE").encode())
    assert editor.notices == remark

    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == TYPED


async def test_where_auto_save_overwrote_it_with_typing_in_the_same_line_that_is_told(start, api, root):
    editor = await saved_over(start, api, root, TEXT.replace("one", "mine"))
    remark = "The editor saved f over the command's change. The user's text stays in place of it at line 1."
    assert (api.result(), editor.notices, editor.text("f")) == (told(remark), remark, TEXT.replace("one", "mine"))
    assert await editor.request("mini/changes") == []


async def test_an_overwritten_change_is_only_named_if_the_command_wrote_the_file_again(start, api, root):
    editor = await saved_over(start, api, root, TYPED, afterwards="sed -i s/two/2/ f")
    remark = "The editor saved f over the command's change, which is lost. What the command wrote after that is there."
    assert (api.result(), editor.notices, editor.text("f")) == (told(remark), remark, TYPED.replace("two", "2"))
