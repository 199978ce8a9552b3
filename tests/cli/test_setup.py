"""`mini-lsp setup`, judged by the editors themselves."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.rig import SERVER, needs, put

LANGUAGES = ".config/helix/languages.toml"
OWN = """\
# My languages
[[language]]
name = "python"
language-servers = ["pyright", { name = "ruff", only-features = ["format"] }]  # in this order

[language-server.pyright]
command = "my-pyright"

[[language]]
name = "rust"
auto-format = false
[language.auto-pairs]
'(' = ')'

[[language]]
name = "mine"
scope = "source.mine"
file-types = ["mine"]
"""


def output(env, *command):
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def servers(env, language):
    report = re.sub(r"\x1b\[[\d;]*m", "", output(env, "hx", "--health", language))
    return re.findall(r"[✓✘] (\S+): ", report.partition("debug adapter")[0])


@needs("hx")
def test_helix_gets_mini_beside_each_language_s_servers_and_keeps_the_rest(cli, home, env):
    put(home, {"dotfiles/languages.toml": OWN, ".config/helix/config.toml": ""})
    (home / LANGUAGES).symlink_to(home / "dotfiles/languages.toml")
    before = {name: servers(env, name) for name in ("python", "rust", "go", "markdown", "gts", "diff", "mine")}
    assert before["go"]

    assert cli("setup", "helix").returncode == 0
    assert {name: servers(env, name) for name in before} == {name: [*had, "mini-lsp"] for name, had in before.items()}
    assert servers(env, "text") == ["mini-lsp"]
    text = (home / "dotfiles/languages.toml").read_text()
    assert [line for line in OWN.splitlines() if line not in text.replace(', "mini-lsp"]', "]")] == []
    config = tomllib.loads(text)
    assert config["language-server"]["mini-lsp"]["command"] == SERVER
    languages = {language["name"]: language for language in config["language"]}
    assert languages["rust"]["auto-pairs"] == {"(": ")"}
    assert languages["gts"]["language-servers"][0]["except-features"] == ["format", "diagnostics"]
    assert (home / f"{LANGUAGES}.before-mini").read_text() == OWN

    assert "up to date" in cli("setup", "helix").stdout
    assert (home / LANGUAGES).read_text() == text


@needs("hx")
def test_helix_languages_written_inline_stay_valid(cli, home, env):
    put(
        home,
        {LANGUAGES: 'language = [{ name = "go", auto-format = false }]\nlanguage-server = { x = { command = "x" } }'},
    )
    assert cli("setup", "helix").returncode == 0
    assert [servers(env, name)[-1] for name in ("go", "rust", "text")] == ["mini-lsp"] * 3


@needs("hx")
@pytest.mark.parametrize(
    ("text", "cause"), [("[[language", "not valid TOML"), ('[[language]]\nname = "x"\nodd = 1', "`odd`")]
)
def test_a_broken_helix_configuration_is_left_alone(cli, home, text, cause):
    put(home, {LANGUAGES: text})
    done = cli("setup", "helix")
    assert done.returncode != 0
    assert cause in done.stderr
    assert (home / LANGUAGES).read_text() == text


@needs("nvim")
def test_neovim_has_the_plugin_at_its_next_start(cli, env):
    env["NVIM_APPNAME"] = "other"
    assert "Wrote" in cli("setup", "nvim").stdout
    assert "up to date" in cli("setup", "nvim").stdout
    probe = "lua io.write(vim.fn.exists(':Mini'), require('mini_lsp.connection').command_line()[1])"
    without_packages = ["--cmd", "set packpath="]  # as under lazy.nvim
    assert output(env, "nvim", "--headless", *without_packages, "-c", probe, "-c", "quit") == f"2{SERVER}"


@pytest.mark.parametrize(("editor", "program"), [("nvim", "nvim"), ("helix", "hx")])
def test_a_missing_editor_is_named(cli, env, editor, program):
    env["PATH"] = str(Path(SERVER).parent)
    done = cli("setup", editor)
    assert done.returncode != 0
    assert f"`{program}` is not on PATH" in done.stderr
