"""The lines to show the model when its replacement fits nowhere, or in several places. Texts here have LF endings."""

from mini_lsp.text.display import visible

SHOWN = 8
"""Places or lines in one message."""
WIDTH = 200


def excerpt(text: str, at: int) -> str:
    """The line that holds offset `at`; of a long one, the part around it."""
    start = text.rfind("\n", 0, at) + 1
    end = text.find("\n", at)
    end = len(text) if end < 0 else end
    left = max(start, min(at - WIDTH // 4, end - WIDTH))
    right = min(end, left + WIDTH)
    return "…" * (left > start) + text[left:right] + "…" * (right < end)


def numbers(text: str, starts: list[int]) -> str:
    """Such as "lines 3, 9"."""
    lines = list(dict.fromkeys(str(_number(text, at)) for at in starts[:SHOWN]))
    label = "lines" if len(lines) > 1 else "line" if len(starts) == 1 else "several places in line"
    return f"{label} {', '.join(lines)}{' and more' * (len(starts) > SHOWN)}"


def lines_at(text: str, starts: list[int]) -> str:
    return "\n".join(dict.fromkeys(f"{_number(text, at)}:{visible(excerpt(text, at))}" for at in starts[:SHOWN]))


def nearest(text: str, old: str, new: str) -> str:
    """What the file has where `old` was probably meant."""
    from rapidfuzz import fuzz, process
    from rapidfuzz.distance import Prefix

    if len(new.strip()) > 20 and new not in old and (at := text.find(new)) >= 0:
        return f"new_string is already at line {_number(text, at)}."
    lines, wanted = text.removesuffix("\n").split("\n"), old.removesuffix("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    probe = wanted[anchor].strip()[:WIDTH]
    alike = process.extract(probe, lines, scorer=fuzz.ratio, processor=str.strip, limit=50, score_cutoff=55)
    firsts = [max(0, index - anchor) for _, _, index in alike]
    if not firsts:
        # It may be a small part of a long line.
        halves = probe[: len(probe) // 2], probe[len(probe) // 2 :]
        starts = [at for half in halves if len(half) > 3 and (at := text.find(half)) >= 0]
        return f"The nearest text:\n{lines_at(text, starts[:1])}" if starts else "Nothing is like it; read the file."

    def likeness(first: int) -> float:
        pairs = zip(wanted[:100], lines[first : first + 100], strict=False)
        return sum(fuzz.ratio(ours[:WIDTH], theirs[:WIDTH]) for ours, theirs in pairs)

    first = max(firsts, key=likeness)
    there = lines[first : first + len(wanted)]
    # The first line of `old` may start anywhere in a line of the file.
    agree = Prefix.similarity(wanted[1:], there[1:]) + 1 if there[0].endswith(wanted[0]) else 0
    skipped = max(0, min(agree - 2, len(there) - SHOWN))
    shown = (
        f"{first + index + 1}:{visible(excerpt(there[index], Prefix.similarity(there[index], wanted[index])))}"
        for index in range(skipped, min(skipped + SHOWN, len(there)))
    )
    return "The nearest text:\n" + "\n".join(shown)


def _number(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
