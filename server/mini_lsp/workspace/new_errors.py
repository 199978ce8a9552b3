"""The errors that a task's changes bring, in the changed files and in their callers."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.offload import compute
from mini_lsp.text.definitions import touched_names
from mini_lsp.text.diff import Change, Hunk, hunks
from mini_lsp.text.lines import same, split_lines, to_lf
from mini_lsp.workspace.diagnostics import Problem, Report, check, new_errors, some, text_of, unanswered
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.mentions import likely_callers

BEFORE, SEARCH, WITH_RESULT, AT_END = 5, 3, 1.5, 10
"""The most seconds that a task waits: for a file's old errors, for the search for callers, and for new errors."""
PATIENCE = 20
"""Seconds that the editor has for an answer, while the task goes on."""
MOST_FILES, MOST_CALLERS, SHOWN = 50, 20, 20
NEW, DOUBTFUL = "New errors:", "Errors that may be older, or from the user's typing:"


@dataclass(eq=False)
class Watched:
    path: Path
    text: str | None = None
    """As it was last checked, or as the task then left it. Any difference is the user's."""
    known: Report | None = None
    """The last report, if there was one before the change."""
    asking: asyncio.Task[Report | None] | None = None
    is_due: bool = False
    """A change may have broken it since the last report."""
    is_new: bool = False
    """The task has made it, and the language servers are yet to hear of that."""
    was_typed_in: bool = False
    is_told_unchecked: bool = False


class NewErrors:
    def __init__(self, workspace: Workspace, read_rule: Callable[[], Callable[[Path], bool]]) -> None:
        """`read_rule` gives the task's `may_read` as it is now, which a search then uses in its thread."""
        self._workspace, self._read_rule = workspace, read_rule
        self.active = "diagnostics" in workspace.editor.features
        self._files: dict[Path, Watched] = {}
        self._served_kinds: set[str] = set()
        self._unserved: dict[Path, Change | None] = {}
        """With its last change, since its language server may yet start."""
        self._landed: list[Change] = []
        self._callers: dict[Change, list[Path] | None] = {}
        """Found before a change, for use after it. None where the search failed."""
        self._remarks: dict[str, bool] = {}
        """On what the limits left out, with whether the model has been told."""
        self._needs_last_look = False

    async def before(self, changes: Sequence[Change]) -> None:
        """Notes the errors that these files and their callers have, ahead of the changes."""
        served = await self._served([change for change in changes if change.before is not None])
        seen = set(self._files.values())
        stale = []
        for file in self._watch((await self._affected(served))[0]):
            text = await text_of(self._workspace, file.path)
            if file not in seen or not (file.is_due or self._landed or _same(file.text, text)):
                stale.append(file)
                file.known, file.text = None, text
        await self._ask(stale, BEFORE)
        for file in stale:
            assert file.asking
            if not file.asking.cancel() and (report := file.asking.result()) and report.fresh:
                file.known, file.text = report, report.text
            file.asking = None

    def landed(self, changes: Iterable[Change]) -> None:
        if self.active:
            self._landed += (change for change in changes if change.before != change.after)

    async def after(self) -> str:
        """What to add to the result of the call that made the last changes."""
        if not self._landed:
            return ""
        self._needs_last_look = True
        await self._ask(await self._take_landed(), WITH_RESULT)
        return self._news()

    async def late(self) -> str:
        """What has arrived since. A command that wrote the disk may have been recorded only now."""
        news = await self.after() if self._landed else self._news()
        self._start(file for file in self._files.values() if file.is_due and not file.asking)
        return news

    async def at_end(self) -> str:
        """Asks about every file once more, since some servers add to a report, as after a build."""
        if self._needs_last_look or self._landed:
            self._needs_last_look = False
            self.landed(filter(None, self._unserved.values()))
            self._unserved.clear()
            await self._take_landed()
            if len(self._files) > 1:  # clangd and others read from the disk what a file includes
                await self._workspace.saving.save_own(self._files)
            await self._ask([file for file in self._files.values() if not file.asking], 0)
            await _wait(self._files.values(), AT_END)
        return self._news()

    @property
    def unchecked(self) -> list[str]:
        return self._names(path for path, file in self._files.items() if file.is_due)

    async def _take_landed(self) -> list[Watched]:
        """The files that the changes since the last time may have broken."""
        landed, self._landed = self._landed, []
        served = await self._served(landed)
        self._unserved |= {change.path: change for change in landed if change.path in self._unserved}
        for change in served:
            self._unserved.pop(change.path, None)
        seen = set(self._files)
        paths, left_out = await self._affected(served)
        affected = self._watch(paths)
        if left_out:
            self._remarks.setdefault(
                f"Not checked, as too many files are affected: {some(self._names(left_out))}.", False
            )
        if None in self._callers.values():
            self._remarks.setdefault("Not all callers were checked: the search for them did not finish.", False)
        self._callers.clear()
        moved = {change.before: self._files.get(change.path) for change in served if change.after is None}
        for change in served:
            if file := self._files.get(change.path):
                if change.before is None:
                    file.is_new = True
                    origin = moved.get(change.after)
                    file.known = origin.known if origin else Report()
                elif change.path in seen and not _same(file.text, change.before):
                    file.was_typed_in = True
                file.text = change.after
        for file in affected:
            file.is_due = True
        return affected

    async def _served(self, changes: Sequence[Change]) -> list[Change]:
        """One file answers for its kind, so that the editor need not load the rest."""
        kinds: defaultdict[str, list[Path]] = defaultdict(list)
        if not self.active:
            return []
        may_read = self._read_rule()
        readable = [change for change in changes if may_read(change.path)]
        for change in sorted(readable, key=lambda change: change.after is None):
            if change.path not in self._unserved:
                kinds[_kind(change.path)].append(change.path)
        for kind, paths in kinds.items():
            if kind in self._served_kinds or await check(self._workspace, paths[0], 0):
                self._served_kinds.add(kind)
            else:
                self._unserved |= dict.fromkeys(paths)
        return [change for change in readable if _kind(change.path) in self._served_kinds]

    async def _affected(self, changes: Sequence[Change]) -> tuple[list[Path], set[Path]]:
        """The changed files and their callers: those within the limits, and the rest."""
        first = changes[:MOST_FILES]
        new = [change for change in first if change not in self._callers]
        self._callers |= dict.fromkeys(new)
        with suppress(TimeoutError, MiniError):
            async with asyncio.timeout(SEARCH):
                for change in new:
                    names = await compute(len(change.before or ""), touched_names, change)
                    self._callers[change] = await likely_callers(self._workspace, change.path, names, self._read_rule())
        callers = [self._callers[change] or [] for change in first]
        wanted = [change.path for change in first] + [path for paths in callers for path in paths[:MOST_CALLERS]]
        taken = list(dict.fromkeys(wanted))[: MOST_FILES + MOST_CALLERS]
        return taken, {change.path for change in changes}.union(*callers).difference(taken)

    def _watch(self, paths: list[Path]) -> list[Watched]:
        return [self._files.setdefault(path, Watched(path)) for path in paths]

    async def _ask(self, files: Collection[Watched], seconds: float) -> None:
        self._start(files)
        await _wait(files, seconds)

    def _start(self, files: Iterable[Watched]) -> None:
        for file in files:
            if file.asking:
                file.asking.cancel()
            file.asking = asyncio.create_task(check(self._workspace, file.path, PATIENCE, is_new=file.is_new))
            file.is_new = False

    def _news(self) -> str:
        """From the answers that are in. It then counts as told."""
        reports = self._take_answers()
        has_typing = any(file.was_typed_in or not _same(file.text, report.text) for file, report in reports)
        rows: dict[str, list[str]] = {NEW: [], DOUBTFUL: []}
        for file, report in reports:
            if file.is_due or not has_typing:
                heading = DOUBTFUL if has_typing or file.known is None else NEW
                rows[heading] += (error.row(self._workspace.name(file.path)) for error in _not_typed(file, report))
            file.known, file.text = report, report.text
            file.is_due = file.was_typed_in = file.is_told_unchecked = False
        lines: list[str] = []
        for heading, found in rows.items():
            if len(found) > SHOWN:
                found[SHOWN:] = [f"and {len(found) - SHOWN} more"]
            if found:
                lines += heading, *found
        return "\n".join([*lines, *self._take_remarks()])

    def _take_answers(self) -> list[tuple[Watched, Report]]:
        reports = []
        for _, file in sorted(self._files.items()):
            if file.asking and file.asking.done():
                report, file.asking = file.asking.result(), None
                if report is None:
                    file.is_due = False
                elif report.fresh:
                    reports.append((file, report))
        return reports

    def _take_remarks(self) -> list[str]:
        remarks = [remark for remark, is_told in self._remarks.items() if not is_told]
        self._remarks = dict.fromkeys(self._remarks, True)
        if waiting := [file for file in self._files.values() if file.is_due and not file.is_told_unchecked]:
            remarks.append(unanswered(self._names(file.path for file in waiting)))
            for file in waiting:
                file.is_told_unchecked = True
        return remarks

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted(map(self._workspace.name, paths))


async def _wait(files: Iterable[Watched], seconds: float) -> None:
    if asking := [file.asking for file in files if file.asking]:
        await asyncio.wait(asking, timeout=seconds)


def _not_typed(file: Watched, report: Report) -> list[Problem]:
    """The new errors, less those on lines that only the user has changed."""
    errors = new_errors(file.known or Report(), report)
    if not errors or not file.known:
        return errors
    own = {line for hunk in _hunks(file.known.text, file.text) for line in range(hunk.at, hunk.new_end)}
    typed = [hunk for hunk in _hunks(file.text, report.text) if own.isdisjoint(range(hunk.start, hunk.end))]
    return [error for error in errors if not any(hunk.at <= error.line < hunk.new_end for hunk in typed)]


def _hunks(old: str | None, new: str | None) -> list[Hunk]:
    return hunks(split_lines(to_lf(old or "")), split_lines(to_lf(new or "")))


def _same(one: str | None, other: str | None) -> bool:
    return same(one or "", other or "")


def _kind(path: Path) -> str:
    return path.suffix or path.name
