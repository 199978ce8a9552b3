"""What stops a task that would go on for ever."""

from collections import Counter
from dataclasses import dataclass, field

from mini_lsp.base.messages import Usage
from mini_lsp.settings import Settings

WARN_AT, STOP_AT = 3, 6
"""Repeats of one call with one result."""
MOST_SETBACKS = 3
"""How many replies in a row may be cut off or void."""


@dataclass
class Budget:
    """Shared by a task and its subagents."""

    steps: int = 0
    usage: Usage = field(default_factory=Usage)

    def spend(self, usage: Usage) -> None:
        self.usage += usage

    def exceeded(self, settings: Settings) -> str:
        if self.steps >= settings.max_steps:
            return f"Stopped after {self.steps} steps (`max_steps`). Send a message to go on."
        if (self.usage.cost or 0) >= settings.max_cost:
            return f"Stopped at ${self.usage.cost:.2f} (`max_cost`). Send a message to go on."
        return ""


class Repeats:
    """Counts how often the same call has had the same result since anything new happened."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._recent: Counter[int] = Counter()

    def add(self, step: set[int]) -> int:
        if not step <= self._seen:
            self._seen |= step
            self._recent.clear()
        self._recent.update(step)
        return max(self._recent.values(), default=0)
