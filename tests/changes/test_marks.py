"""Hunks fall as git's do, and follow any mix of mini's changes and the user's."""

import itertools
import random
import re
import subprocess

import pytest

from mini_lsp.changes.marks import MOST_HUNKS, add, follow, undo
from mini_lsp.text.diff import hunks, patch
from mini_lsp.text.lines import split_lines
from tests.rig import needs, put

FUNCTIONS = "".join(f"@route\ndef {name}():\n    work()\n    return None\n\n\n" for name in "abc")
BRACES = "".join(f"/**\n * {name}\n */\nfunction {name}() {{\n  go();\n}}\n\n" for name in "abc")
CASES = {
    "an import grows": ("import a\n\n\nx = 1\n\ny = 2\n", "import (\n  a,\n)\n\n\nz = 0\n\n\nx = 1\n\ny = 3\n"),
    "a decorated function comes": (
        FUNCTIONS.replace("@route\ndef b():\n    work()\n    return None\n\n\n", ""),
        FUNCTIONS,
    ),
    "a documented function goes": (BRACES, BRACES.replace("/**\n * b\n */\nfunction b() {\n  go();\n}\n\n", "")),
    "a branch comes": ("if a:\n    go()\nif c:\n    go()\n", "if a:\n    go()\nif b:\n    go()\nif c:\n    go()\n"),
    "one of equal lines changes": ("x\nx\nx\nx\nend\n", "x\ny\nx\nx\nEND\n"),
}


@needs("git")
@pytest.mark.parametrize("name", CASES)
def test_hunks_fall_as_gits_do(name, root, env):
    put(root, dict(zip("ab", CASES[name], strict=True)))
    diff = subprocess.run(["git", "diff", "--no-index", "-U0", "a", "b"], cwd=root, env=env, capture_output=True).stdout
    headers = re.findall(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))?", diff.decode(), re.MULTILINE)
    gits = [(int(line) - (gone != "0"), int(gone or 1), int(come or 1)) for line, gone, come in headers]
    assert [(h.start, h.end - h.start, len(h.lines)) for h in hunks(*map(split_lines, CASES[name]))] == gits


@pytest.mark.parametrize("distinct", [30, 10**9])
def test_a_long_text_gets_its_few_hunks_and_any_change_is_exact(distinct):
    chance = random.Random(distinct)
    old = [f"{chance.randrange(distinct)}\n" for _ in range(20_000)]
    new = ["first\n", *old[:7000], *old[7005:15_000], "inside\n", *old[15_000:], "last\n"]
    assert sorted(len(hunk.lines) - (hunk.end - hunk.start) for hunk in hunks(old, new)) == [-5, 1, 1, 1]
    for other in (sorted(old), old[::-1], old[::2], old[10_000:] + old[:10_000]):
        assert patch(old, hunks(old, other)) == other


def test_a_block_that_was_indented_is_one_hunk_despite_its_blank_lines():
    old, new = "a()\n\nb()\n", "with lock:\n    a()\n\n    b()\n"
    assert [(mark.start, mark.end, mark.removed) for mark in add((), old, new)] == [(0, 4, old)]


def test_a_change_to_every_other_line_has_a_bounded_number_of_hunks():
    old = "".join(f"keep {number}\nold {number}\n" for number in range(5000))
    marks = add((), old, new := old.replace("old", "new"))
    assert (len(marks) <= MOST_HUNKS, undo(new, marks)) == (True, old)


@pytest.mark.parametrize("seed", range(4))
def test_undoing_the_untouched_marks_leaves_exactly_the_users_work(seed):
    """Every line is distinct, so who wrote it is known. The user changes no line that mini wrote, or none beside it."""
    chance, numbers = random.Random(seed), itertools.count()
    for _ in range(300):
        lines = [f"line {next(numbers)}\n" for _ in range(12)]
        users, marks = lines[:], ()
        for _ in range(10):
            text, at = "".join(lines), chance.randrange(len(lines) + 1)
            if chance.random() < 0.5:
                lines[at : at + chance.randrange(3)] = [f"mini {next(numbers)}\n" for _ in range(chance.randrange(3))]
                marks = add(marks, text, "".join(lines))
            elif at < len(lines) and lines[at] in users and not any(m.start <= at < m.end for m in marks):
                typed = [f"user {next(numbers)}\n"]
                users[users.index(lines[at]) : users.index(lines[at]) + 1] = lines[at : at + 1] = typed
                marks = follow(marks, text, "".join(lines))
        assert not any(mark.touched for mark in marks)
        assert undo("".join(lines), marks) == "".join(users)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_both_do_no_line_of_the_users_is_lost_or_doubled(seed):
    chance, numbers = random.Random(seed), itertools.count()
    for _ in range(300):
        lines, marks, typed = chance.choices(["a\n", "b\n", "\n", "}\n"], k=8), (), set()
        for _ in range(10):
            text, at, is_mini = "".join(lines), chance.randrange(len(lines) + 1), chance.random() < 0.5
            new = [chance.choice(["\n", "a\n", f"{is_mini} {next(numbers)}\n"]) for _ in range(chance.randrange(3))]
            end = at + chance.randrange(3)
            if is_mini and typed.intersection(lines[at:end]):
                continue
            typed = typed.difference(lines[at:end]) | {line for line in new if line.startswith("False")}
            lines[at:end] = new
            marks = (add if is_mini else follow)(marks, text, "".join(lines))
            assert all(a.end <= b.start for a, b in itertools.pairwise(marks))
        result = split_lines(undo("".join(lines), [mark for mark in marks if not mark.touched]))
        assert [result.count(line) for line in typed] == [1] * len(typed)


@pytest.mark.parametrize(
    ("written", "now", "expected"),
    [
        ("a\nB\n", "a\r\nB\r\n", "a\r\nb\r\n"),
        ("a\nB\n", "a\nB", "a\nb"),
        ("a\nB\n", "a\nmine\nB\nmine too\n", "a\nmine\nb\nmine too\n"),
        ("a\nB\n", "a!\nB\n", "a!\nb\n"),
        ("a\nB\n", "a\nb\nmine\n", "a\nb\nmine\n"),
        ("a\n", "a\nmine\n", "a\nb\nmine\n"),
        ("a\n", "a\nb\nmine\n", "a\nb\nmine\n"),
    ],
)
def test_typing_beside_a_hunk_or_a_change_of_line_endings_does_not_touch_it(written, now, expected):
    marks = follow(add((), "a\nb\n", written), written, now)
    assert (undo(now, marks), any(mark.touched for mark in marks)) == (expected, False)


@pytest.mark.parametrize(
    ("written", "now", "stays"),
    [
        ("first()\nnew()\n", "first(typed)\nold()\n", True),
        ("new()\nlast()\n", "old()\nlast(typed)\n", True),
        ("first()\nnew()\n", "mine()\nold()\n", False),
        ("new()\n\n", "old()\nmine()\n", False),
    ],
)
def test_a_half_undone_hunk_stays_while_a_typed_in_line_of_it_does(written, now, stays):
    marks = follow(add((), "a\nold()\nz\n", f"a\n{written}z\n"), f"a\n{written}z\n", f"a\n{now}z\n")
    assert [(mark.start, mark.end, mark.touched) for mark in marks] == [(1, 3, True)] * stays


@pytest.mark.parametrize("removed", ["old()\n", ""])
@pytest.mark.parametrize(
    ("text", "typed", "line"),
    [("a\n\n{}z\n", "a!\n\nnew(typed)\n\nz\n", 2), ("a\n{}\nz\n", "a\n\nnew(typed)\n\nz!\n", 2)],
)
def test_a_typed_in_hunk_keeps_its_line_where_new_blank_lines_mislead_the_diff(text, typed, line, removed):
    ours = text.format("new()\n")
    (mark,) = follow(add((), text.format(removed), ours), ours, typed)
    assert (mark.start, mark.end, mark.removed, mark.touched) == (line, line + 1, removed, True)
