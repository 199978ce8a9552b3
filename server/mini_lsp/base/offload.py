"""Keeps slow work off the event loop (invariant 11), and quick work on it."""

import asyncio
import gc
import importlib
from collections.abc import Callable
from types import ModuleType

SMALL = 30_000
"""Characters. Work on fewer takes less time than the hand-over to a thread."""


async def compute[**P, T](size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that touches no disk, and whose time follows the size of its text."""
    return work(*args, **kwargs) if size < SMALL else await asyncio.to_thread(work, *args, **kwargs)


def import_large(name: str) -> ModuleType:
    """Blocks. Modules never become garbage, yet each full collection would stop all threads for 0.2 s to see that."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
