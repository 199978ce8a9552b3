"""What became of an edit in an editor without `confirm`, whose `applied: true` proves nothing (invariant 3).

The evidence is the trail of texts that the file has had since the edit was sent. `Outdated` lets the edit be sent
again, so it is raised only where the trail shows what happened.
"""

import asyncio
from dataclasses import dataclass

from mini_lsp.base.offload import compute
from mini_lsp.lsp.documents import Trail
from mini_lsp.lsp.quirks import Quirks
from mini_lsp.text.lines import Encoding, same, to_lf
from mini_lsp.text.merge import merge
from mini_lsp.workspace.buffer import TextEdit, edited
from mini_lsp.workspace.editor import Misplaced, Outdated, Unconfirmed

DEBOUNCE = 0.3
"""Neovim reports the first part of an edit at once, and the rest 150 ms later."""


@dataclass(frozen=True)
class SentEdit:
    trail: Trail
    old: str
    new: str
    edits: list[TextEdit]
    encoding: Encoding
    is_version_checked: bool
    """Whether the edit named the version that it was made for, to an editor that checks it."""
    may_be_undo: bool
    """Whether the user's undo could give the new text too, and no check of the version would stop the edit then."""
    quirks: Quirks

    async def outcome(self, seconds: float) -> str:
        """The text that the edit gave."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while True:
            self.trail.grew.clear()
            landed = await compute(len(self.old), self._landed, list(self.trail.texts))
            if landed is not None and self._may_be_yet_to_come(landed) and await self.trail.grows_within(DEBOUNCE):
                continue
            if landed is not None:
                return landed
            wait = deadline - clock()
            if self._may_be_skipped():
                wait = min(wait, DEBOUNCE)
            if wait <= 0 or not await self.trail.grows_within(wait):
                break
        if self._may_be_skipped() and not self._left_a_trace():
            raise Outdated
        raise Unconfirmed

    def _landed(self, texts: list[str]) -> str | None:
        """None while the trail does not show the edit."""
        expected = self._find_expected(texts)
        if self.is_version_checked and expected is not None:
            return expected
        if self.is_version_checked and self.quirks.skips_stale_edits_silently:
            return None  # on any other text it was skipped
        # VS Code lets a key come between its check of the version and the edit.
        misplaced = self._find_misplaced(texts)
        if misplaced is None:
            return expected
        before, after = misplaced
        merged, conflicts = merge(self.old, self.new, before)
        if merged == after and not conflicts:
            return self.new  # the typing was below it, and moved nothing
        raise Misplaced(before, after)

    def _find_expected(self, texts: list[str]) -> str | None:
        """The new text, as the editor has it."""
        if self.new in texts:
            return self.new
        if not self.trail.changed:
            return None  # a file as it was opened may differ from the new text by no more than a final newline
        for text in reversed(texts):
            if same(text, self.new):
                return text
        return None

    def _find_misplaced(self, texts: list[str]) -> tuple[str, str] | None:
        """If the edit fell on other text than it was made for: that text, and what became of it."""
        candidates = list(range(len(texts) - 1))
        if not self.quirks.edits_line_by_line:
            # The latest come first: an earlier text gives the same result if the edit overwrote the keys since.
            notification_ends = [number for number in reversed(candidates) if number in self.trail.ends]
            candidates = notification_ends + candidates
        for number in candidates:
            before = texts[number]
            if same(before, self.old):
                continue
            after = edited(before, self.edits, self.encoding)
            if after == before:
                continue
            if same(after, self.new) and not self._has_typing(before, number):
                continue
            if any(same(text, after) for text in texts[number + 1 :]):
                return before, after
        return None

    def _has_typing(self, text: str, number: int) -> bool:
        """Tells typing that the edit then overwrote from the edit itself, half made.

        An editor that does not go line by line may go letter by letter, but within one notification.
        """
        if not self.quirks.edits_line_by_line and number not in self.trail.ends:
            return False
        known_lines = {"", *to_lf(self.old).split("\n"), *to_lf(self.new).split("\n")}
        return any(line not in known_lines for line in to_lf(text).split("\n"))

    def _may_be_yet_to_come(self, landed: str) -> bool:
        """If the text is the work of an undo, the edit's own change follows it, and spoils it."""
        if not self.may_be_undo or self.trail.texts[-1] != landed:
            return False
        return edited(landed, self.edits, self.encoding) != landed

    def _may_be_skipped(self) -> bool:
        """The changes that made the edit stale are on the trail by then."""
        can_skip = self.is_version_checked and self.quirks.skips_stale_edits_silently
        return can_skip and self.trail.changed and self.trail.complete

    def _left_a_trace(self) -> bool:
        latest = self.trail.texts[-1]
        added = [edit.text for edit in self.edits if edit.text]
        return any(latest.count(text) > self.old.count(text) for text in added)
