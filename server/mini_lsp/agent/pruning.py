"""What a request leaves out: old results where that saves money, and old images where it would be too large."""

import time
from itertools import accumulate

from mini_lsp.agent.task import Task
from mini_lsp.base.events import Notice
from mini_lsp.conversation.history import Conversation
from mini_lsp.conversation.rhythm import Sending

KEPT_STEPS = 10
LEAST_SAVED = 8_000
"""Tokens. Fewer are not worth the chance that the model reads them again."""
LARGE = 120_000
"""Tokens from which even a cache that is still warm is given up."""
MOST_BYTES = 19_000_000
MOST_MEDIA = 100
"""In one request, on every platform."""


def plan_request(task: Task) -> Sending:
    """Pruning rewrites the cache. That is free once it has expired, and else pays only if it halves a long history."""
    conversation, settings = task.conversation, task.settings
    now, key = time.time(), f"{settings.model} {settings.effort}"
    _fit_media(task)
    is_cold = conversation.rhythm.is_cold(now, key)
    if (is_cold or conversation.tokens > LARGE) and task.project.model.prunes(settings):
        calls, saved = _old_results(conversation)
        if saved >= (LEAST_SAVED if is_cold else conversation.tokens / 2):
            conversation.prune(calls, saved)
    return conversation.rhythm.next(now, key, conversation.tokens)


def drop_old_media(task: Task) -> bool:
    """For a request that the API found too large, or whose images it refused. False if it has none."""
    count = sum(len(message.media) for message in task.conversation.messages)
    if count:
        _drop(task, (count + 1) // 2)
    return count > 0


def _fit_media(task: Task) -> None:
    """Goes down to half the limits, since each drop costs the cache."""
    sizes = [size for message in task.conversation.messages for size in message.media]
    if sum(sizes) > MOST_BYTES or len(sizes) > MOST_MEDIA:
        fitting = sum(total <= MOST_BYTES / 2 for total in accumulate(reversed(sizes)))
        _drop(task, len(sizes) - max(1, min(fitting, MOST_MEDIA // 2)))


def _drop(task: Task, count: int) -> None:
    task.conversation.drop_media(count)
    task.emit(Notice(f"The oldest images and documents are left out, so that the API takes the request: {count}."))


def _old_results(conversation: Conversation) -> tuple[int, int]:
    """How many results precede the last steps, and the tokens of those among them that are not pruned yet."""
    steps = [message.results for message in conversation.messages if message.results]
    sizes = [size for results in steps[:-KEPT_STEPS] for size in results]
    return len(sizes), sum(sizes[conversation.pruned :])
