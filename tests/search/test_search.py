import asyncio
import mmap
import os
import random
import shutil

import pytest
import regex

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Folders, settled
from mini_lsp.search import globs
from mini_lsp.search.found import LIMIT
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.search import IGNORED, SMALL_FILES, WHOLE_BYTES, Search
from mini_lsp.search.tree import Tree
from mini_lsp.tools import glob, grep
from tests.rig import needs, put
from tests.rig.editor import until

FILLER = {f"zz/{n % 7}/{n}": "" for n in range(SMALL_FILES + 1)}


def search(root, path="", only=None, unsaved=None, may_read=lambda path: True, rg="rg"):
    chosen = globs.parse(only) if only else None
    top = root / path / (chosen.base if chosen else "")
    buffers = {root / name: text for name, text in (unsaved or {}).items()}
    return Search(Tree(root, Folders()), top, chosen, buffers, may_read, lambda: rg and shutil.which(rg))


def shown(root, found):
    return lambda name: (found.top / name).relative_to(root).as_posix()


def names(root, pattern, **options):
    found = search(root, only=pattern, **options)
    return glob.report(found, shown(root, found)).splitlines()


def lines(root, pattern, **options):
    found = search(root, **options)
    return grep.report(found, pattern, shown(root, found)).splitlines()


@pytest.fixture(params=["small", pytest.param("ripgrep", marks=needs("rg")), "large"])
def find(request, root):
    """grep, by each of its routes."""
    put(root, {} if request.param == "small" else FILLER)
    return lambda pattern, **options: lines(root, pattern, rg=None if request.param == "large" else "rg", **options)


def stand_in(home, script):
    put(home, {"rg": f"#!/bin/sh\n{script}\n"})
    (home / "rg").chmod(0o755)
    return str(home / "rg")


def test_lines_come_in_order_under_their_files(root, find):
    put(root, {"b": "x\nhit hit\nhit", ".github/a": "\n\nhit\n", "c": "miss", "-d": "hit", ".git/e": "hit"})
    assert find("hit") == ["-d", "1:hit", "b", "2:hit hit", "3:hit", ".github/a", "3:hit"]
    assert find("absent") == ["No matches."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_however_it_was_saved(root, find, encoding, ending):
    put(root, {"a": f"café = 1{ending}thé = 2{ending}".encode(encoding)})
    for pattern in "^café = 1$", r"^\w{4}\b", "caf. =", "(?i)CAFÉ":
        assert find(pattern) == ["a", "1:café = 1"]
    assert find(r"^th[^e] = \d$") == ["a", "2:thé = 2"]


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_utf_32_is_binary(root, find, encoding):
    put(root, {"a": "\ufeffhit\n".encode(encoding)})
    assert find("hit") == find("[h][i]") == ["No matches."]
    assert find("hit", path="a") == ["[Not searched: a (binary).]"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_letters_that_equal_ascii_ones_but_for_case_are_found(root, find, encoding):
    cases = [
        ("İstanbul", ["istanbul", "(istanbul)", "istanbul(?!x)", "^[a-z]{8}$"]),
        ("ılık", ["ILIK", "^[A-Z]{4}$"]),
        ("Waſſer", ["wasser", "ss"]),
        ("300 \N{KELVIN SIGN}", ["300 k"]),
        ("izmir", ["İzmİr", r"\u0130zm", "[Ĩ-İ]zm"]),
        ("IRMAK", ["ırmak"]),
    ]
    for line, patterns in cases:
        put(root, {"a": line.encode(encoding)})
        for pattern in patterns:
            assert find(f"(?i){pattern}") == find(f"(?i){pattern}", path="a") == ["a", f"1:{line}"], pattern


def test_unsaved_text_stands_in_for_the_disk(root, find):
    put(root, {"a": "old", "c": "new", ".gitignore": "*.log"})
    unsaved = {"a": "new", "b/fresh": "\nnew", "x.log": "new", root.parent / "outside": "new"}
    assert find("new", unsaved=unsaved) == ["a", "1:new", "c", "1:new", "b/fresh", "2:new"]
    assert find("old", unsaved=unsaved) == ["No matches.", IGNORED.format("x.log")]
    assert (
        find("new", path="b", unsaved=unsaved) == find("new", path="b/fresh", unsaved=unsaved) == ["b/fresh", "2:new"]
    )
    assert names(root, "fresh", unsaved=unsaved) == ["b/fresh"]


def test_an_ignored_folder_is_searched_when_it_is_named(root, find):
    put(root, {".gitignore": "node_modules/\ndist/\n*.log", ".venv/.gitignore": "*"})
    put(root, dict.fromkeys(["node_modules/p/dist/a.js", ".venv/lib/b.py", "src/c.log", "src/dist/d.js"], "hit"))
    assert find("hit") == ["No matches.", IGNORED.format("node_modules/, .venv/, src/dist/, src/c.log")]
    assert find("hit", path="src")[0].startswith("No files to search")
    for options in {"path": "node_modules/p"}, {"only": "node_modules/**"}, {"only": "**/node_modules/**/*.js"}:
        assert find("hit", **options) == ["node_modules/p/dist/a.js", "1:hit"]
    for options in {"path": ".venv"}, {"path": ".venv/lib"}, {"only": "{.venv,src}/**/*.{py,js}"}:
        assert find("hit", **options) == [".venv/lib/b.py", "1:hit"]
    assert find("hit", path="src/c.log") == find("hit", only="c.log") == ["src/c.log", "1:hit"]


def test_a_file_that_may_not_be_read_leaves_no_trace_unless_it_is_named(root, find):
    put(root, {".env": "K=canary", "a": "K=1", "odd/.env": b"K=\x81\x8d\xff", "slow/.env": "K=" + "a" * 60 + "!"})
    options = {"may_read": lambda path: path.name != ".env"}
    assert find("K=", **options) == find("K=", unsaved={".env": "K=typed"}, **options) == ["a", "1:K=1"]
    assert find("K=(a|aa)+$", **options) == ["No matches."]
    assert find("canary", only=".env", **options) == find("absent", only=".env", **options)
    assert find("canary", only=".env", **options) == find("canary", only="absent", **options)
    assert names(root, ".env", **options)[0].startswith("No files match")
    assert find("K=", path=".env", **options) == [".env", "1:K=canary"]


def test_a_huge_line_shows_its_match(root, find):
    put(root, {"a": "x" * 2_500_000 + "needle" + "y" * 2_500_000})
    name, line, note = find("needle")
    assert name == "a" and "xneedley" in line and len(line) < 300
    assert "cut" in note


def test_long_output_is_cut_and_says_where_the_rest_is(root, find):
    put(root, {"a": "hit é\n" * 2000, "b": "hit\n" * 3})
    result = find("hit")
    assert len("\n".join(result).encode()) < LIMIT + 300
    assert f"Lines not shown: a ({2000 - len(result[1:-1])}), b (3). Narrow" in result[-1]
    put(root, {"b": "hit\n" * 100_000})
    assert "and more" in find("hit")[-1]


def test_what_is_not_text_gives_a_short_answer(root, find):
    put(root, {"image": b"hit\0\0\x81", "other": b"hit " + bytes(range(128, 256))})
    os.mkfifo(root / "pipe")
    assert find("hit") == ["No matches.", "[Not searched: other (in no known encoding).]"]
    assert "Not searched: image" in find("hit", path="image")[-1]
    assert "not a regular file" in find("hit", path="pipe")[-1]
    with pytest.raises(MiniError, match="does not exist"):
        find("hit", path="missing")


def test_a_file_too_large_to_hold_is_searched_to_its_end(root, find):
    count = WHOLE_BYTES // 100
    put(root, {"log": "hit\r\n" + ("x" * 99 + "\r\n") * count + "hit é", "image": b"\0\0hit" + bytes(WHOLE_BYTES)})
    assert find("hit") == find("hit", path="log") == ["log", "1:hit", f"{count + 2}:hit é"]


def test_a_pattern_that_backtracks_is_given_up_and_the_rest_stands(root):
    put(root, {"a": "a" * 60 + "!", "b": "aa"})
    assert lines(root, "a(a|aa)+$") == ["b", "1:aa", "[Not searched: a (the pattern is too slow on it).]"]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("total(", "Escape"),
        ("[a", "Not a regular expression"),
        ("*a", "Not a regular expression"),
        (r"a\nb", "one line"),
        ("((a{999}){999}){999}", "repeats too much"),
        ("(" * 30 + "a" + ")+" * 30, "repeats too much"),
        ("(" * 2000, "nested"),
        ("(?R)", "cannot hold"),
        ("a" * 10_000, "longer than"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, reason):
    with pytest.raises(MiniError, match=reason):
        Pattern(pattern)


def test_braces_that_count_nothing_are_text(root, find):
    put(root, {"a": 'print(f"{e}")\nprint(f"e")\n'})
    assert find('f"{e}"') == ["a", '1:print(f"{e}")']


def test_a_ripgrep_that_fails_changes_nothing(root, home):
    put(root, FILLER | {"a": "hit"})
    assert lines(root, "hit", rg=stand_in(home, "echo unknown flag >&2; exit 2")) == ["a", "1:hit"]


async def test_cancelling_ends_ripgrep(root, home):
    put(root, FILLER)
    found = search(root, rg=stand_in(home, f"echo $$ > {home}/new; mv {home}/new {home}/pid; exec sleep 100"))
    task = asyncio.create_task(found.run(lambda: grep.report(found, "hit", str)))
    await until((home / "pid").exists)
    task.cancel()

    def gone():
        try:
            os.kill(int((home / "pid").read_text()), 0)
        except ProcessLookupError:
            return True

    assert await until(gone)


@needs("rg")
def test_any_pattern_finds_the_same_lines_with_and_without_ripgrep(root, home):
    rng = random.Random(4)
    words = ["ab", "Ab", "b", "café", "É", "1", "22", " ", " ", "\t", "_", "a.b", "(", "’", "<"]
    texts = {}
    for n in range(60):
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        own = ["".join(rng.choices(words + ["日本"] * (encoding != "cp1252"), k=rng.randint(0, 4))) for _ in range(2)]
        texts[f"d{n % 3}/f{n:02}"] = own
        put(root, {f"d{n % 3}/f{n:02}": "".join(line + rng.choice(["\n", "\r\n"]) for line in own).encode(encoding)})
    put(root, FILLER)
    atoms = ["ab", "b", "caf", "é", "日", "2", " ", r"\.", r"\(", r"\<", ".", r"\w", r"\W", r"\d", r"\s", r"\S", "[^a]"]
    atoms += ["[a-é]", "[[:upper:]]", r"\p{Lu}", r"\xe9", "(ab|1)", "(?:é|)", "(?i:a)", "(?>b+)", r"(\d)\1"]
    atoms += ["[a&&b]", "[[b]", "[^[]", r"[\W_]", "{"]
    edges = ["^", "$", r"\b", r"\b", r"\B", r"\A", r"\Z", "(?=b)", r"(?!\s)", "(?<!a)", "|"]

    def piece():
        repeat = rng.choice(["", "", "", "", "*", "+", "?", "{2}", "{,2}", "+?", "*+"])
        return rng.choice(atoms) + repeat if rng.random() < 0.7 else rng.choice(edges)

    # Were ripgrep to refuse a pattern, the search would go on without it and prove nothing.
    rg = stand_in(home, f'exec {shutil.which("rg")} "$@" 2>> {home}/complaints')
    matched = 0
    for _ in range(120):
        pattern = rng.choice(["", "", "(?i)"]) + "".join(piece() for _ in range(rng.randint(1, 4)))
        numbered = [(name, number, line) for name in sorted(texts) for number, line in enumerate(texts[name], 1)]
        expected = [each for each in numbered if regex.search(pattern, each[2])]
        for program in rg, None:
            assert [hit[:3] for hit in search(root, rg=program).hits(Pattern(pattern))] == expected, (pattern, program)
        matched += bool(expected)
    assert matched > 40
    assert (home / "complaints").read_text() == ""


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["a.py", ".ci/b.py", "src/c.py", "src/deep/d.py"]),
        ("./*.py", ["a.py"]),
        ("src/*.py", ["src/c.py"]),
        ("*/*.py", [".ci/b.py", "src/c.py"]),
        ("src/**/*.{py,ts}", ["src/c.py", "src/[id]/e.ts", "src/deep/d.py"]),
        ("{a,{c,d}}.p?", ["a.py", "src/c.py", "src/deep/d.py"]),
        ("[a-c].py", ["a.py", ".ci/b.py", "src/c.py"]),
        ("src/[id]/*", ["src/[id]/e.ts"]),
        ("deep", ["src/deep/d.py"]),
        ("src/deep/", ["src/deep/d.py"]),
        ("!*.py", ["src/[id]/e.ts"]),
    ],
)
def test_globs(root, pattern, expected):
    put(root, dict.fromkeys(["a.py", ".ci/b.py", "src/c.py", "src/deep/d.py", "src/[id]/e.ts"], ""))
    assert names(root, pattern) == expected


def test_a_long_list_of_names_is_cut_and_says_where(root):
    put(root, {f"{n:04}-{'x' * 30}": "" for n in range(1000)})
    *listed, note = names(root, "*")
    assert len("\n".join(listed)) < glob.LIMIT + 100
    assert f"from {len(listed):04}-" in note


def test_a_name_stays_on_its_line(root):
    put(root, {"a\n1:b": "hit"})
    assert names(root, "*") == [r"a\n1:b"]
    assert lines(root, "hit") == [r"a\n1:b", "1:hit"]


@pytest.mark.parametrize("pattern", ["{a,b}" * 40, "{a," * 600, "*/../x", "a" * 10_000])
def test_a_glob_past_the_limits_is_refused(pattern):
    with pytest.raises(MiniError):
        globs.parse(pattern)


async def test_a_write_that_leaves_the_files_times_alone_is_found(root):
    put(root, {"f": "first\n"})
    with open(root / "f", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:5] = b"early"
        await until(lambda: settled((root / "f").stat()))
        assert lines(root, "early") == ["f", "1:early"]
        mapped[:5] = b"later"
        assert lines(root, "later") == ["f", "1:later"]
