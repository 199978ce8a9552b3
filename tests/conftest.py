import subprocess

import pytest

from tests.rig import SERVER, environment, put
from tests.rig.api import FakeApi
from tests.rig.direct import open_session  # noqa: F401
from tests.rig.editor import Editor


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(mark.args == ("vscode",) for mark in item.iter_markers("xdist_group")):
            item.add_marker("browser")


@pytest.fixture
def api():
    """The fake API. A test fails if any of its requests was invalid."""
    api = FakeApi()
    yield api
    api.close()
    assert api.refused == []


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path.resolve() / "home"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path.resolve() / "project"


@pytest.fixture
def env(home, api):
    return environment(home, api)


@pytest.fixture
async def start(root, env):
    """Writes the files, and starts the real server under an `Editor`. Other keywords are settings."""
    editors = []

    async def start(files=None, profile="vscode", extensions=("save", "events", "ask"), initialize=None, **settings):
        put(root, files or {})
        initialize = dict(initialize or {})
        editors.append(Editor(initialize.pop("root", root), profile, extensions))
        return await editors[-1].start(env, settings, **initialize)

    yield start
    for editor in editors:
        await editor.stop()


@pytest.fixture
def cli(root, env):
    """Runs `mini-lsp` in the project, with no terminal."""

    def cli(*arguments):
        command = [SERVER, *arguments]
        return subprocess.run(command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    return cli
