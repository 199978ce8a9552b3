"""What a command changed on the overlay passes the gate again before it lands (invariant 9)."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from mini_lsp.agent.task import Task
from mini_lsp.base.events import Question
from mini_lsp.changes.coverage import MAX_FILES
from mini_lsp.changes.listing import condensed
from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.versions import is_folder, is_text
from mini_lsp.policy import rules
from mini_lsp.policy.effects import Verdict
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.writes import Write, WriteJudge
from mini_lsp.text.diff import unified
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import to_lf

MOST_LISTED = 200
MOST_DIFFS = 50
LONGEST_DIFF = 20_000
MOST_RULES = 5
TOO_MANY = Verdict("ask", f"Change over {MAX_FILES:,} files? Revert cannot undo so many.")


async def admit(task: Task, command: str, proposals: Sequence[Proposal]) -> dict[str, str]:
    """Returns why, for each that may not land. One question covers all that need a yes."""
    agreed: set[tuple[str, Verdict]] = set()
    refused = {each.name: "" if each.is_only_touched else each.conflict for each in proposals if each.conflict}
    while True:  # the user may change the rules during any wait here
        policy = task.policy
        verdicts = await asyncio.to_thread(_judge, policy, command, proposals)
        withheld = refused | {name: verdict.text for name, verdict in verdicts.items() if verdict.kind == "deny"}
        asked = [
            each
            for each in proposals
            if each.name in verdicts and each.name not in withheld and (each.name, verdicts[each.name]) not in agreed
        ]
        withheld |= {each.name: "" for each in asked if each.is_only_touched}  # not worth a question
        asked = [each for each in asked if each.name not in withheld and each.partner not in withheld]
        if not asked and task.policy == policy:
            return _with_dependants(proposals, withheld)
        if asked:
            question = await asyncio.to_thread(_question, command, asked, verdicts, policy.access.root)
            async with task.asking:
                answer = await task.ask(question)
            if answer.option == "no":
                refused |= {each.name: f"The user did not allow this. {answer.reason}".strip() for each in asked}
            else:
                agreed |= {(each.name, verdicts[each.name]) for each in asked}
            if answer.option == "always":
                task.project.rulebook.grants.remember(list(question.rules))


def _judge(policy: Policy, command: str, proposals: Sequence[Proposal]) -> dict[str, Verdict]:
    """Those that do not simply allow. A folder that comes or goes with its files has no verdict of its own."""
    with_files = _parents([each.name for each in proposals])
    judged = [each for each in proposals if not (each.name in with_files and _comes_or_goes(each))]
    verdicts = WriteJudge(policy, command).verdicts([_as_write(each, policy.access.root) for each in judged])
    if len(proposals) > MAX_FILES:
        verdicts = [TOO_MANY if verdict.kind == "allow" else verdict for verdict in verdicts]
    return {each.name: verdict for each, verdict in zip(judged, verdicts, strict=True) if verdict.kind != "allow"}


def _as_write(proposal: Proposal, root: Path) -> Write:
    before, after = proposal.before, proposal.after
    return Write(
        str(root / proposal.name),
        is_folder=proposal.is_folder,
        deletes=proposal.removes_a_file and not proposal.is_own and not proposal.partner,
        is_lost=proposal.is_lost,
        is_in_packages=bool(proposal.packages),
        was_link=before is not None and before.kind == "link",
        link=os.fsdecode(after.data) if after and after.kind == "link" else None,
    )


def _with_dependants(proposals: Sequence[Proposal], withheld: dict[str, str]) -> dict[str, str]:
    """A move lands at both ends or neither. A folder stays if any file does, and comes only with one of its own."""
    for each in proposals:
        if each.partner in withheld and each.partner:
            withheld.setdefault(each.name, withheld[each.partner])
    staying = _parents([each.name for each in proposals if each.name in withheld and each.before])
    with_files = _parents([each.name for each in proposals])
    needed = _parents(
        [each.name for each in proposals if each.name not in withheld and each.name not in with_files and each.after]
    )
    for each in proposals:
        is_unneeded = each.before is None and each.name in with_files and each.name not in needed
        if is_unneeded or (each.name in staying and each.is_folder and each.after is None):
            withheld.setdefault(each.name, "")
    return withheld


def _comes_or_goes(proposal: Proposal) -> bool:
    return proposal.is_folder and not (proposal.before and proposal.after)


def _parents(names: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while (name := os.path.dirname(name)) and name not in found:
            found.add(name)
    return found


def _question(command: str, asked: Sequence[Proposal], verdicts: Mapping[str, Verdict], root: Path) -> Question:
    title = " ".join(dict.fromkeys(verdicts[each.name].text for each in asked))
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for each in asked:
        groups[_verb(each)].append(_shown(each))
    listed = [f"{verb} {name}" for verb, names in groups.items() for name in condensed(names, MOST_LISTED)]
    diffs = [diff for each in asked[:MOST_DIFFS] if (diff := _diff(each))]
    detail = "\n".join([*(f"$ {line}" for line in command.splitlines()), "", *listed, *diffs])
    options = [("yes", "Allow once"), ("no", "Deny")]
    if always := _always(asked, verdicts, root):
        options.insert(1, ("always", f"Always allow {', '.join(always)}"))
    return Question(f"The command has run. {title}", detail, "diff" if diffs else "text", tuple(options), always)


def _verb(proposal: Proposal) -> str:
    if proposal.after is None or proposal.removes_a_file:
        return "Move" if proposal.partner else "Delete"
    return "Change" if proposal.before else "Create"


def _shown(proposal: Proposal) -> str:
    name, before, after = proposal.name, proposal.before, proposal.after
    name = name if name.isprintable() else ascii(name)
    if after and after.kind == "link":
        return f"{name}, a link to {os.fsdecode(after.data)!a}"
    if before and after and None not in (before.mode, after.mode) and before.mode != after.mode:
        return f"{name}, with mode {after.mode:o}"
    return f"{name}/" if is_folder(after or before) else name


def _diff(proposal: Proposal) -> str:
    before, after = proposal.before, proposal.after
    if after is None or not is_text(after) or proposal.packages or proposal.partner:
        return ""
    diff = unified(proposal.name, before.text if before and is_text(before) else None, after.text)
    return f"\n{shorten(to_lf(diff), LONGEST_DIFF).rstrip()}" if diff else ""


def _always(asked: Sequence[Proposal], verdicts: Mapping[str, Verdict], root: Path) -> tuple[str, ...]:
    """A build's files change their names, so for ignored ones the rule names their folder."""
    found: dict[str, None] = {}
    for each in asked:
        if not verdicts[each.name].always:
            return ()
        (rule,) = verdicts[each.name].always
        if each.ignored and each.ignored_as != each.name:
            rule = rules.for_path(rule.partition("(")[0], root / each.ignored_as, root, folder=True)
        found[rule] = None
    return tuple(found) if len(found) <= MOST_RULES else ()
