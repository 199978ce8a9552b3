"""A Jupyter notebook as one text of cells, each under a header line, and the way from that text back to JSON."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.text.json_spans import items, member, with_items
from mini_lsp.text.lines import line_ending, split_lines

EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
KINDS = ("code", "markdown", "raw")
LABEL_LENGTH = 8
_STAND_IN = "\uffff\n"


class Cell(NamedTuple):
    kind: str
    label: str | None
    source: str


def is_notebook(path: PurePath) -> bool:
    return path.suffix.lower() == ".ipynb"


def notebook_in(path: PurePath, text: str | None) -> Notebook | None:
    """None for any other file, and for a notebook that is not valid, which is then text like any other."""
    if not text or not is_notebook(path):
        return None
    try:
        return Notebook(text)
    except MiniError:
        return None


def joined(value: Any) -> str:
    """The format has any text either whole or as a list of lines."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value)


class Notebook:
    def __init__(self, stored: str) -> None:
        self._stored = stored
        try:
            whole = json.loads(stored)
        except (ValueError, RecursionError) as error:
            raise MiniError(f"it is not valid JSON ({error})") from None
        match whole:
            case {"cells": list(cells)} if all(map(_is_cell, cells)):
                self.cells: dict[str, Json] = dict(zip(_labels(cells), cells, strict=True))
            case _:
                raise MiniError("it does not have the cells of nbformat 4")
        self._has_ids = whole.get("nbformat_minor") not in (None, 0, 1, 2, 3, 4)
        sources = "\n".join(joined(cell["source"]) for cell in cells)
        own = re.findall(rf"^(=+) (?:{'|'.join(KINDS)})\b", sources, re.MULTILINE)
        self.rule = max(["==", *own]) + "="
        """What starts a header: longer than in any line of a cell that could pass for one."""
        self._header = re.compile(rf"^{self.rule} ({'|'.join(KINDS)})(?: +(\S+))?[ \r]*$\n?", re.MULTILINE)

    @cached_property
    def text(self) -> str:
        return "".join(
            f"{self.rule} {cell['cell_type']} {label}\n{joined(cell['source'])}\n" for label, cell in self.cells.items()
        )

    def in_sources(self, text: str, change: Callable[[str], str]) -> str:
        """`change` gets the text with no headers to match."""
        headers = [header[0] for header in self._header.finditer(text)]
        first, *sources = change(self._header.sub(_STAND_IN, text)).split(_STAND_IN)
        return first + "".join(header + source for header, source in zip(headers, sources, strict=True))

    def with_text(self, text: str) -> tuple[str, str]:
        """The JSON that has these cells, and a remark on those that came and went."""
        cells = self._parsed(text)
        span = member(self._stored, "cells")
        array = self._stored[span]
        stored = {label: array[each] for label, each in zip(self.cells, items(array), strict=True)}
        taken = {str(cell.get("id"))[:LABEL_LENGTH] for cell in self.cells.values()}
        written = [
            self._changed(stored[cell.label], self.cells[cell.label], cell)
            if cell.label in stored
            else self._formatted(self._new(cell, taken))
            for cell in cells
        ]
        if written == list(stored.values()):
            return self._stored, ""
        array = with_items(array, written, self._break(2), self._break(1))
        result = self._stored[: span.start] + array + self._stored[span.stop :]
        return result, self._remark(cells, result)

    def _parsed(self, text: str) -> list[Cell]:
        lead, *parts = self._header.split(text)
        if lead.strip():
            raise MiniError(f"Text must be in a cell. A line `{self.rule} code` or `{self.rule} markdown` starts one.")
        cells = list(map(Cell, parts[::3], parts[1::3], parts[2::3], strict=True))
        if text.count("\n[Output of ") > self.text.count("\n[Output of "):
            raise MiniError("Outputs are not part of a cell's source. Leave them out; mini keeps them.")
        labels = set()
        for cell in cells:
            if cell.label in labels and cell.label in self.cells:
                raise MiniError(f"Two cells would be {cell.label}. A new one starts with `{self.rule} {cell.kind}`.")
            labels.add(cell.label)
        # A cell that is given again without its label keeps its outputs.
        unnamed = {
            (cell["cell_type"], joined(cell["source"]).strip()): label
            for label, cell in self.cells.items()
            if label not in labels
        }
        return [
            cell._replace(label=cell.label or unnamed.pop((cell.kind, cell.source.strip()), None)) for cell in cells
        ]

    def _changed(self, stored: str, old: Json, cell: Cell) -> str:
        before = joined(old["source"])
        # Blank lines before a header are only layout, so a cell keeps the ending that it had.
        source = cell.source.rstrip("\r\n") + before[len(before.rstrip("\r\n")) :]
        if cell.kind != old["cell_type"]:
            kept = {key: old[key] for key in ("id", "metadata") if key in old}
            return self._formatted(_fields(cell.kind, source) | kept)
        if source == before:
            return stored
        span = member(stored, "source")
        value = stored[span]
        if isinstance(old["source"], str):
            value = _literal(source)
        else:
            own = {joined(json.loads(value[each])): value[each] for each in items(value)}  # with their own escapes
            lines = [own.get(line) or _literal(line) for line in split_lines(source)]
            value = with_items(value, lines, self._break(4), self._break(3))
        return stored[: span.start] + value + stored[span.stop :]

    def _new(self, cell: Cell, taken: set[str]) -> Json:
        fields = _fields(cell.kind, cell.source.rstrip("\r\n"))
        if not self._has_ids:
            return fields
        # Not random: an edit that is computed again must come out the same.
        new_id = _digest(f"{len(taken)}{cell.source}")
        while new_id in taken:
            new_id = _digest(new_id)
        taken.add(new_id)
        return fields | {"id": new_id}

    def _formatted(self, cell: Json) -> str:
        text = json.dumps(dict(sorted(cell.items())), indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._break(2))

    @cached_property
    def _indent(self) -> str | None:
        """None if the file is on one line."""
        found = re.match(r"\s*\{\s*\n([ \t]*)", self._stored)
        return found[1] if found else None

    @cached_property
    def _ending(self) -> str:
        return line_ending(self._stored)

    def _break(self, depth: int) -> str:
        return "" if self._indent is None else self._ending + self._indent * depth

    def _remark(self, cells: list[Cell], result: str) -> str:
        labels = [cell.label for cell in cells]
        if labels == list(self.cells):
            return ""
        now = list(zip(labels, Notebook(result).cells, strict=True))
        kept = set(labels)
        remarks = []
        if gone := [label for label in self.cells if label not in kept]:
            remarks.append(f"Cells deleted: {', '.join(gone)}.")
        if added := [new for old, new in now if old not in self.cells]:
            remarks.append(f"Cells added: {', '.join(added)}.")
        if any(old != new for old, new in now if old in self.cells):
            remarks.append("The cells are numbered anew.")
        return " ".join(remarks)


def _is_cell(cell: object) -> bool:
    return isinstance(cell, dict) and cell.get("cell_type") in KINDS and isinstance(cell.get("source"), str | list)


def _labels(cells: list[Json]) -> list[str]:
    """Their ids, which stay when cells come and go; in a notebook that has none, their numbers."""
    ids = [str(cell.get("id", "")) for cell in cells]
    for labels in ([each[:LABEL_LENGTH] for each in ids], ids):
        if len(set(labels)) == len(labels) and all(re.fullmatch(r"\S+", label) for label in labels):
            return labels
    return [str(number) for number in range(1, len(cells) + 1)]


def _fields(kind: str, source: str) -> Json:
    fields: Json = {"cell_type": kind, "metadata": {}, "source": split_lines(source)}
    return fields | {"execution_count": None, "outputs": []} if kind == "code" else fields


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:LABEL_LENGTH]
