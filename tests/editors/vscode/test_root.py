"""Which folder the extension takes for ROOT."""

from tests.editors import roots
from tests.editors.vscode import host
from tests.rig.api import bash

pytestmark = host.MARKS


def test_with_no_folder_open_each_file_has_the_root_that_the_docs_give(vscode, api, home, env):
    roots.lay_out(home.parent, env)
    window = vscode({}, {"mini.settings": roots.SETTINGS}, query="ew=true")

    def run_task_in(file, answer):
        window.open(file)
        window.run("Where are you?")
        window.expect_answer(answer)

    assert roots.roots_found(home.parent, api, run_task_in) == roots.CASES


def test_a_workspace_folder_wins_over_the_repositories_above_and_below_it(vscode, api, root):
    files = {".git/HEAD": "", "part/inner/.git/HEAD": "", "part/inner/a.txt": ""}
    window = vscode(files, {"mini.settings": roots.SETTINGS}, query=f"folder={root}/part")
    window.open(root / "part/inner/a.txt")
    api.script(bash("pwd"), "Here.")
    window.run("Where are you?")
    window.expect_answer("Here.")
    assert api.result().strip() == str(root / "part")
