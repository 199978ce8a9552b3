"""One hunk of mini's in a text, and the ways in which its lines are compared."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mini_lsp.base.storage import digest
from mini_lsp.text.lines import to_lf

WIDEST_JOIN = 3
"""Hunks with only so many blank lines or brackets between them are joined, since either alone might not run."""


@dataclass(frozen=True)
class Mark:
    """The text's lines from `start` up to `end` stand where `removed` stood."""

    start: int
    end: int
    removed: str
    touched: bool = False
    """The user has typed in it."""
    id: str = field(default_factory=lambda: f"{random.getrandbits(48):012x}")
    earlier: Sequence[str] = ()
    """The signature of each form that mini gave it before this one, to which an undo leads back."""
    dormant: bool = False
    """It has been seen gone, as after a stash, so it counts again only as mini wrote it."""


Marks = tuple[Mark, ...]


def signature_of(removed: str, written: str) -> str:
    """A hash of the lines that go and the lines that come. Unchanged lines around them do not alter it."""
    old, new = Counter(bare_lines(removed)), Counter(bare_lines(written))
    return digest(ascii([sorted((old - new).items()), sorted((new - old).items())]).encode())[:12]


def only_layout(lines: list[str]) -> bool:
    return len(lines) <= WIDEST_JOIN and not "".join(lines).strip(" \t\r\n()[]{},;")


def bare_lines(text: str) -> list[str]:
    """Lines without their endings, which editors change on their own."""
    return to_lf(text).replace("\r", "\n").removesuffix("\n").split("\n") if text else []


def lines_with_words(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines() if any(map(str.isalnum, line))}
