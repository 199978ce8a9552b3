"""What a revert means for one file: the version that it should come to, and what has to stay. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.entries import Entry, caught_up, is_overtaken
from mini_lsp.changes.mark import Mark, lines_with_words
from mini_lsp.changes.marks import written
from mini_lsp.changes.versions import NO_COPY, Version, identical, same_content


@dataclass
class RevertStep:
    """One file's part of a revert. It is brought up to date as the revert goes on."""

    name: str
    entry: Entry
    now: Version | None
    wanted: Version | None
    marks: list[Mark] = field(default_factory=list)
    """Those that go back, in the text of `now`."""
    home: str | None = None
    """The name that it goes back to."""
    left: list[str] = field(default_factory=list)
    """What does not go back, and why, in words for the user."""
    agreed: Mapping[str, str] | None = None
    """For a revert of one hunk: its id, and its text as the user saw it."""
    needed: Sequence[set[str]] = ()
    """Blocks of lines that are missing from other files and cannot go back there."""
    declined: bool = False
    """The user was asked, and said to leave it."""
    is_stuck: bool = False
    """What was here before cannot come back."""

    @property
    def changes(self) -> bool:
        return not identical(self.now, self.wanted)

    @property
    def removes(self) -> bool:
        """Whether something has to go before the name is free. A folder and a file cannot replace each other."""
        if self.now is None:
            return False
        return self.wanted is None or (self.now.kind == "folder") != (self.wanted.kind == "folder")

    @property
    def is_away(self) -> bool:
        """Whether it is of a deleted file that comes back under another name than its entry has."""
        return self.now is None and self.wanted is not None and self.home is not None

    def replan(self, now: Version) -> Version | None:
        """The user has typed on. Returns the version that is wanted now."""
        if self.agreed is None:
            fresh = plan(self.name, self.entry, now, self.needed)
        else:
            fresh = plan_hunks(self.name, self.entry, now, self.agreed)
        self.now = now
        self.marks = fresh.marks
        self.left = fresh.left
        return fresh.wanted

    def decline(self, reason: str) -> None:
        self.wanted = self.now
        self.home = None
        self.left = [f"{self.name}: {reason}"]
        self.declined = True
        self.is_stuck = self.entry.before is not None


def plan(name: str, entry: Entry, now: Version | None, needed: Sequence[set[str]] = ()) -> RevertStep:
    """For all of the entry that can go back."""
    current = caught_up(entry, now)
    step = RevertStep(name, entry, now, wanted=now, needed=needed)
    step.home = current.home if current.home != name else None
    if is_overtaken(entry, now):
        if now is None:
            why = "which is gone"
        elif entry.present is None:
            why = "whose name another file has now"
        else:
            why = "which you changed too"
        step.left = [f"{name}, {why}"]
        step.is_stuck = entry.before is not None
        return step

    staying = _staying(current, needed)
    step.marks = [mark for mark in current.marks or () if mark.id not in staying]
    wanted = current.without(step.marks)
    if wanted and wanted.kind == "uncopied" and not same_content(wanted, now):
        step.left = [f"{name}: {NO_COPY}"]
        step.is_stuck = True
        return step
    step.wanted = wanted
    if staying and entry.remade and now:
        step.home = None  # it is not the file that came from there
    step.left = [f"{name}:{mark.start + 1}, {staying[mark.id]}" for mark in current.marks or () if mark.id in staying]
    return step


def plan_hunks(name: str, entry: Entry, now: Version | None, agreed: Mapping[str, str]) -> RevertStep:
    """For those hunks that still have the agreed text, even if the user has typed in them."""
    current = caught_up(entry, now)
    marks = [mark for mark in current.marks or () if agreed.get(mark.id) == written(current.text, mark)]
    if not marks or now is None:
        raise MiniError("that hunk has changed or is gone")
    without = current.without(marks)
    wanted = replace(now, text=without.text if without else "")
    if without and entry.remade and len(marks) == len(current.marks or ()):
        wanted = replace(wanted, mode=without.mode)  # the last of the new file goes
    return RevertStep(name, entry, now, wanted, marks, agreed=agreed)


def folders_of(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def stranded(step: RevertStep) -> list[set[str]]:
    """The blocks of lines that mini took out of this file, and that this step does not bring back."""
    if step.is_stuck:
        return _blocks(step.entry, step.entry.marks or ())
    if not step.left:
        return []
    current = caught_up(step.entry, step.now)
    return _blocks(current, [mark for mark in current.marks or () if mark.touched])


def _staying(entry: Entry, needed: Sequence[set[str]]) -> dict[str, str]:
    """The marks that must stay, by id, each with the reason.

    Those are the ones that the user typed in, and any that holds half or more of a block which mini took out of a hunk
    that stays. mini moved that block, so reverting the mark would leave it nowhere.
    """
    marks = entry.marks or ()
    staying = {mark.id: "which you changed too" for mark in marks if mark.touched}
    blocks = [*needed, *_blocks(entry, [mark for mark in marks if mark.touched])]
    if not blocks:
        return staying
    for mark in marks:
        added = lines_with_words(written(entry.text, mark)) - lines_with_words(mark.removed)
        if not mark.touched and any(2 * len(block & added) >= len(block) for block in blocks):
            staying[mark.id] = "which has text that cannot go back to where it was"
    return staying


def _blocks(entry: Entry, marks: Sequence[Mark]) -> list[set[str]]:
    """For each mark, the lines that it took out."""
    return [
        block
        for mark in marks
        if (block := lines_with_words(mark.removed) - lines_with_words(written(entry.text, mark)))
    ]
