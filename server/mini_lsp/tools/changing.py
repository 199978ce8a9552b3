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

    async def preview() -> str:
        return await diff_of(await scope.changes.preview(transforms), scope)

    async def run() -> Output:
        changes = await scope.changes.apply(transforms)
        for change in changes:
            if whole:
                scope.seen.wrote(change)
            else:
                scope.seen.edited(change)
        return Output(report(changes), diff=await diff_of(changes, scope))

    return Action(title, Effects(writes=tuple(transforms)), run, preview, next(iter(transforms), None))


async def diff_of(changes: list[Change], scope: Scope) -> str:
    size = sum(len(change.before or "") + len(change.after or "") for change in changes)
    return await compute(size, "".join, (unified(scope.workspace.name(c.path), c.before, c.after) for c in changes))
