"""The plugin's review, in headless Neovim."""

from tests.editors.terminal import until
from tests.rig import needs
from tests.rig.api import Reply, bash, edit, write

pytestmark = needs("nvim")

TEXT = [f"line {number}." for number in range(1, 10)]
WATCH = """
asked, open, most_open = {}, 0, 0
vim.api.nvim_create_autocmd('LspAttach', { once = true, callback = function(event)
  local client = vim.lsp.get_client_by_id(event.data.client_id)
  local request = client.request
  client.request = function(self, method, params, handler, ...)
    if method ~= 'mini/changes' then
      return request(self, method, params, handler, ...)
    end
    table.insert(asked, params and vim.fs.basename(params.uri) or 'all')
    open = open + 1
    most_open = math.max(most_open, open)
    return request(self, method, params, function(failure, result)
      vim.defer_fn(function() open = open - 1; handler(failure, result) end, vim.g.slowness or 0)
    end, ...)
  end
end })
"""
"""Notes the plugin's `mini/changes` requests, and can make their answers slow."""


def signs(nvim):
    marks = nvim.get("vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { type = 'sign', details = true })")
    return [(row + 1, details["sign_hl_group"]) for _, row, _, details in marks]


def reviewing(neovim, api):
    nvim = neovim({"a.txt": "\n".join(TEXT) + "\n"}, init=WATCH)
    changes = edit("a.txt", "line 2.", "two"), edit("a.txt", "line 5.\n", ""), edit("a.txt", "line 8.", "line 8.\nnew")
    api.script(Reply(*changes, write("b.txt", "b\n")))
    nvim.run()
    until(lambda: signs(nvim) == [(2, "Changed"), (4, "Removed"), (8, "Added")], lambda: signs(nvim))
    return nvim


def test_hunks_are_visited_across_files_and_around_the_end(neovim, api):
    nvim = reviewing(neovim, api)
    nvim.command("nmap ]h <Plug>(mini-next)")
    nvim.command("nmap [h <Plug>(mini-prev)")
    for keys, name, line in [
        ("]h", "a", 2),
        ("]h", "a", 4),
        ("]h", "a", 8),
        ("]h", "b", 1),
        ("]h", "a", 2),
        ("[h", "b", 1),
    ]:
        nvim.keys(keys)
        nvim.until(f"vim.fn.expand('%:t:r') == '{name}' and vim.fn.line('.') == {line}")


def test_a_hunk_is_kept_or_reverted_after_the_user_has_moved_it(neovim, api):
    nvim = reviewing(neovim, api)
    nvim.command("call append(0, 'mine') | 3 | Mini revert hunk")
    nvim.has("a.txt", ["mine", *TEXT[:4], *TEXT[5:8], "new", TEXT[8]])
    until(lambda: signs(nvim) == [(5, "Removed"), (9, "Added")], lambda: signs(nvim))
    nvim.command("9 | Mini keep hunk")
    until(lambda: signs(nvim) == [(5, "Removed")], lambda: signs(nvim))
    nvim.command("1 | Mini keep hunk")
    nvim.said("No hunk at the cursor")
    nvim.command("Mini revert file")
    nvim.has("a.txt", ["mine", *TEXT[:8], "new", TEXT[8]])


def test_the_quickfix_list_follows_the_review(neovim, api):
    nvim = reviewing(neovim, api)
    nvim.command("Mini review")
    places = [(item["lnum"], item["text"]) for item in nvim.until("#vim.fn.getqflist() > 0 and vim.fn.getqflist()")]
    assert places == [(2, "modified +1 -1"), (4, "modified +0 -1"), (8, "modified +1 -0"), (1, "created +1 -0")]
    nvim.command("Mini keep")
    nvim.until("#vim.fn.getqflist() == 0")


def test_the_diff_split_shows_the_text_without_mini_s_changes_and_leaves_no_trace(neovim, api):
    nvim = reviewing(neovim, api)
    state = "{ vim.fn.winrestcmd(), vim.fn.win_getid(), vim.wo.diff, vim.wo.foldmethod, vim.wo.wrap }"
    before = nvim.get(state)
    nvim.command("Mini diff")
    nvim.until("vim.wo.diff")
    assert nvim.get("vim.fn.getbufline(vim.fn.winbufnr(1), 1, '$')") == TEXT
    nvim.command("Mini diff")
    until(lambda: nvim.get(state) == before, lambda: (nvim.get(state), before))


def test_typing_asks_about_that_file_alone_and_a_redo_brings_it_back(neovim, api):
    nvim = reviewing(neovim, api)
    nvim.command("Mini review")
    nvim.until("#vim.fn.getqflist() == 4 and not require('mini_lsp.session').current().changes.fetching")
    nvim.command("wincmd p | lua asked = {}")
    nvim.keys("uuu")
    nvim.until("#vim.fn.getqflist() == 1")
    nvim.keys("<C-r>")
    until(lambda: signs(nvim) == [(2, "Changed")], lambda: signs(nvim))
    assert nvim.get("#vim.fn.getqflist()") == 2
    assert set(nvim.get("asked")) == {"a.txt"}


def test_one_request_is_open_at_a_time_through_a_revert_of_many_files(neovim, api, root):
    files = {f"{number}.txt": "old\n" for number in range(40)}
    nvim = neovim(files, init=WATCH + "vim.g.slowness = 200")
    api.script(Reply(*(edit(name, "old", "new") for name in files)))
    nvim.run()
    until(lambda: signs(nvim) == [(1, "Changed")])
    nvim.command("Mini revert")
    nvim.said("Reverted")
    assert {name: (root / name).read_text() for name in files} == files
    assert (signs(nvim), nvim.get("most_open")) == ([], 1)


def test_the_review_outlasts_a_second_task_and_neovim(neovim, api):
    nvim = reviewing(neovim, api)
    api.script(edit("b.txt", "b", "B"))
    nvim.run()
    nvim.command("Mini new")
    nvim.said("A new conversation.")
    again = neovim({"a.txt": nvim.get("vim.fn.readblob('a.txt')")})
    until(lambda: signs(again) == [(2, "Changed"), (4, "Removed"), (8, "Added")], lambda: signs(again))


def test_the_review_starts_the_server_if_it_must(neovim, api):
    text = reviewing(neovim, api).get("vim.fn.readblob('a.txt')")
    again = neovim({"a.txt": text}, init="vim.g.mini_lsp = { autostart = false }")
    again.command("Mini review")
    again.until("#vim.fn.getqflist() == 4")


def test_reverting_a_hunk_that_the_user_typed_in_asks_first(neovim, api):
    nvim = reviewing(neovim, api)
    nvim.command("call setline(2, 'two, mine') | 2 | Mini revert hunk")
    nvim.shows("From any window")
    assert nvim.lines("a.txt")[1] == "two, mine"
    nvim.command("Mini approve")
    nvim.has("a.txt", [*TEXT[:4], *TEXT[5:8], "new", TEXT[8]])


def test_a_file_that_is_not_text_is_listed_and_reverted(neovim, api, root):
    nvim = neovim({"a.txt": ""}, permissions={"allow": ["Bash"]})
    api.script(bash("head -c 9 /dev/zero > zeros"))
    nvim.run()
    nvim.command("Mini review")
    assert [item["text"] for item in nvim.until("#vim.fn.getqflist() > 0 and vim.fn.getqflist()")] == ["created"]
    nvim.command("Mini revert")
    nvim.until("#vim.fn.getqflist() == 0")
    assert not (root / "zeros").exists()
