""":Mini and its subcommands, in headless Neovim."""

import os
import re
import signal
import subprocess
import threading

from mini_lsp.cli.setup import PLUGIN
from tests.editors.terminal import until
from tests.rig import needs
from tests.rig.api import Reply, Think, bash, edit

pytestmark = needs("nvim")

TEXT = [f"line {number}." for number in range(1, 10)]
PICK = "vim.ui.select = function(items, _, choose) choose(items[#items]) end"
SKILL = {".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\nSweep $ARGUMENTS well.\n"}


def test_a_range_sends_its_lines(neovim, api):
    nvim = neovim({"a.txt": "\n".join(TEXT) + "\n"})
    nvim.command("3,4Mini shorten these")
    nvim.finish()
    assert "Selected: lines 3-4" in api.told()


def test_a_task_may_begin_with_a_subcommand_s_name(neovim, api):
    nvim = neovim({"a.txt": ""})
    for task in ("revert the last commit", "new endpoint for users", "deny access to guests", "model the | data"):
        nvim.run(task)
        assert task in api.told()


def test_completion(neovim):
    nvim = neovim({"alpha.txt": "", **SKILL})
    nvim.run()
    lines = {"re": ["restart", "resume", "revert", "review"], "mode p": ["plan"], "keep ": ["hunk", "file"]}
    lines |= {"skill ": ["tidy"], "look at @alp": ["@alpha.txt"], "look re": []}
    assert {line: nvim.get("vim.fn.getcompletion(..., 'cmdline')", "Mini " + line) for line in lines} == lines


def test_a_question_is_read_only_and_its_plan_can_be_accepted(neovim, api):
    nvim = neovim({"a.txt": "one\n"})
    api.script(edit("a.txt", "one", "1"), "I would write 1.", edit("a.txt", "one", "1"))
    nvim.run("ask what would you do")
    assert nvim.lines("a.txt") == ["one"]
    nvim.run("accept")
    assert nvim.lines("a.txt") == ["1"]


def test_chat_and_skill(neovim, api):
    nvim = neovim({"a.txt": "", **SKILL})
    nvim.run("skill tidy the attic")
    assert "Sweep the attic well." in api.everything()
    nvim.command("Mini chat hello")
    until(lambda: "hello" in api.told())
    assert not api.requests[-1].get("tools")


def test_settings_reach_the_request_and_the_statusline(neovim, api):
    nvim = neovim({"a.txt": ""}, init=PICK, max_tokens=1234)
    nvim.command("Mini mode ask")
    nvim.said("mode ask")
    nvim.command("Mini effort")
    nvim.said("effort max")
    nvim.run()
    assert (api.requests[-1]["output_config"]["effort"], api.requests[-1]["max_tokens"]) == ("max", 1234)
    until(lambda: re.match(r"mini idle · ask · \d+k/\d+k", nvim.get("require('mini_lsp').statusline()")))


def test_a_denial_carries_its_reason_and_cancel_closes_a_question(neovim, api):
    nvim = neovim({"a.txt": ""})
    api.script(bash("touch x", outside=True), bash("touch y", outside=True))
    nvim.start("do it")
    nvim.shows("g1  Allow once")
    nvim.command("Mini deny use y")
    nvim.shows("    touch y")
    assert "use y" in api.result()
    nvim.command("Mini cancel")
    assert nvim.finish() == "cancelled"
    until(lambda: "g1  Allow once" not in nvim.transcript())


def test_a_second_task_steers_the_first(neovim, api):
    nvim, steered = neovim({"a.txt": "one\n"}), threading.Event()
    api.script(Reply(Think("Hmm."), "Working", steered.wait, edit("a.txt", "one", "1")))
    nvim.start("do it")
    nvim.shows("Working")
    nvim.command("Mini and be brief")
    nvim.shows("> and be brief")
    steered.set()
    assert nvim.finish() == "done"
    assert "and be brief" in api.told()


def test_conversations_are_begun_resumed_and_deleted(neovim, api):
    nvim = neovim({"a.txt": ""}, init=PICK)
    nvim.run("the first task")
    nvim.command("Mini new")
    until(lambda: nvim.transcript() == "")
    nvim.command("Mini resume")
    nvim.shows("> the first task")
    nvim.command("Mini forget")
    nvim.said("Deleted.")
    nvim.command("Mini resume")
    nvim.said("there is none")


def test_context_and_compact(neovim, api):
    nvim = neovim({"a.txt": "", "AGENTS.md": "Prefer tabs.\n"})
    nvim.run()
    api.script("A summary of it all.")
    nvim.run("compact")
    nvim.command("Mini context")
    nvim.until("vim.fn.search('Prefer tabs', 'n') > 0")


def test_after_a_crash_the_next_task_goes_on_in_the_same_conversation(neovim, api):
    nvim = neovim({"a.txt": ""})
    nvim.run("the first task")
    [server] = nvim.get("vim.api.nvim_get_proc_children(vim.fn.getpid())")
    os.kill(server, signal.SIGKILL)
    nvim.shows("The server stopped")
    nvim.command("Mini the second task")
    until(lambda: "the second task" in api.told(), nvim.describe)
    assert "the first task" in str(api.requests[-1]["messages"])


def test_restart_keeps_the_conversation_and_the_buffers(neovim, api):
    nvim = neovim({"a.txt": "one\n"})
    nvim.run("the first task")
    nvim.command("call setline(1, 'unsaved') | Mini restart")
    nvim.said("Restarted.")
    api.script(edit("a.txt", "unsaved", "seen"))
    nvim.command("Mini go on")
    nvim.has("a.txt", ["seen"])
    assert "the first task" in str(api.requests[-1]["messages"])


def test_the_prompt_warms_the_server_completes_skills_and_keeps_a_draft(neovim, api):
    note = "vim.api.nvim_create_autocmd('LspRequest', { callback = function(e) vim.g[e.data.request.method] = 1 end })"
    nvim = neovim({"a.txt": "", **SKILL}, init=note)
    nvim.keys(":Mini<CR>")
    nvim.until("vim.g['mini/warm']")
    nvim.keys("/ti")
    nvim.until("vim.fn.pumvisible() == 1")
    nvim.keys("<Tab> the<Esc>q")
    nvim.until("vim.fn.winnr('$') == 1")
    nvim.keys(":Mini<CR> attic<Esc><CR>")
    assert nvim.finish() == "done"
    assert "Sweep the attic well." in api.everything()


def test_a_missing_server_and_a_wrong_setting_say_what_to_do(neovim):
    nvim = neovim({"a.txt": ""}, init="vim.g.mini_lsp = { cmd = { 'absent' } }")
    nvim.command("Mini do it")
    nvim.said("Cannot run absent")
    nvim.command("checkhealth mini_lsp")
    nvim.until("vim.fn.search('ERROR.*Cannot run absent', 'n') > 0")
    nvim.command("tabclose | let g:mini_lsp = #{ settings: #{ modle: 'x' } } | Mini do it")
    until(lambda: "`modle` is not a setting" in nvim.describe(), nvim.describe)


def test_health_and_help(neovim, root):
    nvim = neovim({"a.txt": ""})
    nvim.run()
    nvim.command("checkhealth mini_lsp")
    nvim.until(f"vim.fn.search('OK.*Running in {root}', 'n') > 0")
    nvim.command("help mini-lsp")
    text = "\n".join(nvim.get("vim.fn.getline(1, '$')"))
    plugs = re.findall(r"<Plug>\(mini-[\w-]+\)", nvim.get("vim.fn.execute('map')"))
    subcommands = [f":Mini {name}" for name in nvim.get("vim.fn.getcompletion('Mini ', 'cmdline')")]
    assert plugs
    assert [name for name in plugs + subcommands if name not in text] == []


def test_the_help_tags_are_current(tmp_path, env):
    (tmp_path / "mini-lsp.txt").write_bytes((PLUGIN / "doc/mini-lsp.txt").read_bytes())
    subprocess.run(
        ["nvim", "--headless", "--clean", "-c", "helptags .", "-c", "quit"], cwd=tmp_path, env=env, check=True
    )
    assert (tmp_path / "tags").read_text() == (PLUGIN / "doc/tags").read_text()


def test_starting_neovim_loads_no_lsp_code_and_takes_no_keys(neovim):
    nvim = neovim({"a.txt": ""}, init="vim.g.mini_lsp = { autostart = false }")
    loaded = nvim.get("vim.tbl_keys(package.loaded)")
    assert [name for name in loaded if name.startswith(("mini_lsp", "vim.lsp"))] == ["mini_lsp.disk"]
    ours = [line.split()[1] for line in nvim.get("vim.fn.execute('map | map!')").splitlines() if "Mini" in line]
    assert ours and all(keys.startswith("<Plug>") for keys in ours)
