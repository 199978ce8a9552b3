"""All that mini changed and the user has not kept, reverted or committed."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import settled, stamp
from mini_lsp.changes.blobs import Damaged
from mini_lsp.changes.entries import Entry, caught_up, unshelved, with_dormant_marks
from mini_lsp.changes.mark import Mark
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.versions import lstat

POLL = 2
WHOLE = "whole"
"""The id of a deleted file's one hunk."""
GONE = "That hunk has changed or is gone. Look at the changes again."


@dataclass(frozen=True)
class FileReview:
    name: str
    kind: Literal["created", "modified", "moved", "deleted"]
    hunks: tuple[Mark, ...]


@dataclass(frozen=True)
class _Compared:
    review: FileReview | None
    state: object
    """Of the entry, the file and its buffer when they were compared. None if a change might not alter that."""


class Review:
    def __init__(self, project: ProjectChanges) -> None:
        self._project = project
        self._journal = project.journal
        self._root = project.workspace.root
        self._known: dict[str, _Compared] = {}
        self._lock = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None

    async def files(self, only: str | None = None) -> list[FileReview]:
        await self._project.ready()
        if self._watcher is None:
            self._watcher = asyncio.create_task(self._watch())
        async with self._lock:
            return await asyncio.to_thread(self._files, only, await self._project.unsaved())

    def lists(self, name: str) -> bool:
        """Whether the file was in the review when that was last asked for."""
        return name in self._known

    async def original(self, name: str) -> str:
        """The file's text without mini's changes."""
        await self._project.ready()
        entry = await asyncio.to_thread(self._current, name, await self._project.unsaved())
        version = entry.without()
        return version.text if version else ""

    async def keep(self, name: str | None, hunk: str | None) -> None:
        await self._project.ready()
        if name is None:
            await asyncio.to_thread(self._journal.drop_all)
            self._project.may_revert = False
        else:
            await asyncio.to_thread(self._keep, name, hunk, await self._project.unsaved())
        self._project.announce()

    def _files(self, only: str | None, unsaved: Mapping[Path, str]) -> list[FileReview]:
        """Blocks. A file is compared again only if it or its entry has changed."""
        self._journal.catch_up(None if only is None else [only], partial(self._project.look, unsaved=unsaved))
        texts = {self._project.workspace.name(path): text for path, text in unsaved.items()}
        compared = {}
        for name, revision in self._journal.store.revisions(REVIEW, only).items():
            status = lstat(f"{self._root}/{name}")
            state = revision, stamp(status) if status else None, texts.get(name)
            known = self._known.get(name)
            if known is None or known.state != state:
                is_settled = status is None or settled(status)
                known = self._compare(name, revision, unsaved, state if is_settled else None)
            compared[name] = known
        self._known = compared if only is None else self._known | compared
        return [each.review for each in compared.values() if each.review]

    def _compare(self, name: str, revision: int, unsaved: Mapping[Path, str], state: object) -> _Compared:
        try:
            stored = self._journal.entry(REVIEW, name)
            if stored and stored.home:  # which depends on another file too
                is_undone = self._project.is_back_home(stored, unsaved)
                return _Compared(None if is_undone else self._review(name, revision, stored, unsaved), None)
        except Damaged:
            return _Compared(FileReview(name, "modified", ()), state)
        return _Compared(self._review(name, revision, stored, unsaved), state)

    def _review(self, name: str, revision: int, stored: Entry | None, unsaved: Mapping[Path, str]) -> FileReview | None:
        now = self._project.own_file(name, stored, unsaved)
        revived = unshelved(stored, now) if stored else None
        entry = caught_up(revived, now)
        if revived and (seen := with_dormant_marks(revived, entry)) is not stored:
            with suppress(MiniError):
                self._journal.update(name, revision, seen)
        if entry.is_void or entry.is_only_a_folder:
            return None
        if entry.present is None:
            gone = entry.without(entry.untouched)
            if gone is None or not gone.text:
                return FileReview(name, "deleted", ())
            return FileReview(name, "deleted", (Mark(0, 0, gone.text, id=WHOLE),))
        if entry.origin:
            return FileReview(name, "moved", entry.marks or ())
        return FileReview(name, "created" if entry.before is None else "modified", entry.marks or ())

    def _keep(self, name: str, hunk: str | None, unsaved: Mapping[Path, str]) -> None:
        if hunk is None:
            self._journal.drop_file(name)
            return
        entry = self._current(name, unsaved)
        if (mark := chosen(entry, hunk)) is None:
            self._journal.drop_file(name)
        else:
            self._journal.drop_marks(name, [mark], entry.text)

    def _current(self, name: str, unsaved: Mapping[Path, str]) -> Entry:
        entry = self._journal.entry(REVIEW, name)
        return caught_up(entry, self._project.own_file(name, entry, unsaved))

    async def _watch(self) -> None:
        """A commit, or a revert from the command line, changes the review behind the client's back."""
        seen = None
        while True:
            with suppress(MiniError):
                now = await asyncio.to_thread(self._journal.outside_changes)
                if seen not in (None, now):
                    self._project.announce()
                seen = now
            await asyncio.sleep(POLL)


def chosen(entry: Entry, hunk: str) -> Mark | None:
    """The mark with that id. None where the hunk stands for the whole file, which it creates or deletes."""
    if hunk == WHOLE and entry.present is None:
        return None
    for mark in entry.marks or ():
        if mark.id == hunk:
            return None if entry.before is None and len(entry.marks or ()) == 1 else mark
    raise MiniError(GONE)
