"""What a person sees of the plugin, in a terminal."""

import subprocess
import threading

import pytest

from tests.editors.project import CALC, CHECK, FILES, FIXED, MEND_AND_ASK
from tests.editors.terminal import until
from tests.rig import needs, put
from tests.rig.api import Call, Reply, Think, bash, edit, read

pytestmark = needs("nvim", "tmux")


def test_the_whole_job_from_the_prompt(neovim, api):
    nvim = neovim(FILES, visible=True)
    screen = nvim.terminal
    screen.type("O# mine")
    screen.press("Escape")
    nvim.until("vim.fn.mode() == 'n' and vim.bo.modified")
    api.script(*MEND_AND_ASK)
    screen.command("Mini")
    screen.shows("Task · calc.py", "CTRL-S sends")
    screen.type("fix add\rand see @nms")
    screen.shows("@names.py")
    screen.press("Tab")
    nvim.until("vim.api.nvim_get_current_line() == 'and see @names.py'")
    screen.press("C-s")
    screen.shows("> fix add", "> and see @names.py", "I will look first.", "calc.py  +1 -1", CHECK, "g1  Allow once")
    assert nvim.get("{ vim.fn.expand('%'), vim.fn.mode(), vim.fn.getcurpos()[3] }") == ["calc.py", "n", 6]
    screen.press("C-w", "l", "g", "1")
    screen.shows("Fixed **add**", "done · 2 files changed", "▎     return a + b")
    assert "passed: sum" in api.result()

    screen.type("?calc.py  +1\r\t")
    screen.shows("-    return a - b")
    screen.press("Tab")
    screen.lacks("-    return a - b")
    screen.type("/calc.py:5\r\r")
    nvim.until("vim.fn.expand('%') == 'calc.py' and vim.fn.line('.') == 5")
    screen.type("u")
    nvim.has("calc.py", ["# mine", *CALC])
    screen.press("C-r")
    nvim.has("calc.py", ["# mine", *FIXED])
    screen.command("Mini revert")
    nvim.has("names.py", FILES["names.py"].splitlines())


def test_a_question_takes_no_keys_from_a_user_who_is_typing(neovim, api):
    nvim = neovim({"a.txt": ""}, visible=True)
    api.script(bash("touch x", outside=True))
    nvim.terminal.command("Mini do it")
    nvim.terminal.type("ibefore ")
    nvim.terminal.shows("g1  Allow once", "mini waiting")
    nvim.terminal.type("g1 y 1\rafter")
    nvim.has("a.txt", ["before g1 y 1", "after"])
    assert "g1  Allow once" in nvim.transcript()


def test_a_closed_transcript_stays_closed_and_gives_the_layout_back(neovim, api):
    nvim, closed = neovim({"a.txt": ""}, visible=True), threading.Event()
    nvim.command("vsplit | vertical resize 25 | split | resize 5")
    layout = nvim.get("vim.fn.winrestcmd()")
    api.script(Reply("Looking.", closed.wait, bash("touch " + "long" * 60, outside=True)), "A long answer.\n" * 50)
    nvim.terminal.command("Mini do it")
    nvim.terminal.shows("Looking.")
    nvim.terminal.command("Mini toggle")
    nvim.until("vim.fn.winnr('$') == 3")
    closed.set()
    nvim.terminal.shows("a question waits")
    nvim.terminal.command("Mini deny")
    nvim.terminal.shows("mini: done. A long answer.")
    assert nvim.get("vim.fn.winrestcmd()") == layout


def test_the_transcript_follows_the_stream_unless_the_user_reads_above(neovim, api):
    nvim, reading = neovim({"a.txt": ""}, visible=True), threading.Event()
    lines = "".join(f"line {number}\n" for number in range(80))
    api.script(
        Reply(Think("A first thought.\n\n" + "More. " * 50 + "The last thought."), lines, reading.wait, "The end.")
    )
    nvim.terminal.command("Mini do it")
    nvim.terminal.shows("line 79")
    nvim.terminal.press("C-w", "l", "g", "g")
    nvim.terminal.shows("A first thought.")
    reading.set()
    nvim.shows("The end.")
    assert nvim.get("vim.fn.line('.')") == 1
    assert "The last thought." not in nvim.transcript()
    nvim.terminal.type("zR")
    nvim.terminal.shows("The last thought.")


def test_a_command_s_output_is_live(neovim, api, root):
    nvim = neovim({"a.txt": ""}, visible=True, permissions={"allow": ["Bash"]}, commands={"overlay": False})
    api.script(bash("echo $((6 * 7))nd; until test -e go; do sleep 0.05; done"))
    nvim.terminal.command("Mini do it")
    nvim.terminal.shows("42nd")
    put(root, {"go": ""})
    nvim.terminal.shows("── done")
    nvim.terminal.lacks("42nd")


def test_a_swap_file_stops_nothing(neovim, api, root, env, home):
    nvim = neovim({"a.txt": "", "b.txt": "one\n"}, visible=True)
    crash = ["nvim", "--headless", "--clean", "b.txt", "-c", "normal! x", "-c", "preserve"]
    subprocess.run([*crash, "-c", "lua vim.uv.kill(vim.fn.getpid(), 9)"], cwd=root, env=env, capture_output=True)
    [swap] = home.rglob("*b.txt.swp")
    api.script(edit("b.txt", "one", "1"))
    nvim.run()
    assert (root / "b.txt").read_text() == "1\n"
    assert swap.exists()


def test_a_newer_file_is_neither_overwritten_nor_asked_about(neovim, api, root):
    nvim = neovim({"a.txt": "one\n"}, visible=True, init="vim.o.confirm = true")
    api.script(edit("a.txt", "one", "1"), Reply(lambda: put(root, {"a.txt": "theirs\n"}), "Done."))
    nvim.run()
    assert "Could not save a.txt" in nvim.transcript()
    # As if the file had changed after the server looked.
    assert nvim.handle("mini/save", {"uris": [(root / "a.txt").as_uri()]}) == {"saved": []}
    assert (root / "a.txt").read_text() == "theirs\n"


def test_a_comment_s_code_action_opens_the_transcript(neovim, api):
    nvim = neovim({"a.py": "# mini: say two\nx = 1\n"}, visible=True)
    nvim.until("#vim.lsp.get_clients({ bufnr = 0 }) == 1")
    api.script(edit("a.py", "1", "2"))
    nvim.terminal.type("gra")
    nvim.terminal.shows("1: mini: say two")
    nvim.terminal.type("1\r")
    nvim.terminal.shows("> say two", "── done")
    until(lambda: nvim.lines("a.py") == ["x = 2"])


@pytest.mark.parametrize(
    ("enter", "mode", "leave", "mine"),
    [
        ("Gvl", "v", "d", "ne"),
        ("G:normal! G", "c", "x\r", "ine"),
        ("Gq:inormal! Gx", "i", "\r", "ine"),
        ("GA m\x0e", "ic", "!", "mine mine!"),
    ],
    ids=["visual", "command line", "command window", "completion"],
)
def test_edits_and_saves_leave_the_user_s_mode_alone(neovim, api, root, enter, mode, leave, mine):
    nvim, entered = neovim({"a.txt": "one\nmine\n", "b.txt": "two\n"}, visible=True), threading.Event()
    api.script(Reply("Looking.", entered.wait, edit("a.txt", "one", "1\n2"), edit("b.txt", "two", "2")))
    nvim.start("do it")
    nvim.shows("Looking.")
    nvim.terminal.type(enter)
    nvim.until(f"vim.fn.mode(1) == '{mode}'")
    entered.set()
    assert nvim.finish() == "done"
    assert (root / "b.txt").read_text() == "2\n", nvim.describe()
    nvim.terminal.type(leave)
    nvim.has("a.txt", ["1", "2", mine])


def test_an_edit_waits_for_the_end_of_a_substitution_s_preview(neovim, api):
    nvim, entered = neovim({"a.txt": "one\nmine\n"}, visible=True), threading.Event()
    api.script(Reply("Looking.", entered.wait, edit("a.txt", "one", "1")), read("a.txt"))
    nvim.start("do it")
    nvim.shows("Looking.")
    nvim.terminal.type("G:s/mi/fi")
    nvim.terminal.shows("fine")
    entered.set()
    nvim.shows("Edit a.txt")
    nvim.terminal.press("Enter")
    assert nvim.finish() == "done"
    assert api.result().splitlines() == nvim.lines("a.txt") == ["1", "fine"]


def test_a_move_waits_for_the_command_line_window_to_close(neovim, api, root):
    nvim, entered = neovim({"a.txt": "one\n", "b.txt": "two\n"}, visible=True), threading.Event()
    nvim.command("split b.txt")
    api.script(Reply("Looking.", entered.wait, Call("move", {"path": "a.txt", "to": "c.txt"})))
    nvim.start("do it")
    nvim.shows("Looking.")
    nvim.terminal.type("q:")
    nvim.until("vim.fn.getcmdwintype() == ':'")
    entered.set()
    nvim.shows("Move a.txt")
    nvim.terminal.command("quit")
    assert nvim.finish() == "done"
    assert api.result() == "Moved a.txt to c.txt."
    assert nvim.get("vim.fn.bufname(vim.fn.winbufnr(2))").endswith("c.txt")


def test_quitting_the_last_file_quits_neovim(neovim):
    nvim = neovim({"a.txt": ""}, visible=True)
    nvim.run()
    nvim.terminal.command("q")
    until(lambda: nvim.terminal.screen() == "", nvim.terminal.screen)
