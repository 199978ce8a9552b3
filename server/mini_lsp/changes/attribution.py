"""From what differs after a command to its change set: which of it is surely the command's, and what went unseen."""

import itertools
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mini_lsp.base.folders import SETTLED_NS, Stamp
from mini_lsp.changes.coverage import base_name, is_dependency, is_repository
from mini_lsp.changes.sets import ChangeSet, FileChange, Gap
from mini_lsp.changes.snapshot import Difference
from mini_lsp.changes.versions import Version, decoded, identical, is_folder, is_text

BRIEF_NS = 500_000_000
"""What changes later than this in a command, or without being named by a longer one, could be anyone's work."""
MEANWHILE = "changed while a command ran"
AFTERWARDS = "changed after mini and its command had stopped"
ARRIVED = "may have been moved here from a place that mini does not follow"
NO_COPY = "mini has no copy of it as it is now"


@dataclass(frozen=True)
class CommandRun:
    """What the journal holds of a command while it runs. Times are in nanoseconds."""

    words: list[str]
    started: int
    branch: str
    heads: dict[str, str]
    snapshot: str
    """The name of its file."""
    dies_with_server: bool = False
    killed: int | None = None
    """By when it had surely died with its server."""
    ended: int | None = None
    """None if the server did not live to see it."""
    saves: str = ""
    """From `pack_saves`: what the user has saved so far."""


@dataclass(frozen=True)
class DiskText:
    """A text that an open file had on disk while a command ran."""

    text: str
    is_save: bool
    reached_buffer: bool = True
    status: os.stat_result | None = None
    """Of the file, where the text was found by a look at it."""


@dataclass(frozen=True)
class FileHistory:
    """The texts, in order, of a file that the user saved while a command ran."""

    texts: Sequence[DiskText]
    ends_with_save: bool
    """If so, whatever else a look at the file found was a save under way."""

    @property
    def saved_texts(self) -> set[str]:
        """A look at the file may have found one before the editor told of it."""
        return {each.text for each in self.texts if each.is_save}


@dataclass(frozen=True)
class _Sources:
    """The files that a command changed or removed, from which it may have moved a new one."""

    inodes: set[int]
    base_names: set[str]


class _Write(NamedTuple):
    """One of the command's writes to a file."""

    difference: Difference
    saved_over: bool
    overtaken: list[str]
    """The texts that the user's saves have replaced since its last, in order. The command may have read any."""


def words_of(command: str) -> list[str]:
    return sorted(set(re.findall(r"[\w.+@~-]+", command)))


def change_set(
    command: CommandRun, differences: list[Difference], gaps: list[Gap], saves: Mapping[str, FileHistory]
) -> ChangeSet:
    """`saves` are by name."""
    differences = [each for each in differences if not _is_part_of_a_save(each, saves)]
    sources = _Sources(
        inodes={_inode_in(each.old_stamp) for each in differences if each.old_stamp},
        base_names={base_name(each.name) for each in differences if each.old_stamp and each.after is None},
    )
    words = set(command.words)
    files = []
    for difference in differences:
        for part, saved_over, overtaken in _between_saves(difference, saves.get(difference.name)):
            before = decoded(part.before)
            after = part.after if _is_new_link(part) else decoded(part.after)
            if not identical(before, after):
                doubt = _doubt(command, words, part, sources)
                files.append(FileChange(part.name, before, after, doubt, part.ignored, saved_over, tuple(overtaken)))
    return ChangeSet("command", tuple(files), gaps=tuple(gaps), branch=command.branch, heads=command.heads)


def _is_part_of_a_save(each: Difference, saves: Mapping[str, FileHistory]) -> bool:
    """Neovim and Helix put such files beside one while they save it."""
    if not saves or (each.before and each.after):
        return False
    if base_name(each.name) == "4913":
        return True
    return each.name.endswith(("~", ".bck")) and each.name.startswith(tuple(saves))


def _between_saves(whole: Difference, history: FileHistory | None) -> Iterator[_Write]:
    """The parts of a difference that were not the user's saves."""
    if history is None:
        yield _Write(whole, False, [])
        return
    saved = history.saved_texts
    before = whole.before
    first, last = decoded(before), decoded(whole.after)
    form = next((version for version in (first, last) if version and is_text(version)), Version("text"))
    texts = [first.text] if first and is_text(first) else []  # since the command's last write
    for each, following in itertools.zip_longest(history.texts, history.texts[1:]):
        after = replace(form, text=each.text)
        if each.text not in saved:
            saved_over = following is not None and following.text in saved and not each.reached_buffer
            yield _Write(replace(whole, before=before, after=after, status=each.status), saved_over, texts[:-1])
            texts = []
        texts.append(each.text)
        before = after
    is_last_saved = last is not None and is_text(last) and last.text in saved
    if not history.ends_with_save and not is_last_saved:
        yield _Write(replace(whole, before=before), False, texts[:-1])


def locked_gaps(root: Path, differences: list[Difference]) -> list[Gap]:
    """Blocks. For the folders that a command left unreadable."""
    folders = [each.name for each in differences if is_folder(each.after)]
    return [
        Gap(f"whatever a command changed in {name}/ before it locked that folder", may_be_source=False)
        for name in folders
        if not os.access(root / name, os.R_OK | os.X_OK)
    ]


def unfollowed_gaps(before: Mapping[str, str], after: Mapping[str, str]) -> list[Gap]:
    """For the folders that the snapshot does not follow, each given with the hash of the names near its top.

    Installed packages are not called unchecked: they are seldom changed in place, and can be had again.
    """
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
    """Whether the name is now a hard link to another file.

    It is then recorded as bytes, so that a revert replaces it. An editor would write through it to the other file.
    """
    if each.old_stamp is None or each.status is None:
        return False
    return each.status.st_nlink > 1 and each.status.st_ino != _inode_in(each.old_stamp)


def _inode_in(stamp: Stamp) -> int:
    _, _, _, inode = stamp
    return inode


def _doubt(command: CommandRun, words: set[str], each: Difference, sources: _Sources) -> str:
    """Why the difference may not be the command's work; empty if it surely is."""
    status = each.status
    is_brief = command.ended is not None and command.ended - command.started <= BRIEF_NS
    if status is None:
        is_named = not words.isdisjoint(each.name.split("/"))
        return "" if is_brief or is_named else MEANWHILE
    if stat.S_ISDIR(status.st_mode):  # a revert removes it only if it is empty
        return ""
    if command.killed and status.st_ctime_ns > command.killed:
        return AFTERWARDS
    if each.after and each.after.kind == "uncopied":
        return NO_COPY
    is_old = status.st_mtime_ns < command.started - SETTLED_NS
    may_be_moved = is_old or ("mv" in words and each.before is None)
    has_known_source = status.st_ino in sources.inodes or base_name(each.name) in sources.base_names
    if may_be_moved and not has_known_source:
        return ARRIVED
    if command.ended and status.st_ctime_ns > command.ended:
        return MEANWHILE
    is_at_once = base_name(each.name) in words and status.st_ctime_ns - command.started <= BRIEF_NS
    return "" if is_brief or is_at_once else MEANWHILE
