"""VS Code's own TypeScript server, on files that have no tab."""

from tests.editors.breakage import TYPESCRIPT, errors_told, load, seven_edits, seven_errors
from tests.editors.vscode.host import MARKS
from tests.rig.api import Call

pytestmark = MARKS


def test_under_load_each_error_reaches_the_model_once_and_a_rename_starts_from_the_definition(vscode, api, root):
    window = vscode(TYPESCRIPT | {"README.md": "Call total().\n"})
    api.otherwise = "Finished."
    api.script(Call("symbols", {"path": "six.ts"}), "Looked.", *seven_edits("ts"))
    window.run("Look")
    window.expect_answer("Looked.")
    with load():
        window.send("Break it")
        window.expect_answer("Finished.")
    assert api.result(0) == "\n".join(f"{3 * n - 2}: function f{n}" for n in range(1, 7))
    assert errors_told(api) == seven_errors("ts")

    api.script(Call("rename", {"path": "shop.ts", "line": 3, "name": "total", "new_name": "gross"}), "Renamed.")
    window.send("Rename it")
    window.expect_answer("Renamed.")
    assert (root / "shop.ts").read_text() == TYPESCRIPT["shop.ts"].replace("total", "gross")
    assert api.result().splitlines()[1:3] == ["total still stands in:", "README.md:1: Call total()."]
