"""Each conversation's mode, as `mini.set` and `mini.accept` left it."""

from typing import Literal

from mini_lsp.settings import Mode

ConversationMode = Mode | Literal["accepted"] | None
"""None leaves it to the other settings. So does "accepted", except that their `plan` gives way to `edit`."""


class Modes:
    """In memory only, since a conversation that is resumed must not bring rights from another day or editor."""

    def __init__(self) -> None:
        self.current: ConversationMode = None
        """A conversation that this server has not seen yet starts in it too."""
        self._before_plan: Mode | None = None
        self._by_conversation: dict[str, ConversationMode] = {}

    def choose(self, mode: Mode) -> None:
        """For every conversation."""
        self.current = mode
        self._by_conversation = dict.fromkeys(self._by_conversation, mode)
        if mode != "plan":
            self._before_plan = mode

    def begin(self, conversation: str, mode: ConversationMode) -> None:
        """One that has a mode keeps it."""
        self._by_conversation.setdefault(conversation, mode)

    def resume(self, conversation: str) -> None:
        self.current = self._by_conversation.setdefault(conversation, self.current)

    def copy(self, original: str, copy: str) -> None:
        if original in self._by_conversation:
            self._by_conversation[copy] = self._by_conversation[original]

    def after_plan(self, configured: Mode) -> ConversationMode:
        """The mode that was chosen before, else the configured one."""
        return self._before_plan or ("accepted" if configured == "plan" else None)

    def leave_plan(self, conversation: str, mode: ConversationMode) -> None:
        self.current = self._by_conversation[conversation] = mode
