"""Permission rules such as `Bash(pytest *)` and `Read(secrets/**)`: their syntax, and what each one matches."""

import fnmatch
import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from unicodedata import normalize

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside, real
from mini_lsp.base.wildcards import escape, expand_braces, literal, to_regex, without_trailing_spaces
from mini_lsp.policy.paths import is_secret
from mini_lsp.policy.shell.syntax import Word

COMMAND_TOOLS = ("bash", "outside")
_PATH_TOOLS = {
    **dict.fromkeys(("read", "grep", "glob"), "read"),
    **dict.fromkeys(("edit", "write", "multiedit", "move"), "edit"),
    "delete": "delete",
    "history": "history",
}
_GAP = "\0"
"""Joins words for matching. No word can hold it, so a quoted space never passes for the gap between two."""

Link = tuple[Path, Path]
"""The base of a path rule, and another place to which it leads."""


@dataclass(frozen=True)
class ToolRule:
    text: str
    tool: str

    def matches(self, tool: str) -> bool:
        tool = tool.lower()
        is_server = self.tool.startswith("mcp__") and self.tool.count("__") == 1
        return fnmatch.fnmatchcase(tool, self.tool) or (is_server and tool.startswith(f"{self.tool}__"))


@dataclass(frozen=True)
class CommandRule:
    text: str
    tool: str
    pattern: str

    def matches(self, words: Sequence[Word]) -> bool:
        line = _GAP.join(word.text for word in words)
        pattern = re.sub(r"[\[?]", r"[\g<0>]", self.pattern)
        return fnmatch.fnmatchcase(line, pattern) or fnmatch.fnmatchcase(line, pattern.removesuffix(f"{_GAP}*"))

    def might_match(self, words: Sequence[Word]) -> bool:
        """Whether the words that are known only when it runs could make it match."""
        known = "".join(word.text + _GAP for word in takewhile(lambda word: word.kind == "literal", words))
        start, wildcard, _ = (self.pattern + _GAP).partition("*")
        is_open = any(word.kind != "literal" for word in words)
        return is_open and (start.startswith(known) or (bool(wildcard) and known.startswith(start)))


@dataclass(frozen=True)
class PathRule:
    text: str
    tool: str
    base: Path
    """The folder or file that the pattern starts from."""
    regex: re.Pattern[str]
    """Matches all that is below what the pattern names, and what it names if that ends in a slash."""
    folders_only: bool

    def matches(self, path: str, *, folder: bool = False) -> bool:
        path = os.path.normpath(path).replace(os.sep, "/")
        if folder or not self.folders_only:
            path += "/"
        return bool(self.regex.match(path) or (not path.isascii() and self.regex.match(normalize("NFC", path))))

    def names_secret(self, path: Path) -> bool:
        """Whether its writer had this secret in mind: `Read(.env)` or `Read(~/.aws/**)`, but not `Read(src/**)`."""
        name = self.text.strip().partition("(")[2][:-1].rpartition("/")[2]
        is_named = bool(name.strip("*") and to_regex(name).match(path.name))
        return self.tool == "read" and self.matches(str(path)) and (is_named or is_secret(self.base))


@dataclass(frozen=True)
class Rules:
    """One of the lists: allow, ask or deny."""

    tools: tuple[ToolRule, ...] = ()
    commands: tuple[CommandRule, ...] = ()
    paths: tuple[PathRule, ...] = ()

    def for_tool(self, *tools: str) -> ToolRule | None:
        return next((rule for rule in self.tools if any(map(rule.matches, tools))), None)

    def for_path(self, tool: str, *paths: str, folder: bool = False) -> PathRule | None:
        rules = (rule for rule in self.paths if rule.tool == tool)
        return next((rule for rule in rules if any(rule.matches(path, folder=folder) for path in paths)), None)

    def about_reading(self) -> list[PathRule]:
        return [rule for rule in self.paths if rule.tool in ("read", "history")]


def parse(texts: Iterable[str], root: Path, *, wide: bool, links: Collection[Link] = ()) -> Rules:
    """`wide` is for rules that deny or ask: they ignore case, expand braces, and match a relative path at any depth.

    A rule whose base is among `links` also holds where that leads.
    """
    rules = [rule for text in texts for rule in _rules(text, root, wide, links)]
    return Rules(
        tuple(rule for rule in rules if isinstance(rule, ToolRule)),
        tuple(rule for rule in rules if isinstance(rule, CommandRule)),
        tuple(rule for rule in rules if isinstance(rule, PathRule)),
    )


def for_path(tool: str, path: Path, root: Path, *, folder: bool = False) -> str:
    """The rule that matches just this file, or all in this folder."""
    place = f"/{path.relative_to(root).as_posix()}" if inside(path, root) else f"//{path.as_posix().lstrip('/')}"
    escaped = escape(place)
    return f"{tool}({escaped.removesuffix('/.').removesuffix('/')}/**)" if folder else f"{tool}({escaped})"


def _rules(text: str, root: Path, wide: bool, links: Collection[Link]) -> Sequence[ToolRule | CommandRule | PathRule]:
    match = re.fullmatch(r"\s*([\w*.-]+)(?:\((.+)\))?\s*", text, re.DOTALL)
    if not match or (match[2] and not match[2].strip()):
        raise MiniError(
            f"`{text}` is not a rule. Write a tool's name, or a form such as Bash(pytest *) or Read(docs/**)."
        )
    tool, inner = match[1].lower(), match[2]
    if inner is None or (inner == "*" and tool not in _PATH_TOOLS) or tool == "webfetch":
        return [ToolRule(text, "task" if tool == "agent" else tool)]
    try:
        if tool in COMMAND_TOOLS:
            return [CommandRule(text, tool, _GAP.join(shlex.split(re.sub(r":\*$", " *", inner))))]
        if tool in _PATH_TOOLS:
            return list(_path_rules(text, _PATH_TOOLS[tool], inner, root, wide, links))
    except ValueError as error:
        raise MiniError(f"`{text}` is not a rule: {error}.") from None
    raise MiniError(
        f"`{text}` is not a rule: only Bash, Outside, Read, Edit, Delete and History take a pattern. "
        f"Write `{match[1]}`."
    )


def _patterns(written: str, wide: bool) -> list[str]:
    """A file's name may have braces too, so the pattern as written always counts."""
    if written.startswith("!"):
        raise ValueError("a pattern cannot be negated")
    alternatives = expand_braces(written) if wide else []
    return [written, *(each for each in alternatives if each.strip() and each != written)]


def _path_rules(
    text: str, tool: str, written: str, root: Path, wide: bool, links: Collection[Link]
) -> Iterator[PathRule]:
    for pattern in _patterns(written, wide):
        base, rest = _split_base(pattern, root, wide)
        for place in base, *(target for link, target in links if link == base):
            yield _path_rule(text, tool, place, rest, root, wide)


def _path_rule(text: str, tool: str, base: Path, rest: str, root: Path, wide: bool) -> PathRule:
    rest = without_trailing_spaces(rest)
    if re.search(r"\\$|\[[^\]/]*(/|$)", re.sub(r"\\.", "", rest)):
        raise ValueError("it has an unclosed [ or ends in a backslash")
    if rest == "**":  # all of `base`, whether that is a folder or a file
        rest = ""
    elif rest == "**/**":  # all that is in ROOT, but not ROOT
        rest = "*"
    elif not wide and f"/{rest}".endswith("/**/"):  # only the folders there, so the files beside them are not allowed
        rest += "*/"
    # A link inside ROOT is the project's doing, and must not widen what a rule allows.
    bases = {base} if wide or inside(base, root) else {base, real(base)}
    globs = [posixpath.join(escape(each.as_posix()), rest, "**") for each in sorted(bases)]
    globs += [composed for each in globs if (composed := normalize("NFC", each)) != each]  # an accent has two spellings
    return PathRule(text, tool, base, to_regex(*globs, ignore_case=wide), folders_only=rest.endswith(("/", "/**")))


def _split_base(pattern: str, root: Path, wide: bool) -> tuple[Path, str]:
    """The place that a pattern spells out before its first wildcard, and the glob from there."""
    starts = {"//": "" if os.name == "nt" else "/", "~/": Path.home(), "/": root, "./": root, "../": root.parent}
    prefix = next((prefix for prefix in starts if pattern.startswith(prefix)), "")
    if not prefix and (wide or "/" not in pattern.rstrip("/")):
        return root, f"**/{pattern}"
    segments = pattern.removeprefix(prefix).split("/")
    names = []
    while segments and (name := literal(segments[0])) is not None:
        names.append(name)
        del segments[0]
    base = Path(starts.get(prefix, root), "/".join(names))
    return Path(os.path.normpath(base)), "/".join(segments)
