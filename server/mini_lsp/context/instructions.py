"""AGENTS.md and its kin, with what they import. This runs before `initialize` is answered, so its imports are light."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

lazy from markdown_it import MarkdownIt

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.base.storage import DIRS
from mini_lsp.context.sources import find, footnote, lineage, read, skipped
from mini_lsp.policy.paths import DEPENDENCIES
from mini_lsp.text.decoding import warning

MAX_HOPS = 4
MAX_IMPORTS = 200
_FOREIGN = DEPENDENCIES | {"bower_components", "vendor", ".git"}
_IMPORT = re.compile(r"""(?<![^\s(\[*"'])@((?:\\ |[^\s#])+)""")
_SURELY_A_PATH = re.compile(r"^(\.{1,2}|~)?/|\.(md|mdc|markdown|txt|rst)$", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Instruction:
    path: Path
    text: str
    guess: str | None = None
    """Its encoding, if that is a guess."""

    @property
    def block(self) -> str:
        return f"# Instructions from {self.path}\n\n{self.text}{footnote(self.path, self.guess)}"


class Instructions:
    """The files as they were when first read. What was skipped or guessed at collects in `problems`."""

    def __init__(self, root: Path) -> None:
        self.problems: list[str] = []
        self._root = real(root)
        folders = lineage(self._root)
        self._top = folders[0]
        seen: set[Path] = set()
        own = [find(DIRS.user_config_path, "AGENTS.md"), find(Path.home() / ".claude", "CLAUDE.md")]
        self.files = self._first(own, None, seen)
        for folder in folders:
            self.files += self._folder(folder, seen)
        self._below: dict[Path, tuple[list[Instruction], set[Path]]] = {self._root: ([], seen)}

    def nested(self, path: Path) -> list[Instruction]:
        """Those of the folders from below ROOT down to this file or folder, outermost first."""
        if "\0" in str(path):
            return []
        target = real(self._root / path)
        folder = target if os.path.isdir(target) else target.parent
        if not folder.is_relative_to(self._root):
            return []
        here = self._root
        for name in folder.relative_to(self._root).parts:
            if name in _FOREIGN or not os.path.isdir(here / name):
                break
            outer, seen = self._below[here]
            here /= name
            if here not in self._below:
                seen = set(seen)
                self._below[here] = outer + self._folder(here, seen), seen
        return list(self._below[here][0])

    def _folder(self, folder: Path, seen: set[Path]) -> list[Instruction]:
        shared = [find(folder, "AGENTS.md"), find(folder, "CLAUDE.md"), find(folder / ".claude", "CLAUDE.md")]
        return self._first(shared, self._top, seen) + self._first([find(folder, "CLAUDE.local.md")], self._top, seen)

    def _first(self, choices: list[Path | None], within: Path | None, seen: set[Path]) -> list[Instruction]:
        """The first choice that has anything to say, and its imports."""
        for path in filter(None, choices):
            if real(path) in seen:
                break
            try:
                if found := self._load(path, within, seen, 0):
                    return found
            except MiniError as cause:
                self.problems.append(skipped(path, cause))
        return []

    def _load(self, path: Path, within: Path | None, seen: set[Path], hops: int) -> list[Instruction]:
        decoded = read(path, within)
        text, names = _scan(decoded.text)
        if not text.strip():
            return []
        seen.add(real(path))
        if decoded.guess:
            self.problems.append(warning({str(path): decoded.guess}))
        found = [Instruction(path, text.strip("\n"), decoded.guess)]
        folder = real(path).parent
        targets = ((name, folder / os.path.expanduser(name)) for name in dict.fromkeys(names))
        # Most words after an @ are people, packages and decorators.
        imports = ((name, target) for name, target in targets if _SURELY_A_PATH.search(name) or os.path.isfile(target))
        for count, (name, target) in enumerate(imports):
            if count == MAX_IMPORTS:
                self.problems.append(f"Skipped the imports from @{name} on in {path}: a file may have {MAX_IMPORTS}.")
                break
            if real(target) in seen:
                continue
            try:
                if hops == MAX_HOPS:
                    raise MiniError(f"imports go at most {MAX_HOPS} deep")
                loaded = self._load(target, within, seen, hops + 1)
                found += [replace(each, path=real(each.path)) for each in loaded]
            except MiniError as cause:
                self.problems.append(skipped(f"@{name} in {path}", cause))
        return found


def _scan(text: str) -> tuple[str, list[str]]:
    """The text less its block comments, and the names that it imports. Neither counts inside code."""
    if "<!--" not in text and not _IMPORT.search(text):
        return text, []
    blocks = MarkdownIt().disable("inline")
    spans = MarkdownIt("zero", {"html": True}).enable(["backticks", "html_inline", "newline"])
    lines, names = [f"{line}\n" for line in text.split("\n")], []
    for token in blocks.parse(text):
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            start, end = token.map
            rest = _COMMENT.sub(lambda match: "" if match[1] else match[0], "".join(lines[start:end]))
            lines[start:end] = [rest if rest.strip() else "", *[""] * (end - start - 1)]
        if token.type in ("inline", "html_block") and "@" in token.content:
            for span in spans.parseInline(token.content)[0].children or ():
                if span.type == "text":
                    names += _IMPORT.findall(span.content)
    return "".join(lines), [name.rstrip(".,;:!?)]*\"'").replace("\\ ", " ") for name in names]
