"""VS Code on a machine so slow that each key holds up its window, and mini's requests wait behind the keys."""

import time

import pytest

from tests.editors.test_reverts import EDITORS, desk  # noqa: F401
from tests.rig import put
from tests.rig.api import Call

pytestmark = [pytest.mark.timeout(400), pytest.mark.parametrize("desk", EDITORS[-1:], indirect=True)]
TIMEOUT = 6
SETTINGS = f"editor_timeout = {TIMEOUT}\n"
SLOW_KEYS = """addEventListener("keydown", () => {
  for (const end = Date.now() + window.keyCost; Date.now() < end; );
}, true)"""


def type_through(desk, *command):  # noqa: F811
    """Types for twice the timeout. Returns the keys, and the command's answer."""
    page, keys, end = desk.editor.window.page, "", time.monotonic() + 2 * TIMEOUT
    page.evaluate("window.keyCost = 200")
    desk.tap.send(*command)
    while time.monotonic() < end:
        desk.editor.type(word := f" {len(keys)}")
        keys += word
    page.evaluate("window.keyCost = 0")
    return keys, desk.tap.answer()


def test_the_keys_follow_a_move_and_its_revert(desk):  # noqa: F811
    put(desk.root, {"a.txt": "text\n"})
    desk.editor.open("a.txt")
    desk.type(0, "!")
    desk.editor.window.page.evaluate(SLOW_KEYS)
    desk.api.script(Call("move", {"path": "a.txt", "to": "b.txt"}), "Done.")

    first, _ = type_through(desk, "mini.run", "Move it")

    assert desk.api.result() == "Moved a.txt to b.txt."
    desk.saves("b.txt", f"text!{first}\n".encode())
    assert not (desk.root / "a.txt").exists()

    second, answer = type_through(desk, "mini.revert")

    assert answer["text"] == "Reverted a.txt."
    desk.saves("a.txt", f"text!{first}{second}\n".encode())
    assert not (desk.root / "b.txt").exists()
