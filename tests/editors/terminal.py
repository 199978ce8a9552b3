"""A real terminal to run an editor in, and a way to wait for what it should come to show."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = 40


def until(condition, explain=lambda: ""):
    """The condition's value, once it is true. A file may be missing meanwhile: Neovim and Helix save by a rename."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(FileNotFoundError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"Waited in vain.\n{explain()}"
        time.sleep(0.01)


class Terminal:
    """One program in a tmux server of its own."""

    def __init__(self, command, folder, env, size=(120, 36)):
        self.folder = tempfile.TemporaryDirectory()  # pytest's own paths can be too long for a socket
        self.env = env
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", size[0], "-y", size[1], "-c", folder, "--", *command)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", Path(self.folder.name, "socket"), *map(str, arguments)]
        return subprocess.run(command, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def command(self, line):
        self.type(":" + line)
        self.press("Enter")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts):
        return until(lambda: (screen := self.screen()) and all(t in screen for t in texts) and screen, self.screen)

    def lacks(self, text):
        until(lambda: text not in self.screen(), self.screen)

    def close(self):
        self.tmux("kill-server")
        self.folder.cleanup()
