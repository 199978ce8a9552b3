"""A user who types without pause at the end of a file while the model edits twenty lines above."""

import itertools
import threading
import time

from tests.editors.terminal import PATIENCE
from tests.rig.api import Reply, edit

LINES = "".join(f"line {number}.\n" for number in range(20)) + "mine:\n"


def twenty_edits(name):
    """The model's script, an event that is set at its end, and the lines that it leaves above the user's."""
    finished = threading.Event()
    steps = [edit(name, f"line {number}.", f"edit {number}\nmore") for number in range(20)]
    lines = [line for number in range(20) for line in (f"edit {number}", "more")]
    return [*steps, Reply(finished.set, "Done.")], finished, lines


def keep_typing(terminal, finished, seconds_a_key=0):
    """Returns what was typed."""
    typed, deadline = "", time.monotonic() + 2 * PATIENCE
    for key in itertools.cycle("abcdefghijklmnopqrstuvwxyzé0123456789"):
        if finished.is_set():
            return typed
        assert time.monotonic() < deadline, terminal.screen()
        terminal.type(key)
        typed += key
        finished.wait(seconds_a_key)
