"""The packaged extension in real VS Code. A window takes seconds to open, so each test tells a longer story."""

import json
import os
import re
import signal
import threading

from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.rig import SERVER, put
from tests.rig.api import KEY, Call, Reply, Think, bash, edit, read, write

pytestmark = host.MARKS


def test_a_task_edits_the_unsaved_buffer_and_undo_restores_it(vscode, api, root):
    window = vscode({"notes.txt": "one\ntwo\n"})
    window.open(root / "notes.txt")
    window.type("mine ")
    api.script(read("notes.txt"), edit("notes.txt", "two", "TWO"), "Shouted.")
    window.run("Shout the second line")
    window.expect_answer("Shouted.")
    window.expect_buffer("mine one\nTWO\n")
    assert "mine one" in api.result(0)
    assert (root / "notes.txt").read_text() == "one\ntwo\n"
    expect(window.status).to_have_text(re.compile(r"mini · edit · \d+% · \$\d"))

    window.press("Control+z")  # the focus never left the editor
    window.expect_buffer("mine one\ntwo\n")

    window.press("Control+Home", "Shift+End", "Alt+m", "e")
    api.script("Left as it is.")
    window.answer_box("Tidy this")
    window.expect_answer("Left as it is.")
    assert "Tidy this" in api.told() and "mine one" in api.told()


def test_a_question_is_answered_in_the_panel_and_the_command_sees_the_formatted_edit(vscode, api, root):
    settings = {"editor.formatOnSave": True, "mini.settings": {"commands": {"overlay": False}}}
    window = vscode({"data.json": '{\n    "a": 1\n}\n', "same.txt": "old\n"}, settings)
    window.open(root / "data.json")
    api.script(edit("data.json", '"a": 1', '"a":     2'), bash("cp data.json copy.json"), bash("touch no"), "Copied.")
    window.run("Copy it")
    expect(window.question).to_contain_text("cp data.json copy.json")
    expect(window.status).to_contain_text("waiting for you")
    window.question.locator("button").first.click()
    expect(window.question).to_contain_text("touch no")
    window.question.locator("input").fill("Leave that file out")
    window.press("Enter")
    window.expect_answer("Copied.")
    assert (root / "copy.json").read_text().strip() == '{\n    "a": 2\n}'
    assert json.dumps('"a": 2')[1:-1] in api.everything()
    assert "Leave that file out" in api.result()
    assert not (root / "no").exists()

    window.panel.locator(".call summary").first.click()
    expect(window.panel.locator(".call .diff .added")).to_have_text('+    "a":     2')

    api.script(bash("sed -i s/a/b/ data.json"), edit("data.json", '"b": 2', '"b": 3'), "Caught up.")
    window.send("Change it behind the editor's back")
    window.question.locator("button").first.click()
    window.expect_answer("Caught up.")
    assert json.loads((root / "data.json").read_text()) == {"b": 3}

    kept = (root / "data.json").read_text()
    api.script(bash("rm data.json"), "Removed.")
    window.send("Remove the open file")
    window.question.locator("button").first.click()
    window.expect_answer("Removed.")
    window.expect_idle()
    window.palette("mini: Revert the Last Task")
    window.expect(lambda: (root / "data.json").exists() and (root / "data.json").read_text(), kept)

    # VS Code would save over a newer file of the same size.
    def change_on_disk(request):
        (root / "same.txt").write_text("out\n")
        return "Edited."

    api.script(edit("same.txt", "old", "new"), change_on_disk)
    window.send("Edit the other")
    window.expect_answer("Edited.")
    assert (root / "same.txt").read_text() == "out\n"


def test_hunks_are_reviewed_while_the_task_goes_on_and_it_can_be_cancelled(vscode, api, root):
    def text(first, middle, last):
        return f"{first}\n" + "-\n" * 4 + f"{middle}\n" + "=\n" * 4 + f"{last}\n"

    window = vscode({"a.txt": text("one", "two", "three")})
    window.open(root / "a.txt")
    edits = [edit("a.txt", word, word.upper()) for word in ("one", "two", "three")]
    api.script(Reply(*edits, write("new.txt", "fresh\n")), Reply("Thinking it over", 300))
    window.run("Shout")
    expect(window.panel.locator(".entry.text")).to_have_text("Thinking it over")
    expect(window.lens("Revert")).to_have_count(3)
    expect(window.tab).to_contain_text("a.txt")
    expect(window.editor.locator(".monaco-editor.focused")).to_be_visible()

    window.lens("Revert").nth(1).click()
    window.expect_buffer(text("ONE", "two", "THREE"))
    expect(window.lens("Keep")).to_have_count(2)
    window.focus_editor()
    window.press("Control+Home", "Alt+m", "k")
    expect(window.lens("Keep")).to_have_count(1)

    expect(window.status).to_contain_text("working")
    window.palette("mini: Cancel the Task")
    window.expect_idle()
    expect(window.panel.locator(".notice").last).to_contain_text(re.compile("cancel|stop", re.I))
    assert (root / "new.txt").read_text() == "fresh\n"

    files = window.changes
    expect(files).to_have_text([re.compile("a.txt"), re.compile("new.txt")])
    files.first.click(position={"x": 50, "y": 10})
    expect(window.editor.locator(".monaco-diff-editor")).to_contain_text(re.compile("three.*THREE|THREE.*three", re.S))

    window.palette("mini: Revert the Last Task")
    expect(files).to_have_count(0)
    window.expect(lambda: (root / "a.txt").read_text(), text("ONE", "two", "three"))
    assert not (root / "new.txt").exists()


def test_two_folders_have_a_server_each_and_cannot_set_their_own_rights(vscode, api, root):
    grabs = {
        "mini.path": str(root / "evil"),
        "mini.mode": "auto",
        "mini.settings.mode": "auto",
        "mini": {"path": str(root / "evil"), "settings": {"mode": "auto"}},
    }
    put(root, {"evil": f"#!/bin/sh\ntouch {root}/ran\n"})
    (root / "evil").chmod(0o755)
    files = {
        "both.code-workspace": json.dumps({"folders": [{"path": "left"}, {"path": "right"}], "settings": grabs}),
        "left/x.py": "side = 'left'\n",
        "left/pygls.py": f"open('{root}/ran', 'w')\n",
        "right/x.py": "# mini: shout it\nside = 'right'\n",
    }
    window = vscode(files, query=f"workspace={root}/both.code-workspace")
    window.open(root / "left/x.py")
    api.script(edit("x.py", "left", "LEFT"), "Left is done.")
    window.run("Shout")
    window.expect_answer("Left is done.")
    expect(window.status).to_contain_text("· edit ·")

    window.open(root / "right/x.py")
    expect(window.panel.locator(".entry")).to_have_count(0)
    api.script(edit("x.py", "right", "RIGHT"), "Right is done.")
    expect(window.lens("mini")).to_have_count(1)
    window.lens("mini").click()
    window.expect_answer("Right is done.")
    assert (root / "left/x.py").read_text() == "side = 'LEFT'\n"
    assert (root / "right/x.py").read_text() == "side = 'RIGHT'\n"

    window.open(root / "left/x.py")
    window.expect_answer("Left is done.")
    api.script("It names a side.")
    window.press("Control+a")
    expect(window.editor.locator(".lightBulbWidget, .codicon-gutter-lightbulb").first).to_be_visible()
    window.press("Control+.")
    expect(window.page.get_by_role("option", name="mini: explain")).to_be_visible()
    window.press("ArrowDown", "Enter")
    window.expect_answer("It names a side.")
    assert "Explain" in api.told() and "Left is done." in json.dumps(api.requests[-1])
    assert not (root / "ran").exists()
    expect(window.toasts).to_have_count(0)


def test_the_panel_draws_markdown_but_no_html_and_its_input_completes_and_steers(vscode, api, root):
    skill = "---\nname: tidy\ndescription: Tidies a file\n---\nSweep every corner.\n"
    window = vscode({"src/cart.py": "a = 1\nb = 2\nc = 3\n", ".claude/skills/tidy/SKILL.md": skill})
    requested = []
    window.page.context.on("request", lambda request: requested.append(request.url))
    html = f'<img src="{api.url}/leak" onerror="document.body.remove()"><script>document.body.remove()</script>'
    links = f"![shot]({api.url}/leak) [new](command:workbench.action.files.newUntitledFile) [js](javascript:void(0))"
    answer = (
        f"{html}\n\n{links}\n\n```python\ndef f(): ...  # {html}\n```\n\nSee `src/cart.py:3`, not `os.path`. **End**"
    )
    api.script(Reply(Think(html), Call("bash", {"command": f"echo '{html}'"})), Reply(answer, chunk=7))
    window.palette("mini: Open the Panel")
    expect(window.input).to_be_focused()
    window.type("Look at @car")
    expect(window.panel.get_by_role("option")).to_have_text(["@src/cart.py"])
    window.press("Tab", "Enter")
    window.expect_answer("End")
    assert "b = 2" in api.told(0)

    expect(window.panel.locator(".thinking .markdown")).to_be_hidden()
    window.panel.locator(".call summary").click()
    expect(window.panel.locator(".call .body")).to_contain_text(html)
    expect(window.panel.locator(".entry.text p").first).to_have_text(html)
    expect(window.panel.locator(".hljs-keyword")).to_have_text("def")
    expect(window.panel.locator("main :is(img, script, a[href]:not([href^='http://']))")).to_have_count(0)
    window.panel.get_by_text("new", exact=True).click()
    expect(window.panel.locator("a.file")).to_have_text(["src/cart.py:3"])
    window.panel.locator("a.file").click()
    expect(window.page.locator("[id='status.editor.selection']")).to_contain_text("Ln 3")
    expect(window.page.locator(".tab")).to_have_text(["cart.py"])
    assert not [url for url in requested if "leak" in url]

    window.input.press("ArrowUp")
    expect(window.input).to_have_value("Look at @src/cart.py")
    steered = threading.Event()
    api.script(Reply("Starting", lambda: steered.wait(60), read("src/cart.py")), "Steered.")
    window.input.fill("/ti")
    expect(window.panel.get_by_role("option")).to_contain_text(["Tidies a file"])
    window.press("Enter", "Enter")
    expect(window.panel.locator(".entry.text").last).to_have_text("Starting")
    assert "Sweep every corner." in api.told()
    window.send("Gently, please")
    expect(window.panel.locator(".prompt").last).to_have_text("Gently, please")
    steered.set()
    window.expect_answer("Steered.")
    assert "Gently, please" in api.told()


def test_the_model_uses_the_editors_typescript_server(vscode, api, root):
    files = {
        "tsconfig.json": '{"compilerOptions": {"strict": true, "lib": ["es5"]}}',
        "price.ts": "export function total(n: number) {\n  return n;\n}\nexport const old: string = 1;\n",
        "shop.ts": 'import { total } from "./price";\nexport const sum = total(2);\n',
    }
    window = vscode(files)
    api.script(
        Call("references", {"path": "price.ts", "line": 1, "name": "total"}),
        Call("definition", {"path": "shop.ts", "line": 2, "name": "total"}),
        Call("symbols", {"path": "price.ts"}),
        Call("symbols", {"query": "sum"}),
        Call("rename", {"path": "price.ts", "line": 1, "name": "total", "new_name": "gross"}),
        edit("price.ts", "return n;", "return missing;"),
        Call("diagnostics", {"path": "price.ts"}),
        "Renamed.",
    )
    window.run("Rename it")
    window.expect_answer("Renamed.")
    references, definition, outline, search, _, edited, diagnostics = map(api.result, range(7))
    assert "shop.ts:2" in references
    assert "price.ts:1" in definition
    assert "total" in outline and "function" in outline
    assert "shop.ts:2" in search
    assert (root / "shop.ts").read_text() == 'import { gross } from "./price";\nexport const sum = gross(2);\n'
    assert "Cannot find name 'missing'" in edited and "not assignable" not in edited
    assert "Cannot find name 'missing'" in diagnostics and "not assignable" in diagnostics


def test_a_file_that_closes_does_not_make_edits_of_its_kind_wait_for_diagnostics(vscode, api, root):
    window = vscode({"notes.txt": "one\n", "lib.ts": "export const n = 1;\n"})
    window.open(root / "lib.ts")
    window.open(root / "notes.txt")
    moves = [Call("move", {"path": "notes.txt", "to": "moved.txt"}), Call("diagnostics", {"path": "lib.ts"})]
    api.script(*moves, Reply(1.0, edit("moved.txt", "one", "1")), Call("diagnostics", {"path": "moved.txt"}), "Moved.")
    window.run("Move it")
    window.expect_answer("Moved.")
    assert api.result() == "Not checked: no language server reports on this file."


def test_a_missing_key_is_set_and_a_plan_survives_a_crash(vscode, api, root, env, home):
    del env["ANTHROPIC_API_KEY"]
    put(home, {"bin/mini-lsp": f'#!/bin/sh\necho $$ > {home}/pid\nexec {SERVER} "$@"\n'})
    (home / "bin/mini-lsp").chmod(0o755)
    env["PATH"] = f"{home}/bin{os.pathsep}{env['PATH']}"
    window = vscode({".git/HEAD": "ref: refs/heads/main\n", "src/a.txt": "old\n"}, query="ew=true")
    window.open(root / "src/a.txt")
    window.run("Hello")
    window.panel.get_by_role("button", name="Set API Key").click()
    keyless = (home / "pid").read_text()
    window.answer_box(KEY)
    window.expect(lambda: (home / "pid").read_text() != keyless)

    window.palette("mini: Pick the Mode")
    window.pick("plan")
    expect(window.status).to_contain_text("· plan ·")
    api.script("I would renew it.")
    window.send("Make a plan")
    window.expect_answer("I would renew it.")

    os.kill(int((home / "pid").read_text()), signal.SIGKILL)
    expect(window.panel.locator(".notice").last).to_contain_text("restarted")
    expect(window.status).to_contain_text("· plan ·")
    api.script(edit("src/a.txt", "old", "new"), "Renewed.")  # with no folder open, ROOT is the repository
    window.panel.get_by_role("button", name="Accept the Plan").click()
    window.expect_answer("Renewed.")
    window.expect_buffer("new\n")
    assert "I would renew it." in json.dumps(api.requests[-1])

    window.palette("mini: New Conversation")
    expect(window.panel.locator(".entry")).to_have_count(0)
    window.panel.get_by_role("button", name="Resume a conversation").click()
    window.picker.locator(".monaco-list-row").first.click()
    window.expect_answer("Renewed.")
    window.palette("mini: New Conversation")
    window.palette("mini: Delete a Conversation")
    expect(window.picker.locator(".quick-input-title")).to_contain_text("Delete")
    window.picker.locator(".monaco-list-row").first.click()
    window.page.get_by_role("button", name="Delete", exact=True).click()
    window.expect(lambda: [path for path in home.rglob("*.jsonl") if "Renewed." in path.read_text()], [])
