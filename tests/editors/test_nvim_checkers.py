"""Real pyright and typescript-language-server, in real Neovim."""

from pathlib import Path

import pytest

from tests.editors.breakage import FILES, UNDEFINED, errors_told, load, seven_edits, seven_errors, warm_up
from tests.rig import needs
from tests.rig.api import Call, bash, edit, write

BIN = Path(__file__).parent / "servers/node_modules/.bin"
pytestmark = needs("nvim", "node", str(BIN / "pyright-langserver"))

SERVER = """
vim.lsp.config('checker', { cmd = { '%s', '--stdio' }, filetypes = { '%s' }, root_markers = { '.git' },
  init_options = { disableAutomaticTypingAcquisition = true },
  before_init = function(params) if %s then params.capabilities.textDocument.diagnostic = nil end end })
vim.lsp.enable('checker')
"""
PROGRAMS = {"py": (BIN / "pyright-langserver", "python"), "ts": (BIN / "typescript-language-server", "typescript")}
both = pytest.mark.parametrize("kind", ["py", "ts"])


@pytest.fixture
def checked(neovim):
    """Only notes.txt is open, so the checker starts with mini's first request."""

    def checked(kind, more=(), *, pushed=False):
        return neovim(FILES[kind] | dict(more), init=SERVER % (*PROGRAMS[kind], str(pushed).lower()), mode="auto")

    return checked


@pytest.mark.parametrize(("kind", "pushed"), [("py", False), ("py", True), ("ts", False)])
def test_under_load_each_error_reaches_the_model_once_and_no_old_one(checked, api, kind, pushed):
    nvim = checked(kind, pushed=pushed)
    api.script(warm_up(kind), *seven_edits(kind))
    with load():
        nvim.run()
    assert errors_told(api, skip=1) == seven_errors(kind)


@both
def test_diagnostics_an_outline_and_a_command_that_breaks_a_caller(checked, api, kind):
    shapes = {
        "py": "class C{0}:\n    def m{0}(self, side: int):\n        area = side\n        return area\n" + "\n" * 4,
        "ts": "export class C{0} {{\n  m{0}(side: number) {{\n    const unused = side;\n  }}\n}}\n" + "\n" * 3,
    }
    numbers = range(100, 0, -1)
    nvim = checked(kind, {f"long.{kind}": "".join(map(shapes[kind].format, numbers))})
    api.script(*(Call("diagnostics", {"path": f"{name}.{kind}"}) for name in ("shop", "long")))
    api.script(Call("symbols", {"path": f"long.{kind}"}), bash(f"sed -i s/total/gross/ price.{kind}"))
    nvim.run()
    assert api.result(0) == f"shop.{kind}:4: error: {UNDEFINED[kind].format('was_wrong')}"
    assert api.result(1) == f"No errors or warnings in long.{kind}."
    rows = [f"{8 * at + 1}: class C{n}\n{8 * at + 2}:   method m{n}" for at, n in enumerate(numbers)]
    assert api.result(2) == "\n".join(rows)
    gone = {"py": '"total" is unknown import symbol', "ts": "Module '\"./price\"' has no exported member 'total'."}
    assert errors_told(api, skip=1) == [f"shop.{kind}:1: error: {gone[kind]}"]


@both
def test_a_rename_from_a_use_renames_the_definition_and_lists_what_is_left(checked, api, root, kind):
    outside = f"scripts/old.{kind}"
    nvim = checked(
        kind, {outside: 'run("total")\n', "README.md": "Call total(), not subtotal().\n", ".env": "total=1\n"}
    )
    api.script(Call("rename", {"path": f"shop.{kind}", "line": 3, "name": "total", "new_name": "gross"}))
    nvim.run()
    for name in (f"price.{kind}", f"shop.{kind}"):
        assert (root / name).read_text() == FILES[kind][name].replace("total", "gross")
    left = ["total still stands in:", "README.md:1: Call total(), not subtotal().", f'{outside}:1: run("total")']
    assert api.result().splitlines()[1:4] == left
    assert errors_told(api) == []


def test_an_edit_that_keeps_typescript_clean_is_known_to_be_checked(checked, api):
    nvim = checked("ts")
    api.script(warm_up("ts"), edit("six.ts", "+ 10", "+ 11"), Call("diagnostics", {"path": "six.ts"}))
    nvim.run()
    assert api.result(2) == "No errors or warnings in six.ts."


def test_pyright_finds_a_module_that_the_task_has_just_made(checked, api):
    nvim = checked("py", {"user.py": "from price import total\nprint(1)\n"})
    api.script(warm_up("py"), edit("user.py", "(1)", "(2)"), write("made.py", "Y = 1\n"))
    api.script(edit("user.py", "print(2)", "from made import Y\nprint(Y)"))
    nvim.run()
    assert errors_told(api, skip=1) == []
