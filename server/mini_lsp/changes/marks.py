"""Where mini's hunks are in a text, and how they follow it as mini, the user and formatters change it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from mini_lsp.changes.mark import Mark, Marks, bare_lines, only_layout, signature_of
from mini_lsp.changes.typed_in import after_typing, beyond_blank_lines, where_pasted
from mini_lsp.text.diff import Hunk, by_line, grouped, hunks, join_lines, patch
from mini_lsp.text.lines import line_ending, split_lines, to_lf

MOST_HUNKS = 1000
"""In one change to one file. Nobody reviews more, so beyond it neighbours are joined."""
EARLIER_FORMS = 20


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
        earlier = (*group.earlier, signature_of("".join(removed), "".join(old[group.start : group.end])))
        for hunk in _joined(hunks(removed, written), written):  # the new change may take back part of the old
            start = group.at + hunk.at
            gone = "".join(removed[hunk.start : hunk.end])
            result.append(Mark(start, start + len(hunk.lines), gone, earlier=earlier))
    return tuple(result)


def follow(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks once the user has changed the text."""
    if not marks or old_text == new_text:
        return marks
    old_bare = bare_lines(old_text)
    new_bare = bare_lines(new_text)
    groups = _groups_between(marks, old_text, new_text)
    pasted = [hunk for group in groups if not group.marks for hunk in group.hunks if hunk.lines]
    result: list[Mark] = []
    for group in groups:
        if not group.hunks:
            result += _shifted(group)
        elif group.is_cut_out:
            for mark in group.marks:
                if moved := where_pasted(mark, old_bare[mark.start : mark.end], pasted):
                    result.append(moved)
        elif group.marks:
            mark = group.as_one_mark(_lines(old_text))
            current = new_bare[mark.start : mark.end]
            written = old_bare[group.start : group.end]
            if not current and (beside := beyond_blank_lines(mark, written, pasted)):
                result.append(beside)
            elif current != bare_lines(mark.removed):
                result += after_typing(mark, written, current)
    return _in_form_of(result, old_text, new_text)


def stretch(marks: Marks, old_text: str, new_text: str) -> Marks:
    """The marks in the new text, each grown over any change that meets it, whoever made that."""
    if not marks or old_text == new_text:
        return marks
    new_bare = bare_lines(new_text)
    result: list[Mark] = []
    for group in _groups_between(marks, old_text, new_text):
        if not group.hunks:
            result += _shifted(group)
        elif group.marks:
            mark = group.as_one_mark(_lines(old_text))
            if new_bare[mark.start : mark.end] != bare_lines(mark.removed):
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
    unsplit = (Hunk(mark.start, mark.end, [mark.removed] if mark.removed else []) for mark in marks)  # for speed
    return join_lines(patch(_lines(text), unsplit), line_ending(text))


def undone_in(marks: Marks, old_text: str, new_text: str) -> list[Mark]:
    """Those of the marks that `new_text` has exactly taken back."""
    return [mark for group in _undone_groups(marks, old_text, new_text) for mark in group.marks]


def _undone_groups(marks: Marks, old_text: str, new_text: str) -> list[_Group]:
    if not marks or old_text == new_text:
        return []
    old = _lines(old_text)
    new_bare = bare_lines(new_text)
    return [
        group
        for group in _groups_between(marks, old_text, new_text)
        if group.marks and group.hunks and not group.touched
        if new_bare[group.at : group.new_end] == bare_lines("".join(group.removed(old)))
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
    runs = grouped(found, lambda run, hunk: len(run) < least_in_one or only_layout(new[run[-1].new_end : hunk.at]))
    return [Hunk(run[0].start, run[-1].end, new[run[0].at : run[-1].new_end], run[0].at) for run in runs]


# One change is made to two sets of marks, the task's and the review's, so the last results are worth keeping.


@lru_cache(2)
def _lines(text: str) -> list[str]:
    return split_lines(text)


@lru_cache(1)
def _difference(old_text: str, new_text: str) -> list[Hunk]:
    return _joined(hunks(_lines(old_text), _lines(new_text)), _lines(new_text))


@lru_cache(1)
def _bare_difference(old_text: str, new_text: str) -> list[Hunk]:
    return [part for hunk in hunks(bare_lines(old_text), bare_lines(new_text)) for part in by_line(hunk)]
