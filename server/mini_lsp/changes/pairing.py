"""Finds the moves among a command's changes, which the overlay shows as a delete and another file. Blocks."""

import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.versions import Version, is_folder, is_text

MOST_COMPARED = 20
"""New files with which a deleted one is compared."""


def paired(proposals: list[Proposal], root: Path) -> list[Proposal]:
    """A file has moved if another now has its content, or else if a new one has most of its lines."""
    gone = [each for each in proposals if each.removes_a_file and not each.conflict]
    arrived = {
        each.name: each
        for each in proposals
        if each.after and not is_folder(each.after) and not each.keeps_content and not each.removes_a_file
    }
    pairs: list[tuple[Proposal, Proposal]] = []

    def match(key: Callable[[str, Version], object], fits: Callable[[Proposal, Proposal], bool]) -> None:
        candidates: defaultdict[object, dict[str, Proposal]] = defaultdict(dict)
        for each in arrived.values():
            assert each.after
            candidates[key(each.name, each.after)][each.name] = each
        for old in gone[:]:
            assert old.before
            among = candidates[key(old.name, old.before)]
            if new := next((each for each in _first(among.values()) if fits(old, each)), None):
                pairs.append((old, new))
                del among[new.name], arrived[new.name]
        taken = {old.name for old, _ in pairs}
        gone[:] = [each for each in gone if each.name not in taken]

    def is_same(old: Proposal, new: Proposal) -> bool:
        if old.before and old.before.kind == "uncopied":
            with suppress(OSError):
                return filecmp.cmp(root / old.name, new.source, shallow=False)
            return False
        return True

    if gone:
        match(lambda name, version: (os.path.basename(name), _content(version)), is_same)
        match(lambda name, version: _content(version) if version.text or version.data else name, is_same)
        match(lambda name, _: os.path.basename(name), _is_edited_copy)
        match(lambda *_: None, _is_edited_copy)
    changed = {old.name: replace(old, partner=new.name) for old, new in pairs}
    changed |= {new.name: replace(new, partner=old.name, inherits=not old.is_own) for old, new in pairs}
    return [changed.get(each.name, each) for each in proposals]


def _first(proposals: Iterable[Proposal]) -> Iterable[Proposal]:
    return (each for each, _ in zip(proposals, range(MOST_COMPARED), strict=False))


def _content(version: Version) -> object:
    """Of an uncopied file, only its size."""
    return version.kind, version.text, version.data.split()[-1] if version.kind == "uncopied" else version.data


def _is_edited_copy(old: Proposal, new: Proposal) -> bool:
    if new.before or not (old.before and new.after and is_text(old.before) and is_text(new.after)):
        return False
    before, after = (Counter(filter(str.strip, each.text.splitlines())) for each in (old.before, new.after))
    return 2 * (before & after).total() > max(before.total(), after.total())
