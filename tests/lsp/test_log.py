"""What the log holds at each level, and what it never holds."""

import re

import pytest
from pygls.exceptions import JsonRpcException

from mini_lsp import __version__
from tests.rig.api import KEY, Fail, edit, read

LINE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} ([A-Z]+) ([\w.]+): (.*)")


def logged(text, level, logger):
    lines = [LINE.fullmatch(line).groups() for line in text.splitlines()]
    return [message for found, name, message in lines if found == level and name.startswith(logger)]


async def test_debug_tells_of_the_client_each_command_and_each_edit_and_quotes_nothing(start, api, root, env, capfd):
    env["MINI_LSP_LOG"] = "debug"
    editor = await start({"f": "private text\n"}, "helix", ("confirm", "save"), initialize={"spawn": True})
    editor.open("f")
    editor.notify("textDocument/didOpen", {"textDocument": {"text": "private and malformed"}})
    outcomes = ["drop", None]
    editor.before_edit = lambda: outcomes.pop(0)
    api.script(read("f"), edit("f", "text", "private edit"), "A private answer.")

    await editor.run("A private prompt")
    await editor.stop()

    log = capfd.readouterr().err
    assert ("private" in log, KEY in log) == (False, False)
    assert logged(log, "INFO", "mini_lsp.lsp") == [
        f"mini-lsp {__version__}, for the client helix, version 25.07.1 (a05c151b)",
        "Quirks: keeps_deleted_buffers, omits_files_with_no_language, focuses_shown_documents",
        "Extensions: confirm, save",
        f"ROOT: {root}",
        "Command mini.run",
    ]
    assert logged(log, "DEBUG", "mini_lsp.lsp") == [
        f"Sending an edit of {root / 'f'}: version 1, ranges 1",
        "The editor answered applied: False",
        f"The edit of {root / 'f'} was stale",
        f"Sending an edit of {root / 'f'}: version 1, ranges 1",
        "The editor answered applied: True",
        f"The edit of {root / 'f'} landed",
    ]
    assert logged(log, "WARNING", "") == [
        "Ignored a notification: textDocument/didOpen does not have the form that LSP gives it."
    ]


async def test_by_default_a_task_and_a_refused_command_log_nothing(start, capfd):
    editor = await start(initialize={"spawn": True})
    await editor.run()
    with pytest.raises(JsonRpcException):
        await editor.command("revert")
    await editor.stop()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("variable", "arguments", "is_logged"),
    [
        ("", ["--log-level", "info", "run", "Hi"], True),
        ("error", ["run", "Hi", "--log-level", "info"], True),
        ("INFO", ["run", "Hi"], True),
        ("info", ["run", "Hi", "--log-level", "warning"], False),
        ("", ["demo", "--log-level", "info"], True),
    ],
)
def test_the_flag_goes_before_or_after_the_command_and_wins_over_the_variable(cli, env, variable, arguments, is_logged):
    env["MINI_LSP_LOG"] = variable
    result = cli(*arguments)
    assert (result.returncode, " INFO mini_lsp.session" in result.stderr) == (0, is_logged)


def test_a_wrong_level_in_the_variable_is_named_and_stops_nothing(cli, env):
    env["MINI_LSP_LOG"] = "loud"
    result = cli("conversations")
    assert result.returncode == 0
    assert logged(result.stderr, "WARNING", "") == [
        "MINI_LSP_LOG must be one of debug, info, warning, error. Using warning."
    ]


def test_the_sdks_own_variable_puts_no_request_in_the_log(cli, env):
    env["ANTHROPIC_LOG"] = "debug"
    result = cli("run", "A private prompt", "--json")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("status", [400, 401, 404, 500])
def test_an_error_of_the_api_that_echoes_the_key_is_shown_without_it(cli, api, status):
    api.script(Fail(status, f"Bad key {KEY}"))
    shown = cli("run", "Hi").stderr
    assert ("Bad key [mini's credential]" in shown, KEY in shown) == (True, False)
