"""What the user and their programs do to the disk beside a command on the overlay."""

import asyncio
import os
import sqlite3
import subprocess

import pytest

from tests.execution.test_overlay import LINES, pause, run  # noqa: F401
from tests.execution.test_second_gate import files_in
from tests.rig import needs, put
from tests.rig.editor import until

pytestmark = needs("bwrap", "make", "git")
STAYS = "Something else changed it during the command, and that version stays."


@pytest.fixture
def amid(api, root, pause):  # noqa: F811
    async def amid(editor, first, act, then=":"):
        """`act` is a function, or a command for the user's own shell."""
        api.script(pause.between(first, then))
        running = asyncio.create_task(editor.run())
        await pause.reached()
        await asyncio.sleep(0.02)  # one tick of the files' clock
        act() if callable(act) else subprocess.run(act, shell=True, cwd=root, check=True)
        await pause.go_on()
        await running
        return api.result()

    return amid


@pytest.mark.parametrize(("theirs", "left"), [("rm d/a", []), ("mv d e", ["e/a"]), ("rm -r d", [])])
async def test_a_file_that_the_user_removes_does_not_come_back(start, amid, root, theirs, left):
    result = await amid(await start({"d/a": "old\n"}), "sed -i s/old/new/ d/a", theirs)
    assert (files_in(root), STAYS in result) == (left, True)


@pytest.mark.parametrize(
    ("line", "theirs", "name"),
    [("echo x >> d/a", "mv d ../old; mv ../spare d", "d/a"), ("rm -r d", "mv ../spare d/spare", "d/spare/a")],
)
async def test_a_folder_that_the_user_moves_in_is_left_alone(start, amid, line, theirs, name):
    editor = await start({"d/a": "a\n", "../spare/a": "precious\n"}, mode="auto")
    assert STAYS in await amid(editor, line, theirs)
    assert editor.text(name) == "precious\n"


async def test_the_users_new_mode_for_a_folder_stays(start, amid, root):
    await amid(await start({"d/a": ""}), "touch d/new", "chmod 700 d")
    assert ((root / "d").stat().st_mode & 0o777, files_in(root)) == (0o700, ["d/a", "d/new"])


@pytest.mark.parametrize("mode", ["delete", "wal"])
async def test_a_database_that_the_users_program_has_open(start, api, root, mode):
    editor = await start({".gitignore": "dev.db*\n"})
    app = sqlite3.connect(root / "dev.db", autocommit=True)
    app.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
    code = "import sqlite3; c = sqlite3.connect('dev.db'); c.executescript('INSERT INTO t VALUES (2)'); c.close()"
    result = await run(editor, api, f'python -S -c "{code}"')
    app.execute("INSERT INTO t VALUES (3)")
    app.close()
    rows = [x for (x,) in sqlite3.connect(root / "dev.db").execute("SELECT x FROM t")]
    assert (rows, "open and locked" in result) == (([1, 3], True) if mode == "wal" else ([1, 2, 3], False))
    assert editor.questions == []


async def test_a_file_stays_the_same_file_only_if_the_command_wrote_into_it(start, api, root):
    editor = await start({".gitignore": "*.log\n", "a.log": "old\n", "b.log": "old\n"})
    with open(root / "a.log") as a, open(root / "b.log") as b:
        await run(editor, api, "echo new > a.log; rm b.log; echo new > b.log")
        assert (a.read(), b.read(), editor.text("b.log")) == ("new\n", "old\n", "new\n")


async def test_another_programs_writes_are_not_held_against_the_command(start, amid, root):
    editor = await start(commands={"max_disk": 0.02})
    result = await amid(editor, "echo a > a", "head -c 40M /dev/zero > ../download; sleep 0.2")
    assert result == "[Created: a.]"


async def test_a_build_from_a_file_that_is_saved_meanwhile_is_not_fresh(start, amid, api, root):
    files = {"src": "1\n", "Makefile": "out: src\n\t@cp src out\n", ".gitignore": "out\n"}
    editor = await start(files, extensions=("save", "events", "ask", "reload"))
    editor.open("src")
    await amid(editor, ":", lambda: (editor.open("src", "2\n"), editor.save("src")), "sleep 0.02; make")
    await until(lambda: subprocess.run(["make", "-q"], cwd=root).returncode == 1)


async def test_discarded_text_makes_no_source_look_old(start, api, root):
    editor = await start({"s/a": "a\n", "notes": "", "Makefile": "app: $(wildcard s/*)\n\t@cat s/* > app\n"})
    subprocess.run("touch -d '1 hour ago' notes s/a; make", shell=True, cwd=root, check=True)
    editor.open("notes", "doodle")
    await run(editor, api, "echo b > s/b")
    await editor.stop()
    subprocess.run(["make"], cwd=root, check=True)
    assert (root / "app").read_text() == "a\nb\n"


async def test_a_rule_that_comes_later_hides_unsaved_text_and_caches(start, api, root):
    editor = await start({"data/a": "canary\n"})
    editor.open("data/new", "canary\n")
    await run(editor, api, "mkdir cache; touch cache/CACHEDIR.TAG; cp data/a cache/")
    await editor.command("set", {"permissions": {"deny": ["Read(a)", "Read(new)"]}})
    await run(editor, api, "sleep 0; grep -rs ary .")
    assert "canary" not in api.everything()


async def test_git_works_in_a_subfolder_of_its_repository(start, api, root):
    put(root, {"sub/a": LINES})
    subprocess.run("git init -q; git add .", shell=True, cwd=root, check=True)
    editor = await start(initialize={"root": root / "sub"})
    editor.open("a", "typed\n")
    assert await run(editor, api, "git status --short") == "AM a\n"
    assert os.listdir(root / "sub") == ["a"]


@pytest.mark.parametrize("line", ["cat a", "sleep 0; cat a"])
@pytest.mark.parametrize("state", ["missing", "empty"])
async def test_a_file_that_is_in_the_middle_of_a_save_is_seen_whole(start, api, root, line, state):
    editor = await start({"a": "saved\n"}, "nvim")
    editor.open("a")
    await run(editor, api, "sleep 0")
    editor.open("a", "typed\n")
    (root / "a").rename(root / "a~")
    if state == "empty":
        (root / "a").touch()
    assert await run(editor, api, line) == "typed\n"
