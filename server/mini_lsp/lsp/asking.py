"""Waits for the editor's answer to a request."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from pygls.exceptions import JsonRpcException

from mini_lsp.base.errors import MiniError


async def answer_to[T](
    method: str, request: Awaitable[T], seconds: float | None, last_key: Callable[[], float] = lambda: 0
) -> T:
    """Raises `MiniError` if the answer is an error, or does not come in time.

    The time counts from the user's `last_key`. A busy window may put keys before requests, and act on them later.
    """
    answer = asyncio.ensure_future(request)
    left = seconds
    try:
        while not (await asyncio.wait([answer], timeout=left))[0]:
            assert seconds is not None
            if (left := last_key() + seconds - time.monotonic()) <= 0:
                raise MiniError(f"The editor did not answer {method} within {seconds:g} s, but may still act.")
        return answer.result()
    except JsonRpcException as error:
        raise MiniError(f"The editor answered {method} with an error: {error.message}") from None
    finally:
        answer.cancel()
