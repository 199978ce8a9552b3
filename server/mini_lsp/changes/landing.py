"""Takes a command's changes, once the gate has admitted them, to the journal and then the editor or the disk.

Text goes through the editor, and is merged with what the user has typed. The disk gets the rest: new files, ignored
output, what an editor would not keep exactly, and the closed files of a change that has too many to load.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import stamp
from mini_lsp.changes.merging import MergeTransform, Rewrite, line_numbers
from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.restoring import MOST_LOADED, survives_an_editor
from mini_lsp.changes.task import TaskChanges
from mini_lsp.changes.versions import Version, identical, is_text, look, lstat, same_content
from mini_lsp.text.decoding import is_utf8
from mini_lsp.text.merge import Merged
from mini_lsp.workspace.editor import Unsupported
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.refusals import refusal_of_file, refusal_of_text


@dataclass
class Landed:
    whole: list[Proposal] = field(default_factory=list)
    """Those that have landed, perhaps merged."""
    on_disk: list[Proposal] = field(default_factory=list)
    """Those of them that did not go through the editor."""
    failed: dict[str, str] = field(default_factory=dict)
    """Why, by name."""
    remarks: list[str] = field(default_factory=list)


class Landing:
    def __init__(self, workspace: Workspace, changes: TaskChanges) -> None:
        self._workspace, self._editor, self._changes = workspace, workspace.editor, changes
        self._landed = Landed()
        self._for_disk: list[Proposal] = []
        self._edits: list[Proposal] = []

    async def land(self, proposals: Sequence[Proposal]) -> Landed:
        landed = self._landed
        await self._changes.expect(each.change for each in proposals)
        closed = [each for each in proposals if self._path(each) not in self._editor.buffers and _is_for_editor(each)]
        may_load = {each.name for each in closed} if len(closed) <= MOST_LOADED else set()
        by_name = {each.name: each for each in proposals}
        for each in proposals:
            if each.partner and each.after is None:
                await self._move(each, by_name)
        for each in sorted(by_name.values(), key=lambda each: each.name):
            try:
                await self._sort(each, each.name in may_load)
            except MiniError as error:
                landed.failed[each.name] = str(error)
        await self._place([each for each in self._for_disk if each.after or each.partner not in landed.failed])
        for each in self._edits:
            try:
                await self._edit(each)
            except (MiniError, OSError) as error:
                landed.failed[each.name] = str(error)
        return landed

    async def _move(self, old: Proposal, left: dict[str, Proposal]) -> None:
        """The editor moves an open file, so that its buffer follows, and a large one, so that a revert can return it.

        `left` has what is still to land. If this does nothing, the move is a delete and a new file.
        """
        new, buffers = left[old.partner or ""], self._editor.buffers
        path, to = self._path(old), self._path(new)
        assert old.before and new.after
        if not (path in buffers and is_text(old.before)) and old.before.kind != "uncopied":
            return
        if new.before and path in buffers and to in buffers and buffers[to].typed_at >= buffers[path].typed_at:
            return  # only one of the two buffers can stay, and the user is more likely to be in that one
        self._changes.permit([path, to])
        with suppress(MiniError, OSError):
            if new.before:
                await self._changes.delete(to, new.before)
                new = left[new.name] = replace(new, before=None, stamp=None)
            await self._changes.move(path, to)
            del left[old.name], left[new.name]
            self._landed.whole.append(old)
            if new.after and is_text(new.after) and not identical(old.before, new.after):
                self._edits.append(replace(new, before=old.before))
            else:
                self._landed.whole.append(new)

    async def _sort(self, proposal: Proposal, may_load: bool) -> None:
        """Chooses its road. An open file is deleted at once, since its name may be needed."""
        path = self._path(proposal)
        is_open = path in self._editor.buffers and not proposal.is_folder
        if proposal.is_only_touched and (is_open or proposal.stamp is None):
            return  # to the editor, a new time is a conflict
        if is_open and proposal.removes_a_file and os.path.lexists(path) and await self._delete(proposal):
            if proposal.after:
                self._for_disk.append(replace(proposal, before=None, stamp=None))
        elif (
            (is_open and await self._fills_a_buffer(proposal))
            or may_load
            or (is_open and await self._is_carried(proposal))
        ):
            self._edits.append(proposal)
        elif not is_open and (proposal.stamp or proposal.before is None):
            self._for_disk.append(proposal)
        elif on_disk := await self._as_on_disk(proposal):
            self._for_disk.append(on_disk)
        elif is_text(proposal.before) and is_text(proposal.after):
            self._edits.append(proposal)
        else:
            raise MiniError("the user has unsaved or newer text there, which stays")

    async def _fills_a_buffer(self, proposal: Proposal) -> bool:
        """Whether it is a new text file, where a buffer that will not be reloaded remains of a deleted one."""
        after, path = proposal.after, self._path(proposal)
        if proposal.before or after is None or not is_text(after) or "reload" in self._editor.features:
            return False
        file = await self._workspace.view(path)
        return after.encoding == "utf-8" and not file.text and not refusal_of_text(self._editor, path, file, after.text)

    async def _is_carried(self, proposal: Proposal) -> bool:
        """Whether the editor can make all of this change to an open file."""
        before, after, path = proposal.before, proposal.after, self._path(proposal)
        if before is None or after is None or not is_text(before) or not is_text(after):
            return False
        file = await self._workspace.view(path)
        if file.text is None or not Rewrite(before, before.text, after).changes_only_text(self._editor):
            return False
        if not before.encoding.startswith("utf") or before.text.endswith("\n") != after.text.endswith("\n"):
            return False
        return not refusal_of_file(self._editor, path, file) and not refusal_of_text(
            self._editor, path, file, after.text
        )

    async def _as_on_disk(self, proposal: Proposal) -> Proposal | None:
        """With the file's present stamp, if that is what the command saw and the user has no unsaved text for it."""
        path = self._path(proposal)
        await self._workspace.saving.save_own([path])
        status = lstat(path)
        if status and await self._workspace.unsaved(path):
            return None
        now = await asyncio.to_thread(look, path, {}, proposal.before)
        if not same_content(now, proposal.before):
            return None
        return replace(proposal, stamp=stamp(status) if status else None)

    async def _delete(self, proposal: Proposal) -> bool:
        """False where the editor has no way to."""
        path = self._path(proposal)
        self._changes.permit([path])
        try:
            await self._changes.delete(path, proposal.before)
        except Unsupported:
            return False
        self._landed.whole.append(proposal)
        return True

    async def _place(self, proposals: list[Proposal]) -> None:
        if not proposals:
            return
        failed = await self._changes.place(proposals)
        placed = [each for each in proposals if each.name not in failed]
        self._landed.whole += placed
        self._landed.on_disk += placed
        self._landed.failed |= failed
        self._landed.remarks += await self._changes.after_command()

    async def _edit(self, proposal: Proposal) -> None:
        before, after, path = proposal.before, proposal.after, self._path(proposal)
        assert after
        before = before or Version("text")
        rewrite = Rewrite(before, before.text, after)
        left_out = rewrite.cannot_land(self._editor) if proposal.before else []
        if not rewrite.is_readable:
            raise MiniError("the user has unsaved text there, and mini cannot read the command's result as text")

        def merged(text: str | None) -> Merged:
            if not text and proposal.before is None:
                return Merged(after.text, [])
            if text is None:
                raise MiniError("the user has deleted it")
            return rewrite.merged_with(text, self._editor)

        transform = MergeTransform(merged)
        self._changes.permit([path])
        await self._changes.apply({path: transform})
        if after.mode is not None and after.mode != before.mode:
            await self._changes.set_mode(path, after.mode)
        self._landed.whole.append(proposal)
        if transform.overlaps:
            lines = line_numbers(transform.overlaps)
            self._landed.remarks.append(
                f"In {proposal.name} the user's text stays in place of the command's, at line {lines}."
            )
        if left_out:
            self._landed.remarks.append(
                f"{proposal.name} has unsaved text, so this did not land: {'; '.join(left_out)}."
            )

    def _path(self, proposal: Proposal) -> Path:
        return self._workspace.root / proposal.name


def _is_for_editor(proposal: Proposal) -> bool:
    """For a file that is not open."""
    before, after = proposal.before, proposal.after
    if before is None or after is None or proposal.ignored or proposal.keeps_content:
        return False
    if not proposal.name.isprintable():  # editors differ on such a name's URI
        return False
    return is_text(before) and is_text(after) and is_utf8(before.encoding) and survives_an_editor(before, after)
