"""Which folder the plugin takes for ROOT."""

from tests.editors import roots
from tests.rig import needs

pytestmark = needs("nvim")


def test_each_file_has_the_root_that_the_docs_give(neovim, api, home, env):
    roots.lay_out(home.parent, env)
    nvim = neovim({}, **roots.SETTINGS)

    def run_task_in(file, answer):
        nvim.command(f"edit {file} | Mini where are you")
        nvim.until(f"vim.fn.join(vim.fn.getbufline(vim.fn.winbufnr(2), 1, '$')):find('{answer}  ── done')")
        nvim.command("Mini toggle")

    assert roots.roots_found(home.parent, api, run_task_in) == roots.CASES
