"""The review in real VS Code, across tasks and windows."""

import re
import subprocess

from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.rig.api import bash, edit

pytestmark = host.MARKS


def test_the_review_outlives_a_task_typing_and_a_reload_and_ends_with_a_commit(vscode, repository, api, root, env):
    repository({"a.txt": "one\n", "b.txt": "two\n", "crlf.txt": b"x\r\ny\r\n"})
    window = vscode({}, {"mini.settings": {"permissions": {"allow": ["Bash"]}}})
    window.open(root / "crlf.txt")
    window.press("Control+k", "Enter")  # keeps the tab open
    window.open(root / "a.txt")
    api.script(
        edit("a.txt", "one", "ONE"), "First.", edit("b.txt", "two", "TWO"), bash("printf '\\0' > c.bin"), "Second."
    )
    api.script(bash("sed -i 's/\\r//' crlf.txt"), "Third.")
    for answer in ("First.", "Second.", "Third."):
        window.run("Go on")
        window.expect_answer(answer)
    window.palette("mini: Revert the Last Task")
    window.expect((root / "crlf.txt").read_bytes, b"x\r\ny\r\n")
    listed = [re.compile(name) for name in ("a.txt", "b.txt", "c.bin")]
    expect(window.changes).to_have_text(listed)

    window.open(root / "a.txt")
    window.press("Control+z")
    expect(window.changes).to_have_text(listed[1:])
    window.press("Control+y", "Control+s")
    expect(window.changes).to_have_text(listed)

    expect(window.page.locator(".tab.dirty")).to_have_count(0)  # a reload would cut the save short
    window.page.reload()
    expect(window.lens("Revert")).to_have_count(1)
    expect(window.changes).to_have_text(listed)

    window.focus_editor()
    window.press("Control+Home", "Enter", "Control+s")
    window.expect((root / "a.txt").read_text, "\nONE\n")
    window.lens("Revert").click()
    window.expect_buffer("\none\n")
    expect(window.changes).to_have_text(listed[1:])

    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for arguments in (["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *arguments], cwd=root, env=env, check=True)
    expect(window.changes).to_have_count(0)
