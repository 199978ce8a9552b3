"""Times a revert of many files in Neovim with the plugin: pytest -qs tests/editors/bench_review.py"""

import time

import pytest

from tests.editors.test_nvim_review import WATCH
from tests.rig.api import Reply, edit


@pytest.mark.parametrize("count", [50, 500])
def test_revert(neovim, api, root, count):
    files = {f"{number}.txt": "old\n" for number in range(count)}
    nvim = neovim(files, init=WATCH)
    api.script(Reply(*(edit(name, "old", "new") for name in files)))
    began = time.monotonic()
    nvim.run()
    edited = time.monotonic()
    nvim.command("lua asked = {}")
    nvim.command("Mini revert")
    nvim.said("Reverted")
    seconds = f"edit {edited - began:.1f} s, revert {time.monotonic() - edited:.1f} s"
    print(f"\n{count} files: {seconds}, {nvim.get('#asked')} lists, {nvim.get('most_open')} open at once")
    assert {name: (root / name).read_text() for name in files} == files
