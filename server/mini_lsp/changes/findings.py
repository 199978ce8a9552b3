"""From what differs after a command to its change set: which of it is surely the command's, and what went unseen."""

import itertools
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base.folders import SETTLED_NS
from mini_lsp.changes.coverage import is_dependency, is_repository
from mini_lsp.changes.sets import ChangeSet, FileChange, Gap
from mini_lsp.changes.snapshot import Difference
from mini_lsp.changes.versions import Version, decoded, identical, is_folder, is_text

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


@dataclass(frozen=True)
class DiskText:
    """A text that an open file had on disk while a command ran."""

    text: str
    status: os.stat_result | None
    """None where the editor said that it had saved this text."""
    reached_buffer: bool


@dataclass(frozen=True)
class FileHistory:
    """The texts, in order, of a file that the user saved while a command ran."""

    texts: Sequence[DiskText]
    ends_with_save: bool
    """If so, whatever else a look at the file found was a save under way."""


def words_of(command: str) -> list[str]:
    return sorted(set(re.findall(r"[\w.+@~-]+", command)))


def change_set(
    command: Command, differences: list[Difference], gaps: list[Gap], saves: Mapping[str, FileHistory]
) -> ChangeSet:
    """`saves` are by name."""
    differences = [each for each in differences if not _is_part_of_a_save(each, saves)]
    gone = [each for each in differences if each.old]
    sources = {each.old[3] for each in gone if each.old} | {_last(each.name) for each in gone if each.after is None}
    words, files = set(command.words), []
    for difference in differences:
        for part, saved_over in _between_saves(difference, saves.get(difference.name)):
            before = decoded(part.before)
            after = part.after if _is_new_link(part) else decoded(part.after)
            if not identical(before, after):
                doubt = _doubt(command, words, part, sources)
                files.append(FileChange(part.name, before, after, doubt, part.ignored, saved_over))
    return ChangeSet("command", tuple(files), gaps=tuple(gaps), branch=command.branch, heads=command.heads)


def _is_part_of_a_save(each: Difference, saves: Mapping[str, FileHistory]) -> bool:
    """Neovim and Helix put such files beside one while they save it."""
    if not saves or (each.before and each.after):
        return False
    return _last(each.name) == "4913" or (each.name.endswith(("~", ".bck")) and each.name.startswith(tuple(saves)))


def _between_saves(whole: Difference, history: FileHistory | None) -> Iterator[tuple[Difference, bool]]:
    """The parts of a difference that were not the user's saves, each with whether the editor saved over it."""
    if history is None:
        yield whole, False
        return
    saved = {each.text for each in history.texts if each.status is None}
    before = whole.before
    last = decoded(whole.after)
    form = next((version for version in (decoded(before), last) if version and is_text(version)), Version("text"))
    for each, following in itertools.zip_longest(history.texts, history.texts[1:]):
        after = replace(form, text=each.text)
        if each.text not in saved:
            saved_over = following is not None and following.text in saved and not each.reached_buffer
            yield replace(whole, before=before, after=after, status=each.status), saved_over
        before = after
    is_last_saved = last is not None and is_text(last) and last.text in saved
    if not history.ends_with_save and not is_last_saved:
        yield replace(whole, before=before), False


def locked_gaps(root: Path, differences: list[Difference]) -> list[Gap]:
    """Blocks. For the folders that a command left unreadable."""
    folders = [each.name for each in differences if is_folder(each.after)]
    return [
        Gap(f"whatever a command changed in {name}/ before it locked that folder", may_be_source=False)
        for name in folders
        if not os.access(root / name, os.R_OK | os.X_OK)
    ]


def unfollowed_gaps(before: Mapping[str, str], after: Mapping[str, str]) -> list[Gap]:
    """Installed packages are seldom changed in place, and can be had again."""
    gaps = []
    for name in sorted({*before, *after}):
        what = "a repository" if is_repository(name) else "an ignored folder that is too large to follow"
        is_replaceable = is_dependency(name) or name not in before
        if before.get(name) != after.get(name):
            gaps.append(Gap(f"{name}/, {what}, as a command left it", may_be_source=not is_replaceable))
        elif not (is_replaceable or is_repository(name)):
            gaps.append(Gap(f"{name}/ unchecked, {what}", may_be_source=False, unchecked_folder=name))
    return gaps


def unrecorded(why: str) -> Gap:
    return Gap(f"whatever commands changed, since {why}", may_be_source=True)


def _is_new_link(each: Difference) -> bool:
    """Now another file's second name, which an editor would write through. As bytes, it is replaced instead."""
    return bool(each.old and each.status and each.status.st_nlink > 1 and each.status.st_ino != each.old[3])


def _last(name: str) -> str:
    return name.rpartition("/")[2]


def _doubt(command: Command, words: set[str], each: Difference, sources: set[int | str]) -> str:
    """`sources` has the inode and the last name of what a new file may have been moved from."""
    status, is_brief = each.status, command.ended and command.ended - command.started <= BRIEF_NS
    if status is None:
        return "" if is_brief or not words.isdisjoint(each.name.split("/")) else MEANWHILE
    if stat.S_ISDIR(status.st_mode):  # it goes only if it is empty
        return ""
    if each.after and each.after.kind == "uncopied":
        return NO_COPY
    is_old = status.st_mtime_ns < command.started - SETTLED_NS
    is_accounted_for = status.st_ino in sources or _last(each.name) in sources
    if not is_accounted_for and (is_old or ("mv" in words and each.before is None)):
        return ARRIVED
    if command.ended and status.st_ctime_ns > command.ended:
        return MEANWHILE
    is_at_once = _last(each.name) in words and status.st_ctime_ns - command.started <= BRIEF_NS
    return "" if is_brief or is_at_once else MEANWHILE
