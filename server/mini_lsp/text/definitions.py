"""The names by which other files may use what a change touches. It goes by indentation, so it fits most languages."""

import re
from collections.abc import Iterator
from pathlib import Path

from mini_lsp.text.diff import Change, hunks
from mini_lsp.text.lines import split_lines

INDEXES = ("__init__", "index", "mod", "lib")
"""Files that stand for their folder, and pass on what its other files define."""

_WORD = re.compile(r"[^\W\d]\w*")
_CONTAINER = re.compile(
    r"[\w() ]*?\b(?:class|interface|struct|enum|trait|impl|namespace|module|mod|object|type)(?:<[^>]*>)?"
    r"\s+(?:\w+\s+for\s+)?(\w+)"
)
_DEFINED = re.compile(r"\b(?!(?:func|function|pub|if|for|while|with|else|try)\b)([^\W\d]\w*)\??\s*(?:[(<:;,]|=(?!=))")
_NO_HEADER = re.compile(r"\s*(?:$|[)\]}{#*]|//|/\*|\"\"\"|''')")
_NEVER_WRITTEN_OUT = re.compile(r"__\w+__|constructor")
_LISTS = re.compile(r"\w+,.*=|export .*[{,].*=|export [{*]")
_TRANSPARENT = re.compile(r"(if|elif|else|try|except|finally|with)\b")
LINE_LIMIT = 300


def module_name(path: Path) -> str:
    return path.parent.name if path.stem in INDEXES else path.stem


def touched_names(change: Change) -> set[str]:
    """Of the top-level definitions and their members that it changes or removes. A new one has no users yet."""
    if change.before is None:
        return set()
    old, new = split_lines(change.before), split_lines(change.after or "")
    old_scopes, new_scopes = list(_scopes(old)), list(_scopes(new))
    names: set[str] = set()
    drops_an_export = False
    for hunk in hunks(old, new):
        names.update(*old_scopes[hunk.start : hunk.end], *new_scopes[hunk.at : hunk.new_end])
        lines = zip(old[hunk.start : hunk.end], old_scopes[hunk.start : hunk.end], strict=True)
        listing = "".join(line for line, scope in lines if _may_list_names(line, scope))
        drops_an_export |= not set(_WORD.findall(listing)) <= set(_WORD.findall("".join(hunk.lines)))
    names &= set(_WORD.findall(change.before))
    if change.after is None or drops_an_export or "export default" in change.before:
        names.add(module_name(change.path))
    return names


def _may_list_names(line: str, scope: tuple[str, ...]) -> bool:
    """As an import, an export or an assignment to several does. Whoever uses one of those names the module."""
    return bool(_LISTS.match(line)) or not (scope or _NO_HEADER.match(line))


def _scopes(lines: list[str]) -> Iterator[tuple[str, ...]]:
    """For each line, the names that it defines or is inside of, less locals. A decorator counts with what follows."""
    stack: list[tuple[int, str, bool]] = []
    """Each header's indentation and name, and whether what is inside it can be used from outside."""
    decorators = 0
    for line in lines:
        code = line.lstrip()[:LINE_LIMIT]
        if code.startswith("@"):
            decorators += 1
            continue
        is_header = False
        if not _NO_HEADER.match(code):
            depth = len(line) - len(line.lstrip())
            while stack and stack[-1][0] >= depth:
                stack.pop()
            if is_header := not stack or stack[-1][2]:
                stack.append((depth, *_header(code, is_member=any(name for _, name, _ in stack))))
        names = tuple(name for _, name, _ in stack if code and name and not _NEVER_WRITTEN_OUT.fullmatch(name))
        # A method's body matters only to those who call it, and not to all who use its class.
        yield from [names if is_header else names[-1:]] * (decorators + 1)
        decorators = 0


def _header(code: str, *, is_member: bool) -> tuple[str, bool]:
    if code.startswith(("import ", "from ", "use ")):
        return "", False
    if _TRANSPARENT.match(code):
        return "", True
    if container := _CONTAINER.match(code):
        return container[1], True
    defined = _DEFINED.search(code)
    is_call = defined and defined[0].endswith("(") and " " not in code[: defined.start()] and not is_member
    return defined[1] if defined and not is_call else "", False
