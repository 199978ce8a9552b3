"""Why a revert asks before it takes back a file. Blocks."""

import os
from functools import cache

from mini_lsp.changes import commits
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.namesakes import is_unlike
from mini_lsp.changes.plan import RevertStep
from mini_lsp.workspace.disk import branch


def reasons_to_ask(journal: Journal, steps: list[RevertStep], *, whole_task: bool) -> dict[str, str]:
    """By the file's name."""
    returning = {step.home or step.name for step in steps if step.entry.before is not None}

    @cache
    def missing_source(task_id: str) -> str:
        """Something that the task removed, and that stays removed. A file that it made may have come from that."""
        task = journal.tasks.get(task_id)
        if task is None:
            return ""
        for name in task.deleted:
            if name not in returning and not os.path.lexists(journal.root / name):
                return name
        # A revert of the whole task does not ask about this, since it leaves such files in any case.
        if not whole_task and any(gap.may_be_source for gap in task.gaps):
            return "something that its task removed"
        return ""

    steps = [step for step in steps if (step.changes or step.home) and not step.entry.is_only_a_folder]
    later = commits.later(journal.git, {step.name: step.entry.head for step in steps})
    on_branch = branch(journal.root)
    reasons = {}
    for step in steps:
        entry = step.entry
        commit = later.get(step.name)
        is_at_same_commit = bool(entry.head) and commit is None
        if entry.branch not in ("", on_branch) and not is_at_same_commit:
            reasons[step.name] = f"changed on {entry.branch}"
        elif commit and commits.has_part_of(commits.about(journal.git, entry, commit), entry):
            reasons[step.name] = "committed since"
        elif step.wanted is None and (source := missing_source(entry.task)):
            reasons[step.name] = f"may be the only copy of {source}"
        elif entry.origin and entry.present and step.now and is_unlike(step.now, entry.present):
            reasons[step.name] = f"is unlike the file that mini moved there from {entry.origin}"
        elif entry.doubt:
            reasons[step.name] = entry.doubt
    return reasons
