"""What the user did to a hunk whose lines have changed: typed in or beside it, undid it, or moved it. Pure.

Editors report only the text, so each answer is a guess from that.
"""

from dataclasses import replace

from mini_lsp.changes.mark import WIDEST_JOIN, Mark, bare_lines, only_layout, signature_of
from mini_lsp.text.diff import Hunk


def after_typing(mark: Mark, written: list[str], current: list[str]) -> list[Mark]:
    """What is left of a mark once the user has changed lines in it, or added some at its edge.

    `written` has the lines that stood in it before, and `current` those that do now.
    """
    if _is_undone_amid_typing(bare_lines(mark.removed), written, current):
        return []
    if mark.earlier and signature_of(mark.removed, "".join(line + "\n" for line in current)) in mark.earlier:
        return [mark]  # an undo has led back to an earlier edit of mini's
    if (at := _find(written, current)) is not None:  # the typing is all beside mini's lines
        return [replace(mark, start=mark.start + at, end=mark.start + at + len(written))]
    if mark.dormant:
        return []
    return [replace(mark, touched=True)]


def _is_undone_amid_typing(removed: list[str], written: list[str], current: list[str]) -> bool:
    """Whether the old lines are back, and those around them are not mini's, with or without keys typed into them."""
    at = _find(removed, current)
    if at is None or only_layout(removed) or _find(removed, written) is not None:
        return False  # a blank line, or one that had never gone, is no sign of an undo
    if not set(written).difference(removed).isdisjoint(current):
        return False
    above, below = current[:at], current[at + len(removed) :]
    in_same_place = [*zip(written, above, strict=False), *zip(written[::-1], below[::-1], strict=False)]
    return not any(_has_grown_into(line, now) for line, now in in_same_place)


def _has_grown_into(line: str, now: str) -> bool:
    letters = iter(now)
    return not only_layout([line]) and all(letter in letters for letter in line)


def beyond_blank_lines(mark: Mark, written: list[str], pasted: list[Hunk]) -> Mark | None:
    """A line that the user typed in and set off by a blank one can seem deleted, and added beyond that. Finds it."""
    if mark.dormant or not written:
        return None
    for hunk in pasted:
        is_above = hunk.at < mark.start
        gap = mark.start - hunk.new_end if is_above else hunk.at - mark.start
        at = len(hunk.lines) - len(written) if is_above else 0
        if gap > WIDEST_JOIN or len(hunk.lines) < len(written):
            continue
        if all(map(_has_grown_into, written, hunk.lines[at:], strict=False)):
            pasted.remove(hunk)
            return replace(mark, start=hunk.at + at, end=hunk.at + at + len(written), touched=True)
    return None


def where_pasted(mark: Mark, written: list[str], pasted: list[Hunk]) -> Mark | None:
    """The mark where its lines were pasted, if that is one place. It takes them out of `pasted`, so no other can."""
    places = [(hunk, at) for hunk in pasted if (at := _find(written, hunk.lines)) is not None]
    if len(places) != 1 or only_layout(written):
        return None
    [(hunk, start)] = places
    end = start + len(written)
    pasted.remove(hunk)
    pasted += [Hunk(0, 0, hunk.lines[:start], hunk.at), Hunk(0, 0, hunk.lines[end:], hunk.at + end)]
    return replace(mark, start=hunk.at + start, end=hunk.at + end)


def _find(part: list[str], whole: list[str]) -> int | None:
    """The index at which these lines first stand in `whole`."""
    if not part:
        return 0
    text = "\n".join(["", *whole, ""])
    index = text.find("\n".join(["", *part, ""]))
    return text.count("\n", 0, index) if index >= 0 else None
