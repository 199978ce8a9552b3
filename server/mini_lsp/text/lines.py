"""Lines and columns, as editors count them."""

import io
from collections.abc import Iterator
from typing import Literal

Encoding = Literal["utf-8", "utf-16", "utf-32"]
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def split_lines(text: str) -> list[str]:
    """Lines with their endings, by LSP's rule. `str.splitlines` would also break at a form feed or U+2028."""
    return io.StringIO(text, newline="").readlines()


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text


def flatten(text: str) -> str:
    """With LF for every line ending. Places are found in such a text, which is called `flat`."""
    return to_lf(text).replace("\r", "\n") if "\r" in text else text


def line_ending(text: str) -> str:
    """The ending of most of its lines."""
    return "\r\n" if "\r" in text and text.count("\r\n") * 2 > text.count("\n") else "\n"


def same(a: str, b: str) -> bool:
    """Equal but for what editors change on their own: line endings and the final newline."""
    return a == b or to_lf(a).removesuffix("\n") == to_lf(b).removesuffix("\n")


def width(text: str, encoding: Encoding) -> int:
    """The LSP column that follows `text`."""
    codec, size = _UNITS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


def index(line: str, column: int, encoding: Encoding) -> int:
    """Where an LSP column is in `line`. A column past the end means the end, before the line's ending."""
    content = line.rstrip("\r\n")
    if content.isascii():
        return min(column, len(content))
    codec, size = _UNITS[encoding]
    return len(content.encode(codec, "replace")[: column * size].decode(codec, "ignore"))


def occurrences(text: str, part: str, step: int = 1) -> Iterator[int]:
    """Where `part` starts. Each place is at least `step` after the last."""
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + step)
