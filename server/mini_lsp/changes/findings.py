"""From what differs after a command to its change set: which of it is surely the command's, and what went unseen."""

import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mini_lsp.changes.coverage import is_dependency, is_repository
from mini_lsp.changes.sets import ChangeSet, FileChange, Gap
from mini_lsp.changes.snapshot import Difference
from mini_lsp.changes.versions import Version, decoded, identical
from mini_lsp.folders import SETTLED_NS

BRIEF_NS = 500_000_000
"""What changes later than this in a command, or without being named by a longer one, could be anyone's work."""
MEANWHILE = "changed while a command ran"
ARRIVED = "may have been moved here from a place that mini does not follow"
NO_COPY = "mini has no copy of it as it is now"


@dataclass(frozen=True)
class Command:
    """As much of a command as the journal holds while it runs."""

    words: list[str]
    started: int
    branch: str
    heads: dict[str, str]
    snapshot: str
    """The name of its file."""
    ended: int | None = None
    """None if the server did not live to see it."""


def words_of(command: str) -> list[str]:
    return sorted(set(re.findall(r"[\w.+@~-]+", command)))


def change_set(command: Command, differences: list[Difference], gaps: list[Gap], saves: Mapping[str, str]) -> ChangeSet:
    """`saves` has the text that the user saved meanwhile, by name."""
    words, freed = set(command.words), {each.old[3] for each in differences if each.old}
    files = []
    for each in differences:
        before = decoded(each.before)
        after = each.after if _is_new_link(each) else decoded(each.after)
        if each.name in saves:
            form = next((version for version in (before, after) if version and version.kind == "text"), Version("text"))
            before = replace(form, text=saves[each.name])
        if not identical(before, after):
            files.append(FileChange(each.name, before, after, _doubt(command, words, each, freed), each.ignored))
    return ChangeSet("command", tuple(files), gaps=tuple(gaps), branch=command.branch, heads=command.heads)


def unfollowed_gaps(before: Mapping[str, str], after: Mapping[str, str]) -> list[Gap]:
    """Installed packages are seldom changed in place, and can be had again."""
    gaps = []
    for name in sorted({*before, *after}):
        what = "a repository" if is_repository(name) else "an ignored folder that is too large to follow"
        is_replaceable = is_dependency(name) or name not in before
        if before.get(name) != after.get(name):
            gaps.append(Gap(f"{name}/, {what}, as a command left it", may_be_source=not is_replaceable))
        elif not (is_replaceable or is_repository(name)):
            gaps.append(Gap(f"{name}/ unchecked, {what}", may_be_source=False))
    return gaps


def unrecorded(why: str) -> Gap:
    return Gap(f"whatever commands changed, since {why}", may_be_source=True)


def _is_new_link(each: Difference) -> bool:
    """Now another file's second name, which an editor would write through. As bytes, it is replaced instead."""
    return bool(each.old and each.status and each.status.st_nlink > 1 and each.status.st_ino != each.old[3])


def _doubt(command: Command, words: set[str], each: Difference, freed: set[int]) -> str:
    """Bringing back a deleted file, or removing an empty folder, harms nobody."""
    status = each.status
    if status is None or stat.S_ISDIR(status.st_mode):
        return ""
    if each.after and each.after.kind == "uncopied":
        return NO_COPY
    is_old = status.st_mtime_ns < command.started - SETTLED_NS
    if status.st_ino not in freed and (is_old or ("mv" in words and each.before is None)):
        return ARRIVED
    if command.ended and status.st_ctime_ns > command.ended:
        return MEANWHILE
    is_brief = command.ended and command.ended - command.started <= BRIEF_NS
    is_named = each.name.rpartition("/")[2] in words
    return "" if is_brief or (is_named and status.st_ctime_ns - command.started <= BRIEF_NS) else MEANWHILE
