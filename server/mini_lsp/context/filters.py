"""Filters drop the oldest turns. A cut costs the cache and all thinking, so it goes down to half the limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mini_lsp.base.messages import Message


class Filter(Protocol):
    @property
    def name(self) -> str: ...

    def cut(self, messages: Sequence[Message]) -> int:
        """How many to drop from the start, at least. The builder rounds up to a turn, and spares the current one."""


@dataclass(frozen=True)
class MessageCount:
    name = "message_count"
    limit: int | None = None

    def cut(self, messages: Sequence[Message]) -> int:
        return _halve([1] * len(messages), self.limit)


@dataclass(frozen=True)
class TokenBudget:
    name = "token_budget"
    limit: int | None = None

    def cut(self, messages: Sequence[Message]) -> int:
        return _halve([message.tokens for message in messages], self.limit)


def _halve(sizes: list[int], limit: int | None) -> int:
    total, count = sum(sizes), 0
    if limit is not None and total > limit:
        while total > limit / 2:
            total, count = total - sizes[count], count + 1
    return count
