"""However large an edit, the next key goes where the cursor was, in each real editor."""

import pytest

from tests.editors.terminal import until
from tests.editors.test_reverts import desk  # noqa: F401
from tests.rig import put
from tests.rig.api import edit

pytestmark = pytest.mark.timeout(400)


def is_saved_as(path, data):
    def saved():
        found = path.read_bytes()
        return len(found) == len(data) and found

    assert until(saved).splitlines() == data.splitlines()


@pytest.mark.parametrize(
    ("count", "step", "new", "jumps"),
    [
        pytest.param(2400, 2, "new\nmore", True, id="many-hunks"),
        pytest.param(2100, 1, "newer", True, id="long-hunk"),
        pytest.param(2100, 1, "new\nmore", True, id="growing-hunk"),
        pytest.param(19_000, 2, "newer", True, id="most-ranges"),
        pytest.param(24_000, 2, "newer", False, id="joined-ranges"),
    ],
)
def test_typing_goes_on_in_its_place(desk, request, count, step, new, jumps):  # noqa: F811
    name, typed_line = f"{request.node.callspec.id}.txt", count // 2 + 20
    cursor_line = 306 if jumps else typed_line

    def text(word, *keys):
        lines = [f"line {number} {'same' if number % step else word} end" for number in range(count)]
        for line, key in zip((typed_line, cursor_line), keys, strict=False):
            lines[line] += key
        return "\n".join(lines).encode() + b"\n"

    put(desk.root, {name: text("old")})
    desk.editor.open(name)
    desk.type(typed_line, "1")
    if jumps:
        desk.editor.go_to_end_of(cursor_line)
    desk.editor.save()
    is_saved_as(desk.root / name, text("old", "1"))

    desk.task(edit(name, "old", new, replace_all=True))
    desk.editor.type("2")
    desk.editor.save()
    is_saved_as(desk.root / name, text(new, "1", "2"))


@pytest.mark.parametrize("word", ["grand_sum", "sum", "two\nlines"])
def test_a_cursor_just_after_a_replaced_word_stays_after_it(desk, word):  # noqa: F811
    name = f"after-{len(word)}-{word[0]}.txt"
    put(desk.root, {name: "y = total\n"})
    desk.editor.open(name)
    desk.editor.go_to_end_of(0)
    desk.task(edit(name, "total", word))
    desk.editor.type("!")
    desk.saves(name, f"y = {word}!\n".encode())


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("added", ["  # noqa", ";"], ids=["comment", "sign"])
def test_text_that_is_added_at_the_cursor_comes_after_the_next_keys(desk, request, ending, added):  # noqa: F811
    name = f"{request.node.callspec.id}.txt"
    put(desk.root, {name: f"x = {ending}last{ending}"})
    desk.editor.open(name)
    desk.type(0, "cou")
    desk.editor.save()
    is_saved_as(desk.root / name, f"x = cou{ending}last{ending}".encode())
    desk.task(edit(name, "cou", f"cou{added}"))
    desk.editor.type("nt")
    desk.editor.save()
    is_saved_as(desk.root / name, f"x = count{added}{ending}last{ending}".encode())
