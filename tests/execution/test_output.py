"""What a command printed: as a terminal would leave it, and kept if it is cut."""

import os
import re
from pathlib import Path

import psutil
import pytest

from mini_lsp.execution.saved_outputs import ABANDONED, GONE, MOST_FILES, TOTAL, SavedOutputs
from mini_lsp.policy.access import Access
from tests.rig import needs
from tests.rig.api import KEY, Call, bash, grep, read
from tests.rig.editor import until
from tests.tools.test_grep_and_glob import glob, results

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
SANDBOXED = pytest.param({}, marks=needs("bwrap"), id="sandboxed")
LONG = bash("seq 100000")


@pytest.fixture(autouse=True)
def temporary(env, tmp_path):
    (tmp_path / "temporary").mkdir()
    env["TMPDIR"] = str(tmp_path.resolve() / "temporary")
    return Path(env["TMPDIR"])


def saved_in(result):
    return re.search(r"read or grep (\S+)", result)[1]


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


@pytest.mark.parametrize("settings", [FREE, SANDBOXED])
async def test_what_was_cut_can_be_read_and_searched_with_no_question(start, api, settings):
    editor = await start(**settings)
    [result] = await results(editor, api, LONG)
    path = saved_in(result)
    note = f"[... 558,898 bytes cut, in lines 2222-96667. To see them, read or grep {path} ...]\n"
    assert result == numbers(1, 2221) + note + numbers(96668, 100000)

    calls = read(path, offset=2222, limit=1), grep("^50000$", path=path), bash(f"grep -c 7 {path}"), LONG
    line, found, counted, again = await results(editor, api, *calls)
    assert "2222\n" in line and "2223\n" not in line
    assert (found, counted, again) == (f"{path}\n50000:50000", "40951\n", result)
    assert await results(editor, api, grep("^50000$", path=os.path.dirname(path))) == [found]
    assert editor.questions == []
    assert (os.stat(path).st_mode & 0o777, os.stat(os.path.dirname(path)).st_mode & 0o777) == (0o600, 0o700)


@needs("bwrap")
async def test_a_sandboxed_command_cannot_change_it(start, api):
    editor = await start()
    path = saved_in(*await results(editor, api, LONG))
    await results(editor, api, bash(f"echo no > {path}; rm {path}; ln -s /etc/passwd {path}"))
    assert Path(path).read_text() == numbers(1, 100000)


async def test_a_jobs_output_is_kept_too(start, api):
    editor = await start(**FREE)
    calls = bash("sleep 1; seq 100000", background=True), Call("job", {"id": 1, "wait": 20})
    assert Path(saved_in("".join(await results(editor, api, *calls)))).read_text() == numbers(1, 100000)


async def test_a_short_output_makes_no_file(start, api, temporary):
    editor = await start(**FREE)
    assert await results(editor, api, bash("seq 6000")) == [numbers(1, 6000)]
    assert list(temporary.glob("mini-output-*")) == []


async def test_it_holds_no_key_and_is_text(start, api):
    editor = await start({"key": KEY}, **FREE)
    [result] = await results(
        editor, api, bash(r"seq 9000; cat key; printf '\0\377\n'; cat key; printf '\r[\n'; seq 9000")
    )
    middle = "[mini's credential]␀\ufffd\n[mini's credential]\n"
    assert Path(saved_in(result)).read_text() == numbers(1, 9000) + middle + numbers(1, 9000)


async def test_a_flood_keeps_its_ends_and_takes_no_more_memory(start, api, root):
    editor = await start(**FREE)
    [pid] = await results(editor, api, bash("echo $PPID"))
    before = psutil.Process(int(pid)).memory_info().rss
    result, during = await results(editor, api, bash("yes 123456789 | head -c 1000000000"), bash("echo $PPID"))
    half = "123456789\n" * 499_999
    assert Path(saved_in(result)).read_text() == f"{half}123456789\n[... 990,000,010 bytes were not kept ...]\n{half}"
    assert psutil.Process(int(during)).memory_info().rss - before < 100_000_000


@pytest.mark.parametrize(("size", "kept"), [(100, MOST_FILES), (TOTAL // 10, 10)])
async def test_the_oldest_make_room(root, size, kept):
    saved = SavedOutputs()
    paths = [saved_in(await saved.cut(str(number).ljust(size), 60, Access(root))) for number in range(kept + 2)]
    assert sorted(map(str, saved.folder.iterdir())) == sorted(paths[2:])
    saved.close()


async def test_it_goes_with_the_server_and_the_next_one_says_so(start, api, temporary):
    editor = await start(**FREE)
    path = saved_in(*await results(editor, api, LONG))
    await editor.stop()
    await until(lambda: not list(temporary.glob("mini-output-*")))
    editor = await start(**FREE)
    assert await results(editor, api, read(path), grep("1", path=path)) == [GONE, GONE]
    assert editor.questions == []


async def test_a_later_server_removes_what_a_killed_one_left(start, api):
    editor = await start(**FREE)
    folder = Path(saved_in(*await results(editor, api, LONG))).parent
    await editor.kill()
    long_ago = folder.stat().st_mtime - ABANDONED - 1
    os.utime(folder, (long_ago, long_ago))
    await results(await start(**FREE), api, bash("true"))
    await until(lambda: not folder.exists())


@pytest.mark.parametrize("settings", [FREE, SANDBOXED])
async def test_a_new_rule_takes_away_what_it_might_have_hidden(start, api, settings):
    editor = await start({"customers": "canary\n"}, **settings)
    path = saved_in(*await results(editor, api, bash("seq 9000; cat customers; seq 9000")))
    await editor.command("set", {"permissions": {"deny": ["Read(customers)"]}})
    calls = grep("can", path=path), read(path, offset=9000), bash(f"grep can {path}")
    assert (await results(editor, api, *calls))[:2] == [GONE, GONE]
    assert "canary" not in api.everything()


@needs("bwrap")
async def test_searches_see_the_sandboxes_tmp(start, api, home):
    (home / "notes").write_text("hit canary")
    editor = await start(permissions={"deny": ["Read(//tmp/out/denied)"]})
    make = f"mkdir /tmp/out; cd /tmp/out; ln -s {home}/notes link; ln -s {home} up; echo hit | tee a .env d''enied"
    await results(editor, api, bash(make))
    calls = grep("hit", path="/tmp/out/a"), grep("hit", path="/tmp"), glob("/tmp/out/*")
    note = "[This is the sandbox's /tmp.]"
    assert await results(editor, api, *calls) == [
        "/tmp/out/a\n1:hit",
        f"/tmp/out/a\n1:hit\n{note}",
        f"/tmp/out/a\n{note}",
    ]
    assert editor.questions == []
    await results(editor, api, grep("hit", path="/tmp/out/link"), grep("hit", path="/tmp/out/up"))
    assert "canary" not in api.everything()


async def test_a_counter_gives_its_last_state_and_the_user_sees_no_codes(start, api):
    editor = await start(**FREE)
    editor.answer = "yes"
    counter = r"printf '\r\e[K\e[32m%s\e[0m' {1..20000}; sleep 0.5; printf '\n\e[3'; sleep 0.5; printf '1mé\303'"
    assert await results(editor, api, bash(counter + r"; sleep 0.5; printf '\251\n'; sleep 0.5")) == ["20000\néé\n"]
    assert re.fullmatch(r"(\d+\n)*20000\n+éé\n", "".join(event["text"] for event in editor.seen("output")))
