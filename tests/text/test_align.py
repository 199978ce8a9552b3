import pytest

from mini_lsp.text.align import MOST_ANCHORS, WINDOW
from mini_lsp.text.diff import hunks


@pytest.mark.parametrize("period", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [MOST_ANCHORS // 2, MOST_ANCHORS * 3 // 2, MOST_ANCHORS * 7 // 2])
def test_a_long_text_gives_just_its_changes_however_its_blank_lines_recur(period, size):
    old = [f"line {number}\n" if number % period == period - 1 else "\n" for number in range(size)]
    old[0], old[-1] = "start\n", "end\n"
    pasted = [f"pasted {number}\n" for number in range(2 * WINDOW)]
    new = ["first\n", *old[1:1200], *pasted, *old[1200:-1], "last\n"]

    found = [(hunk.end - hunk.start, hunk.lines) for hunk in hunks(old, new)]

    assert found == [(1, ["first\n"]), (0, pasted), (1, ["last\n"])]
