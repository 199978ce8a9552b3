from tests.rig import REPOSITORY, put
from tests.rig.api import Reply, edit, read, write
from tests.rig.billing import dumps
from tests.rig.strict import extends

NESTED = {"web/AGENTS.md": "Web canary", "web/ui/CLAUDE.md": "Ui canary", "web/ui/a.js": "var a\n", "web/b.js": "b\n"}


async def test_instructions_follow_minis_prompt_in_a_fixed_order(start, api, root, home):
    put(home, {".claude/CLAUDE.md": "Own canary"})
    put(root, {**REPOSITORY, "AGENTS.md": "Top canary", "CLAUDE.md": "Second choice"})
    files = {
        "app/AGENTS.md": "App canary @style.md\r\n".encode("utf-16"),
        "app/style.md": b"Caf\xe9 canary",
        "app/CLAUDE.local.md": "Local canary",
        "app/.agents/skills/a/SKILL.md": "---\ndescription: Skill canary\n---\nBody",
    }
    await (await start(files, initialize={"root": root / "app"})).run()
    order = [api.system().index(f"{word} canary") for word in ("Own", "Top", "App", "Café", "Local", "Skill")]
    assert order == sorted(order)
    assert f"{root}/AGENTS.md\n\nTop canary" in api.system()
    assert "Second choice" not in api.everything() and "canary" not in dumps(api.requests[0]["messages"])


async def test_they_only_add_to_the_prompt(start, api, root):
    await (await start()).run()
    await (await start({"AGENTS.md": "Canary"})).run()
    assert api.system(1) == f"{api.system(0)}\n\n# Instructions from {root}/AGENTS.md\n\nCanary"


async def test_a_change_waits_for_a_new_conversation_and_the_user_is_told(start, api, root):
    editor = await start({"AGENTS.md": "Old canary"})
    editor.open("AGENTS.md", "New canary")
    editor.save("AGENTS.md")
    await editor.run()
    assert "Old canary" in api.system() and "New canary" not in api.system()
    assert "AGENTS.md" in editor.notices and "new" in editor.notices
    await editor.command("new")
    await editor.run()
    assert "New canary" in api.system() and "Old canary" not in api.system()


async def test_what_is_skipped_is_told_to_the_user_and_not_sent(start, api):
    files = {"AGENTS.md": "@.env", ".env": "KEY=hush", "web/AGENTS.md": "@gone.md", "web/a.js": ""}
    editor = await start(files)
    api.script(read("web/a.js"))
    await editor.run()
    assert "Skipped @.env" in editor.notices and "Skipped @gone.md" in editor.notices
    assert "hush" not in api.everything()


async def test_a_subfolders_file_is_appended_once_and_outside_the_results(start, api):
    editor = await start(NESTED)
    api.script(read("web/ui/a.js"), read("web/b.js"), read("web/ui/a.js"))
    await editor.run()
    assert "canary" not in dumps(api.requests[0])
    assert api.told(1).index("Web canary") < api.told(1).index("Ui canary")
    assert "canary" not in dumps(api.results())
    assert dumps(api.requests[-1]).count("canary") == 2
    assert all(map(extends, api.requests, api.requests[1:], strict=False))


async def test_it_comes_before_any_edit_there_is_applied(start, api, root):
    editor = await start(NESTED)
    changes = [edit("web/ui/a.js", "var", "let"), write("web/new.js", "new\n")]
    api.script(Reply(read("web/ui/a.js"), *changes))
    await editor.run()
    assert editor.edits == [] and "Ui canary" in api.told()
    api.script(Reply(*changes))
    await editor.run()
    assert (editor.text("web/ui/a.js"), editor.text("web/new.js")) == ("let a\n", "new\n")


async def test_they_survive_compaction_word_for_word(start, api):
    editor = await start({"AGENTS.md": "Top canary", **NESTED})
    api.script(read("web/b.js"), "Read.", "A summary.", read("web/b.js"))
    await editor.run()
    assert (await editor.command("compact"))["status"] == "done"
    await editor.run()
    assert "Top canary" in api.system() and "A summary." in dumps(api.requests[-1])
    assert [dumps(request).count("Web canary") for request in api.requests[-2:]] == [1, 1]
