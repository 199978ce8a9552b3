"""The names in git's index. An ignore rule does not hold for those. Blocks."""

import os
from bisect import bisect_left
from pathlib import Path

from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.base.git import Repository
from mini_lsp.base.programs import find_program
from mini_lsp.policy.history.plumbing import FAILURES, plumbing


class Tracked:
    def __init__(self, top: str, names: list[str]) -> None:
        self._top, self._names = top, sorted(names)
        self._answers: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}

    def among(self, folder: str, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those in the absolute `folder` that are tracked, or hold what is. A folder's name ends in a slash."""
        known = self._answers.get(folder)
        if not known or known[0] != names:
            prefix = folder[len(self._top) :]
            known = self._answers[folder] = names, tuple(name for name in names if self._has(prefix + name))
        return known[1]

    def _has(self, name: str) -> bool:
        at = bisect_left(self._names, name)
        found = self._names[at] if at < len(self._names) else ""
        return found.startswith(name) if name.endswith("/") else found == name


class Indexes:
    """Each is read again only once it has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Repository, tuple[Stamp, Tracked]] = {}

    def of(self, repository: Repository | None) -> Tracked:
        """Empty where git cannot say. The result of a search then names those files among the ignored."""
        try:
            if repository:
                now, known = stamp(os.stat(repository.folder / "index")), self._known.get(repository)
                if not known or known[0] != now:
                    known = self._known[repository] = now, self._read(repository)
                return known[1]
        except FAILURES:
            pass
        return Tracked("", [])

    def _read(self, repository: Repository) -> Tracked:
        with plumbing(find_program("git", self._root) or os.devnull, repository.common) as git:
            names = git.on_index(repository.folder / "index", repository.folder).run("ls-files", "-z")
        return Tracked(repository.top.as_posix().removesuffix("/") + "/", os.fsdecode(names).split("\0"))
