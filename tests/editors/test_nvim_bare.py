"""Neovim with no plugin: the server alone, through `vim.lsp.config`."""

import itertools
import threading

from tests.editors.project import CALC, CHECK, FILES, FIXED, MEND, MEND_AND_ASK
from tests.editors.terminal import until
from tests.rig import needs
from tests.rig.api import Call, Reply, edit

pytestmark = needs("nvim", "tmux")

ATTACHED = "#vim.lsp.get_clients({ bufnr = 0 }) == 1"


def widen(nvim):
    """Neovim names the whole path of an overtaken edit. Unless that fits, it stops at a prompt, where `k` scrolls."""
    nvim.terminal.tmux("resize-window", "-x", 300)
    nvim.until("vim.o.columns == 300")


def test_a_task_reads_edits_and_tests_a_repository_and_u_takes_the_edit_back(neovim, api):
    nvim = neovim(FILES, plugin=False)
    api.script(*MEND)
    nvim.execute("mini.run", "fix add")
    outcome = nvim.answer()
    assert (outcome["status"], outcome["changed"]) == ("done", ["calc.py", "names.py"])
    assert "passed: sum" in api.result()
    assert nvim.lines("calc.py") == FIXED
    nvim.keys("u")
    nvim.has("calc.py", CALC)


def test_an_edit_whose_hunks_are_reported_apart_counts(neovim, api):
    nvim = neovim({"a.txt": "one\ntwo\nthree\n"}, plugin=False)
    both = [{"old_string": "one", "new_string": "1"}, {"old_string": "three", "new_string": "3"}]
    pause = 0.3  # after which Neovim sends the first change at once, and holds back the rest
    api.script(edit("a.txt", "two", "2"), Reply(pause, Call("edit", {"path": "a.txt", "edits": both})))
    nvim.execute("mini.run", "do it")
    nvim.answer()
    assert not api.results()[1].get("is_error"), api.result(1)
    assert nvim.lines("a.txt") == ["1", "2", "3"]


def test_the_whole_job_from_a_comment(neovim, api):
    nvim = neovim(FILES, plugin=False, visible=True)
    screen = nvim.terminal
    nvim.until(ATTACHED)
    api.script(*MEND_AND_ASK)
    nvim.command("call append(0, ['# mini: fix add', '# mine']) | 1")
    screen.type("gra")
    screen.shows("1: mini: fix add")
    screen.type("1\r")
    screen.shows(CHECK, "1: Allow once")
    screen.type("1\r")
    screen.shows("calc.py, names.py")
    screen.command("silent wa")  # two "written" messages are a prompt of their own
    nvim.has("calc.py", ["# mine", *FIXED])
    assert "passed: sum" in api.result()

    screen.shows("Fixed")
    screen.type("gra")
    screen.shows("1: mini: revert the last task")
    screen.type("1\r")
    nvim.has("names.py", FILES["names.py"].splitlines())
    until(lambda: nvim.lines("calc.py")[-6:] == ["# mine", *CALC])


def test_a_lens_asks_and_the_answer_opens_beside_the_code(neovim, api):
    nvim = neovim({"a.js": "// mini? why is this slow\nsleep(9)\n"}, plugin=False, visible=True)
    nvim.until(ATTACHED)
    api.script("It sleeps.\n\nFor nine seconds.")
    nvim.lua("local lens = vim.lsp.codelens; if lens.enable then lens.enable() else lens.refresh() end")
    nvim.terminal.shows("mini: why is this slow")
    nvim.lua("vim.lsp.codelens.run()")
    assert "Press ENTER" not in nvim.terminal.shows("For nine seconds.", "sleep(9)")
    assert nvim.get("vim.fn.expand('%')") == "a.js"


def test_no_character_is_lost_while_typing_through_twenty_edits(neovim, api):
    """Neovim's own handler drops an edit that typing overtook, so here the edits come when the typing stops."""
    lines = "".join(f"line {number}.\n" for number in range(20))
    nvim, enough = neovim({"a.txt": lines + "mine:\n"}, plugin=False, visible=True), threading.Event()
    widen(nvim)
    first, *rest = (edit("a.txt", f"line {number}.", f"edit {number}\nmore") for number in range(20))
    api.script(Reply(1, first, threading.Timer(2, enough.set).start), *rest)
    nvim.execute("mini.run", "do it")
    nvim.terminal.type("GA")
    typed = ""
    for key in itertools.takewhile(lambda _: not enough.is_set(), itertools.cycle("abcdefghijklmnopqrstuvwxyzé")):
        nvim.terminal.type(key)
        typed += key
    nvim.answer()
    nvim.has("a.txt", [*(line for number in range(20) for line in (f"edit {number}", "more")), "mine:" + typed])


OVERTAKE_ONCE = """
local apply = vim.lsp.handlers['workspace/applyEdit']
vim.lsp.handlers['workspace/applyEdit'] = function(...)
  vim.lsp.handlers['workspace/applyEdit'] = apply
  vim.api.nvim_buf_set_text(0, 1, 0, 1, 0, { 'my ' })
  local answer = apply(...)
  vim.fn.writefile({}, vim.g.overtaken)
  return answer
end
"""


def test_the_key_after_an_overtaken_edit_is_typed(neovim, api, tmp_path):
    nvim = neovim({"a.txt": "one\nword:\n"}, plugin=False, visible=True)
    nvim.until(ATTACHED)
    widen(nvim)
    nvim.lua(f"vim.g.overtaken = ...; {OVERTAKE_ONCE}", str(tmp_path / "overtaken"))
    nvim.terminal.type("GA")
    nvim.terminal.shows("INSERT")
    api.script(edit("a.txt", "one", "1"))
    nvim.execute("mini.run", "do it")
    until((tmp_path / "overtaken").exists)
    nvim.terminal.type("kept")
    nvim.answer()
    nvim.has("a.txt", ["1", "my word:kept"])
    assert "newer than edits" in nvim.messages()
