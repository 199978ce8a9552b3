"""Turns the paths that a command wrote on the overlay into proposals. Blocks."""

import filecmp
import os
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from mini_lsp.base.folders import stamp
from mini_lsp.changes.conflicts import Conflicts
from mini_lsp.changes.coverage import MAX_FILES
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.pairing import paired
from mini_lsp.changes.proposals import Proposal, Written
from mini_lsp.changes.snapshot import MAX_FILE_BYTES, MAX_IGNORED_BYTES
from mini_lsp.changes.versions import READ_NOTHING, Version, decoded, is_folder, lstat, read, same_content
from mini_lsp.workspace.disk import SIZE_LIMIT
from mini_lsp.workspace.files import Workspace

MAX_BYTES = 256 * 2**20
"""Of the files that one command replaces, and again of those that it writes."""
NEVER_SAVED = "It is only a buffer in the editor, which the user has to close."


class Proposing:
    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        open_files: Path,
        upper: Path,
        unsaved: Mapping[str, Version],
        is_own_output: Callable[[str], bool],
    ) -> None:
        self._root, self._open, self._upper = workspace.root, open_files, upper
        self._journal, self._unsaved, self._is_own_output = journal, unsaved, is_own_output
        self._ignoring = workspace.tree.ignoring()
        self._tracked = cache(journal.git.tracked_though_ignored)
        self._room = {"replaced": MAX_BYTES, "written": MAX_BYTES, "ignored": MAX_IGNORED_BYTES}

    def of(self, written: Sequence[Written], conflicts: Conflicts) -> list[Proposal]:
        """By name, so a folder comes before what is in it."""
        if len(written) > MAX_FILES:
            self._room = dict.fromkeys(self._room, READ_NOTHING)
        proposals = (self._proposal(each, conflicts) for each in sorted(written, key=lambda each: each.name))
        found = paired([each for each in proposals if each.before or each.after], self._root)
        return [replace(each, conflict=NEVER_SAVED) if self._deletes_no_file(each) else each for each in found]

    def _deletes_no_file(self, proposal: Proposal) -> bool:
        is_delete = proposal.after is None and not proposal.partner
        return is_delete and proposal.name in self._unsaved and not os.path.lexists(self._root / proposal.name)

    def _proposal(self, written: Written, conflicts: Conflicts) -> Proposal:
        name, source = written.name, self._upper / written.name
        ignored = self._ignoring(name, written.is_folder) or written.packages
        if ignored and name in self._tracked():
            ignored = ""
        seen, status = self._root / name, written.before
        copy = lstat(self._open / name)
        is_open = copy is not None and stat.S_ISREG(copy.st_mode)
        if is_open:
            seen, status = self._open / name, copy
        before = self._unsaved.get(name) or self._read(seen, status, "replaced", is_open)
        after = self._read_written(source, written.after, "ignored" if ignored else "written", before, is_open)
        keeps_content = before is not None and after is not None and _have_same_content(seen, before, source, after)
        if before and after and keeps_content:
            after = replace(before, mode=after.mode)
        proposal = Proposal(
            name,
            before,
            after,
            source,
            stamp(written.before) if written.before and not is_open else None,
            ignored_as=ignored,
            keeps_content=keeps_content,
            conflict="" if is_open else conflicts.of(name, written.before, keeps_content=keeps_content),
            packages=written.packages,
        )
        if before and (proposal.removes_a_file or ignored or before.kind == "uncopied"):
            return replace(proposal, is_own=self._is_own(name, before, bool(ignored)))
        return proposal

    def _is_own(self, name: str, version: Version, ignored: bool) -> bool:
        if ignored and name not in self._unsaved and self._is_own_output(name):
            return True
        return self._journal.owns(name, version)

    def _read(self, path: Path, status: os.stat_result | None, purse: str, is_open: bool) -> Version | None:
        if status is None:
            return None
        version = read(path, status, SIZE_LIMIT if is_open else min(MAX_FILE_BYTES, self._room[purse]))
        if version.kind == "bytes":
            self._room[purse] -= len(version.data)
        return decoded(version)

    def _read_written(
        self, path: Path, status: os.stat_result | None, purse: str, before: Version | None, is_open: bool
    ) -> Version | None:
        if status and stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IRUSR:
            os.chmod(path, status.st_mode | stat.S_IRUSR)
        version = self._read(path, status, purse, is_open)
        if version is None or version.mode is None or is_folder(version):
            return version
        version = replace(version, mode=version.mode & ~(stat.S_ISUID | stat.S_ISGID))
        if before and version.kind == "text" and not any(each.encoding.startswith("utf") for each in (before, version)):
            with suppress(UnicodeError):  # two guesses at one file's encoding must not differ
                return replace(version, text=version.to_bytes().decode(before.encoding), encoding=before.encoding)
        return version


def _have_same_content(seen: Path, before: Version, source: Path, after: Version) -> bool:
    if "uncopied" not in (before.kind, after.kind):
        return same_content(before, after)
    with suppress(OSError):
        return not (seen.is_symlink() or source.is_symlink()) and filecmp.cmp(seen, source, shallow=False)
    return False
