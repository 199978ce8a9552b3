"""What git knows: which commit is checked out, what later ones hold, and what has changed. Blocks."""

import os
import subprocess
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from mini_lsp.base.git import QUIET, Repository, configured, repository
from mini_lsp.base.programs import find_program
from mini_lsp.policy.credentials import child_environment
from mini_lsp.workspace.disk import stamp_of

TIMEOUT = 60
STATUS_TIMEOUT = 1


class Git:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._heads: dict[Repository, tuple[object, str]] = {}
        """Each repository's commit, after the stamps of the files that say which it is."""
        self._tracked: frozenset[str] = frozenset()
        self._tracked_stamps: object = None
        self.changed = lru_cache(8)(self._changed)

    def repositories(self, names: Iterable[str]) -> dict[str, Repository | None]:
        """The repository of each file. Only a folder with a `.git` can have another than the folder above it."""
        by_folder: dict[str, Repository | None] = {"": repository(self._root)}

        def of(folder: str) -> Repository | None:
            if folder not in by_folder:
                is_top = os.path.lexists(f"{self._root}/{folder}/.git")
                by_folder[folder] = repository(self._root / folder) if is_top else of(folder.rpartition("/")[0])
            return by_folder[folder]

        return {name: of(name.rpartition("/")[0]) for name in names}

    def head(self, found: Repository | None) -> str:
        """Empty where there is no commit."""
        if found is None:
            return ""
        pointers = [found.folder / "HEAD", found.common / "packed-refs", found.common / "reftable/tables.list"]
        try:
            pointers.append(found.common / os.fsdecode(pointers[0].read_bytes()).removeprefix("ref:").strip())
            stamps = list(map(stamp_of, pointers))
        except OSError, ValueError:
            return ""
        known_stamps, _ = self._heads.get(found, (None, ""))
        if known_stamps != stamps:
            output = self._run(found, "rev-parse", "--verify", "-q", "HEAD") or b""
            self._heads[found] = stamps, output.decode().strip()
        _, commit = self._heads[found]
        return commit

    def heads(self) -> dict[str, str]:
        """Of ROOT's repository, and of each other that has been asked about."""
        known = {repository(self._root), *list(self._heads)}
        return {str(found.top): self.head(found) for found in known if found}

    def path_in(self, found: Repository, name: str) -> str:
        return (self._root / name).relative_to(found.top).as_posix()

    def contents(self, found: Repository, commit: str, paths: list[str]) -> dict[str, bytes]:
        """Of those files that the commit has."""
        paths = [path for path in paths if "\n" not in path]
        asked = b"".join(os.fsencode(f"{commit}:{path}\n") for path in paths)
        output = self._run(found, "cat-file", "--batch", given=asked)
        if not output:
            return {}
        result = {}
        at = 0
        for path in paths:  # each has a line that ends in its size or in "missing", and then any content
            header_end = output.index(b"\n", at)
            size = output[at:header_end].rpartition(b" ")[2]
            at = header_end + 1
            if size.isdigit():
                result[path] = output[at : at + int(size)]
                at += int(size) + 1
        return result

    def tracked_though_ignored(self) -> frozenset[str]:
        """Relative to ROOT."""
        if (found := repository(self._root)) is None:
            return frozenset()
        stamps = stamp_of(found.folder / "index"), stamp_of(self._root / ".gitignore")
        if self._tracked_stamps != stamps:
            listed = self._run(found, "-C", str(self._root), "ls-files", "-zci", "--exclude-standard")
            self._tracked = _names(listed or b"")
            self._tracked_stamps = stamps
        return self._tracked

    def status(self) -> list[tuple[str, str]] | None:
        """The code and name of each changed path in ROOT. None where git cannot say so quickly and safely."""
        found = repository(self._root)
        if found is None or found.runs_programs:
            return None
        options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules", "--", ".")
        listed = self._run(found, "-C", str(self._root), "status", *options, timeout=STATUS_TIMEOUT)
        if listed is None:
            return None
        rows = filter(None, os.fsdecode(listed).split("\0"))
        above = self._root.relative_to(found.top).as_posix() + "/"
        return [(row[:2].strip(), row[3:].removeprefix(above) or ".") for row in rows]

    def _changed(self, found: Repository, old: str, new: str) -> frozenset[str]:
        """The paths that differ between two commits; all of the new one's, if the old one is not known."""
        listed = self._run(found, "diff-tree", "-r", "-z", "--name-only", old, new) if old else None
        if listed is None:
            listed = self._run(found, "ls-tree", "-r", "-z", "--name-only", new)
        return _names(listed or b"")

    def _run(self, found: Repository, *arguments: str, given: bytes = b"", timeout: float = TIMEOUT) -> bytes | None:
        """None if it fails. No protocol is allowed, or a partial clone would fetch through a program of its choice."""
        if self._program is None:
            return None
        env = {name: value for name, value in child_environment().items() if not name.startswith("GIT_")}
        env = configured(env, QUIET) | {"GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            done = subprocess.run(
                [self._program, *arguments], input=given, capture_output=True, cwd=found.top, env=env, timeout=timeout
            )
        except OSError, subprocess.TimeoutExpired:
            return None
        return None if done.returncode else done.stdout

    @cached_property
    def _program(self) -> str | None:
        return find_program("git", self._root)


def _names(listed: bytes) -> frozenset[str]:
    return frozenset(os.fsdecode(listed).split("\0")) - {""}
