"""Deleting, replacing and moving a block that is named by its ends."""

import pytest

from tests.rig.api import Call, Reply, edit, read, write
from tests.tools.test_grep_and_glob import results

A, B, C = (f"def {name}():\n    {name}1\n    {name}2\n    return\n" for name in "abc")
UNSEEN = "The block has text that you have not seen, or that has changed since. Read it first: offset 7, limit 3."


def file(*parts):
    return "\n\n".join(parts)


ABC = file(A, B, C)
BRACES = "f() {\n  if (x) {\n    y\n  }\n}\n\ng() {\n  z\n}\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_a_block_is_named_by_its_ends(start, api, ending):
    cases = [
        (ABC, ("def b", ""), {"until": "return"}, file(A, C), "Deleted lines 7-10."),
        (ABC, ("def a", ""), {"until": "a2\n    return\n\n\n"}, file(B, C), "Deleted lines 1-4."),
        (ABC[:-1], ("def c", ""), {"until": "return\n"}, file(A, B), "Deleted lines 13-16."),
        (ABC[:-1], ("c1", "x\n"), {"until": "return\n"}, file(A, B, "def c():\n    x\n"), "Replaced lines 14-16."),
        (ABC, ("b1", "x"), {"until": "b2"}, file(A, B.replace("b1\n    b2", "x"), C), "Replaced lines 8-9."),
        (ABC, ("def b", ""), {"until": "10→    return"}, file(A, C), "Deleted lines 7-10."),
        (ABC, ("def c", ""), {"until": "return", "move_before": "def a"}, file(C, A, B), "Moved lines 13-16."),
        (ABC, ("def a", ""), {"until": "return", "move_before": "\ndef c"}, file(B, A, C), "Moved lines 1-4."),
        (ABC, ("def a", ""), {"until": "return", "move_to": "f8"}, file(B, C, A), "Moved lines 1-4."),
        ("x\ny\nz", ("z", ""), {"move_before": "x"}, "z\nx\ny\n", "Moved line 3."),
        ("x\ny\nz\n", ("y", "w"), {"move_before": "x"}, "y\nx\nw\nz\n", "Moved line 2."),
        (BRACES, ("f() {\n", ""), {"until": "\n}"}, "g() {\n  z\n}\n", "Deleted lines 1-5."),
    ]
    names = [f"f{number}" for number in range(len(cases))]
    editor = await start({name: case[0].replace("\n", ending) for name, case in zip(names, cases, strict=True)})
    await results(editor, api, *map(read, names))
    calls = [edit(name, *case[1], **case[2]) for name, case in zip(names, cases, strict=True)]
    assert await results(editor, api, *calls) == [f"Edited f{n}. {case[4]}" for n, case in enumerate(cases)]
    assert list(map(editor.text, names)) == [case[3].replace("\n", ending) for case in cases]


async def test_what_names_no_one_block_or_place_changes_nothing(start, api):
    editor = await start({"f": ABC, "g": BRACES})
    await results(editor, api, read("f"), read("g"))
    inner = [{"old_string": "b1", "new_string": "x"}, {"old_string": "def b", "new_string": "", "until": "b2"}]
    assert await results(
        editor,
        api,
        edit("g", "f()", "", until="}"),
        edit("f", "def b", "", until="a2"),
        edit("f", "def", "", until="c2"),
        edit("f", "def b", "", until="b2", replace_all=True),
        edit("f", "b()", "", until="b2", move_before="def a"),
        edit("f", "def b", "", until="return", move_before="return"),
        edit("f", "def b", "", until="return", move_to="g", move_before="qqq"),
        Call("edit", {"path": "f", "edits": inner}),
    ) == [
        "until matches at lines 4, 5, 9. Add neighbouring text to pick one.\n4:  }\n5:}\n9:}",
        "until was not found after old_string. Copy the block's last text exactly.",
        "old_string matches at lines 1, 7, 13. Add neighbouring text to pick one.\n1:def a():\n7:def b():\n13:def c():",
        "A block is in one place, so replace_all cannot go with until or a move.",
        "Only whole lines move, and this block starts or ends within one (lines 7-9).",
        "move_before matches at lines 4, 10. Add neighbouring text to pick one.\n4:    return\n10:    return",
        "In g: move_before was not found. Nothing is like it; read the file.",
        "Edit 2 failed, so none was made. An earlier edit of this call is within the block. Leave that one out.",
    ]
    assert editor.edits == []


async def test_lines_that_the_model_has_not_seen_are_not_deleted(start, api):
    editor = await start({"f": ABC})
    delete = edit("f", "def b", "", until="b2")
    assert await results(editor, api, delete) == [UNSEEN]
    assert (await results(editor, api, read("f", limit=7), delete))[1] == UNSEEN
    assert (await results(editor, api, delete, read("f", offset=7, limit=3), delete))[::2] == [UNSEEN, UNSEEN]
    assert await results(editor, api, delete) == ["Edited f. Deleted lines 7-9."]


def type_at_edit(editor, count, name, text, before):
    def meet():
        if len(editor.edits) == count:
            editor.type(name, text, editor.text(name).index(before))

    editor.before_edit = meet


@pytest.mark.parametrize(
    ("before", "result", "text"),
    [
        ("a1", "Edited f. Deleted lines 7-9.", file(A.replace("a1", "Ka1"), "    return\n", C)),
        ("b1", UNSEEN, ABC.replace("b1", "Kb1")),
    ],
)
async def test_typing_stops_a_delete_only_within_the_block(start, api, before, result, text):
    editor = await start({"f": "saved"}, extensions=("confirm",))
    editor.open("f", unsaved=ABC)
    type_at_edit(editor, 1, "f", "K", before)
    api.script(read("f"), edit("f", "def b", "", until="b2"))
    await editor.run()
    assert (api.result(), editor.text("f")) == (result, text)


async def test_blocks_move_to_other_files_and_revert_brings_them_back(start, api, root):
    editor = await start({"f": ABC, "g": "x\r\n"})
    moves = [
        {"old_string": "def a", "until": "return", "move_to": "g", "move_before": "x"},
        {"old_string": "def b", "until": "return", "move_to": "new/h", "new_string": "import b"},
        {"old_string": "def c", "until": "return", "move_to": "./new/h"},
    ]
    assert await results(editor, api, Call("edit", {"path": "f", "edits": moves})) == [
        "Edited f. Moved lines 1-4 to g. Moved lines 1-4 to new/h. Moved lines 4-7 to new/h."
    ]
    assert list(map(editor.text, ["f", "g", "new/h"])) == [
        "import b\n",
        file(A, "x\n").replace("\n", "\r\n"),
        file(B, C),
    ]
    await editor.command("revert")
    assert (editor.text("f"), editor.text("g"), (root / "new").exists()) == (ABC, "x\r\n", False)


@pytest.mark.parametrize("target", ["g", "new"])
async def test_typing_in_a_block_as_it_moves_undoes_the_move(start, api, root, target):
    editor = await start({"f": ABC, "g": "x\n"}, extensions=("confirm", "save"))
    editor.open("f")
    type_at_edit(editor, 1, "f", "K", "b1")
    api.script(edit("f", "def b", "", until="return", move_to=target))
    await editor.run()
    assert api.result() == "The user typed in the block as it moved. Nothing was moved."
    assert (editor.text("f"), editor.text("g"), (root / "new").exists()) == (ABC.replace("b1", "Kb1"), "x\n", False)


async def test_typing_above_a_block_does_not_stop_its_move(start, api):
    editor = await start({"f": ABC, "g": "x\n"}, extensions=("confirm",))
    editor.open("f")
    type_at_edit(editor, 2, "f", "K\n", "def a")
    api.script(edit("f", "def b", "", until="return", move_to="g"))
    await editor.run()
    assert (editor.text("f"), editor.text("g")) == ("K\n" + file(A, C), file("x\n", B))


async def test_the_other_file_is_judged_too(start, api):
    editor = await start({"f": ABC}, permissions={"deny": ["Edit(g)"]})
    [result] = await results(editor, api, edit("f", "def b", "", until="return", move_to="g"))
    assert ("Edit(g) denies" in result, editor.edits) == (True, [])


async def test_unseen_lines_that_arrived_cannot_be_written_over(start, api):
    editor = await start({"f": ABC, "g": "x\n"})
    api.script(read("g"), Reply(edit("f", "def b", "", until="return", move_to="g"), write("g", "y\n")))
    await editor.run()
    assert api.result().startswith("g was not replaced: you have not read all of it")


async def test_an_edit_leaves_a_partly_read_file_as_well_known_as_it_was(start, api, root):
    editor = await start({"a": "".join(f"line {n}.\n" for n in range(1, 10))})
    api.script(
        read("a", offset=3, limit=5),
        edit("a", "line 3.", "one\ntwo\nthree"),
        edit("a", "line 6.", "", until="line 9."),
        edit("a", "line 5.", "", until="line 7."),
        write("a", "All new"),
    )
    await editor.run()
    assert [bool(result.get("is_error")) for result in api.results()] == [False, False, True, False, True]
    assert (root / "a").read_text() == "line 1.\nline 2.\none\ntwo\nthree\nline 4.\nline 8.\nline 9.\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_a_block_moves_to_the_end_of_a_scope(start, api, root, ending):
    editor = await start({"f": file(A, B, C), "g": "mod tests {\n    use a;\n}\n".replace("\n", ending)})
    block = {"old_string": "def b", "until": "b2\n    return", "move_to": "g", "move_after": "use a;"}
    api.script(Call("edit", {"path": "f", "edits": [block]}))
    await editor.run()
    assert (root / "f").read_text() == file(A, C)
    assert (root / "g").read_bytes().decode() == f"mod tests {{\n    use a;\n\n\n{B}}}\n".replace("\n", ending)


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        (file(A, C), {"old_string": A, "until": "return", "new_string": ""}, C),
        (f"{A}# off\n    return\n\n\nx\n", {"old_string": "def a", "until": "return", "new_string": ""}, None),
        (file(A, f"@cache\n{B}", C), {"old_string": C, "move_before": "def b"}, file(A, C, f"@cache\n{B}")),
        (file(A, f"@cache\n{B}", C), {"old_string": B, "move_before": "def a"}, None),
        (file(A, B), {"old_string": A, "move_after": "def b():"}, None),
        (file(A, B), {"old_string": B, "new_string": B, "move_before": "def a"}, file(B, A)),
    ],
    ids=["until in old", "a comment", "below a decorator", "its decorator", "into a body", "new_string echoed"],
)
async def test_a_block_takes_and_parts_nothing_by_accident(start, api, root, text, given, expected):
    editor = await start({"f": text})
    api.script(read("f"), Call("edit", {"path": "f", "edits": [given]}))
    await editor.run()
    assert ((root / "f").read_text(), "is_error" in api.results()[1]) == (expected or text, expected is None)
