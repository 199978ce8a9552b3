"""`mini-lsp setup`: makes an editor start mini."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from mini_lsp.base.errors import MiniError
from mini_lsp.text.decoding import decode

PLUGIN = Path(__file__).resolve().parent.parent / "nvim"
LOADER = """\
-- Written by `mini-lsp setup nvim`. Delete this file to remove the plugin.
local plugin = {plugin}
vim.g.mini_lsp_installed = {server}
if vim.uv.fs_stat(plugin) then
  vim.o.runtimepath = vim.o.runtimepath .. ',' .. vim.fn.escape(plugin, ',')
  dofile(plugin .. '/plugin/mini_lsp.lua')
else
  vim.api.nvim_create_user_command('Mini', function()
    vim.notify('mini-lsp has moved. Run `mini-lsp setup nvim` again.', vim.log.levels.WARN)
  end, {{ nargs = '*', range = true }})
end
"""

NAME = "mini-lsp"
PLAIN_TEXT = ["txt", "text", {"glob": "{README,LICENSE,COPYING,NOTICE,AUTHORS,CHANGELOG,TODO,VERSION}"}]
"""Not the glob `*`: Helix tries globs first, so that would take every file from its own language."""
RESTRICTED = {
    ("gjs", "typescript-language-server"): ["format", "diagnostics"],
    ("gts", "typescript-language-server"): ["format", "diagnostics"],
    ("pkgbuild", "bash-language-server"): ["diagnostics"],
}
"""Helix's own `except-features`, which `hx --health` does not show."""


def setup(editor: str) -> int:
    try:
        {"nvim": _neovim, "helix": _helix}[editor]()
    except OSError as error:
        raise MiniError(f"Cannot set up {editor}: {error}") from None
    return 0


def _neovim() -> None:
    nvim = _program("nvim")
    # Neovim knows its own folders, whatever NVIM_APPNAME and the platform make of them.
    query = "lua io.write(vim.fn.has('nvim-0.11'), vim.fn.stdpath('data'))"
    answer = _output(nvim, "--clean", "--headless", "-c", query, "-c", "quit")
    if not answer.startswith("1"):
        raise MiniError(f"The plugin needs Neovim 0.11 or later, and {nvim} is older.")
    # Plugin managers drop site/pack, but keep site itself. The loader points into the package, so they never differ.
    loader = Path(answer[1:]) / "site" / "plugin" / "mini_lsp.lua"
    plugin, server = (json.dumps(path, ensure_ascii=False) for path in (PLUGIN.as_posix(), _server()))
    _write(loader, LOADER.format(plugin=plugin, server=server))
    print(f"It loads the plugin in {PLUGIN}.\nStart Neovim and type :Mini, or :help mini-lsp.")


def _helix() -> None:
    hx = _program("hx", "helix")
    folder = os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or Path.home() / ".config"
    path = Path(folder) / "helix" / "languages.toml"
    try:
        config = tomlkit.parse(decode(path.read_bytes(), path).text if path.exists() else "")
    except TOMLKitError as error:
        raise MiniError(f"{path} is not valid TOML: {error}") from None
    names = _languages(hx, path)

    server = config.setdefault("language-server", tomlkit.table(is_super_table=True)).setdefault(NAME, {})
    if not shutil.which(server.get("command", "")):
        server.update(command=_server(), args=["serve"])
    languages = config.setdefault("language", tomlkit.aot())
    own = {language["name"]: language for language in languages}
    inherited = [name for name in names if "language-servers" not in own.get(name, {})]
    with ThreadPoolExecutor() as pool:
        defaults = dict(zip(inherited, pool.map(lambda name: _servers(hx, name), inherited), strict=True))
    for name in dict.fromkeys([*names, "text"]):
        if name not in own:
            unknown = {} if name in names else {"scope": "text.plain", "file-types": _array(PLAIN_TEXT)}
            languages.append({"name": name, **unknown})
        language = own.get(name, languages[-1])
        servers = language.setdefault("language-servers", _array(defaults.get(name, [])))
        if NAME not in (entry if isinstance(entry, str) else entry["name"] for entry in servers):
            servers.append(NAME)

    _write(path, tomlkit.dumps(config), backup=True)
    print(f"mini is beside the other servers of {len({*names, 'text'})} languages, plain text among them.")
    print("Start Helix, write a comment such as `# mini: add a docstring`, and press Space a on it.")


def _languages(hx: str, config: Path) -> list[str]:
    header, *rows = _output(hx, "--health", "languages").splitlines() or [""]
    names = [row.split()[0] for row in rows if row[:1].strip()]
    if not header.startswith("Language ") or "…" in "".join(names):
        raise MiniError(f"Helix did not list its languages, so {config} was left alone. It said: {header[:200]}")
    return names


def _servers(hx: str, language: str) -> list[Any]:
    """A language's present servers. They have to be written out, since a user's list replaces Helix's own."""
    section = _output(hx, "--health", language).partition("Configured debug adapter")[0]
    return [
        {"name": name, "except-features": RESTRICTED[language, name]} if (language, name) in RESTRICTED else name
        for name in re.findall(r"^ +[✓✘] (\S+): ", section, re.MULTILINE)
    ]


def _array(items: list[Any]) -> Any:
    """tomlkit would spread a list of tables over sections."""
    array = tomlkit.array()
    array.extend(items)
    return array


def _program(*names: str) -> str:
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise MiniError(f"`{names[0]}` is not on PATH. Install it, then run this again.")


def _server() -> str:
    """By its full path: an editor started from the desktop may not have the shell's PATH."""
    return shutil.which(NAME, path=sysconfig.get_path("scripts")) or _program(NAME)


def _output(*command: str) -> str:
    """Run away from any project's own configuration, and from the terminal, to whose width Helix cuts names."""
    try:
        done = subprocess.run(
            command,
            cwd=Path.home().anchor,
            env=os.environ | {"COLUMNS": "1000", "TERM": "xterm"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=30,
        )
    except subprocess.TimeoutExpired:
        raise MiniError(f"{command[0]} did not answer in 30 seconds.") from None
    return re.sub(r"\x1b\[[\d;]*m", "", decode(done.stdout, command[0]).text)


def _write(path: Path, text: str, *, backup: bool = False) -> None:
    if path.exists() and path.read_bytes() == text.encode():
        print(f"{path} is up to date.")
        return
    if backup and path.exists():
        print(f"Kept a copy in {shutil.copy2(path, f'{path}.before-mini')}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())  # in place, so that a link into the user's dotfiles stays one
    print(f"Wrote {path}.")
