"""What the tools that change text share."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from mini_lsp.safety.effects import Effects
from mini_lsp.tools import Action, Output, Scope
from mini_lsp.workspace.diff import Change, unified
from mini_lsp.workspace.files import Transform


def changing(
    title: str,
    transforms: Mapping[Path, Transform],
    scope: Scope,
    report: Callable[[list[Change]], str],
    *,
    whole: bool = False,
) -> Action:
    """`whole` says that the model wrote all of the new text."""
    workspace = scope.workspace

    def diff(changes: list[Change]) -> str:
        return "".join(unified(workspace.name(change.path), change.before, change.after) for change in changes)

    async def preview() -> str:
        return await asyncio.to_thread(diff, await workspace.preview(transforms))

    async def run() -> Output:
        changes = await workspace.apply(transforms)
        for change in changes:
            scope.sights.wrote(change, whole=whole)
        return Output(report(changes), diff=await asyncio.to_thread(diff, changes))

    return Action(title, Effects(writes=tuple(transforms)), run, preview, next(iter(transforms), None))
