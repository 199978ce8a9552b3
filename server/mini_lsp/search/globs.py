"""Wildcards, for .gitignore files and for the model's globs. No pattern makes these expressions backtrack far."""

import re
from dataclasses import dataclass
from functools import cached_property

from mini_lsp.base.errors import MiniError

ALTERNATIVES = 200
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{},]*,[^{}]*)\}")
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


def literals(segment: str) -> list[str]:
    """The runs of plain text in one segment of a pattern. There is one run where it has no wildcard."""
    return "".join("/" if _is_wild(token) else token[-1] for token in _TOKEN.findall(segment)).split("/")


def _name_regex(segment: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(segment):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += "[^/]" if token == "?" else _set(token) if _is_wild(token) else re.escape(token[-1])
    return _join(runs, "[^/]*")


def _is_wild(token: str) -> bool:
    return token[0] in "*?" or (token[0] == "[" and len(token) > 1)


def _join(runs: list[str], gap: str) -> str:
    """The earliest place for a run between two gaps is as good as any, so it is never tried elsewhere."""
    if len(runs) == 1:
        return runs[0]
    return runs[0] + "".join(f"(?>{gap}?{run})" for run in runs[1:-1]) + gap + runs[-1]


def _set(token: str) -> str:
    negated = token[1] in "!^"
    members = "".join(
        _CLASSES.get(kind, "") if kind else re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
        for kind, low, high in _MEMBER.findall(token[1 + negated : -1])
    )
    return f"(?!/)[{'^' * negated}{members}]" if members else "(?!)"


@dataclass(frozen=True, eq=False)
class Wildcard:
    """One pattern for a path, split at its slashes. It is compiled only if some name comes close."""

    segments: tuple[str, ...]

    @cached_property
    def hint(self) -> str:
        """Text that every matching name holds."""
        return max(literals(self.segments[-1]), key=len)

    @cached_property
    def _above(self) -> re.Pattern[str]:
        runs = [""]
        for segment in self.segments[:-1]:
            if segment == "**":
                runs.append("")
            else:
                runs[-1] += _name_regex(segment) + "/"
        return re.compile(_join(runs, "(?:[^/]+/)*"))

    @cached_property
    def _steps(self) -> list[re.Pattern[str]]:
        return [re.compile(_name_regex(segment)) for segment in self.segments]

    def among(self, folder: str, names: tuple[str, ...]) -> set[str]:
        """The names that match, in a folder that is empty or ends in a slash."""
        return set(filter(self._steps[-1].fullmatch, names)) if self._above.fullmatch(folder) else set()

    def reaches(self, folder: str) -> bool:
        """Whether it can match anything below `folder`."""
        for depth, name in enumerate(folder.split("/")[:-1]):
            if self.segments[depth] == "**":
                break
            if depth == len(self.segments) - 1 or not self._steps[depth].fullmatch(name):
                return False
        return True


@dataclass(frozen=True)
class Glob:
    """A choice of files. `base` is the folder that it starts with, and the rest is relative to that."""

    base: str
    alternatives: tuple[Wildcard, ...]
    negated: bool

    @cached_property
    def named(self) -> frozenset[str]:
        """The files and folders that it spells out."""
        runs = (literals(segment) for each in self.alternatives for segment in each.segments)
        return frozenset(() if self.negated else (run[0] for run in runs if len(run) == 1))

    @cached_property
    def _everywhere(self) -> bool:
        return self.negated or any(each.segments[0] == "**" for each in self.alternatives)

    def reaches(self, folder: str) -> bool:
        return self._everywhere or any(each.reaches(folder) for each in self.alternatives)

    def choose(self, folder: str, names: tuple[str, ...]) -> tuple[str, ...]:
        together = "/".join(names)
        chosen: set[str] = set()
        for each in self.alternatives:
            if each.hint in together:
                chosen |= each.among(folder, names)
        return tuple(sorted(set(names) - chosen if self.negated else chosen))


def parse(pattern: str) -> Glob:
    """Without a slash a pattern matches at any depth, and one that ends in a folder's name matches all below it."""
    if len(pattern) > 2000:
        raise MiniError("The glob is longer than 2,000 characters.")
    negated = pattern.startswith("!")
    segments = pattern.removeprefix("!").split("/")
    fixed = 0
    while not negated and fixed < len(segments) - 1 and not re.search(r"[*?\[{\\]", segments[fixed]):
        fixed += 1
    alternatives = []
    for rest in _expand("/".join(segments[fixed:])):
        parts = [part for part in rest.split("/") if part not in ("", ".")] or ["**"]
        if ".." in parts:
            raise MiniError("In a glob, `..` can only be among the folders at the start, as in ../other/**/*.py.")
        if not fixed and "/" not in rest.rstrip("/"):
            parts.insert(0, "**")
        if parts[-1] == "**":
            parts.append("*")
        elif rest.endswith("/"):
            parts += "**", "*"
        elif len(literals(parts[-1])) == 1:
            alternatives.append((*parts, "**", "*"))
        alternatives.append(tuple(parts))
        if "[" in rest:  # web frameworks have folders such as [id]
            alternatives.append(tuple(re.sub(r"(?<!\\)\[", r"\\[", part) for part in parts))
    return Glob("".join(f"{segment}/" for segment in segments[:fixed]), tuple(map(Wildcard, alternatives)), negated)


def _expand(pattern: str) -> list[str]:
    done: set[str] = set()
    waiting = {pattern}
    for _ in range(ALTERNATIVES * 10):
        if not waiting or len(done) > ALTERNATIVES:
            break
        if braces := _BRACES.search(text := waiting.pop()):
            waiting.update(text[: braces.start()] + option + text[braces.end() :] for option in braces[1].split(","))
        else:
            done.add(text)
    if waiting:
        raise MiniError(f"The glob's braces give more than {ALTERNATIVES} alternatives. Use wildcards.")
    return sorted(done)
