"""Text as editors see it: decoding, lines and columns."""

import io
from typing import Literal

from mini_lsp.errors import MiniError

Encoding = Literal["utf-8", "utf-16", "utf-32"]
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def decode(data: bytes, name: object) -> str:
    """The text of a file as people save it: UTF-8, UTF-16 or Windows-1252, less any BOM."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False)
    if not matches:
        raise MiniError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
    # Nearly any bytes are valid Windows-1252, and `best` takes that reading for UTF-8 with arrows or emoji in it.
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))


def split_lines(text: str) -> list[str]:
    """Lines with their endings, by LSP's rule. `str.splitlines` would also break at a form feed or U+2028."""
    return io.StringIO(text, newline="").readlines()


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text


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


def visible(text: str) -> str:
    """Control and direction characters spelled out, so that text cannot hide or move other text."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int) -> str:
    line = visible(" ".join(text[: limit * 10].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def shorten(text: str, limit: int) -> str:
    """At most about `limit` bytes: both ends, and a line that says how much is missing between them."""
    if len(text) * 4 <= limit or len(data := text.encode(errors="replace")) <= limit:
        return text
    return join_ends(data[: limit // 2], len(data) - limit, data[-limit // 2 :])


def join_ends(head: bytes, missing: int, tail: bytes) -> str:
    gap = f"\n[... {missing:,} bytes cut ...]\n".encode() if missing else b""
    return (head + gap + tail).decode(errors="replace")


def fenced(text: str) -> str:
    """As a Markdown code block that the text cannot end."""
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}\n{text}\n{fence}"
