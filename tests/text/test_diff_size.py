import pytest

from mini_lsp.text.diff import unified
from mini_lsp.text.diff_size import diff_size


@pytest.mark.parametrize(
    ("before", "after", "size"),
    [
        ("a\n", "a\n", (0, 0, None)),
        (None, "a\nb\n", (2, 0, 0)),
        ("a\nb\n", None, (0, 2, 0)),
        ("a\nb\nc\nd\ne\n", "a\nb\nc\nd\n", (0, 1, 4)),
        ("a\n-- b\n", "a\n++ b\n", (1, 1, 1)),
        ("a\n", "a\n@@ -1,9 +1,9 @@\n", (1, 0, 1)),
        ("a\n" + "-\n" * 9 + "b\n", "A\n" + "-\n" * 9 + "B\nC\n", (3, 2, 0)),
    ],
)
def test_lines_added_and_removed_and_the_first(before, after, size):
    assert diff_size(unified("f", before, after)) == size


def test_the_headers_of_a_second_file_do_not_count():
    assert diff_size(unified("f", "x\na\n", "x\nb\n") + unified("g", "a\n", "b\n")) == (2, 2, 1)
