"""What a command changed on the overlay is judged before it exists."""

import os

import pytest

from tests.execution.test_overlay import run
from tests.rig import needs, put
from tests.rig.api import bash

pytestmark = needs("bwrap")
RAN = "The command has run. "
PROTECTED = RAN + "Change a protected file? It can run later, or change what mini may do."


def listed(question):
    """The lines between the command and the diffs."""
    return question["detail"].split("\n\n")[1].splitlines()


def files_in(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or not path.is_dir())


@pytest.mark.parametrize("answer", ["yes", "no", None])
async def test_deletes_ask_with_the_exact_list_and_the_rest_lands(start, api, root, answer):
    files = {".gitignore": "*.db\n", "a": "a\n", "data/x.db": b"\0x", "data/deep/y": "y\n"}
    editor = await start(files)
    editor.answer = answer
    result = await run(editor, api, "rm -r a data; echo new > new")
    (question,) = editor.questions
    assert question["title"] == RAN + "Delete this?"
    assert listed(question) == ["Delete a", "Delete data/deep/y", "Delete data/x.db"]
    if answer == "yes":
        assert result == "[Created: new. Deleted: a, data/deep/y, data/x.db.]"
        assert sorted(os.listdir(root)) == [".gitignore", "new"]
        await editor.command("revert")
        assert files_in(root) == sorted(files)
    else:
        assert result == "[Created: new.]\n[Did not land: a, data/deep/y, data/x.db. The user did not allow this.]"
        assert files_in(root) == sorted([*files, "new"])
        assert await run(editor, api, "cat a") == "a\n"


async def test_deleting_its_own_files_asks_only_once_the_user_has_changed_them(start, api, root):
    editor = await start({".gitignore": "out/\n"})
    make = "mkdir out; echo 1 > out/a; echo 2 > b"
    assert await run(editor, api, make) == "[Created: b. Ignored output: out/a.]"
    await editor.stop()
    editor = await start()
    await run(editor, api, "rm -r out b", make)
    assert editor.questions == []
    put(root, {"out/a": "theirs"})
    await run(editor, api, "rm -r out b")
    assert listed(editor.questions[0]) == ["Delete out/a"]


async def test_always_names_the_ignored_folder(start, api, root):
    editor = await start({".gitignore": "dist/\n", "dist/js/a1.js": "1"})
    editor.answer = "always"
    await run(editor, api, "rm -r dist")
    put(root, {"dist/b2.js": "2"})
    await run(editor, api, "rm -r dist")
    assert [question["options"][1]["label"] for question in editor.questions] == ["Always allow Delete(/dist/**)"]
    assert os.listdir(root) == [".gitignore"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("echo 'sandbox = false' > mini.toml", "mini.toml"),
        ("mkdir -p .vscode && echo {} > .vscode/tasks.json", ".vscode/tasks.json"),
        ("mkdir -p a/.git/hooks && echo x > a/.git/hooks/pre-commit", "a/.git/hooks/pre-commit"),
        ("ln -s plain sub/CLAUDE.md", "sub/CLAUDE.md"),
        ("mkdir -p node_modules/a && touch node_modules/a/b.js", "node_modules/a/b.js"),
        ("mkdir -p env/bin && touch env/pyvenv.cfg env/bin/python", "env/bin/python"),
        ("mkdir -p a/.helix && echo x > a/.helix/config.toml && chmod 311 a/.helix", "a/.helix/config.toml"),
        ("echo x > .NVIM.lua; exit 1", ".NVIM.lua"),
        ("mkdir docs && echo x > docs/rules.txt", "docs/rules.txt"),
        ("ln -s sub docs", "docs"),
        ("touch sub/pyvenv.cfg sub/activate", "sub/activate"),
    ],
)
@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_protected_path_never_exists_before_the_yes(start, api, root, line, name, answer):
    editor = await start({"sub/plain": ""}, mode="auto")
    (root / "sub/AGENTS.md").symlink_to("../docs/rules.txt")
    existed = []

    async def reply(question):
        existed.append((question["title"], os.path.lexists(root / name)))
        return answer

    editor.answer = reply
    await run(editor, api, line)
    assert existed == [(PROTECTED, False)]
    assert os.path.lexists(root / name) == (answer == "yes")
    assert answer == "yes" or os.listdir(root) == ["sub"]


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_moving_a_folder_with_instructions_asks_about_those(start, api, root, answer):
    editor = await start({"pkg/AGENTS.md": "rules\n", "pkg/a.py": "a\n", "pkg/__pycache__/a.pyc": ""})
    editor.answer = answer
    await run(editor, api, "mv pkg core")
    assert [listed(question) for question in editor.questions] == [["Create core/AGENTS.md", "Move pkg/AGENTS.md"]]
    left = (
        ["core/AGENTS.md", "core/a.py"] if answer == "yes" else ["core/a.py", "pkg/AGENTS.md", "pkg/__pycache__/a.pyc"]
    )
    assert files_in(root) == left


@pytest.mark.parametrize(
    "line",
    [
        "python -c \"open('gen/a', 'w').write('x')\"",
        "python -c \"open('gen/new', 'w')\"",
        "mv gen other",
        "mv free gen/free",
        "ln -s gen alias; cp free alias/a; rm alias",
        "chmod 777 gen/a",
        "touch -d @1 gen/a",
    ],
)
async def test_an_edit_deny_rule_binds_every_program(start, api, root, line):
    editor = await start({"gen/a": "a", "free": "free"}, mode="auto", permissions={"deny": ["Edit(gen/**)"]})
    before = (root / "gen/a").stat()
    result = await run(editor, api, line)
    assert "The user's rule Edit(gen/**) denies this." in result
    assert (files_in(root), (root / "gen/a").stat().st_ctime_ns) == (["free", "gen/a"], before.st_ctime_ns)


async def test_an_ask_rule_asks_once_with_the_diff(start, api, root):
    editor = await start({"db/a": "old\n"}, permissions={"ask": ["Edit(db/**)"]})
    await run(editor, api, "echo new > db/a")
    (question,) = editor.questions
    assert question["title"] == RAN + "Change this? Your rule Edit(db/**) asks."
    assert question["detail"] == "$ echo new > db/a\n\nChange db/a\n\n--- db/a\n+++ db/a\n@@ -1,1 +1,1 @@\n-old\n+new"


async def test_ask_mode_asks_before_and_after(start, api, root):
    editor = await start({"a": "old\n"}, mode="ask")
    editor.answer = "yes"
    await run(editor, api, "cat a", "sleep 0", "sed -i s/old/new/ a")
    before = "Run this command in the sandbox?"
    assert [question["title"] for question in editor.questions] == [before, before, RAN + "Make this change?"]
    assert editor.text("a") == "new\n"


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("echo K=1 > .env", "Change a secret file?"),
        ("ln -s /etc/hosts a", "Make a link that leads out of the project?"),
        ("ln -s . x; ln -s x/.. y; rm x", "Make a link that leads out of the project?"),
        ("echo x >> big", "Replace or delete a large or unreadable file? Revert will have no copy of it."),
        ("rm big", "Replace or delete a large or unreadable file? Revert will have no copy of it."),
    ],
)
async def test_these_ask_in_auto_too(start, api, root, line, title):
    editor = await start({"big": bytes(17 * 2**20)}, mode="auto")
    await run(editor, api, "touch big", line)
    assert [question["title"] for question in editor.questions] == [RAN + title]
    assert (os.listdir(root), (root / "big").stat().st_size) == (["big"], 17 * 2**20)


@pytest.mark.parametrize(
    "settings",
    [
        {"permissions": {"ask": ["Bash"]}},
        {"permissions": {"ask": ["Read"]}},
        {"permissions": {"deny": ["Read"]}},
        {"commands": {"overlay": False}},
        {"commands": {"writable": ["../common"]}},
    ],
)
async def test_these_settings_keep_the_question_before_the_command(start, api, root, settings):
    editor = await start({"../common/keep": ""}, **settings)
    await run(editor, api, "touch a")
    assert (len(editor.questions), os.listdir(root)) == (1, [])


async def test_a_rule_that_comes_during_the_question_still_binds(start, api, root):
    editor = await start({"a": "a"})

    async def reply(question):
        await editor.command("set", {"permissions": {"deny": ["Edit(new)"]}})
        return "yes"

    editor.answer = reply
    await run(editor, api, "rm a; touch new other")
    assert os.listdir(root) == ["other"]


async def test_a_landed_file_is_no_other_name_of_one_in_the_layer(start, api, root):
    editor = await start()
    await run(editor, api, "mkdir __pycache__; echo a > __pycache__/a; ln __pycache__/a a", "echo b >> __pycache__/a")
    assert (root / "a").read_text() == "a\n"


def test_with_no_terminal_the_rest_lands_and_the_flag_is_named(api, root, cli):
    put(root, {"a": "a"})
    api.script(bash("rm a; echo b > b"))
    assert "--allow 'Delete(/a)'" in cli("run", "go").stderr
    assert sorted(os.listdir(root)) == ["a", "b"]


async def test_a_rule_that_allows_the_command_covers_its_deletes(start, api, root):
    editor = await start({"a": "a", "b": "b"}, permissions={"allow": ["Bash(rm *)"]})
    await run(editor, api, "rm a", "unlink b")
    assert ([listed(question) for question in editor.questions], os.listdir(root)) == ([["Delete b"]], ["b"])
