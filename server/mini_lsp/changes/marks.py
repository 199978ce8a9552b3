"""Where mini's hunks are in a text, and how they follow it as mini, the user and formatters change it."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from mini_lsp.base.storage import digest
from mini_lsp.text.diff import Hunk, by_line, hunks, patch
from mini_lsp.text.lines import line_ending, split_lines, to_lf

MOST_HUNKS = 1000
"""Of one change to one file. Nobody reviews more, so beyond it neighbours are joined."""
EARLIER_FORMS = 20
WIDEST_JOIN = 3
"""Hunks that only so many lines without a word divide are one piece of work, and no half of it would run."""


@dataclass(frozen=True)
class Mark:
    """The text's lines from `start` up to `end` stand where `removed` stood."""

    start: int
    end: int
    removed: str
    touched: bool = False
    """The user has typed in it."""
    id: str = field(default_factory=lambda: f"{random.getrandbits(48):012x}")
    earlier: Sequence[str] = ()
    """A `_signature` of each form that mini gave it before this one, to which an undo leads back."""
    dormant: bool = False
    """It has been seen gone, as after a stash, so it counts again only as mini wrote it."""


Marks = tuple[Mark, ...]


@dataclass
class _Group:
    """Marks and hunks that meet, with their lines in the old text, and where those begin in the new."""

    start: int
    end: int
    at: int
    marks: list[Mark] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def new_end(self) -> int:
        return self.at + self.end - self.start + sum(len(h.lines) - (h.end - h.start) for h in self.hunks)

    @property
    def touched(self) -> bool:
        return any(mark.touched for mark in self.marks)

    @property
    def earlier(self) -> list[str]:
        return [signature for mark in self.marks for signature in mark.earlier][-EARLIER_FORMS:]

    @property
    def is_cut_out(self) -> bool:
        """Whether its marks have gone as part of a larger block."""
        size = sum(mark.end - mark.start for mark in self.marks)
        return bool(self.marks) and self.at == self.new_end and self.end - self.start > size

    def removed(self, old: list[str]) -> list[str]:
        return patch(old, map(_undoing, self.marks), self.start, self.end)

    def as_one_mark(self, old: list[str]) -> Mark:
        """In the new text."""
        removed = "".join(self.removed(old))
        dormant = all(mark.dormant for mark in self.marks)
        return Mark(self.at, self.new_end, removed, self.touched, self.marks[0].id, self.earlier, dormant)


def add(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks once mini has changed the text."""
    old, new, found = _lines(old_text), _lines(new_text), _difference(old_text, new_text)
    result: list[Mark] = []
    for group in _groups(marks, found, join_neighbours=True):
        if not group.hunks:
            result += _shifted(group)
            continue
        removed, written = group.removed(old), new[group.at : group.new_end]
        if removed == written:
            continue
        if group.touched or not group.marks:
            result.append(Mark(group.at, group.new_end, "".join(removed), group.touched))
            continue
        earlier = (*group.earlier, _signature("".join(removed), "".join(old[group.start : group.end])))
        for hunk in _joined(hunks(removed, written), written):  # the new change may take back part of the old
            start, gone = group.at + hunk.at, "".join(removed[hunk.start : hunk.end])
            result.append(Mark(start, start + len(hunk.lines), gone, earlier=earlier))
    return tuple(result)


def follow(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks once the user has changed the text."""
    if not marks or old_text == new_text:
        return marks
    old_bare = _bare(old_text)
    new_bare = _bare(new_text)
    groups = _groups_between(marks, old_text, new_text)
    pasted = [hunk for group in groups if not group.marks for hunk in group.hunks if hunk.lines]
    result: list[Mark] = []
    for group in groups:
        if not group.hunks:
            result += _shifted(group)
        elif group.is_cut_out:
            for mark in group.marks:
                if moved := _moved(mark, old_bare[mark.start : mark.end], pasted):
                    result.append(moved)
        elif group.marks:
            mark = group.as_one_mark(_lines(old_text))
            current = new_bare[mark.start : mark.end]
            if current != _bare(mark.removed):
                result += _after_typing(mark, old_bare[group.start : group.end], current)
    return _in_form_of(result, old_text, new_text)


def stretch(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks in the new text, each grown over any change that meets it, whoever made that."""
    if not marks or old_text == new_text:
        return marks
    new_bare = _bare(new_text)
    result: list[Mark] = []
    for group in _groups_between(marks, old_text, new_text):
        if not group.hunks:
            result += _shifted(group)
        elif group.marks:
            mark = group.as_one_mark(_lines(old_text))
            if new_bare[mark.start : mark.end] != _bare(mark.removed):
                result.append(mark)
    return _in_form_of(result, old_text, new_text)


def opposites(marks: Marks, old_text: str, new_text: str) -> Marks:
    """For each mark that `new_text` has exactly taken back, a mark in `new_text` whose undoing would make it again."""
    return tuple(
        Mark(group.at, group.new_end, "".join(_lines(old_text)[group.start : group.end]), dormant=True)
        for group in _undone_groups(marks, old_text, new_text)
    )


def undo(text: str, marks: Sequence[Mark]) -> str:
    """`text` with these marks taken back."""
    if not marks:
        return text
    *above, last = patch(_lines(text), map(_undoing, marks)) or [""]
    ending = line_ending(text)  # for what was a last line, and no longer is
    return "".join(line if line.endswith(("\n", "\r")) else line + ending for line in above) + last


def undone_in(marks: Marks, old_text: str, new_text: str) -> list[Mark]:
    """Those of the marks that `new_text` has exactly taken back."""
    return [mark for group in _undone_groups(marks, old_text, new_text) for mark in group.marks]


def _undone_groups(marks: Marks, old_text: str, new_text: str) -> list[_Group]:
    if not marks or old_text == new_text:
        return []
    old = _lines(old_text)
    new_bare = _bare(new_text)
    return [
        group
        for group in _groups_between(marks, old_text, new_text)
        if group.marks and group.hunks and not group.touched
        if new_bare[group.at : group.new_end] == _bare("".join(group.removed(old)))
    ]


def written(text: str, mark: Mark) -> str:
    return "".join(_lines(text)[mark.start : mark.end])


def outside(marks: Marks, text: str, others: Sequence[Mark], other_text: str) -> Marks:
    """The marks that lie outside all of `others`, which are marks in another version of the text."""
    blanks = tuple(Mark(other.start, other.end, "\0") for other in others)  # which no typing can seem to have undone
    spans = follow(blanks, other_text, text) or stretch(blanks, other_text, text)

    def overlap(a: Mark, b: Mark) -> bool:
        if a.start == a.end or b.start == b.end:
            return a.start <= b.end and b.start <= a.end
        return a.start < b.end and b.start < a.end

    return tuple(mark for mark in marks if not any(overlap(mark, span) for span in spans))


def absent_from(marks: Marks, text: str, other_text: str) -> Marks:
    """The marks whose lines are not in `other_text` as they are in `text`."""
    groups = _groups_between(marks, text, other_text)
    return tuple(mark for group in groups for mark in group.marks if _is_changed(mark, group.hunks))


def _is_changed(mark: Mark, changes: list[Hunk]) -> bool:
    if mark.start == mark.end:
        return bool(changes)
    return any(hunk.start < mark.end and mark.start < hunk.end for hunk in changes)


def _after_typing(mark: Mark, written: list[str], current: list[str]) -> list[Mark]:
    """The user has changed lines in the mark, or added some at its edge."""
    removed = _bare(mark.removed)
    is_back = bool(removed) and _find(removed, current) is not None
    if is_back and set(written).difference(removed).isdisjoint(current):
        return []  # undone
    if mark.earlier and _signature(mark.removed, "".join(line + "\n" for line in current)) in mark.earlier:
        return [mark]
    if (at := _find(written, current)) is not None:
        return [replace(mark, start=mark.start + at, end=mark.start + at + len(written))]
    return [] if mark.dormant else [replace(mark, touched=True)]


def _moved(mark: Mark, written: list[str], pasted: list[Hunk]) -> Mark | None:
    """Where its lines have been put, if that is one place. No two marks get the same lines."""
    places = [(hunk, at) for hunk in pasted if (at := _find(written, hunk.lines)) is not None]
    if len(places) != 1 or _only_layout(written):
        return None
    (hunk, at), size = places[0], len(written)
    pasted.remove(hunk)
    pasted += [Hunk(0, 0, hunk.lines[:at], hunk.at), Hunk(0, 0, hunk.lines[at + size :], hunk.at + at + size)]
    return replace(mark, start=hunk.at + at, end=hunk.at + at + size)


def _signature(removed: str, written: str) -> str:
    """Of the lines that go and the lines that come, so that it is the same with any lines around them."""
    old, new = Counter(_bare(removed)), Counter(_bare(written))
    return digest(ascii([sorted((old - new).items()), sorted((new - old).items())]).encode())[:12]


def _find(part: list[str], whole: list[str]) -> int | None:
    if not part:
        return 0
    text = "\n".join(["", *whole, ""])
    index = text.find("\n".join(["", *part, ""]))
    return text.count("\n", 0, index) if index >= 0 else None


def _in_form_of(marks: list[Mark], old_text: str, new_text: str) -> Marks:
    """Line endings and the final newline belong to the whole file, so what was removed follows a change of them."""
    marks = sorted(marks, key=lambda mark: (mark.start, mark.end))
    ending = line_ending(new_text)
    if "\n" in old_text and "\n" in new_text and line_ending(old_text) != ending:
        marks = [replace(mark, removed=to_lf(mark.removed).replace("\n", ending)) for mark in marks]
    is_last = marks and marks[-1].removed and marks[-1].start < marks[-1].end == len(_lines(new_text))
    if is_last and old_text.endswith("\n") != new_text.endswith("\n"):
        bare = marks[-1].removed.removesuffix("\n").removesuffix("\r")
        marks[-1] = replace(marks[-1], removed=bare + ending if new_text.endswith("\n") else bare)
    return tuple(marks)


def _groups_between(marks: Marks, old_text: str, new_text: str) -> list[_Group]:
    """The marks, grouped with a change that is not mini's."""
    return list(_groups(marks, _bare_difference(old_text, new_text), join_neighbours=False))


def _groups(marks: Marks, changes: Sequence[Hunk], *, join_neighbours: bool) -> Iterator[_Group]:
    """Things meet if they overlap, or if one adds lines at the other's edge. Neighbours are one hunk to git."""
    items: list[Mark | Hunk] = sorted([*marks, *changes], key=lambda item: (item.start, item.end))
    group: _Group | None = None
    shift = 0
    for item in items:
        if group is None or not _meets(group, item, join_neighbours):
            if group:
                yield group
            group = _Group(item.start, item.end, item.start + shift)
        group.end = max(group.end, item.end)
        if isinstance(item, Mark):
            group.marks.append(item)
        else:
            group.hunks.append(item)
            shift += len(item.lines) - (item.end - item.start)
    if group:
        yield group


def _meets(group: _Group, item: Mark | Hunk, join_neighbours: bool) -> bool:
    if item.start != group.end:
        return item.start < group.end
    if isinstance(item, Hunk):
        return bool(group.marks) and (item.start == item.end or (join_neighbours and not group.touched))
    is_insertion = bool(group.hunks) and group.hunks[-1].start == item.start
    return is_insertion or (join_neighbours and bool(group.hunks) and not (group.touched or item.touched))


def _shifted(group: _Group) -> list[Mark]:
    if not (by := group.at - group.start):
        return group.marks
    return [
        Mark(mark.start + by, mark.end + by, mark.removed, mark.touched, mark.id, mark.earlier, mark.dormant)
        for mark in group.marks
    ]


def _undoing(mark: Mark) -> Hunk:
    return Hunk(mark.start, mark.end, split_lines(mark.removed))


def _joined(found: list[Hunk], new: list[str]) -> list[Hunk]:
    batch = len(found) // MOST_HUNKS + 1
    runs: list[list[Hunk]] = []
    for hunk in found:
        if runs and (len(runs[-1]) < batch or _only_layout(new[runs[-1][-1].at + len(runs[-1][-1].lines) : hunk.at])):
            runs[-1].append(hunk)
        else:
            runs.append([hunk])
    return [
        Hunk(run[0].start, run[-1].end, new[run[0].at : run[-1].at + len(run[-1].lines)], run[0].at) for run in runs
    ]


def _only_layout(lines: list[str]) -> bool:
    return len(lines) <= WIDEST_JOIN and not "".join(lines).strip(" \t\r\n()[]{},;")


# One change is made to two sets of marks, the task's and the review's, so the last results are worth keeping.


@lru_cache(2)
def _lines(text: str) -> list[str]:
    return split_lines(text)


@lru_cache(1)
def _difference(old_text: str, new_text: str) -> list[Hunk]:
    return _joined(hunks(_lines(old_text), _lines(new_text)), _lines(new_text))


@lru_cache(1)
def _bare_difference(old_text: str, new_text: str) -> list[Hunk]:
    return [part for hunk in hunks(_bare(old_text), _bare(new_text)) for part in by_line(hunk)]


def _bare(text: str) -> list[str]:
    """Lines without their endings, which editors change on their own."""
    return to_lf(text).replace("\r", "\n").removesuffix("\n").split("\n") if text else []
