"""Takes back a task, a file or a hunk, in an order that loses nothing, and looks at the result (invariants 12, 13)."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mini_lsp.changes.entries import caught_up
from mini_lsp.changes.journal import Look, TaskId
from mini_lsp.changes.marks import Mark, written
from mini_lsp.changes.plan import Step, plan
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.restoring import Restoring
from mini_lsp.changes.review import GONE, chosen
from mini_lsp.changes.sets import ChangeSet, FileChange, Gap, Move
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.versions import Version, identical, look
from mini_lsp.errors import MiniError
from mini_lsp.events import Answer, Question
from mini_lsp.workspace.diff import unified
from mini_lsp.workspace.disk import branch

MOST_LOADED = 100
"""A revert of more files than this writes those that are not open on disk, and does not load them into the editor."""
NAMES_SHOWN = 20
Ask = Callable[[Question], Awaitable[Answer]]


@dataclass
class Reverted:
    reverted: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    remark: str = ""

    @property
    def text(self) -> str:
        names = ", ".join(_some(self.reverted))
        sentences = [f"Reverted {names}." if names else "Nothing was reverted."]
        sentences += [f"Left {place}." for place in _some(self.left)]
        return " ".join([*sentences, self.remark]).strip()


class Revert:
    """One revert."""

    def __init__(self, project: ProjectChanges, ask: Ask) -> None:
        self._project, self._journal, self._root = project, project.journal, project.workspace.root
        self._ask, self._restoring = ask, Restoring(project)
        self._task: TaskId | None = None
        self._result = Reverted()
        self._done: dict[str, Step] = {}
        self._unrecorded: list[tuple[FileChange, list[Mark]]] = []
        self._failed = False
        self._load = True

    async def last_task(self) -> Reverted:
        await self._project.recover()
        await self._catch_up()
        if (task := await asyncio.to_thread(self._journal.latest)) is None:
            raise MiniError("There is nothing to revert.")
        self._task = task.key
        names = await asyncio.to_thread(self._journal.revisions, task.key.id)
        steps = await self._plan(task.key.id, list(names))
        steps = await self._agreed(steps)
        await asyncio.to_thread(self._journal.set_state, task.key.id, "tried")
        self._result.left += [gap.text for gap in task.gaps]
        await self._carry_out(steps, task.gaps)
        if self._failed and not task.tried:
            self._result.remark = "Revert again to try those once more."
        else:
            await asyncio.to_thread(self._journal.set_state, task.key.id, "closed")
        if not (self._result.reverted or self._result.left):
            self._result.remark = "All that the last task changed is kept or undone already."
        self._project.may_revert = await asyncio.to_thread(self._journal.latest) is not None
        return self._result

    async def file(self, name: str, hunk: str | None) -> Reverted:
        """All of mini's changes to it that are under review, or one hunk of them."""
        await self._catch_up()
        await asyncio.to_thread(self._journal.drop_committed, [name], self._looker(await self._project.unsaved()))
        steps = await self._plan(REVIEW, [name])
        if hunk is None:
            steps = await self._agreed(steps)
        elif not steps:
            raise MiniError(GONE)
        else:
            steps = await self._one_hunk(steps[0], hunk)
        await self._carry_out(steps, [])
        folders = await self._plan(REVIEW, _folders_of(name)[::-1])  # those that mini made for it
        await self._remove_empty_folders([step for step in folders if step.wanted is None])
        await self._record()
        return self._result

    async def _catch_up(self) -> None:
        await self._project.ready()
        await self._project.lagging.catch_up()

    def _looker(self, unsaved: Mapping[Path, str]) -> Look:
        return lambda name, entry: look(self._root / name, unsaved, entry.after)

    async def _plan(self, scope: str, names: list[str]) -> list[Step]:
        await self._project.lagging.reload_unknown([self._root / name for name in names])
        unsaved = await self._project.unsaved()

        def steps() -> list[Step]:
            found = []
            for name in names:
                try:
                    if entry := self._journal.entry(scope, name):
                        found.append(plan(name, entry, self._looker(unsaved)(name, entry)))
                except MiniError as error:
                    self._result.left.append(f"{name}: {error}")
                    self._failed = True
            return found

        found = await asyncio.to_thread(steps)
        for step in found:
            path = self._root / step.name
            if step.entry.by_command and path in unsaved and not (step.changes or step.left):
                on_disk = await asyncio.to_thread(look, path, {})
                if on_disk and identical(on_disk, step.entry.present):
                    step.left.append(f"{step.name}: the file on disk has the change, though your unsaved text does not")
        return found

    async def _one_hunk(self, step: Step, hunk: str) -> list[Step]:
        current = caught_up(step.entry, step.now)
        mark = chosen(current, hunk)
        if mark is None and not step.left:
            return await self._agreed([step])
        marks = [mark] if mark else list(current.marks or ())
        agreed = {each.id: written(current.text, each) for each in marks}
        chosen_step = plan(step.name, step.entry, step.now, agreed)
        if any(each.touched for each in marks):
            diff = unified(step.name, current.text, chosen_step.wanted.text if chosen_step.wanted else None)
            options = (("yes", "Revert it, with my typing"), ("no", "Leave it"))
            if (await self._ask(Question("You typed in this hunk. Revert it?", diff, "diff", options))).option == "no":
                self._result.left.append(f"{step.name}:{marks[0].start + 1}, which you changed too")
                return []
        return [chosen_step]

    async def _agreed(self, steps: list[Step]) -> list[Step]:
        """Asks about the changes that the user may not mean to take back. After a no, those stay."""
        reasons = await asyncio.to_thread(self._doubts, steps)
        if reasons:
            title = "These changes may not be mini's, or not the ones you mean. Revert them?"
            detail = "\n".join(_some([f"{name}: {reason}" for name, reason in reasons.items()], 200))
            answer = await self._ask(Question(title, detail, options=(("yes", "Revert them"), ("no", "Leave them"))))
            if answer.by == "absence":  # going on would use up the task, with no way to say yes
                raise MiniError(f"Nothing was reverted. To revert these too, pass --yes:\n{detail}")
            for step in steps if answer.option == "no" else ():
                if step.name in reasons:
                    step.wanted, step.home, step.left = step.now, None, [step.name]
                    step.is_stuck = step.entry.before is not None
        return steps

    def _doubts(self, steps: list[Step]) -> dict[str, str]:
        on_branch, reasons = branch(self._root), {}
        steps = [step for step in steps if (step.changes or step.home) and _is_listed(step)]
        committed = self._journal.committed({step.name: step.entry.head for step in steps})
        for step in steps:
            if step.entry.branch not in ("", on_branch):
                reasons[step.name] = f"changed on {step.entry.branch}"
            elif step.name in committed:
                reasons[step.name] = "committed since"
            elif step.entry.doubt and step.now:
                reasons[step.name] = step.entry.doubt
        return reasons

    async def _carry_out(self, steps: list[Step], gaps: list[Gap]) -> None:
        """First all comes back that can. Only then do new files go, which makes room for the rest."""
        self._load = sum(step.changes and not step.entry.ignored for step in steps) <= MOST_LOADED
        in_the_way = {step.name for step in steps if (step.removes or step.home) and not _is_folder(step.now)}
        deepest_first = steps[::-1]
        free, blocked = list[Step](), list[Step]()
        for step in steps:
            is_blocked = step.removes or not in_the_way.isdisjoint(_folders_of(step.name))
            (blocked if is_blocked else free).append(step)
        try:
            await self._change_files(free)
            is_source_lost = any(step.is_stuck for step in steps) or any(gap.may_be_source for gap in gaps)
            for step in steps:
                if step.removes and not _is_folder(step.now):
                    if is_source_lost and step.entry.by_command:
                        step.left.append(f"{step.name}, which may be the only copy of something that cannot come back")
                    else:
                        await self._attempt(step, self._remove)
            await self._remove_empty_folders(deepest_first)
            await self._move_home(free)
            await self._remove_empty_folders(deepest_first)
            await self._change_files(blocked)
            await self._move_home(blocked)
            await self._remove_empty_folders(deepest_first)
            for step in deepest_first:  # last, since a mode may lock a folder
                if step.removes and _is_folder(step.now):
                    step.left.append(f"{step.name}/, which is not empty")
                elif step.changes and _is_folder(step.wanted) and not step.removes:
                    await self._attempt(step, self._change)
            await self._record()
            await self._project.workspace.saving.after_task()
            await self._check(steps)
        finally:
            await self._record()
            self._project.announce()

    async def _change_files(self, steps: list[Step]) -> None:
        for step in steps:
            if step.changes and step.wanted and not (step.removes or _is_folder(step.wanted)):
                await self._attempt(step, self._change)

    async def _remove_empty_folders(self, steps: list[Step]) -> None:
        for step in steps:
            with suppress(OSError):
                if step.removes and _is_folder(step.now) and not os.listdir(self._root / step.name):
                    await self._attempt(step, self._remove)

    async def _attempt(self, step: Step, act: Callable[[Step], Coroutine[None, None, None]]) -> None:
        try:
            await self._project.editing.finish(act(step))
            self._done[step.name] = step
        except (MiniError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            step.left.append(f"{step.name}: {why}")
            step.is_stuck = step.is_stuck or step.wanted is not None
            self._failed = True
            self._done.pop(step.name, None)

    async def _change(self, step: Step) -> None:
        assert step.wanted
        load = self._load and not step.entry.ignored
        before, after = await self._restoring.change(
            self._root / step.name, step.now, step.wanted, step.again, load=load
        )
        step.now = step.wanted = after
        self._note(step, before)

    async def _remove(self, step: Step) -> None:
        assert step.now
        await self._restoring.remove(self._root / step.name, step.now, load=self._load and not step.entry.ignored)
        before, step.now = step.now, None
        self._note(step, before)

    def _note(self, step: Step, before: Version | None) -> None:
        self._unrecorded.append((FileChange(step.name, before, step.now, ignored=step.entry.ignored), step.marks))

    async def _record(self) -> None:
        """Afterwards, since the journal has both versions. Without this record the changes look undone by the user."""
        done, self._unrecorded = self._unrecorded, []

        def record() -> None:
            self._journal.record(self._task, ChangeSet("revert", tuple(change for change, _ in done)))
            for change, marks in done:
                if self._task is None and change.before and marks:
                    self._journal.settle(change.name, marks, change.before.text)

        if done:
            with suppress(MiniError):
                await asyncio.to_thread(record)

    async def _move_home(self, steps: list[Step]) -> None:
        """A file can return to its name only once the file that took it has gone. In a ring, one steps aside."""
        steps = [step for step in steps if step.home and step.now]
        while steps:
            taken = {step.name for step in steps}
            free = [step for step in steps if step.home not in taken]
            steps = [step for step in steps if step.home in taken]
            for step in free:
                await self._attempt(step, self._move)
            if not free:
                step, home = steps[0], steps[0].home
                step.home = aside = f"{step.name}.{secrets.token_hex(4)}"
                await self._attempt(step, self._move)
                step.home = home
                if step.name != aside:
                    del steps[0]

    async def _move(self, step: Step) -> None:
        assert step.home
        if os.path.lexists(self._root / step.home):
            raise MiniError(f"another file has the name {step.home} now")
        await self._record()
        await self._project.move(self._task, Move(step.name, step.home), "revert")
        self._done.pop(step.name, None)
        step.name, step.home = step.home, None
        if step.now and step.now.kind == "uncopied":  # an editor may have saved it on the way
            step.now = await asyncio.to_thread(look, self._root / step.name, {}, step.now)

    async def _check(self, steps: list[Step]) -> None:
        """Nothing counts as reverted that is not found so."""
        found = []
        for name, step in sorted(self._done.items()):
            if await self._restoring.differs(self._root / name, step.now):
                step.left.append(f"{name}: on disk it is not as it should be")
            else:
                found.append(step)
        self._result.reverted = [step.name for step in [step for step in found if _is_listed(step)] or found]
        self._result.left += [place for step in steps for place in step.left]


def _is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "folder"


def _is_listed(step: Step) -> bool:
    """A folder goes without saying."""
    return not all(version is None or _is_folder(version) for version in (step.entry.before, step.entry.present))


def _folders_of(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def _some(items: list[str], limit: int = NAMES_SHOWN) -> list[str]:
    return items if len(items) <= limit else [*items[:limit], f"{len(items) - limit:,} more"]
