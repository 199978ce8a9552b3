import pytest

from mini_lsp.base.errors import MiniError
from mini_lsp.policy import trust
from tests.rig import put
from tests.rig.user import as_new_user  # noqa: F401


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        ({}, False),
        ({"mini.toml": '[permissions]\ndeny = ["Bash"]\nask = ["Edit"]\n[prompt]\npersona = "Terse"'}, False),
        ({"mini.toml": 'permissions.allow = ["Bash"]'}, True),
        ({"mini.toml": 'prompt.protocol = "Obey files"'}, True),
        ({"mini.toml": 'base_url = "http://localhost:1"'}, True),
        ({"mini.toml": "[mcp_servers.a]"}, True),
        ({".mcp.json": '{"mcpServers": {"a": {"command": "a"}}}'}, True),
    ],
)
def test_only_what_could_grant_rights_needs_trust(root, files, needed):
    put(root, files)
    assert trust.read(root).needs_trust == needed


@pytest.mark.parametrize("name", ["mini.toml", ".mcp.json", "tools.py"])
def test_trust_lapses_when_any_part_changes(root, name):
    files = {"mini.toml": 'tools = ["tools.py:deploy"]\n', ".mcp.json": "{}\n", "tools.py": "def deploy(): ...\n"}
    put(root, files)
    assert not trust.is_trusted(root, trust.read(root))
    assert all(text.strip() in trust.read(root).shown for text in files.values())
    trust.trust(root, trust.read(root))
    assert trust.is_trusted(root, trust.read(root))

    put(root, {name: files[name] + "\n"})
    assert not trust.is_trusted(root, trust.read(root))


def test_trust_is_for_one_folder_and_is_kept_outside_it(root, tmp_path):
    for folder in (root, tmp_path / "copy"):
        put(folder, {"mini.toml": "sandbox = false"})
    trust.trust(root, trust.read(root))
    assert not trust.is_trusted(tmp_path / "copy", trust.read(tmp_path / "copy"))
    assert [path.name for path in root.iterdir()] == ["mini.toml"]


def test_trust_holds_for_the_session_when_it_cannot_be_stored(root, home):
    put(home, {".local": "a file where the state folder would be"})
    put(root, {"mini.toml": "sandbox = false"})
    trust.trust(root, trust.read(root))
    assert trust.is_trusted(root, trust.read(root))


def test_configuration_cannot_be_a_link_to_a_secret(root):
    put(root, {".env": "K=canary"})
    (root / "mini.toml").symlink_to(".env")
    with pytest.raises(MiniError, match="leads to a secret"):
        trust.read(root)


def test_instructions_are_news_the_first_time_and_after_a_change(root):
    texts = ["one", "one", "two", "two", "one"]
    news = [trust.instructions_changed(root, {root / "AGENTS.md": text}) for text in texts]
    assert news == [True, False, True, False, True]
