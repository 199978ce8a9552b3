"""How the panel draws the server's entries as they change."""

import re
import threading

from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.rig import put
from tests.rig.api import Reply, Think, bash, edit

pytestmark = host.MARKS


def test_rows_are_removed_and_updated_in_place_and_all_come_back_in_a_new_webview(vscode, api, root):
    window = vscode(
        {"a.sql": "1\n2\n3\n4\n5\n-- old\n7\n"},
        {"mini.settings": {"permissions": {"allow": ["Bash"]}, "commands": {"overlay": False}}},
    )
    entries, seen = window.panel.locator(".entry"), threading.Event()
    command = "echo live; until test -e go; do sleep 0.05; done; echo late"
    api.script(
        Reply(Think("A void thought."), "Void words.", lambda: seen.wait(60), cut="error"),
        Reply("Good words.", edit("a.sql", "-- old", "++ new\nmore"), chunk=2),
        bash(command),
        "Finished.",
    )
    window.run("Do it")
    expect(entries).to_have_text(["Do it", re.compile("A void thought"), "Void words."])
    seen.set()
    rows = ["Do it", re.compile("^API fault"), "Good words.", "Edit a.sql+2−1", re.compile("echo live")]
    expect(entries).to_have_text(rows)

    entries.last.locator("summary").click()
    output = window.panel.locator(".call[open] .body")
    expect(output).to_have_text("live")
    put(root, {"go": ""})
    window.expect_answer("Finished.")
    expect(output).to_have_text("live late")

    window.palette("Developer: Reload Webviews")
    window.palette("mini: Open the Panel")
    expect(output).to_have_count(0)
    expect(entries).to_have_text([*rows, "Finished."])
    expect(window.panel.locator(".call.done")).to_have_count(2)

    edited = window.panel.locator(".call summary").first
    edited.hover()
    edited.get_by_role("button", name="Open the file").click()
    expect(window.page.locator("[id='status.editor.selection']")).to_have_text("Ln 6, Col 1")
