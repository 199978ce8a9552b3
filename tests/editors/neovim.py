"""A real Neovim, headless or in a terminal, with the plugin or with a bare `vim.lsp.config`."""

import re
import subprocess
import tempfile
from pathlib import Path
from socket import AF_UNIX, socket

import pynvim

from tests.editors.terminal import Terminal, until

BARE = """
vim.lsp.config('mini', { cmd = { 'mini-lsp' }, root_markers = { '.git' }, init_options = settings })
vim.lsp.enable('mini')
"""
PLUGIN = "vim.g.mini_lsp = { settings = settings }"


def listening(path):
    with socket(AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Neovim:
    def __init__(self, arguments, root, env, *, visible):
        self.root, self.folder = root, tempfile.TemporaryDirectory()
        address = Path(self.folder.name, "nvim")
        command = ["nvim", *["--headless"] * (not visible), "--listen", str(address), "-i", "NONE", *arguments]
        self.terminal = self.process = None
        self.ended = 0
        if visible:
            self.terminal = Terminal(command, root, env)
        else:
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self.process = subprocess.Popen(command, cwd=root, env=env, **quiet)
        until(lambda: listening(address))
        self.api = pynvim.attach("socket", path=str(address))
        self.until("vim.v.vim_did_enter == 1")

    def lua(self, code, *arguments):
        """Fails where a prompt has stopped the editor, which would otherwise hang the test."""
        until(lambda: not self.api.api.get_mode()["blocking"], self.terminal.screen if self.terminal else str)
        return self.api.exec_lua(code, *arguments)

    def get(self, expression, *arguments):
        return self.lua("return " + expression, *arguments)

    def until(self, expression):
        return until(lambda: self.get(expression), self.describe)

    def command(self, line):
        self.lua("vim.cmd(...)", line)

    def keys(self, keys):
        self.api.input(keys)

    def lines(self, name):
        return self.get("vim.fn.getbufline(vim.fn.bufadd(...), 1, '$')", str(self.root / name))

    def has(self, name, lines):
        until(lambda: self.lines(name) == lines, lambda: f"{self.lines(name)}\n{self.describe()}")

    def modified(self, name):
        return self.get("vim.bo[vim.fn.bufadd(...)].modified", str(self.root / name))

    def messages(self):
        return self.get("vim.fn.execute('messages')")

    def said(self, text):
        until(lambda: text in self.messages(), self.describe)

    def transcript(self):
        return "\n".join(self.get("vim.fn.getbufline(vim.fn.bufnr('^mini-lsp://*/transcript$'), 1, '$')"))

    def shows(self, text):
        until(lambda: text in self.transcript(), self.describe)

    def describe(self):
        return f"{self.transcript()}\n{self.messages()}"

    def start(self, line):
        """Gives a task with the plugin."""
        self.ended = len(self.endings())
        self.command("Mini " + line)

    def finish(self):
        """Waits for the task's end, and returns its status."""
        return until(lambda: self.endings()[self.ended :], self.describe)[0]

    def endings(self):
        return re.findall(r"^── (\w+)", self.transcript(), re.MULTILINE)

    def run(self, line="do it"):
        self.start(line)
        assert self.finish() == "done", self.describe()

    def run_and_answer(self, *answers):
        """Runs a task whose questions get these answers in turn: "approve" or "deny"."""
        self.start("do it")
        asked = None
        for answer in answers:
            question = "(require('mini_lsp.session').current().question or {}).id"
            asked = self.until(f"{question} ~= {asked or 'nil'} and {question}")
            self.command("Mini " + answer)
        assert self.finish() == "done", self.describe()

    def execute(self, command, *arguments):
        """Sends a workspace command with no plugin; `answer` waits for what it returns."""
        self.until("vim.lsp.get_clients({ name = 'mini' })[1] ~= nil")
        self.lua(
            """local command, arguments = ...
            vim.g.answer = nil
            vim.lsp.get_clients({ name = 'mini' })[1]:exec_cmd({ command = command, arguments = arguments }, nil,
              function(failure, result) vim.g.answer = { failure or result } end)""",
            command,
            list(arguments),
        )

    def handle(self, method, params):
        """The plugin's answer to a request, as if from the server."""
        return self.lua(
            "local method, params = ...; return vim.lsp.get_clients()[1].handlers[method](nil, params)", method, params
        )

    def answer(self):
        return self.until("vim.g.answer")[0]

    def close(self):
        self.api.close()
        if self.terminal:
            self.terminal.close()
        else:
            self.process.terminate()
            self.process.wait()
        self.folder.cleanup()
