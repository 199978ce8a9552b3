"""The one glob engine, for ignore files, the model's globs and permission rules.

`*` and `?` stay within a name, `**` crosses folders, and a leading dot is nothing special, all as in git.
"""

import re
from functools import lru_cache

lazy import bracex
lazy from wcmatch import glob

ALTERNATIVES = 200


@lru_cache(maxsize=4096)
def to_regex(*patterns: str, ignore_case: bool = False) -> re.Pattern[str]:
    """Matches the whole of a path that any of the patterns does."""
    case = glob.IGNORECASE if ignore_case else glob.CASE
    expressions, _ = glob.translate(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | case)
    return re.compile("|".join(expressions) or "(?!)")


def expand_braces(pattern: str) -> list[str]:
    """Raises ValueError for too many."""
    if "{" not in pattern:
        return [pattern]
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=ALTERNATIVES)
    except bracex.ExpansionLimitException, RecursionError:
        raise ValueError(f"its braces give more than {ALTERNATIVES} alternatives") from None


def escape(path: str) -> str:
    return re.sub(r"[\\*?\[\]{}]| $", r"\\\g<0>", path)


def literal(pattern: str) -> str | None:
    """The one path that it matches; None if it has a wildcard."""
    if re.search(r"[*?\[]", re.sub(r"\\.", "", pattern)):
        return None
    return re.sub(r"\\(.)", r"\1", pattern)


def without_trailing_spaces(pattern: str) -> str:
    """As git reads a line: a space after a backslash stays."""
    stripped = pattern.rstrip(" ")
    backslashes = len(stripped) - len(stripped.rstrip("\\"))
    return pattern[: len(stripped) + 1] if backslashes % 2 else stripped
