"""A search that finds nothing says what it did not look in, and why the call may be at fault."""

import pytest

from mini_lsp.search.search import IGNORED
from tests.rig import needs, put
from tests.rig.api import Call, grep
from tests.search.test_search import find, lines, names  # noqa: F401
from tests.search.test_tree import git
from tests.tools.test_grep_and_glob import glob, results


@needs("git")
def test_a_tracked_file_is_searched_though_a_rule_matches_it(root, find):  # noqa: F811
    tracked = ["a.log", "dist/b.js", "dist/deep/c.js", "dist/gone.js", "lib/d.log"]
    put(root, {".gitignore": "*.log\ndist/"} | dict.fromkeys([*tracked, "x.log", "dist/x.js", "dist/x/y.js"], "hit"))
    git(root, "init")
    git(root, "add", "-f", *tracked)
    (root / "dist/gone.js").unlink()
    assert find("hit")[::2] == ["a.log", "dist/b.js", "dist/deep/c.js", "lib/d.log"]
    assert find("hit", path="lib") == ["lib/d.log", "1:hit"]
    assert find("typed", unsaved={"dist/b.js": "typed"}) == ["dist/b.js", "1:typed"]
    assert names(root, "*.js") == ["dist/b.js", "dist/deep/c.js"]
    assert names(root, "a.log") == ["a.log"]
    assert find("absent") == ["No matches.", IGNORED.format("x.log, dist/x/, dist/x.js")]


@needs("git")
async def test_each_repositorys_index_counts_as_it_is_now_and_opens_no_secret(start, api, root, home):
    files = dict.fromkeys(["a.log", "b.log", "lib/c.log", "z/d.log", "out/e"], "hit") | {".env": "hit canary"}
    editor = await start(files | {".gitignore": "*.log\n.env\nout", "lib/.gitignore": "*.log"})
    git(root / "lib", "init")
    git(root / "lib", "add", "-f", "c.log")
    git(root, "init")
    git(root, "add", "-f", "a.log", "z/d.log", "out/e", ".env")
    (root / "out").rename(home / "out")
    (root / "out").symlink_to(home / "out")
    assert await results(editor, api, grep("hit", files_only=True)) == ["a.log (1)\nz/d.log (1)\nlib/c.log (1)"]
    git(root, "add", "-f", "b.log")
    git(root, "rm", "--cached", "a.log")
    assert await results(editor, api, glob("*.log")) == ["b.log\nz/d.log\nlib/c.log"]


async def test_what_is_ignored_is_named_in_brief_unless_it_may_not_be_read(start, api):
    files = ["node_modules/a.js", "a/__pycache__/b", "c/__pycache__/d", "c/e.log", ".env", "private/f", "c/g.py"]
    rules = "node_modules\n__pycache__\n*.log\n.env\nprivate"
    editor = await start(
        dict.fromkeys(files, "hit") | {".gitignore": rules}, permissions={"deny": ["Read(private/**)"]}
    )
    calls = grep("absent"), glob("c/*.log"), grep("absent", glob="c/*.py"), grep("hit", glob="**/__pycache__/")
    assert await results(editor, api, *calls) == [
        "No matches.\n" + IGNORED.format("node_modules/, **/__pycache__/, c/e.log"),
        "No files match. Secret files are not listed.\n" + IGNORED.format("c/e.log"),
        "No matches.",
        "a/__pycache__/b\n1:hit\nc/__pycache__/d\n1:hit",
    ]


def test_many_ignored_files_are_not_all_named(root):
    put(root, {".gitignore": "[a-j]"} | dict.fromkeys("abcdefghij", ""))
    assert lines(root, "absent") == ["No matches.", IGNORED.format("a, b, c, d, e, f, g, h, and more")]


@pytest.mark.parametrize(
    ("pattern", "meant", "line"),
    [
        (r"apple\|pear", "apple|pear", "a pear"),
        (r"(?i)apple\|pear", "(?i)apple|pear", "PEAR"),
        (r"total(\|sum(", r"total\(|sum\(", "sum(1)"),
        (r"def total\(\|main\(\)", r"def total\(|main\(\)", "main()"),
        (r"^\(let\|var\) x", "^(let|var) x", "var x"),
        (r"\(ab\)\+c", "(ab)+c", "ababc"),
        (r"\<word\>", r"\bword\b", "a word"),
        (r"v[0-9]\+\.[0-9]\{2,3\}", r"v[0-9]+\.[0-9]{2,3}", "v10.22"),
    ],
)
def test_greps_basic_syntax_is_understood_where_nothing_else_matches(root, pattern, meant, line):
    put(root, {"a": line})
    assert lines(root, pattern) == ["a", f"1:{line}", f"[Nothing matches it as written, so it was taken as {meant}]"]


def test_an_escape_that_may_be_meant_is_left_as_it_is(root):
    put(root, {"a": "x|y\ncolour C a b\n"})
    assert lines(root, r"x\|y") == ["a", "1:x|y"]
    for pattern in r"a \| b", r"a\|\|b", r"C\+\+", r"absent\(\)", r"absent|b\|c", r"z[\|]":
        assert lines(root, pattern) == ["No matches."]
    assert lines(root, r"colou\?r") == [
        "No matches.",
        "[A backslash makes a sign plain. For grep's operator, write colou?r]",
    ]


async def test_a_comma_in_a_glob_is_explained(start, api, root):
    editor = await start(dict.fromkeys(["a.py", "src/b.ts", "c,d"], "hit"))
    advice = "[A comma outside braces is part of a name. For any of several, write {%s}]"
    calls = grep("hit", glob="*.py, *.ts"), glob("a.py,src/b.ts"), glob("{a.py,src/b.ts}"), glob("c,d"), glob("*.{c,h}")
    assert await results(editor, api, *calls) == [
        "No files to search. A secret file must be named.\n" + advice % "*.py,*.ts",
        f"{root}/a.py,src does not exist.\n" + advice % "a.py,src/b.ts",
        "a.py\nsrc/b.ts",
        "c,d",
        "No files match. Secret files are not listed.",
    ]


async def test_greps_options_from_claude_code_are_taken(start, api):
    editor = await start({"a.py": "1\nhit\nhit\n", "b.rs": "hit", "c.go": "hit", "src/d.pyi": "hit"})
    cases = [
        ({"type": "py"}, "a.py\n2:hit\n3:hit\nsrc/d.pyi\n1:hit"),
        ({"type": "rust", "-C": None, "offset": None}, "b.rs\n1:hit"),
        ({"type": "go", "multiline": "false"}, "c.go\n1:hit"),
        ({"type": "python", "glob": "src/**"}, "src/d.pyi\n1:hit"),
        ({"type": "py", "offset": "1"}, "a.py\n3:hit\nsrc/d.pyi\n1:hit"),
        ({"offset": 2, "files_only": True}, "c.go (1)\nsrc/d.pyi (1)"),
        ({"offset": 5}, "No matches after the first 5."),
        ({"pattern": "HIT", "-i": "true", "-C": "1", "path": "a.py"}, "a.py\n1-1\n2:hit\n3:hit"),
        ({"pattern": "HIT", "-i": "false"}, "No matches."),
    ]
    calls = [Call("grep", {"pattern": "hit"} | options) for options, _ in cases]
    assert await results(editor, api, *calls) == [result for _, result in cases]


async def test_a_glob_finds_an_accent_in_either_spelling(start, api):
    editor = await start({"e\u0301.txt": "x"})
    api.script(Call("glob", {"pattern": "**/\u00e9*"}))
    await editor.run()
    assert api.result() == "e\u0301.txt"
