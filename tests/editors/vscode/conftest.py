import contextlib

import pytest
from playwright.sync_api import expect

from tests.editors.vscode import host
from tests.editors.vscode.window import Window
from tests.rig import put


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    return host.install(tmp_path_factory.mktemp("vscode"))


@pytest.fixture(scope="module")
def browser():
    with host.chromium() as browser:
        yield browser


@pytest.fixture
def vscode(extensions, browser, root, env, tmp_path):
    """Writes the files and opens a window. It leaves a picture of its last moment in the test's folder."""
    with contextlib.ExitStack() as stack:

        def vscode(files, settings=(), query=f"folder={root}"):
            put(root, files)
            address = stack.enter_context(host.code_server(extensions, env, dict(settings)))
            screen = browser.new_context(viewport={"width": 1200, "height": 800}, reduced_motion="reduce")
            page = stack.enter_context(screen).new_page()
            stack.callback(page.screenshot, path=tmp_path / "window.png")
            page.goto(f"{address}?{query}")
            window = Window(page)
            expect(window.status).to_be_visible()
            return window

        yield vscode
