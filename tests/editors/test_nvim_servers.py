"""The plugin relays a real language server: ty, asked for diagnostics or sending them by itself."""

import pytest

from tests.rig import needs
from tests.rig.api import Call, Reply, edit

pytestmark = needs("nvim")

TY = """
vim.lsp.config('ty', { cmd = { 'ty', 'server' }, filetypes = { 'python' }, root_markers = { '.git' },
  before_init = function(params)
    params.capabilities.general.positionEncodings = { 'utf-16' } -- not the one that mini takes
    if %s then params.capabilities.textDocument.diagnostic = nil end
  end })
vim.lsp.enable('ty')
"""
FILES = {
    "main.py": 'from shapes import area\n\nprint("🙂é", area(2))\n',
    "shapes.py": "def area(side: int) -> int:\n    return side * side\n\n\nprint(was_wrong_before)\n",
    "notes.txt": "one\n",
}


@pytest.mark.parametrize("pushed", ["true", "false"], ids=["pushed", "pulled"])
def test_an_edit_s_result_has_only_the_errors_that_it_brought(neovim, api, pushed):
    nvim = neovim(FILES, init=TY % pushed)
    nvim.until("#vim.lsp.get_clients({ name = 'ty' }) == 1")
    api.script(Call("diagnostics", {"path": "shapes.py"}), edit("shapes.py", "side * side", "side * sied"))
    api.script(edit("notes.txt", "one", "1"), Call("diagnostics", {}))
    nvim.run()
    assert "shapes.py:5: error" in api.result(0)
    after_edit = api.result(1) + api.told(2) + api.told(3)
    assert "shapes.py:2: error" in after_edit
    assert "was_wrong_before" not in after_edit
    assert "sied" in api.result(3)
    assert nvim.get("vim.fn.expand('%')") == "main.py"


def test_definition_references_and_symbols(neovim, api):
    nvim = neovim(FILES, init=TY % "false")
    here = {"path": "main.py", "line": 3, "name": "area"}
    api.script(Call("definition", here), Call("references", here), Call("symbols", {"path": "shapes.py"}))
    api.script(Call("symbols", {"query": "are"}), Call("symbols", {"path": "notes.txt"}))
    nvim.run()
    assert "shapes.py:1" in api.result(0)
    assert all(place in api.result(1) for place in ("main.py:1", "main.py:3", "shapes.py:1"))
    assert all(word in api.result(index) for word in ("area", "function") for index in (2, 3))
    assert api.results()[4]["is_error"]


def test_a_rename_across_thirty_files_is_one_call_and_can_be_reverted(neovim, api, root):
    users = {f"user{number}.py": FILES["main.py"] for number in range(30)}
    nvim = neovim(FILES | users, init=TY % "false")
    api.script(Reply(Call("rename", {"path": "main.py", "line": 3, "name": "area", "new_name": "size"})))
    nvim.run()
    assert {(root / name).read_text() for name in users} == {FILES["main.py"].replace("area", "size")}
    nvim.command("Mini revert")
    for name in users:
        nvim.has(name, FILES["main.py"].splitlines())


def test_fix_this_is_offered_on_another_server_s_diagnostic(neovim, api):
    nvim = neovim({"a.py": "print(undefined_name)\n"}, init=TY % "false")
    nvim.until("#vim.diagnostic.get(0) > 0 and #vim.lsp.get_clients({ bufnr = 0 }) == 2")
    message = nvim.get("vim.diagnostic.get(0)[1].message")
    nvim.lua("vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title == 'mini: fix this' end })")
    assert nvim.finish() == "done"
    assert message in api.told()
