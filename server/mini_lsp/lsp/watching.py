"""What became of an edit in an editor without `confirm`, whose `applied: true` proves nothing (invariant 3).

The evidence is the trail of texts that the file has had since the edit was sent. `Outdated` lets the edit be sent
again, so it is raised only where the trail shows what happened.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import compute
from mini_lsp.lsp.documents import Trail
from mini_lsp.text.lines import Encoding, same, to_lf
from mini_lsp.text.merge import merge
from mini_lsp.workspace.buffer import edited
from mini_lsp.workspace.editor import Misplaced, Outdated

DEBOUNCE = 0.3
"""Neovim reports the first part of an edit at once, and the rest 150 ms later."""


@dataclass(frozen=True)
class Watch:
    trail: Trail
    old: str
    new: str
    edits: list[Json]
    encoding: Encoding
    versioned: bool
    """Whether the edit named the version that it was made for."""
    neovim: bool

    async def outcome(self, seconds: float) -> str:
        """The text that the edit gave."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while True:
            self.trail.grew.clear()
            if (landed := await compute(len(self.old), self._landed, self.trail.texts[:])) is not None:
                return landed
            wait = deadline - clock()
            if self._may_be_skipped():
                wait = min(wait, DEBOUNCE)
            if wait <= 0 or not await grows(self.trail, wait):
                break
        if self._may_be_skipped() and not self._left_a_trace():
            raise Outdated
        raise MiniError("The editor does not show the text that this edit should give. Read the file again.")

    def _landed(self, texts: list[str]) -> str | None:
        """None while the trail does not show the edit."""
        shown = self._shown(texts)
        if self.versioned and (shown is not None or self.neovim):
            return shown
        # VS Code lets a key come between its check of the version and the edit.
        if (fall := self._fall(texts)) is None:
            return shown
        before, after = fall
        if merge(self.old, self.new, before) == (after, []):
            return self.new  # the typing was below it, and moved nothing
        raise Misplaced(before, after)

    def _shown(self, texts: list[str]) -> str | None:
        if self.new in texts:
            return self.new
        if not self.trail.changed:
            return None  # a file as it was opened may differ from the new text by no more than a final newline
        return next((text for text in reversed(texts) if same(text, self.new)), None)

    def _fall(self, texts: list[str]) -> tuple[str, str] | None:
        """If the edit fell on other text than it was made for: that text, and what became of it."""
        places = list(range(len(texts) - 1))
        if not self.neovim:  # an earlier text gives the same result if the edit overwrote the keys since
            places = [at for at in reversed(places) if at in self.trail.ends] + places
        for at in places:
            before = texts[at]
            if same(before, self.old):
                continue
            after = edited(before, self.edits, self.encoding)
            if after == before:
                continue
            if same(after, self.new) and not self._is_typing(before, at):
                continue
            if any(same(text, after) for text in texts[at + 1 :]):
                return before, after
        return None

    def _is_typing(self, text: str, at: int) -> bool:
        """Tells typing that the edit then overwrote from the edit itself, half made.

        Neovim makes an edit line by line, amid other changes. Others may go letter by letter, in one notification.
        """
        if not self.neovim and at not in self.trail.ends:
            return False
        known = {"", *to_lf(self.old).split("\n"), *to_lf(self.new).split("\n")}
        return any(line not in known for line in to_lf(text).split("\n"))

    def _may_be_skipped(self) -> bool:
        """Neovim skips an edit for an old version, and says that it applied it. Other changes then come first."""
        return self.neovim and self.versioned and self.trail.changed and self.trail.complete

    def _left_a_trace(self) -> bool:
        latest = self.trail.texts[-1]
        added = [edit["newText"] for edit in self.edits if edit["newText"]]
        return any(latest.count(text) > self.old.count(text) for text in added)


async def grows(trail: Trail, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await trail.grew.wait()
    return trail.grew.is_set()
