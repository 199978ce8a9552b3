from pathlib import Path

import pytest

from mini_lsp.base.errors import MiniError
from mini_lsp.settings import Layers, parse


def test_later_layers_win_permissions_add_up_and_origins_are_kept():
    layers = Layers().add("user", {"model": "a", "permissions": {"allow": ["Read"]}, "prompt": {"persona": "p"}})
    layers = layers.add(
        "flags", {"model": "b", "permissions.allow": ["Bash"], "prompt": {"protocol": "q"}, "skills": []}
    )

    settings = layers.settings
    assert (settings.model, settings.permissions.allow) == ("b", ["Read", "Bash"])
    assert (settings.prompt.persona, settings.prompt.protocol) == ("p", "q")
    assert (layers.origins["model"], layers.origins["prompt.persona"]) == ("flags", "user")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"efort": "low"}, "`efort` is not a setting; the nearest is `effort`"),
        ({"permissions": {"alow": []}}, "the nearest is `permissions.allow`"),
        ({"persona": "x"}, "the nearest is `prompt.persona`"),
        ({"mode": "Plan"}, "the nearest is `plan`"),
        ({"max_tokens": -1}, "`max_tokens` cannot be -1"),
        ({"permissions": "all"}, "`permissions` cannot be 'all'"),
        ({"mcp_servers": {"a": {"comand": "x"}}}, "the nearest is `command`"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_its_file_and_the_nearest_valid_one(values, message):
    with pytest.raises(MiniError) as error:
        Layers().add("mini.toml", values)
    assert str(error.value).startswith("mini.toml: ")
    assert message in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_file_loads_however_it_was_saved(encoding):
    assert parse('[prompt]\r\npersona = "café"\r\n'.encode(encoding), Path("f")) == {"prompt": {"persona": "café"}}


def test_only_a_projects_own_settings_name_python_files_in_the_project():
    assert Layers().add("mini.toml", {"tools": ["t.py:f"]}, folder=Path("/project")).settings.tools == [
        "/project/t.py:f"
    ]
    assert Layers().add("flags", {"tools": ["t.py:f"]}).settings.tools[0].endswith("mini-lsp/t.py:f")
