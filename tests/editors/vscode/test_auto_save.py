"""mini's calls in the middle of VS Code's auto save, which another extension or a slow line draws out."""

import json
import shutil
import threading
from functools import partial

import pytest

from tests.editors.terminal import PATIENCE, until
from tests.editors.vscode import host
from tests.rig import put
from tests.rig.api import Call, Reply, bash, edit, write

pytestmark = host.MARKS
SETTINGS = {
    "files.autoSave": "afterDelay",
    "files.autoSaveDelay": 100,
    "mini.mode": "auto",
    "mini.settings": {"permissions": {"allow": ["Bash", "Delete"]}, "commands": {"overlay": False}},
}
LATENCY = 0.15
SLOW_LINE = """(seconds) => {
  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), 1000 * seconds); };
}"""
"""Chromium's own throttling leaves open sockets alone."""
WATCH_PROMPTS = """() => {
  window.prompts = new Set();
  const look = () => document.querySelectorAll('.notification-list-item-message, .monaco-dialog-box')
    .forEach(({ textContent }) => window.prompts.add(textContent));
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
}"""
"""The notification of a failed save goes away with the next save."""
LINES = "VS Code saves a long file piece by piece.\n" * 20_000
SLOW_EXTENSION = """
const { writeFileSync } = require("fs");
exports.activate = () => require("vscode").workspace.onWillSaveTextDocument(({ document, waitUntil }) => {
  if (!document.fileName.endsWith(".held")) return;
  writeFileSync(`${process.env.HOME}/${require("path").basename(document.fileName)}`, "");
  waitUntil(new Promise((resolve) => setTimeout(resolve, 1000)));
});
"""
"""It hears of a save before mini's extension does, leaves a sign of that, and takes its time as a formatter may."""


@pytest.fixture
def extensions(extensions, tmp_path):
    folder = shutil.copytree(extensions, tmp_path / "extensions", ignore=shutil.ignore_patterns("extensions.json"))
    manifest = {"name": "slow", "publisher": "test", "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    manifest |= {"main": "main.js", "activationEvents": ["*"]}
    put(folder / "test.slow-1.0.0", {"package.json": json.dumps(manifest), "main.js": SLOW_EXTENSION})
    return folder


def move(name):
    return Call("move", {"path": name, "to": f"to/{name}"})


def results(api):
    return [api.result(index).strip() for index in range(len(api.results()))]


def test_calls_wait_for_a_save_that_is_being_prepared(vscode, api, root, home):
    window = vscode(dict.fromkeys(["shown.held", "deleted.held", "moved.held"], "old\n"), SETTINGS)
    for name, *calls in [
        ("shown.held", bash("cat shown.held")),
        ("moved.held", move("moved.held"), bash("cat to/moved.held")),
        ("deleted.held", Call("delete", {"path": "deleted.held"})),
    ]:
        api.script(edit(name, "old", "new"), Reply(partial(until, (home / name).exists), *calls))
    api.script("Through.")
    window.page.evaluate(WATCH_PROMPTS)
    window.run("Go on")
    window.expect_answer("Through.")

    assert results(api) == [
        *["Edited shown.held.", "new"],
        *["Edited moved.held.", "Moved moved.held to to/moved.held.", "new"],
        *["Edited deleted.held.", "Deleted deleted.held."],
    ]
    found = {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*.held")}
    assert found == {"shown.held": "new\n", "to/moved.held": "new\n"}
    assert window.page.evaluate("[...window.prompts]") == []


def test_calls_wait_for_a_save_that_is_being_written(vscode, api, root):
    window = vscode({"edited.txt": "old\n", "deleted.txt": "old\n", "long.txt": "old\n" + LINES}, SETTINGS)

    def once_saving(name, *calls):
        """A reply whose calls come as soon as the file is opened for writing."""
        path = root / name
        size = path.stat().st_size if path.exists() else 0

        def wait():
            before = path.stat().st_mtime_ns
            until(lambda: path.stat().st_mtime_ns != before or path.stat().st_size != size)

        return Reply(wait, *calls)

    is_slow = threading.Event()
    api.script(
        Reply(lambda: is_slow.wait(PATIENCE), edit("edited.txt", "old", "newer")),
        once_saving("edited.txt", edit("edited.txt", "newer", "newest")),
        Reply(1.5 * LATENCY, move("edited.txt"), bash("cat to/edited.txt")),  # between that save and the next
        edit("deleted.txt", "old", "newer"),
        once_saving("deleted.txt", Call("delete", {"path": "deleted.txt"})),
        write("made.txt", LINES),
        once_saving("made.txt", move("made.txt"), bash("wc -l <to/made.txt")),
        edit("long.txt", "old", "newer"),
        once_saving("long.txt", bash("wc -l <long.txt")),
        "Through.",
    )
    window.run("Go on")
    window.page.evaluate(WATCH_PROMPTS)
    window.page.evaluate(SLOW_LINE, LATENCY)
    is_slow.set()
    window.expect_answer("Through.")

    assert results(api) == [
        *["Edited edited.txt.", "Edited edited.txt.", "Moved edited.txt to to/edited.txt.", "newest"],
        *["Edited deleted.txt.", "Deleted deleted.txt."],
        *["Wrote made.txt.", "Moved made.txt to to/made.txt.", "20000"],
        *["Edited long.txt.", "20001"],
    ]
    expected = {"to/edited.txt": "newest\n", "to/made.txt": LINES, "long.txt": "newer\n" + LINES}
    found = {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*.txt")}
    assert {name: text == expected.get(name) for name, text in found.items()} == dict.fromkeys(expected, True)
    assert window.page.evaluate("[...window.prompts]") == []
