"""Real VS Code's auto save falls just as a command writes the file. Both the key and the command's change last."""

import os
import queue
import random

from playwright.sync_api import expect

from mini_lsp.workspace.save_turns import HOLD
from tests.editors.vscode import host
from tests.rig.api import Reply, bash

pytestmark = host.MARKS
ROUNDS = int(os.environ.get("MINI_ROUNDS", "12"))
DELAY = 0.2
SETTINGS = {"mini.mode": "auto", "files.autoSave": "afterDelay", "files.autoSaveDelay": DELAY * 1000}
SETTINGS["mini.settings"] = {"commands": {"overlay": False}}


def text(number):
    return f"{heading(number)}\n\n{'k' * number}"


def heading(number):
    """Every second keeps the file's size, which VS Code overwrites with no question. The others are conflicts to it."""
    return f"v{number:04}" + "v" * (number // 2 % 2)


def test_a_command_writes_a_file_just_as_auto_save_does(vscode, api, root):
    window = vscode({"f.txt": text(0)}, SETTINGS)
    window.open(root / "f.txt")
    window.press("Control+End")
    chance, ready, go = random.Random(1), queue.Queue(), queue.Queue()
    lead_ins = [chance.choice([0, HOLD + 0.1]) for _ in range(ROUNDS)]
    for number, lead_in in enumerate(lead_ins, 1):
        before, after = lead_in + DELAY + chance.uniform(-0.1, 0.08), chance.choice([0, 0.3])
        command = bash(f"sleep {before:.3f}; sed -i 1s/.*/{heading(number)}/ f.txt; sleep {after}")
        api.script(Reply(lambda: ready.put(None), lambda: go.get(timeout=60), command))
    api.script(Reply(lambda: ready.put(None), "Through."))
    window.run("Count")
    expect(window.editor.locator(".monaco-editor.focused")).to_be_visible()

    ready.get(timeout=60)
    for number, lead_in in enumerate(lead_ins, 1):
        go.put(None)
        window.page.wait_for_timeout(lead_in * 1000)
        window.type("k")
        ready.get(timeout=60)
        window.expect((root / "f.txt").read_text, text(number))
        window.expect_buffer(text(number))

    assert [result for result in api.results() if result.get("is_error")] == []
    expect(window.toasts.filter(has_text="Failed to save")).to_have_count(0)
    expect(window.dialogs).to_have_count(0)
