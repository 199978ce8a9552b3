"""Why a revert asks before it takes back a file. Blocks."""

import os

from mini_lsp.changes import commits
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.plan import Step
from mini_lsp.workspace.disk import branch


def doubts(journal: Journal, steps: list[Step], *, whole_task: bool) -> dict[str, str]:
    """The reason, by name."""
    returning = {step.home or step.name for step in steps if step.entry.before is not None}
    steps = [step for step in steps if (step.changes or step.home) and not step.entry.is_only_a_folder]
    later = commits.later(journal.git, {step.name: step.entry.head for step in steps})
    on_branch, reasons = branch(journal.root), {}
    sources: dict[str, str] = {}
    for step in steps:
        entry, commit = step.entry, later.get(step.name)
        if step.wanted is None and entry.task not in sources:
            sources[entry.task] = _missing_source(journal, entry.task, returning, whole_task)
        if entry.branch not in ("", on_branch) and (commit or not entry.head):
            reasons[step.name] = f"changed on {entry.branch}"
        elif commit and commits.has_part_of(commit, entry):
            reasons[step.name] = "committed since"
        elif step.wanted is None and sources[entry.task]:
            reasons[step.name] = f"may be the only copy of {sources[entry.task]}"
        elif entry.doubt:
            reasons[step.name] = entry.doubt
    return reasons


def _missing_source(journal: Journal, task_id: str, returning: set[str], whole_task: bool) -> str:
    """Something that the task removed, and that this revert leaves so. A file that it made may have come from it."""
    if (task := journal.tasks.get(task_id)) is None:
        return ""
    for name in task.deleted:
        if name not in returning and not os.path.lexists(journal.root / name):
            return name
    is_unknown = not whole_task and any(gap.may_be_source for gap in task.gaps)  # a task's revert leaves such files
    return "something that its task removed" if is_unknown else ""
