"""The main job on pytest-lsp's own fixtures and client profiles, with nothing of tests/rig's editor."""

import os
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.workspace import TextDocument
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities, make_test_lsp_client

from tests.rig.api import bash, edit, read

BROKEN = "def add(a, b):\n    return a - b  # mini: fix the sign\n"
CLIENTS = {"visual-studio-code": "Visual Studio Code", "neovim": "Neovim", "emacs": "Eglot"}

pytestmark = pytest.mark.filterwarnings("error::pytest_lsp.LspSpecificationWarning")


def make_client() -> LanguageClient:
    """pytest-lsp's client keeps no buffers and answers no question."""
    client = make_test_lsp_client()
    client.buffers, client.questions = {}, []

    @client.feature(types.WORKSPACE_APPLY_EDIT)
    def apply_edit(params: types.ApplyWorkspaceEditParams):
        edits = dict(params.edit.changes or {})
        edits |= {change.text_document.uri: change.edits for change in params.edit.document_changes or ()}
        for uri in edits:
            changes = [types.TextDocumentContentChangePartial(each.range, each.new_text) for each in edits[uri]]
            change_buffer(client, uri, list(reversed(changes)))
        return types.ApplyWorkspaceEditResult(applied=True)

    @client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
    def deny(params: types.ShowMessageRequestParams):
        client.questions.append(params.message)
        return params.actions[-1]

    return client


def change_buffer(client, uri, changes):
    buffer = client.buffers[uri]
    for change in changes:
        buffer.apply_change(change)
    buffer.version += 1
    document = types.VersionedTextDocumentIdentifier(uri=uri, version=buffer.version)
    client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))


@pytest.fixture(autouse=True)
def environment(env, monkeypatch):
    """The server inherits it. A `ClientServerConfig` is made before the fake API has a port."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "XDG_", "MINI_")):
            monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest_lsp.fixture(
    params=list(CLIENTS),
    config=ClientServerConfig(server_command=[sys.executable, "-m", "mini_lsp"], client_factory=make_client),
)
async def client(request, lsp_client: LanguageClient, root):
    await lsp_client.initialize_session(
        types.InitializeParams(
            capabilities=client_capabilities(request.param),
            client_info=types.ClientInfo(name=CLIENTS[request.param]),
            root_uri=root.as_uri(),
        )
    )
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
async def uri(client, root):
    """Of calc.py, which is open."""
    path = root / "calc.py"
    path.write_text(BROKEN)
    client.buffers[path.as_uri()] = TextDocument(path.as_uri(), BROKEN, version=1)
    document = types.TextDocumentItem(uri=path.as_uri(), language_id="python", version=1, text=BROKEN)
    client.text_document_did_open(types.DidOpenTextDocumentParams(document))
    return path.as_uri()


async def execute(client, command, *arguments):
    return await client.workspace_execute_command_async(types.ExecuteCommandParams(command, list(arguments)))


async def test_a_task_reads_and_edits_the_unsaved_buffer_and_a_revert_keeps_the_typing(client, uri, api, root):
    top = types.Range(types.Position(0, 0), types.Position(0, 0))
    change_buffer(client, uri, [types.TextDocumentContentChangePartial(top, "# unsaved\n")])
    api.script(read("calc.py"), edit("calc.py", "a - b", "a + b"), "Fixed.")

    outcome = await execute(client, "mini.run", "Fix add")

    assert (outcome["status"], outcome["text"], outcome["changed"]) == ("done", "Fixed.", ["calc.py"])
    assert "# unsaved" in str(api.requests[1]["messages"][-1])
    assert client.buffers[uri].source == "# unsaved\n" + BROKEN.replace("a - b", "a + b")
    assert (root / "calc.py").read_text() == BROKEN

    assert (await execute(client, "mini.revert"))["reverted"] == ["calc.py"]
    assert client.buffers[uri].source == "# unsaved\n" + BROKEN


async def test_a_comments_lens_runs_it_and_the_task_removes_it(client, uri, api):
    api.script(edit("calc.py", "a - b", "a + b"), "Fixed.")
    (lens,) = await client.text_document_code_lens_async(types.CodeLensParams(types.TextDocumentIdentifier(uri)))
    assert (lens.command.title, lens.range.start.line) == ("mini: fix the sign", 1)

    await execute(client, lens.command.command, *lens.command.arguments)
    while not any("Fixed." in shown.message for shown in client.messages):
        await client.wait_for_notification(types.WINDOW_SHOW_MESSAGE)

    assert client.buffers[uri].source == "def add(a, b):\n    return a + b\n"


async def test_a_command_that_the_user_denies_does_not_run(client, api, root):
    api.script(bash("touch made"), "I may not.")

    outcome = await execute(client, "mini.run", {"prompt": "Make a file", "mode": "ask"})

    assert [question.splitlines()[-1] for question in client.questions] == ["touch made"]
    assert (outcome["text"], list(root.iterdir())) == ("I may not.", [])
