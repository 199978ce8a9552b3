"""Rules and modes that change during a task, in headless Neovim with default settings."""

import os
import signal
import threading

import pytest

from tests.editors.terminal import until
from tests.rig import needs
from tests.rig.api import Reply, bash, edit

pytestmark = needs("nvim")

PLAN_ONLY_READS = "Plan mode only reads. Describe the change; the user can switch mode to have it made."
KEEPS_MODE = (
    "The running task goes on in its own mode, and may change files. To stop that, cancel it or switch to `plan`."
)


def choose(nvim, mode):
    nvim.command(f"Mini mode {mode}")
    until(lambda: nvim.messages().endswith(f"mode {mode}"), nvim.describe)


def test_a_deny_rule_that_is_added_while_a_question_waits_outranks_the_yes(neovim, api, root):
    nvim = neovim({"mini.toml": ""})
    api.script(bash("touch ran", outside=True))
    nvim.start("do it")
    nvim.shows("g1  Allow once")

    nvim.command("""call setline(1, 'permissions.deny = ["Bash(touch *)"]') | write""")
    nvim.command("Mini mind the new rule")
    nvim.shows("> mind the new rule")
    nvim.command("Mini approve")

    assert nvim.finish() == "done"
    assert api.result() == "The user's rule Bash(touch *) denies this. Do not look for another way to do it."
    assert not (root / "ran").exists()


def test_switching_to_plan_stops_the_call_that_waits_and_those_after_it(neovim, api, root):
    nvim = neovim({"a.txt": "one\n"})
    api.script(bash("touch ran", outside=True), edit("a.txt", "one", "1"))
    nvim.start("do it")
    nvim.shows("g1  Allow once")

    choose(nvim, "plan")
    nvim.command("Mini approve")

    assert nvim.finish() == "done"
    assert [api.result(0), api.result(1)] == [PLAN_ONLY_READS] * 2
    assert (nvim.lines("a.txt"), (root / "ran").exists()) == (["one"], False)


def test_a_question_during_a_task_says_that_the_task_may_still_change_files(neovim, api):
    nvim, asked = neovim({"a.txt": "one\n"}), threading.Event()
    api.script(Reply("Working", asked.wait, edit("a.txt", "one", "1")))
    nvim.start("do it")
    nvim.shows("Working")

    nvim.command("Mini ask why that file")
    nvim.shows("> why that file")
    asked.set()

    assert nvim.finish() == "done"
    assert nvim.transcript().count(KEEPS_MODE) == 1
    assert nvim.lines("a.txt") == ["1"]


@pytest.mark.parametrize("stopped_by", ["a crash", "restart"])
def test_a_new_server_has_the_chosen_mode_and_the_one_from_before_plan(neovim, api, stopped_by):
    def stop():
        if stopped_by == "a crash":
            [server] = nvim.get("vim.api.nvim_get_proc_children(vim.fn.getpid())")
            os.kill(server, signal.SIGKILL)
            nvim.shows("The server stopped")
        nvim.command("Mini restart")
        until(lambda: not nvim.endings() and "> make a plan" in nvim.transcript(), nvim.describe)  # as in a replay

    nvim = neovim({"a.txt": "one\n"})
    choose(nvim, "ask")
    choose(nvim, "plan")
    nvim.run("make a plan")

    stop()
    api.script(edit("a.txt", "one", "1"))
    nvim.run("refine it")
    assert api.result() == PLAN_ONLY_READS

    nvim.run("accept")
    nvim.until("require('mini_lsp').statusline():find('^mini idle · ask ·')")
    stop()
    api.script(edit("a.txt", "one", "1"))
    nvim.run_and_answer("deny")
    assert (api.result(), nvim.lines("a.txt")) == ("The user did not allow this.", ["one"])
