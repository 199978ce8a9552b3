"""A command's write and the editor's save, of which one overwrote the other. What was lost is put back by an edit.

VS Code saves over a newer file, with no question, if the size is the same. A command writes over a save that came after
it had read the file.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.offload import compute
from mini_lsp.changes.merging import MergeTransform, line_numbers
from mini_lsp.changes.overtaken import missing_lines, text_read
from mini_lsp.changes.sets import ChangeSet, FileChange
from mini_lsp.changes.versions import is_text
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import line_ending, to_lf
from mini_lsp.text.merge import Merged, merge_by_line
from mini_lsp.workspace.buffer import mixes_endings
from mini_lsp.workspace.editing import Transform
from mini_lsp.workspace.files import Workspace

CHANGED = (
    "The command changed or removed what the user had just saved in {name}, at line {lines}. A revert brings it back."
)

Edit = Callable[[Path, Transform], Awaitable[Change]]
RecordMerge = Callable[[FileChange, Change | None], Awaitable[None]]
"""Takes a command's change out of the journal, and puts in the edit that was made in its place, if there was one."""


class OverwrittenChanges:
    def __init__(self, workspace: Workspace, edit: Edit, record_merge: RecordMerge) -> None:
        self._workspace = workspace
        self._edit = edit
        self._record_merge = record_merge
        self._waiting: list[tuple[FileChange, bool]] = []
        """Each with whether it was the command's last change to its file."""
        self._over_saves: list[FileChange] = []

    @property
    def has_any(self) -> bool:
        return bool(self._waiting or self._over_saves)

    def note(self, changes: ChangeSet) -> None:
        last = {change.name: change for change in changes.files}
        self._waiting += [(change, change is last[change.name]) for change in changes.files if change.saved_over]
        self._over_saves += [change for change in changes.files if change.overtaken and is_text(change.after)]

    async def make_again(self) -> list[str]:
        """Returns what the model and the user should know."""
        remarks = []
        while self._waiting:
            change, is_last = self._waiting.pop(0)
            path = self._workspace.root / change.name
            try:
                if is_last:
                    outcome = await self._merge(path, change)
                else:  # the later write may have been meant to replace it
                    outcome = await self._describe_loss(path, change)
            except MiniError as error:
                outcome = f", which is lost: {error}"
            if outcome:
                remarks.append(f"The editor saved {change.name} over the command's change{outcome}")
        while self._over_saves:
            change = self._over_saves.pop(0)
            if remark := await self._after_overtaken_save(change):
                remarks.append(remark)
        return remarks

    async def _after_overtaken_save(self, change: FileChange) -> str:
        assert change.before and change.after
        *earlier, saved, written = map(to_lf, (*change.overtaken, change.before.text, change.after.text))
        read = await compute(len(written), text_read, [*earlier, saved], written)
        if read == saved:
            lines = await compute(len(written), missing_lines, earlier[0], saved, written)
            return CHANGED.format(name=change.name, lines=line_numbers(lines)) if lines else ""
        try:
            outcome = await self._put_back(change, read, saved, written)
        except MiniError as error:
            outcome = f". A revert brings that back: {error}"
        return outcome and f"The command wrote {change.name} without what the user had just saved there{outcome}"

    async def _put_back(self, change: FileChange, read: str, saved: str, written: str) -> str:
        """The texts have LF, since the command may have converted the line endings."""
        assert change.after
        both, overlaps = await compute(len(written), merge_by_line, read, written, saved)

        def transform(text: str | None) -> str:
            if text is None:
                raise MiniError("the file has been deleted since.")
            if mixes_endings(text):
                raise MiniError("the file mixes line endings.")
            return merge_by_line(written, both, to_lf(text)).text.replace("\n", line_ending(text))

        edit = await self._edit(self._workspace.root / change.name, transform)
        if edit.before == edit.after:
            return ""
        with_keys, without = (replace(change.after, text=text or "") for text in (edit.after, edit.before))
        await self._record_merge(FileChange(change.name, with_keys, without), None)
        if overlaps:
            return f", so mini put that back. It stays in place of the command's text at line {line_numbers(overlaps)}."
        return ", so mini put that back."

    async def _describe_loss(self, path: Path, change: FileChange) -> str:
        text = await self._workspace.read(path)
        if _merged(change, text) == (text, []):
            return ""
        return ", which is lost. What the command wrote after that is there."

    async def _merge(self, path: Path, change: FileChange) -> str:
        transform = MergeTransform(partial(_merged, change))
        edit = await self._edit(path, transform)
        outcome = ""
        if edit.before != edit.after:
            outcome = ", so mini made that change again."
        if overlaps := transform.overlaps:
            await self._record_merge(change, edit)
            outcome = f"{outcome or '.'} The user's text stays in place of it at line {line_numbers(overlaps)}."
        return outcome


def _merged(change: FileChange, text: str | None) -> Merged:
    if change.before is None or change.after is None or text is None:
        raise MiniError("the file has been made or deleted since.")
    return merge_by_line(change.before.text, change.after.text, text)
