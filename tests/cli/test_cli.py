"""The same agent, with the terminal as its editor."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.rig import SERVER, needs, put
from tests.rig.api import Call, Fail, Reply, bash, edit, write
from tests.rig.editor import BOM, until
from tests.rig.strict import extends


def test_run_edits_the_disk_and_prints_the_answer_and_the_diff(cli, api, root):
    put(root, {"f.sh": BOM + b"a\r\nb\r\n", "old": "x"})
    (root / "f.sh").chmod(0o755)
    api.script(
        Reply(edit("f.sh", "b", "c"), write("d/new", "y"), Call("move", {"path": "old", "to": "e/moved"})),
        "All \x1b[2Jset.",
    )

    done = cli("run", "Do it")

    assert (done.returncode, done.stdout) == (0, "All \\x1b[2Jset.\n")
    assert "  -b\n  +c\n" in done.stderr
    assert ((root / "f.sh").read_bytes(), os.access(root / "f.sh", os.X_OK)) == (BOM + b"a\r\nc\r\n", True)
    assert sorted(path.name for path in root.rglob("*") if path.is_file()) == ["f.sh", "moved", "new"]


def test_json_is_the_outcome_alone_and_continue_goes_on(cli, api):
    first = json.loads(cli("run", "One", "--json", "--model", "claude-sonnet-5-5").stdout)
    second = cli("run", "Two", "--continue")

    assert (first["status"], first["text"], second.stdout) == ("done", "Done.", "Done.\n")
    assert extends(*api.requests)
    assert first["conversation"] in cli("conversations").stdout


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("run Go --mode", "`mode` cannot be ''"),
        ("run Go --model", "`model` cannot be ''"),
        ("run Go --effort", "`effort` cannot be ''"),
        ("run Go --resume", "no conversation ''"),
        ("conversations --delete", "no conversation ''"),
        ("rules --remove", "remembered"),
    ],
)
def test_an_empty_value_is_an_error(cli, api, arguments, error):
    done = cli(*arguments.split(), "")
    assert (done.returncode, api.requests) == (1, [])
    assert error in done.stderr


def test_with_no_terminal_a_question_is_denied_with_the_flag_to_pass(cli, api, root):
    api.script(bash("touch made", outside=True), "Denied.", bash("touch made", outside=True))

    rule = cli("run", "Go").stderr.split("--allow '")[1].split("'")[0]
    assert not (root / "made").exists()

    cli("run", "Go", "--allow", rule)
    assert (root / "made").exists()


def test_in_a_terminal_a_question_is_answered_and_a_no_carries_its_reason(api, root, env):
    api.script(bash("touch yes", outside=True), bash("mkdir no", outside=True))
    ours, theirs = pty.openpty()
    os.write(ours, b"y\nnot now\n")
    subprocess.run(
        [SERVER, "run", "Go"], cwd=root, env=env, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, check=True
    )

    assert [path.name for path in root.iterdir()] == ["yes"]
    assert "not now" in api.result()
    assert b"\x1b[1;33m" in os.read(ours, 10_000)


async def test_ctrl_c_cancels(api, root, env):
    api.script(Reply(60))
    process = subprocess.Popen([SERVER, "run", "Go", "--json"], cwd=root, env=env, stdout=subprocess.PIPE)
    await until(lambda: api.requests)
    process.send_signal(signal.SIGINT)
    assert (json.loads(process.communicate()[0])["status"], process.returncode) == ("cancelled", 130)


@pytest.mark.parametrize(
    ("key", "advice"), [("", "Set ANTHROPIC_API_KEY"), ("wrong", "Check ANTHROPIC_API_KEY"), (None, "Check `model`")]
)
def test_no_key_a_wrong_key_or_an_unknown_model_give_one_line(cli, api, env, key, advice):
    api.script(Fail(404, "model: nope", "not_found_error"))
    if key is not None:
        env["ANTHROPIC_API_KEY"] = key
    if not env["ANTHROPIC_API_KEY"]:
        del env["ANTHROPIC_API_KEY"]

    done = cli("run", "Go")

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert advice in done.stderr


def test_a_command_can_print_the_key(cli, env, home):
    put(home, {".config/mini-lsp/config.toml": f"api_key_command = 'echo {env.pop('ANTHROPIC_API_KEY')}'"})
    assert cli("run", "Go").returncode == 0


def test_context_calls_no_model(cli, api, root):
    put(root, {"AGENTS.md": "Rules"})
    slots = {
        preset: {part["slot"] for part in json.loads(cli("context", "--preset", preset, "--json").stdout)}
        for preset in ("chat", "react")
    }
    assert slots == {"chat": {"system", "turn"}, "react": {"tools", "system", "turn"}}
    assert "Rules" in cli("context").stdout
    assert api.requests == []


def test_doctor_names_where_settings_come_from_and_fails_on_a_wrong_one(cli, home):
    put(home, {".config/mini-lsp/config.toml": "mode = 'ask'"})
    assert f"mode from {home}" in cli("doctor").stdout
    put(home, {".config/mini-lsp/config.toml": "modle = 'x'"})
    assert cli("doctor").returncode == 1


def test_the_demo_needs_no_key_and_says_what_it_is(cli, env, api):
    del env["ANTHROPIC_API_KEY"]
    done = cli("demo")
    assert done.returncode == 0
    assert "script stands in for the model" in done.stdout.splitlines()[0]
    assert done.stderr.index("FAILED") < done.stderr.index("+    return") < done.stderr.index("OK")


def test_revert_takes_back_a_run_and_says_what_it_left(cli, api, root):
    put(root, {"f": "one\ntwo\n", "run.sh": "echo\n"})
    os.chmod(root / "run.sh", 0o755)
    api.script(edit("f", "one", "1"), bash("rm run.sh"), "Done.", edit("f", "two", "2"))
    assert [cli("run", "Go", "--allow", "Bash").returncode for _ in range(2)] == [0, 0]
    (root / "f").write_text("1\n2!\n")

    results = [cli("revert") for _ in range(3)]

    assert [(result.returncode, result.stdout or result.stderr) for result in results] == [
        (1, "Nothing was reverted. Left f:2, which you changed too.\n"),
        (0, "Reverted f, run.sh.\n"),
        (1, f"mini-lsp: There is nothing to revert in {root}.\n"),
    ]
    assert ((root / "f").read_text(), (root / "run.sh").stat().st_mode & 0o777) == ("one\n2!\n", 0o755)


def test_with_no_terminal_a_revert_that_would_ask_waits_for_its_flag(cli, api, root):
    put(root, {"f": "a\n"})
    api.script(bash("sleep 0.6; echo b > f", outside=True))
    cli("run", "Go", "--allow", "Outside")
    said = cli("revert").stderr
    assert "pass --yes" in said and "f: changed while a command ran" in said
    assert json.loads(cli("revert", "--yes", "--json").stdout)["reverted"] == ["f"]
    assert (root / "f").read_text() == "a\n"


def test_an_edited_file_is_still_the_same_file(cli, api, root):
    put(root, {"f": "a long line\n"})
    os.link(root / "f", root.parent / "second")
    api.script(edit("f", "a long line", "short"))
    cli("run", "Go")
    assert (root.parent / "second").read_text() == "short\n"
    cli("revert")
    assert (root.parent / "second").read_text() == "a long line\n"


@needs("bwrap")
def test_with_no_terminal_a_new_protected_file_is_set_aside(cli, api, root, home):
    put(home, {".config/mini-lsp/config.toml": "commands.overlay = false"})
    api.script(bash("echo rules > AGENTS.md"))
    cli("run", "Go", "--mode", "auto")
    assert (list(root.iterdir()), [path.read_text() for path in home.rglob("AGENTS.md")]) == ([], ["rules\n"])
