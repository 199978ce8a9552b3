"""Revert after commands: bytes, modes, ignored files, other hands, and what cannot come back."""

import asyncio
import itertools
import os
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig import NO_OVERLAY, needs, put
from tests.rig.api import Call, Reply, bash, edit
from tests.rig.editor import PROFILES, until
from tests.rig.trees import check, survey

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
TEXT = "one\ntwo\nthree\nfour\nfive\n"
WAIT = "echo; until [ -e ../go ]; do sleep 0.05; done"


async def after_an_earlier_task(start, api, files, **settings):
    editor = await start({"earlier": "a\n", **files}, **(FREE | settings))
    api.script(edit("earlier", "a", "b"))
    await editor.run()
    return editor


@needs("git")
@pytest.mark.parametrize("first", [0, 10, 20])
async def test_any_tree_comes_back_after_any_work_and_a_kill(first, tmp_path):
    counts = await check(range(first, first + 10), tmp_path.resolve())
    assert counts["trees changed"] >= 5


@pytest.mark.parametrize(
    "command",
    [
        "rm dos.txt run.sh; mkdir -p new/deeper",
        r"sed -i 's/\r$//' dos.txt",
        "mv run.sh moved.sh; chmod 600 dos.txt",
        "mv scratch/plan.md plan.md; echo more >> plan.md",
        "iconv -f latin1 -t utf-8 latin.txt > latin.md; rm latin.txt",
        "echo other > tracked.log",
        r"printf '\0\1' > picture",
        "mv scratch elsewhere; ln -s elsewhere scratch",
        "ln -f run.sh dos.txt",
    ],
)
async def test_this_task_is_taken_back_exactly_and_not_the_one_before(start, api, root, env, command):
    files = {".gitignore": "scratch/\n*.log\n", "scratch/plan.md": "my plan\n", "tracked.log": "old\n"}
    files |= {"dos.txt": "a\r\nb\r\n", "run.sh": "echo\n", "latin.txt": b"caf\xe9\n"}
    editor = await after_an_earlier_task(start, api, files)
    subprocess.run("chmod 755 run.sh; git init -q; git add -f tracked.log", shell=True, cwd=root, env=env, check=True)
    editor.open("dos.txt")
    editor.answer, editor.watches, before = "yes", False, survey(root)
    api.script(bash(command))
    await editor.run()
    assert survey(root) != before

    assert (await editor.command("revert"))["left"] == []
    assert survey(root) == before


async def test_a_tracked_file_is_reviewed_though_an_ignore_rule_matches_it(start, api, root, env):
    editor = await start({".gitignore": "*.log\n", "tracked.log": "a\n", "other.log": "a\n"}, **FREE)
    subprocess.run("git init -q; git add -f tracked.log", shell=True, cwd=root, env=env, check=True)
    api.script(bash("sed -i s/a/b/ *.log"))
    assert (await editor.run())["changed"] == ["tracked.log"]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (".env", ".env: mini has no copy, since it is large, secret or unreadable"),
        ("huge", "huge: mini has no copy, since it is large, secret or unreadable"),
        ("data/0", "data/, an ignored folder that is too large to follow, as a command left it"),
    ],
)
async def test_a_new_file_stays_if_its_source_cannot_come_back(start, api, root, source, why):
    files = {".env": "mine\n", "huge": "mine\n" * 2**22, ".gitignore": "data/\n"}
    editor = await after_an_earlier_task(start, api, files | {f"data/{number}": "mine\n" for number in range(2001)})
    editor.answer = "yes"
    api.script(bash(f"head -1 {source} > copy; rm {source}"))
    await editor.run()

    result = await editor.command("revert")

    assert set(result["left"]) >= {why, "copy, which may be the only copy of something that cannot come back"}
    assert ((root / "copy").read_text(), editor.text("earlier")) == ("mine\n", "b\n")


LARGE = {".gitignore": "data/\n"} | {f"data/{number % 3}/{number}": "mine\n" for number in range(2001)}


async def test_tasks_that_left_a_large_ignored_folder_alone_are_no_tasks_to_revert(start, api):
    editor = await after_an_earlier_task(start, api, LARGE)
    for _ in range(2):
        api.script(bash("python -c pass"))
        await editor.run()
    assert (await editor.command("revert"))["text"] == "Reverted earlier."


@pytest.mark.parametrize(
    "command", ["echo MINE > data/1/1", "cp -p data/1/1 ../old; echo MINE > data/1/1; touch -r ../old data/1/1"]
)
async def test_a_task_that_changed_a_file_in_a_large_ignored_folder_is_not_passed_over(start, api, command):
    editor = await after_an_earlier_task(start, api, LARGE)
    api.script(bash(command))
    await editor.run()
    result = await editor.command("revert")
    assert result["left"] == ["data/ unchecked, an ignored folder that is too large to follow"]
    assert editor.text("earlier") == "b\n"


async def test_a_file_that_may_have_come_from_outside_is_removed_only_after_a_yes(start, api, root):
    put(root.parent, {"notes": "my only copy\n"})
    editor = await start(**FREE)
    api.script(bash("mv ../notes notes; echo more >> notes"))
    await editor.run()
    assert (await editor.command("revert"))["left"] == [
        "notes: may have been moved here from a place that mini does not follow"
    ]


@pytest.mark.parametrize(
    ("command", "settings", "why"),
    [
        ("mkdir many; cd many; seq 50001 | xargs touch", {}, "the project has over 50,000 files"),
        ("touch made", {"snapshots": False}, "`snapshots` is off"),
    ],
)
async def test_a_task_that_was_not_recorded_is_said_to_be_so(start, api, command, settings, why):
    editor = await after_an_earlier_task(start, api, {}, **settings)
    api.script(bash(command))
    await editor.run()
    result = await editor.command("revert")
    assert (result["left"], editor.text("earlier")) == ([f"whatever commands changed, since {why}"], "b\n")


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=needs("bwrap"))])
async def test_what_a_command_wrote_before_the_server_was_killed_comes_back(start, api, root, home, sandbox):
    editor = await after_an_earlier_task(start, api, {"f": TEXT}, sandbox=sandbox, **NO_OVERLAY)
    editor.answer = "yes"
    api.script(bash("echo damage > f; echo; sleep 1"))
    await editor.run(wait=False)
    await editor.until("output")
    await editor.kill()

    editor = await start(**NO_OVERLAY)
    editor.answer = "yes"
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert (editor.text("f"), editor.text("earlier")) == (TEXT, "b\n")
    assert list(home.rglob("snapshots/*")) == []


async def test_another_servers_running_command_is_left_to_that_server(start, api, root):
    editor = await start({"f": TEXT}, **FREE)
    api.script(bash(f"echo first > f; {WAIT}; echo second > g"))
    await editor.run(wait=False)
    await editor.until("output")
    other = await start()
    assert await other.request("mini/changes") == []
    (root.parent / "go").touch()
    await editor.until("end")
    assert [file["path"] for file in await other.request("mini/changes")] == ["f", "g"]


@pytest.mark.parametrize("named", ["test_shop.py", "shop.py"])
async def test_another_programs_save_asks_and_after_a_no_the_task_before_is_next(start, api, root, named):
    editor = await after_an_earlier_task(start, api, {"shop.py": "a\n"})
    editor.answer = "yes"
    api.script(bash(f"sleep 0.6; {WAIT}; : {named}"))
    editor.events.clear()
    await editor.run(wait=False)
    await editor.until("output")
    (root / "shop.py").write_text("from another editor\n")
    (root.parent / "go").touch()
    await editor.until("end")

    editor.answer = "no"
    results = [await editor.command("revert") for _ in range(2)]

    assert [result["text"] for result in results] == [
        "Nothing was reverted. Left shop.py: changed while a command ran.",
        "Reverted earlier.",
    ]
    assert (root / "shop.py").read_text() == "from another editor\n"


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("typed", ["before", "after", "before the server started"])
async def test_a_commands_change_is_merged_with_unsaved_typing(start, api, root, env, profile, typed):
    editor = await start({"f": TEXT}, profile, **FREE)
    editor.answer, editor.watches = "yes", False
    editor.open("f", None if typed == "after" else TEXT + "typed\n")
    if typed == "before the server started":
        await editor.stop()
        editor.new_client()
        await editor.start(env, FREE)
    time = (root / "f").stat().st_mtime_ns
    api.script(bash("sed -i s/one/1/ f"))
    await editor.run()
    if typed == "after":  # in a buffer that the editor has not reloaded
        editor.type("f", "typed\n", len(TEXT))

    await until(lambda: (root / "f").stat().st_mtime_ns == time)
    assert editor.text("f") == TEXT.replace("one", "1") + "typed\n"
    assert [hunk["removed"] for hunk in (await editor.request("mini/changes"))[0]["hunks"]] == ["one\n"]
    assert editor.save("f")
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == TEXT + "typed\n"


async def test_a_file_that_a_command_wrote_without_changing_it_is_no_newer_to_the_editor(start, api, root):
    editor = await start({"f": TEXT}, **FREE)
    os.utime(root / "f", ns=(10**18, 10**18))
    editor.open("f", TEXT + "typed\n")
    api.script(bash("sed -i s/absent/x/ f"))
    await editor.run()
    assert (root / "f").stat().st_mtime_ns == 10**18


async def test_where_the_user_changed_the_same_line_theirs_stays_and_the_model_is_told(start, api):
    editor = await start({"f": TEXT}, **FREE)
    editor.open("f", TEXT.replace("two", "mine"))
    api.script(bash("sed -i 's/two/2/; s/five/5/' f"))
    await editor.run()
    assert editor.text("f") == "one\nmine\nthree\nfour\n5\n"
    assert "In f the user's unsaved text stays in place of the command's, at line 2." in api.result()


@pytest.mark.parametrize(
    ("command", "typed"),
    [*itertools.product(["sed -i s/one/1/ f", "rm f"], ["", "typed\n"]), (r"sed -i 's/$/\r/' f", "")],
)
async def test_a_buffer_that_never_got_the_commands_change_can_be_saved_after_the_revert(
    start, api, root, command, typed
):
    editor = await start({"f": TEXT}, "helix", **FREE)
    editor.answer = "yes"
    editor.open("f", TEXT + typed if typed else None)
    time = (root / "f").stat().st_mtime_ns
    api.script(bash(command))
    await editor.run()

    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert ((root / "f").read_bytes().decode(), (root / "f").stat().st_mtime_ns) == (TEXT, time)
    assert editor.text("f") == TEXT + typed


async def test_a_revert_that_the_editor_spoils_is_not_called_done(start, api):
    editor = await start({"f": "one\r\ntwo\r\n"})
    api.script(edit("f", "two", "2"))
    await editor.run()
    editor.can_save = lambda buffer: True
    editor.write = lambda name, final: (editor.root / "f").write_text("one\ntwo\n")
    editor.watches = False
    result = await editor.command("revert")
    assert (result["reverted"], result["left"]) == ([], ["f: on disk it is not as it should be"])


async def test_a_file_that_mini_deleted_comes_back_with_its_bytes_mode_and_unsaved_text(start, api, root):
    editor = await start({"script": b"\xef\xbb\xbfa\r\n", "picture": b"\0\1", "latin": b"caf\xe9\n"})
    os.chmod(root / "script", 0o755)
    editor.answer, before = "yes", survey(root)
    editor.open("script", "a\r\nmine\r\n")
    api.script(*(Call("delete", {"path": name}) for name in before if name != "."))
    await editor.run()
    assert list(root.iterdir()) == []

    await editor.command("revert")
    assert survey(root) == before | {"script": ("-rwxr-xr-x", b"\xef\xbb\xbfa\r\nmine\r\n")}


async def test_many_files_are_reverted_without_loading_them_into_the_editor(start, api, root):
    editor = await start({f"f{number}": "a\n" for number in range(150)}, **FREE)
    editor.answer, before = "yes", survey(root)
    editor.open("f0")
    api.script(bash("sed -i s/a/b/ f*"))
    await editor.run()
    editor.reload("f0")
    result = await editor.command("revert")
    assert (survey(root), list(editor.buffers), len(result["reverted"])) == (before, [root / "f0"], 150)
    assert result["text"].endswith(", 130 more.")


@pytest.mark.parametrize("source", ["notes", "scratch/notes"])
async def test_a_new_file_whose_source_stays_deleted_is_removed_only_after_a_yes(start, api, root, source):
    editor = await start({".gitignore": "scratch/\n", source: "my only copy\n"}, **FREE)
    api.script(bash(f"mv {source} plan"))
    await editor.run()
    await editor.command("revert", {"uri": editor.uri("plan")})
    await editor.command("keep", {"uri": editor.uri(source)})
    await editor.command("revert")
    assert [question["detail"] for question in editor.questions] == [f"plan: may be the only copy of {source}"] * 2
    assert (root / "plan").read_text() == "my only copy\n"


async def test_a_delete_during_a_slow_command_asks_and_a_dismissal_uses_up_no_task(start, api, root):
    editor = await after_an_earlier_task(start, api, {"mine": "x\n"})
    editor.answer = "yes"
    api.script(bash(f"sleep 0.6; {WAIT}"))
    editor.events.clear()
    await editor.run(wait=False)
    await editor.until("output")
    (root / "mine").unlink()
    (root.parent / "go").touch()
    await editor.until("end")

    editor.answer = None
    for _ in range(2):
        with pytest.raises(JsonRpcException, match="no answer:\nmine: changed while a command ran"):
            await editor.command("revert")
    assert ((root / "mine").exists(), editor.text("earlier")) == (False, "b\n")


async def test_a_commands_change_is_not_lost_in_a_save_that_the_user_makes_meanwhile(start, api, root):
    editor = await after_an_earlier_task(start, api, {"f": TEXT})
    editor.answer = "yes"
    editor.open("f")
    api.script(bash(f"sed -i s/five/5/ f; {WAIT}"))
    editor.events.clear()
    await editor.run(wait=False)
    await editor.until("output")
    await asyncio.sleep(1)  # no user reloads, types and saves in less
    editor.reload("f")
    editor.type("f", "zero\n", 0)
    editor.save("f")
    (root.parent / "go").touch()
    await editor.until("end")

    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == "zero\n" + TEXT


async def test_with_no_plugin_a_commands_change_stays_on_disk_and_is_reverted_with_the_edit_before_it(start, api, root):
    editor = await start({"f": TEXT}, "helix", extensions=(), **FREE)
    editor.open("f")
    saving = editor.soon(lambda: editor.save("f"))
    api.script(edit("f", "two", "2"), Reply(saving, bash("sed -i s/five/5/ f")))
    await editor.run()
    await editor.command("revert")
    assert (editor.text("f"), editor.save("f")) == (TEXT, True)

    api.script(bash("sed -i s/one/1/ f"))
    await editor.run()
    editor.type("f", "typed\n", len(TEXT))
    await until(lambda: editor.text("f") == TEXT.replace("one", "1") + "typed\n")
    assert (root / "f").read_text() == TEXT.replace("one", "1")


@pytest.mark.parametrize("told", ["late", "never"])
async def test_an_auto_save_is_not_taken_for_the_commands_work(start, api, root, told):
    client = {"clientInfo": {"name": "Neovim" if told == "never" else "Other"}}
    editor = await start({"f": TEXT}, "nvim", initialize=client, **FREE)
    editor.answer = "yes"
    editor.open("f")
    os.mkfifo(root.parent / "go")
    api.script(bash("echo; read -r < ../go"))
    await editor.run(wait=False)
    await editor.until("output")
    editor.type("f", "a", 0)
    await editor.request("mini/state")  # the key has arrived
    editor.write("f")
    put(root, {"f~": TEXT} if told == "late" else {})
    (root.parent / "go").write_text("\n")
    await asyncio.sleep(0.03)  # the command has ended, and mini waits to hear of a save
    editor.type("f", "b", 1)
    if told == "late":
        editor.store("f")
    assert (await editor.until("end"))[0]["changed"] == []
    assert (editor.text("f"), await editor.request("mini/changes")) == ("ab" + TEXT, [])


@pytest.mark.parametrize("first", ["whole", "stalls", "overtaken"])
async def test_no_save_of_a_run_is_the_commands_work_though_only_the_last_is_told(start, api, root, first):
    editor = await start({"f": TEXT}, "nvim", initialize={"clientInfo": {"name": "Neovim"}}, **FREE)
    editor.open("f")
    api.script(bash(WAIT))
    await editor.run(wait=False)
    await editor.until("output")
    editor.lag = 60 if first == "overtaken" else 0
    editor.type("f", "a", 0)
    editor.write("f")
    if first == "stalls":
        put(root, {"f": ""})
    await asyncio.sleep(0.5)
    put(root, {"f": "a" + TEXT} if first == "stalls" else {})
    editor.type("f", "b", 1)
    assert editor.store("f")
    (root.parent / "go").touch()
    assert (await editor.until("end"))[0]["changed"] == []
    assert (editor.text("f"), await editor.request("mini/changes"), editor.notices) == ("ab" + TEXT, [], "")


async def test_a_first_key_that_is_saved_as_a_command_ends_is_not_the_commands_work(start, api, root):
    editor = await start({"f": TEXT}, "nvim", ("events", "reload"), {"clientInfo": {"name": "Neovim"}}, **FREE)
    buffer = editor.open("f")
    editor.on("mini/reload", lambda params: editor.flush(buffer))
    api.script(bash(WAIT))
    await editor.run(wait=False)
    await editor.until("output")
    editor.lag = 60
    editor.type("f", "a", 0)
    editor.write("f")
    (root.parent / "go").touch()
    assert (await editor.until("end"))[0]["changed"] == []


async def test_a_command_that_puts_a_files_text_back_is_not_taken_for_a_save(start, api, root):
    editor = await start({"f": TEXT}, "nvim", initialize={"clientInfo": {"name": "Neovim"}}, **FREE)
    editor.type("f", "a", 0)
    editor.store("f")
    api.script(bash("cp f ../kept; echo other > f; sleep 0.5; cp ../kept f; sleep 0.5"))
    assert ((await editor.run())["changed"], editor.edits, editor.notices) == ([], [], "")


async def test_typing_in_a_reformatted_block_costs_the_command_only_that_line(start, api):
    editor = await start({"f": "a=1\nb=2\nc=3\n"}, **FREE)
    editor.answer = "yes"
    editor.open("f", "a=1\nb=20\nc=3\n")
    api.script(bash("sed -i 's/=/ = /' f"))
    await editor.run()
    assert editor.text("f") == "a = 1\nb=20\nc = 3\n"
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert editor.text("f") == "a=1\nb=20\nc=3\n"


async def test_a_line_that_both_the_user_and_a_command_added_is_the_users(start, api):
    editor = await start({"f": TEXT}, **FREE)
    editor.open("f", "import os\n" + TEXT)
    api.script(bash("sed -i '1i import os' f"))
    await editor.run()
    assert (await editor.request("mini/changes"), editor.save("f")) == ([], True)
    assert (await editor.command("revert"))["reverted"] == []
    assert editor.text("f") == "import os\n" + TEXT


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "utf-8"])
async def test_a_file_that_the_editor_decodes_another_way_has_no_unsaved_text(start, api, root, encoding):
    """With UTF-8 it is the Cyrillic file, which VS Code by default fails to decode."""
    data = "old привет\nx\n".encode("cp1251" if encoding == "utf-8" else encoding)
    editor = await start({"f": data}, **FREE)
    editor.answer, editor.shown = "yes", lambda disk: disk.decode(encoding, "replace")
    editor.open("f")
    api.script(bash("LC_ALL=C sed -i s/old/new/ f"))
    await editor.run()
    assert (api.result(), (root / "f").read_bytes()) == ("(no output)", data.replace(b"old", b"new"))
    editor.reload("f")
    assert (await editor.command("revert"))["text"] == "Reverted f."
    assert (root / "f").read_bytes() == data


async def test_no_revert_runs_beside_another_servers_command(start, api, cli, root):
    """That server would take the revert for its command's work."""
    editor = await start({"f": "old\n"}, **FREE)
    other = await start()
    api.script(edit("f", "old", "new"), bash(f"touch ../started; {WAIT}"))
    task = asyncio.ensure_future(editor.run())
    await until((root.parent / "started").exists)

    refused = await asyncio.to_thread(cli, "revert")
    assert (refused.returncode != 0, "Another mini is running a command" in refused.stderr) == (True, True)
    with pytest.raises(JsonRpcException, match="Another mini is running a command"):
        await other.command("revert", {"uri": other.uri("f")})

    (root.parent / "go").touch()
    await task
    assert ((await editor.command("revert"))["text"], (root / "f").read_text()) == ("Reverted f.", "old\n")


async def test_an_open_file_that_a_link_replaced_comes_back(start, api, root):
    editor = await start({"a": "a\n", "b": "b\n"}, extensions=("save", "events", "ask", "reload", "confirm"), **FREE)
    api.script(edit("a", "a", "edited"), bash("ln -sf b a"))
    await editor.run()
    assert (await editor.command("revert"))["left"] == []
    assert ((root / "a").is_symlink(), (root / "a").read_text(), (root / "b").read_text()) == (False, "a\n", "b\n")
