import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mini_lsp.text.decoding import NotText, decode, encode, warning

WESTERN = ["x", "é", "{}", "Don’t use “eval” — ever…", "Größe: 5 € ± 2°", "a\fb", "# coding: latin-1\né"]
OTHER = ["✅ done 🚀", "`stdio` → `stdio.js`", "Ω≈ç√∫", "├── src", "日本語で答えて。", "Отвечай по-русски.", "שלום"]
PAGE = "# Rules\n\nRun the tests before you commit, and keep each change small.\n" * 300
SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "utf-8-sig": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}


@pytest.mark.parametrize("encoding", SAVED_AS)
def test_unicode_comes_back_exactly_however_short_or_long(encoding):
    for text in [before + text for text in WESTERN + OTHER for before in ("", PAGE)]:
        data = SAVED_AS[encoding](text)
        assert decode(data, "file") == (text, encoding)
        assert encode(text, encoding) == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_is_utf_8(encoding):
    assert decode("".encode(encoding), "file") == ("", encoding)


def test_windows_1252_comes_back_even_as_one_stray_byte():
    texts = [before + text for text in [*WESTERN, "it’s", "naïve façade", "£5"] for before in ("", PAGE)]
    assert [decode(text.encode("cp1252"), "file").text for text in texts] == texts


def test_what_cannot_be_windows_1252_is_left_to_the_detector():
    text = "日本語で答えて。\n"
    assert decode(text.encode("cp932"), "file") == (text, "cp932")


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf_8_is_never_guessed_at(text):
    decoded = decode(text.encode(), "file")
    assert (decoded.text, decoded.guess) == (text, None)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_utf_8_with_a_stray_byte_never_passes_for_utf_8(start):
    assert decode(start + "é ".encode() + b"\xe9", "file").guess == "cp1252"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\0b", "is a binary file of 3 bytes"),
        (bytes(range(128, 256)), "is not text"),
        (b"\xff\xfea\0b", "is not text"),
    ],
)
def test_other_bytes_are_refused_by_name(data, cause):
    with pytest.raises(NotText, match=f"logo {cause}"):
        decode(data, "logo")


def test_a_warning_about_many_files_stays_short():
    assert "f19 as cp1252, and 5 more. " in warning({f"f{n}": "cp1252" for n in range(25)})
