"""Rules and modes that change during a task, in real VS Code with default settings."""

import os
import re
import signal
import sys
import threading

import pytest
from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.rig import SERVER, put
from tests.rig.api import Reply, bash, edit

pytestmark = host.MARKS

PLAN_ONLY_READS = "Plan mode only reads. Describe the change; the user can switch mode to have it made."
KEEPS_MODE = (
    "The running task goes on in its own mode, and may change files. To stop that, cancel it or switch to `plan`."
)
INPUT_UNTIL_RESUME = """
import os
while (data := os.read(0, 4096)) and b'"command":"mini.resume"' not in data:
    os.write(1, data)
"""


@pytest.fixture
def crash(env, home):
    """Kills the window's server, and waits for the next."""
    put(home, {"bin/mini-lsp": f'#!/bin/sh\necho $$ > {home}/pid\nexec {SERVER} "$@"\n'})
    (home / "bin/mini-lsp").chmod(0o755)
    env["PATH"] = f"{home}/bin{os.pathsep}{env['PATH']}"

    def crash(window):
        os.kill(int((home / "pid").read_text()), signal.SIGKILL)
        expect(window.panel.locator(".notice").last).to_contain_text("restarted")

    return crash


def shown(window):
    return re.search(r"mini · (\w+) ·", window.status.inner_text())[1]


def choose(window, mode):
    window.palette("mini: Pick the Mode")
    window.pick(mode)
    expect(window.status).to_contain_text(f"· {mode}")


def test_a_question_leaves_a_task_its_mode_and_a_new_rule_or_plan_outranks_a_yes(vscode, api, root):
    window, asked = vscode({"a.txt": "one\n"}), threading.Event()
    window.open(root / "a.txt")
    api.script(Reply("Working", asked.wait, edit("a.txt", "one", "two")), "Edited.")
    window.run("Do it")
    expect(window.panel.locator(".entry.text")).to_have_text("Working")
    window.palette("mini: Ask About the Code")
    window.answer_box("Why that file?")
    expect(window.panel.locator(".entry.prompt").last).to_have_text("Why that file?")
    asked.set()
    window.expect_answer("Edited.")
    assert window.panel.locator(".entry.notice").all_inner_texts() == [KEEPS_MODE]
    window.expect_buffer("two\n")

    api.script(bash("touch ran", outside=True), "Denied.")
    window.send("Run it")
    expect(window.question).to_contain_text("touch ran")
    put(root, {"mini.toml": 'permissions.deny = ["Bash(touch *)"]'})
    window.send("Mind the new rule")
    expect(window.panel.locator(".entry.prompt").last).to_have_text("Mind the new rule")
    window.question.get_by_role("button", name="Allow once").click()
    window.expect_answer("Denied.")
    assert api.result() == "The user's rule Bash(touch *) denies this. Do not look for another way to do it."

    api.script(Reply(bash("mkdir ran", outside=True), edit("a.txt", "two", "three")), "Planned.")
    window.send("Try another way")
    expect(window.question).to_contain_text("mkdir ran")
    choose(window, "plan")
    window.question.get_by_role("button", name="Allow once").click()
    window.expect_answer("Planned.")
    assert [api.result(-2), api.result(-1)] == [PLAN_ONLY_READS] * 2
    window.expect_buffer("two\n")
    assert not (root / "ran").exists()


def test_after_a_crash_accepting_a_plan_returns_to_the_mode_from_before(vscode, api, root, crash):
    window = vscode({"a.txt": "one\n"})
    window.open(root / "a.txt")
    choose(window, "ask")
    choose(window, "plan")
    api.script("I would write 1.")
    window.run("Make a plan")
    window.expect_answer("I would write 1.")

    crash(window)
    api.script("Carried out.")
    window.panel.get_by_role("button", name="Accept the Plan").click()
    window.expect_answer("Carried out.")

    assert shown(window) == "ask"


def test_a_new_server_gets_no_mode_that_the_last_only_reported(vscode, api, root, home, crash):
    put(home, {".config/mini-lsp/config.toml": 'mode = "auto"'})
    window = vscode({"a.txt": "one\n"})
    window.open(root / "a.txt")
    choose(window, "plan")
    api.script("I would write 1.", "Carried out.")
    window.run("Make a plan")
    window.expect_answer("I would write 1.")
    window.panel.get_by_role("button", name="Accept the Plan").click()
    window.expect_answer("Carried out.")

    put(home, {".config/mini-lsp/config.toml": 'mode = "ask"'})
    crash(window)

    assert shown(window) == "ask"


@pytest.mark.parametrize("during", ["a chat", "a typo in the settings"])
def test_a_crash_keeps_the_conversation_and_the_mode(vscode, api, root, crash, during):
    window, crashed = vscode({"a.txt": "one\n"}, {"mini.mode": "ask"}), threading.Event()
    window.open(root / "a.txt")
    api.script("One is done.")
    window.run("The first task")
    window.expect_answer("One is done.")
    if during == "a chat":
        api.script(Reply("Chatting", crashed.wait))
        window.palette("mini: Chat")
        window.answer_box("Hello")
        expect(window.panel.locator(".entry.text").last).to_have_text("Chatting")
    else:
        put(root, {"mini.toml": "{"})

    crash(window)
    crashed.set()
    assert shown(window) == "ask"
    put(root, {"mini.toml": ""})
    api.script("Went on.")
    window.run("Go on")
    window.expect_answer("Went on.")

    assert "The first task" in str(api.requests[-1]["messages"])


def test_a_server_that_stops_while_it_is_restored_loses_nothing(vscode, api, root, home, crash):
    window, launcher = vscode({"a.txt": "one\n"}), home / "bin/mini-lsp"
    window.open(root / "a.txt")
    choose(window, "auto")
    choose(window, "plan")
    api.script("One is done.", "Went on.")
    window.run("The first task")
    window.expect_answer("One is done.")
    stops_once = f'rm {home}/once && {{ {sys.executable} {home}/cut.py | {SERVER} "$@"; exit 1; }}'
    put(home, {"once": "", "cut.py": INPUT_UNTIL_RESUME})
    launcher.write_text(f'#!/bin/sh\n{stops_once}\nexec {SERVER} "$@"\n')

    crash(window)
    window.run("Go on")
    window.expect_answer("Went on.")

    assert not (home / "once").exists()
    assert ("The first task" in str(api.requests[-1]["messages"]), shown(window)) == (True, "plan")
