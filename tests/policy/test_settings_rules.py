"""Rules from Claude Code's settings, and from `mini.set`."""

import json

import pytest

from tests.rig import NO_OVERLAY, needs, put
from tests.rig.api import Reply, bash, grep, read

FILES = {"customers/list.csv": "K=canary\n", "a.txt": "K=plain\n"}
RULE = "Read(./customers/**)"
DENIED = f"The user's rule {RULE} denies this. Do not look for another way to do it."
PROJECT = ".claude/settings.json"


def claude(**permissions):
    return json.dumps({"model": "opus", "hooks": {}, "permissions": permissions}, indent=2)


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize("owner", ["project", "user", "user elsewhere"])
async def test_a_deny_rule_of_claude_code_applies_with_no_trust(start, api, env, root, home, owner, name):
    folder = {"project": root / ".claude", "user": home / ".claude", "user elsewhere": home / "other"}[owner]
    if owner == "user elsewhere":
        env["CLAUDE_CONFIG_DIR"] = str(folder)
    put(folder, {name: claude(deny=[RULE])})
    editor = await start(FILES)
    api.script(read("customers/list.csv"), grep("K="))
    await editor.run("Look at @customers/list.csv")
    assert [api.result(0), api.result(1)] == [DENIED, "a.txt\n1:K=plain"]
    assert editor.questions == []
    assert "canary" not in api.everything()


@needs("bwrap")
async def test_its_rules_bind_commands_and_its_allow_rules_do_nothing(start, api, root):
    rules = claude(deny=[RULE, "Bash(rm:*)"], ask=["Read(a.txt)"], allow=["Bash(touch *)", "Read(.env)", "Odd(x)"])
    editor = await start(FILES | {PROJECT: rules, ".env": "K=canary"}, **NO_OVERLAY)
    api.script(bash("grep -rs K= ."), bash("rm b"), read("a.txt"), bash("touch b"), read(".env"))
    await editor.run()
    assert api.result(1).startswith("The user's rule Bash(rm:*) denies this.")
    assert [question["title"] for question in editor.questions] == [
        "Read this? Your rule Read(a.txt) asks.",
        "Run this command in the sandbox?",
        "Let the model read a secret file?",
    ]
    assert "canary" not in api.everything() and editor.notices == ""


async def test_a_path_with_one_slash_starts_where_its_settings_are(start, api, root, home):
    put(home, {".claude/settings.json": claude(deny=["Read(/a.txt)"]), ".claude/a.txt": "canary"})
    editor = await start(FILES | {PROJECT: claude(deny=["Read(/customers/**)"])})
    api.script(read("a.txt"), read(str(home / ".claude/a.txt")), read("customers/list.csv"))
    await editor.run()
    assert "K=plain" in api.result(0)
    assert api.result(1).startswith(f"The user's rule Read(/{home}/.claude/a.txt) denies this.")
    assert api.result(2).startswith("The user's rule Read(/customers/**) denies this.")


async def test_a_rule_that_mini_does_not_know_is_named_once_and_stops_nothing(start, api, root, cli):
    unknown = ["WebFetch(domain:a.test)", "Agent(Explore)", "Bash(run_in_background:true)", "Read(", "WebSearch", 7]
    editor = await start(FILES | {PROJECT: claude(deny=[*unknown, RULE, "mcp__db"])})
    api.script(read("customers/list.csv"))
    assert [(await editor.run())["status"] for _ in range(2)] == ["done", "done"]
    assert api.result(0) == DENIED
    named = f"{root / PROJECT}: mini does not know these rules, and goes on without them: "
    named += ", ".join(map(str, unknown))
    assert [event["text"] for event in editor.seen("notice")] == [named]
    await editor.stop()
    later = await start()
    await later.run()
    assert later.notices == ""
    assert named in cli("doctor").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_the_file_loads_however_it_was_saved(start, api, encoding):
    text = claude(deny=[RULE]).replace("opus", "café").replace("\n", "\r\n")
    editor = await start(FILES | {PROJECT: text.encode(encoding), ".claude/settings.local.json": "\n"})
    api.script(read("customers/list.csv"))
    await editor.run()
    assert api.result() == DENIED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"permissions": {\n"deny": ["Read(a)"\n}}', "it is not valid JSON (Expecting ',' delimiter: line 3 column 1"),
        ("[]", "it must hold an object"),
        ('{"permissions": ["Read(a)"]}', "`permissions` must be an object"),
        ('{"permissions": {"deny": "Read(a)"}}', "`permissions.deny` must be a list"),
    ],
)
async def test_a_broken_file_stops_the_task_until_it_is_mended(start, api, root, text, cause):
    editor = await start(FILES | {PROJECT: text})
    outcome = await editor.run()
    assert (outcome["status"], api.requests) == ("failed", [])
    assert outcome["text"].startswith(f"Cannot apply the rules of {root / PROJECT}: {cause}")
    put(root, {PROJECT: claude(deny=[RULE])})
    api.script(read("customers/list.csv"))
    await editor.run()
    assert api.result() == DENIED


@pytest.mark.parametrize(
    "later",
    [{"permissions": {"allow": ["Read(.env)"], "deny": []}}, {"permissions.allow": ["Read(.env)"], "permissions": {}}],
)
async def test_rules_that_are_set_one_after_another_all_hold(start, api, later):
    editor = await start(FILES | {".env": "K=wanted"})
    await editor.command("set", {"permissions": {"deny": [RULE]}, "prompt": {"persona": "Be a pirate."}})
    await editor.command("set", later | {"prompt": {"protocol": "Use few tools."}})
    api.script(read("customers/list.csv"), read(".env"))
    await editor.run()
    assert api.result(0) == DENIED and "K=wanted" in api.result(1)
    assert "Be a pirate." in api.system() and "Use few tools." in api.system()


async def test_setting_a_rule_keeps_those_of_the_running_request(start, api):
    editor = await start(FILES)
    allow = editor.soon(lambda: editor.command("set", {"permissions": {"allow": ["Bash(ls *)"], "deny": ["Edit"]}}))
    api.script(Reply(allow, read("customers/list.csv")))
    await editor.run(permissions={"deny": [RULE]})
    assert api.result() == DENIED
