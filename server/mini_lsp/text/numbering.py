"""The line numbers in what the model reads, and their removal from what it writes."""

import re

from mini_lsp.text.lines import flatten

EVERY = 10
ARROW = "→"
LEFT_OUT = "Line numbers such as {0} were left out. Where one is meant as text, write it twice: {0}{0}"


def arrow_for(text: str) -> str:
    """What ends a line number in this file: more arrows than follow a number at the start of any of its lines."""
    if ARROW not in text:
        return ARROW
    own = re.findall(rf"^[0-9]+({ARROW}+)", flatten(text), re.MULTILINE)
    return max(own, default="") + ARROW


def numbered(line: str, number: int, arrow: str) -> str:
    return line if number % EVERY else f"{number}{arrow}{line}"


def as_sought(text: str, quoted: str) -> str:
    """What the model quotes from `text`, less any numbers that it copied."""
    if ARROW not in quoted or flatten(quoted) in flatten(text):
        return quoted
    return _numbers(text).sub("", quoted)


def as_written(text: str, new: str, old: str = "") -> tuple[str, str]:
    """What the model wrote for `text`, in place of `old`, less any numbers that it copied; and a remark."""
    if ARROW not in new:
        return new, ""
    numbers = _numbers(text)
    copies = as_sought(text, old) != old
    start = 1 if not copies and _is_within_a_line(flatten(text), flatten(old)) else 0
    found = list(numbers.finditer(new, start))
    is_own_list = not copies and not all(each[1].endswith("0") for each in found)
    if not found or is_own_list:
        return new, ""
    return numbers.sub(lambda each: each[0] if each.start() < start else "", new), LEFT_OUT.format(found[0][0])


def _numbers(text: str) -> re.Pattern[str]:
    return re.compile(rf"^([0-9]+){arrow_for(text)}", re.MULTILINE)


def _is_within_a_line(text: str, old: str) -> bool:
    at = text.find(old)
    return at > 0 and (bool(text[text.rfind("\n", 0, at) + 1 : at].strip()) or ARROW in old.partition("\n")[0])
