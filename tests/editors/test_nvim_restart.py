"""What a new server gets back from the last, in headless Neovim."""

import os
import signal
import threading

from tests.editors.terminal import until
from tests.rig import needs, put
from tests.rig.api import Reply, read

pytestmark = needs("nvim")

SESSION = "require('mini_lsp.session').current()"


def pick(nvim, key, value):
    nvim.command(f"Mini {key} {value}")
    until(lambda: nvim.messages().endswith(f"{key} {value}"), nvim.describe)


def restart(nvim):
    nvim.command("messages clear | Mini restart")
    nvim.said("Restarted.")


def go_on(nvim, api):
    """The next task's request, and the mode once it has ended."""
    nvim.command("Mini go on")
    until(lambda: api.requests and "go on" in api.told(), nvim.describe)
    nvim.until(f"{SESSION}.state.state == 'idle'")
    return api.requests[-1], nvim.get(f"{SESSION}.state.mode")


def test_the_chosen_model_and_effort_stay(neovim, api):
    nvim = neovim({"a.txt": ""})
    pick(nvim, "model", "claude-sonnet-5-5")
    pick(nvim, "effort", "low")

    restart(nvim)

    request, _ = go_on(nvim, api)
    assert (request["model"], request.get("output_config")) == ("claude-sonnet-5-5", {"effort": "low"})


def test_a_configured_plan_is_not_taken_for_a_choice(neovim, api, home):
    nvim = neovim({"a.txt": ""})
    pick(nvim, "mode", "plan")
    nvim.run("the first task")
    nvim.run("accept")
    put(home, {".config/mini-lsp/config.toml": 'mode = "plan"'})
    nvim.run("the second task")

    put(home, {".config/mini-lsp/config.toml": 'mode = "ask"'})
    restart(nvim)

    assert go_on(nvim, api)[1] == "ask"


def test_the_conversation_stays_while_a_settings_file_is_broken(neovim, api, root):
    nvim = neovim({"a.txt": ""}, mode="ask")
    nvim.run("the first task")

    put(root, {"mini.toml": "{"})
    restart(nvim)
    put(root, {"mini.toml": ""})

    request, mode = go_on(nvim, api)
    assert ("the first task" in str(request["messages"]), mode) == (True, "ask")


def test_the_conversation_stays_after_a_crash_during_a_chat(neovim, api):
    nvim, crashed = neovim({"a.txt": ""}), threading.Event()
    nvim.run("the first task")
    api.script(Reply("Chatting", crashed.wait))
    nvim.start("chat hello")
    nvim.shows("Chatting")
    nvim.command("Mini effort low")  # which brings a state of the chat
    nvim.said("effort low")

    os.kill(*nvim.get("vim.api.nvim_get_proc_children(vim.fn.getpid())"), signal.SIGKILL)
    nvim.shows("The server stopped")
    crashed.set()

    assert "the first task" in str(go_on(nvim, api)[0]["messages"])


def test_a_server_that_dies_while_it_is_restored_loses_neither_plan_nor_the_conversation(neovim, api):
    nvim = neovim({"a.txt": ""})
    pick(nvim, "mode", "auto")
    pick(nvim, "mode", "plan")
    nvim.run("the first task")
    nvim.lua(f"""vim.api.nvim_create_autocmd('User', {{ pattern = 'MiniLspState', callback = function()
      if ({SESSION}.state or {{}}).mode == 'auto' then
        vim.g.killed = vim.uv.kill(vim.api.nvim_get_proc_children(vim.fn.getpid())[1], 9)
        return true
      end
    end }})""")

    nvim.command("Mini restart")
    nvim.until(f"vim.g.killed ~= nil and not {SESSION}.client")

    request, mode = go_on(nvim, api)
    assert ("the first task" in str(request["messages"]), mode) == (True, "plan")


def test_a_restart_of_a_server_that_is_still_starting_keeps_the_conversation(neovim, api):
    nvim = neovim({"a.txt": ""})
    nvim.run("the first task")
    nvim.lua(f"""local first = {SESSION}.client
    local function again()
      if not {SESSION}.client or {SESSION}.client == first then
        return vim.defer_fn(again, 1)
      end
      vim.cmd('Mini restart')
    end
    again()""")

    restart(nvim)

    assert "the first task" in str(go_on(nvim, api)[0]["messages"])
    assert "did not start" not in nvim.describe()


def test_a_hidden_buffer_whose_file_changed_before_the_restart_is_read_as_it_is_now(neovim, api, root):
    nvim = neovim({"a.txt": "old\n", "b.txt": ""})
    nvim.command("edit a.txt | edit b.txt")
    put(root, {"a.txt": "pulled\n"})
    restart(nvim)
    api.script(read("a.txt"))
    go_on(nvim, api)
    assert api.result() == "pulled\n"
