"""Reverts that must spare the user's work, by keys in each real editor: what it says, and the bytes afterwards."""

import subprocess

import pytest

from tests.editors import drivers
from tests.editors.tap import Tap
from tests.editors.terminal import PATIENCE, until
from tests.rig import SERVER, environment, needs, put
from tests.rig.api import Call, FakeApi, bash, edit, write

pytestmark = pytest.mark.timeout(400)

EDITORS = [
    pytest.param(drivers.Neovim, id="nvim", marks=needs("nvim", "tmux")),
    pytest.param(drivers.Helix, id="helix", marks=needs("hx", "tmux")),
    pytest.param(
        drivers.VSCode, id="vscode", marks=[needs("code-server", "chromium", "npm"), pytest.mark.xdist_group("vscode")]
    ),
]
SETTINGS = 'permissions.allow = ["Bash", "Delete"]\ncommands.overlay = false\n'
RUSSIAN = "Съешь же ещё этих мягких французских булок.\n\n"
FILES = {
    "start.txt": "start\n",
    "typed.txt": "a\n\napart\nb\nc\nd\n\ne\nf\ng\nhalf\nh\n",
    "gone.txt": "one\ntwo\nthree\nfour\nfive\n",
    "legacy.txt": f"{RUSSIAN}старое слово\n".encode("cp1251"),
    "shared.txt": "old\n",
    "first.txt": "first\n",
    "second.txt": "second\n",
    "formatted.txt": "old\n\nlast\n",
}


class Desk:
    """An editor on a project. The tests share it, each with files of its own, since VS Code is slow to start."""

    def __init__(self, root, env, api, tap, editor):
        self.root, self.env, self.api, self.tap, self.editor = root, env, api, tap, editor

    def task(self, *calls):
        self.api.script(*calls, "Done.")
        self.tap.send("mini.run", "Go on")
        assert (outcome := self.tap.answer())["status"] == "done", outcome["text"]
        assert [result for result in self.api.results()[-len(calls) :] if result.get("is_error")] == []

    def type(self, line, text):
        self.editor.go_to_end_of(line)
        self.editor.type(text)

    def saves(self, name, data):
        path = self.root / name
        self.editor.write()
        until(lambda: path.read_bytes() == data, lambda: f"{path.read_bytes()}\n{self.editor.screen()}")


@pytest.fixture(scope="module", params=EDITORS)
def desk(request, tmp_path_factory):
    """A module can name other `SETTINGS`."""
    folder = tmp_path_factory.mktemp("reverts").resolve()
    api = FakeApi()
    request.addfinalizer(api.close)
    root, env = folder / "project", environment(folder / "home", api)
    put(root, FILES)
    put(folder, {"home/.config/mini-lsp/config.toml": getattr(request.module, "SETTINGS", SETTINGS)})
    subprocess.run(["git", "init", "-q"], cwd=root, env=env, check=True)
    tap = Tap(SERVER, PATIENCE)
    request.addfinalizer(tap.close)
    editor = request.param(root, "start.txt", env, tap.program)
    request.addfinalizer(editor.close)
    tap.wait_for_editor()
    yield Desk(root, env, api, tap, editor)
    assert api.refused == []


def test_typed_in_hunks_stay_though_half_undone_or_among_blank_lines(desk):
    desk.editor.open("typed.txt")
    desk.task(
        edit("typed.txt", "apart", "APART"),
        edit("typed.txt", "d\n\ne", "d\nFILLED\ne"),
        edit("typed.txt", "half", "FIRST\nhalf"),
        edit("typed.txt", "half", "SECOND"),
    )
    desk.editor.undo()
    for line, keys in [(10, "!"), (6, "!\n"), (2, "!\n"), (0, "!")]:
        desk.type(line, keys)
    typed = b"a!\n\nAPART!\n\nb\nc\nd\nFILLED!\n\ne\nf\ng\nFIRST!\nhalf\nh\n"
    desk.saves("typed.txt", typed)

    desk.editor.revert()

    left = [f"Left typed.txt:{line}, which you changed too." for line in (3, 8, 13)]
    desk.editor.says(" ".join(["Nothing was reverted.", *left]))
    desk.saves("typed.txt", typed)


def test_a_typed_in_hunk_is_under_review_once_its_deleted_file_is_back(desk):
    desk.editor.open("gone.txt")
    desk.task(edit("gone.txt", "two", "2"), edit("gone.txt", "five", "5"))
    desk.type(1, "!")
    desk.saves("gone.txt", b"one\n2!\nthree\nfour\n5\n")
    desk.editor.open("start.txt")
    desk.task(Call("delete", {"path": "gone.txt"}))
    assert not (desk.root / "gone.txt").exists()

    desk.editor.revert()
    desk.editor.says("Reverted gone.txt.")
    desk.editor.revert_file("gone.txt")

    desk.editor.says("Reverted gone.txt. Left gone.txt:2, which you changed too.")
    desk.saves("gone.txt", b"one\n2!\nthree\nfour\nfive\n")


def test_a_closed_legacy_file_is_reverted_only_once_it_is_open_again(desk):
    before, edited = (f"{RUSSIAN}{word} слово!\n".encode("cp1251") for word in ("старое", "новое"))
    desk.editor.open_as_cyrillic("legacy.txt")
    desk.type(2, "!")
    desk.saves("legacy.txt", before)
    desk.task(edit("legacy.txt", "старое", "новое"))
    desk.saves("legacy.txt", edited)
    desk.editor.close_file()

    desk.editor.revert()

    desk.editor.says(
        "Nothing was reverted. Left legacy.txt: it is not UTF-8, and mini edited it as the editor decoded it. "
        "Open it there. Revert again to try those once more."
    )
    assert (desk.root / "legacy.txt").read_bytes() == edited
    desk.editor.open_as_cyrillic("legacy.txt")
    desk.editor.revert()
    desk.editor.says("Reverted legacy.txt.")
    desk.saves("legacy.txt", before)


def test_a_revert_waits_for_the_command_of_a_mini_in_a_terminal(desk):
    desk.editor.open("shared.txt")
    desk.task(edit("shared.txt", "old", "new"))
    desk.saves("shared.txt", b"new\n")
    flag = desk.root / "running"
    desk.api.script(bash("touch running; while [ -e running ]; do sleep 0.05; done"), "Done.")
    with subprocess.Popen([SERVER, "run", "Wait"], cwd=desk.root, env=desk.env, stdin=subprocess.DEVNULL) as other:
        try:
            until(flag.exists)
            desk.editor.revert()
            desk.editor.says("Another mini is running a command in this project. Wait for it, or cancel it.")
            desk.saves("shared.txt", b"new\n")
        finally:
            flag.unlink(missing_ok=True)
    assert other.returncode == 0

    desk.editor.revert()

    desk.editor.says("Reverted shared.txt.")
    desk.saves("shared.txt", b"old\n")


def test_typing_goes_home_with_a_file_that_took_a_deleted_ones_name(desk):
    desk.editor.open("first.txt")
    desk.task(Call("delete", {"path": "second.txt"}), Call("move", {"path": "first.txt", "to": "second.txt"}))
    desk.type(0, "!")
    desk.saves("second.txt", b"first!\n")

    desk.editor.revert()

    desk.editor.says("Reverted first.txt, second.txt.")
    desk.type(0, "?")
    desk.saves("first.txt", b"first!?\n")
    assert (desk.root / "second.txt").read_bytes() == b"second\n"


def test_a_moved_file_returns_after_a_checkout_of_the_one_that_it_replaced(desk):
    put(desk.root, {"new.txt": "same\nnew\n", "old.txt": "same\nold\n"})
    subprocess.run(["git", "add", "old.txt"], cwd=desk.root, env=desk.env, check=True)
    desk.editor.open("start.txt")
    desk.task(Call("delete", {"path": "old.txt"}), Call("move", {"path": "new.txt", "to": "old.txt"}))
    subprocess.run(["git", "checkout", "-q", "old.txt"], cwd=desk.root, env=desk.env, check=True)

    desk.editor.revert()

    desk.editor.says("Reverted new.txt.")
    assert [(desk.root / name).read_text() for name in ("new.txt", "old.txt")] == ["same\nnew\n", "same\nold\n"]


def test_typing_stays_in_a_deleted_file_that_a_draft_had_replaced(desk):
    put(desk.root, {"final.txt": "old\n"})
    desk.editor.open("start.txt")
    moved = Call("move", {"path": "draft.txt", "to": "final.txt"})
    desk.task(write("draft.txt", "new\n"), Call("delete", {"path": "final.txt"}), moved)
    desk.editor.open("final.txt")
    desk.type(0, "\nmine")
    desk.saves("final.txt", b"new\nmine\n")

    desk.editor.revert()

    desk.editor.says("Reverted final.txt.")
    desk.saves("final.txt", b"old\nmine\n")
    assert not (desk.root / "draft.txt").exists()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_open_file_that_a_command_replaced_by_one_in_another_encoding_comes_back(desk, encoding):
    name, other = f"{encoding}.txt", "café\nanother line\n".encode(encoding)
    put(desk.root, {name: "old é\n", "other": other})
    desk.editor.open(name)
    desk.task(bash(f"mv other {name}"))

    desk.editor.revert()

    desk.editor.says(f"Reverted {', '.join(sorted([name, 'other']))}.")
    assert [(desk.root / each).read_bytes() for each in (name, "other")] == ["old é\n".encode(), other]


def test_binary_files_are_moved_deleted_and_brought_back(desk):
    files = {"logo.png": b"\x89PNG\r\n\x1a\n\0\0\xff", "data.bin": b"\0\1\n\xfe"}
    put(desk.root, files)
    desk.editor.open("start.txt")
    desk.task(Call("move", {"path": "logo.png", "to": "art/logo.png"}), Call("delete", {"path": "data.bin"}))
    assert ((desk.root / "art/logo.png").read_bytes(), (desk.root / "data.bin").exists()) == (files["logo.png"], False)

    desk.editor.revert()

    desk.editor.says("Reverted data.bin, logo.png.")
    assert {name: (desk.root / name).read_bytes() for name in files} == files


def test_a_new_file_goes_though_it_was_written_again_as_it_was(desk):
    """As by `git stash -u` and `git stash pop`."""
    path = desk.root / "again.txt"
    desk.editor.open("start.txt")
    desk.task(write(path.name, "new\n"))
    desk.editor.open(path.name)
    desk.saves(path.name, b"new\n")
    desk.editor.open("start.txt")
    path.unlink()
    path.write_text("new\n")
    desk.editor.revert()
    desk.editor.says("Reverted again.txt.")
    assert not path.exists()


def test_a_name_that_a_move_has_freed_can_be_written_again(desk):
    desk.editor.open("start.txt")
    desk.task(write("a.txt", "one\n"), Call("move", {"path": "a.txt", "to": "b.txt"}), write("a.txt", "two\n"))
    for name, data in [("a.txt", b"two\n"), ("b.txt", b"one\n")]:
        desk.editor.open(name)
        desk.saves(name, data)


def test_keys_that_a_slow_command_writes_over_are_put_back(desk):
    desk.editor.open("formatted.txt")
    flag = desk.root / "reading"
    slow = "new=$(sed s/old/new/ formatted.txt); touch reading; while [ -e reading ]; do sleep 0.05; done"
    desk.api.script(bash(f'{slow}; echo "$new" > formatted.txt'), "Done.")
    desk.tap.send("mini.run", "Format it")
    until(flag.exists)
    desk.type(2, "!")
    desk.saves("formatted.txt", b"old\n\nlast!\n")
    flag.unlink()
    assert desk.tap.answer()["status"] == "done"

    assert desk.api.result().endswith("without what the user had just saved there, so mini put that back.]")
    desk.saves("formatted.txt", b"new\n\nlast!\n")
