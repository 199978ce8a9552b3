"""What the user and the model hear of a file that is not UTF-8."""

import pytest

from tests.rig import put
from tests.rig.api import Reply, edit, grep, read

CAFE = "café\n".encode("cp1252")


def guessed(what):
    return f"Read by a guess, since not valid UTF-8: {what}. Characters outside ASCII may be wrong."


def heard(editor, api):
    """By the user, and by the model in its messages."""
    blocks = [block for message in api.requests[-1]["messages"] for block in message["content"]]
    lists = editor.seen("notice"), [block for block in blocks if block["type"] == "text"]
    return [[each["text"] for each in found if each["text"].startswith("Read by a guess")] for found in lists]


def open_as(editor, name, encoding, unsaved=None):
    """The server first hears of the buffer with this text in it."""
    text = unsaved or (editor.root / name).read_bytes().decode(encoding)
    document = {"uri": editor.uri(name), "languageId": "text", "version": 1, "text": text}
    editor.notify("textDocument/didOpen", {"textDocument": document})


async def test_a_file_is_named_once_however_it_is_read(start, api):
    editor = await start({"a": CAFE, "b": "café\n", "c": "café\n".encode("utf-8-sig")})
    api.script(Reply(read("a"), read("b"), read("c")), read("a"), grep("caf"))
    await editor.run()
    assert api.result() == "a\n1:café\nb\n1:café\nc\n1:café"
    await editor.run("And @a?")
    assert heard(editor, api) == [[guessed("a as cp1252")]] * 2


async def test_a_mention_of_utf_8_with_a_stray_byte_is_named(start, api):
    editor = await start({"a": "thé ".encode() + CAFE})
    await editor.run("Look at @a")
    assert "thÃ© café" in api.told()
    assert heard(editor, api) == [[guessed("a as cp1252")]] * 2


async def test_a_search_names_the_guesses_that_its_result_rests_on(start, api):
    files = {"a": CAFE, "b": "привет\n".encode("cp1251"), ".env": CAFE}
    editor = await start(files)
    api.script(grep("caf."), grep("привет"))
    await editor.run()
    assert api.result() == "No matches."
    assert heard(editor, api) == [[guessed("a as cp1252"), guessed("b as cp1252")]] * 2


async def test_an_open_buffer_is_what_its_editor_decoded(start, api):
    editor = await start({"a": "привет\n".encode("cp1251")})
    open_as(editor, "a", "cp1251")
    api.script(Reply(read("a"), grep("привет")))
    await editor.run()
    assert [api.result(0), api.result(1)] == ["привет\n", "a\n1:привет"]
    assert heard(editor, api) == [[], []]


@pytest.mark.parametrize(
    ("unsaved", "expected"), [(None, "other"), ("x = 'アイ' + 1\n", "x = 'アイ' + 1\n")], ids=["clean", "unsaved"]
)
async def test_a_legacy_buffer_gives_way_to_the_disk_only_if_nothing_in_it_is_unsaved(
    start, api, root, unsaved, expected
):
    editor = await start({"a": "x = 'アイ'\n".encode("cp932")})
    open_as(editor, "a", "cp932", unsaved)
    await editor.run()
    put(root, {"a": "other"})
    api.script(read("a"))
    await editor.run()
    assert api.result() == expected


async def test_an_edit_of_a_buffer_that_mini_would_read_another_way_is_reverted(start, api):
    editor = await start({"a": "привет old\n".encode("cp1251")})
    editor.shown = lambda disk: disk.decode("cp1251")
    editor.stored = lambda text: text.encode("cp1251")
    editor.open("a")
    api.script(edit("a", "old", "new"))
    await editor.run()
    assert (editor.root / "a").read_bytes() == "привет new\n".encode("cp1251")
    assert (await editor.command("revert"))["text"] == "Reverted a."
    assert (editor.root / "a").read_bytes() == "привет old\n".encode("cp1251")


async def test_instructions_and_skills_are_named(start, api, root):
    skill = ".agents/skills/s/SKILL.md"
    editor = await start({"AGENTS.md": CAFE, skill: "---\ndescription: d\n---\nthé".encode("utf-16")})
    await editor.run("/s")
    await editor.run()
    warnings = [guessed(f"{root}/AGENTS.md as cp1252"), guessed(f"{root}/{skill} as utf-16-le")]
    assert heard(editor, api)[0] == warnings
    assert f"café\n\n[{warnings[0]}]" in api.system()
    assert f"thé\n\n[{warnings[1]}]" in api.told(0)


async def test_configuration_is_named(start, api):
    editor = await start({"mini.toml": b"# " + CAFE, ".claude/settings.json": "{}".encode("utf-16")})
    await editor.run()
    await editor.run()
    assert heard(editor, api) == [[guessed(".claude/settings.json as utf-16-le, mini.toml as cp1252")]] * 2
