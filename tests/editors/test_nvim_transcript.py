"""How the plugin draws the server's entries as they change."""

import os
import signal
import threading

from tests.editors.terminal import until
from tests.rig import needs, put
from tests.rig.api import Reply, Think, bash, edit

pytestmark = needs("nvim")


def press_on(nvim, text, keys):
    """Presses the keys in the transcript's window, on the last line that has the text."""
    nvim.shows(text)
    nvim.command(f"2wincmd w | call cursor('$', 9999) | call search('\\V{text}', 'bc')")
    nvim.keys(keys)


def test_a_dropped_reply_goes_and_what_stood_between_its_parts_stays(neovim, api):
    nvim, seen = neovim({"a.txt": ""}), threading.Event()
    api.script(Reply(Think("A void thought."), "Void words.", seen.wait, "More of them.", cut="error"), "Good words.")
    nvim.start("do it")
    nvim.shows("Void words.")
    nvim.command("Mini be brief")
    nvim.shows("> be brief")
    seen.set()
    assert nvim.finish() == "done"
    lines = [line for line in nvim.transcript().splitlines() if line and not line.startswith("│ API fault")]
    assert lines == ["> do it", "> be brief", "Good words.", "Done.", "── done"]


def test_a_call_s_row_has_its_counts_and_leads_to_the_first_changed_line(neovim, api):
    nvim = neovim({"a.sql": "1\n2\n3\n4\n5\n-- old\n7\n"})
    api.script(edit("a.sql", "-- old", "++ new\nmore"))  # in the diff, these look like a file's header
    nvim.run()
    assert "▸ Edit a.sql  +2 -1" in nvim.transcript().splitlines()
    press_on(nvim, "Edit a.sql", "<CR>")
    nvim.until("vim.fn.expand('%') == 'a.sql'")
    assert nvim.get("vim.fn.line('.')") == 6


def test_an_opened_call_stays_open_when_its_result_comes(neovim, api, root):
    nvim = neovim({"a.txt": ""}, permissions={"allow": ["Bash"]})
    api.script(bash("until test -e go; do sleep 0.05; done; echo $((6 * 7))nd"))
    nvim.start("do it")
    press_on(nvim, "until test", "<Tab>")
    nvim.shows("▾")
    put(root, {"go": ""})
    assert nvim.finish() == "done"
    assert "    42nd" in nvim.transcript().splitlines()


def test_enter_answers_a_question_and_a_crash_closes_the_next(neovim, api, root):
    nvim = neovim({"a.txt": ""})
    api.script(bash("touch x", outside=True), bash("touch y", outside=True))
    nvim.start("do it")
    press_on(nvim, "g1  Allow once", "<CR>")
    nvim.shows("    touch y")
    assert (root / "x").exists()
    [server] = nvim.get("vim.api.nvim_get_proc_children(vim.fn.getpid())")
    os.kill(server, signal.SIGKILL)
    until(lambda: nvim.endings() == ["failed"], nvim.describe)
    questions = [line for line in nvim.transcript().splitlines() if "?" in line]
    assert [line.partition("?  ")[2] for line in questions] == ["Allow once", "Closed"]
