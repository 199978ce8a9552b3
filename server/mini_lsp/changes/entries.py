"""What mini has done to one path, in a task or in the review, folded into one record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mini_lsp.changes import marks as marking
from mini_lsp.changes.mark import Mark, Marks
from mini_lsp.changes.sets import FileChange, Source
from mini_lsp.changes.versions import UNCOPIED, Version, identical, is_text, same_content


@dataclass(frozen=True)
class Entry:
    before: Version | None
    """Where there are marks they hold the old text, and this has only the mode and the encoding."""
    after: Version | None
    marks: Marks | None = None
    """In the text of `after`. None where it was not text all along, so that it goes back whole or not at all."""
    deleted: bool = False
    """For an entry with marks, whose `after` is then the file's last text."""
    remade: bool = False
    """mini deleted the file and made another of that name."""
    origin: str | None = None
    """Where it was moved from."""
    displaced_from: str | None = None
    """The name of a file that is gone, where another has taken that. The entry is then under a made-up name."""
    doubt: str = ""
    """Why it may be someone else's work."""
    by_command: bool = False
    ignored: bool = False
    inherits: bool = False
    branch: str = ""
    head: str = ""
    """The commit that was checked out."""
    task: str = ""
    """The one that began it."""
    shelved: Marks = ()
    """Hunks of mini's that were gone, as after a stash, when the entry was next written. They may come back.

    Each is a mark the other way round: it lies on the lines that are in the hunk's place, and `removed` is mini's text.
    """

    @property
    def text(self) -> str:
        """The text that the marks are in."""
        return self.after.text if self.after else ""

    @property
    def present(self) -> Version | None:
        """What mini left at the path."""
        return None if self.deleted else self.after

    @property
    def home(self) -> str | None:
        """The name that it goes back to, if that is not the entry's."""
        return self.origin or self.displaced_from

    def without(self, marks: Sequence[Mark] | None = None) -> Version | None:
        """The file with these marks taken back, by default all, and with the mode and encoding that it had.

        A file with no marks goes back whole.
        """
        if self.marks is None:
            return self.before
        assert self.after
        text = marking.undo(self.text, self.marks if marks is None else marks)
        if self.before is None:
            return replace(self.after, text=text) if text else None  # what is left of a new file is the user's
        return replace(self.before, text=text)

    @property
    def untouched(self) -> list[Mark]:
        return [mark for mark in self.marks or () if not mark.touched]

    @property
    def changes_content(self) -> bool:
        return not identical(self.without(), self.present)

    @property
    def is_only_a_folder(self) -> bool:
        versions = [version for version in (self.before, self.present) if version]
        return bool(versions) and all(version.kind == "folder" for version in versions)

    @property
    def is_void(self) -> bool:
        """Whether there is nothing in it to review or to revert."""
        if self.marks and not self.deleted:
            return False
        if any(mark.touched for mark in self.marks or ()):
            return False
        is_moved = bool(self.origin) and self.present is not None
        return not is_moved and not self.changes_content


def only_moved(now: Version | None) -> Entry:
    """With a copy where there is one, to know the file by and to bring it back if it is overwritten."""
    return _unchanged(now) if now and now.kind != "uncopied" else Entry(UNCOPIED, UNCOPIED)


def caught_up(entry: Entry | None, now: Version | None) -> Entry:
    """The entry once the user has made the file `now`. What they replaced or deleted whole is theirs from then on."""
    if entry is None:
        return _unchanged(now)
    if _is_remake_missing(entry, now):
        return _changed_to(entry, now)
    entry = unshelved(entry, now)
    if entry.marks is None and same_content(entry.after, now):
        return replace(entry, before=_in_users_form(entry, now), after=now)
    if entry.marks is not None and now is None and entry.deleted:
        return entry
    if entry.marks is not None and now is not None and is_text(now):
        marks = marking.follow(entry.marks, entry.text, now.text)
        shelved = _shelved_after_typing(entry, now.text)
        return replace(entry, before=_in_users_form(entry, now), after=now, marks=marks, shelved=shelved, deleted=False)
    return replace(_unchanged(now), origin=entry.origin if now else None, branch=entry.branch, head=entry.head)


def unshelved(entry: Entry, now: Version | None) -> Entry:
    """The entry as if mini had made those shelved hunks again that are back in `now`."""
    if entry.after is None or now is None or not is_text(now):
        return entry
    back = marking.undone_in(entry.shelved, entry.text, now.text)
    if not back:
        return entry
    rest = tuple(mark for mark in entry.shelved if mark not in back)
    return _changed_to(replace(entry, shelved=rest), replace(entry.after, text=marking.undo(entry.text, back)))


def folded(entry: Entry | None, change: FileChange, source: Source) -> Entry:
    """The entry once mini has made `change` too."""
    entry = caught_up(entry, change.before)
    if source == "revert":
        return _reverted_to(entry, change.after)
    entry = replace(
        entry,
        doubt=entry.doubt or change.doubt,
        by_command=entry.by_command or source == "command",
        ignored=change.ignored and (entry.ignored or entry.is_void),
        inherits=change.inherits or (entry.inherits and change.before is not None),
        remade=entry.remade or (entry.before is not None and change.before is None),
    )
    return _changed_to(entry, change.after)


def _reverted_to(entry: Entry, after: Version | None) -> Entry:
    if after is None or not is_text(after):
        return _changed_to(entry, after)
    if entry.marks is None and entry.before and is_text(entry.before):  # it is text again, so it has hunks again
        entry = replace(entry, before=replace(entry.before, text=""), after=entry.before, marks=())
    elif entry.marks and after.text == marking.undo(entry.text, entry.marks):
        return _with_text(entry, after, ())
    return _changed_to(entry, after)


def _changed_to(entry: Entry, after: Version | None) -> Entry:
    if entry.marks is None:
        return replace(entry, after=after)
    if after is None:
        return replace(entry, deleted=True)
    if is_text(after):
        return _with_text(entry, after, marking.add(entry.marks, entry.text, after.text))
    return replace(entry, before=entry.without(entry.untouched), after=after, marks=None, shelved=(), deleted=False)


def _with_text(entry: Entry, after: Version, marks: Marks) -> Entry:
    """The entry once mini has changed its text."""
    shelved = marking.stretch(entry.shelved, entry.text, after.text)
    return replace(entry, after=after, marks=marks, shelved=shelved, deleted=False)


def _shelved_after_typing(entry: Entry, text: str) -> Marks:
    """Of two hunks that were undone in the same place, the later is kept."""
    later = marking.opposites(entry.marks or (), entry.text, text)
    earlier = marking.outside(marking.follow(entry.shelved, entry.text, text), text, later, text)
    return tuple(sorted([*earlier, *later], key=lambda mark: (mark.start, mark.end)))


def with_dormant_marks(entry: Entry, current: Entry) -> Entry:
    """`current` is the same entry, caught up. The marks that it lacks become dormant, and the others wake."""
    if not entry.marks:
        return entry
    present = {mark.id for mark in current.marks or ()}
    gone = {mark.id for mark in entry.marks} - present
    if gone == {mark.id for mark in entry.marks if mark.dormant}:
        return entry
    return replace(entry, marks=tuple(replace(mark, dormant=mark.id in gone) for mark in entry.marks))


def is_overtaken(entry: Entry, now: Version | None) -> bool:
    """Whether someone has replaced or deleted the whole file since, so that mini's change cannot be taken back."""
    if not entry.changes_content or same_content(entry.present, now) or same_content(entry.without(), now):
        return False
    if _is_remake_missing(entry, now):
        return False
    if entry.deleted:
        return not same_content(entry.after, now)  # else the delete was undone, or never happened
    return entry.marks is None or not is_text(now)


def _is_remake_missing(entry: Entry, now: Version | None) -> bool:
    """Whether the file that mini made in place of a deleted one is missing or empty, as after a crash."""
    if not entry.remade:
        return False
    return now is None or (is_text(now) and not now.text)


def _unchanged(now: Version | None) -> Entry:
    """The entry of a file that mini has not changed."""
    if now is None:
        return Entry(None, Version("text"), marks=(), deleted=True)
    if is_text(now):
        return Entry(replace(now, text=""), now, marks=())
    return Entry(now, now)


def _in_users_form(entry: Entry, now: Version | None) -> Version | None:
    """The entry's `before`, with any mode or encoding that the user has set since. Those are not mini's to revert."""
    before, after = entry.before, entry.after
    if before is None or after is None or now is None or after.mode is None or now.mode is None:
        return before
    if now.mode != after.mode and before.mode is not None:
        before = replace(before, mode=now.mode)
    if now.encoding != after.encoding and entry.marks is not None:
        before = replace(before, encoding=now.encoding)
    return before
