"""Bytes into text."""

from contextlib import suppress

from mini_lsp.base.errors import MiniError


def decode(data: bytes, name: object) -> str:
    """The text of a file as people save it: UTF-8, UTF-16 or Windows-1252, less any BOM."""
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False)
    if not matches:
        raise MiniError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
    # Nearly any bytes are valid Windows-1252, and `best` takes that reading for UTF-8 with arrows or emoji in it.
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))
