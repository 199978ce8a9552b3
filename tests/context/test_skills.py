from tests.rig import put
from tests.rig.api import Call, read
from tests.rig.billing import dumps

SKILLS = {
    ".agents/skills/ship/SKILL.md": "---\nname: ship\ndescription: Cuts a release.\n---\nTag version $ARGUMENTS now.",
    ".claude/skills/wipe/SKILL.md": "---\ndescription: Wipes.\ndisable-model-invocation: true\n---\nDrop the tables.",
}


async def test_the_model_sees_descriptions_and_loads_a_body_once(start, api):
    editor = await start(SKILLS)
    api.script(Call("skill", {"name": "ship"}), Call("skill", {"name": "ship"}))
    await editor.run()
    assert "Cuts a release." in api.system() and "Tag version" not in dumps(api.requests[0])
    assert "Tag version" in api.told(1) and "Tag version" not in dumps(api.results())
    assert dumps(api.requests[-1]).count("Tag version") == 1


async def test_a_skill_for_the_user_alone_is_closed_to_the_model(start, api):
    editor = await start(SKILLS)
    api.script(Call("skill", {"name": "wipe"}))
    await editor.run()
    assert api.results()[0]["is_error"] and "ship" in api.result()
    assert "Wipes" not in api.everything() and "Drop the tables" not in api.everything()
    await editor.command("skill", {"name": "wipe"})
    assert "Drop the tables" in api.told()


async def test_the_user_runs_one_by_command_or_by_slash_each_time_with_its_arguments(start, api):
    editor = await start(SKILLS)
    assert [skill["name"] for skill in await editor.request("mini/skills")] == ["ship", "wipe"]
    await editor.command("skill", {"name": "ship", "prompt": "1.0"})
    assert "Tag version 1.0 now." in api.told()
    await editor.run("/ship 2.0")
    assert "Tag version 2.0 now." in api.told()
    await editor.run("/usr/bin/env is missing")
    assert "/usr/bin/env is missing" in api.told()


async def test_an_unknown_name_lists_the_skills_and_calls_no_model(start, api):
    editor = await start(SKILLS)
    outcome = await editor.command("skill", {"name": "shop"})
    assert outcome["status"] == "failed" and "ship" in outcome["text"]
    assert api.requests == []


async def test_a_loaded_skills_files_are_read_without_a_question_but_no_others(start, api, home):
    folder = home / ".agents/skills/pdf"
    put(folder, {"SKILL.md": "---\ndescription: PDFs\n---\nSee forms.md", "forms.md": "Form canary"})
    put(home, {"diary.md": "private"})
    (folder / "link.md").symlink_to(home / "diary.md")
    editor = await start()
    api.script(Call("skill", {"name": "pdf"}), read(folder / "forms.md"))
    await editor.run()
    assert str(folder) in api.told(1) and "Form canary" in api.result() and editor.questions == []
    api.script(read(folder / "link.md"))
    await editor.run()
    assert len(editor.questions) == 1 and "private" not in api.result()


async def test_an_active_skill_survives_compaction(start, api):
    editor = await start(SKILLS)
    api.script("Tagged.", "A summary.")
    await editor.run("/ship 1.0")
    await editor.command("compact")
    await editor.run()
    assert "A summary." in dumps(api.requests[-1]) and "Tag version 1.0 now." in dumps(api.requests[-1])


async def test_a_broken_skill_is_reported_and_without_skills_there_is_no_tool(start, api):
    editor = await start({".agents/skills/bad/SKILL.md": "---\nname: bad\n---\n"})
    await editor.run()
    assert "bad/SKILL.md: it has no `description`" in editor.notices
    assert "skill" not in [tool["name"] for tool in api.requests[0]["tools"]]


async def test_chat_never_sees_skills(start, api):
    await (await start(SKILLS)).command("chat", "Hello")
    assert "Cuts a release" not in api.everything()
