"""The plugin's edits, saves and reloads, in headless Neovim."""

import os
import random
import re
import threading

import pytest

from tests.editors.project import CALC, CHECK, FILES, FIXED, MEND
from tests.editors.terminal import until
from tests.rig import needs, put
from tests.rig.api import Call, Reply, bash, edit, read, write

pytestmark = needs("nvim")


def test_the_whole_job(neovim, api, root):
    nvim = neovim(FILES)
    nvim.keys("ggO# mine, unsaved<Esc>")
    nvim.has("calc.py", ["# mine, unsaved", *CALC])
    api.script(*MEND)
    nvim.start("fix add")
    assert nvim.finish() == "done"
    assert CHECK in nvim.transcript()
    assert "# mine, unsaved" in api.result(0)
    assert (root / "calc.py").read_text() == FILES["calc.py"]
    assert "passed: sum" in api.result()
    assert nvim.get("{ vim.fn.expand('%'), vim.fn.line('.') }") == ["calc.py", 1]

    nvim.keys("u")
    nvim.has("calc.py", ["# mine, unsaved", *CALC])
    nvim.keys("<C-r>")
    nvim.has("calc.py", ["# mine, unsaved", *FIXED])
    nvim.command("Mini revert")
    nvim.has("calc.py", ["# mine, unsaved", *CALC])
    until(lambda: (root / "names.py").read_text() == FILES["names.py"])


def test_each_edit_is_an_undo_step_in_a_hidden_buffer(neovim, api):
    nvim = neovim({"shown.txt": "", "hidden": "one\ntwo\n"})
    api.script(Reply(edit("hidden", "one", "1"), edit("hidden", "two", "2")))
    nvim.run()
    nvim.command("buffer hidden | undo")
    assert nvim.lines("hidden") == ["1", "two"]


def test_an_edit_is_undone_apart_from_the_typing_around_it(neovim, api):
    nvim = neovim({"a.txt": "one\nmine:\n"})
    typed = threading.Event()
    api.script(Reply(typed.wait, edit("a.txt", "one", "1\n2")))
    nvim.start("do it")
    nvim.keys("GA before")
    nvim.has("a.txt", ["one", "mine: before"])
    typed.set()
    nvim.finish()
    nvim.keys(" after<Esc>")
    nvim.has("a.txt", ["1", "2", "mine: before after"])
    for expected in (["1", "2", "mine: before"], ["one", "mine: before"], ["one", "mine:"]):
        nvim.keys("u")
        nvim.has("a.txt", expected)


def test_the_cursor_stays_with_its_text_on_an_edited_line(neovim, api):
    nvim = neovim({"a.txt": "é = call(here, é)\né\n"})
    nvim.command("call search('here')")
    api.script(edit("a.txt", "é", "a_much_longer_è", replace_all=True))
    nvim.run()
    assert nvim.get("vim.fn.expand('<cword>')") == "here"


@pytest.mark.parametrize("name", ["open", "closed"])
def test_bytes_that_the_edit_did_not_touch_survive(neovim, api, root, name):
    shapes = [
        b"\xef\xbb\xbfone\ntwo\n",
        b"one\r\ntwo\r\n",
        b"one\ntwo",
        b"\xef\xbb\xbfone\r\ntwo",
        b"one\r\ntwo\r\nx\n",
    ]
    nvim = neovim({f"{number}.txt": shape for number, shape in enumerate(shapes)})
    if name == "open":
        nvim.command("args *.txt | argdo edit")
    api.script(Reply(*(edit(f"{number}.txt", "two", "2") for number in range(len(shapes)))))
    nvim.run()
    assert [(root / f"{n}.txt").read_bytes() for n in range(len(shapes))] == [s.replace(b"two", b"2") for s in shapes]


def test_new_files_are_written_exactly(neovim, api, root):
    files = {"a/b/new.py": "x = 1\n", "dos.txt": "a\r\nb\r\n", "bare": "no newline", "empty": "", "[é] #%.txt": "odd\n"}
    nvim = neovim({"a.txt": ""})
    api.script(Reply(*(write(name, text) for name, text in files.items())))
    nvim.run()
    assert {name: (root / name).read_bytes().decode() for name in files} == files


def test_a_clean_buffer_is_reloaded_before_an_edit(neovim, api, root):
    nvim = neovim({"a.txt": "old\n", "b.txt": "old\n"}, init="vim.o.autoread = false")
    nvim.command("edit b.txt")
    nvim.run()
    put(root, {"a.txt": "new\nkept\n", "b.txt": "new\nkept\n"})
    api.script(Reply(edit("a.txt", "new", "newer"), edit("b.txt", "new", "newer")))
    nvim.run()
    assert [(root / name).read_text() for name in ("a.txt", "b.txt")] == ["newer\nkept\n"] * 2


def test_a_file_deleted_behind_its_buffer_can_be_written_again(neovim, api, root):
    nvim = neovim({"a.txt": "one\ntwo\n"})
    nvim.run()
    (root / "a.txt").unlink()
    api.script(write("a.txt", "one\n2\n"))
    nvim.run()
    assert (root / "a.txt").read_text() == "one\n2\n"


def test_the_model_hears_what_format_on_save_changed(neovim, api, root):
    nvim = neovim(
        {"a.txt": "one\n"}, init=r"vim.cmd [[autocmd BufWritePre * %s/\s\+$//e]]", commands={"overlay": False}
    )
    api.script(edit("a.txt", "one", "1   "), bash("cat -A a.txt"), edit("a.txt", "1\n", "2\n"))
    nvim.run()
    assert "1$" in api.result(1)
    assert (root / "a.txt").read_text() == "2\n"


def test_a_save_that_fires_no_autocommand_is_no_conflict_but_a_newer_file_still_is(neovim, api, root):
    nvim = neovim({"a.txt": "one\n"})
    nvim.run()
    save = {"uris": [(root / "a.txt").as_uri()]}
    nvim.command("call append(1, 'two') | noautocmd write | call append(2, 'three')")
    assert nvim.handle("mini/save", save) == {"saved": save["uris"]}
    nvim.command("call append(3, 'four') | noautocmd write | call append(4, 'five')")
    put(root, {"a.txt": "theirs\n"})
    os.utime(root / "a.txt", (1, 1))
    assert nvim.handle("mini/save", save) == {"saved": []}
    assert (root / "a.txt").read_text() == "theirs\n"


def test_a_protected_folder_that_the_user_refuses_is_deleted(neovim, api, root):
    nvim = neovim({"a.txt": ""}, commands={"overlay": False})
    api.script(bash("mkdir -p node_modules/x && echo 1 > node_modules/x/index.js"))
    nvim.run_and_answer("approve", "deny")
    assert sorted(os.listdir(root)) == [".git", "a.txt"]


def test_an_auto_save_does_not_bring_a_deleted_file_back(neovim, api, root):
    nvim = neovim({"a.txt": "one\n"}, init="vim.cmd('autocmd BufLeave a.txt silent! update')")
    nvim.command("call append(1, 'mine')")
    api.script(read("a.txt"), Call("delete", {"path": "a.txt"}))
    nvim.run_and_answer("approve")
    assert (api.result(), os.listdir(root)) == ("Deleted a.txt.", [".git"])


def test_move_and_delete_keep_the_windows_and_unsaved_text(neovim, api, root):
    nvim = neovim({"[a].txt": "one\n", "b.txt": "two\n"})
    nvim.command("call append(1, 'mine') | split b.txt")
    nvim.run()
    layout = nvim.get("vim.fn.winlayout()")
    move = Call("move", {"path": "[a].txt", "to": "sub/c.py"})
    api.script(move, Call("delete", {"path": "b.txt"}), edit("sub/c.py", "one", "1"))
    nvim.start("do it")
    nvim.shows("g1  Allow once")
    nvim.command("Mini approve")
    assert nvim.finish() == "done"
    assert nvim.get("vim.fn.winlayout()") == layout
    assert (root / "sub/c.py").read_text() == "1\nmine\n"
    assert sorted(os.listdir(root)) == [".git", "sub"]
    nvim.command("Mini revert")
    until(lambda: (root / "b.txt").exists() and (root / "b.txt").read_text() == "two\n", nvim.describe)
    nvim.has("[a].txt", ["one", "mine"])


def test_root_is_the_repository_else_the_folder(neovim, root, tmp_path):
    nvim = neovim({"src/deep/a.py": "", "no-type": ""})
    nvim.until("#vim.lsp.get_clients({ bufnr = 0 }) == 1")
    nvim.command("edit no-type")
    assert nvim.get("vim.lsp.get_clients({ bufnr = 0 })[1].root_dir") == str(root)
    put(tmp_path, {"loose/b.txt": ""})
    nvim.command(f"edit {tmp_path}/loose/b.txt")
    assert nvim.get("#vim.lsp.get_clients({ bufnr = 0 })") == 0
    nvim.command("Mini new")
    assert nvim.until("(vim.lsp.get_clients({ bufnr = 0 })[1] or {}).root_dir") == str(root.parent / "loose")


WORDS = ["plain", "é", "漢字", "🙂", "👩‍👩‍👧", "\tx", "a\fb", "\u2028", ""]
STARTS = {"lf": "a\nb\nc\n", "crlf": "a\r\nb\r\n", "bare": "a\n🙂b", "bare-crlf": "a\r\nb", "empty": "", "new": None}
USER_KEYS = ["o{}", "O{}", "A{}", "I{}", "dd", "J", "x", "Go{}", "Gdd", "GA{}\r{}", "ggdG", "u", "yyp", "GO{}"]


@pytest.mark.parametrize("plugin", [True, False], ids=["plugin", "bare"])
@pytest.mark.parametrize("name", STARTS)
def test_buffer_and_server_agree_through_random_changes(neovim, api, name, plugin):
    """Each round, the user makes changes, the model reads the file, and then it rewrites some lines."""
    chance, file = random.Random(f"{name} {os.environ.get('SEED', 1)}"), f"{name}.txt"
    nvim = neovim({file: STARTS[name]} if STARTS[name] is not None else {"other.txt": ""}, plugin=plugin)
    nvim.command(f"edit {file}")

    def words():
        return "".join(chance.choices(WORDS, k=2))

    for _ in range(12):
        for keys in chance.choices(USER_KEYS, k=chance.randrange(3)):
            nvim.command(f"{chance.randint(1, len(nvim.lines(file)))}")
            nvim.lua("vim.cmd.normal({ ..., bang = true })", keys.format(words(), words()))
        before = nvim.lines(file)
        after = before[:]
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(after))
            after[at : at + chance.randrange(3)] = [words() for _ in range(chance.randrange(3))]
        after = after if after and after[-1] else [*after, "end"]
        api.script(read(file), write(file, "\n".join(after) + "\n"))
        if plugin:
            nvim.run()
        else:
            nvim.execute("mini.run", "do it")
            nvim.answer()
        if any(line.strip() for line in before):  # else the model is told that it is empty
            shown = re.sub(r"(?m)^\d+0→", "", api.result(-2))
            assert shown.removesuffix("\n") in ("\n".join(before), "\n".join(before).removesuffix("\n"))
        assert not api.results()[-1].get("is_error"), (api.result(), before, after, nvim.lines(file))
        assert nvim.lines(file) == after


@pytest.mark.parametrize(("count", "step"), [(220, 2), (220, 1)], ids=["many-hunks", "long-hunk"])
def test_each_cursor_and_a_selection_stay_with_their_text_through_a_large_edit_and_its_revert(neovim, api, count, step):
    nvim = neovim({"a.txt": "".join(f"é {'same' if n % step else 'old'} at{n} end\n" for n in range(count))})
    nvim.command("call search('at40') | let g:other = win_getid() | split | call search('at130')")
    nvim.keys("v/at151<CR>")
    nvim.until("vim.fn.line('.') == 152")
    places = """vim.tbl_map(function(place)
      return vim.fn.getline(place[2]):sub(place[3])
    end, { vim.fn.getcurpos(vim.g.other), vim.fn.getpos('v'), vim.fn.getpos('.') })"""
    api.script(edit("a.txt", "old", "new\nand more", replace_all=True))

    nvim.run()
    assert len(nvim.lines("a.txt")) == count + count // step
    assert nvim.get(places) == ["at40 end", "at130 end", "at151 end"]

    nvim.command("Mini revert")
    until(lambda: len(nvim.lines("a.txt")) == count)
    assert nvim.get(places) == ["at40 end", "at130 end", "at151 end"]


def test_a_deleted_file_is_opened_from_the_quickfix_list_to_be_seen_and_reverted_alone(neovim, api, root):
    nvim = neovim({"a.txt": "old\n", "gone.txt": "one\ntwo\n"})
    api.script(edit("a.txt", "old", "new"), bash("rm gone.txt"))
    nvim.run_and_answer("approve")
    nvim.command("Mini review")
    nvim.until("#vim.fn.getqflist() == 2")

    nvim.keys("G<CR>")
    nvim.until("vim.fn.expand('%:t') == 'gone.txt'")
    nvim.command("Mini diff")
    nvim.until("vim.wo.diff")
    assert nvim.get("vim.fn.getbufline(vim.fn.winbufnr(1), 1, '$')") == ["one", "two"]
    assert not (root / "gone.txt").exists()

    nvim.command("Mini revert file")
    nvim.said("Reverted gone.txt.")
    nvim.has("gone.txt", ["one", "two"])
    assert [(root / name).read_text() for name in ("a.txt", "gone.txt")] == ["new\n", "one\ntwo\n"]


def test_a_hidden_buffers_cursor_stays_on_its_line_through_a_large_edit(neovim, api):
    nvim = neovim({"a.txt": "".join(f"{'same' if n % 2 else 'old'} at{n}\n" for n in range(1200)), "b.txt": "b\n"})
    nvim.command("edit a.txt | call search('at101') | edit b.txt")
    api.script(edit("a.txt", "old", "new\nand more", replace_all=True))
    nvim.run()
    nvim.command("buffer a.txt")
    assert nvim.get("vim.fn.getline('.')") == "same at101"
