import json
import subprocess

import pytest

from tests.editors.neovim import BARE, PLUGIN, Neovim
from tests.rig import put


@pytest.fixture
def repository(root, env):
    """Writes the files into a new Git repository."""

    def repository(files):
        put(root, files)
        subprocess.run(["git", "init", "-q"], cwd=root, env=env, check=True)

    return repository


@pytest.fixture
def neovim(repository, root, home, env, cli):
    """Starts Neovim on the first of the files, set up as the docs say. Other keywords are settings."""
    started = []

    def neovim(files, *, plugin=True, visible=False, init="", **settings):
        repository(files)
        if plugin:
            assert cli("setup", "nvim").returncode == 0
        config = f"local settings = vim.json.decode([==[{json.dumps(settings)}]==])\n{PLUGIN if plugin else BARE}\n"
        put(home, {".config/nvim/init.lua": config + init})
        started.append(Neovim(list(files)[:1], root, env, visible=visible))
        return started[-1]

    yield neovim
    for editor in started:
        editor.close()
