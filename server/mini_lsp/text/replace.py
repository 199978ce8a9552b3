"""One replacement in a text: find the one place that the model means, and change no more than it asked."""

import re
from functools import cache
from itertools import groupby, islice

lazy from rapidfuzz.distance import Indel

from mini_lsp.base.errors import MiniError
from mini_lsp.text.hints import SHOWN, lines_at, nearest, numbers
from mini_lsp.text.indentation import Place, keeping_blocks, shifted_places
from mini_lsp.text.lines import flatten, line_ending, occurrences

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
    flat, old, new = flatten(text), flatten(old), flatten(new)
    if not old:
        if text:
            raise MiniError(
                "old_string is empty. To insert text, replace a neighbouring line with itself and the text."
            )
        return new, ""
    starts = list(occurrences(flat, old, step=len(old)) if every else islice(occurrences(flat, old), SHOWN + 1))
    if len(starts) > 1 and not every:
        advice = "Add neighbouring text to pick one, or set replace_all"
        raise MiniError(f"old_string matches at {numbers(flat, starts)}. {advice}.\n{lines_at(flat, starts)}")
    if starts:
        found = [Place(start, old, new) for start in starts]
        remarks = [_lookalikes(flat, old, starts), _mixed_indentation(flat, starts[0], old, new)]
    else:
        place, remark = _retyped_place(flat, old, new) or _shifted_place(flat, old, new)
        found, remarks = [place], [remark]
    places = [keeping_blocks(flat, place) for place in found]
    return _splice(text, places), " ".join(filter(None, remarks))


def _straighten(text: str) -> str:
    for curly, straight in QUOTES.items():
        text = text.replace(curly, straight)
    return text


def _lookalikes(flat: str, old: str, starts: list[int]) -> str:
    """A remark on the places that would have matched but for their quotation marks."""
    plain = _straighten(old)
    if ("'" not in plain and '"' not in plain) or flat.isascii():
        return ""
    taken = set(starts)
    others = list(islice((at for at in occurrences(_straighten(flat), plain, len(old)) if at not in taken), SHOWN + 1))
    return f"Left as it was: the same text with other quotation marks at {numbers(flat, others)}." if others else ""


def _mixed_indentation(flat: str, start: int, old: str, new: str) -> str:
    """A remark if `new` brings tabs among lines that are indented with spaces, or the other way round."""
    line_start = flat.rfind("\n", 0, start) + 1
    before = "\n" + flat[line_start:start] + old
    after = "\n" + flat[line_start:start] + new
    tab, spaces = "\n\t", "\n  "
    for usual, other in ((tab, spaces), (spaces, tab)):
        if usual in before and other not in before and other in after:
            return "new_string was written as given, but it indents differently (tabs or spaces) from the lines there."
    return ""


def _shifted_place(flat: str, old: str, new: str) -> tuple[Place, str]:
    """Where `old` is, but for its indentation or trailing spaces, and a remark."""
    places = list(islice(shifted_places(flat, old, new), SHOWN + 1))
    starts = [place.start for place in places]
    if not places:
        raise MiniError(f"old_string was not found. {nearest(flat, old, new)}")
    if len(places) > 1:
        raise _several(flat, starts, "indentation or trailing spaces")
    remark = f"Matched {numbers(flat, starts)} apart from indentation or trailing spaces; new_string was made to fit."
    return places[0], remark


def _several(flat: str, starts: list[int], difference: str) -> MiniError:
    return MiniError(
        f"old_string was not found, but {numbers(flat, starts)} differ from it only in {difference}. "
        f"Copy the one you mean exactly.\n{lines_at(flat, starts)}"
    )


def _retyped_place(flat: str, old: str, new: str) -> tuple[Place, str] | None:
    """Where `old` is, but for its tabs, its quotation marks or the file's final newline, and a remark."""
    # The model cannot see that a last line has no ending.
    padded = flat + "\n" if old.endswith("\n") and old.strip() and not flat.endswith("\n") else flat
    places = _loose_places(padded, old)
    if not places:
        return None
    if len(places) > 1:
        raise _several(flat, sorted(places), "tabs or quotation marks")
    [(start, (end, width))] = places.items()
    if end > len(flat):
        end = len(flat)
        old, new = old.removesuffix("\n"), new.removesuffix("\n")
    found = flat[start:end]
    if width:
        new = _reindent(new, old, found, width, starts_line=start == 0 or flat[start - 1] == "\n")
    differences = {
        "tabs and spaces": found.count("\t") != old.count("\t"),
        "quotation marks": any(found.count(curly) != old.count(curly) for curly in QUOTES),
    }
    forgiven = " and ".join(kind for kind, differs in differences.items() if differs)
    remark = f"Matched {numbers(flat, [start])} apart from {forgiven}; the file's own were kept." if forgiven else ""
    return Place(start, found, _replacement(found, old, new, "\n")), remark


def _loose_places(flat: str, old: str) -> dict[int, tuple[int, int]]:
    """The places that equal `old` but for quotation marks and tabs.

    For the start of each, its end and the number of spaces that a tab stood for, or 0 if its tabs are the same.
    """
    flat, old = _straighten(flat), _straighten(old)
    places = {at: (at + len(old), 0) for at in islice(occurrences(flat, old), SHOWN + 1)}
    if not old.strip() or ("\t" not in flat and "\t" not in old):
        return places
    lead = "\n" if old[0] in " \t" else ""  # part of an indentation would fit at any width
    for width in TAB_WIDTHS:
        wide = old.replace("\t", " " * width)
        for at in islice(occurrences(lead + flat.replace("\t", " " * width), lead + wide), SHOWN + 1):
            start = _before_widening(flat, at, width)
            end = _before_widening(flat, at + len(wide), width)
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


def _reindent(new: str, old: str, found: str, width: int, *, starts_line: bool) -> str:
    """`new`, indented as the file is. `found` is the file's text that matched `old`."""
    in_old, in_file = _INDENT.findall(old), _INDENT.findall(found)
    if in_old == in_file:
        return new
    known: dict[str, str] = dict(zip(in_old, in_file, strict=True))
    uses_tabs = "\t" in "".join(in_file)

    def convert(indent: re.Match[str]) -> str:
        if indent.start() == 0 and not starts_line:
            return indent[0]
        spaces = indent[0].replace("\t", " " * width)
        return known.get(indent[0], spaces.replace(" " * width, "\t") if uses_tabs else spaces)

    return _INDENT.sub(convert, new)


def _splice(text: str, places: list[Place]) -> str:
    """The places are in the flat text, where CRLF is one character."""
    usual_ending = "\r" if "\r" in text and "\n" not in text else line_ending(text)
    replacement = cache(_replacement)
    parts: list[str] = []
    done_in_text = done_in_flat = 0
    for start, old, new in places:
        begin = _advance(text, done_in_text, start - done_in_flat)
        end = _advance(text, begin, len(old))
        parts += [text[done_in_text:begin], replacement(text[begin:end], old, new, usual_ending)]
        done_in_text = end
        done_in_flat = start + len(old)
    return "".join([*parts, text[done_in_text:]])


def _replacement(found: str, old: str, new: str, usual_ending: str) -> str:
    """`new`, with the line endings, tabs and quotation marks of `found`, which is the file's text that matched."""
    endings = set(_BREAK.findall(found))
    if len(endings) > 1:
        return _in_own_characters(found, old, new, usual_ending)
    ending = endings.pop() if endings else usual_ending
    if flatten(found) == old:
        return new.replace("\n", ending)
    return _in_own_characters(found, old, new, ending)


def _advance(text: str, at: int, count: int) -> int:
    """The offset `count` characters on, where CRLF is one."""
    if text.find("\r", at, at + count) < 0:
        return at + count
    while count:
        pairs = text.count("\r\n", at, at + count + 1)
        at += count
        count = pairs  # each of those took up one character more
    return at


def _in_own_characters(found: str, old: str, new: str, ending: str, level: int = 0) -> str:
    """`new`, in the characters of `found` wherever it repeats `old`.

    `found` and `old` split into corresponding pieces. Those that `new` changes are split more finely, a level down.
    """
    if level == len(_PIECES) or not old or not new:
        return new.replace("\n", ending)
    kept, before, after = (_PIECES[level].findall(text) for text in (found, old, new))
    if len(before) * len(after) > MERGE_LIMIT**2:
        raise MiniError("old_string differs from the file in tabs, quotes or line endings. Use smaller replacements.")
    parts = []
    for equal, group in groupby(Indel.opcodes(before, after), lambda step: step.tag == "equal"):
        steps = list(group)
        source = slice(steps[0].src_start, steps[-1].src_end)
        target = slice(steps[0].dest_start, steps[-1].dest_end)
        own = "".join(kept[source])
        if equal:
            parts.append(own)
        else:
            parts.append(_in_own_characters(own, "".join(before[source]), "".join(after[target]), ending, level + 1))
    return "".join(parts)
