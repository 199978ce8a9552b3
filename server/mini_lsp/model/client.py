"""Asks the model, and keeps asking through faults that pass."""

import asyncio
import logging
import random
import re
from contextlib import suppress

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Discard, Notice
from mini_lsp.base.messages import HOUR, Prompt
from mini_lsp.base.offload import import_large
from mini_lsp.model import catalog
from mini_lsp.model.body import PRUNING_BETA, request_body
from mini_lsp.model.faults import BadKey, NoCredentials, Overflow, Rejected, Retryable
from mini_lsp.model.stream import Assembler, Listener, Reply
from mini_lsp.settings import Settings
lazy from mini_lsp.model.connection import Connection

LONGEST_BACKOFF = 60
LONGEST_WAIT = 900
"""Seconds. An earlier try than the API asks for would fail, so a longer wait ends the task."""
LONGEST_REPLY = 64_000
"""Until the Models API says otherwise."""
DEEP_EFFORTS, DEEP_REPLY = ("high", "xhigh", "max"), 64_000
SPELLINGS = {"context_management": "context[_-]management|anthropic-beta", "output_config": "output_config|effort"}

logger = logging.getLogger(__name__)


class Model:
    def __init__(self) -> None:
        self._connections: dict[object, asyncio.Task[Connection]] = {}
        self._lookups: dict[object, asyncio.Task[tuple[int | None, int | None]]] = {}
        self._unsupported: set[object] = set()

    def load(self, settings: Settings) -> asyncio.Task[Connection]:
        """Start loading the SDK, unless that is done."""
        key = settings.base_url, settings.api_key_command
        known = self._connections.get(key)
        if known is None or (known.done() and known.exception()):
            self._connections[key] = asyncio.create_task(asyncio.to_thread(_connect, settings))
            self._connections[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._connections[key]

    async def warm(self, settings: Settings) -> None:
        """Also opens the connection, by asking for the model's limits."""
        self._look_up(await asyncio.shield(self.load(settings)), settings)

    def window(self, settings: Settings) -> int | None:
        return settings.context.window or self._limits(settings)[0]

    def prunes(self, settings: Settings) -> bool:
        return "context_management" in self._features(settings)

    async def reply(self, prompt: Prompt, settings: Settings, listener: Listener, *, whole: bool = False) -> Reply:
        """`whole` asks for the model's whole limit of tokens, in place of `max_tokens`."""
        limit = await self._reply_limit(settings, whole)
        if limit > settings.max_tokens:
            with suppress(Rejected, Overflow):  # the limit may be a guess, or too much beside this prompt
                return await self._persist(prompt, settings.model_copy(update={"max_tokens": limit}), listener)
        return await self._persist(prompt, settings, listener)

    async def _reply_limit(self, settings: Settings, whole: bool) -> int:
        if whole:
            self._look_up(await asyncio.shield(self.load(settings)), settings)
            await asyncio.wait([self._lookups[_endpoint(settings)]])
        longest = self._limits(settings)[1] or min(LONGEST_REPLY, (self.window(settings) or 2 * LONGEST_REPLY) // 2)
        if whole:
            return longest
        is_deep = settings.effort in DEEP_EFFORTS and "output_config" in self._features(settings)
        return min(longest, DEEP_REPLY) if is_deep and "max_tokens" not in settings.model_fields_set else 0

    async def _persist(self, prompt: Prompt, settings: Settings, listener: Listener) -> Reply:
        attempt, may_renew_key = 0, bool(settings.api_key_command)
        while True:
            try:
                return await self._attempt(prompt, settings, listener)
            except BadKey:
                if not may_renew_key:
                    raise
                may_renew_key = False  # it may have expired, and the next attempt runs the command again
            except Retryable as fault:
                listener.emit(Discard())
                listener.restart()
                if attempt == settings.retries:
                    raise MiniError(f"The API failed {attempt + 1} times: {fault}. Send a message to go on.") from None
                wait = _wait_after(fault, attempt)
                attempt += 1
                text = f"API fault: {fault}. Trying again in {wait:.1f} s ({attempt} of {settings.retries})."
                listener.emit(Notice(text, "warning"))
                await asyncio.sleep(wait)

    async def _attempt(self, prompt: Prompt, settings: Settings, listener: Listener) -> Reply:
        connection = await asyncio.shield(self.load(settings))
        features = self._features(settings)
        if not prompt.pruned:
            features.discard("context_management")
        if prompt.cache_seconds != HOUR:
            features.discard("ttl")
        betas = [PRUNING_BETA] if "context_management" in features else []
        assembler = Assembler(listener, settings.model)
        try:
            await connection.stream(request_body(prompt, settings, features), betas, settings, assembler.feed)
        except NoCredentials:
            self._connections.clear()  # so that a key command runs again
            raise
        except Rejected as error:
            # A gateway or another model may lack an optional field, and says so by name.
            named = sorted(key for key in features if re.search(rf"\b({SPELLINGS.get(key, key)})\b", str(error)))
            if not named:
                raise
            self._unsupported.update(_choice(settings, key) for key in named)
            listener.emit(Notice(f"{settings.model} does not take {' or '.join(named)} here, so it is left out."))
            return await self._attempt(prompt, settings, listener)
        finally:
            listener.spent(assembler.usage)
        if (reply := assembler.finish()) is None:
            raise Retryable("the reply ended early")
        logger.debug("Reply of %s: %s, %s", settings.model, reply.stop, reply.usage)
        self._look_up(connection, settings)
        return reply

    def _features(self, settings: Settings) -> set[str]:
        return {key for key in catalog.features(settings) if _choice(settings, key) not in self._unsupported}

    def _look_up(self, connection: Connection, settings: Settings) -> None:
        if _endpoint(settings) not in self._lookups:
            self._lookups[_endpoint(settings)] = asyncio.create_task(connection.limits(settings.model))

    def _limits(self, settings: Settings) -> tuple[int | None, int | None]:
        lookup = self._lookups.get(_endpoint(settings))
        return lookup.result() if lookup and lookup.done() and not lookup.cancelled() else (None, None)


def _wait_after(fault: Retryable, attempt: int) -> float:
    growth: int = (4 if fault.is_busy else 2) ** min(attempt, 10)
    backoff = min(LONGEST_BACKOFF, 0.25 * growth * random.uniform(1, 1.5))
    if fault.retry_after is None:
        return backoff
    if fault.retry_after > LONGEST_WAIT:
        minutes = fault.retry_after / 60
        raise MiniError(f"The API asks for a wait of {minutes:,.0f} minutes: {fault}. Send a message then to go on.")
    # A short wait is no promise that an overload ends, so it must not use up the tries. Only 0 says that it has.
    return max(fault.retry_after, backoff) if fault.is_busy and fault.retry_after else fault.retry_after


def _endpoint(settings: Settings) -> object:
    return settings.base_url, settings.model


def _choice(settings: Settings, feature: str) -> object:
    """A model that refuses one level of effort may take the others."""
    return _endpoint(settings), feature, settings.effort if feature == "output_config" else None


def _connect(settings: Settings) -> Connection:
    connection: Connection = import_large("mini_lsp.model.connection").Connection(settings)
    return connection
