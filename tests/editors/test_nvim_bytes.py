"""What Neovim does not keep in its lines: line endings, the final newline, the encoding and the mode."""

import pytest

from tests.editors.terminal import until
from tests.rig import needs, put
from tests.rig.api import Call, Reply, bash, edit, read, write

pytestmark = needs("nvim")

BOM = b"\xef\xbb\xbf"
TEXTS = ["", "\n", "a", "a\n", "a\n\n", "a\nb", "a\r\nb\r\n", "a\r\nb", "\r\n", "a\r\nb\n"]


def test_every_text_can_become_every_other(neovim, root):
    """Through the plugin's handler alone, since `write` keeps a file's line endings."""
    pairs = {f"{m}-{n}": (old, new) for m, old in enumerate(TEXTS) for n, new in enumerate(TEXTS)}
    nvim = neovim({"a.txt": "", **{name: old for name, (old, _) in pairs.items()}})
    nvim.run()
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 9, "character": 0}}
    for name, (_, new) in pairs.items():
        document = {"uri": (root / name).as_uri()}
        change = {"textDocument": document, "edits": [{"range": whole, "newText": new}]}
        assert nvim.handle("workspace/applyEdit", {"edit": {"documentChanges": [change]}}) == {"applied": True}
        nvim.handle("mini/save", {"uris": [document["uri"]]})
    assert {name: (old, (root / name).read_bytes().decode()) for name, (old, _) in pairs.items()} == pairs


@pytest.mark.parametrize(("old", "new"), [("a\nb\n", "a\nb"), ("a\nb", "a\nb\n"), ("", "a\nb"), ("a\n", "")])
def test_the_model_s_final_newline_is_saved_read_back_and_reverted(neovim, api, root, old, new):
    nvim = neovim({"a.txt": old})
    api.script(read("a.txt"), write("a.txt", new), bash("wc -c < a.txt"), write("a.txt", new))
    nvim.run()
    assert (root / "a.txt").read_bytes().decode() == new
    assert api.result(2).strip() == str(len(new))
    nvim.command("Mini revert")
    until(lambda: (root / "a.txt").read_bytes().decode() == old, nvim.describe)


@pytest.mark.parametrize(
    ("text", "command", "seen"),
    [
        ("a", "normal! ob", "a\nb"),
        ("", "normal! ia", "a\n"),
        ("a\nb\n", "set noendofline", "a\nb"),
        ("a", "write", "a\n"),
    ],
)
def test_the_server_s_copy_ends_as_the_buffer_does(neovim, api, text, command, seen):
    nvim = neovim({"a.txt": text})
    nvim.run()
    nvim.command(command)
    api.script(read("a.txt"))
    nvim.run()
    assert api.result() == seen


def test_a_deleted_crlf_file_comes_back_with_its_bytes(neovim, api, root):
    nvim = neovim({"a.txt": "a\r\nb"})
    api.script(Call("delete", {"path": "a.txt"}))
    nvim.run_and_answer("approve")
    nvim.command("Mini revert")
    until(lambda: (root / "a.txt").exists() and (root / "a.txt").read_bytes() == b"a\r\nb", nvim.describe)


def test_a_command_s_change_of_endings_bom_and_mode_is_reverted_in_an_open_file(neovim, api, root):
    nvim = neovim({"a.txt": BOM + b"a\r\nb\r\n"}, visible=True, permissions={"allow": ["Bash"]})
    mode = (root / "a.txt").stat().st_mode
    api.script(bash("printf 'a\\nb' > a.txt; chmod 755 a.txt"))
    nvim.run()
    nvim.command("Mini revert")
    nvim.said("Reverted a.txt.")
    nvim.keys(":checktime<CR>")
    assert ((root / "a.txt").read_bytes(), (root / "a.txt").stat().st_mode) == (BOM + b"a\r\nb\r\n", mode)
    state = nvim.get("{ vim.fn.getline(1, '$'), vim.bo.fileformat, vim.bo.bomb, vim.bo.eol, vim.bo.modified }")
    assert state == [["a", "b"], "dos", True, True, False]


def test_a_character_outside_the_encoding_is_refused(neovim, api, root):
    nvim = neovim({"a.txt": b"caf\xe9 1\n"})
    api.script(edit("a.txt", "1", "1 €"), edit("a.txt", "1", "à 2"))
    nvim.run()
    assert api.result(0) == 'The editor refused the change. The file is in latin1, which has no "€".'
    assert (root / "a.txt").read_bytes() == b"caf\xe9 \xe0 2\n"


def test_a_new_file_that_is_refused_leaves_nothing(neovim, api, root):
    nvim = neovim({"a.txt": "", ".editorconfig": "[*]\ncharset = latin1\n"})
    api.script(write("new/b.txt", "€\n"))
    nvim.run()
    assert api.result() == 'The editor refused the change. The file is in latin1, which has no "€".'
    assert not (root / "new").exists()
    assert nvim.get("vim.fn.bufexists('new/b.txt')") == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("set nomodifiable", "The buffer is read-only."),
        ("set readonly", "The buffer is read-only."),
        ("call setline(2, 'mine') | call setfperm('a.txt', 'r--r--r--')", "read-only"),
    ],
)
def test_what_is_read_only_is_left_alone(neovim, api, command, cause):
    nvim = neovim({"a.txt": "one\n"})
    nvim.command(command)
    api.script(edit("a.txt", "one", "1"))
    nvim.run()
    assert api.results()[0]["is_error"]
    assert cause in api.result()
    assert nvim.lines("a.txt")[0] == "one"


@pytest.mark.parametrize("autoread", ["autoread", "noautoread"])
def test_a_reload_follows_line_endings_the_bom_and_the_mode_with_no_prompt(neovim, root, autoread):
    nvim = neovim({"a.txt": "one\n"}, visible=True, init=f"vim.cmd('set {autoread}')")
    nvim.run()

    def reloaded():
        nvim.handle("mini/reload", {"uris": [(root / "a.txt").as_uri()]})
        nvim.keys(":checktime<CR>")  # as Neovim does when its terminal gets the focus
        return nvim.get("{ vim.fn.getline(1, '$'), vim.bo.fileformat, vim.bo.bomb, vim.bo.eol, vim.bo.readonly }")

    put(root, {"a.txt": BOM + b"1\r\n2"})
    assert reloaded() == [["1", "2"], "dos", True, False, False]
    put(root, {"a.txt": b"1\n2\n"})
    assert reloaded() == [["1", "2"], "unix", False, True, False]
    (root / "a.txt").chmod(0o444)
    assert reloaded() == [["1", "2"], "unix", False, True, True]
    (root / "a.txt").chmod(0o644)
    assert reloaded() == [["1", "2"], "unix", False, True, False]
    nvim.command("call setline(1, 'mine')")
    (root / "a.txt").chmod(0o755)
    assert reloaded() == [["mine", "2"], "unix", False, True, False]
    assert nvim.handle("mini/save", {"uris": [(root / "a.txt").as_uri()]}) == {"saved": [(root / "a.txt").as_uri()]}
    assert "W1" not in nvim.messages()


def test_the_user_s_final_newline_outlasts_mini_s_save(neovim, api, root):
    nvim = neovim({"a.txt": "one\ntwo"})
    nvim.run()
    nvim.command("write")
    api.script(Reply(edit("a.txt", "one", "1")))
    nvim.run()
    assert (root / "a.txt").read_text() == "1\ntwo\n"


@pytest.mark.parametrize(
    "old", [BOM + b"old\n", b"caf\xe9\n", "old\n".encode("utf-16")], ids=["BOM", "Latin-1", "UTF-16"]
)
def test_a_new_file_does_not_take_the_encoding_of_a_deleted_one(neovim, api, root, old):
    nvim = neovim({"a.txt": old})
    nvim.run()
    (root / "a.txt").unlink()
    api.script(write("a.txt", "é €\n"))
    nvim.run()
    assert (root / "a.txt").read_bytes() == "é €\n".encode()


def test_a_file_that_neovim_misreads_takes_only_ascii(neovim, api, root):
    data = "こんにちは、世界。\none two\n".encode("shift_jis")
    nvim = neovim({"a.txt": data})
    api.script(edit("a.txt", "one", "é"), edit("a.txt", "two", "2"))
    nvim.run()
    assert api.result(0).startswith("a.txt was not changed: the editor has it open in the wrong encoding")
    assert (root / "a.txt").read_bytes() == data.replace(b"two", b"2")
    nvim.command("Mini revert")
    until(lambda: (root / "a.txt").read_bytes() == data)


@pytest.mark.parametrize("command", [r"printf 'x\0y\n' >> a.txt", "truncate -s -2 a.txt"])
def test_a_revert_reloads_a_buffer_whose_file_was_not_text(neovim, api, root, command):
    nvim = neovim({"a.txt": "head\nс Арбата\n"}, permissions={"allow": ["Bash"]})
    api.script(bash(command))
    nvim.run()
    nvim.command("checktime")
    nvim.command("Mini revert")
    nvim.has("a.txt", ["head", "с Арбата"])
    api.script(read("a.txt"))
    nvim.run()
    assert api.result() == "head\nс Арбата\n"
