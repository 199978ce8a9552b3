import random
import re

import pytest

from mini_lsp.base.errors import MiniError
from mini_lsp.text.replace import replace


def refusal(text, old, new="NEW", **options):
    with pytest.raises(MiniError) as error:
        replace(text, old, new, **options)
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"),
        ("a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"),
        ("a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n"),
        ("a\r\nb\r\n", "a\n", "", "b\r\n"),
        ("a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n"),
        ("a\rb\r", "a", "a\nx", "a\rx\rb\r"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nC\nd", "A\r\nb\nC\r\nd\n"),
        ("a\x0cb\u2028c\r\n", "b\u2028c\n", "d\n", "a\x0cd\r\n"),
        ("a\n", "a", "b", "b\n"),
        ("a", "a", "b", "b"),
        ("x\r\na", "a\n", "b\nc\n", "x\r\nb\r\nc"),
        ("", "", "a\n", "a\n"),
        ("a", "a", r"\1 $& \g<0>", r"\1 $& \g<0>"),
    ],
)
def test_line_endings_and_the_final_newline_survive(text, old, new, expected):
    assert replace(text, old, new) == (expected, "")


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("if x {\n\ty()\n}\n", "    y()", "    z()", "if x {\n\tz()\n}\n"),
        ("{\n\ty()\n}\n", "  y()", "  if a {\n    y()\n  }", "{\n\tif a {\n\t\ty()\n\t}\n}\n"),
        ("{\r\n\ty()\r\n}", "{\n    y()", "{\n    /*\n     */\n    y()", "{\r\n\t/*\r\n\t */\r\n\ty()\r\n}"),
        ("\t\ty()\n", "        y()", "    y()", "\ty()\n"),
        ("\tif a:\n\t\tb\n", "if a:\n        b", "if a:\n        b\n    c", "\tif a:\n\t\tb\n\tc\n"),
        ("if a:\n    b\n", "\tb", "\tif c:\n\t\tb", "if a:\n    if c:\n        b\n"),
        ("\tx = 1\t// one\n", "    x = 1    // one", "    x = 2    // one", "\tx = 2\t// one\n"),
    ],
)
def test_tabs_are_forgiven_and_new_lines_are_indented_like_the_file(text, old, new, expected):
    result, remark = replace(text, old, new)
    assert result == expected
    assert "tabs" in remark


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ('t = "l’eau"; n = 1', 't = "l\'eau"; n = 1', 't = "l\'eau"; n = 2', 't = "l’eau"; n = 2'),
        ("say “a” now", 'say "a"', 'say "b"', "say “b” now"),
        ("say “a”", 'say "a"', 'say "b" "a"', 'say "b" “a”'),
        ("x = 'a'; n = 1", "x = ‘a’; n = 1", "x = ‘a’; n = 2", "x = 'a'; n = 2"),
        ("\t# it’s\r\n\tn = 1\r\n", "  # it's\n  n = 1", "  # it's\n  n = 'a'", "\t# it’s\r\n\tn = 'a'\r\n"),
    ],
)
def test_quotes_are_forgiven_and_stay_as_they_were(text, old, new, expected):
    result, remark = replace(text, old, new)
    assert result == expected
    assert "quotation marks" in remark


def test_two_places_are_refused_with_both_lines():
    assert refusal("x=1\r\ny\r\nx=1 # b\r\n", "x=1").splitlines()[1:] == ["1:x=1", "3:x=1 # b"]
    assert "several places in line 1" in refusal("aaa", "aa")
    assert "lines 1, 2, 3, 4, 5, 6, 7, 8 and more" in refusal("x\n" * 100_000, "x")


@pytest.mark.parametrize("every", [False, True])
@pytest.mark.parametrize(("text", "old"), [("“k”\n”k”\n", '"k"'), ("\ty()\n\t\ty()\n", "    y()")])
def test_it_never_chooses_between_two_loose_places(text, old, every):
    assert "lines 1, 2" in refusal(text, old, every=every)


def test_an_exact_match_names_its_lookalike():
    result, remark = replace('"k"\n“k”\n', '"k"', '"j"')
    assert result == '"j"\n“k”\n'
    assert "line 2" in remark


def test_an_exact_match_that_mixes_indentation_is_pointed_out():
    assert "tabs or spaces" in replace("{\n\ty()\n}", "y()", "y()\n    z()")[1]
    assert replace("{\n\ty()\n}", "y()", "y()\n\tz()")[1] == ""


def test_every_place_is_replaced_in_its_own_line_ending():
    assert replace("a\r\nb a\nb", "a\nb", "c\nd", every=True) == ("c\r\nd c\nd", "")
    assert replace("aaaaa", "aa", "b", every=True) == ("bba", "")


def test_a_miss_shows_the_nearest_lines():
    text = "import os\n\ndef total(items):\n    return sum(items)\n"
    shown = refusal(text, "def total(item):\n    return sum(item)")
    assert shown.splitlines()[1:] == ["3:def total(items):", "4:    return sum(items)"]
    assert "Nothing is like it" in refusal(text, "QQQQQQQQQQ")
    assert "already at line 3" in refusal(text, "def sum():", "def total(items):\n    return")
    assert "empty" in refusal(text, "")


def test_a_miss_in_a_long_block_shows_where_it_differs():
    text = "".join(f"value_{n} = {n}\n" for n in range(100))
    assert "71:value_70 = 70" in refusal(text, text.replace("= 70", "= 7"))


def test_a_miss_spells_out_what_cannot_be_seen():
    assert r"1:price =\xa010" in refusal("price =\xa010\n", "price = 10")


def test_a_miss_in_a_huge_line_is_short_and_shows_the_place():
    shown = refusal("x;" * 2_000_000 + "function total(a, b)" + ";y" * 500_000, "function total(a,b)")
    assert "function total(a, b)" in shown
    assert len(shown) < 400


def test_any_exact_replacement_changes_only_its_own_place():
    rng = random.Random(1)
    replaced = 0
    for _ in range(3000):
        pieces = rng.choices(["a", "b", " ", "\t", "\n", "\r\n", "’", "'", "é", "😀", "\x0c"], k=rng.randint(1, 30))
        start, end = sorted(rng.sample(range(len(pieces) + 1), 2))
        head, found, tail = "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:])
        text, old = head + found + tail, found.replace("\r\n", "\n")
        new = "".join(rng.choices("ab \t\n'’", k=rng.randint(0, 8)))
        if len(re.findall(f"(?={re.escape(old)})", text.replace("\r\n", "\n"))) > 1:
            assert "matches at" in refusal(text, old, new)
            continue
        if re.search(r"(\A|\n)[ \t]+\Z", head):  # it leaves out indentation
            continue
        result, _ = replace(text, old, new)
        assert result.startswith(head) and result.endswith(tail)
        assert result.replace("\r\n", "\n") == (head + new + tail).replace("\r\n", "\n")
        assert replace(text, old, old)[0] == text
        replaced += 1
    assert replaced > 1000


def test_any_retyped_block_gets_the_change_and_nothing_else():
    rng = random.Random(2)
    for _ in range(500):
        width, words = rng.choice([2, 4, 8]), ["“a”", "it’s", '"b"', "'c'", "d"]
        lines = [
            "\t" * rng.randint(0, 3) + f"{rng.choice(words)} n{n}; {rng.choice(words)}" + rng.choice(["\n", "\r\n"])
            for n in range(8)
        ]
        first, last = sorted(rng.choices(range(8), k=2))
        typed = str.maketrans({"“": '"', "”": '"', "’": "'", "\t": " " * width, "\r": ""})
        old, word = "".join(lines[first : last + 1]).translate(typed), f"n{rng.randint(first, last)};"
        text = "".join(lines)
        assert replace(text, old, old.replace(word, "changed;"))[0] == text.replace(word, "changed;")


PAYING = "def f():\n    if ok:\n        pay()\n    log()\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pay()", "pay()\n    else:\n        beg()", "        pay()\n    else:\n        beg()\n"),
        ("pay()", "pay()\n\n\ndef g():", "        pay()\n\n\ndef g():\n"),
        ("pay()", "pay()\n\n    def h():", "        pay()\n\n    def h():\n"),
        ("pay()", "# Steps:\n        pay()", "        # Steps:\n        pay()\n"),
        ("pay()", "case 1:\n        case 2:", "        case 1:\n        case 2:\n"),
        ("pay()", "pay()\n        ship()", "        pay()\n        ship()\n"),
        ("pay()", "pay(\n            1\n        )", "        pay(\n            1\n        )\n"),
        ("        pay()", "        pay()\n    ship()", "        pay()\n    ship()\n"),
        ("pay()\n", "", ""),
        ("    pay()\n", "", ""),
        ("            pay()", "            pay()\n            ship()", "        pay()\n        ship()\n"),
        ("pay() ", "ship() ", "        ship() \n"),
    ],
)
def test_new_lines_land_in_the_block_that_was_meant(old, new, expected, ending):
    result, _ = replace(PAYING.replace("\n", ending), old, new)
    assert result == PAYING.replace("        pay()\n", expected).replace("\n", ending)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pay()", "pay()\nship()"),
        ("pay()", "pay()\n\nship()"),
        ("pay()", "if due:  # why\n    pay()"),
        ("pay()", "run: |\n  make"),
        ("pay()", "- run: a\n  shell: sh\n- run: b"),
        ("    pay()", "    pay()\n    ship()"),
        ("    pay()", "    pay()\n\n    def h():"),
        ("pay()", "if due:\n        pay()"),
        ("    pay()", "    pay()\n        ship()"),
    ],
)
def test_new_lines_that_could_be_in_either_block_are_refused(old, new):
    assert refusal(PAYING, old, new).endswith("at the start of the line:\n3:        pay()")


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("  if a:\n    b\n  c\n", "if a:\n  b\n", "if a:\n  b\n  d\n", "  if a:\n    b\n    d\n  c\n"),
        ("x\n\ta\n\n\tb\n", "\na\n\nb", "\na\n\nc\nb", "x\n\ta\n\n\tc\n\tb\n"),
        ("a  \nb \n  \nc # x\n", "a\nb\n\nc", "a\nB\n\nc", "a  \nB\n  \nc # x\n"),
        ("x = f(a, \n  b)\n", "a,\n  b", "a,\n  c", "x = f(a, \n  c)\n"),
        ("  a \n  b\n", "a\n  b", "A\n  b", "  A\n  b\n"),
        ("a\nb\n", "a \nb", "a \nc", "a\nc\n"),
    ],
)
def test_a_uniform_indentation_and_trailing_spaces_are_forgiven(text, old, new, expected):
    result, remark = replace(text, old, new)
    assert (result, "apart from indentation or trailing spaces" in remark) == (expected, True)


def test_other_differences_of_indentation_are_refused():
    assert refusal("  a\n  b\n", "a\n    b").endswith("Line 2 has '  b' where old_string has '    b'.")
    assert "lines 1, 3 differ from it only in indentation" in refusal(" a\n b\n  a\n  b\n", "a\nb")
    assert "too little for new_string" in refusal("a\n", "    a", "    a\n  b")
    assert "not found" in refusal("ab\n", "a ")
    assert "lines 1, 2 differ" in refusal(" a\n a\n a\n", "a\na")
    assert "not found" in refusal("  a\n  b\n", "a\nb\n", "  a\n  b\n"), "that change has been made already"


@pytest.mark.parametrize(
    ("there", "old", "spelled"),
    [
        ("total = 1", "total  = 1", "'total = 1' where old_string has 'total  = 1'"),
        ("name cafe\u0301", "name caf\xe9", r"'name cafe\u0301' where old_string has 'name caf\xe9'"),
        ("left \u2013 right", "left - right", r"'left \u2013 right' where old_string has 'left - right'"),
    ],
)
def test_a_miss_names_a_difference_that_is_hard_to_see(there, old, spelled):
    assert refusal(f"x\n{there}\n", old).endswith(f"Line 2 has {spelled}.")


def test_any_block_with_its_indentation_shifted_gets_the_change_and_nothing_else():
    rng = random.Random(3)
    for _ in range(1000):
        depths, ending = [rng.randint(1, 3) for _ in range(8)], rng.choice(["\n", "\r\n"])
        lines = [f"{'  ' * depth}n{n};{rng.choice(['', ' ', '  '])}{ending}" for n, depth in enumerate(depths)]
        first = rng.randrange(7)
        span = range(first, rng.randint(first + 2, 8))
        shift, changed = rng.choice([-1, 0, 1, 2]), rng.choice(span)
        old = [f"{'  ' * (depths[n] + shift)}n{n};\n" for n in span]
        new = [line + line.replace("n", "m") * (n == changed) for n, line in zip(span, old, strict=True)]
        expected = [*lines[: changed + 1], f"{'  ' * depths[changed]}m{changed};{ending}", *lines[changed + 1 :]]
        assert replace("".join(lines), "".join(old), "".join(new))[0] == "".join(expected)
