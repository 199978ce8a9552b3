import re

import pytest

from mini_lsp.base.errors import MiniError
from mini_lsp.policy import rules
from mini_lsp.policy.shell.programs import analyse
from tests.rig.user import as_new_user  # noqa: F401


@pytest.mark.parametrize(
    ("rule", "line", "matches"),
    [
        ("Bash(ls *)", "ls", True),
        ("Bash(ls *)", "ls  -l 'a b'", True),
        ("Bash(ls *)", "lsof", False),
        ("Bash(ls *)", "'ls x'", False),
        ("bash(ls:*)", "ls -l", True),
        ("Bash(ls:*)", "lsof", False),
        ("Bash(ls*)", "lsof", True),
        ("Bash(git * main)", "git push origin main", True),
        ("Bash(npm test)", "npm test -- x", False),
        ('Bash(git commit -m "a b")', "git commit -m 'a b'", True),
        ("Bash(a [b]?)", "a '[b]?'", True),
        ("Bash(a [b]?)", "a bc", False),
        ("Bash(" + "a*" * 30 + "b)", "a" * 5000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_command_patterns(root, rule, line, matches):
    (parsed,) = rules.parse([rule], root, wide=False).commands
    assert parsed.matches(analyse(line).commands[0].words) == matches


@pytest.mark.parametrize(
    ("pattern", "path", "allows", "restricts"),
    [
        ("*.log", "project/a/b.log", True, True),
        ("*.log", "home/b.log", False, False),
        ("notes", "project/a/notes/b", True, True),
        ("src/**", "project/src/a/b", True, True),
        ("src/**", "project/lib/src/b", False, True),
        ("src/**", "project/SRC/b", False, True),
        ("src/**", "project/src2/b", False, False),
        ("src/*.py", "project/src/a/b.py", False, False),
        ("./a.txt", "project/b/a.txt", False, False),
        ("/a.txt", "project/a.txt", True, True),
        ("../home/*.md", "home/a.md", True, True),
        ("~/notes/**", "home/notes/a", True, True),
        ("build/", "project/a/build/b", True, True),
        ("build/", "project/a/build", False, False),
        ("src/**/", "project/src/a", False, True),
        ("*.p[ye]", "project/.hidden/.a.py", True, True),
        ("{a,b}", "project/a", False, True),
        ("{a,b}", "project/{a,b}", True, True),
        ("**/*.{pem,txt}", "project/a/b.txt", False, True),
        ("**/*.{pem,txt}", "project/a/b.py", False, False),
        ("./{a/b,c{1,2}}/**", "project/c2/d", False, True),
        ("{~/notes,./notes}/**", "home/notes/a", False, True),
        ("{,a}", "project/b/c", False, False),
        (r"\{a,b\}", "project/a", False, False),
        ("*.log ", "project/a.log", True, True),
        ("*a" * 40 + "*b", "project/" + "a" * 200, False, False),
        ("**/a/" * 20 + "b", "project/" + "a/" * 60 + "c", False, False),
        ("/TMP/home/**/*.md", "home/a/b/c.md", True, True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_path_patterns(root, pattern, path, allows, restricts):
    rule = f"Read({pattern.replace('TMP', str(root.parent))})"
    found = [bool(rules.parse([rule], root, wide=wide).for_path("read", str(root.parent / path))) for wide in (0, 1)]
    assert found == [allows, restricts]


@pytest.mark.parametrize("name", ["a.py", "app/[id]/*.ts", "a (1).txt", "what? ", "#a", "!a", "{a,b}"])
def test_the_rule_for_a_file_matches_that_file_alone(root, name):
    parsed = rules.parse([rules.for_path("Edit", root / name, root)], root, wide=False)
    assert parsed.for_path("edit", str(root / name))
    assert not any(parsed.for_path("edit", str(root / other)) for other in (f"x/{name}", "app/i/a.ts", "whats "))


def test_braces_with_too_many_alternatives_are_refused(root):
    with pytest.raises(MiniError, match="is not a rule: its braces give more than 200 alternatives"):
        rules.parse(["Read({1..999})"], root, wide=True)


@pytest.mark.parametrize(
    ("rule", "tool", "matches"),
    [
        ("mcp__db", "mcp__db__query", True),
        ("mcp__db", "mcp__db2__query", False),
        ("mcp__db__*", "mcp__db__query", True),
        ("mcp__db__query", "mcp__db__query_all", False),
        ("Deploy", "deploy", True),
        ("Bash(*)", "bash", True),
        ("Agent", "task", True),
    ],
)
def test_tool_names(root, rule, tool, matches):
    assert bool(rules.parse([rule], root, wide=False).for_tool(tool)) == matches


@pytest.mark.parametrize(
    "rule",
    ["", "Bash(ls", "Bash()", "Bash( )", "Bash(a 'b)", "rm -rf", "Read(!a)", "Read(a[b)", "Read(a\\)", "deploy(prod)"],
)
def test_a_malformed_rule_is_named(root, rule):
    with pytest.raises(MiniError, match=re.escape(f"`{rule}` is not a rule")):
        rules.parse([rule], root, wide=True)
