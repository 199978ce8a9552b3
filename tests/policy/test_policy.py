"""Verdicts on calls to every tool but bash."""

import pytest

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Folders
from mini_lsp.policy.effects import Effects, Verdict
from mini_lsp.policy.grants import Grants
from mini_lsp.policy.rulebook import Rulebook
from tests.rig import put
from tests.rig.user import as_new_user, policy_for, verdict_on  # noqa: F401

MODES = ("plan", "ask", "edit", "auto")


def reading(policy, path, mode="edit"):
    return verdict_on(policy, "read", Effects(reads=(path,)), mode)


def writing(policy, path, mode="edit"):
    return verdict_on(policy, "write", Effects(writes=(path,)), mode)


def moving(policy, source, target):
    return verdict_on(policy, "move", Effects(reads=(source,), writes=(source, target)), "edit")


@pytest.mark.parametrize(
    ("tool", "fields", "name", "kinds"),
    [
        ("read", "reads", "a.py", "allow allow allow allow"),
        ("read", "reads", ".env", "ask ask ask ask"),
        ("read", "reads", "../a.py", "ask ask ask ask"),
        ("edit", "writes", "a.py", "deny ask allow allow"),
        ("edit", "writes", ".env", "deny ask ask ask"),
        ("edit", "writes", ".git/config", "deny ask ask ask"),
        ("edit", "writes", "../a.py", "deny deny deny deny"),
        ("delete", "writes", "a.py", "deny ask allow allow"),
        ("delete", "writes deletes", "a.py", "deny ask ask ask"),
        ("task", "", "", "allow allow allow allow"),
    ],
)
def test_modes(root, tool, fields, name, kinds):
    effects = Effects(**dict.fromkeys(fields.split(), (root / name,)))
    assert [verdict_on(policy_for(root), tool, effects, mode).kind for mode in MODES] == kinds.split()


def test_someone_elses_tool_asks_until_it_is_allowed(root):
    policy, effects = policy_for(root), Effects(opaque=True)
    assert [verdict_on(policy, "mcp__db__query", effects, mode).kind for mode in MODES] == ["deny", "ask", "ask", "ask"]
    Grants(root).remember(verdict_on(policy, "mcp__db__query", effects, "edit").always)
    policy = policy_for(root)
    assert [verdict_on(policy, tool, effects, "edit").kind for tool in ("mcp__db__query", "mcp__db__drop")] == [
        "allow",
        "ask",
    ]


def test_deny_beats_ask_beats_allow(root):
    policy = policy_for(root, allow=["Edit(/a/b/c)", "Edit(/a/d)"], ask=["Edit(a/**)"], deny=["Edit(b/**)"])
    assert writing(policy, root / "a/b/c").kind == "deny"
    assert writing(policy, root / "a/d") == Verdict("ask", "Change this? Your rule Edit(a/**) asks.", "a/d")


def test_a_read_rule_denies_edits_moves_and_links_too(root):
    put(root, {"config/prod.yml": ""})
    (root / "link").symlink_to("config/prod.yml")
    policy = policy_for(root, deny=["Read(config/prod.yml)"])
    assert reading(policy, root / "link").kind == "deny"
    assert writing(policy, root / "config/prod.yml").kind == "deny"
    assert moving(policy, root / "config", root / "other").kind == "deny"
    assert policy.denies_read(root / "link") and not policy.may_read(root / "link")


def test_a_bare_deny_rule_hides_its_tool_and_stops_its_kind(root):
    policy = policy_for(root, deny=["Edit", "mcp__db", "Bash(rm *)"])
    assert [policy.hides(tool) for tool in ("edit", "mcp__db__query", "bash", "read")] == [True, True, False, False]
    assert writing(policy, root / "a").kind == "deny"


def test_no_allow_rule_lifts_protection_and_no_broad_one_leaves_the_project(root):
    policy = policy_for(root, allow=["Edit", "Edit(**)", "Edit(mini.toml)"])
    assert writing(policy, root / "a", "ask").kind == "allow"
    assert writing(policy, root / "../a").kind == "deny"
    assert (writing(policy, root / "mini.toml").kind, writing(policy, root / "mini.toml").always) == ("ask", ())


def test_what_the_settings_load_is_protected(root):
    policy = policy_for(root, tools=[f"{root}/ops/tools.py:deploy"], skills={"dirs": ["recipes"]})
    names = ("ops/tools.py", "recipes/a/run.sh", "ops/other.py")
    assert [writing(policy, root / name).kind for name in names] == ["ask", "ask", "allow"]


@pytest.mark.parametrize(
    ("rule", "opens"),
    [
        *((rule, False) for rule in ["Read", "Read(**)", "Read(api/**)", "Read(/api)", "Read(api)"]),
        *((rule, True) for rule in ["Read(.env)", "Read(/api/.env)", "Read(.env*)"]),
    ],
)
def test_only_a_rule_that_names_a_secret_opens_it(root, rule, opens):
    put(root, {"api/.env": ""})
    assert policy_for(root, allow=[rule]).may_read(root / "api/.env") == opens


def test_the_target_of_a_link_with_a_secret_name_is_secret(root):
    put(root, {"config/dev": "K=1"})
    (root / ".env").symlink_to("config/dev")
    assert not policy_for(root).may_read(root / "config/dev")


def test_moving_a_secret_says_what_is_at_stake(root):
    verdict = moving(policy_for(root), root / ".env", root / "notes.txt")
    assert (verdict.kind, verdict.detail, verdict.always) == ("ask", ".env", ())
    assert "read it under its new name" in verdict.text


def test_a_yes_to_a_folder_outside_opens_it_for_the_session_but_not_its_secrets(root, tmp_path):
    put(tmp_path, {"lib/a.py": "", "lib/.env": ""})
    rulebook = Rulebook(root, Folders())
    rulebook.grants.allow_until_exit(reading(policy_for(root), tmp_path / "lib").until_exit)
    policy = policy_for(root, rulebook=rulebook)
    assert [policy.may_read(tmp_path / name) for name in ("lib/a.py", "lib/.env", "other")] == [True, False, False]
    assert not policy_for(root).may_read(tmp_path / "lib/a.py")


def test_a_link_out_of_the_project_gets_nothing_from_the_projects_rules(root, tmp_path):
    put(tmp_path, {"sibling/a": ""})
    (root / "v").symlink_to(tmp_path / "sibling")
    policy = policy_for(root, allow=["Read(v/**)", "Edit(v/**)"])
    assert reading(policy, root / "v/a").detail.startswith(str(tmp_path / "sibling/a"))
    assert writing(policy, root / "v/new").kind == "deny"
    assert writing(policy, root / "v/../new").kind == "deny"


def test_an_active_skills_files_can_be_read(root, home):
    folder = home / ".agents/skills/pdf"
    policy = policy_for(root, active_skills=[folder, home])
    assert [policy.may_read(folder / name) for name in ("forms.md", ".env", "../other/a.md")] == [True, False, False]


def test_remembered_answers_outlive_the_server_and_can_be_removed(root):
    first, second = Grants(root), Rulebook(root, Folders())
    first.remember(writing(policy_for(root), root / "a", "ask").always)
    assert second.grants.remembered() == ["Edit(/a)"]
    assert writing(policy_for(root, rulebook=second), root / "a", "ask").kind == "allow"
    assert list(root.iterdir()) == []

    first.forget("Edit(/a)")
    assert writing(policy_for(root, rulebook=second), root / "a", "ask").kind == "ask"
    with pytest.raises(MiniError, match="not a remembered rule"):
        second.grants.forget("Edit(/a)")


def test_always_holds_for_the_session_when_it_cannot_be_stored(root, home):
    put(home, {".local": "a file where the state folder would be"})
    rulebook = Rulebook(root, Folders())
    rulebook.grants.remember(["Edit(/a)"])
    assert writing(policy_for(root, rulebook=rulebook), root / "a", "ask").kind == "allow"


def test_a_path_that_no_file_can_have_is_refused(root):
    assert reading(policy_for(root), root / "a\0b").kind == "deny"
