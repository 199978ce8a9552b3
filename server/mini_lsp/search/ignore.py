"""Git's ignore rules. Folders here are absolute and end in a slash."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.folders import Listing
from mini_lsp.base.wildcards import without_trailing_spaces
from mini_lsp.search.globs import Wildcard


@dataclass(frozen=True, eq=False)
class Rule:
    base: str
    wildcard: Wildcard
    negated: bool
    folders_only: bool


Rules = tuple[Rule, ...]


def kept(rules: Rules, folder: str, names: tuple[str, ...], *, folders: bool) -> tuple[str, ...]:
    """Those of a folder's files, or of its folders, that are not ignored."""
    if not names:
        return names
    together = "/".join(names)
    ignored: set[str] = set()
    for rule in [rule for rule in rules if rule.wildcard.hint in together]:
        if folders or not rule.folders_only:
            matches = rule.wildcard.among(folder[len(rule.base) :], names)
            ignored = ignored - matches if rule.negated else ignored | matches
    if ".git" in names:
        ignored.add(".git")
    return tuple(name for name in names if name not in ignored) if ignored else names


def ignores_all(rules: Rules, folder: str) -> bool:
    """Whether a rule such as `*` or `build/**` empties the folder, as in a virtual environment."""
    return not any(kept(rules, folder, ("\0",), folders=kind) for kind in (False, True))


def rules_in(folder: str, listing: Listing, inherited: Rules) -> Rules:
    """A repository starts afresh: the rules of the folders around it do not hold inside."""
    rules = inherited
    has_git = ".git" in listing.folders or ".git" in listing.files
    if has_git and (repository := git.with_top(Path(folder))):
        rules = _parse(folder, _read(repository.common / "info/exclude"))
    if ".gitignore" in listing.files:
        rules += _parse(folder, _read(Path(folder, ".gitignore")))
    return rules


def _read(path: Path) -> str:
    """Git compares bytes, so rules are decoded as file names are."""
    try:
        data = path.read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return ""
    return data.decode("utf-8-sig", "surrogateescape")


@lru_cache(maxsize=4096)
def _parse(base: str, text: str) -> Rules:
    rules = []
    for line in text.split("\n"):
        pattern = without_trailing_spaces(line.removesuffix("\r"))
        body = pattern.removeprefix("!").removesuffix("/")
        if not body or pattern.startswith("#"):
            continue
        segments = body.removeprefix("/").split("/") if "/" in body else ["**", body]
        if segments[-1] == "**":
            segments.append("*")
        rules.append(Rule(base, Wildcard(tuple(segments)), pattern.startswith("!"), pattern.endswith("/")))
    return tuple(rules)
