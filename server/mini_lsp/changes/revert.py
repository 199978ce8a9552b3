"""A revert of the last task, a file or a hunk: which it is, what to ask first, and what to say afterwards."""

import asyncio
from dataclasses import dataclass, field
from functools import cache, partial

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Ask, Question
from mini_lsp.base.messages import Json
from mini_lsp.changes.asking import reasons_to_ask
from mini_lsp.changes.coverage import last_change_in
from mini_lsp.changes.entries import Entry, caught_up
from mini_lsp.changes.marks import written
from mini_lsp.changes.plan import RevertStep, folders_of, plan, plan_hunks, stranded
from mini_lsp.changes.project import ProjectChanges
from mini_lsp.changes.review import GONE, chosen
from mini_lsp.changes.sets import Gap
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.tasks import PastTask
from mini_lsp.changes.undoing import RevertRunner
from mini_lsp.changes.versions import Version, identical, look
from mini_lsp.text.diff import unified

NAMES_SHOWN = 20
NOT_THERE = "The changes to {names} are not there now: undone, stashed, or unsaved in another editor."


@dataclass
class Reverted:
    reverted: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    remark: str = ""

    @property
    def text(self) -> str:
        sentences = [f"Reverted {', '.join(_some(self.reverted))}." if self.reverted else "Nothing was reverted."]
        sentences += [f"Left {place}." for place in _some(self.left)]
        if self.remark:
            sentences.append(self.remark)
        return " ".join(sentences)

    def as_json(self) -> Json:
        return {"text": self.text, "reverted": self.reverted, "left": self.left}


class Revert:
    """One revert."""

    def __init__(self, project: ProjectChanges, ask: Ask) -> None:
        self._project = project
        self._journal = project.journal
        self._root = project.workspace.root
        self._ask = ask
        self._result = Reverted()
        self._unreadable = False
        """Whether the journal's entry of some file could not be read."""

    async def last_task(self) -> Reverted:
        await self._catch_up()
        task, steps = await self._choose()
        runner = RevertRunner(self._project, task.key)
        absent = [step.name for step in steps if _is_not_there(step)]
        steps = await self._agreed(steps, whole_task=True)
        await asyncio.to_thread(self._journal.tasks.set_state, task.key.id, "tried")
        if unlocked := await runner.unlock_folders(steps):  # now changes of the task's, which go back like the rest
            replanned = await self._plan(task.key.id, sorted({*unlocked, *(step.name for step in steps)}))
            declined = {step.name: step for step in steps if step.declined}
            steps = [declined.get(step.name, step) for step in replanned]
        if task.state != "passed":  # else an earlier revert has named them
            self._result.left += [gap.text for gap in task.gaps]
        await self._carry_out(runner, steps, is_source_lost=any(gap.may_be_source for gap in task.gaps))
        await asyncio.to_thread(self._journal.tasks.release, task.key.id, self._result.reverted)

        if (runner.failed or self._unreadable) and task.state == "open":
            self._result.remark = "Revert again to try those once more."
        else:
            await asyncio.to_thread(self._journal.tasks.end_revert, task.key.id, {*absent, *runner.unsaved})
            if absent:
                self._result.remark = NOT_THERE.format(names=", ".join(_some(absent)))
            elif not (self._result.reverted or self._result.left):
                self._result.remark = "All that the last task changed is kept or undone already."
        self._project.may_revert = await asyncio.to_thread(self._project.has_task_to_revert)
        return self._result

    async def file(self, name: str, hunk: str | None) -> Reverted:
        """All of mini's changes to it that are under review, or one hunk of them."""
        await self._catch_up(name)
        steps = await self._plan(REVIEW, [name])
        if hunk is None:
            steps = await self._agreed(steps, whole_task=False)
        elif not steps:
            raise MiniError(GONE)
        else:
            steps = await self._one_hunk(steps[0], hunk)
        runner = RevertRunner(self._project, None)
        made_for_it = [step for step in await self._plan(REVIEW, folders_of(name)) if step.wanted is None]
        unlocked = await runner.unlock_folders(steps + made_for_it)
        try:
            await self._carry_out(runner, steps, is_source_lost=False)
            await runner.remove_empty_folders(await self._plan(REVIEW, [step.name for step in made_for_it[::-1]]))
        finally:
            await runner.lock_again(unlocked)
        return self._result

    async def _catch_up(self, only: str | None = None) -> None:
        await self._project.recover()
        if await asyncio.to_thread(self._project.recorder.is_command_elsewhere):
            # That server would take the revert for its command's work.
            raise MiniError("Another mini is running a command in this project. Wait for it, or cancel it.")
        await self._project.ready()
        await self._project.stale_buffers.catch_up()
        now = partial(self._project.look, unsaved=await self._project.unsaved())
        await asyncio.to_thread(self._journal.catch_up, None if only is None else [only], now)

    async def _choose(self) -> tuple[PastTask, list[RevertStep]]:
        """A task that an earlier revert passed is the last again if its hunks are back, as after `git stash pop`."""
        for task in await asyncio.to_thread(self._latest_tasks):
            self._result = Reverted()
            self._unreadable = False
            steps = await self._plan(task.key.id, await self._names(task))
            if task.state != "passed":
                return task, steps
            if back := [step for step in steps if step.marks and step.now]:
                return task, back
        self._project.may_revert = False
        raise MiniError(f"There is nothing to revert in {self._root}.")

    def _latest_tasks(self) -> list[PastTask]:
        """Blocks. A large folder that went unchecked is checked now, and a task may prove to have changed nothing."""
        last_change = cache(lambda name: last_change_in(self._root / name))

        def is_unchanged(gap: Gap, task: PastTask) -> bool:
            if not gap.unchecked_folder:
                return False
            changed_at = last_change(gap.unchecked_folder)
            return changed_at is not None and changed_at < task.time

        while tasks := self._journal.tasks.latest():
            last = tasks[-1]
            unchanged = [gap for gap in last.gaps if is_unchanged(gap, last)]
            if not unchanged:
                break
            self._journal.tasks.drop_gaps(last.key.id, unchanged)
        return tasks

    async def _names(self, task: PastTask) -> list[str]:
        return list(await asyncio.to_thread(self._journal.store.revisions, task.key.id))

    async def _plan(self, scope: str, names: list[str]) -> list[RevertStep]:
        await self._project.stale_buffers.reload_unknown([self._root / name for name in names])
        unsaved = await self._project.unsaved()

        def planned(name: str) -> RevertStep | None:
            if (entry := self._journal.entry(scope, name)) is None or self._project.is_back_home(entry, unsaved):
                return None
            path = self._root / name
            now = self._project.own_file(name, entry, unsaved)
            buffer = self._project.workspace.editor.buffers.get(path)
            if buffer is None and _needs_the_editor(entry, now):
                raise MiniError("it is not UTF-8, and mini edited it as the editor decoded it. Open it there")
            if buffer and _needs_the_editor(entry, now) and _is_decoded_another_way(entry.text, buffer.text):
                raise MiniError("it is open in another encoding than when mini edited it. Reopen it in that one")
            step = plan(name, entry, now)
            seems_undone = path in unsaved and not step.changes and not step.left
            if seems_undone and entry.by_command and entry.present and identical(look(path, {}), entry.present):
                raise MiniError("the file on disk has the change, though your unsaved text does not")
            return step

        def steps() -> list[RevertStep]:
            found = []
            for name in names:
                try:
                    found.append(planned(name))
                except MiniError as error:
                    self._result.left.append(f"{name}: {error}")
                    self._unreadable = True
            return [step for step in found if step]

        return await asyncio.to_thread(steps)

    async def _one_hunk(self, step: RevertStep, hunk: str) -> list[RevertStep]:
        current = caught_up(step.entry, step.now)
        mark = chosen(current, hunk)
        if mark is None and not step.left:
            return await self._agreed([step], whole_task=False)
        marks = [mark] if mark else list(current.marks or ())
        agreed = {each.id: written(current.text, each) for each in marks}
        chosen_step = plan_hunks(step.name, step.entry, step.now, agreed)
        if any(each.touched for each in marks):
            diff = unified(step.name, current.text, chosen_step.wanted.text if chosen_step.wanted else None)
            options = (("yes", "Revert it, with my typing"), ("no", "Leave it"))
            answer = await self._ask(Question("You typed in this hunk. Revert it?", diff, "diff", options))
            if answer.option == "no":
                self._result.left.append(f"{step.name}:{marks[0].start + 1}, which you changed too")
                return []
        return [chosen_step]

    async def _agreed(self, steps: list[RevertStep], *, whole_task: bool) -> list[RevertStep]:
        """Asks about the changes that the user may not mean to take back. After a no, those stay."""
        reasons = await asyncio.to_thread(reasons_to_ask, self._journal, steps, whole_task=whole_task)
        if not reasons:
            return steps
        title = "These changes may not be mini's, or not the ones you mean. Revert them?"
        detail = "\n".join(_some([f"{name}: {reason}" for name, reason in reasons.items()], 200))
        answer = await self._ask(Question(title, detail, options=(("yes", "Revert them"), ("no", "Leave them"))))
        if answer.by != "user":  # going on would use up the task
            raise MiniError(f"Nothing was reverted, since the question about these had no answer:\n{detail}")
        for step in steps:
            if answer.option == "no" and step.name in reasons:
                step.decline(reasons[step.name])
        return steps

    async def _carry_out(self, runner: RevertRunner, steps: list[RevertStep], *, is_source_lost: bool) -> None:
        steps = await asyncio.to_thread(_sparing_moved_text, steps)
        done = await runner.carry_out(steps, is_source_lost=is_source_lost or self._unreadable)
        files = [step.name for step in done if not step.entry.is_only_a_folder]
        self._result.reverted = files or [step.name for step in done]
        self._result.left += [place for step in steps for place in step.left]


def _needs_the_editor(entry: Entry, now: Version | None) -> bool:
    """Whether its hunks have characters whose bytes only the editor knows."""
    if entry.by_command or entry.deleted or now is None or now.encoding.startswith("utf") or now.text.isascii():
        return False
    return not all(mark.removed.isascii() and written(entry.text, mark).isascii() for mark in entry.marks or ())


def _is_decoded_another_way(then: str, now: str) -> bool:
    """Whether both texts have characters outside ASCII, and no such character is in both."""
    earlier, present = ({letter for letter in set(text) if not letter.isascii()} for text in (then, now))
    return bool(earlier and present) and earlier.isdisjoint(present)


def _is_not_there(step: RevertStep) -> bool:
    """Whether mini's hunks in this file are gone already."""
    return bool(step.entry.marks) and not (step.changes or step.home or step.left)


def _sparing_moved_text(steps: list[RevertStep]) -> list[RevertStep]:
    """Text that mini moved to another file stays there if it cannot go back to where it came from."""
    if len(steps) < 2:
        return steps
    needed = [block for step in steps for block in stranded(step)]
    if not needed:
        return steps
    return [plan(step.name, step.entry, step.now, needed) if step.changes and step.marks else step for step in steps]


def _some(items: list[str], limit: int = NAMES_SHOWN) -> list[str]:
    return items if len(items) <= limit else [*items[:limit], f"{len(items) - limit:,} more"]
