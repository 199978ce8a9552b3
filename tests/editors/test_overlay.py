"""Commands on the overlay, with default settings, in each real editor."""

import pytest

from tests.editors.terminal import until
from tests.editors.test_reverts import desk  # noqa: F401
from tests.rig import needs, put
from tests.rig.api import bash

pytestmark = [pytest.mark.timeout(400), needs("bwrap")]
SETTINGS = ""


def test_a_formatter_sees_the_keys_and_is_one_undo_step(desk):  # noqa: F811
    put(desk.root, {"f.txt": "old\n\nmiddle\n\nold\n"})
    desk.editor.open("f.txt")
    desk.type(2, "!")
    desk.editor.go_to_end_of(0)  # which ends the undo step of the keys
    until(lambda: desk.task(bash("tr -cd ! < f.txt")) or desk.api.result() == "!")
    desk.task(bash("grep ! f.txt; sed -i s/old/new/ f.txt"))
    assert desk.api.result() == "middle!\n\n[Changed: f.txt.]"
    desk.saves("f.txt", b"new\n\nmiddle!\n\nnew\n")
    desk.editor.undo()
    desk.saves("f.txt", b"old\n\nmiddle!\n\nold\n")


def test_an_open_file_is_moved_changed_and_reverted(desk):  # noqa: F811
    put(desk.root, {"pkg/a.txt": "old\ntwo\nthree\n", "pkg/b.txt": "b\n"})
    desk.editor.open("pkg/a.txt")
    desk.task(bash("mv pkg core; sed -i s/old/new/ core/a.txt"))
    assert desk.api.result() == "[Changed: core/a.txt. Created: core/b.txt. Moved away: pkg/a.txt, pkg/b.txt.]"
    desk.type(2, "!")
    desk.saves("core/a.txt", b"new\ntwo\nthree!\n")
    assert not (desk.root / "pkg").exists()

    desk.tap.send("mini.revert")
    assert desk.tap.answer()["left"] == []
    desk.saves("pkg/a.txt", b"old\ntwo\nthree!\n")
    assert not (desk.root / "core").exists()


def test_a_file_is_made_again_under_a_deleted_ones_name(desk):  # noqa: F811
    desk.task(bash("echo old > g.txt"))
    desk.editor.open("g.txt")
    desk.task(*map(bash, ("sed -i s/old/edited/ g.txt", "rm g.txt", "echo new > g.txt", "cat g.txt")))
    assert desk.api.result() == "new\n"
    desk.editor.open("g.txt")
    desk.type(0, "!")
    desk.saves("g.txt", b"new!\n")


def test_the_window_stays_on_a_file_that_another_open_one_replaces(desk):  # noqa: F811
    put(desk.root, {"draft.txt": "draft\n", "final.txt": "final\n"})
    desk.editor.open("draft.txt")
    desk.editor.open("final.txt")
    desk.type(0, "!")
    desk.saves("final.txt", b"final!\n")
    desk.task(bash("mv final.txt earlier.txt; mv draft.txt final.txt"))
    desk.type(0, "?")
    desk.saves("final.txt", b"draft?\n")
    assert ((desk.root / "earlier.txt").read_text(), (desk.root / "draft.txt").exists()) == ("final!\n", False)
