"""Quirks go by the client's name, and the typed messages keep all that real clients claim."""

import json
from pathlib import Path

import pytest
from lsprotocol import types

from mini_lsp.lsp.converter import create_converter
from mini_lsp.lsp.quirks import Quirks, quirks_of
from tests.rig.api import Reply, edit
from tests.rig.editor import PROFILES, until

HELIX = {"focuses_shown_documents": True, "keeps_deleted_buffers": True, "omits_files_with_no_language": True}
NEOVIM = {"keeps_mixed_endings": True, "omits_some_saves": True, "message_length": 60, "freezes_before_saves": True}


@pytest.mark.parametrize(
    ("name", "version", "extensions", "expected"),
    [
        ("Neovim", "0.12.2", {"confirm"}, Quirks(**NEOVIM)),
        ("Neovim", None, {"confirm"}, Quirks(**NEOVIM)),
        ("Neovim", "0.11.4", {"confirm"}, Quirks(**NEOVIM, prompts_unless_error=True)),
        ("helix", "25.07.1 (a05c151b)", set(), Quirks(**HELIX)),
        ("Visual Studio Code", "0.11.0", set(), Quirks()),
    ],
)
def test_quirks_go_by_name_version_and_extension(name, version, extensions, expected):
    assert quirks_of(types.ClientInfo(name, version), frozenset(extensions)) == expected


@pytest.mark.parametrize(("name", "version"), [("Neovim", 1), ("Kate", 0)])
async def test_only_neovim_is_taken_for_neovim(start, api, name, version):
    editor = await start({"f": "a\n"}, "nvim", (), initialize={"clientInfo": {"name": name}})
    editor.open("f")
    api.script(edit("f", "a", "b"))
    await editor.run()
    assert [sent["documentChanges"][0]["textDocument"]["version"] for sent in editor.edits] == [version]


async def test_neovim_gets_whole_lines_even_if_it_claims_document_changes(start, api):
    claims = {"workspace": {"workspaceEdit": {"documentChanges": True}}}
    editor = await start({"f": "x = 1\n"}, "nvim", (), initialize={"capabilities": claims})
    editor.open("f")
    api.script(edit("f", "1", "2"))
    await editor.run()
    assert [sent["newText"] for sent in editor.edits[0]["documentChanges"][0]["edits"]] == ["x = 2\n"]


@pytest.mark.parametrize(("name", "opens"), [("helix", False), ("Kate", True)])
async def test_only_helix_is_spared_an_answer_that_opens_while_the_user_types(start, api, name, opens):
    editor = await start({"f": "a\n"}, "helix", (), initialize={"clientInfo": {"name": name}})
    editor.open("f")
    api.script(Reply(editor.soon(lambda: editor.type("f", "b", 0)), "One.\nTwo."))
    await editor.run()
    await until(lambda: editor.notices)
    assert editor.notices == ("One. Two." if opens else 'See the code action "show the transcript": One. Two.')


@pytest.mark.parametrize("profile", PROFILES)
def test_no_capability_of_a_real_client_is_lost_in_parsing(profile):
    sent = json.loads((Path(__file__).parents[1] / "rig" / "capabilities" / f"{profile}.json").read_text())
    # lsprotocol does not know this proposal yet, and mini does not use it.
    sent["capabilities"]["textDocument"].get("diagnostic", {}).pop("markupMessageSupport", None)
    converter = create_converter()
    kept = json.loads(json.dumps(converter.unstructure(converter.structure(sent, types.InitializeParams))))
    assert {key: kept[key] for key in sent} == sent
