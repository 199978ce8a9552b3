"""What a notebook's cells printed, in brief."""

import re
from collections.abc import Mapping

from mini_lsp.base.messages import Json
from mini_lsp.text.display import shorten
from mini_lsp.text.notebook import joined
from mini_lsp.text.terminal import render

CELL_LIMIT = 600
"""Bytes for one cell."""

_BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")


def outputs(cells: Mapping[str, Json], room: int) -> str:
    """Of these cells, by label, in about `room` bytes."""
    parts = []
    for label, cell in cells.items():
        if isinstance(found := cell.get("outputs"), list) and found:
            text = without_base64(render("\n".join(_text(each).rstrip() for each in found)))
            parts.append(f"\n[Output of {label}]\n{shorten(text, CELL_LIMIT)}")
    return shorten("".join(parts), room)


def without_base64(text: str) -> str:
    return _BASE64.sub("…", text)


def _text(output: object) -> str:
    match output:
        case {"text": text}:
            return joined(text)
        case {"ename": name, "evalue": value}:
            return f"{name}: {value}"
        case {"data": dict(data)}:
            others = [f"({kind})" for kind in data if kind != "text/plain"]
            return " ".join([joined(data.get("text/plain", "")), *others]).lstrip("\n")
    return ""
