"""Each conversation's mode, as `mini.set` and `mini.accept` left it. None leaves it to the other settings."""

from mini_lsp.settings import Mode


class Modes:
    """In memory only, since a conversation that is resumed must not bring rights from another day or editor."""

    def __init__(self) -> None:
        self.current: Mode | None = None
        """A conversation that this server has not seen yet starts in it too."""
        self._before_plan: Mode | None = None
        self._by_conversation: dict[str, Mode | None] = {}

    def choose(self, mode: Mode) -> None:
        """For every conversation."""
        self.current = mode
        self._by_conversation = dict.fromkeys(self._by_conversation, mode)
        if mode != "plan":
            self._before_plan = mode

    def begin(self, conversation: str, mode: Mode | None) -> None:
        """One that has a mode keeps it."""
        self._by_conversation.setdefault(conversation, mode)

    def resume(self, conversation: str) -> None:
        self.current = self._by_conversation.setdefault(conversation, self.current)

    def leave_plan(self, conversation: str, configured: Mode) -> None:
        """For the mode that was chosen before, else the configured one, unless that is `plan` too."""
        self.current = self._before_plan or ("edit" if configured == "plan" else None)
        self._by_conversation[conversation] = self.current
