"""Helix in a terminal, after `mini-lsp setup helix`. It has no plugins and no headless mode."""

import re
import threading

import pytest

from tests.editors.project import CALC, CHECK, FILES, MEND, MEND_AND_ASK
from tests.editors.terminal import Terminal, until
from tests.rig import needs, put
from tests.rig.api import Call, Reply, bash, edit, write

pytestmark = needs("hx", "tmux")


class Helix(Terminal):
    def escape(self):
        self.press("Escape")
        self.shows(" NOR ")

    def act(self, title):
        """Picks one of mini's code actions."""
        self.type(" a")
        titles = re.findall(r"  mini: (.*)", self.shows("  mini: " + title).replace("  # mini", ""))
        self.press(*["Down"] * next(at for at, text in enumerate(titles) if text.startswith(title)), "Enter")

    def wait_for_server(self):
        """Helix shows no sign of it, but then completes the server's commands."""

        def completed():
            self.type(":lsp-workspace-command ")
            found = "mini.run" in self.shows(":lsp-workspace-command")
            self.press("C-c")
            self.lacks(":lsp-workspace-command")
            return found

        until(completed, self.screen)

    def run(self, task):
        self.command(f'lsp-workspace-command mini.run "{task}"')

    def save_all_and_quit(self):
        self.command("write-quit-all")
        until(lambda: not self.screen(), self.screen)


@pytest.fixture
def helix(repository, root, home, env, cli):
    started = []

    def helix(files, servers=()):
        repository(files)
        python = f'[[language]]\nname = "python"\nlanguage-servers = {list(servers)}\n'
        put(home, {".config/helix/languages.toml": python})
        assert cli("setup", "helix").returncode == 0
        started.append(Helix(["hx", next(iter(files))], root, env))
        started[-1].shows(" NOR ")
        started[-1].wait_for_server()
        return started[-1]

    yield helix
    for editor in started:
        editor.close()


def test_the_whole_job_from_a_comment(helix, api, root):
    hx = helix(FILES)
    hx.type("O# mine")
    hx.shows("# mine")
    hx.escape()
    api.script(*MEND)
    hx.type("Omini: fix add")  # Helix continues the comment
    hx.shows("# mini: fix add")
    hx.escape()
    hx.act("fix add")
    hx.shows("return a + b", "Fixed")
    assert "# mine" in api.result(0)
    assert api.result() == "passed: sum\n"
    hx.lacks("# mini: fix add")
    assert {name: (root / name).read_text() for name in FILES} == FILES
    hx.command("wa")

    hx.type("uu")
    hx.shows("# mini: fix add", "return a - b", "# mine")
    hx.type("UU")
    hx.shows("return a + b")
    hx.act("revert the last task")
    hx.shows("return a - b")
    hx.command("open names.py")
    hx.shows("difference")
    hx.command("wa")
    until(lambda: (root / "names.py").read_text() == FILES["names.py"])
    assert (root / "calc.py").read_text().splitlines()[-6:] == ["# mine", *CALC]


def test_plain_text_is_reported(helix, api, root):
    hx = helix({"README": "one\n", "notes.txt": "two\n"})
    api.script(Reply(edit("README", "one", "first"), edit("notes.txt", "two", "second")))
    hx.run("do it")
    hx.shows("first", "Done.")
    hx.act("show the transcript")
    assert "unverified" not in hx.shows("+second")


def test_a_long_answer_opens_beside_the_code(helix, api):
    hx = helix(FILES)
    api.script("It subtracts.\n\nIt should add.")
    hx.type("%")
    hx.act("explain")
    hx.shows("answer-1.md", "It should add.", "def add(a, b):")


def test_a_command_is_denied_and_a_task_cancelled_by_code_action(helix, api, root):
    hx, asked_again = helix(FILES), threading.Event()
    api.script(bash("touch made", outside=True), Reply(asked_again.set, 60, "Too late."))
    hx.run("do it")
    hx.shows("touch made")
    hx.act("Deny")
    until(asked_again.is_set)
    hx.act("cancel")
    until(lambda: "cancelled" in hx.screen().lower(), hx.screen)
    assert not (root / "made").exists()


def test_a_setting_is_given_by_command(helix, api):
    hx = helix(FILES)
    hx.command('lsp-workspace-command mini.set {"effort":"low"}')
    hx.run("do it")
    hx.shows("Done.")
    assert api.requests[-1]["output_config"]["effort"] == "low"


def test_fix_this_carries_another_server_s_diagnostic(helix, api):
    hx = helix({"a.py": "undefined_name\n"}, servers=["ty"])
    hx.shows("used when not defined")
    hx.type(" a")
    hx.shows("mini: fix this")
    hx.press("Up", "Up", "Enter")  # mini's two come last
    hx.shows("Done.")
    assert "used when not defined" in api.told()
    assert "Fix" in api.told()


def test_a_command_with_no_overlay_waits_for_a_save(helix, api, root):
    hx = helix(FILES)
    api.script(*MEND_AND_ASK)
    hx.run("fix add")
    hx.shows("return a + b", CHECK)
    hx.act("Allow once")
    hx.shows("calc.py, names.py")
    assert (root / "calc.py").read_text() == FILES["calc.py"]
    hx.command("wa")
    hx.shows("Fixed")
    assert api.result() == "passed: sum\n"


@pytest.mark.parametrize(
    "calls",
    [
        [edit("names.py", "difference", "sum"), Call("delete", {"path": "names.py"})],
        [edit("names.py", "difference", "sum"), edit("names.py", "sum", "difference"), bash("rm names.py")],
        [Call("delete", {"path": "names.py"}), *[write("names.py", "x\n"), Call("delete", {"path": "names.py"})] * 2],
    ],
    ids=["edited", "edited back", "made again"],
)
def test_saving_all_does_not_bring_back_a_deleted_file(helix, api, root, home, calls):
    put(home, {".config/mini-lsp/config.toml": 'permissions.allow = ["Bash", "Delete"]'})
    hx = helix(FILES)
    api.script(*calls, "All gone.")
    hx.run("tidy up")
    hx.shows("All gone.")
    assert [result for result in api.results() if result.get("is_error")] == []

    hx.save_all_and_quit()

    assert sorted(path.name for path in root.glob("*.py")) == sorted(FILES.keys() - {"names.py"})


def test_saving_all_does_not_bring_back_a_new_file_that_was_reverted(helix, api, root):
    hx = helix(FILES)
    api.script(write("new.py", "x = 1\n"), "Made it.")
    hx.run("make it")
    hx.shows("Made it.")
    hx.command("lsp-workspace-command mini.revert")
    hx.shows("Reverted new.py.")

    hx.save_all_and_quit()

    assert not (root / "new.py").exists()
