"""A command sees what the user sees, and what it writes lands like an edit."""

import asyncio
import os
import stat
import subprocess

import pytest

from tests.rig import SERVER, needs, put
from tests.rig.api import Call, bash, edit, read, write
from tests.rig.editor import PROFILES, until

pytestmark = needs("bwrap")
LINES = "one\ntwo\nthree\nfour\nfive\n"
CLIENTS = [
    ("vscode", ("save", "events", "ask", "confirm", "reload")),
    ("nvim", ("save", "events", "ask", "confirm", "reload")),
    ("helix", ("events", "ask")),
]
each_client = pytest.mark.parametrize(("profile", "extensions"), CLIENTS, ids=PROFILES)


async def run(editor, api, *lines):
    api.script(*map(bash, lines))
    await editor.run()
    return api.result()


class Pause:
    """Holds a command between two of its parts, for the user to do something meanwhile."""

    def __init__(self, env, tmp_path):
        self.folder = tmp_path / "temporary"
        self.folder.mkdir()
        env["TMPDIR"] = str(self.folder)

    def between(self, first, then=":"):
        return bash(f"{first}; touch /tmp/paused; until [ -e /tmp/go ]; do sleep 0.01; done; {then}")

    async def reached(self):
        return await until(lambda: list(self.folder.glob("mini-*/tmp/paused")))

    async def go_on(self):
        (paused,) = await self.reached()
        paused.with_name("go").touch()


@pytest.fixture
def pause(env, tmp_path):
    return Pause(env, tmp_path)


@each_client
async def test_edit_test_and_fix_needs_no_save_and_no_question(start, api, root, profile, extensions):
    files = {"a.py": "def f():\n    return 1\n", "test_a.py": "from a import f\n"}
    editor = await start(files, profile, extensions)
    editor.open("test_a.py", "from a import f\n\ndef test_f():\n    assert f() == 30\n")
    test = bash("python -m pytest -q 2>&1 | tail -1")
    api.script(edit("a.py", "1", "2"), test, edit("a.py", "2", "30"), test)
    await editor.run()
    assert [api.result(1).split(" in ")[0], api.result(3).split(" in ")[0]] == ["1 failed", "1 passed"]
    assert editor.questions == []
    assert (root / "test_a.py").read_text() == files["test_a.py"]
    assert sorted(os.listdir(root)) == ["a.py", "test_a.py"]


@pytest.mark.parametrize(
    "line", ["cat a new/b", "python -S -c \"print(open('a').read() + open('new/b').read(), end='')\""]
)
async def test_it_sees_a_new_buffer_and_then_the_disk_again(start, api, line):
    editor = await start({"a": "saved\n"})
    editor.open("a", "typed\n")
    editor.open("new/b", "new\n")
    assert await run(editor, api, line) == "typed\nnew\n"
    editor.close("a")
    editor.close("new/b")
    assert await run(editor, api, "cat a; ls") == "saved\na\n"


@pytest.mark.parametrize(
    ("saved", "typed", "seen"),
    [
        (b"a\r\nb\r\n", "é\r\nb\r\n", "é\r\nb\r\n".encode()),
        (b"\xef\xbb\xbfa\n", "é\n", b"\xef\xbb\xbf\xc3\xa9\n"),
        ("a\n".encode("utf-16"), "é\n", "é\n".encode("utf-16")),
    ],
)
async def test_unsaved_text_has_the_bytes_and_the_mode_that_a_save_would_give(start, api, root, saved, typed, seen):
    editor = await start({"a": saved})
    (root / "a").chmod(0o750)
    editor.open("a", typed)
    assert await run(editor, api, "stat -c %a a; od -An -tx1 a | tr -d ' '") == f"750\n{seen.hex()}\n"


async def test_unsaved_text_that_cannot_be_encoded_is_named(start, api):
    editor = await start({"a": "café au lait\n".encode("cp1252")})
    editor.open("a")
    editor.type("a", "x", 0)
    result = await run(editor, api, "head -c 3 a")
    assert result == "caf\n[The command saw the disk, not the unsaved changes in: a]"


async def test_an_unsaved_secret_is_not_shown(start, api):
    editor = await start({".env": "K=saved"})
    editor.open(".env", "K=canary")
    editor.open("new/.env", "K=canary")
    await run(editor, api, "python -c 'import os; os.system(\"grep -r K= .\")'")
    assert "canary" not in api.everything()


@each_client
async def test_a_change_is_one_edit_that_the_editor_can_undo(start, api, root, profile, extensions):
    editor = await start({"open": LINES, "closed": LINES}, profile, extensions)
    editor.open("open", "zero\n" + LINES)
    assert await run(editor, api, "sed -i 's/two/2/; s/five/5/' open closed") == "[Changed: closed, open.]"
    changed = LINES.replace("two", "2").replace("five", "5")
    assert (editor.text("open"), editor.text("closed")) == ("zero\n" + changed, changed)
    assert (root / "open").read_text() == LINES
    editor.undo("open")
    editor.undo("closed")
    assert (editor.text("open"), editor.text("closed")) == ("zero\n" + LINES, LINES)


@each_client
@pytest.mark.parametrize("saves", [False, True])
async def test_typing_during_the_command_is_merged_and_wins(start, api, pause, profile, extensions, saves):
    editor = await start({"a": LINES}, profile, extensions)
    editor.open("a")
    api.script(pause.between("sed -i 's/one/1/; s/three/3/' a"))
    running = asyncio.create_task(editor.run())
    await pause.reached()
    editor.type("a", "!", LINES.index("five"))
    editor.type("a", "?", LINES.index("three"))
    assert not saves or editor.save("a")
    await pause.go_on()
    await running
    assert editor.text("a") == "1\ntwo\n?three\nfour\n!five\n"
    assert api.result() == "[Changed: a.]\n[In a the user's text stays in place of the command's, at line 3.]"
    await editor.command("revert")
    assert editor.text("a") == "one\ntwo\n?three\nfour\n!five\n"


@pytest.mark.parametrize(
    ("typed", "merged", "remark"),
    [
        ("mine\n", "mine\nnew\n\n", ""),
        ("\n", "\nnew\n\n", ""),
        ("new\n\n", "new\n\n", ""),
        ("mine\nnew\n", "mine\nnew\n", "\n[In a the user's text stays in place of the command's, at line 2.]"),
    ],
)
async def test_lines_that_both_add_at_one_place_are_all_kept_but_none_twice(start, api, pause, typed, merged, remark):
    editor = await start({"a": "one\ntwo\n"})
    editor.open("a")
    api.script(pause.between(r"sed -i '1a new\n' a"))
    running = asyncio.create_task(editor.run())
    await pause.reached()
    editor.type("a", typed, len("one\n"))
    await pause.go_on()
    await running
    assert (editor.text("a"), api.result()) == (f"one\n{merged}two\n", f"[Changed: a.]{remark}")
    if merged != typed:
        await editor.command("revert")
    assert editor.text("a") == f"one\n{typed}two\n"


@pytest.mark.parametrize("line", ["echo mini >> a", "rm a", "rm -r d; mkdir d"])
async def test_a_closed_file_that_the_user_writes_meanwhile_stays_theirs(start, api, pause, root, line):
    name = "d/a" if "d" in line.split() else "a"
    editor = await start({name: "old\n"}, mode="auto")
    api.script(pause.between(line))
    running = asyncio.create_task(editor.run())
    await pause.reached()
    put(root, {name: "theirs\n"})
    await pause.go_on()
    await running
    assert editor.text(name) == "theirs\n"
    assert (
        api.result() == f"[Did not land: {name}. Something else changed it during the command, and that version stays.]"
    )


async def test_many_closed_files_are_not_loaded_and_can_be_reverted(start, api, root):
    files = {f"src/{number}.txt": "old\n" for number in range(150)}
    editor = await start(files)
    editor.open("src/0.txt")
    assert await run(editor, api, "sed -i s/old/new/ src/*") == "[Changed: src/ (150 files).]"
    assert list(editor.buffers) == [root / "src/0.txt"]
    assert {editor.text(name) for name in files} == {"new\n"}
    await editor.command("revert")
    assert {editor.text(name) for name in files} == {"old\n"}


async def test_bytes_modes_links_and_folders_land_exactly(start, api, root):
    editor = await start({"tool": "a\n", "was-file": "", "was-folder/a": "", "dos": "a\r\n"}, mode="auto")
    editor.open("tool")
    line = (
        "printf 'a\\0' > bin; chmod 4755 bin; chmod 700 tool; ln -s tool link; mkdir -m 750 empty;"
        "sed -i 's/\\r//' dos;"
        "rm -r was-*; mkdir was-file; echo 1 > was-file/a; echo 2 > was-folder; mkfifo pipe; touch -d @1000 old"
    )
    await run(editor, api, line)
    modes = {name: stat.S_IMODE((root / name).stat().st_mode) for name in ("bin", "tool", "empty")}
    assert modes == {"bin": 0o755, "tool": 0o700, "empty": 0o750}
    contents = [(root / name).read_bytes() for name in ("bin", "dos", "was-file/a", "was-folder")]
    assert contents == [b"a\0", b"a\n", b"1\n", b"2\n"]
    assert (os.readlink(root / "link"), (root / "old").stat().st_mtime) == ("tool", 1000)
    assert (os.listxattr(root / "dos"), os.path.lexists(root / "pipe")) == ([], False)


@each_client
async def test_an_open_file_moves_with_its_unsaved_text(start, api, root, profile, extensions):
    editor = await start({"pkg/a": "a\n", "pkg/b": "b\n"}, profile, extensions)
    editor.open("pkg/a", "typed\n")
    await run(editor, api, "mv pkg core")
    assert editor.questions == []
    assert (editor.text("core/a"), editor.text("core/b"), os.listdir(root)) == ("typed\n", "b\n", ["core"])
    assert await run(editor, api, "find . -type f | sort") == "./core/a\n./core/b\n"


@each_client
async def test_a_file_that_mini_deleted_does_not_come_back_from_its_buffer(start, api, profile, extensions):
    editor = await start({"a": "a\n"}, profile, extensions)
    editor.answer = "yes"
    api.script(edit("a", "a", "b"), write("new", "n\n"), Call("delete", {"path": "a"}), Call("delete", {"path": "new"}))
    api.script(bash("ls; echo end"))
    await editor.run()
    assert api.result() == "end\n"


async def test_plan_mode_runs_tests_and_drops_their_writes(start, api, root):
    editor = await start({"a": "a\n", "../common/keep": ""}, mode="plan", commands={"writable": ["../common"]})
    result = await run(editor, api, "echo b > a; touch b ../common/b 2>/dev/null; cat a")
    assert result == "b\n\n[Did not land: a, b. Plan mode drops what a command writes.]"
    assert (os.listdir(root), os.listdir(root.parent / "common"), editor.questions) == (["a"], ["keep"], [])
    assert await run(editor, api, "cat a") == "a\n"


@pytest.mark.parametrize("how", ["kill", "cancel"])
async def test_a_command_that_does_not_end_has_changed_nothing(start, api, pause, root, how):
    editor = await start({"a": "a\n", "b": "b\n"})
    api.script(pause.between("echo x > a; rm b; touch c"))
    running = asyncio.create_task(editor.run())
    await pause.reached()
    if how == "kill":
        await editor.kill()
        running.cancel()
        editor = await start()
    else:
        await editor.command("cancel")
        await running
    assert await run(editor, api, "sleep 0; ls; cat a") == "a\nb\na\n"
    assert (sorted(os.listdir(root)), editor.text("a")) == (["a", "b"], "a\n")


async def test_what_was_written_by_the_time_limit_lands(start, api, root):
    editor = await start()
    api.script(bash("echo a > a; sleep 60", timeout=1))
    await editor.run()
    assert api.result() == "[Stopped at the time limit of 1 s.]\n[Created: a.]"


async def test_a_process_left_behind_cannot_write_later(start, api, root):
    editor = await start()
    await run(editor, api, "exec 3> a; setsid sh -c 'while :; do echo x >&3; done' & sleep 0.05")
    size = (root / "a").stat().st_size
    await run(editor, api, "sleep 0.1")
    assert (root / "a").stat().st_size == size


async def test_commands_share_a_loopback_and_a_job_sees_later_edits(start, api):
    editor = await start({"a.txt": "old\n"})
    editor.answer = "yes"
    get = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8123/a.txt').read())"
    fetch = bash(f'until python -c "{get}" 2>/dev/null; do sleep 0.05; done', timeout=20)
    api.script(bash("python -m http.server 8123", background=True), fetch, edit("a.txt", "old", "new"), fetch)
    await editor.run()
    assert api.result(0).endswith("For the user's browser, start it with outside.]")
    assert [api.result(1), api.result(3), len(editor.questions)] == ["b'old\\n'\n", "b'new\\n'\n", 1]


async def test_read_sees_what_commands_keep_but_follows_no_link_out(start, api, home):
    editor = await start({"../home/notes": "canary"})
    api.script(bash(f"echo a > /tmp/a; ln -s {home}/notes /tmp/b; mkdir c; touch c/CACHEDIR.TAG; echo c > c/c"))
    api.script(read("/tmp/a"), read("c/c"), read("/tmp/b"))
    await editor.run()
    assert [api.result(1).split()[-1], api.result(2).split()[-1]] == ["a", "c"]
    assert [question["title"] for question in editor.questions] == ["Read outside the project?"]
    assert "canary" not in api.everything()


async def test_too_many_processes_stop_it(start, api, root):
    editor = await start(commands={"max_processes": 50})
    result = await run(editor, api, "touch a; for i in $(seq 80); do sleep 60 & done; wait")
    assert result.endswith("its changes dropped: it had over 50 processes and threads (`commands.max_processes`).]")
    assert os.listdir(root) == []


@pytest.mark.parametrize("place", ["out", "/tmp/out", "/tmp/.cache/out", "__pycache__"])
async def test_too_much_output_stops_it_and_is_removed(start, api, root, place):
    editor = await start(commands={"max_disk": 0.02})
    result = await run(editor, api, f"mkdir {place}; for i in $(seq 20); do head -c 10M /dev/zero > {place}/$i; done")
    assert "its changes dropped: it wrote over 0.02 GB" in result
    assert (os.listdir(root), await run(editor, api, f"ls {place} 2>/dev/null | wc -l")) == ([], "0\n")


async def test_two_servers_of_one_project_each_have_their_own_layers(start, api):
    one, two = await start({"a": "saved\n"}), await start()
    one.open("a", "one\n")
    two.open("a", "two\n")
    assert [await run(each, api, "cat a") for each in (one, two, one)] == ["one\n", "two\n", "one\n"]


async def test_a_root_whose_name_would_break_a_mount_option(start, api, root):
    odd = root / "a,b:c\\d e"
    odd.mkdir()
    editor = await start(initialize={"root": odd})
    assert (await run(editor, api, "echo a > a"), editor.questions) == ("[Created: a.]", [])


async def test_with_no_overlay_the_first_question_and_doctor_say_why(start, api, root, env, cli):
    env["XDG_STATE_HOME"] = str(root / "state")
    editor = await start()
    await run(editor, api, "touch a", "touch b")
    first, second = (question["title"] for question in editor.questions)
    assert "mini's state folder on a local disk outside the project" in first
    assert second == "Run this command in the sandbox?"
    assert "The kernel refuses an overlay" in cli("doctor").stdout


async def test_read_never_shows_a_change_that_did_not_land(start, api):
    editor = await start({"z/a": "old\n"}, mode="plan")
    api.script(bash("mkdir d{1..2000}; echo new > z/a"), read("z/a"))
    await editor.run()
    assert api.result().split()[-1] == "old"


async def test_a_read_only_folder_keeps_its_mode_until_a_command_changes_it(start, api, root):
    editor = await start({"open/a": "", "cached/a": ""})
    editor.open("open/a", "typed")
    await run(editor, api, "mkdir cached/__pycache__")
    for name in ("open", "cached"):
        (root / name).chmod(0o555)
    assert await run(editor, api, "sleep 0; stat -c %a open cached") == "555\n555\n"
    await run(editor, api, "chmod u+w open cached; touch open/b cached/b")
    assert [(root / name).stat().st_mode & 0o777 for name in ("open", "cached")] == [0o755, 0o755]


@needs("unshare", "mount")
def test_a_mount_inside_the_project_means_no_overlay(root, env):
    (root / "node_modules").mkdir()
    inside = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    line = f"mount -t tmpfs none node_modules && {SERVER} doctor"
    said = subprocess.run([*inside, line], cwd=root, env=env, capture_output=True, text=True).stdout
    assert "bubblewrap works" in said
    assert "The kernel refuses an overlay on the project (Invalid argument)" in said


@needs("git")
async def test_a_commit_raises_one_question_and_has_the_commands_change(start, api, root):
    editor = await start({"a": "old\n"})
    subprocess.run("git init -q; git add a", shell=True, cwd=root, check=True)
    editor.answer = "yes"
    commit = "git -c user.name=T -c user.email=t@example.com commit -qam New"
    api.script(*map(bash, ("sed -i s/old/new/ a", "git diff", commit)), bash(commit, outside=True), bash("git show :a"))
    await editor.run()
    assert "run the command with outside" in api.result(2)
    assert ([each["title"] for each in editor.questions], api.result()) == (
        ["Run this command outside the sandbox?"],
        "new\n",
    )


async def test_bubblewrap_mounts_it_where_nothing_else_may(start, api, root, env, home):
    if "--overlay" not in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout:
        pytest.skip("needs bubblewrap 0.11")
    put(home, {"bin/nsenter": "#!/bin/sh\nexit 1\n"})
    (home / "bin/nsenter").chmod(0o755)
    env["PATH"] = f"{home}/bin:{env['PATH']}"
    editor = await start({"a": "saved\n", "d/b": "b\n"})
    editor.open("a", "typed\n")
    await run(editor, api, "sed -i s/y/Y/ a; rm -r d; mkdir d __pycache__; touch __pycache__/c", "cat a; ls *_")
    assert (api.result(), editor.text("a"), (root / "a").read_text()) == ("tYped\nc\n", "tYped\n", "saved\n")
    assert [each["detail"].splitlines()[-1] for each in editor.questions] == ["Delete d/b"]
