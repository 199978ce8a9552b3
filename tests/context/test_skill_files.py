import os
from pathlib import Path

import pytest

from mini_lsp.context.skills import Skill, discover
from tests.rig import REPOSITORY, put


@pytest.fixture(autouse=True)
def own_home(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home))


def skill(body="Body", front="description: Does it."):
    return f"---\n{front}\n---\n\n{body}\n"


def one(root, content):
    put(root, {".agents/skills/ship/SKILL.md": content})
    skills, problems = discover(root)
    return next(iter(skills.values()), None), problems


def test_skills_come_from_the_project_up_to_its_top_and_then_from_home(root, home):
    put(root, {**REPOSITORY, ".claude/skills/c/SKILL.md": skill("top"), ".agents/skills/README.md": "no skill"})
    put(root / "app", {".agents/skills/b/skill.md": skill("project")})
    put(home, {".claude/skills/b/SKILL.md": skill("home"), ".agents/skills/a/SKILL.md": skill("home")})
    skills, problems = discover(root / "app")
    assert [(name, each.body) for name, each in skills.items()] == [("a", "home"), ("b", "project"), ("c", "top")]
    assert problems == [
        f"Skipped {home}/.claude/skills/b/SKILL.md: the skill in {root}/app/.agents/skills/b has the same name."
    ]


def test_one_folder_linked_under_both_names_is_no_clash(root):
    (root / ".claude").symlink_to(".agents")
    assert one(root, skill()) == (Skill("ship", "Does it.", root / ".agents/skills/ship", "Body"), [])


def test_settings_choose_the_folders_and_the_names(root, home):
    put(root, {".agents/skills/usual/SKILL.md": skill(), "mine/a/SKILL.md": skill(), "mine/broken/SKILL.md": ""})
    put(home, {"more/b/SKILL.md": skill(), "more/c/SKILL.md": skill()})
    skills, problems = discover(root, ["mine", "~/more", "typo"], ["a", "b", "usual"])
    assert list(skills) == ["a", "b"]
    assert problems == [
        f"Skipped the skills in {root}/typo: No such file or directory.",
        "`skills.catalog` names `usual`, which was not found.",
    ]
    assert discover(root, []) == discover(root, None, []) == ({}, [])


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: Use when: the user ships #1", "Use when: the user ships #1"),
        ("description: Over\n    two: lines\nlicense: MIT", "Over two: lines"),
        ("description: >\n  Folded\n  text", "Folded text"),
        ("description:\n  On the next line", "On the next line"),
        ('description: "Quoted: \\"yes\\""', 'Quoted: "yes"'),
        ("description: no", "no"),
        ("description: Ships.\nargument-hint: [version] [notes]", "Ships."),
        ("description: Ships.\nwhen_to_use: On Fridays.\nmetadata:\n  description: other", "Ships. On Fridays."),
    ],
)
def test_front_matter_as_people_write_it(root, front, description):
    found, problems = one(root, skill(front=front))
    assert (found.description, problems) == (description, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_skill_saved_on_windows_loads(root, encoding):
    found, _ = one(root, skill("a\n---\nb", "name: café\ndescription: It’s").replace("\n", "\r\n").encode(encoding))
    assert (found.name, found.description, found.body) == ("café", "It’s", "a\n---\nb")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# No front matter", "front matter"),
        ("---\ndescription: never closed", "front matter"),
        (skill(front="name: ship"), "no `description`"),
        (skill(front='description: "unclosed'), "not valid YAML"),
        (skill(front="description: \x1b[32mgreen"), "not valid YAML"),
        pytest.param(skill(front="a: " + "[" * 1000), "not valid YAML", id="deep"),
        (skill(front="- a list"), "`key: value`"),
        (skill(front="description: [a, b]"), "`description` is not text"),
    ],
)
def test_a_broken_skill_is_skipped_with_its_cause_and_costs_no_other(root, content, cause):
    put(root, {".agents/skills/zip/SKILL.md": skill()})
    found, [problem] = one(root, content)
    assert found.name == "zip"
    assert "ship/SKILL.md" in problem and cause in problem and "\n" not in problem


def test_a_bad_name_and_a_long_description_load_with_a_remark(root):
    found, problems = one(root, skill(front=f"name: Ship it!\ndescription: {'x' * 2000}"))
    assert (found.name, len(found.description), len(problems)) == ("ship", 1024, 2)


def test_a_skill_can_be_for_the_user_alone(root):
    found, _ = one(root, skill(front="description: Deploys.\ndisable-model-invocation: True"))
    assert not found.offered


def test_a_projects_links_reach_no_secret_and_nothing_outside(root, home):
    put(home, {"private/SKILL.md": skill()})
    put(root, {".env": skill(), "inside.md": skill()})
    skills = root / ".agents/skills"
    for name in ("file", "secret", "fifo"):
        (skills / name).mkdir(parents=True)
    (skills / "file/SKILL.md").symlink_to(home / "private/SKILL.md")
    (skills / "secret/SKILL.md").symlink_to(root / ".env")
    os.mkfifo(skills / "fifo/SKILL.md")
    (skills / "folder").symlink_to(home / "private")
    (skills / "out-and-back").symlink_to(home)  # would make the whole home folder the skill's own files
    (home / "SKILL.md").symlink_to(root / "inside.md")
    found, problems = discover(root)
    assert (found, len(problems)) == ({}, 5)


def test_the_users_own_skills_may_be_links(root, home):
    put(home, {"dotfiles/ship/SKILL.md": skill()})
    (home / ".claude").mkdir()
    (home / ".claude/skills").symlink_to(home / "dotfiles")
    assert discover(root)[0]["ship"].folder == home / "dotfiles/ship"


@pytest.mark.parametrize(
    ("body", "arguments", "filled"),
    [
        ("Fix $ARGUMENTS.", "it's 'a' $0 \\1", "Fix it's 'a' $0 \\1."),
        ("Fix $ARGUMENTS.", "", "Fix ."),
        ("$1 from $ARGUMENTS[0]", 'C:\\a "two words"', "two words from C:\\a"),
        ("Fix $issue on $branch", "12", "Fix 12 on "),
        ("Only $0", "a b", "Only a\n\nArguments: a b"),
        ("No place; $5 for $HOME", "a", "No place; $5 for $HOME\n\nArguments: a"),
        ("Run ${CLAUDE_SKILL_DIR}/go, !`date`", "", "Run /skills/ship/go, !`date`"),
    ],
)
def test_arguments_go_where_the_body_has_a_place_and_else_after_it(body, arguments, filled):
    block = Skill("ship", "", Path("/skills/ship"), body, parameters=("issue", "branch")).block(arguments)
    assert block == f"# Skill ship\n\nIts own files are in /skills/ship\n\n{filled}"
