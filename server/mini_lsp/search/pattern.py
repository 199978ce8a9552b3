"""A search pattern. One engine decides which lines match; looser tests rule files and lines out cheaply."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

lazy import regex

from mini_lsp.base.errors import MiniError

LENGTH_LIMIT = 5_000
SIZE_LIMIT = 20_000
"""The engine writes counted repeats out in full, and its time limit does not cover that."""
DEPTH_LIMIT = 40
LINE_SECONDS = 1.0

_TOKEN = re.compile(
    r"""(?P<set> \[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]])*+\] | \. | \\[pPN]\{\^?[\w =:-]+\} | \\[pP][CLMNPSZ]
               | \\[dDwWsShafrtv] | \\x\w{2} | \\u\w{4} | \\U\w{8} )
      | (?P<flags> \(\?[imsu]*(?:-[ims]+)?\) )
      | (?P<reference> \\g<\w+> | \\\d+ | \(\?P=\w+\) | \\[XR] )
      | (?P<look> \(\?<?[=!] )
      | (?P<group> \((?:\?(?:[imsu]*(?:-[ims]+)?:|>|P?<\w+>)|(?![?*])) )
      | (?P<repeat> (?:[*+?]|\{(?:\d+,?\d*|,\d+)\})[?+]? )
      | (?P<anchor> [$^] | \\[AbBGKmMzZ] )
      | (?P<end> [|)] )
      | (?P<other> \(.. | \\[A-Za-z] | \n )
      | (?P<literal> \\?. )""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str


class Pattern:
    def __init__(self, source: str) -> None:
        if len(source) > LENGTH_LIMIT:
            raise MiniError(f"The pattern is longer than {LENGTH_LIMIT:,} characters.")
        tokens = [_Token(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(source)]
        _refuse_unsupported(tokens)
        _refuse_oversized(tokens)
        # To this engine, {e} would mean "with any errors".
        source = "".join(r"\{" if token.text == "{" else token.text for token in tokens)
        try:
            self._regex = regex.compile(source)
        except (regex.error, OverflowError, ValueError) as error:
            raise MiniError(f"Not a regular expression: {error}. Escape literal ( [ * + ? with a backslash.") from None

        flags = "".join(token.text.partition("<")[0] for token in tokens if token.kind in ("flags", "group"))
        self._ignores_case = "i" in flags
        self.is_ascii = source.isascii()
        self.needles = _needles(tokens)
        """Every matching line holds one of these ASCII strings, if there are any."""
        self._needle_bytes = [(needle.lower() if self._ignores_case else needle).encode() for needle in self.needles]
        self._needle_parts = [re.split(b"[iks]", needle) for needle in self._needle_bytes]
        """Where case is ignored, those letters also match the Turkish I's, the long s and the Kelvin sign."""
        any_needle = "|".join(re.sub(r"[^\w ]", lambda sign: rf"\x{ord(sign[0]):02x}", each) for each in self.needles)
        if self._ignores_case:
            any_needle = f"(?i){any_needle}"
        self._any_needle = regex.compile(any_needle)

        self._in_whole_text = None
        self.for_ripgrep = None
        """Arguments that find every file with a matching line. None where no such pattern is known."""
        if self.needles:
            self.for_ripgrep = self._or_unsure(any_needle) if self._ignores_case else ["--regexp", any_needle]
        if self.needles != (source,) and "-" not in flags and not any(map(_sees_line_ends, tokens)):
            self._in_whole_text = regex.compile(source, regex.MULTILINE)
            has_turkish_i = self._ignores_case and any(map(_spells_turkish_i, tokens))
            if not has_turkish_i and not any(map(_differs_in_ripgrep, tokens)):
                self.for_ripgrep = self._or_unsure(source)

    def _or_unsure(self, source: str) -> list[str]:
        """Arguments that find `source`, and also the files that ripgrep cannot rule out.

        What is not UTF-8 must be decoded first: the flag, which is slow, makes it U+FFFD. And to ripgrep, the
        Turkish dotted and dotless I are no forms of i.
        """
        unsure = r"\x{FFFD}|\x{130}|\x{131}" if self._ignores_case else r"\x{FFFD}"
        return ["--encoding=utf-8", "--regexp", f"{unsure}|{source}"]

    def has_needle(self, data: bytes) -> bool:
        """Spares the decoding of most files."""
        if not self.needles:
            return True
        if b"\0" in data:  # all that UTF-16 adds to ASCII
            data = data.replace(b"\0", b"")
        if self._ignores_case:
            data = data.lower()
            if not data.isascii():
                return any(all(map(data.__contains__, parts)) for parts in self._needle_parts)
        return any(map(data.__contains__, self._needle_bytes))

    def may_match(self, text: str) -> bool:
        """One search of the whole text, which takes a fraction of the time of one for each line."""
        if self._in_whole_text:
            with suppress(TimeoutError, MemoryError):  # it may be slow only because it can cross lines here
                seconds = min(len(text) / 5e6 + 0.001, LINE_SECONDS)
                return bool(self._in_whole_text.search(text.replace("\r", "\n"), concurrent=True, timeout=seconds))
        return True

    def candidates(self, text: str, number: int) -> Iterator[tuple[int, str]]:
        """The numbered lines that may match, of a text with LF endings that starts at line `number`."""
        if text and not self.needles:
            yield from enumerate(text.removesuffix("\n").split("\n"), number)
            return
        start = 0
        while start < len(text) and (found := self._any_needle.search(text, start, concurrent=len(text) > 100_000)):
            begin = max(start, text.rfind("\n", start, found.start()) + 1)
            end = text.find("\n", found.end())
            if end < 0:
                end = len(text)
            number += text.count("\n", start, begin)
            yield number, text[begin:end]
            number, start = number + 1, end + 1

    def find(self, line: str) -> int | None:
        """Where it first matches. Raises TimeoutError."""
        match = self._regex.search(line, concurrent=True, timeout=LINE_SECONDS)
        return match.start() if match else None


def _refuse_unsupported(tokens: list[_Token]) -> None:
    for token in tokens:
        if token.text in ("\n", r"\n"):
            raise MiniError("A pattern matches within one line, so it cannot hold a line break.")
        if token.kind == "other":
            raise MiniError(f"A pattern cannot hold {token.text}. Escape a literal ( or \\ with a backslash.")


def _refuse_oversized(tokens: list[_Token]) -> None:
    size, last_item = 0, 0
    group_starts: list[int] = []
    for kind, text in tokens:
        if kind in ("group", "look"):
            group_starts.append(size)
        elif text == ")" and group_starts:
            last_item = max(1, size - group_starts.pop())
        elif kind == "repeat":
            size += last_item * _least_count(text)
        elif kind != "flags":
            size, last_item = size + 1, 1
        if len(group_starts) > DEPTH_LIMIT:
            raise MiniError("The pattern is nested too deeply.")
        if size > SIZE_LIMIT:
            raise MiniError("The pattern repeats too much. Use smaller counts, or * and +.")


def _least_count(repeat: str) -> int:
    if count := re.match(r"\{(\d{1,12})", repeat):
        return int(count[1])
    return 1 if repeat.startswith("+") else 0


def _needles(tokens: list[_Token]) -> tuple[str, ...]:
    """For each alternative, its longest run of plain ASCII outside any group. Empty if one has none."""
    alternatives, depth = [""], 0
    for kind, text in tokens:
        if text == "|" and depth == 0:
            alternatives.append("")
        elif kind == "literal" and depth == 0:
            alternatives[-1] += text[-1]
        elif kind == "repeat":
            alternatives[-1] = alternatives[-1][:-1] + "\n"
        elif kind != "flags":
            alternatives[-1] += "\n"
        if kind in ("group", "look"):
            depth += 1
        elif text == ")":
            depth -= 1
    needles = tuple(max(re.split(r"[^ -~]", each), key=len) for each in alternatives)
    return needles if all(needles) else ()


def _sees_line_ends(token: _Token) -> bool:
    """Whether it can match in a line alone and yet fail on that line among the others."""
    possessive = token.kind == "repeat" and token.text[1:].endswith("+")
    return possessive or token.kind == "look" or token.text in ("(?>", r"\A", r"\B", r"\G", r"\z", r"\Z")


def _spells_turkish_i(token: _Token) -> bool:
    """Whether it takes in a Turkish I by a character outside ASCII, and so matches i or I if case is ignored."""
    is_beyond_ascii = not token.text.isascii() or r"\u" in token.text.lower()
    return token.kind in ("set", "literal") and is_beyond_ascii and bool(regex.search(token.text, "İı"))


def _differs_in_ripgrep(token: _Token) -> bool:
    """What it would misread or refuse: operators and classes within a set, references, and some escapes."""
    if token.kind == "set":
        return bool(re.search(r".\[|&&|--|~~|\\[<>pPNh]", token.text))
    if token.kind == "repeat":
        return token.text.startswith("{,")
    return token.kind == "reference" or token.text in (r"\<", r"\>", r"\K", r"\m", r"\M")
