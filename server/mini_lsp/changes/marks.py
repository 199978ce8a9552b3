"""Where mini's hunks are in a text, and how they follow it as mini, the user and formatters change it."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from mini_lsp.base.storage import digest
from mini_lsp.text.diff import Hunk, by_line, hunks, join_lines, patch
from mini_lsp.text.lines import line_ending, split_lines, to_lf

MOST_HUNKS = 1000
"""In one change to one file. Nobody reviews more, so beyond it neighbours are joined."""
EARLIER_FORMS = 20
WIDEST_JOIN = 3
"""Hunks with only so many blank lines or brackets between them are joined, since either alone might not run."""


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
    """Marks, and hunks of a new change, that overlap or meet."""

    start: int
    end: int
    """Of its lines in the old text."""
    at: int
    """Where its lines begin in the new text."""
    marks: list[Mark] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def new_end(self) -> int:
        return self.at + self.end - self.start + sum(hunk.growth for hunk in self.hunks)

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
        """Its lines in the old text, with its marks taken back."""
        return patch(old, map(_undoing, self.marks), self.start, self.end)

    def as_one_mark(self, old: list[str]) -> Mark:
        """In the new text."""
        removed = "".join(self.removed(old))
        dormant = all(mark.dormant for mark in self.marks)
        return Mark(self.at, self.new_end, removed, self.touched, self.marks[0].id, self.earlier, dormant)


def add(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks once mini has changed the text."""
    old, new = _lines(old_text), _lines(new_text)
    result: list[Mark] = []
    for group in _groups(marks, _difference(old_text, new_text), _meets_or_adjoins):
        if not group.hunks:
            result += _shifted(group)
            continue
        removed = group.removed(old)
        written = new[group.at : group.new_end]
        if removed == written:
            continue
        if group.touched or not group.marks:
            result.append(Mark(group.at, group.new_end, "".join(removed), group.touched))
            continue
        earlier = (*group.earlier, _signature("".join(removed), "".join(old[group.start : group.end])))
        for hunk in _joined(hunks(removed, written), written):  # the new change may take back part of the old
            start = group.at + hunk.at
            gone = "".join(removed[hunk.start : hunk.end])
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
            written = old_bare[group.start : group.end]
            if not current and (beside := _beyond_blank_lines(mark, written, pasted)):
                result.append(beside)
            elif current != _bare(mark.removed):
                result += _after_typing(mark, written, current)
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
    lines, pieces, done = _lines(text), [], 0
    for mark in marks:
        pieces += ["".join(lines[done : mark.start]), mark.removed]
        done = mark.end
    pieces.append("".join(lines[done:]))
    return join_lines([piece for piece in pieces if piece], line_ending(text))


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
    """The lines that stand in the mark."""
    return "".join(_lines(text)[mark.start : mark.end])


def outside(marks: Marks, text: str, others: Sequence[Mark], other_text: str) -> Marks:
    """The marks that lie outside all of `others`, which are marks in another version of the text."""
    # Only their places matter. No text has a NUL, so none of them can be dropped for seeming undone.
    blanks = tuple(Mark(other.start, other.end, "\0") for other in others)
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
    """What is left of a mark once the user has changed lines in it, or added some at its edge.

    `written` has the lines that stood in it before, and `current` those that do now.
    """
    if _is_undone_amid_typing(_bare(mark.removed), written, current):
        return []
    if mark.earlier and _signature(mark.removed, "".join(line + "\n" for line in current)) in mark.earlier:
        return [mark]  # an undo has led back to an earlier edit of mini's
    if (at := _find(written, current)) is not None:  # the typing is all beside mini's lines
        return [replace(mark, start=mark.start + at, end=mark.start + at + len(written))]
    if mark.dormant:
        return []
    return [replace(mark, touched=True)]


def _is_undone_amid_typing(removed: list[str], written: list[str], current: list[str]) -> bool:
    """Whether the old lines are back, and those around them are not mini's, with or without keys typed into them."""
    at = _find(removed, current)
    if at is None or _only_layout(removed) or _find(removed, written) is not None:
        return False  # a blank line, or one that had never gone, is no sign of an undo
    if not set(written).difference(removed).isdisjoint(current):
        return False
    above, below = current[:at], current[at + len(removed) :]
    in_same_place = [*zip(written, above, strict=False), *zip(written[::-1], below[::-1], strict=False)]
    return not any(_has_grown_into(line, now) for line, now in in_same_place)


def _has_grown_into(line: str, now: str) -> bool:
    letters = iter(now)
    return not _only_layout([line]) and all(letter in letters for letter in line)


def _beyond_blank_lines(mark: Mark, written: list[str], pasted: list[Hunk]) -> Mark | None:
    """A line that the user typed in and set off by a blank one can seem deleted, and added beyond that. Finds it."""
    if mark.dormant or not written:
        return None
    for hunk in pasted:
        is_above = hunk.at < mark.start
        gap = mark.start - _new_end(hunk) if is_above else hunk.at - mark.start
        at = len(hunk.lines) - len(written) if is_above else 0
        if gap > WIDEST_JOIN or len(hunk.lines) < len(written):
            continue
        if all(map(_has_grown_into, written, hunk.lines[at:])):
            pasted.remove(hunk)
            return replace(mark, start=hunk.at + at, end=hunk.at + at + len(written), touched=True)
    return None


def _moved(mark: Mark, written: list[str], pasted: list[Hunk]) -> Mark | None:
    """The mark where its lines were pasted, if that is one place. It takes them out of `pasted`, so no other can."""
    places = [(hunk, at) for hunk in pasted if (at := _find(written, hunk.lines)) is not None]
    if len(places) != 1 or _only_layout(written):
        return None
    [(hunk, start)] = places
    end = start + len(written)
    pasted.remove(hunk)
    pasted += [Hunk(0, 0, hunk.lines[:start], hunk.at), Hunk(0, 0, hunk.lines[end:], hunk.at + end)]
    return replace(mark, start=hunk.at + start, end=hunk.at + end)


def _signature(removed: str, written: str) -> str:
    """A hash of the lines that go and the lines that come. Unchanged lines around them do not alter it."""
    old, new = Counter(_bare(removed)), Counter(_bare(written))
    return digest(ascii([sorted((old - new).items()), sorted((new - old).items())]).encode())[:12]


def _find(part: list[str], whole: list[str]) -> int | None:
    """The index at which these lines first stand in `whole`."""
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
    if not marks or old_text.endswith("\n") == new_text.endswith("\n"):
        return tuple(marks)
    last = marks[-1]
    if last.removed and last.start < last.end == len(_lines(new_text)):
        bare = last.removed.removesuffix("\n").removesuffix("\r")
        marks[-1] = replace(last, removed=bare + ending if new_text.endswith("\n") else bare)
    return tuple(marks)


def _groups_between(marks: Marks, old_text: str, new_text: str) -> list[_Group]:
    """The marks, grouped with a change that is not mini's."""
    return list(_groups(marks, _bare_difference(old_text, new_text), _meets))


def _groups(marks: Marks, changes: Sequence[Hunk], belongs: Callable[[_Group, Mark | Hunk], bool]) -> Iterator[_Group]:
    items: list[Mark | Hunk] = sorted([*marks, *changes], key=lambda item: (item.start, item.end))
    group: _Group | None = None
    shift = 0
    for item in items:
        if group is None or not belongs(group, item):
            if group:
                yield group
            group = _Group(item.start, item.end, item.start + shift)
        group.end = max(group.end, item.end)
        if isinstance(item, Mark):
            group.marks.append(item)
        else:
            group.hunks.append(item)
            shift += item.growth
    if group:
        yield group


def _meets(group: _Group, item: Mark | Hunk) -> bool:
    """Whether they overlap, or a hunk inserts lines at the edge of a mark."""
    if item.start != group.end:
        return item.start < group.end
    if isinstance(item, Hunk):
        return bool(group.marks) and item.start == item.end
    return bool(group.hunks) and group.hunks[-1].start == item.start


def _meets_or_adjoins(group: _Group, item: Mark | Hunk) -> bool:
    """A change of mini's that is next to an untouched mark is one hunk with it, as it would be to git."""
    if _meets(group, item):
        return True
    if item.start != group.end or group.touched:
        return False
    if isinstance(item, Hunk):
        return bool(group.marks)
    return bool(group.hunks) and not item.touched


def _shifted(group: _Group) -> list[Mark]:
    by = group.at - group.start
    if by == 0:
        return group.marks
    return [
        Mark(mark.start + by, mark.end + by, mark.removed, mark.touched, mark.id, mark.earlier, mark.dormant)
        for mark in group.marks
    ]


def _undoing(mark: Mark) -> Hunk:
    return Hunk(mark.start, mark.end, split_lines(mark.removed))


def _joined(found: list[Hunk], new: list[str]) -> list[Hunk]:
    """Joins the hunks that only layout divides, and neighbours too where there are over MOST_HUNKS."""
    least_in_one = len(found) // MOST_HUNKS + 1
    runs: list[list[Hunk]] = []
    for hunk in found:
        if runs and (len(runs[-1]) < least_in_one or _only_layout(new[_new_end(runs[-1][-1]) : hunk.at])):
            runs[-1].append(hunk)
        else:
            runs.append([hunk])
    return [Hunk(run[0].start, run[-1].end, new[run[0].at : _new_end(run[-1])], run[0].at) for run in runs]


def _new_end(hunk: Hunk) -> int:
    return hunk.at + len(hunk.lines)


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
