"""However large an edit, the next key goes where the last one went, in each real editor."""

from contextlib import suppress

import pytest

from tests.editors.terminal import until
from tests.editors.test_reverts import desk  # noqa: F401
from tests.rig import put
from tests.rig.api import edit

pytestmark = pytest.mark.timeout(400)


def is_saved_as(path, data):
    def saved():
        with suppress(FileNotFoundError):  # Neovim and Helix save by way of a rename
            found = path.read_bytes()
            return len(found) == len(data) and found

    assert until(saved).splitlines() == data.splitlines()


@pytest.mark.parametrize(
    ("count", "step", "new"),
    [(1200, 2, "new\nmore"), (2100, 1, "new"), (2100, 1, "new\nmore")],
    ids=["many-hunks", "long-hunk", "growing-hunk"],
)
def test_typing_goes_on_in_its_place(desk, request, count, step, new):  # noqa: F811
    name, line = f"{request.node.callspec.id}.txt", count // 2 + 20

    def text(word, keys):
        lines = [f"line {number} {'same' if number % step else word} end" for number in range(count)]
        lines[line] += keys
        return "\n".join(lines).encode() + b"\n"

    put(desk.root, {name: text("old", "")})
    desk.editor.open(name)
    desk.type(line, "1")
    desk.editor.save()
    is_saved_as(desk.root / name, text("old", "1"))

    desk.task(edit(name, "old", new, replace_all=True))
    desk.editor.type("2")
    desk.editor.save()
    is_saved_as(desk.root / name, text(new, "12"))
