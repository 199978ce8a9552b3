"""A long file's headings, or its definitions: the lines that have a name, and under which the text is indented."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

MOST = 150
WIDTH = 60
"""Characters of one entry."""
LOOKED_AT = 200
"""Characters of one line, which bounds what the patterns can cost."""
PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt")

_STATEMENT = re.compile(
    r"(if|elif|else|elsif|unless|for|foreach|while|do|loop|switch|match|case|when|try|catch|except|finally|with|using"
    r"|return|raise|throw|yield|await|assert|new|go|defer|import|from|use|where|not|and|or|async (with|for))\b"
)
_DEFINITION = re.compile(
    r"([\w()]+ ){0,4}(class|def|defp|fn|fun|func|function|impl|interface|trait|struct|enum|mod|module|namespace)[ <]"
    r"|\w[\w<>\[\]*&:,?]*+( [\w<>\[\]*&:,?~]++)++\("  # a type, then a name
    r"|[\w$#]+(<.*>)?\(.*\{$"  # a method with no keyword
)
_ASIDE = re.compile(r"\{$|(public|protected|private):|//|#(?!\w+\()")
"""What may stand between a definition and its body, at any depth."""
_PARAMETERS = re.compile(r"(?<=\w)\((?!crate\)|super\)|[\"']).*")
_UNDERLINE = re.compile(r"([=\-~^*#])\1{2,}\s*")
_HEADING = re.compile(r"(#{1,6}) +\S")


class Entry(NamedTuple):
    number: int
    depth: int
    title: str


def outline(lines: list[str], suffix: str) -> str:
    """Empty if the file has no such lines."""
    entries = list(_headings(lines) if suffix.lower() in PROSE else _definitions(lines))
    if not entries:
        return ""
    kept = _longest(entries, len(lines))
    depths = sorted({entry.depth for entry in kept})
    rows = [f"{number}:{' ' * depths.index(depth)}{title[:WIDTH]}" for number, depth, title in kept]
    extent = f", the longest {len(kept)} of {len(entries):,} parts" if len(kept) < len(entries) else ""
    return "\n".join([f"[Outline{extent}:", *rows]) + "]\n"


def _definitions(lines: list[str]) -> Iterator[Entry]:
    filled = (
        (number, len(line) - len(line.lstrip()), words)
        for number, line in enumerate(lines, 1)
        if (words := line.strip()[:LOOKED_AT]) and not _ASIDE.match(words)
    )
    for (number, depth, words), (_, next_depth, _) in pairwise(filled):
        if next_depth <= depth or words.endswith(";") or _STATEMENT.match(words):
            continue
        if _DEFINITION.match(words) or (depth == 0 and (words[0].isalpha() or words[0] in "_.")):
            yield Entry(number, depth, _PARAMETERS.sub("", words).rstrip("{([:= \t"))


def _headings(lines: list[str]) -> Iterator[Entry]:
    underlines: dict[str, int] = {}
    fence = ""
    for number, (above, line) in enumerate(pairwise(["", *lines]), 1):
        title = above.strip()
        if fence:
            if line.lstrip().startswith(fence):
                fence = ""
        elif number == 1 and line.rstrip() == "---":  # front matter
            fence = "---"
        elif _UNDERLINE.fullmatch(line) and 0 < len(title) <= len(line) and not above[0].isspace():
            yield Entry(number - 1, underlines.setdefault(line[0], len(underlines) + 1), title)
        elif opening := re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line[:LOOKED_AT]):
            fence = opening[1]
        elif heading := _HEADING.match(line):
            yield Entry(number, len(heading[1]), line.strip())


def _longest(entries: list[Entry], line_count: int) -> list[Entry]:
    """A part is longer than those within it, so none is kept without what holds it."""
    lengths: dict[Entry, int] = {}
    unclosed: list[Entry] = []
    for entry in [*entries, Entry(line_count + 1, -1, "")]:
        while unclosed and unclosed[-1].depth >= entry.depth:
            closed = unclosed.pop()
            lengths[closed] = entry.number - closed.number
        unclosed.append(entry)
    return sorted(sorted(entries, key=lengths.__getitem__, reverse=True)[:MOST])
