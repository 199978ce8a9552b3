"""The lines to show the model when its replacement fits nowhere, or in several places. Texts here have LF endings."""

lazy from rapidfuzz import fuzz, process
lazy from rapidfuzz.distance import Prefix

from mini_lsp.text.display import visible

SHOWN = 8
"""Places or lines in one message."""
WIDTH = 200


def excerpt(text: str, at: int) -> str:
    """The line that holds offset `at`; of a long one, the part around it."""
    start = text.rfind("\n", 0, at) + 1
    end = text.find("\n", at)
    if end < 0:
        end = len(text)
    left = max(start, min(at - WIDTH // 4, end - WIDTH))
    right = min(end, left + WIDTH)
    opening = "…" if left > start else ""
    closing = "…" if right < end else ""
    return opening + text[left:right] + closing


def numbers(text: str, starts: list[int]) -> str:
    """Such as "lines 3, 9"."""
    lines = list(dict.fromkeys(str(_number(text, at)) for at in starts[:SHOWN]))
    if len(lines) > 1:
        label = "lines"
    elif len(starts) == 1:
        label = "line"
    else:
        label = "several places in line"
    more = " and more" if len(starts) > SHOWN else ""
    return f"{label} {', '.join(lines)}{more}"


def lines_at(text: str, starts: list[int]) -> str:
    return "\n".join(dict.fromkeys(f"{_number(text, at)}:{visible(excerpt(text, at))}" for at in starts[:SHOWN]))


def nearest(text: str, old: str, new: str, name: str = "old_string") -> str:
    """What the file has where `old`, the argument of that name, was probably meant."""
    if len(new.strip()) > 20 and new not in old and (at := text.find(new)) >= 0:
        return f"new_string is already at line {_number(text, at)}."
    lines = text.removesuffix("\n").split("\n")
    wanted = old.removesuffix("\n").split("\n")
    longest = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    probe = wanted[longest].strip()[:WIDTH]
    if firsts := [max(0, index - longest) for index in _lines_like(probe, lines)]:
        first = max(firsts, key=lambda first: _likeness(wanted[:100], lines[first : first + 100]))
        return "The nearest text:\n" + _around_difference(wanted, lines, first, name)
    for half in (probe[: len(probe) // 2], probe[len(probe) // 2 :]):  # it may be a small part of a long line
        if len(half) > 3 and (at := text.find(half)) >= 0:
            return "The nearest text:\n" + lines_at(text, [at])
    return "Nothing is like it; read the file."


def _lines_like(probe: str, lines: list[str]) -> list[int]:
    alike = process.extract(probe, lines, scorer=fuzz.ratio, processor=str.strip, limit=50, score_cutoff=55)
    return [index for _, _, index in alike]


def _likeness(wanted: list[str], there: list[str]) -> float:
    return sum(fuzz.ratio(ours[:WIDTH], theirs[:WIDTH]) for ours, theirs in zip(wanted, there, strict=False))


def _around_difference(wanted: list[str], lines: list[str], first: int, name: str) -> str:
    """The file's lines from `first` on, less those that lie well above the first that differs from `wanted`."""
    there = lines[first : first + len(wanted)]
    agreeing = 0
    if there[0].endswith(wanted[0]):  # the first wanted line may start anywhere in a line of the file
        agreeing = 1 + Prefix.similarity(wanted[1:], there[1:])
    skipped = max(0, min(agreeing - 2, len(there) - SHOWN))
    shown = []
    for index in range(skipped, min(skipped + SHOWN, len(there))):
        differs_at = Prefix.similarity(there[index], wanted[index])
        shown.append(f"{first + index + 1}:{visible(excerpt(there[index], differs_at))}")
    if agreeing < len(there):
        shown += _unseen_difference(there[agreeing], wanted[agreeing], first + agreeing + 1, name)
    return "\n".join(shown)


def _unseen_difference(there: str, wanted: str, number: int, name: str) -> list[str]:
    """Spelled out, if the lines part at a blank or at a character that may look like another."""
    at = Prefix.similarity(there, wanted)
    characters = there[at : at + 1] + wanted[at : at + 1]
    if characters.isascii() and not any(map(str.isspace, characters)):
        return []
    around = slice(max(at - 12, 0), at + 12)
    return [f"Line {number} has {there[around]!a} where {name} has {wanted[around]!a}."]


def _number(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
