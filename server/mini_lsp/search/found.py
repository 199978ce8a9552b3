"""A search's hits as the lines of a result."""

from collections import Counter
from collections.abc import Callable, Iterator

from mini_lsp.search.search import Hit
from mini_lsp.text.hints import WIDTH, excerpt

LIMIT = 16_000
"""Bytes of lines."""
MORE_FILES, MORE_LINES = 20, 2_000
"""How far the search goes on after that, to say where the rest is."""
NARROW = "Narrow the pattern, path or glob to see them."


class Found:
    """As many hits as fit in a result. It holds what it has taken if the search stops midway."""

    def __init__(self, show: Callable[[str], str]) -> None:
        self._show = show
        self._size = 0
        self._rows: dict[str, dict[int, str]] = {}
        """For each file, by the line's number."""
        self._counts: Counter[str] = Counter()
        """For a list of files."""
        self._more: Counter[str] = Counter()
        """The matching lines that did not fit."""
        self._is_whole = self._has_long_lines = False
        self.notes: list[str] = []

    def take_files(self, hits: Iterator[Hit]) -> None:
        for hit in hits:
            if hit.name not in self._counts and self._size >= LIMIT:
                self.notes.append(f"Output cut; more follow, from {self._show(hit.name)}. {NARROW}")
                return
            if hit.name not in self._counts:
                self._count_bytes(f"{self._show(hit.name)} (1)")
            self._counts[hit.name] += 1

    def take_lines(self, hits: Iterator[Hit]) -> None:
        more = self._more
        for hit in hits:
            if self._size < LIMIT or hit.number in self._rows.get(hit.name, ()):
                self._add(hit)
            elif (hit.name not in more and len(more) == MORE_FILES) or more.total() == MORE_LINES:
                return
            else:
                more[hit.name] += 1
        self._is_whole = True

    def lines(self) -> list[str]:
        lines = [f"{self._show(name)} ({count})" for name, count in self._counts.items()]
        for name, rows in self._rows.items():
            lines += self._show(name), *(row for _, row in sorted(rows.items()))
        return lines

    def all_notes(self) -> Iterator[str]:
        yield from self.notes
        if self._has_long_lines:
            yield "Long lines are cut at …, around their first match."
        if self._more:
            counts = ", ".join(f"{self._show(name)} ({count})" for name, count in self._more.items())
            yield f"Output cut. Lines not shown: {counts}{'' if self._is_whole else ', and more'}. {NARROW}"

    def _add(self, hit: Hit) -> None:
        if hit.name not in self._rows:
            self._count_bytes(self._show(hit.name))
        rows = self._rows.setdefault(hit.name, {})
        for number, line in hit.around or [(hit.number, hit.line)]:
            if number not in rows and (self._size < LIMIT or number <= hit.number):
                rows[number] = f"{number}-{excerpt(line, 0)}"
                self._count_bytes(rows[number])
        rows[hit.number] = f"{hit.number}:{excerpt(hit.line, hit.column)}"
        self._has_long_lines |= len(hit.line) > WIDTH

    def _count_bytes(self, line: str) -> None:
        self._size += len(line.encode(errors="replace")) + 1
