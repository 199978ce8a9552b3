"""Lands what a command changed on the overlay, and tells the model what became of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mini_lsp.base.folders import Listing
from mini_lsp.changes.landing import Landed, Landing
from mini_lsp.changes.listing import condensed
from mini_lsp.changes.proposals import Proposal
from mini_lsp.execution.overlay import Overlay
from mini_lsp.policy.writes import DROPPED
from mini_lsp.tools import Scope

MOST_NAMED = 20
MOST_IGNORED = 6
IGNORED = "Ignored output"


async def land_changes(
    command: str, overlay: Overlay, scope: Scope, listings: Mapping[str, Listing], *, in_plan: bool
) -> list[str]:
    """Returns remarks for its result."""
    contents = await overlay.read()
    remarks = []
    if contents.written and in_plan:
        remarks.append(f"Did not land: {_names([each.name for each in contents.written])}. {DROPPED.text}")
    elif contents.written:
        proposals = await overlay.proposals(contents, listings)
        withheld = await scope.admit(command, proposals)
        admitted = [each for each in proposals if each.name not in withheld]
        landed = await Landing(scope.workspace, scope.changes.for_command()).land(admitted)
        await overlay.note_landed(landed)
        remarks += _report(landed, withheld)
    if contents.kept:
        remarks.append(
            f"Changes to {_names(contents.kept)} stay in the sandbox. For the user to get them, use outside."
        )
    return remarks


def _report(landed: Landed, withheld: Mapping[str, str]) -> Iterator[str]:
    done: defaultdict[str, list[str]] = defaultdict(list)
    for each in landed.whole:
        if not each.is_only_touched and (not each.is_folder or (each.before and each.after)):
            done[_heading(each)].append(each.name)
    if done:
        yield " ".join(
            f"{heading}: {_names(names, MOST_IGNORED if heading == IGNORED else MOST_NAMED)}."
            for heading, names in sorted(done.items())
        )
    yield from landed.remarks
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for name, reason in withheld.items():
        if reason:
            reasons[reason].append(name)
    for name, reason in landed.failed.items():
        first = reason[0] if reason.startswith(f"{name} ") else reason[0].upper()
        reasons[f"{first}{reason[1:].removesuffix('.')}."].append(name)
    for reason, names in reasons.items():
        yield f"Did not land: {_names(names)}. {reason}"


def _heading(proposal: Proposal) -> str:
    if proposal.after is None:
        return "Moved away" if proposal.partner else "Deleted"
    if proposal.ignored:
        return IGNORED
    return "Changed" if proposal.before else "Created"


def _names(names: Sequence[str], most: int = MOST_NAMED) -> str:
    return ", ".join(condensed(names, most))
