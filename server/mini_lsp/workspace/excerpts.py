"""A part of a file as the model gets it, with what is missing and how to get that."""

from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.text.cell_outputs import outputs, without_base64
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import split_lines, to_lf
from mini_lsp.text.notebook import Notebook, is_notebook
from mini_lsp.text.numbering import ARROW, arrow_for, numbered
from mini_lsp.text.outline import outline
from mini_lsp.workspace.seen import SeenFile

MOST_LINES = 2000
"""Unless the model asks for more."""
EXCERPT_LIMIT = 48_000
LINE_LIMIT = 8_000
OUTPUTS_ROOM = 1_000
"""Bytes that outputs may take even where the cells fill the excerpt."""


def excerpt(path: Path, text: str, first: int, limit: int) -> tuple[str, SeenFile]:
    """Lines from `first`, which counts from 1. Those of a notebook are the lines of its cells, not of its JSON."""
    if not is_notebook(path) or not text.strip():
        return plain_excerpt(path, text, first, limit)
    try:
        notebook = Notebook(text)
    except MiniError as error:
        shown, seen = plain_excerpt(path, text, first, limit)
        return f"[Shown as text, not as cells: {error}.]\n{shown}", seen
    shown, seen = plain_excerpt(path, notebook.text, first, limit)
    headers = {line.rpartition(" ")[2] for line in shown.split("\n") if f"{notebook.rule} " in line}
    cells = {label: cell for label, cell in notebook.cells.items() if label in headers}
    printed = outputs(cells, max(EXCERPT_LIMIT - len(shown.encode(errors="replace")), OUTPUTS_ROOM))
    advice = (
        f"[A notebook. Edit it as shown: a line `{notebook.rule} code` or `{notebook.rule} markdown` starts a new "
        "cell, and a cell goes when its header does.]"
    )
    return f"{advice}\n{shown}{printed}", replace(seen, text=text)


def plain_excerpt(path: Path, text: str, first: int, limit: int) -> tuple[str, SeenFile]:
    lines = split_lines(text)
    if first > max(len(lines), 1):
        raise MiniError(f"The file has only {len(lines):,} lines.")
    start, arrow, head = first - 1, arrow_for(text), ""
    wanted = lines[start : start + limit]
    if is_notebook(path):
        wanted = list(map(without_base64, wanted))
    shown = _fitting(wanted, first, arrow, EXCERPT_LIMIT)
    if first == 1 and limit >= MOST_LINES and len(shown) < len(lines):
        head = outline(lines, path.suffix)
        shown = _fitting(wanted, first, arrow, EXCERPT_LIMIT - len(head.encode(errors="replace")))
    end = start + len(shown)
    cut = [range(at, at + 1) for at, line in enumerate(shown, start) if not line.endswith(lines[at])]
    seen = SeenFile(path, text, tuple(part for part in (range(start), *cut, range(end, len(lines))) if part))
    if not text.strip():
        return "(The file is blank.)", seen

    remarks = []
    if len(shown) < len(lines):
        remarks.append(f"Lines {first}-{end} of {len(lines)}.")
    if end < len(lines):
        remarks.append(f"Read on with offset {end + 1}.")
    if cut:
        remarks.append("Long lines are cut; grep shows any part of one.")
    if arrow != ARROW:
        remarks.append(f"Line numbers end in {arrow} here; those with fewer arrows are the file's own text.")
    footer = f"\n[{' '.join(remarks)}]" if remarks else ""
    return head + to_lf("".join(shown)) + footer, seen


def _fitting(lines: list[str], first: int, arrow: str, room: int) -> list[str]:
    shown: list[str] = []
    for number, line in enumerate(lines, first):
        short = numbered(shorten(line, LINE_LIMIT), number, arrow)
        room -= len(short.encode(errors="replace"))
        if room < 0 and shown:
            break
        shown.append(short)
    return shown
