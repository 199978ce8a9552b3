"""A program's output as a terminal of endless width would leave it, in time that is linear in its length."""

import re
from array import array

HEIGHT = 50
"""Rows that "clear the screen" and absolute positions reach. Those above are scrollback."""
FARTHEST = 200
"""Columns. Programs ask for 999 to reach the right edge."""
NARROWEST = 40
UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[]PX^_][^\a\x1b\n]*\x1b?|[ -/]*)\Z")

_MOVES = r"\[[\d;]{0,12}[A-HJKfsu]|[78Mc]"
_NO_MOVE = re.compile(
    rf"\x1b(?!{_MOVES})(?:\[[0-?]*+[ -/]*+[@-~]?|[]PX^_][^\a\x1b\n]*+(?:\a|\x1b\\)?|[ -/]*+[0-~]?)", re.ASCII
)
"""Colours, modes, titles, the wrapping of a link, and any sequence that is broken off."""
_ALTERNATE_SCREEN = re.compile(r"\x1b\[\?1049h(?:[^\x1b]++|\x1b(?!\[\?1049))*+\x1b\[\?1049l")
_MOVE = re.compile(rf"([\r\b]|\x1b(?:{_MOVES}))", re.ASCII)


def render(text: str) -> str:
    text = _without_styles(_ALTERNATE_SCREEN.sub("", text) if "?1049l" in text else text)
    if not _has_controls(text):
        return text
    screen, start = _Screen(len(text)), 0
    for move in _MOVE.finditer(text):
        screen.write(text[start : move.start()])
        screen.move(move[0])
        start = move.end()
    screen.write(text[start:])
    return screen.text()


def redraws(text: str) -> bool:
    return _has_controls(_without_styles(text))


def _without_styles(text: str) -> str:
    return (_NO_MOVE.sub("", text) if "\x1b" in text else text).replace("\a", "").replace("\r\n", "\n")


def _has_controls(text: str) -> bool:
    return "\r" in text or "\x1b" in text or "\b" in text


class _Screen:
    def __init__(self, length: int) -> None:
        self._rows: list[str | array[str]] = [""]
        """A row becomes an array once it is changed, so that a change does not cost the row's length."""
        self._row = self._column = self._top = 0
        self._saved = 0, 0
        self._blanks_left = length + 100_000
        """A few bytes can ask for any number of blanks."""

    def text(self) -> str:
        rows = [row if isinstance(row, str) else row.tounicode().rstrip(" ") for row in self._rows]
        while len(rows) > 1 and not rows[-1] and not rows[-2]:
            rows.pop()
        return "\n".join(rows)

    def write(self, text: str) -> None:
        first, *others = text.split("\n")
        self._put(first)
        if others:
            present = len(self._rows) - self._row - 1
            for line in others[:present]:
                self._row, self._column = self._row + 1, 0
                self._put(line)
            if new := others[present:]:
                self._rows += new
                self._row, self._column = len(self._rows) - 1, len(new[-1])
                self._top = max(self._top, len(self._rows) - HEIGHT)

    def move(self, code: str) -> None:
        if code == "\r":
            self._column = 0
            return
        first, second, *_ = (int(number or 0) for number in f"{code[2:-1]};".split(";"))
        row, column, count = self._row, self._column, first or 1
        match code[-1]:
            case "A" | "M" if self._split_padded_row(count + 1):
                column //= count + 1
            case "A" | "M":
                row -= count
            case "B":
                row += count
            case "C":
                column += min(count, FARTHEST)
            case "D" | "\b":
                column -= count
            case "E":
                row, column = row + count, 0
            case "F":
                row, column = row - count, 0
            case "G":
                column = min(count, FARTHEST) - 1
            case "H" | "f":
                row, column = self._top + count - 1, min(second, FARTHEST) - 1
            case "K":
                self._erase_in_row(first)
            case "J" if first == 0:
                self._erase_in_row(0)
                del self._rows[row + 1 :]
                self._top = min(self._top, row)
            case "J" if first == 2:
                del self._rows[self._top :]
            case "c":
                del self._rows[self._top :]
                row, column = self._top, 0
            case "s" | "7":
                self._saved = row, column
            case "u" | "8":
                row, column = self._saved
        self._row, self._column = max(min(row, self._top + HEIGHT - 1), 0), max(column, 0)
        self._rows += [""] * (self._row + 1 - len(self._rows))

    def _split_padded_row(self, parts: int) -> bool:
        """uv and others pad each line of a display to the terminal's width, and count on it to wrap."""
        row = self._rows[self._row]
        width, rest = divmod(len(row), parts)
        if rest or width < NARROWEST or self._column != len(row) or row[-1] != " ":
            return False
        self._rows[self._row : self._row + parts] = [row[at : at + width] for at in range(0, len(row), width)]
        return True

    def _put(self, text: str) -> None:
        if not text:
            return
        if not self._column and len(text) >= len(self._rows[self._row]):
            self._rows[self._row] = array("w", text) if self._rows[self._row] else text
        else:
            row = self._editable()
            row.extend(self._blanks(self._column - len(row)))
            self._column = min(self._column, len(row))
            row[self._column : self._column + len(text)] = array("w", text)
        self._column += len(text)

    def _erase_in_row(self, part: int) -> None:
        length = len(self._rows[self._row])
        if part == 2 or (part == 1 and self._column + 1 >= length):
            self._rows[self._row] = ""
        elif part == 1:
            blanks = self._blanks(self._column + 1)
            self._editable()[: len(blanks)] = blanks
        elif self._column < length:
            del self._editable()[self._column :]

    def _editable(self) -> array[str]:
        row = self._rows[self._row]
        if isinstance(row, str):
            row = self._rows[self._row] = array("w", row)
        return row

    def _blanks(self, wanted: int) -> array[str]:
        count = max(min(wanted, self._blanks_left), 0)
        self._blanks_left -= count
        return array("w", " " * count)
