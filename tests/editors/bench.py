"""Steps timed in real editors, with every default on, in a copy of a real Python repository.

MINI_BENCH_REPOSITORY=DIR pytest -qs tests/editors/bench.py
"""

import os
import re
import shutil
from statistics import median

import pytest

from tests.bench.api import TimedApi
from tests.editors.vscode.conftest import browser, extensions, vscode  # noqa: F401
from tests.rig.api import bash, edit, grep, read

pytestmark = pytest.mark.timeout(400)
KINDS = ("read", "edit", "search", "shell")


@pytest.fixture
def api(root):
    shutil.copytree(os.environ["MINI_BENCH_REPOSITORY"], root, dirs_exist_ok=True)
    steps, api = [], TimedApi()
    for path in sorted(root.rglob("*.py")):
        text = path.read_text(errors="replace")
        if (
            len(steps) < 60
            and (found := re.search(r"(?m)^(?:def|class) (\w{8,})\(", text))
            and text.count(found[0]) == 1
        ):
            steps += [
                read(path),
                edit(path, found[0], f"# timed\n{found[0]}"),
                grep(found[1]),
                bash(f"echo {len(steps)}"),
            ]
    api.script(*steps, "All timed.")
    yield api
    api.close()
    assert api.last.count(b"Edited ") == len(steps) // 4
    print("\n", ", ".join(f"{kind} {median(api.gaps()[at::4]):.1f} ms" for at, kind in enumerate(KINDS)))


def test_neovim(neovim, api):
    neovim({"start.txt": ""}).run()


def test_vs_code(vscode, api, root):  # noqa: F811
    window = vscode({"start.txt": ""})
    window.open(root / "start.txt")
    window.run("Go")
    window.expect_answer("All timed.")
