"""Waits for the editor's answer to a request."""

import asyncio
from collections.abc import Awaitable

from pygls.exceptions import JsonRpcException

from mini_lsp.base.errors import MiniError


async def answer_to[T](method: str, request: Awaitable[T], seconds: float | None) -> T:
    """Raises `MiniError` if the answer is an error, or does not come in time."""
    try:
        async with asyncio.timeout(seconds):
            return await request
    except TimeoutError:
        raise MiniError(f"The editor did not answer {method} within {seconds:g} s.") from None
    except JsonRpcException as error:
        raise MiniError(f"The editor answered {method} with an error: {error.message}") from None
