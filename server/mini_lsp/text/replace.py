"""One replacement in a text: find the one place that the model means, and change no more than it asked."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from mini_lsp.base.errors import MiniError
from mini_lsp.text.hints import SHOWN, lines_at, nearest, numbers
from mini_lsp.text.lines import line_ending, to_lf

QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"'}
TAB_WIDTHS = (4, 2, 8, 3)
MERGE_LIMIT = 20_000
"""Pieces that are compared with each other, which takes quadratic time."""

_BREAK = re.compile(r"\r\n?|\n")
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_PIECES = (  # lines, then words with their punctuation, then the parts of those
    re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+"),
    re.compile(r"\r\n?|\n|[ \t]+|[^ \t\r\n]+"),
    re.compile(r"\r\n?|\n|[ \t]+|\w+|."),
)


def replace(text: str, old: str, new: str, *, every: bool = False) -> tuple[str, str]:
    """The new text, and a remark for the model, usually empty."""
    flat, old, new = _flatten(text), _flatten(old), _flatten(new)
    if not old:
        if text:
            raise MiniError(
                "old_string is empty. To insert text, replace a neighbouring line with itself and the text."
            )
        return new, ""
    starts = list(_find(flat, old, len(old)) if every else islice(_find(flat, old), SHOWN + 1))
    if not starts:
        return _forgive(text, flat, old, new)
    if len(starts) > 1 and not every:
        advice = "Add neighbouring text to pick one, or set replace_all"
        raise MiniError(f"old_string matches at {numbers(flat, starts)}. {advice}.\n{lines_at(flat, starts)}")
    remarks = _lookalikes(flat, old, starts), _mixed_indentation(flat, starts[0], old, new)
    return _splice(text, starts, len(old), old, new, exact=True), " ".join(filter(None, remarks))


def _flatten(text: str) -> str:
    return to_lf(text).replace("\r", "\n") if "\r" in text else text


def _straighten(text: str) -> str:
    for curly, straight in QUOTES.items():
        text = text.replace(curly, straight)
    return text


def _find(text: str, part: str, step: int = 1) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + step)


def _lookalikes(flat: str, old: str, starts: list[int]) -> str:
    plain = _straighten(old)
    if ("'" not in plain and '"' not in plain) or flat.isascii():
        return ""
    taken = set(starts)
    others = list(islice((at for at in _find(_straighten(flat), plain, len(old)) if at not in taken), SHOWN + 1))
    return f"Left as it was: the same text with other quotation marks at {numbers(flat, others)}." if others else ""


def _mixed_indentation(flat: str, start: int, old: str, new: str) -> str:
    line = flat.rfind("\n", 0, start) + 1
    before = "\n" + flat[line : start + len(old)]
    for has, added in ("\n\t", "\n  "), ("\n  ", "\n\t"):
        if has in before and added not in before and added in "\n" + flat[line:start] + new:
            return "new_string was written as given, but it indents differently (tabs or spaces) from the lines there."
    return ""


def _forgive(text: str, flat: str, old: str, new: str) -> tuple[str, str]:
    """The replacement where `old` is not there to the letter."""
    # The model cannot see that a last line has no ending.
    padded = flat + "\n" if old.endswith("\n") and old.strip() and not flat.endswith("\n") else flat
    places = _loose_places(padded, old)
    if not places:
        raise MiniError(f"old_string was not found. {nearest(flat, old, new)}")
    if len(places) > 1:
        starts = sorted(places)
        raise MiniError(
            f"old_string was not found, but {numbers(flat, starts)} differ from it only in tabs or quotation marks. "
            f"Copy the one you mean exactly.\n{lines_at(flat, starts)}"
        )
    [(start, (end, width))] = places.items()
    if end > len(flat):
        end, old, new = len(flat), old[:-1], new.removesuffix("\n")
    found = flat[start:end]
    if width:
        new = _reindent(new, old, found, width, whole=start == 0 or flat[start - 1] == "\n")
    differences = {
        "tabs and spaces": found.count("\t") != old.count("\t"),
        "quotation marks": any(found.count(curly) != old.count(curly) for curly in QUOTES),
    }
    forgiven = " and ".join(kind for kind, differs in differences.items() if differs)
    remark = f"Matched {numbers(flat, [start])} apart from {forgiven}; the file's own were kept." if forgiven else ""
    return _splice(text, [start], end - start, old, new, exact=False), remark


def _loose_places(flat: str, old: str) -> dict[int, tuple[int, int]]:
    """By start: the end, and the spaces that a tab stood for, of what equals `old` but for quotes and tabs."""
    flat, old = _straighten(flat), _straighten(old)
    places = {at: (at + len(old), 0) for at in islice(_find(flat, old), SHOWN + 1)}
    if not old.strip() or ("\t" not in flat and "\t" not in old):
        return places
    lead = "\n" if old[0] in " \t" else ""  # part of an indentation would fit at any width
    for width in TAB_WIDTHS:
        wide = old.replace("\t", " " * width)
        for at in islice(_find(lead + flat.replace("\t", " " * width), lead + wide), SHOWN + 1):
            start, end = _before_widening(flat, at, width), _before_widening(flat, at + len(wide), width)
            if start is not None and end is not None:
                places.setdefault(start, (end, width))
    return places


def _before_widening(flat: str, offset: int, width: int) -> int | None:
    """Where an offset was before each tab became `width` spaces; None within a tab."""
    at = 0
    while offset > 0:
        step = max(1, offset // width)
        offset -= step + flat.count("\t", at, at + step) * (width - 1)
        at += step
    return None if offset else at


def _reindent(new: str, old: str, found: str, width: int, *, whole: bool) -> str:
    """`new` indented as the file is. Unless `whole`, the three texts start within a line."""
    theirs, ours = _INDENT.findall(old), _INDENT.findall(found)
    if theirs == ours:
        return new
    known: dict[str, str] = dict(zip(theirs, ours, strict=True))
    tabs = "\t" in "".join(ours)

    def convert(indent: re.Match[str]) -> str:
        if indent.start() == 0 and not whole:
            return indent[0]
        spaces = indent[0].replace("\t", " " * width)
        return known.get(indent[0], spaces.replace(" " * width, "\t") if tabs else spaces)

    return _INDENT.sub(convert, new)


def _splice(text: str, starts: list[int], length: int, old: str, new: str, *, exact: bool) -> str:
    """`starts` and `length` count a line ending as one character."""
    usual = "\r" if "\r" in text and "\n" not in text else line_ending(text)
    done = passed = 0
    parts: list[str] = []
    written: dict[str, str] = {}
    for start in starts:
        begin = _advance(text, done, start - passed)
        end = _advance(text, begin, length)
        if (found := text[begin:end]) not in written:
            endings = set(_BREAK.findall(found)) if "\r" in found else {"\n"} if "\n" in found else {usual}
            ending = next(iter(endings)) if len(endings) == 1 else usual
            plain = exact and len(endings) == 1
            written[found] = new.replace("\n", ending) if plain else _merge(found, old, new, ending)
        parts += text[done:begin], written[found]
        done, passed = end, start + length
    return "".join([*parts, text[done:]])


def _advance(text: str, at: int, count: int) -> int:
    """The offset `count` characters on, where CRLF is one."""
    if text.find("\r", at, at + count) < 0:
        return at + count
    while count:
        at, count = at + count, text.count("\r\n", at, at + count + 1)
    return at


def _merge(found: str, old: str, new: str, ending: str, level: int = 0) -> str:
    """`new`, in the characters of `found` wherever it repeats `old`. Those two split into corresponding pieces."""
    from rapidfuzz.distance import Indel

    if level == len(_PIECES) or not old or not new:
        return new.replace("\n", ending)
    kept, before, after = (_PIECES[level].findall(text) for text in (found, old, new))
    if len(before) * len(after) > MERGE_LIMIT**2:
        raise MiniError("old_string differs from the file in tabs, quotes or line endings. Use smaller replacements.")
    parts = []
    for equal, group in groupby(Indel.opcodes(before, after), lambda step: step.tag == "equal"):
        steps = list(group)
        source, target = slice(steps[0].src_start, steps[-1].src_end), slice(steps[0].dest_start, steps[-1].dest_end)
        own = "".join(kept[source])
        parts.append(own if equal else _merge(own, "".join(before[source]), "".join(after[target]), ending, level + 1))
    return "".join(parts)
