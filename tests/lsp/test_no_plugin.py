"""The server alone is a usable agent, through standard LSP."""

import asyncio
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from tests.rig import NO_OVERLAY
from tests.rig.api import Reply, bash, edit
from tests.rig.editor import until


async def actions(editor, name, first=0, last=None, diagnostics=()):
    span = types.Range(types.Position(first, 0), types.Position(last or first, 0))
    params = types.CodeActionParams(
        types.TextDocumentIdentifier(editor.uri(name)), span, types.CodeActionContext(list(diagnostics))
    )
    return {action["title"]: action["command"] for action in await editor.request("textDocument/codeAction", params)}


async def invoke(editor, command):
    return await editor.command(command["command"].removeprefix("mini."), *command["arguments"])


def shown(editor):
    return [Path(to_fs_path(document.uri)).read_text() for document in editor.client.shown_documents]


async def test_a_comment_runs_only_when_invoked_and_the_finished_task_removes_it(start, api):
    editor = await start({"f.py": "# mini: make it two\nx = 1  # mini: and this\n"}, "helix", extensions=())
    editor.open("f.py")
    offered = await actions(editor, "f.py")
    assert (list(offered), api.requests) == (["mini: make it two"], [])

    api.script(edit("f.py", "x = 1", "x = 2"))
    await invoke(editor, offered["mini: make it two"])
    await until(lambda: "Done." in editor.notices)

    assert editor.text("f.py") == "x = 2  # mini: and this\n"
    assert "mini: revert the last task" in await actions(editor, "f.py")


async def test_comments_of_every_syntax_get_a_lens(start):
    comments = [
        "# mini: a",
        "x() // MINI: a",
        "/* mini: a */",
        "<!-- mini: a -->",
        "-- mini? a",
        ";; mini: a",
        "% mini: a",
        '" mini: a',
    ]
    comments += [
        "(* mini: a *)",
        "{- mini: a -}",
        "{/* mini: a */}",
        " * mini: a",
        "REM mini: a",
        "' mini: a",
        "{# mini: a #}",
    ]
    editor = await start({"f": "\r\n".join([*comments, "mini: a", "url = 'http://mini:8080'", "# gemini: a"])})
    editor.open("f")

    params = types.CodeLensParams(types.TextDocumentIdentifier(editor.uri("f")))
    lenses = await editor.client.text_document_code_lens_async(params)

    assert [lens.command.title for lens in lenses] == ["mini: a"] * len(comments)


async def test_a_question_is_read_only_and_its_answer_opens_and_the_conversation_goes_on(start, api):
    editor = await start({"f.py": "x = 1\ny = 2\n"}, "nvim", extensions=())
    editor.open("f.py")
    api.script(edit("f.py", "1", "2"), "It sets x.\nThen y.", edit("f.py", "1", "2"))

    await invoke(editor, (await actions(editor, "f.py", 0, 2))["mini: explain"])
    await until(lambda: shown(editor))
    assert "It sets x.\nThen y." in shown(editor)[0]
    assert editor.edits == []

    await editor.run("Now fix it")
    assert editor.text("f.py") == "x = 2\ny = 2\n"
    assert "It sets x." in str(api.requests[-1])
    assert all("\n" not in message.message for message in editor.client.messages)


async def test_fix_this_carries_the_diagnostics(start, api):
    editor = await start({"f.py": "x\n"}, "helix", extensions=())
    editor.open("f.py")
    assert await actions(editor, "f.py") == {}
    problem = types.Diagnostic(types.Range(types.Position(0, 0), types.Position(0, 1)), "x is undefined")

    await invoke(editor, (await actions(editor, "f.py", diagnostics=[problem]))["mini: fix this"])

    await until(lambda: api.requests)
    assert "x is undefined" in api.told()


@pytest.mark.parametrize(("title", "ran"), [("mini: Allow once: touch made", True), ("mini: Deny", False)])
async def test_without_dialogs_a_question_is_visible_and_a_code_action_answers_it(start, api, root, title, ran):
    editor = await start({"f": "x\n"}, "helix", extensions=(), **NO_OVERLAY)
    editor.open("f")
    api.script(bash("touch made"))
    running = asyncio.create_task(editor.run())

    (marker,) = await until(lambda: editor.client.diagnostics.get(editor.uri("f")))
    assert "touch made" in marker.message
    await invoke(editor, (await actions(editor, "f"))[title])

    await running
    assert (root / "made").exists() == ran
    assert not editor.client.diagnostics[editor.uri("f")]


@pytest.mark.parametrize(("answer", "ran"), [("yes", True), ("no", False), (None, False)])
async def test_a_dialogs_first_action_allows_once_and_its_last_denies(start, api, root, answer, ran):
    editor = await start(profile="nvim", extensions=(), **NO_OVERLAY)
    editor.answer = answer
    api.script(bash("touch made"))
    await editor.run()
    assert (root / "made").exists() == ran


async def test_the_running_transcript_can_be_opened(start, api):
    editor = await start({"f": "a\n"}, "helix", extensions=())
    editor.open("f")
    api.script(Reply("Changing it.", edit("f", "a", "b")), Reply(60))
    await editor.run("Please", wait=False)
    await until(lambda: len(api.requests) == 2)

    offered = await actions(editor, "f")
    await invoke(editor, offered["mini: show the transcript"])

    assert list(offered) == ["mini: cancel", "mini: show the transcript"]
    assert all(part in shown(editor)[0] for part in ("Please", "Changing it.", "Edit f", "+b"))


async def test_only_the_comment_that_was_run_is_removed(start):
    editor = await start({"f": "x  # mini: test it all\r\n# mini: test it\r\ny  # mini: test it\r\n"}, extensions=())
    editor.open("f")
    await invoke(editor, (await actions(editor, "f", 2))["mini: test it"])
    await until(lambda: "Done." in editor.notices)
    assert editor.text("f") == "x  # mini: test it all\r\n# mini: test it\r\ny\r\n"
