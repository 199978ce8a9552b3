"""What a revert means for one file: the version that it should come to, and what has to stay. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mini_lsp.base.errors import MiniError
from mini_lsp.changes.entries import Entry, caught_up, is_overtaken
from mini_lsp.changes.marks import Mark, written
from mini_lsp.changes.versions import NO_COPY, Version, identical, same_content


@dataclass
class Step:
    name: str
    entry: Entry
    now: Version | None
    wanted: Version | None
    marks: list[Mark] = field(default_factory=list)
    """Those that go back, in the text of `now`."""
    home: str | None = None
    """The name that it goes back to."""
    left: list[str] = field(default_factory=list)
    agreed: Mapping[str, str] | None = None
    """For a revert of one hunk: its id, and its text as the user saw it."""
    needed: Sequence[set[str]] = ()
    """Blocks of lines that are missing from other files and cannot go back there."""
    declined: bool = False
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

    def again(self, now: Version) -> Version | None:
        """The wanted version once the user has typed on."""
        fresh = plan(self.name, self.entry, now, self.agreed, self.needed)
        self.marks, self.left, self.now = fresh.marks, fresh.left, now
        return fresh.wanted


def plan(
    name: str,
    entry: Entry,
    now: Version | None,
    agreed: Mapping[str, str] | None = None,
    needed: Sequence[set[str]] = (),
) -> Step:
    current = caught_up(entry, now)
    step = Step(name, entry, now, now, agreed=agreed, needed=needed)
    if agreed is not None:
        step.marks = [mark for mark in current.marks or () if agreed.get(mark.id) == written(current.text, mark)]
        if not (step.marks and now):
            raise MiniError("that hunk has changed or is gone")
        step.wanted = replace(now, text=(current.without(step.marks) or Version("text")).text)
        return step

    step.home = current.origin if current.origin != name else None
    if is_overtaken(entry, now):
        why = "whose name another file has now" if entry.present is None else "which you changed too"
        step.left, step.is_stuck = [f"{name}, {why if now else 'which is gone'}"], entry.before is not None
        return step
    staying = _staying(current, needed)
    step.marks = [mark for mark in current.marks or () if mark.id not in staying]
    step.left = [f"{name}:{mark.start + 1}, {staying[mark.id]}" for mark in current.marks or () if mark.id in staying]
    step.wanted = current.without(step.marks)
    if step.wanted and step.wanted.kind == "uncopied" and not same_content(step.wanted, now):
        step.wanted, step.left, step.is_stuck = now, [f"{name}: {NO_COPY}"], True
    return step


def folders_of(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def stranded(step: Step) -> list[set[str]]:
    """The blocks of lines that mini took out of this file, and that this step does not bring back."""
    if step.is_stuck:
        return _blocks(step.entry, step.entry.marks or ())
    current = caught_up(step.entry, step.now) if step.left else None
    return _blocks(current, [mark for mark in current.marks or () if mark.touched]) if current else []


def _staying(entry: Entry, needed: Sequence[set[str]]) -> dict[str, str]:
    """By id, with the reason. Text that was moved out of a hunk that stays must not go from where it is now."""
    marks = entry.marks or ()
    staying = {mark.id: "which you changed too" for mark in marks if mark.touched}
    blocks = [*needed, *_blocks(entry, [mark for mark in marks if mark.touched])]
    for mark in marks if blocks else ():
        added = _wordy(written(entry.text, mark)) - _wordy(mark.removed)
        if not mark.touched and any(2 * len(block & added) >= len(block) for block in blocks):
            staying[mark.id] = "which has text that cannot go back to where it was"
    return staying


def _blocks(entry: Entry, marks: Sequence[Mark]) -> list[set[str]]:
    return [block for mark in marks if (block := _wordy(mark.removed) - _wordy(written(entry.text, mark)))]


def _wordy(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines() if any(map(str.isalnum, line))}
