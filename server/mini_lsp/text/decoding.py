"""Bytes into text, and back."""

import codecs
import logging
from collections.abc import Mapping
from typing import NamedTuple

lazy from bs4 import UnicodeDammit

from mini_lsp.base.errors import MiniError

NAMES_SHOWN = 20

logging.getLogger("bs4").setLevel(logging.ERROR)  # it would print what NotText says, without the name


class NotText(MiniError):
    """The path exists, but holds no text that mini can work on."""


class Decoded(NamedTuple):
    text: str
    """Less any byte order mark."""
    encoding: str
    """Python's name for it."""

    @property
    def guess(self) -> str | None:
        """The encoding, unless it is certain."""
        return None if is_utf8(self.encoding) else self.encoding


def is_utf8(encoding: str) -> bool:
    return encoding in ("utf-8", "utf-8-sig")


def decode(data: bytes, name: object) -> Decoded:
    """Valid UTF-8 is just that. Anything else is a guess, and whoever shows its text says so with `warning`."""
    if is_binary(data):
        raise NotText(f"{name} is a binary file of {len(data):,} bytes.")
    # Left to itself, the detector takes much Western text for Central European or Chinese.
    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = read.unicode_markup
    if text is None or "\0" in text or (text and read.contains_replacement_characters):
        raise NotText(f"{name} is not text in UTF-8, or in any encoding that mini could guess.")
    encoding = codecs.lookup(read.original_encoding or "utf-8").name
    return Decoded(text, "utf-8-sig" if encoding == read.detector.sniffed_encoding == "utf-8" else encoding)


def is_binary(data: bytes) -> bool:
    """By git's rule, except that UTF-16 is text."""
    if data.startswith(codecs.BOM_UTF32_LE):  # which starts with UTF-16's mark
        return True
    return b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def encode(text: str, encoding: str) -> bytes:
    """The way back from `decode`."""
    if encoding.startswith(("utf-16-", "utf-32-")):
        text = "\ufeff" + text
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise MiniError(f"{error.object[error.start]!r} is not in the file's encoding, {encoding}") from None


def warning(guesses: Mapping[str, str]) -> str:
    """For the user and the model alike. `guesses` has the encoding for each file's name."""
    listed = [f"{name} as {encoding}" for name, encoding in guesses.items()]
    if len(listed) > NAMES_SHOWN:
        listed[NAMES_SHOWN:] = [f"and {len(listed) - NAMES_SHOWN:,} more"]
    return f"Read by a guess, since not valid UTF-8: {', '.join(listed)}. Characters outside ASCII may be wrong."
