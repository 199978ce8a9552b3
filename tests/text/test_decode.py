import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mini_lsp.base.errors import MiniError
from mini_lsp.text.decoding import decode

WESTERN = ["", "x", "é", "{}", "Don’t use “eval” — ever…", "Größe: 5 € ± 2°", "a\fb", "# coding: latin-1\né"]
OTHER = ["✅ done 🚀", "`stdio` → `stdio.js`", "Ω≈ç√∫", "├── src", "日本語で答えて。", "Отвечай по-русски.", "שלום"]
PAGE = "# Rules\n\nRun the tests before you commit, and keep each change small.\n" * 300
SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "utf-16 le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16 be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_unicode_comes_back_exactly_however_short_or_long(form):
    texts = [before + text for text in WESTERN + OTHER for before in ("", PAGE)]
    assert [decode(SAVED_AS[form](text), "file") for text in texts] == texts


def test_so_does_windows_1252_even_as_one_stray_byte():
    texts = [before + text for text in [*WESTERN, "it’s"] for before in ("", PAGE)]
    assert [decode(text.encode("cp1252"), "file") for text in texts] == texts


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.sampled_from(list(SAVED_AS)))
def test_valid_unicode_is_never_taken_for_something_else(text, form):
    assert decode(SAVED_AS[form](text), "file") == text


def test_other_bytes_are_refused_by_name():
    with pytest.raises(MiniError, match=r"logo\.bin is not text"):
        decode(b"\x81\x8d\x8f\x90\x9d", "logo.bin")
