"""A task's changes as they stand today, and taking them back without the user's own."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mini_lsp.errors import MiniError
from mini_lsp.events import Answer, Changes, Question
from mini_lsp.messages import encode
from mini_lsp.storage import digest
from mini_lsp.text import split_lines
from mini_lsp.workspace.diff import Hunk, hunks, patch
from mini_lsp.workspace.disk import branch
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.journal import Entry, Journal, rebase


@dataclass(frozen=True)
class FileReview:
    name: str
    entry: Entry
    now: str | None
    original: str | None
    """`now` without the task's changes."""
    hunks: dict[str, Hunk]
    """From `now` back to `original`, by id."""
    overlaps: list[int]

    @property
    def kind(self) -> str:
        if self.now is None:
            return "deleted"
        return "moved" if self.entry.origin else "created" if self.original is None else "modified"

    @property
    def ids(self) -> set[str]:
        """Of all that can be kept or reverted: the hunks, and the file's own coming, going or moving."""
        whole = (self.now is None) != (self.original is None) or (self.entry.origin and self.now is not None)
        return {*self.hunks, self.name} if whole else {*self.hunks}


@dataclass
class Reverted:
    reverted: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        done = f"Reverted {', '.join(self.reverted)}." if self.reverted else "Nothing was reverted."
        return " ".join([done, *(f"Left {place}." for place in self.left)])


def _review(journal: Journal, name: str, entry: Entry, now: str | None) -> FileReview:
    original, overlaps = rebase(journal.text(entry.base), journal.text(entry.ours), now)
    lines, old = split_lines(now or ""), split_lines(original or "")
    found: dict[str, Hunk] = {}
    passed, upto = Counter[str](), 0
    for hunk in hunks(lines, old):
        # An id must outlast typing elsewhere and the revert of a twin, so it counts equal lines and not all lines.
        passed.update(old[upto : hunk.at])
        upto, anchor = hunk.at, hunk.lines[0] if hunk.lines else "".join(old[hunk.at - 1 : hunk.at])
        twin = passed[anchor], "" if hunk.lines else anchor
        found[digest(encode([name, hunk.lines, lines[hunk.start : hunk.end], twin]))[:12]] = hunk
    return FileReview(name, entry, now, original, found, overlaps)


class Review:
    """Of the latest task that is not reverted."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._journal = workspace, workspace.journal
        self._task = (self._journal and self._journal.latest()) or 0
        self._result = Reverted()
        self.kept = self._journal.kept.get(self._task, set()) if self._journal else set()

    async def files(self, only: Path | None = None) -> list[FileReview]:
        reviews: list[FileReview] = []
        if self._journal is None:
            return reviews
        for name, entry in sorted(self._journal.tasks.get(self._task, {}).items()):
            if only in (None, self._workspace.root / name):
                try:
                    now = await self._text(name, entry)
                    reviews.append(await asyncio.to_thread(_review, self._journal, name, entry, now))
                except MiniError as error:
                    self._result.left.append(f"{name}: {error}")
        return reviews

    async def keep(self, only: Path | None, hunk: str | None) -> None:
        ids = [key for file in await self.files(only) for key in _chosen(file, hunk)]
        if self._journal and ids:
            self._journal.keep(self._task, ids)
            self._workspace.editor.emit(Changes())

    async def revert(
        self, only: Path | None, hunk: str | None, ask: Callable[[Question], Awaitable[Answer]]
    ) -> Reverted:
        if not (self._journal and self._task):
            raise MiniError("There is nothing to revert in this conversation.")
        files = await self.files(only)
        if hunk and not any(hunk in file.hunks for file in files):
            raise MiniError("That hunk has changed or is gone. Look at the changes again.")
        spared = self.kept if not hunk and any(file.ids - self.kept for file in files) else set()
        doubted = await self._doubted(files, ask)
        failed = False
        while files:
            file = _next_to_revert(files)
            files.remove(file)
            if not hunk:
                self._result.left += [f"{file.name}:{line + 1}, which you changed too" for line in file.overlaps]
            try:
                if file.name in doubted:
                    self._result.left.append(file.name)
                elif not file.ids and await self._workspace.is_conflicted(self._workspace.root / file.name):
                    raise MiniError("it changed on disk under your unsaved text")
                elif ids := _chosen(file, hunk) - spared:
                    await self._take_back(self._journal, file, ids)
                    self._result.reverted.append(file.name)
            except MiniError as error:
                self._result.left.append(f"{file.name}: {error}".rstrip("."))
                failed = True
        if only is None and not failed and (self._result.reverted or not doubted):
            self._journal.close(self._task)
        await self._workspace.saving.after_task()
        self._workspace.editor.emit(Changes())
        return self._result

    async def _doubted(self, files: list[FileReview], ask: Callable[[Question], Awaitable[Answer]]) -> set[str]:
        """Asks about the files whose changes may not be mini's, and returns them after a no."""
        now_on = branch(self._workspace.root)
        reasons = {file.name: "changed while a command ran" for file in files if file.ids and file.entry.unsure}
        reasons |= {
            f.name: f"changed on {f.entry.branch}" for f in files if f.ids and f.entry.branch not in ("", now_on)
        }
        detail = "\n".join(f"{name}: {reason}" for name, reason in reasons.items())
        options = (("yes", "Revert them"), ("no", "Leave them"))
        question = Question(
            "These changes may not be mini's, or are from another branch. Revert them?", detail, options=options
        )
        return set(reasons) if reasons and (await ask(question)).option == "no" else set()

    async def _take_back(self, journal: Journal, file: FileReview, ids: Collection[str]) -> None:
        workspace, path = self._workspace, self._workspace.root / file.name
        home = workspace.root / (file.entry.origin or file.name)
        if file.original is None and file.ids <= set(ids):
            await workspace.delete(path, file.now, record=False)
        elif file.now is None:
            await workspace.apply({home: partial(_restored, file.original or "")}, record=False)
        else:
            if file.hunks:
                await workspace.apply({path: partial(_without, journal, file, ids)}, record=False)
            if home != path and file.name in ids:
                await workspace.move(path, home, record=False)
                journal.put(path, None, self._task)
                journal.put(home, replace(file.entry, origin=None), self._task)

    async def _text(self, name: str, entry: Entry) -> str | None:
        path = self._workspace.root / name
        if entry.origin and entry.base == entry.ours and os.path.isfile(path) and self._journal:
            return self._journal.text(entry.ours)  # only moved, so it need not be text
        return await self._workspace.read(path)


def _next_to_revert(files: list[FileReview]) -> FileReview:
    """A file can return to its name only once the file that took that name has gone."""
    taken = {file.name for file in files if file.now is not None}
    return next((file for file in files if file.entry.origin not in taken), files[0])


def _chosen(file: FileReview, hunk: str | None) -> set[str]:
    if hunk is None or (file.kind in ("created", "deleted") and hunk in file.hunks):
        return file.ids
    return file.ids & {hunk}


def _restored(text: str, now: str | None) -> str:
    if now and now.strip():
        raise MiniError("another file has its name now")
    return text


def _without(journal: Journal, file: FileReview, ids: Collection[str], now: str | None) -> str:
    """Looks again at the text, which the user may be typing in."""
    fresh = _review(journal, file.name, file.entry, now)
    return "".join(patch(split_lines(now or ""), [hunk for key, hunk in fresh.hunks.items() if key in ids]))
