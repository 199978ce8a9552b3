"""Bytes into text, and back."""

import codecs
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from mini_lsp.base.errors import MiniError

NAMES_SHOWN = 20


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
    if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotText(f"{name} is a binary file of {len(data):,} bytes.")
    with suppress(UnicodeDecodeError):
        return Decoded(data.decode("utf-8-sig"), "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8")

    from bs4 import UnicodeDammit

    logging.getLogger("bs4").setLevel(logging.ERROR)  # it would print what NotText says, without the name
    # Left to itself, the detector takes much Western text for Central European or Chinese.
    guess = UnicodeDammit(data, user_encodings=["cp1252"], exclude_encodings=["utf-8"])
    text, encoding = guess.unicode_markup, guess.original_encoding
    if text is None or encoding is None or guess.contains_replacement_characters or "\0" in text:
        raise NotText(f"{name} is not text in UTF-8, or in any encoding that mini could guess.")
    return Decoded(text, codecs.lookup(encoding).name)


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
