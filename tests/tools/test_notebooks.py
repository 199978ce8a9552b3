"""A notebook is read and edited as cells, and its JSON changes no more than it must."""

import json

import pytest

from mini_lsp.text.notebook import Notebook
from tests.rig.api import edit, read, write
from tests.tools.test_grep_and_glob import results


def code(name, *source, outputs=()):
    fields = {"execution_count": None, "id": name, "metadata": {}, "outputs": list(outputs), "source": list(source)}
    return {"cell_type": "code", **fields}


def stored(*cells, minor=5, **style):
    whole = {"cells": list(cells), "metadata": {"kernel": "py"}, "nbformat": 4, "nbformat_minor": minor}
    return json.dumps(whole, **{"indent": 1, "ensure_ascii": False} | style) + "\n"


PLOT = {"output_type": "display_data", "data": {"image/png": "A" * 50_000, "text/plain": ["<Figure>"]}}
OUTPUTS = [
    {"output_type": "stream", "text": ["\x1b[31m5%\rhi\n"]},
    PLOT,
    {"ename": "E", "evalue": "bad", "traceback": []},
]
TITLE = {"cell_type": "markdown", "id": "t", "metadata": {"tags": []}, "source": ["# Café"]}
FIRST, SECOND = code("a", "x = 1\n", 'print("hi")', outputs=OUTPUTS), code("b", "y\n")
BOOK = stored(TITLE, FIRST, SECOND)
CELLS = '=== markdown t\n# Café\n=== code a\nx = 1\nprint("hi")\n=== code b\ny\n\n'
ADVICE = (
    "[A notebook. Edit it as shown: a line `=== code` or `=== markdown` starts a new cell, "
    "and a cell goes when its header does.]\n"
)


async def test_a_notebook_shows_as_cells_and_short_outputs(start, api):
    inline = TITLE | {"source": [f"![](data:image/png;base64,{'A' * 500})"]}
    editor = await start({"n.ipynb": "{}", "inline.ipynb": stored(inline)})
    editor.open("n.ipynb", unsaved=BOOK)
    assert await results(editor, api, read("n.ipynb"), read("n.ipynb", offset=6), read("inline.ipynb")) == [
        f"{ADVICE}{CELLS}\n[Output of a]\nhi\n<Figure> (image/png)\nE: bad",
        f"{ADVICE}=== code b\ny\n\n\n[Lines 6-8 of 8.]",
        f"{ADVICE}=== markdown t\n![](data:image/png;base64,…)\n\n[Long lines are cut; grep shows any part of one.]",
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_cells_are_changed_added_deleted_and_moved(start, api, ending):
    retyped = {"cell_type": "markdown", "id": "b", "metadata": {}, "source": ["y\n"]}
    changed = FIRST | {"source": ["x = 1\n", 'print("é")\n', "z"]}
    cases = [
        (('hi")', 'é")\nz'), {}, [TITLE, changed, SECOND], ""),
        (("hi", "ho"), {}, [TITLE, FIRST | {"source": ["x = 1\n", 'print("ho")']}, SECOND], ""),
        (("# Café", "# Café\n\n=== code\nnew"), {}, [TITLE, code("NEW", "new"), FIRST, SECOND], " Cells added: NEW."),
        (("=== code b\ny", ""), {}, [TITLE, FIRST], " Cells deleted: b."),
        (("=== code a", ""), {"until": 'hi")'}, [TITLE, SECOND], " Deleted lines 3-5. Cells deleted: a."),
        (("=== code a", ""), {"until": 'hi")', "move_before": "=== mark"}, [FIRST, TITLE, SECOND], " Moved lines 3-5."),
        (("=== code b", "=== markdown b"), {}, [TITLE, FIRST, retyped], ""),
    ]
    names = [f"{number}.ipynb" for number in range(len(cases))]
    editor = await start(dict.fromkeys(names, BOOK.replace("\n", ending)))
    await results(editor, api, *map(read, names))
    told = await results(editor, api, *(edit(name, *c[0], **c[1]) for name, c in zip(names, cases, strict=True)))
    new_id = json.loads(editor.text("2.ipynb"))["cells"][1]["id"]
    for name, result, (_, _, cells, remark) in zip(names, told, cases, strict=True):
        assert result == f"Edited {name}.{remark}".replace("NEW", new_id)
        assert editor.text(name) == stored(*cells).replace("\n", ending).replace("NEW", new_id)


@pytest.mark.parametrize(
    "style",
    [
        {"indent": 2},
        {"indent": "\t"},
        {"indent": None},
        {"indent": None, "separators": (",", ":")},
        {"ensure_ascii": True},
    ],
)
def test_the_json_keeps_its_style(style):
    notebook = Notebook(stored(code("a", "é\n", "b"), code("b") | {"source": "c\nd"}, **style))
    text, _ = notebook.with_text(notebook.text.replace("\nb", "\nB\nB").replace("\nd", "\nD"))
    assert text == stored(code("a", "é\n", "B\n", "B"), code("b") | {"source": "c\nD"}, **style)


def test_cells_without_ids_go_by_number_and_a_line_like_a_header_stays_in_its_cell():
    cells = [{"cell_type": "raw", "metadata": {}, "source": [line]} for line in ("=== code", "new")]
    notebook = Notebook(stored(cells[0], minor=4))
    assert notebook.text == "==== raw 1\n=== code\n"
    assert notebook.with_text("==== raw\nnew\n" + notebook.text) == (
        stored(*reversed(cells), minor=4),
        "Cells added: 1. The cells are numbered anew.",
    )


async def test_what_would_spoil_a_notebook_is_refused(start, api):
    editor = await start({"n.ipynb": BOOK})
    await results(editor, api, read("n.ipynb"))
    assert await results(
        editor,
        api,
        edit("n.ipynb", "=== markdown t\n", ""),
        edit("n.ipynb", "y\n", "y\n=== code a\n"),
        edit("n.ipynb", '"cells"', '"sells"'),
        write("n.ipynb", stored(SECOND)),
        write("new.ipynb", "x = 1"),
    ) == [
        "Text must be in a cell. A line `=== code` or `=== markdown` starts one.",
        "Two cells would be a. A new one starts with `=== code`.",
        "n.ipynb was not changed, since afterwards it does not have the cells of nbformat 4.",
        "n.ipynb was not replaced: its outputs would be lost. Give cells as read shows them.",
        "new.ipynb was not written: it is not valid JSON (Expecting value: line 1 column 1 (char 0)). "
        "Give its JSON, or cells that start with `=== code` or `=== markdown`.",
    ]
    assert editor.edits == []


async def test_write_takes_cells_or_json_and_edit_reaches_the_metadata(start, api):
    editor = await start({"n.ipynb": BOOK})
    await results(editor, api, read("n.ipynb"))
    await results(
        editor,
        api,
        write("n.ipynb", CELLS.replace("y\n", "z\n")),
        edit("n.ipynb", '"kernel": "py"', '"kernel": "r"'),
        write("cells.ipynb", "=== code\nx\n"),
        write("json.ipynb", BOOK),
    )
    assert editor.text("n.ipynb") == stored(TITLE, FIRST, code("b", "z\n")).replace('"py"', '"r"')
    [cell] = json.loads(editor.text("cells.ipynb"))["cells"]
    assert (cell, editor.text("json.ipynb")) == (code(cell["id"], "x"), BOOK)


async def test_a_broken_notebook_is_text_that_can_be_mended(start, api):
    editor = await start({"n.ipynb": '{"cells": [}'})
    assert await results(editor, api, read("n.ipynb"), edit("n.ipynb", "[", "[]")) == [
        "[Shown as text, not as cells: it is not valid JSON (Expecting value: line 1 column 12 (char 11)).]\n"
        '{"cells": [}',
        "Edited n.ipynb.",
    ]


async def test_typing_in_another_cell_survives(start, api):
    editor = await start({"n.ipynb": BOOK}, extensions=("confirm",))
    editor.open("n.ipynb")
    editor.before_edit = lambda: len(editor.edits) == 1 and editor.type("n.ipynb", "K", BOOK.index("Café"))
    api.script(edit("n.ipynb", "x = 1", "x = 2"))
    await editor.run()
    assert editor.text("n.ipynb") == BOOK.replace("Café", "KCafé").replace("x = 1", "x = 2")


async def test_the_users_change_is_told_as_cells(start, api):
    editor = await start({"n.ipynb": BOOK})
    api.script(read("n.ipynb"))
    await editor.run()
    editor.open("n.ipynb", unsaved=stored(TITLE, FIRST | {"outputs": []}, code("b", "z\n")))
    await editor.run()
    assert "@@\n === code b\n-y\n+z\n \n</changed>" in api.told()


async def test_headers_and_outputs_outlast_replace_all_and_a_write_without_labels(start, api, root):
    editor = await start({"n.ipynb": stored(TITLE, FIRST, code("b", "code\n"))})
    unlabelled = '=== markdown\n# Café\n=== code\nx = 1\nprint("hi")\n=== code b\ny\n'
    api.script(read("n.ipynb"), edit("n.ipynb", "code", "y", replace_all=True), write("n.ipynb", unlabelled))
    api.script(write("n.ipynb", f"{CELLS}\n[Output of a]\nhi"))
    await editor.run()
    assert [api.result(n)[:20] for n in (1, 2, 3)] == ["Edited n.ipynb.", "Wrote n.ipynb.", "Outputs are not part"]
    assert (root / "n.ipynb").read_text() == BOOK
