"""What the tools that change text share."""

from collections.abc import Callable, Mapping
from pathlib import Path

from mini_lsp.base.offload import compute
from mini_lsp.policy.effects import Effects
from mini_lsp.text.diff import Change, unified
from mini_lsp.tools import Action, Output, Scope
from mini_lsp.workspace.editing import Transform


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

    async def diff(changes: list[Change]) -> str:
        size = sum(len(change.before or "") + len(change.after or "") for change in changes)
        return await compute(size, "".join, (unified(workspace.name(c.path), c.before, c.after) for c in changes))

    async def preview() -> str:
        return await diff(await scope.changes.preview(transforms))

    async def run() -> Output:
        changes = await scope.changes.apply(transforms)
        for change in changes:
            if whole:
                scope.seen.wrote(change)
            else:
                scope.seen.edited(change)
        return Output(report(changes), diff=await diff(changes))

    return Action(title, Effects(writes=tuple(transforms)), run, preview, next(iter(transforms), None))
