"""Globs in the form that a walk needs: asked about one folder's names at a time, and whether to enter a folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from mini_lsp.base.errors import MiniError
from mini_lsp.base.wildcards import ALTERNATIVES, expand_braces, literal, to_regex

LENGTH_LIMIT = 2_000
_NOT_PLAIN = re.compile(r"[*?]|\\.?|\[.*\]", re.DOTALL)
_TYPES = {
    "py python": "py pyi",
    "js javascript": "js jsx mjs cjs vue",
    "ts typescript": "ts tsx mts cts",
    "rust": "rs",
    "c": "c h",
    "cpp c++": "cpp cc cxx hpp hh hxx h inl",
    "cs csharp": "cs",
    "golang": "go",
    "kotlin": "kt kts",
    "ruby": "rb rake gemspec",
    "perl": "pl pm t",
    "haskell": "hs lhs",
    "elixir": "ex exs heex",
    "erlang": "erl hrl",
    "ocaml": "ml mli",
    "clojure": "clj cljs cljc",
    "julia": "jl",
    "objc": "m h",
    "r": "R r Rmd",
    "sh shell bash": "sh bash zsh",
    "md markdown": "md markdown mdx",
    "html": "html htm",
    "css": "css scss",
    "yaml yml": "yaml yml",
    "protobuf": "proto",
    "tf terraform": "tf",
}


@dataclass(frozen=True, eq=False)
class Wildcard:
    """One pattern for a path, split at its slashes."""

    segments: tuple[str, ...]

    @cached_property
    def hint(self) -> str:
        """Text that every matching name holds. Most lines of an ignore file are ruled out by it, uncompiled."""
        return max(_NOT_PLAIN.split(self.segments[-1]), key=len)

    def among(self, folder: str, names: tuple[str, ...]) -> set[str]:
        """The names that match, in a folder that is empty or ends in a slash."""
        *above, last = self.segments
        if above != ["**"] and not to_regex("/".join([*above, "name"])).match(folder + "name"):
            return set()
        return set(filter(to_regex(last).match, names))

    def reaches(self, folder: str) -> bool:
        """Whether it can match anything below `folder`."""
        for depth, name in enumerate(folder.split("/")[:-1]):
            if self.segments[depth] == "**":
                return True
            if depth == len(self.segments) - 1 or not to_regex(self.segments[depth]).match(name):
                return False
        return True


@dataclass(frozen=True)
class Glob:
    """A choice of files. `base` is the folder that it starts with, and the rest is relative to that."""

    base: str
    alternatives: tuple[Wildcard, ...]
    negated: bool
    source: str
    suffixes: tuple[str, ...] = ("",)
    """A file must also end in one of these."""

    @cached_property
    def named(self) -> frozenset[str]:
        """The files and folders that it spells out."""
        if self.negated:
            return frozenset()
        return frozenset(name for each in self.alternatives for name in map(literal, each.segments) if name)

    @cached_property
    def _reaches_everywhere(self) -> bool:
        return self.negated or any(each.segments[0] == "**" for each in self.alternatives)

    def reaches(self, folder: str) -> bool:
        return self._reaches_everywhere or any(each.reaches(folder) for each in self.alternatives)

    def choose(self, folder: str, names: tuple[str, ...]) -> tuple[str, ...]:
        together = "/".join(names)
        chosen: set[str] = set()
        for each in self.alternatives:
            if each.hint in together:
                chosen |= each.among(folder, names)
        if self.negated:
            chosen = set(names) - chosen
        return tuple(sorted(name for name in chosen if name.endswith(self.suffixes))) if chosen else ()


def parse(pattern: str) -> Glob:
    """Without a slash a pattern matches at any depth, and one that ends in a folder's name matches all below it."""
    if len(pattern) > LENGTH_LIMIT:
        raise MiniError(f"The glob is longer than {LENGTH_LIMIT:,} characters.")
    negated = pattern.startswith("!")
    segments = pattern.removeprefix("!").split("/")
    base = ""
    while not negated and len(segments) > 1 and not re.search(r"[*?\[{\\]", segments[0]):
        base += segments.pop(0) + "/"
    alternatives = []
    expanded = _expand_braces("/".join(segments))
    spellings = (normalize(form, each) for each in expanded for form in ("NFC", "NFD"))  # of an accent
    for rest in dict.fromkeys([*expanded, *spellings]):
        parts = [part for part in rest.split("/") if part not in ("", ".")] or ["**"]
        if ".." in parts:
            raise MiniError("In a glob, `..` can only be among the folders at the start, as in ../other/**/*.py.")
        if not base and "/" not in rest.rstrip("/"):
            parts.insert(0, "**")
        if parts[-1] == "**":
            parts.append("*")
        elif rest.endswith("/"):
            parts += "**", "*"
        elif literal(parts[-1]):
            alternatives.append((*parts, "**", "*"))
        alternatives.append(tuple(parts))
        if "[" in rest:  # web frameworks have folders such as [id]
            alternatives.append(tuple(re.sub(r"(?<!\\)\[", r"\\[", part) for part in parts))
    return Glob(base, tuple(map(Wildcard, alternatives)), negated, pattern)


def of_type(name: str, glob: Glob | None) -> Glob:
    """Narrows it to a type of ripgrep's. Most of those are their files' suffix."""
    name = name.lower().lstrip("*.")
    suffixes = next((each.split() for kinds, each in _TYPES.items() if name in kinds.split()), [name])
    return replace(glob or parse("*"), suffixes=tuple(f".{suffix}" for suffix in suffixes))


def advice(glob: Glob | None) -> list[str]:
    """For one that matches no file."""
    if not glob or "!" in glob.source or "," not in re.sub(r"\{.*\}", "", glob.source):
        return []
    listed = re.sub(r"\s*,\s*", ",", glob.source)
    return [f"[A comma outside braces is part of a name. For any of several, write {{{listed}}}]"]


def top_of(glob: Glob | None, folder: str | None, resolve: Callable[[str], Path]) -> Path:
    """Where the walk starts. A glob is relative to `folder`, but is often written from ROOT."""
    top = resolve(folder or ".")
    if not glob or not glob.base:
        return top
    rooted = resolve(glob.base)
    return rooted if rooted.is_relative_to(top) or not folder else resolve(str(top / glob.base))


def _expand_braces(pattern: str) -> list[str]:
    try:
        return expand_braces(pattern) or [""]
    except ValueError:
        raise MiniError(f"The glob's braces give more than {ALTERNATIVES} alternatives. Use wildcards.") from None
