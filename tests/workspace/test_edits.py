"""Invariants 1 to 4: the buffer is the truth, the editor makes every edit, and the user's text wins."""

import asyncio
import os
import time

import pytest

from mini_lsp.lsp.editor import TYPING_PAUSE
from mini_lsp.lsp.edits import JOINED_EDITS, MOST_EDITS, NEARBY
from tests.rig import applying, put
from tests.rig.api import Call, Reply, bash, edit, read, write
from tests.rig.editor import BOM, PROFILES, until

EVERY = pytest.mark.parametrize("profile", [*PROFILES, "plain"])


@EVERY
async def test_an_edit_lands_in_unsaved_text_which_stays_unsaved(start, api, root, profile):
    editor = await start({"f": "a\nb\n"}, profile)
    editor.open("f", unsaved="A\nb\n")
    api.script(read("f"), edit("f", "b", "B"))

    await editor.run()

    assert (api.result(0), editor.text("f"), (root / "f").read_text()) == ("A\nb\n", "A\nB\n", "a\nb\n")
    editor.undo("f")
    assert editor.text("f") == "A\nb\n"


@pytest.mark.parametrize("is_open", [True, False])
async def test_bytes_around_an_edit_survive(start, api, root, is_open):
    cases = {
        "crlf": (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        "bom": (BOM + b"<A/>", "<A/>", "<B/>", BOM + b"<B/>"),
        "newline": (b"a\n", "a", "b", b"b\n"),
        "no newline": (b"a", "a", "b", b"b"),
        "append": (b"a\nb", "b", "b\nc", b"a\nb\nc"),
        "form feed": (b"a\x0cb\nc\n", "c", "d", b"a\x0cb\nd\n"),
        "odd 100% #é.txt": (b"a\n", "a", "b", b"b\n"),
        "mixed": (b"a\r\nb\nc\r\n", "c", "d", b"a\r\nb\nd\r\n"),
    }
    editor = await start({name: case[0] for name, case in cases.items()}, "helix")
    for name in cases if is_open else ():
        editor.open(name)
    api.script(Reply(*(edit(name, old, new) for name, (_, old, new, _) in cases.items())))

    await editor.run()

    assert {name: (root / name).read_bytes() for name in cases} == {name: case[3] for name, case in cases.items()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"n=1\n# \xe9\n", "not UTF-8"),
        (b"n=1\r\nb\n", "mixes CRLF"),
        (b"n=1\rb\n", "carriage return"),
        (b"n=1\0", "binary"),
    ],
)
async def test_a_file_that_the_editor_would_corrupt_is_refused(start, api, root, content, cause):
    editor = await start({"open": content, "closed": content})
    editor.open("open")
    api.script(Reply(edit("open", "n=1", "n=2"), edit("closed", "n=1", "n=2")))

    await editor.run()

    assert cause in api.result(0) or cause == "binary"
    assert cause in api.result(1)
    assert (root / "closed").read_bytes() == content


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", 5), ("utf-32", 3), ("utf-8", 9)])
async def test_positions_are_in_the_negotiated_encoding(start, api, encoding, end):
    editor = await start({"f": "😋😋"}, initialize={"encoding": encoding})
    editor.type("f", "x", 2)
    api.script(edit("f", "x", "y"))

    await editor.run()

    assert editor.edits[0]["documentChanges"][0]["edits"][0]["range"]["end"] == {"line": 0, "character": end}
    assert editor.text("f") == "😋😋y"


async def test_one_call_is_one_undo_step_of_only_the_changed_lines(start, api):
    editor = await start({"f": "a\nb\nc\nd\n"})
    api.script(
        Call(
            "edit",
            {"path": "f", "edits": [{"old_string": "a", "new_string": "A"}, {"old_string": "d", "new_string": "D"}]},
        )
    )

    await editor.run()

    assert [item["newText"] for item in editor.edits[0]["documentChanges"][0]["edits"]] == ["A\n", "D\n"]
    assert editor.open("f").undo == ["a\nb\nc\nd\n"]


async def test_edit_applies_all_its_replacements_or_none(start, api):
    editor = await start({"f": "x=1\nx=1\ny\n"})
    api.script(
        Call(
            "edit",
            {"path": "f", "edits": [{"old_string": "y", "new_string": "z"}, {"old_string": "x=1", "new_string": "x"}]},
        )
    )
    await editor.run()
    assert "Edit 2 failed" in api.result()
    assert editor.edits == []


async def test_a_root_reached_through_a_link_keeps_the_editors_names(start, api, root, tmp_path):
    (tmp_path / "link").symlink_to(root)
    editor = await start({"open": "a\n", "closed": "a\n"}, initialize={"root": tmp_path / "link"})
    editor.open("open", unsaved="a\nmine\n")
    api.script(Reply(edit(root / "open", "a", "b"), edit("closed", "a", "b")))

    assert (await editor.run())["changed"] == ["closed", "open"]
    assert {path: buffer.text for path, buffer in editor.buffers.items()} == {
        tmp_path / "link/open": "b\nmine\n",
        tmp_path / "link/closed": "b\n",
    }


@EVERY
@pytest.mark.parametrize("lag", [0, 0.05])
async def test_typing_that_races_an_edit_is_kept(start, api, profile, lag):
    editor = await start({"f": "apple\nbanana"}, profile)
    editor.open("f")
    editor.lag, keys = lag, ["\n"]
    editor.before_edit = lambda: keys and editor.type("f", keys.pop(), 0)
    api.script(edit("f", "apple", "cherry"))

    await editor.run()

    assert (editor.text("f"), api.result()) == ("\ncherry\nbanana", "Edited f.")


async def test_an_edit_that_the_editor_drops_is_not_believed(start, api):
    editor = await start({"f": "a\n"}, editor_timeout=0.5)
    editor.open("f")
    editor.before_edit = lambda: "drop"
    api.script(edit("f", "a", "b"))

    assert (await editor.run())["changed"] == []
    assert "does not show" in api.result()


async def test_an_editor_that_never_answers_does_not_hang_the_task(start, api):
    editor = await start({"f": "a\n"}, editor_timeout=0.3)
    editor.before_edit = lambda: asyncio.sleep(60)
    api.script(edit("f", "a", "b"))
    assert (await editor.run())["status"] == "done"
    assert "did not answer" in api.result()


async def test_a_file_that_the_editor_does_not_report_is_taken_on_trust_and_the_user_is_told(start, api):
    editor = await start({"notes.txt": "a\n"}, "helix", extensions=())
    editor.attaches = lambda path: False
    api.script(edit("notes.txt", "a", "a\nb"), edit("notes.txt", "b", "c"), read("notes.txt"))

    await editor.run()

    assert editor.text("notes.txt") == api.result() == "a\nc\n"
    assert "notes.txt is unverified" in editor.notices


@pytest.mark.parametrize("extensions", [("save", "reload"), ()])
async def test_a_clean_buffer_older_than_its_file_gives_way_to_the_disk(start, api, root, extensions):
    editor = await start({"f": "old\n"}, "nvim", extensions)
    editor.open("f")
    await editor.request("mini/state")
    (root / "f").write_text("switched\nbranch\n")
    api.script(read("f"), edit("f", "branch", "BRANCH"))

    await editor.run()

    assert (api.result(0), editor.text("f")) == ("switched\nbranch\n", "switched\nBRANCH\n")


@EVERY
async def test_a_new_file_is_created_through_the_editor_and_not_left_empty(start, api, root, profile):
    editor = await start(profile=profile)
    api.script(write("new/f.py", "x = 1\n"), Reply(stop="refusal"))
    assert (await editor.run())["status"] == "failed"
    assert (root / "new/f.py").read_text() == "x = 1\n"


async def test_write_replaces_only_what_the_model_saw_in_an_earlier_request(start, api):
    editor = await start({"f": "one\r\ntwo\r\n"})
    api.script(
        write("f", "x\n"),
        read("f", limit=1),
        write("f", "x\n"),
        Reply(read("f", offset=2), write("f", "x\n")),
        write("f", "x\n"),
    )

    await editor.run()

    assert [bool(result.get("is_error")) for result in api.results()] == [True, False, True, False, True, False]
    assert editor.text("f") == "x\r\n"


async def test_a_stale_write_is_refused_and_the_model_is_shown_the_users_change(start, api):
    editor = await start()
    api.script(
        write("f", "foo\n"), Reply(editor.soon(lambda: editor.open("f", unsaved="bar\n")), write("f", "foo\nbaz\n"))
    )

    await editor.run()

    assert editor.text("f") == "bar\n"
    assert "has changed since you saw it" in api.result()
    assert "-foo\n+bar" in api.told()


@pytest.mark.parametrize("profile", PROFILES)
async def test_move_keeps_unsaved_text_and_never_overwrites(start, api, root, profile):
    editor = await start({"a": "a\n", "b": "b\n"}, profile)
    editor.open("a", unsaved="typed\n")
    api.script(Call("move", {"path": "a", "to": "b"}), Call("move", {"path": "a", "to": "new/c"}), read("new/c"))

    await editor.run()

    assert "already exists" in api.result(0)
    assert (api.result(), (root / "b").read_text(), (root / "a").exists()) == ("typed\n", "b\n", False)


async def test_read_gives_short_useful_results_for_what_is_not_ordinary_text(start, api, root):
    files = {
        "bin": b"\0\1" * 100,
        "dir/x": "",
        "line": "a" * 5_000_000 + "needle",
        "long": "text\n" * 50_000,
        "wide": "café".encode("utf-16"),
    }
    editor = await start(files)
    os.mkfifo(root / "fifo")
    api.script(Reply(*map(read, ["bin", "dir", "fifo", "line", "long", "wide", "missing"])))

    await editor.run()

    expected = [
        "binary file of 200 bytes",
        "A folder:\nx",
        "pipe or device",
        "bytes cut",
        "offset 2001",
        "café",
        "no file missing",
    ]
    assert [part for number, part in enumerate(expected) if part not in api.result(number)] == []
    assert max(len(api.result(number)) for number in range(7)) < 12_000


async def test_the_model_hears_of_typing_that_came_just_before_its_own_edit(start, api):
    editor = await start({"f": "one\ntwo\n"})
    api.script(read("f"), Reply(editor.soon(lambda: editor.type("f", "typed\n", 0)), edit("f", "two", "2")))
    await editor.run()
    assert "+typed" in api.told()


async def test_a_cancel_cannot_make_the_users_change_count_as_seen(start, api):
    editor = await start({"f": "one\n", "g": "g\n"}, extensions=("save", "events", "diagnostics"))
    asked = []

    async def diagnostics(params):
        """The user types, and then cancels, while the edit of g is being checked."""
        if editor.text("g") == "G\n":
            editor.type("f", "typed\n", 0)
            asked.append(params)
            await asyncio.sleep(60)
        return [{"uri": uri, "fresh": True, "diagnostics": []} for uri in params["uris"]]

    editor.on("mini/diagnostics", diagnostics)
    api.script(read("f"), edit("g", "g", "G"))
    await editor.run(wait=False)
    await until(lambda: asked)
    await editor.command("cancel")
    await editor.run()
    assert "+typed" in api.told()


async def test_reading_outside_the_project_asks_once_a_folder(start, api, tmp_path):
    put(tmp_path, {"lib/a": "a", "lib/b": "b", "other/c": "c"})
    editor = await start()
    editor.answer = "yes"
    api.script(read("../lib/a"), read("../lib/b"), read("../other/c"))
    await editor.run()
    assert (len(editor.questions), api.result(1)) == (2, "b")


@EVERY
async def test_typing_in_a_file_just_opened_survives_an_edit_of_the_same_line(start, api, profile):
    editor = await start({"f": "one\ntwo\n"}, profile)
    keys = ["!"]
    editor.before_edit = lambda: keys and editor.type("f", keys.pop(), 3)
    api.script(edit("f", "one", "1"))
    await editor.run()
    assert editor.text("f") == "1!\ntwo\n"


async def test_an_edit_that_the_editor_makes_letter_by_letter_is_not_taken_for_typing(start, api):
    editor = await start({"f": "two\n"}, "helix")

    def in_pieces():
        editor.change(editor.open("f"), [(0, 2, "sec"), (3, 3, "nd")])
        return "drop"

    editor.before_edit = in_pieces
    api.script(edit("f", "two", "second"))
    await editor.run()
    assert (editor.text("f"), api.result(), len(editor.edits)) == ("second\n", "Edited f.", 1)


async def test_a_client_that_confirms_is_asked_again_when_stale_and_believed_when_it_refuses(start, api):
    editor = await start({"f": "a\n"}, extensions=("confirm", "events"))
    editor.open("f")
    reasons = ["stale", "It is open as a notebook."]
    editor.on("workspace/applyEdit", lambda params: {"applied": False, "failureReason": reasons.pop(0)})
    api.script(edit("f", "a", "b"))

    assert (await editor.run())["changed"] == []
    assert (api.result(), reasons) == ("The editor refused the change. It is open as a notebook.", [])


@pytest.mark.parametrize(("profile", "extensions"), [("vscode", ("save",)), ("helix", ())])
async def test_an_edit_outlasts_any_number_of_keys_and_is_reverted_without_them(start, api, profile, extensions):
    editor = await start({"f": "typed:\n-\nold\n"}, profile, extensions)
    editor.type("f", "!", 6)
    keys = ["x"] * 100
    editor.before_edit = lambda: keys and editor.type("f", keys.pop(), 6)
    api.script(edit("f", "old", "new"))

    await editor.run()

    assert (editor.text("f"), api.result()) == (f"typed:{'x' * 100}!\n-\nnew\n", "Edited f.")
    await editor.command("revert")
    assert editor.text("f") == f"typed:{'x' * 100}!\n-\nold\n"


async def test_a_cancel_ends_an_edit_that_typing_always_overtakes(start, api):
    editor = await start({"f": "\nold\n"}, "helix")
    editor.type("f", "x", 0)
    editor.before_edit = lambda: editor.type("f", "x", 0)
    api.script(edit("f", "old", "new"))
    await editor.run(wait=False)
    await until(lambda: len(editor.edits) > 20)

    await editor.command("cancel")
    editor.before_edit = None

    assert await editor.request("mini/changes") == []
    assert editor.text("f").lstrip("x") == "\nold\n"


async def test_an_edit_that_may_have_landed_is_not_sent_again(start, api):
    editor = await start({"f": "a\nb\n"}, editor_timeout=0.5)
    editor.open("f")
    editor.before_edit = lambda: editor.type("f", "?", 0) or "drop"
    api.script(edit("f", "b", "b\nc"))

    await editor.run()

    assert (len(editor.edits), editor.text("f")) == (1, "?a\nb\n")
    assert api.result() == "The editor does not show the text that this edit should give. Read the file again."


@pytest.mark.parametrize("reported", [True, False])
@pytest.mark.parametrize("extensions", [("save",), ()])
async def test_a_key_during_the_users_save_does_not_hold_up_a_command(start, api, root, extensions, reported):
    editor = await start({"f": "old\n"}, "helix", extensions, permissions={"allow": ["Bash"]})
    buffer = editor.open("f")

    def save_and_type():
        buffer.disk = buffer.text.encode()
        (root / "f").write_bytes(buffer.disk)
        editor.type("f", "key ", 0)
        if reported:
            editor.notify("textDocument/didSave", {"textDocument": {"uri": editor.uri("f")}})

    api.script(edit("f", "old", "new"), Reply(editor.soon(save_and_type), bash("grep -o new f")))

    await editor.run()

    assert api.result().partition("\n")[0] == "new"


async def test_a_file_that_changed_again_before_its_save_was_reported_is_read_from_disk(start, api, root):
    editor = await start({"f": "old\n"}, "nvim")
    editor.open("f")

    def save_and_rewrite():
        (root / "f").write_text("formatted\n")
        editor.notify("textDocument/didSave", {"textDocument": {"uri": editor.uri("f")}})

    api.script(edit("f", "old", "new"), Reply(editor.soon(save_and_rewrite), read("f")))

    await editor.run()

    assert api.result() == "formatted\n"


async def test_what_cannot_be_stored_is_refused_and_blocks_no_command(start, api, root):
    editor = await start({"locked": "a\n", "latin": b"caf\xe9\n"}, "nvim", ("save",), permissions={"allow": ["Bash"]})
    (root / "locked").chmod(0o444)
    document = {"uri": editor.uri("latin"), "languageId": "text", "version": 1, "text": "café\n"}
    editor.notify("textDocument/didOpen", {"textDocument": document})
    api.script(edit("locked", "a", "b"), edit("latin", "caf", "€"), write("new", "a\r\n"), bash("echo ran"))

    await editor.run()

    assert [api.result(index).strip() for index in range(4)] == [
        "locked was not changed: it is read-only.",
        "latin was not changed: it is not UTF-8, and its encoding may lack '€'. "
        "Use an escape, or ask the user to convert it.",
        "new was not changed: this editor would not keep the new text's line endings. Use bash.",
        "ran",
    ]
    assert editor.edits == []


async def test_a_key_that_an_unversioned_edit_overwrote_comes_back_though_another_preceded_it(start, api):
    editor = await start({"f": "one\ntwo\nthree\n"}, "plain")
    editor.open("f")
    keys = [[("?", len("one\ntwo\nthree")), ("!", len("one"))]]
    editor.before_edit = lambda: keys and [editor.type("f", *key) for key in keys.pop()]
    api.script(edit("f", "one", "1"))
    await editor.run()
    assert editor.text("f") == "1!\ntwo\nthree?\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("keys", "before", "right"),
    [("abcd", "\ntwo", "1abcd\ntwo\n"), ("ab\nc", "\ntwo", "1ab\nc\ntwo\n"), ("\n\n\n", "", "\n\n\n1\ntwo\n")],
)
async def test_keys_that_race_an_unversioned_edit_and_its_repairs_are_there_once(
    start, api, keys, before, right, ending
):
    waiting = [key.replace("\n", ending) for key in keys]
    before, right = before.replace("\n", ending), right.replace("\n", ending)
    editor = await start({"f": f"one{ending}two{ending}"}, "plain")
    editor.open("f")
    editor.before_edit = lambda: waiting and editor.type("f", waiting.pop(0), editor.text("f").index(before))
    api.script(edit("f", "one", "1"))
    await editor.run()
    assert (editor.text("f"), api.result(), waiting) == (right, "Edited f.", [])


async def misplace(start, api, on_repair):
    """A new line comes first, so the edit overwrites that line's neighbour. `on_repair` runs as the repair arrives."""
    editor = await start({"f": "one\ntwo\nthree\n"}, "plain")
    editor.open("f")
    turns = [lambda: editor.type("f", "zero\n", 0), lambda: on_repair(editor)]
    editor.before_edit = lambda: turns and turns.pop(0)()
    api.script(edit("f", "two", "2\n2b"))
    return editor


@pytest.mark.parametrize("lag", [0, 0.05])
async def test_an_undo_that_does_a_repairs_work_is_not_taken_for_it(start, api, lag):
    def undo(editor):
        editor.undo("f")
        editor.lag = lag

    editor = await misplace(start, api, undo)
    await editor.run()
    assert (editor.text("f"), api.result()) == ("zero\none\n2\n2b\nthree\n", "Edited f.")


async def test_an_undo_that_does_a_reverts_work_is_not_taken_for_it(start, api):
    editor = await start({"f": "one\ntwo\nthree\n"}, "plain")
    api.script(edit("f", "two", "2\n2b"))
    await editor.run()

    def undo():
        editor.before_edit = None
        editor.undo("f")
        editor.lag = 0.05

    editor.before_edit = undo
    await editor.command("revert")
    assert editor.text("f") == "one\ntwo\nthree\n"


async def test_a_misplaced_edit_that_a_dead_server_left_is_under_review_and_reverts(start, api, env):
    async def die(editor):
        await editor.kill()
        return "drop"

    editor = await misplace(start, api, die)
    await editor.run(wait=False)
    await editor.process.wait()
    await editor.listening
    assert editor.text("f") == "zero\n2\n2b\ntwo\nthree\n"

    editor.new_client()
    await editor.start(env)
    [file] = await editor.request("mini/changes")
    assert [(hunk["line"], hunk["count"], hunk["removed"]) for hunk in file["hunks"]] == [(1, 2, "one\n")]
    assert ((await editor.command("revert"))["text"], editor.text("f")) == ("Reverted f.", "zero\none\ntwo\nthree\n")


@pytest.mark.parametrize("whole_task", [True, False])
@pytest.mark.parametrize("dies", [True, False])
async def test_a_misplaced_revert_is_repaired_or_else_under_review(start, api, env, whole_task, dies):
    async def on_repair():
        if dies:
            await editor.kill()
            return "drop"

    editor = await start({"f": "one\ntwo\nthree\n"}, "plain")
    api.script(edit("f", "two", "2\n2b"))
    await editor.run()
    turns = [lambda: editor.type("f", "zero\n", 0), on_repair]
    editor.before_edit = lambda: turns and turns.pop(0)()
    arguments = [] if whole_task else [{"uri": editor.uri("f")}]
    if dies:
        with pytest.raises(RuntimeError):
            await editor.command("revert", *arguments)
        assert editor.text("f") == "zero\ntwo\n2b\nthree\n"
        editor.new_client()
        await editor.start(env)

    assert (await editor.command("revert", *arguments))["text"] == "Reverted f."
    assert (editor.text("f"), await editor.request("mini/changes")) == ("zero\none\ntwo\nthree\n", [])


async def test_an_editor_that_checks_no_version_gets_an_edit_only_after_a_pause(start, api):
    editor = await start({"f": "one\ntwo\n"}, "plain")
    times = []
    editor.before_edit = lambda: times.append(time.monotonic())
    key = editor.soon(lambda: times.append(time.monotonic()) or editor.type("f", "x", 0))
    api.script(Reply(key, edit("f", "two", "2")))
    await editor.run()
    typed, edited = times
    assert (editor.text("f"), edited - typed >= TYPING_PAUSE) == ("xone\n2\n", True)


async def test_a_key_that_races_a_delete_in_bare_neovim_keeps_the_file(start, api, root):
    editor = await start({"f": "one\n"}, "nvim", extensions=())
    editor.answer = "yes"
    editor.open("f")
    editor.before_edit = lambda: editor.type("f", "!", 0)
    api.script(Call("delete", {"path": "f"}))
    await editor.run()
    assert (api.result(), (root / "f").read_text()) == ("f has just changed, so it was not deleted.", "!one\n")


@pytest.mark.parametrize("between", [" ", "\n"])
async def test_a_large_hunk_is_narrowed_too_so_that_a_cursor_in_it_stays(start, api, between):
    text = "".join(f"old {number}{between}" for number in range(3)) + "word " * 10_000 + "old\n"
    editor = await start({"f": text})
    editor.open("f")
    api.script(edit("f", "old", "new", replace_all=True))
    await editor.run()
    assert [item["newText"] for item in editor.edits[0]["documentChanges"][0]["edits"]] == ["new"] * 4


@EVERY
async def test_very_many_changes_are_sent_as_few_but_not_around_the_cursor(start, api, profile):
    text = "".join(f"é😀 old {number} old\r\n\r\n" for number in range(MOST_EDITS + 1))
    editor = await start({"f": text}, profile)
    at = text.index("old 600") + len("old 6")
    editor.type("f", "!", at)
    api.script(edit("f", "old", "new", replace_all=True))
    await editor.run()

    assert editor.text("f") == (text[:at] + "!" + text[at:]).replace("old", "new")
    [sent] = editor.edits
    edits = sent["changes"][editor.uri("f")] if "changes" in sent else sent["documentChanges"][0]["edits"]
    assert len(edits) < JOINED_EDITS + 2 * NEARBY
    near = [item["newText"] for item in edits if item["range"]["start"]["line"] == 1200]
    assert near in (["new", "new"], ["é😀 new 6!00 new\r\n"])


@pytest.mark.parametrize("profile", ["helix", "plain"])
@pytest.mark.parametrize("padding", [0, 900], ids=["long", "huge"])
async def test_a_long_block_of_changed_lines_is_not_one_range_around_the_cursor(start, api, profile, padding):
    rest = "." * padding
    text = "".join(f"old {number}{rest}\n" for number in range(600))
    editor = await start({"f": text}, profile)
    editor.type("f", "!", text.index("old 400") + len("old 4"))
    api.script(edit("f", "old", "new", replace_all=True))
    await editor.run()

    assert editor.text("f") == text.replace("old 400", "old 4!00").replace("old", "new")
    [sent] = editor.edits
    edits = sent["changes"][editor.uri("f")] if "changes" in sent else sent["documentChanges"][0]["edits"]
    near = [item["newText"] for item in edits if item["range"]["start"]["line"] == 400]
    assert near == ["new" if profile == "helix" else f"new 4!00{rest}\n"]


async def test_an_edit_that_typing_holds_up_says_once_that_it_waits_for_a_pause(start, api):
    editor = await start({"f": "\nold\n"}, "helix")
    editor.type("f", "x", 0)
    editor.before_edit = lambda: editor.type("f", "x", 0)
    api.script(edit("f", "old", "new"))
    running = asyncio.create_task(editor.run())
    await until(lambda: "Waiting for a pause in your typing to change f" in editor.notices)
    tries = len(editor.edits)
    await until(lambda: len(editor.edits) > tries + 20)

    editor.before_edit = None
    await running

    assert (editor.text("f").lstrip("x"), editor.notices.count("Waiting for a pause")) == ("\nnew\n", 1)


async def test_a_client_that_reports_diagnostics_gets_none_for_that_wait(start, api):
    editor = await start({"f": "\nold\n"}, extensions=("save", "events", "confirm", "diagnostics"))
    editor.on("mini/diagnostics", lambda params: [])
    editor.type("f", "x", 0)
    editor.before_edit = lambda: "Waiting for a pause" in editor.notices or editor.type("f", "x", 0)
    api.script(edit("f", "old", "new"))
    await editor.run()
    assert (editor.notices.count("Waiting for a pause"), editor.client.diagnostics) == (1, {})


async def test_bare_neovim_learns_of_that_wait_by_a_diagnostic_alone_since_a_message_can_take_a_key(start, api):
    editor = await start({"f": "\nold\n"}, "nvim", extensions=())
    editor.type("f", "x", 0)
    api.script(edit("f", "old", "new"))
    running = asyncio.create_task(editor.run())

    def type_until_marked():
        editor.type("f", "x", 0)
        return editor.client.diagnostics.get(editor.uri("f"))

    [mark] = await until(type_until_marked)
    await running

    assert mark.message == "Waiting for a pause in your typing to change f"
    assert (editor.text("f").lstrip("x"), "Waiting" in editor.notices) == ("\nnew\n", False)


async def test_an_editor_that_reports_keys_has_until_a_pause_to_answer(start, api):
    editor = await start({"a": "old\n", "b": ""}, "vscode", ("save", "events", "ask", "confirm"), editor_timeout=0.5)
    editor.open("b")

    async def type_on():
        for _ in range(30):
            editor.type("b", "k", 0)
            await asyncio.sleep(0.05)

    editor.open("a")
    editor.before_edit = type_on
    api.script(edit("a", "old", "new"))
    await editor.run()
    assert (api.result(), editor.text("a")) == ("Edited a.", "new\n")


@pytest.mark.parametrize(
    ("written", "left", "result"), [("old\n", [], "Deleted f."), ("other\n", ["f"], "The editor did not delete f.")]
)
async def test_a_save_under_way_does_not_outlive_a_delete_but_another_file_does(
    start, api, root, monkeypatch, written, left, result
):
    editor = await start({"f": "old\n"}, "helix", (), permissions={"allow": ["Delete"]})
    editor.open("f")
    rename = applying.Helix.rename

    def rename_and_write(self, old, new):
        rename(self, old, new)
        old.write_text(written)

    monkeypatch.setattr(applying.Helix, "rename", rename_and_write)
    api.script(Call("delete", {"path": "f"}))
    await editor.run()
    assert ([path.name for path in root.iterdir()], api.result()) == (left, result)
