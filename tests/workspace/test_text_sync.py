"""Seeded properties of edits, the server's copy of a buffer, and merging."""

import subprocess
from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st

from mini_lsp.lsp.edits import line_edits, narrow_edits
from mini_lsp.text.diff import hunks, patch, unified
from mini_lsp.text.lines import split_lines
from mini_lsp.text.merge import merge
from mini_lsp.text.splices import Splice, splices
from mini_lsp.workspace.buffer import EditableText, TextEdit, edited
from tests.rig.editor import CODECS, Editor

SEEDED = settings(derandomize=True, max_examples=400, deadline=None, database=None)
texts = st.lists(
    st.sampled_from(["a", "b", " ", "\n", "\n", "\r\n", "é", "😋", "\x0c", "\u2028", "\x85"]), max_size=30
).map("".join)
encodings = st.sampled_from(list(CODECS))
CLIENT = Editor(None)


def client(encoding):
    """The test editor's arithmetic shares no code with the server's."""
    CLIENT.codec, CLIENT.unit = CODECS[encoding]
    return CLIENT


@SEEDED
@given(texts, texts, encodings, st.sampled_from([line_edits, narrow_edits]))
def test_any_edit_of_any_text_leaves_client_and_server_with_the_expected_text(old, new, encoding, form):
    editor, server, text = client(encoding), EditableText(old), old
    edits = form(old, new, encoding)
    for edit in reversed(edits):
        start, end = (editor.offset(text, asdict(side)) for side in (edit.range.start, edit.range.end))
        span = {"start": editor.position(text, start), "end": editor.position(text, end)}
        server.apply(TextEdit.from_json({"range": span, "newText": edit.text}), encoding)
        text = text[:start] + edit.text + text[end:]

    assert text == server.text == edited(old, edits, encoding) == new
    assert form is narrow_edits or all(edit.range.start.character == 0 for edit in edits)
    assert server.last_had(old) is not None
    assert server.last_had(old + "never") is None


def test_an_edit_is_narrowed_to_what_changes_even_inside_a_word():
    found = splices("a\nleft1(typed)right1\nold7typed\n", "a\nleft2(typed)right2\nnew7typed\n")
    assert found == [Splice(6, "1", "2"), Splice(19, "1", "2"), Splice(21, "old", "new")]


@SEEDED
@given(
    texts,
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 3), st.integers(0, 9), texts)),
    encodings,
)
def test_the_servers_copy_follows_any_typing_even_past_a_lines_end(text, keys, encoding):
    editor, server = client(encoding), EditableText(text)
    for line, column, down, right, typed in keys:
        starts = editor.line_starts(text)
        lines = [text[start:end].rstrip("\r\n") for start, end in zip(starts, [*starts[1:], None], strict=True)] + [
            ""
        ] * 20
        ends = [(line, column), (line + down, column + right)]
        span = [
            {"line": n, "character": len(lines[n].ljust(c)[:c].encode(editor.codec)) // editor.unit} for n, c in ends
        ]
        server.apply(TextEdit.from_json({"range": {"start": span[0], "end": span[1]}, "newText": typed}), encoding)
        text = text[: editor.offset(text, span[0])] + typed + text[editor.offset(text, span[1]) :]
        assert server.lines == split_lines(text)


@SEEDED
@given(texts, texts, st.integers(0, 30))
def test_a_merge_never_loses_the_winners_new_line(base, loser, at):
    lines = split_lines(base + "\n")
    merged, _ = merge(base + "\n", loser + "\n", "".join([*lines[:at], "typed\n", *lines[at:]]))
    assert merged.count("typed\n") == 1


def test_changes_on_neighbouring_lines_do_not_overlap():
    assert merge("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n") == ("A\nB\nc\n", [])
    assert merge("a\nb\nc\n", "A\nb\nC\n", "x\nb\nc\n") == ("x\nb\nC\n", [0])


def test_text_that_moved_into_an_overlap_is_not_dropped_from_its_old_place_too():
    ours, without, typed_in = "head\nx\n\ny\n precious\n", "head precious\n\n", "head!\nx\n\ny\n precious\n"
    assert merge(ours, without, typed_in) == (typed_in, [0, 3])


def test_a_large_text_is_compared_by_its_changed_lines_alone():
    old = [f"line {n}\n" for n in range(40_000)]
    new = ["first\n", *old[1:20_000], *old[20_001:], "last\n"]
    assert [len(hunk.lines) for hunk in hunks(old, new)] == [1, 0, 1]
    assert patch(old, hunks(old, new)) == new


def test_git_applies_our_unified_diff(tmp_path):
    old = "".join(f"{n}\n" for n in range(30))
    new = "start\n" + old.replace("\n3\n", "\n").replace("\n20\n", "\ntwenty\nmore\n") + "end\n"
    (tmp_path / "f").write_text(old)
    subprocess.run(["git", "apply", "-p0"], input=unified("f", old, new), text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == new
