"""Edits, moves, deletes and saves in real VS Code: each is exact, or refused with its cause."""

import itertools
import json
import threading

import pytest
from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.rig.api import Call, Reply, bash, edit, read, write

pytestmark = host.MARKS
AUTO = {"mini.mode": "auto", "mini.settings": {"permissions": {"allow": ["Bash"]}}}
REFUSED = "The editor refused the change. "


def results(api):
    return [api.result(index).strip() for index in range(len(api.results()))]


def type_through(window, api, *calls):
    """Runs the calls as a task, with the user typing from before the first until after the last."""
    typing, finished = threading.Event(), threading.Event()
    api.script(Reply(lambda: typing.wait(60), calls[0]), *calls[1:], Reply(finished.set, "Through."))
    window.run("Go on")
    expect(window.editor.locator(".monaco-editor.focused")).to_be_visible()
    window.type("+")
    typing.set()
    typed = "+" + window.type_until(finished)
    window.expect_idle()
    window.press("Control+s")
    return typed


def test_the_cursor_stays_between_two_changes_to_its_line_and_commands_see_each(vscode, api, root):
    window = vscode({"a.txt": "left8()right8\n"}, AUTO)
    window.open(root / "a.txt")
    window.press(*["ArrowRight"] * len("left8("))
    calls, expected = [], []
    for old, new in itertools.pairwise(range(8, 13)):
        both = [{"old_string": f"{side}{old}", "new_string": f"{side}{new}"} for side in ("left", "right")]
        calls += [Call("edit", {"path": "a.txt", "edits": both}), bash("sed 's/(.*)//' a.txt")]
        expected += ["Edited a.txt.", f"left{new}right{new}"]

    typed = type_through(window, api, *calls)

    assert [result.partition("\n")[0] for result in results(api)] == expected
    window.expect((root / "a.txt").read_text, f"left12({typed})right12\n")
    expect(window.toasts).to_have_count(0)


@pytest.mark.parametrize("auto_save", ["off", "afterDelay"])
def test_keys_follow_a_file_that_moves_and_outlive_one_that_is_deleted(vscode, api, root, auto_save):
    main = 'import { n } from "./lib";\nexport const m = n;\n'
    files = {"tsconfig.json": "{}", "main.ts": main, "lib.ts": "export const n = 1;\n// "}
    window = vscode(files, {**AUTO, "files.autoSave": auto_save, "files.autoSaveDelay": 100})
    (root / "lib.ts").chmod(0o755)
    window.open(root / "lib.ts")
    window.press("Control+End")
    names = ["lib.ts", "new/folder/math.ts", "lib.ts"]
    moves = [Call("move", {"path": old, "to": new}) for old, new in itertools.pairwise(names)]
    served = Call("references", {"path": "lib.ts", "line": 1, "name": "n"})

    scratch = [write("a.txt", "unsaved\n"), Call("move", {"path": "a.txt", "to": "b.txt"}), bash("cat b.txt")]
    scratch += [edit("b.txt", "unsaved", "again"), Call("delete", {"path": "b.txt"})]

    typed = type_through(window, api, served, *moves, *scratch)

    assert api.result(-3).partition("\n")[0] == "unsaved"
    assert [result for result in api.results() if result.get("is_error")] == []
    window.expect((root / "lib.ts").read_text, files["lib.ts"] + typed)
    assert {path.name for path in root.rglob("*.t*")} == {"lib.ts", "main.ts"}
    assert ((root / "main.ts").read_text(), (root / "lib.ts").stat().st_mode & 0o777) == (main, 0o755)
    expect(window.tabs).to_have_text(["lib.ts"])
    expect(window.dialogs).to_have_count(0)

    api.script(Call("delete", {"path": "lib.ts"}), "Deleted.")
    window.run("Delete it")
    window.question.locator("button").first.click()
    window.expect_answer("Deleted.")
    window.focus_editor()
    assert not (root / "lib.ts").exists()
    window.press("!", "Control+s")  # a key that comes just too late still finds its text
    window.expect(lambda: (root / "lib.ts").exists() and (root / "lib.ts").read_text(), files["lib.ts"] + typed + "!")


def test_what_vscode_cannot_store_is_refused_and_the_rest_is_stored_as_given(vscode, api, root):
    cell = {"cell_type": "markdown", "metadata": {}, "source": ["old"]}
    files = {
        "latin.txt": "café old\n".encode("latin-1"),
        "ascii.txt": "old\n",
        "mixed.txt": b"old\r\nb\nc\n",
        "mode.txt": "old\n",
        "vendor/lib.txt": "old\n",
        "vendor/ours.txt": "old\n",
        "book.ipynb": json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 2}),
        "empty.md": "",
    }
    settings = {
        "[plaintext]": {"files.encoding": "iso88591"},
        "files.readonlyInclude": {"vendor/**": True},
        "files.readonlyExclude": {"**/ours.txt": True},
    }
    window = vscode(files, {**AUTO, **settings})
    (root / "mode.txt").chmod(0o444)
    for name in ("latin.txt", "mixed.txt"):
        window.open(root / name)
    window.press("F1")
    window.picker.locator("input[type=text]").fill(str(root / "book.ipynb"))
    window.pick("book.ipynb")
    expect(window.page.locator(".notebookOverlay")).to_be_visible()
    refusals = [
        (edit("latin.txt", "old", "€"), REFUSED + "The file is open as iso88591, which lacks '€'."),
        (edit("ascii.txt", "old", "€"), REFUSED + "The file is open as iso88591, which lacks '€'."),
        (edit("mixed.txt", "old", "new"), "mixed.txt was not changed: it mixes CRLF and LF line endings"),
        (write("both.md", "a\r\nb\n"), "both.md was not changed: the new text mixes CRLF and LF line endings"),
        (edit("mode.txt", "old", "new"), "mode.txt was not changed: it is read-only."),
        (edit("vendor/lib.txt", "old", "new"), REFUSED + "The setting files.readonlyInclude makes the file read-only."),
        (edit("book.ipynb", "old", "new"), REFUSED + "The file is open as a notebook. Ask the user to close it."),
    ]
    stored = {"crlf.md": "a\r\nb\r\n", "bare.md": "a\nb", "empty.md": "a\r\nb", "new/nothing.md": ""}
    api.script(
        Reply(*(call for call, _ in refusals), read("empty.md")),
        Reply(*(write(name, text) for name, text in stored.items())),
        Reply(edit("latin.txt", "old", "über"), edit("vendor/ours.txt", "old", "new")),
        bash("cat vendor/ours.txt"),
        "Tried.",
    )
    window.run("Try them all")
    window.expect_answer("Tried.")

    assert [api.result(at)[: len(cause)] for at, (_, cause) in enumerate(refusals)] == [cause for _, cause in refusals]
    expected = {**files, **stored, "latin.txt": "café über\n".encode("latin-1"), "vendor/ours.txt": "new\n"}
    assert {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.*")} == {
        name: text if isinstance(text, bytes) else text.encode() for name, text in expected.items()
    }
    assert api.result().strip() == "new"
    expect(window.page.locator(".tab.dirty")).to_have_count(0)


def test_a_new_file_does_not_take_the_encoding_of_a_deleted_one(vscode, api, root):
    text = "é €\n"
    cases = {
        "same.txt": (text.encode("utf-8-sig"), text),
        "blank.txt": ("\n".encode("utf-8-sig"), text),
        "emptied.txt": ("old\n".encode("utf-8-sig"), ""),
        "nothing.txt": ("".encode("utf-8-sig"), ""),
        "bom.txt": ("old\n".encode("utf-8-sig"), text),
        "wide.txt": ("old\n".encode("utf-16"), text),
        "latin.md": ("café\n".encode("latin-1"), text),
    }
    files = {name: old for name, (old, _) in cases.items()}
    settings = {"[markdown]": {"files.encoding": "iso88591"}, "mini.settings": {"permissions": {"allow": ["Delete"]}}}
    window = vscode(files, settings)
    found = {}
    for name, (_, new) in cases.items():
        window.open(root / name)
        api.script(Call("delete", {"path": name}), write(name, new), f"Wrote {name}")
        window.run("Begin it anew")
        window.expect_answer(f"Wrote {name}")
        found[name] = (root / name).read_bytes()
    assert found == {name: new.encode() for name, (_, new) in cases.items()}
    assert [result for result in api.results() if result.get("is_error")] == []
    expect(window.page.locator(".tab.dirty")).to_have_count(0)
    expect(window.toasts).to_have_count(0)

    for name in reversed(cases):
        shown = {"latin.md": "café\n", "same.txt": text, "blank.txt": "\n", "nothing.txt": ""}.get(name, "old\n")
        window.open(root / name)
        window.palette("mini: Revert the Last Task")
        window.expect((root / name).read_bytes, files[name])
        window.expect_buffer(shown)


@pytest.mark.parametrize(("cursors", "word"), [(250, "newer"), (1100, "old")])
def test_many_cursors_stay_among_many_ranges_or_the_edit_is_refused(vscode, api, root, cursors, word):
    def text(word, key):
        return "".join(f"{word} {number}\n" + f"mark{key} end\n" * (number < cursors) for number in range(1100))

    window = vscode({"a.txt": text("old", "")}, AUTO)
    window.open(root / "a.txt")
    window.press("ArrowDown", "Control+Shift+l", "ArrowRight")
    expect(window.page.locator("[id='status.editor.selection']")).to_have_text(f"{cursors} selections")
    api.script(edit("a.txt", "old", "newer", replace_all=True), "Through.")
    window.run("Rename")
    window.expect(lambda: len(api.requests), 2)

    expect(window.editor.locator(".monaco-editor.focused")).to_be_visible()
    window.type("!")
    window.press("Control+s")
    window.expect((root / "a.txt").read_text, text(word, "!"))
    assert ("too many cursors" in api.result()) == (word == "old")
