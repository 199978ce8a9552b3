"""When a conversation's requests went out, and so whether the API still has it cached, and for how long it should."""

from dataclasses import dataclass

from mini_lsp.base.messages import HOUR, MINUTES

HABIT = 2
"""Pauses after which more are likely."""


@dataclass(frozen=True)
class Sending:
    at: float
    """The cache's clock runs from a request's start. This is the wall clock, which outlasts a sleep and a restart."""
    key: str
    """The settings on which the cache depends."""
    lifetime: int = MINUTES


class Rhythm:
    def __init__(self) -> None:
        self._last: Sending | None = None
        self._is_lost = False
        self._pauses = 0
        self._size = 0
        self._size_after_pause = 0
        self._growth = 0
        """Tokens since the last pause."""

    def follow(self, sending: Sending, size: int) -> None:
        gap = self._gap(sending.at)
        self._pauses += MINUTES <= gap < HOUR
        if self._last is None or gap >= MINUTES:
            self._size_after_pause, self._growth = size, 0
        else:
            self._growth += max(0, size - self._size)
        self._last, self._size, self._is_lost = sending, size, False

    def lose(self) -> None:
        """The history was rewritten."""
        self._is_lost = True

    def is_cold(self, now: float, key: str) -> bool:
        last = self._last
        return last is None or self._is_lost or last.key != key or self._gap(now) >= last.lifetime

    def next(self, now: float, key: str, size: int) -> Sending:
        """An hour costs more for each new token, and saves writing all of them again after each pause.

        So it suits a conversation that pauses by habit, and grows little in between. It begins only on a cold cache,
        since the API does not say how long an entry lasts that extends a shorter-lived one.
        """
        if self.is_cold(now, key):
            pauses = self._pauses + (MINUTES <= self._gap(now) < HOUR)
            is_worth_it = pauses >= HABIT and 2 * self._growth < size
        else:
            had_an_hour = self._last is not None and self._last.lifetime == HOUR
            is_worth_it = had_an_hour and self._growth < self._size_after_pause
        return Sending(now, key, HOUR if is_worth_it else MINUTES)

    def _gap(self, now: float) -> float:
        return now - self._last.at if self._last else 0
