import os
import subprocess
import sys

import pytest

from mini_lsp.base.storage import DIRS
from mini_lsp.context.instructions import Instructions
from mini_lsp.context.sources import SIZE_LIMIT
from tests.rig import REPOSITORY, put


@pytest.fixture(autouse=True)
def own_home(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def load(root, files):
    put(root, files)
    return Instructions(root)


def texts(instructions):
    return [instruction.text for instruction in instructions]


def test_the_users_own_come_first_then_each_folder_from_the_top_down(root, home):
    put(home, {".claude/CLAUDE.md": "mine"})
    put(root.parent, {"AGENTS.md": "above the repository"})
    put(root, {**REPOSITORY, "AGENTS.md": "top", "CLAUDE.md": "second choice", "CLAUDE.local.md": "local"})
    put(root, {"a/CLAUDE.md": "a", "a/b/.claude/CLAUDE.md": "b", "a/b/c/AGENTS.md": "below"})
    found = Instructions(root / "a/b")
    assert (texts(found.files), found.problems) == (["mine", "top", "local", "a", "b"], [])
    assert found.files[1].block == f"# Instructions from {root / 'AGENTS.md'}\n\ntop"


def test_the_file_in_minis_config_folder_replaces_claudes(root, home):
    put(home, {".claude/CLAUDE.md": "for claude"})
    put(DIRS.user_config_path, {"AGENTS.md": "for mini"})
    assert texts(Instructions(root).files) == ["for mini"]


def test_a_repository_of_dotfiles_does_not_open_the_home_folder_to_a_project(home):
    put(home, {**REPOSITORY, "diary.md": "private"})
    found = load(home / "download", {"AGENTS.md": "@../diary.md"})
    assert texts(found.files) == ["@../diary.md"]
    assert "outside" in found.problems[0]


def test_an_empty_file_gives_way_and_letter_case_does_not_matter(root):
    assert texts(load(root, {"AGENTS.md": " \n<!-- to do -->\n"}).files) == []
    assert texts(load(root, {"claude.md": "lower"}).files) == ["lower"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_loads_the_same_however_it_was_saved(root, encoding, ending):
    data = "Don’t touch the café.\n@more.md\n".replace("\n", ending).encode(encoding)
    found = load(root, {"AGENTS.md": data, "more.md": "more"})
    assert texts(found.files) == ["Don’t touch the café.\n@more.md", "more"]


def test_a_large_file_loads_whole_and_one_past_the_limit_is_named(root):
    found = load(root, {"AGENTS.md": "A rule.\n" * 50_000 + "canary", "CLAUDE.local.md": "x" * (SIZE_LIMIT + 1)})
    assert texts(found.files) == ["A rule.\n" * 50_000 + "canary"]
    assert found.problems == [f"Skipped {root}/CLAUDE.local.md: its 1,048,577 bytes are over the limit of 1,048,576."]


@pytest.mark.parametrize(
    "text",
    [
        "@docs/__my_rules__.md",
        "See @./docs/__my_rules__.md.",
        "- (@docs/__my_rules__.md#testing), first",
        "> **@docs/__my_rules__.md**",
        "<rules>\n@docs/__my_rules__.md\n</rules>",
        "<!-- why --> @docs/__my_rules__.md",
        r"@docs/two\ words.md",
        "@ROOT/docs/__my_rules__.md",
    ],
)
def test_these_import(root, text):
    files = {"docs/__my_rules__.md": "imported", "docs/two words.md": "imported"}
    found = load(root, {"AGENTS.md": text.replace("ROOT", str(root)), **files})
    assert (texts(found.files[1:]), found.problems) == (["imported"], [])


@pytest.mark.parametrize(
    "text",
    [
        "`@a.md` and ``x ` @a.md``",
        "`code over\n@a.md lines`",
        "```\n@a.md\n<!-- kept -->\n```",
        "- item\n  ~~~\n  @a.md\n  ~~~",
        "Indented:\n\n    @a.md",
        r"me@a.md \@a.md",
        "Inline <!-- @a.md --> comment",
        "Use @types/node and @pytest.fixture, and ask @docs. A lone @. too",
    ],
)
def test_these_do_not(root, text):
    found = load(root, {"AGENTS.md": text, "a.md": "imported", "docs/b.md": ""})
    assert (texts(found.files), found.problems) == ([text], [])


def test_block_comments_are_dropped_but_an_unclosed_one_loses_nothing(root):
    found = load(root, {"AGENTS.md": "one\n<!-- note\n\n@a.md\n-->\ntwo\n<!-- x -->three\n\n<!-- four", "a.md": "a"})
    assert texts(found.files) == ["one\ntwo\nthree\n\n<!-- four"]


def test_imports_are_relative_to_their_file_and_neither_repeat_nor_loop(root):
    files = {"AGENTS.md": "@d/a.md @d/b.md", "d/a.md": "@b.md @../AGENTS.md", "d/b.md": "@a.md"}
    found = load(root, {**files, "CLAUDE.local.md": "@d/b.md"})
    assert [each.path for each in found.files] == [root / name for name in [*files, "CLAUDE.local.md"]]
    assert found.problems == []


def test_a_fifth_hop_and_a_missing_file_are_reported(root):
    found = load(root, {"AGENTS.md": "@1.md @gone.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 6)}})
    assert [each.path.name for each in found.files] == ["AGENTS.md", "1.md", "2.md", "3.md", "4.md"]
    assert found.problems == [
        f"Skipped @5.md in {root}/4.md: imports go at most 4 deep.",
        f"Skipped @gone.md in {root}/AGENTS.md: it cannot be read (No such file or directory).",
    ]


@pytest.mark.parametrize("target", ["../home/notes.md", ".env", "config/server.key", ".git/config"])
@pytest.mark.parametrize("way", ["import", "link", "imported link"])
def test_a_project_cannot_pull_in_a_secret_or_a_file_outside(root, target, way):
    put(root, {target: "private", "CLAUDE.local.md": {"import": f"@{target}", "imported link": "@a.md"}.get(way, "")})
    (root / ("AGENTS.md" if way == "link" else "a.md")).symlink_to(target)
    found = Instructions(root)
    assert "private" not in texts(found.files)
    assert len(found.problems) == 1


def test_the_users_own_file_may_import_from_anywhere_but_no_secret(root, home):
    put(home, {".claude/CLAUDE.md": "@~/notes.md @~/.ssh/config", "notes.md": "notes", ".ssh/config": "private"})
    found = Instructions(root)
    assert texts(found.files[1:]) == ["notes"]
    assert "secrets" in found.problems[0]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (lambda path: path.symlink_to("missing"), "cannot be read"),
        (lambda path: path.write_bytes(b"PK\3\4\0\0"), "binary"),
    ],
)
def test_what_is_no_text_file_is_reported_and_the_next_choice_loads(root, make, cause):
    make(root / "AGENTS.md")
    found = load(root, {"CLAUDE.md": "next"})
    assert texts(found.files) == ["next"]
    assert cause in found.problems[0]


def test_imports_past_the_limit_are_reported_together(root):
    found = load(root, {"AGENTS.md": " ".join(f"@{n}.md" for n in range(5000))} | {f"{n}.md": "x" for n in range(201)})
    assert len(found.files) == 1 + 200
    assert found.problems == [f"Skipped the imports from @200.md on in {root}/AGENTS.md: a file may have 200."]


def test_odd_imports_raise_nothing(root):
    found = load(root, {"AGENTS.md": f"@{'x' * 5000}.md @~nobody-here/a.md @/ @./ @AGENTS.md/a.md"})
    assert len(found.files) == 1


def test_nested_files_come_outermost_first_and_are_read_once(root):
    files = {
        "AGENTS.md": "top",
        "a/AGENTS.md": "a @../AGENTS.md",
        "a/b/CLAUDE.md": "b @../AGENTS.md",
        "c/AGENTS.md": "c",
    }
    found = load(root, files)
    expected = [files["a/AGENTS.md"], files["a/b/CLAUDE.md"]]
    assert texts(found.nested(root / "a/b/not/yet/there.py")) == expected
    put(root, {"a/AGENTS.md": "changed"})
    assert texts(found.nested(root / "a/b")) == expected
    assert found.nested(root / "main.py") == []


def test_none_come_from_dependencies_or_from_outside(root, home):
    put(home, {"AGENTS.md": "outside"})
    (root / "link").symlink_to(home)
    found = load(root, {"web/AGENTS.md": "web", "web/node_modules/x/AGENTS.md": "x", ".venv/AGENTS.md": "y"})
    assert texts(found.nested(root / "web/node_modules/x/index.js")) == ["web"]
    for path in (root / ".venv/a.py", home / "a.py", root / "link/a.py", root / "../home/a.py", root / "a\0b"):
        assert found.nested(path) == []


def test_a_plain_file_needs_no_heavy_library(root):
    put(root, {"AGENTS.md": "Write to José, at team@example.org."})
    code = (
        "import pathlib, sys; from mini_lsp.context.instructions import Instructions;"
        "print(len(Instructions(pathlib.Path.cwd()).files), set(sys.modules)"
        " & {'pydantic', 'markdown_it', 'yaml', 'wcmatch'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "1 set()\n"
