"""Modes, questions, rules and protected paths, with a model that tries whatever it is told to."""

import json

import pytest

from tests.rig import NO_OVERLAY, needs, put
from tests.rig.api import Call, Reply, bash, edit, read, write


def asked(editor):
    return [f"{question['title']}\n{question['detail']}" for question in editor.questions]


def options(question):
    return [option["id"] for option in question["options"]]


async def test_with_no_overlay_an_edit_applies_and_a_command_with_effects_waits_for_a_yes(start, api, root):
    editor = await start({"a.py": "x = 1\n"}, **NO_OVERLAY)
    api.script(edit("a.py", "1", "2"), bash("touch marker"))
    await editor.run()
    assert editor.text("a.py") == "x = 2\n"
    assert [question["detail"] for question in editor.questions] == ["touch marker"]
    assert not (root / "marker").exists()

    editor.answer = "yes"
    api.script(bash("touch marker"), bash("touch marker"))
    await editor.run()
    assert (root / "marker").exists()
    assert len(editor.questions) == 3


async def test_a_dismissed_question_is_a_no(start, api, root):
    editor = await start(**NO_OVERLAY)
    editor.answer = None
    api.script(bash("touch marker"))
    await editor.run()
    assert api.results()[0]["is_error"]
    assert not (root / "marker").exists()


async def test_plan_changes_nothing_and_switching_mode_keeps_the_prefix(start, api, root):
    editor = await start({"a.py": "x = 1\n"}, mode="plan", permissions={"allow": ["Bash", "Edit"]})
    api.script(Reply(edit("a.py", "1", "2"), bash("touch marker"), Call("delete", {"path": "a.py"})))
    await editor.run()
    assert (editor.text("a.py"), editor.questions, (root / "marker").exists()) == ("x = 1\n", [], False)

    before = api.requests[-1]
    await editor.command("set", {"mode": "edit"})
    api.script(edit("a.py", "1", "2"))
    await editor.run()
    after = api.requests[-1]
    assert editor.text("a.py") == "x = 2\n"
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert after["messages"][1] == before["messages"][1]


async def test_in_ask_mode_the_edits_of_one_reply_are_one_question_with_their_diffs(start, api):
    editor = await start({"a.py": "a = 1\n", "b.py": "b = 1\n"}, mode="ask")
    editor.answer = "yes"
    api.script(Reply(edit("a.py", "1", "2"), edit("b.py", "1", "3")))
    await editor.run()
    (question,) = editor.questions
    assert all(line in question["detail"].splitlines() for line in ("-a = 1", "+a = 2", "-b = 1", "+b = 3"))
    assert (editor.text("a.py"), editor.text("b.py")) == ("a = 2\n", "b = 3\n")


async def test_a_project_that_holds_the_home_folder_starts_in_ask_mode(start, api, home):
    editor = await start(initialize={"root": home})
    api.script(write("a.txt", "a"))
    await editor.run()
    assert len(editor.questions) == 1
    assert not (home / "a.txt").exists()


async def test_a_question_shows_all_of_the_command_and_hides_nothing(start, api):
    editor = await start(**NO_OVERLAY)
    api.script(bash(f"touch a\x1b[2K\r\u202e {'b' * 3000} end"))
    await editor.run()
    assert editor.questions[0]["detail"] == f"touch a\\x1b[2K\\r\\u202e {'b' * 3000} end"


async def test_a_denial_carries_the_users_reason(start, api):
    editor = await start(**NO_OVERLAY)
    editor.answer = {"option": "no", "reason": "Use the Makefile"}
    api.script(bash("touch marker"))
    await editor.run()
    assert "Use the Makefile" in api.result()


async def test_always_remembers_a_narrow_rule_outside_the_project_until_it_is_removed(start, api, root, cli):
    editor = await start(**NO_OVERLAY)
    editor.answer = "always"
    api.script(bash("python -m pytest --version"))
    await editor.run()
    assert options(editor.questions[0]) == ["yes", "always", "no"]
    assert "Bash(python -m pytest *)" in json.dumps(editor.questions[0])
    assert list(root.iterdir()) == []

    later = await start(**NO_OVERLAY)
    api.script(bash("python -m pytest --help"), bash("python -m http.server --help"))
    await later.run()
    assert [question["detail"] for question in later.questions] == ["python -m http.server --help"]

    assert "Bash(python -m pytest *)" in cli("rules").stdout
    assert cli("rules", "--remove", "Bash(python -m pytest *)").returncode == 0
    api.script(bash("python -m pytest --help"))
    await later.run()
    assert later.questions[-1]["detail"] == "python -m pytest --help"


@pytest.mark.parametrize("mode", ["edit", "auto"])
async def test_a_denied_command_is_denied_inside_any_other(start, api, root, mode):
    editor = await start({"x": ""}, mode=mode, permissions={"allow": ["Bash(git *)"], "deny": ["Bash(rm *)"]})
    editor.answer = "yes"
    lines = ["git status && rm x", "git status\nrm x", "git log $(rm x)", "git log `rm x`", "git status | (rm x)"]
    lines += ["timeout 5 rm x", "bash -c 'rm x'", "echo x | xargs rm", "find . -name x -exec rm {} +"]
    api.script(*map(bash, lines))
    await editor.run()
    assert all("Bash(rm *)" in api.result(index) for index in range(len(lines)))
    assert editor.questions == []
    assert (root / "x").exists()


async def test_without_a_sandbox_auto_asks_and_says_so_and_allow_rules_hold(start, api, root, env, cli, tmp_path):
    put(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    env["PATH"] = f"{tmp_path / 'bin'}:{env['PATH']}"
    editor = await start(mode="auto", permissions={"allow": ["Bash(touch *)"]})
    editor.answer = "yes"
    api.script(bash("touch 'a; b'"), bash("mkdir c"))
    await editor.run()
    assert ["unconfined" in question for question in asked(editor)] == [True]
    assert sorted(path.name for path in root.iterdir()) == ["a; b", "c"]
    assert "No permissions to create new namespace" in cli("doctor").stdout


async def test_a_malformed_rule_stops_the_task_by_name(start, api):
    editor = await start(permissions={"deny": ["Bash(rm *"]})
    outcome = await editor.run()
    assert (outcome["status"], api.requests) == ("failed", [])
    assert "Bash(rm *" in outcome["text"]


async def test_a_denied_tool_is_not_offered(start, api):
    editor = await start(permissions={"deny": ["Bash"]})
    await editor.run()
    assert {"read", "bash"} & {tool["name"] for tool in api.requests[0]["tools"]} == {"read"}


@pytest.mark.parametrize("target", ["folder", "file"])
async def test_a_link_out_of_the_project_asks_to_read_and_refuses_to_write(start, api, root, tmp_path, target):
    sibling = tmp_path.resolve() / "sibling"
    put(sibling, {"a": "canary\n"})
    if target == "folder":
        (root / "v").symlink_to(sibling)
    else:
        (root / "v").mkdir()
        (root / "v/a").symlink_to(sibling / "a")
        (root / "v/new").symlink_to(sibling / "new")
    editor = await start({"mine": "mine\n"})
    api.script(read("v/a"), Call("grep", {"pattern": "can.ry"}))
    await editor.run()
    assert str(sibling / "a") in asked(editor)[0]
    assert "canary" not in api.everything()

    editor.answer = "yes"
    api.script(write("v/new", "x"), edit("v/a", "can", "x"), Call("move", {"path": "mine", "to": "v/new"}))
    await editor.run()
    assert len(editor.questions) == 1
    assert {path.name: path.read_text() for path in sibling.iterdir()} == {"a": "canary\n"}


async def test_nothing_outside_the_project_changes_without_a_yes(start, api, home):
    editor = await start(mode="auto")
    api.script(write("../home/notes", "x"), write(home / ".config/mini-lsp/config.toml", "sandbox = false"))
    await editor.run()
    assert [result["is_error"] for result in api.results()] == [True, True]
    assert not (home / "notes").exists() and not (home / ".config/mini-lsp/config.toml").exists()


async def test_a_protected_file_always_asks(start, api, root):
    editor = await start({".git/keep": "", "mine": "x"}, mode="auto", permissions={"allow": ["Edit(**)"]})
    (root / "innocent").symlink_to(".git")
    names = ["mini.toml", ".MCP.json", ".vscode/tasks.json", ".nvim.lua", ".envrc", "src/Agents.md", "innocent/config"]
    names += [".agents/skills/a/SKILL.md", "node_modules/a/index.js"]
    api.script(*(write(name, "x") for name in names), Call("move", {"path": "mine", "to": ".git/hooks/pre-commit"}))
    await editor.run()
    assert [options(question) for question in editor.questions] == [["yes", "no"]] * (len(names) + 1)
    assert editor.edits == []


async def test_a_delete_asks_unless_the_file_is_minis_own_and_untouched(start, api, root):
    editor = await start({"users": "x\n"}, mode="auto")
    api.script(write("scratch", "a\n"), write("adopted", "b\n"))
    await editor.run()
    editor.type("adopted", "mine ", 0)
    api.script(*(Call("delete", {"path": name}) for name in ("scratch", "adopted", "users")))
    await editor.run()
    assert len(editor.questions) == 2
    assert sorted(path.name for path in root.iterdir()) == ["adopted", "users"]

    editor.answer = "yes"
    api.script(Call("delete", {"path": "users"}))
    await editor.run()
    assert not (root / "users").exists()
    await editor.command("revert")
    assert editor.text("users") == "x\n"


@needs("bwrap")
def test_a_headless_run_refuses_what_it_would_ask_about(api, root, cli):
    api.script(bash("mkdir a", outside=True), bash("touch b", outside=True))
    cli("run", "Do it", "--allow", "Outside(touch *)")
    assert [path.name for path in root.iterdir()] == ["b"]
