"""Helix keeps the buffers of deleted files, and reports none that has no language."""

import zlib

import pytest

from tests.editors.terminal import until
from tests.editors.test_reverts import EDITORS, desk  # noqa: F401
from tests.rig import needs, put
from tests.rig.api import Call, bash, edit, write

pytestmark = [pytest.mark.timeout(400), needs("bwrap"), pytest.mark.parametrize("desk", EDITORS[1:2], indirect=True)]
SETTINGS = 'permissions.allow = ["Delete"]\n'
WARNING = "This file was deleted or replaced."


class Folder:
    """A test's own, in the shared project. It has a.txt and b.txt, both open, and the cursor is in the second."""

    def __init__(self, desk, name):  # noqa: F811
        self.desk, self.editor, self.name, self.path = desk, desk.editor, name, desk.root / name
        self.a, self.b = f"{name}/a.txt", f"{name}/b.txt"
        put(desk.root, {self.a: "a1\na2\na3\n", self.b: "b1\nb2\nb3\n"})
        for file in (self.a, self.b):
            self.editor.open(file)
            self.editor.terminal.shows(f"{file[-5]}1")
        self.settle()

    def run(self, *lines):
        self.desk.task(*(bash(f"cd {self.name}; {line}") for line in lines))

    def type(self, line, text):
        self.desk.type(line, text)
        self.settle()

    def settle(self):
        """Returns once the server has heard all that Helix has done, since it hears of that before this command."""

        def effort():
            return self.desk.tap.request("mini/state")["effort"]

        other = "high" if effort() == "low" else "low"
        self.editor.command(f'lsp-workspace-command mini.set {{"effort":"{other}"}}')
        until(lambda: effort() == other, self.editor.screen)

    def revert(self):
        self.desk.tap.send("mini.revert")
        assert self.desk.tap.answer()["left"] == []

    def after_saving_all(self, expected):
        def files():
            return {path.name: path.read_text() for path in self.path.iterdir()}

        marker = self.desk.root / "start.txt"
        before = marker.read_text()
        self.editor.open("start.txt")
        self.desk.type(0, "!")
        self.editor.save_all()
        until(lambda: marker.read_text() != before and files() == expected, lambda: f"{files()}{self.editor.screen()}")


@pytest.fixture
def folder(desk, request):  # noqa: F811
    return Folder(desk, str(zlib.crc32(request.node.name.encode())))


def test_a_file_that_takes_a_deleted_ones_name_keeps_its_own_text(folder):
    a, b = folder.a, folder.b
    folder.desk.task(Call("delete", {"path": a}), Call("move", {"path": b, "to": a}), edit(a, "b2", "new"))
    folder.after_saving_all({"a.txt": "b1\nnew\nb3\n"})

    folder.revert()

    folder.editor.open(b)
    folder.type(0, "!")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3\n"})


def test_so_it_does_if_the_user_deleted_the_other(folder):
    (folder.path / "a.txt").unlink()
    folder.desk.task(Call("move", {"path": folder.b, "to": folder.a}), edit(folder.a, "b2", "new"))
    folder.after_saving_all({"a.txt": "b1\nnew\nb3\n"})


def test_keys_follow_a_file_onto_another_open_one(folder):
    folder.type(0, "!")
    folder.run("mv b.txt a.txt")
    folder.type(2, "?")
    folder.after_saving_all({"a.txt": "b1!\nb2\nb3?\n"})


def test_the_window_warns_while_its_file_is_gone_and_serves_again_after_a_revert(folder):
    folder.type(0, "!")
    folder.run("rm b.txt")
    folder.editor.terminal.shows(WARNING)
    folder.editor.command("wa")
    folder.editor.terminal.shows("written")
    assert not (folder.path / "b.txt").exists()

    folder.editor.revert()  # so mini can be reached from there

    folder.editor.says(f"Reverted {folder.b}.")
    folder.editor.terminal.lacks(WARNING)
    folder.type(2, "?")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3?\n"})


def test_an_edit_goes_from_the_window_too_as_its_delete_is_reverted(folder):
    folder.desk.task(edit(folder.b, "b2", "new"), Call("delete", {"path": folder.b}))
    folder.revert()
    folder.type(0, "!")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3\n"})


def test_a_new_file_of_its_name_does_not_get_its_encoding(folder):
    name = f"{folder.name}/wide.txt"
    put(folder.desk.root, {name: "wide\r\n".encode("utf-16")})
    folder.editor.open(name)
    folder.editor.terminal.shows("1  wide")
    folder.desk.task(Call("delete", {"path": name}), write(name, "café →\n"))
    folder.run("rm b.txt", "echo b1 > b.txt")
    assert (folder.path / "b.txt").read_text() == "b1\n"
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1\n", "wide.txt": "café →\n"})


def test_a_file_that_is_written_again_as_it_was_deleted_is_whole_on_disk(folder):
    folder.desk.task(Call("delete", {"path": folder.b}), write(folder.b, "b1\nb2\nb3\n"))
    assert (folder.path / "b.txt").read_text() == "b1\nb2\nb3\n"
    folder.editor.open(folder.b)
    folder.type(0, "!")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3\n"})


def test_an_empty_buffer_of_its_name_does_not_hide_a_restored_file(folder):
    folder.run("rm b.txt")
    folder.editor.open(folder.b)
    folder.editor.terminal.lacks("b2")
    folder.revert()
    folder.run("cat b.txt")
    assert folder.desk.api.result() == "b1\nb2\nb3\n"
    folder.editor.close_file()


def test_unsaved_text_is_known_under_a_name_with_no_language(folder):
    folder.desk.task(edit(folder.b, "b2", "new"), bash(f"mv {folder.b} {folder.b}.orig"), bash(f"cat {folder.b}.orig"))
    assert folder.desk.api.result() == "b1\nnew\nb3\n"
    folder.revert()
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1\nb2\nb3\n"})


def test_the_window_comes_back_from_such_a_name(folder):
    folder.run("mv b.txt b.bak", "mv b.bak b.txt")
    folder.type(0, "!")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3\n"})


def test_typing_comes_back_from_such_a_name(folder):
    folder.type(0, "!")
    folder.run("mv b.txt b.bak", "mv b.bak b.txt")
    folder.after_saving_all({"a.txt": "a1\na2\na3\n", "b.txt": "b1!\nb2\nb3\n"})


def test_a_deleted_file_stays_so_through_a_restart(folder):
    folder.run("rm b.txt")
    folder.editor.command("lsp-restart")
    folder.desk.tap.wait_for_editor()
    folder.editor.terminal.shows(WARNING)
    folder.run("ls")
    assert folder.desk.api.result() == "a.txt\n"
