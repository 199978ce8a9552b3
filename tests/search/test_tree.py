import os
import random
import subprocess

import pytest

from mini_lsp.base.folders import Folders
from mini_lsp.search.tree import Tree
from tests.rig import REPOSITORY, needs, put


def listed(root):
    return Tree(root, Folders()).files()


def git(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True).stdout


def test_dotfiles_are_listed_and_ignored_files_are_not_even_without_git(root):
    rules = {".gitignore": "*.log\nbuild/\n", "src/.gitignore": "!keep.log\n"}
    put(root, rules | dict.fromkeys([".github/ci.yml", "z", "a.log", "build/x", "src/keep.log", "src/b.log"], ""))
    assert listed(root) == [".gitignore", "z", ".github/ci.yml", "src/.gitignore", "src/keep.log"]


def test_links_and_pipes_are_left_out(root, home):
    put(root, {"a": ""})
    put(home, {"private": ""})
    (root / "out").symlink_to(home)
    (root / "loop").symlink_to(root)
    (root / "file").symlink_to(home / "private")
    os.mkfifo(root / ".gitignore")
    assert listed(root) == ["a"]


def test_rules_above_root_hold_within_the_repository_only(root):
    put(root.parent, {".gitignore": "outer\n"})
    put(root, {**REPOSITORY, ".git/info/exclude": "local\n", ".gitignore": "/app/made\n"})
    put(root / "app", dict.fromkeys(["outer", "local", "made", "sub/made"], ""))
    assert listed(root / "app") == ["outer", "sub/made"]


@pytest.mark.parametrize("rule", ["*", "app/", "app/**"])
def test_a_project_that_the_repository_around_it_ignores_still_has_its_files(root, rule):
    put(root, {**REPOSITORY, ".gitignore": rule, "app/.gitignore": "b", "app/a": "", "app/b": ""})
    assert listed(root / "app") == [".gitignore", "a"]


def test_a_repository_within_has_its_own_rules(root):
    put(root / "lib", REPOSITORY)
    put(root, {".gitignore": "*.c", "lib/.git/info/exclude": "*.o", "lib/a.c": "", "lib/a.o": ""})
    assert listed(root) == [".gitignore", "lib/a.c"]


@needs("git")
def test_a_worktree_uses_the_excludes_of_its_repository(root, home):
    git(home, "init")
    git(home, "commit", "--allow-empty", "-m", "Start")
    git(home, "worktree", "add", str(root))
    put(home, {".git/info/exclude": "b"})
    put(root, {"a": "", "b": ""})
    assert listed(root) == ["a"]


def test_a_folder_that_git_would_not_take_for_a_repository_is_none(root):
    put(root, {".gitignore": "*.c", "lib/.git/stray": "", "lib/a.c": "", "lib/a.o": ""})
    assert listed(root) == [".gitignore", "lib/a.o"]


def test_every_change_shows_at_once(root):
    tree = Tree(root, Folders())
    put(root, {".gitignore": "a", "sub/a": "", "sub/b": ""})
    assert tree.files() == [".gitignore", "sub/b"]
    put(root, {".gitignore": "b"})
    assert tree.files() == [".gitignore", "sub/a"]
    (root / "sub/a").rename(root / "sub/c")
    assert tree.files() == [".gitignore", "sub/c"]


def test_it_stops_past_the_limit(root):
    put(root, dict.fromkeys(["a", "b/c", "b/d", "e/f"], ""))
    tree = Tree(root, Folders())
    assert tree.files(1) == ["a", "b/c"]
    assert len(tree.files(4)) == 4


def test_no_rule_takes_long(root):
    deep = "a/" * 60 + "a" * 200
    put(root, {".gitignore": "*a" * 40 + "*[b]\n" + "**/a/" * 20 + "b/*\n[z-a]\n[\n\\", deep: ""})
    assert listed(root) == [".gitignore", deep]


@needs("git")
def test_any_rules_ignore_what_git_does(root):
    rng = random.Random(3)
    folders, files = ["a", "b", "ab", "d e"], ["a.c", "b.c", "c", "x1", "é", "#h", "!n", "s ", "[a]", "{a,b}", "-"]
    wild = ["*", "**", "*.c", "x?", "a*", "*b*", "[ab]", "[!a]*", "[a-c].c", "x[[:digit:]]", "[]-]", "**b", "*.[^h]"]
    segments = [*folders, *folders, *files[:5], *wild, "\\#h", "#h", "\\!n", "s\\ ", "c  ", "\\[a]", "{a,b}"]

    def rule():
        body = "/".join(rng.choices(segments, k=rng.choice([1, 1, 1, 2, 2, 3])))
        return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + body + rng.choice(["", "", "/"])

    git(root, "init")
    paths = {"/".join([*rng.choices(folders, k=rng.randint(0, 3)), rng.choice(files)]) for _ in range(200)}
    put(root, dict.fromkeys(paths, ""))
    tree = Tree(root, Folders())
    for _ in range(150):
        places = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"]
        rules = {place: rng.choice(["\n", "\r\n"]).join(rule() for _ in range(rng.randint(0, 5))) for place in places}
        put(root, rules)
        expected = git(root, "ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]
        assert sorted(tree.files()) == sorted(expected), rules
