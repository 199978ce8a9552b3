import pytest
from hypothesis import given
from hypothesis import strategies as st

from mini_lsp.text.terminal import render


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("a \n\n\n\tb é\f\0\n\n", "a \n\n\n\tb é\f\0\n\n"),
        ("a\r\nb\r\r\nc", "a\nb\nc"),
        ("\r\x1b[32m 9%\x1b[0m\r\x1b[32m10%\x1b[0m\n", "10%\n"),
        ("longer\rab", "abnger"),
        ("longer\rab\x1b[K", "ab"),
        ("working\r       \rok\n", "ok\n"),
        ("50%\r", "50%"),
        ("N\bN_\ba |\b/\b-\a", "Na -"),
        ("\b\ba", "a"),
        ("keep\na 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n", "keep\na 2\nb 2\n"),
        ("a: wait\nb: wait\n\x1b[2A\x1b[2K\ra: done\r\x1b[2Bend\n", "a: done\nb: wait\nend\n"),
        ("keep\nRUNS a\nRUNS b\n" + "\r\x1b[K\r\x1b[1A" * 2 + "\r\x1b[KPASS\n", "keep\nPASS\n"),
        ("keep\none\ntwo\x1b[F\x1b[Jnew", "keep\nnew"),
        ("keep\n" + "a".ljust(80) + "b".ljust(80) + "\x1b[1A\r\x1b[2K\x1b[1B\r\x1b[2K\x1b[1Aok\n", "keep\nok\n"),
        ("⠙\x1b[1G\x1b[0K⠹\x1b[1G\x1b[0Kadded\n", "added\n"),
        ("\x1b[?25l\x1b(B\x1b[m\x1b[38:5:1ma\x1b[?25h\x1b[2 q", "a"),
        ("\x1b]0;title\a\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\n", "link\n"),
        ("\x1b]0;never ended\nnext\x1b[3", "\nnext"),
        ("old\nerrors\n\x1b[2J\x1b[3J\x1b[Hnew\n", "new\n"),
        ("old\n\x1bcnew", "new"),
        ("kept\n" + "\n" * 49 + "old\x1b[H\x1b[2Jnew", "kept\nnew"),
        ("a\x1b7 1\x1b8 2", "a 2"),
        ("a\x1b[3Cb\x1b[2;3Hc", "a   b\n  c"),
        ("abcd\x1b[3D\x1b[1K", "  cd"),
        ("\x1b[9Aa\x1b[99999999999Cb", "a" + " " * 200 + "b"),
        pytest.param("x" * 100_000 + "\ry", "y" + "x" * 99_999, id="a long line is not wrapped"),
    ],
)
def test_output_is_left_as_a_terminal_would_leave_it(printed, left):
    assert render(printed) == left


@pytest.mark.parametrize("repeated", ["\by", "\x1b[2Ky", "\b\x1b[1Ky", "\x1b[Ky", "\x1b]", "\x1b[1", "\x1b[999C.\n"])
def test_no_output_grows_much_or_costs_the_square_of_its_length(repeated):
    printed = "x" * 1_000_000 + repeated * 50_000
    assert len(render(printed)) < 3 * len(printed)


@given(st.lists(st.sampled_from([*"\x1b\x1b\r\n\b\a[];?0129 aABCDEFGHJKMcsu78٣", "\x1b["])).map("".join))
def test_no_control_is_left(printed):
    assert set(render(printed)).isdisjoint("\x1b\r\b\a")


def test_the_alternate_screen_leaves_the_main_one_as_it_was():
    assert render("error\n\x1b[?1049h\x1b[H\x1b[2Jmenu\x1b[?1049lend") == "error\nend"
