"""The server is killed after a command has written over a save, in each real editor."""

import json
import time

import pytest

from tests.editors import drivers
from tests.editors.terminal import until
from tests.editors.test_reverts import desk  # noqa: F401
from tests.rig import put
from tests.rig.api import bash

pytestmark = pytest.mark.timeout(400)

WARNING = "mini stopped during a command"


def restart(editor):
    """VS Code does so by itself."""
    if isinstance(editor, drivers.Helix):
        editor.command("lsp-restart")
    elif isinstance(editor, drivers.Neovim):
        editor.command("Mini review")


def revert_with_a_yes(tap):
    tap.send("mini.revert")
    while True:
        tap.send("mini.approve")
        answer = json.loads(next(tap.answers))
        if "error" not in answer:  # else the question has not come yet
            return (answer["result"] or tap.answer())["text"]
        time.sleep(0.05)


def test_the_save_is_under_review_and_a_revert_brings_it_back(desk):  # noqa: F811
    path, flag = desk.root / "f.txt", desk.root / "reading"
    put(desk.root, {"f.txt": "old\n\nlast\n"})
    desk.editor.open("f.txt")
    slow = "new=$(sed s/old/new/ f.txt); touch reading; while [ -e reading ]; do sleep 0.05; done; sleep 0.6"
    desk.api.script(bash(f'{slow}; echo "$new" > f.txt; sleep 60'))
    desk.tap.send("mini.run", "Format it")
    until(flag.exists)
    desk.type(2, "!")
    desk.saves("f.txt", b"old\n\nlast!\n")
    flag.unlink()
    until(lambda: path.read_text() == "new\n\nlast\n")

    desk.tap.kill_server()
    restart(desk.editor)
    desk.tap.wait_for_editor()

    [file] = desk.tap.request("mini/changes")
    assert [hunk["removed"] for hunk in file["hunks"]] == ["old\n\nlast!\n"]
    if isinstance(desk.editor, drivers.InTerminal):
        desk.editor.terminal.shows(WARNING)
    assert revert_with_a_yes(desk.tap) == "Reverted f.txt."
    until(lambda: path.read_text() == "old\n\nlast!\n")
