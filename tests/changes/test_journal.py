"""The journal is written first, checks what it reads, grows with the change, and opens what earlier releases wrote."""

import json
import os
import random
import resource
import sqlite3
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig import put
from tests.rig.api import KEY, Call, bash, edit, read, write

FREE = {"permissions": {"allow": ["Bash"]}, "sandbox": False}
TEXT = "one\ntwo\nthree\nfour\nfive\n"


def journal(home):
    (found,) = home.rglob("journal.db")
    return found


def stored(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def fill_disk(editor, *, full):
    """No file of the server's can be written any more."""
    resource.prlimit(
        editor.process.pid, resource.RLIMIT_FSIZE, (0 if full else resource.RLIM_INFINITY, resource.RLIM_INFINITY)
    )


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("call", [edit("f", "two", "2"), Call("delete", {"path": "f"}), bash("rm f")])
async def test_while_the_disk_is_full_nothing_is_changed_and_afterwards_all_goes_on(start, api, root, call):
    editor = await start({"f": TEXT}, **FREE)
    editor.answer = "yes"
    api.script(
        edit("f", "one", "1"),
        lambda _: fill_disk(editor, full=True) or call,
        lambda _: fill_disk(editor, full=False) or edit("f", "five", "5"),
    )
    await editor.run()
    assert "cannot use its journal" in api.result(1)
    assert editor.text("f") == "1\ntwo\nthree\nfour\n5\n"
    await editor.kill()

    await (await start()).command("revert")
    assert (root / "f").read_text() == TEXT


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_a_disk_that_fills_during_a_command_loses_none_of_its_changes(start, api, root):
    editor = await start({"f": TEXT}, **FREE)
    editor.answer = "yes"
    api.script(bash("echo damage > f; echo; until [ -e ../go ]; do sleep 0.05; done"))
    await editor.run(wait=False)
    await editor.until("output")
    fill_disk(editor, full=True)
    (root.parent / "go").touch()
    await editor.until("end")
    assert "cannot use its journal" in editor.notices
    await editor.stop()

    editor = await start()
    editor.answer = "yes"
    await editor.command("revert")
    assert (root / "f").read_text() == TEXT


@pytest.mark.parametrize(
    "damage", ["UPDATE blobs SET data = ''", "DELETE FROM blobs", "UPDATE entries SET body = x'00'"]
)
async def test_a_damaged_copy_is_named_and_never_written(start, api, root, home, damage):
    editor = await start({"f": TEXT})
    api.script(edit("f", "two", "2"))
    await editor.run()
    await editor.stop()
    with sqlite3.connect(journal(home)) as connection:
        connection.execute(damage.replace("''", "x''"))

    result = await (await start()).command("revert")

    assert result["left"] == ["f: mini's copy is damaged, or holds a key that mini no longer has"]
    assert (root / "f").read_text() == TEXT.replace("two", "2")


async def test_a_journal_that_is_no_database_or_is_from_a_later_release_is_named(start, api, root, home):
    editor = await start({"f": TEXT})
    api.script(edit("f", "two", "2"))
    await editor.run()
    await editor.stop()
    connection = sqlite3.connect(journal(home))
    connection.execute("PRAGMA user_version = 3")
    connection.close()
    with pytest.raises(JsonRpcException, match="written by a later mini-lsp"):
        await (await start()).command("revert")
    journal(home).write_bytes(b"nonsense" * 1000)
    with pytest.raises(JsonRpcException, match=r"journal\.db, or move it away"):
        await (await start()).command("revert")


async def test_it_grows_with_the_change_and_not_with_the_file(start, api, root, home):
    chance = random.Random(1)
    text = "".join(f"line {number}: {chance.randbytes(20).hex()}\n" for number in range(10_000))
    editor = await start({"f": text})
    sizes = []
    for number in range(30):
        api.script(edit("f", f"line {number * 300}:", "edited:"))
        await editor.run()
        with sqlite3.connect(journal(home)) as connection:
            sizes += connection.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()
    assert sizes[-1] - sizes[0] < 29 * 2000 < len(text) / 5

    await editor.stop()
    editor = await start()
    for _ in range(30):
        await editor.command("revert")
    assert (root / "f").read_text() == text


async def test_minis_key_is_stored_nowhere_and_still_comes_back(start, api, root, home):
    script = f"KEY={KEY}\n" + TEXT
    editor = await start({"a.sh": script, "b.sh": script}, **FREE)
    editor.answer = "yes"
    api.script(bash("rm a.sh"), Call("delete", {"path": "b.sh"}))
    await editor.run()
    await editor.kill()
    assert KEY.encode() not in stored(home)

    await (await start()).command("revert")
    assert [(root / name).read_text() for name in ("a.sh", "b.sh")] == [script] * 2


async def test_the_placeholder_never_takes_the_place_of_minis_key(start, api, root):
    editor = await start({"run.sh": f"KEY={KEY}\n"})
    api.script(
        read("run.sh"), lambda _: write("run.sh", api.result() + "echo\n"), edit("run.sh", "KEY=", "export KEY=")
    )
    await editor.run()
    assert "only as a placeholder" in api.result(1)
    assert (root / "run.sh").read_text() == f"export KEY={KEY}\n"


async def test_forgetting_a_conversation_erases_its_copies_but_not_what_is_under_review(start, api, home):
    hidden = random.Random(1).randbytes(100_000)
    editor = await start({"private": b"\0" + hidden, "f": TEXT})
    editor.answer = "yes"
    api.script(Call("delete", {"path": "private"}), edit("f", "two", "2"))
    conversation = (await editor.run(snapshots=False))["conversation"]
    await editor.command("keep", {"uri": editor.uri("private")})
    assert hidden[500:600] in stored(home)

    await editor.command("forget", conversation)

    assert hidden[500:600] not in stored(home)
    await editor.command("revert", {"uri": editor.uri("f")})
    assert editor.text("f") == TEXT


async def test_a_journal_of_format_1_is_reviewed_and_reverted_with_no_resume(start, api, root, home):
    """format-1-journal.json has what the first release stored for two tasks, and the files that it left."""
    fixture = json.loads(Path(__file__).with_name("format-1-journal.json").read_text())
    editor = await start(fixture["after"])
    await editor.run()
    await editor.stop()
    (log,) = home.rglob("log.jsonl")
    put(log.parent, fixture["stored"])

    editor = await start()
    await editor.until("changes")
    files = await editor.request("mini/changes")
    assert {file["path"]: (file["kind"], [hunk["removed"] for hunk in file["hunks"]]) for file in files} == {
        "f": ("modified", ["five\n"]),
        "gone": ("deleted", ["precious\n"]),
        "made": ("created", [""]),
        "new": ("moved", []),
    }
    await editor.command("revert")
    await editor.command("revert")
    assert {name: (root / name).read_text() for name in os.listdir(root)} == fixture["reverted"]
