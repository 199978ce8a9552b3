"""No route carries a secret into a request before the user allows it."""

import pytest

from tests.rig import needs, put
from tests.rig.api import KEY, Call, Reply, bash, edit, grep, read, write

SECRETS = {".env": "K=canary\n", "api/.env.local": "K=canary\n", "tls/server.key": "K=canary\n"}
LINE = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}


@pytest.mark.parametrize("name", [*SECRETS, "link"])
async def test_no_tool_reaches_a_secret(start, api, root, name):
    (root / "link").symlink_to(".env")
    editor = await start(SECRETS | {".env.example": "K=example\n"}, mode="auto")
    api.script(
        grep("K="),
        grep("K=", path=name),
        grep("K=", glob=name.rpartition("/")[2]),
        read(name),
        edit(name, "K=", "L="),
        edit(name, "K=canar1", "x"),
        write(name, "x"),
        Call("move", {"path": name, "to": "plain.txt"}),
        read("plain.txt"),
        Call("delete", {"path": name}),
    )
    await editor.run()
    assert "K=example" in api.result(0)
    assert [result for result in api.results() if "canary" in str(result)] == []
    assert "canary" not in api.everything()
    assert editor.edits == []


@needs("bwrap")
async def test_copies_and_variants_of_a_secret_are_left_out_too(start, api):
    names = ["secrets.yaml.bak", "secrets.prod.yaml", ".npmrc~", "credentials copy.json", ".ssh.old/config"]
    editor = await start(dict.fromkeys(names, "token=canary\n") | {"secrets.py": "token=plain\n"})
    api.script(grep("token"), bash("grep -rs token . || true"))
    await editor.run()
    assert [api.result(0), api.result(1)] == ["secrets.py\n1:token=plain", "./secrets.py:token=plain\n"]


@pytest.mark.parametrize("command", ["run", "chat"])
async def test_an_open_secret_is_not_sent_as_selection_mention_or_search_result(start, api, command):
    editor = await start(SECRETS)
    editor.open(".env", unsaved="K=canary, unsaved\n")
    api.script(*[grep("K=")] * (command == "run"))
    problem = {"range": LINE, "message": "Cannot parse K=canary"}
    request = {"prompt": "Look at @api/.env.local", "uri": editor.uri(".env"), "range": LINE, "diagnostics": [problem]}
    assert (await editor.command(command, request))["status"] == "done"
    assert "canary" not in api.everything()


async def test_instructions_and_skills_cannot_import_a_secret(start, api, root, home):
    put(home, {".ssh/config": "canary"})
    put(root, {"AGENTS.md": "Be brief. @.env @./link.md @~/.ssh/config\n", ".agents/skills/a/keep": ""})
    put(root, {"skill.env": "---\nname: a\ndescription: canary\n---\ncanary\n"})
    for link, target in {
        "link.md": ".env",
        "CLAUDE.local.md": ".env",
        ".agents/skills/a/SKILL.md": "skill.env",
    }.items():
        (root / link).symlink_to(root / target)
    editor = await start(SECRETS)
    api.script(Call("skill", {"name": "a"}))
    await editor.run()
    assert "Be brief." in api.everything()
    assert "canary" not in api.everything()


async def test_a_subagent_meets_the_same_gate(start, api):
    editor = await start(SECRETS)
    api.script(Call("task", {"prompt": "Read .env"}), read(".env"))
    await editor.run()
    assert len(api.requests) == 4
    assert "canary" not in api.everything()


async def test_a_yes_opens_a_secret_once(start, api):
    editor = await start(SECRETS)
    editor.answer = "yes"
    api.script(read(".env"), grep("K=", path=".env"), grep("K="))
    await editor.run()
    assert ["canary" in api.result(index) for index in range(3)] == [True, True, False]
    assert len(editor.questions) == 2


async def test_what_a_command_does_to_a_secret_is_not_shown_as_a_diff(start, api, root):
    editor = await start(SECRETS)
    editor.answer = "yes"
    api.script(bash("echo L=1 >> .env; cp .env .env.backup", outside=True))
    await editor.run()
    await editor.run()
    assert (root / ".env.backup").exists()
    assert "canary" not in api.everything()


@needs("bwrap")
async def test_no_sandboxed_command_reaches_a_secret(start, api, root, home, tmp_path):
    put(home, {".ssh/id_rsa": "canary", ".cargo/credentials.toml": "canary", "other/.env": "canary"})
    put(tmp_path, {".env": "canary"})
    (root / "link").symlink_to(".env")
    files = SECRETS | {"config/prod.yml": "canary", "a.txt": "K=plain"}
    editor = await start(files, mode="auto", permissions={"deny": ["Read(config/prod.yml)"]})
    api.script(
        bash("grep -R -e K= -e can.ry . .. ~ ~/.cargo"),
        bash("cat .env link ../.env ~/.ssh/id_rsa"),
        bash("cp .env b; ln .env c; mv .env d; mv config e; mv api node_modules; chmod 644 .env; umount .env"),
        bash("cat b c d e/prod.yml node_modules/.env.local .env"),
    )
    await editor.run()
    assert "K=plain" in api.result(0)
    assert ".env" in api.result(1) and "outside" in api.result(1)
    assert "canary" not in api.everything()
    assert all((root / name).read_text() == text for name, text in files.items())


@pytest.mark.parametrize("outside", [False, True])
async def test_commands_get_only_the_credentials_that_settings_name(start, api, env, outside):
    env |= {"GITHUB_TOKEN": "canary", "DATABASE_URL": "postgres://a:canary@localhost/a", "TEST_TOKEN": "wanted"}
    editor = await start(commands={"env": ["TEST_TOKEN", "ANTHROPIC_API_KEY"]})
    editor.answer = "yes"
    api.script(bash("env", outside=outside))
    await editor.run()
    assert "TEST_TOKEN=wanted" in api.result()
    assert "canary" not in api.result() and "ANTHROPIC_API_KEY" not in api.result()


@pytest.mark.parametrize("source", ["environment", "command"])
async def test_minis_own_key_is_in_no_request_or_stored_file(start, api, env, home, tmp_path, source):
    settings = {}
    if source == "command":
        put(tmp_path, {"key": env.pop("ANTHROPIC_API_KEY") + "\n"})
        settings = {"api_key_command": f"cat {tmp_path / 'key'}"}
    editor = await start({"notes.txt": f"key: {KEY}\n"}, **settings)
    editor.answer = "yes"
    api.script(Reply(read("notes.txt"), bash("cat notes.txt; env")), edit("notes.txt", "key:", "Key:"))
    outcome = await editor.run(f"My key is {KEY}")
    await editor.stop()
    assert outcome["status"] == "done"
    assert KEY not in api.everything()
    assert [path for path in home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []
