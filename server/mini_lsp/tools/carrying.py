"""An edit that carries text from one file to others. All of it happens or none, and the text is never in no file."""

from collections.abc import Callable, Mapping
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.policy.effects import Effects
from mini_lsp.text.diff import Change
from mini_lsp.text.merge import merge_keeping_both
from mini_lsp.tools import Action, Output, Scope
from mini_lsp.tools.changing import diff_of
from mini_lsp.workspace.editing import Transform
from mini_lsp.workspace.seen import ALL_LINES, SeenFile


def carrying(
    title: str,
    source: Path,
    leave: Transform,
    taken: Callable[[], object],
    arrivals: Mapping[Path, Transform],
    scope: Scope,
    report: Callable[[list[Change]], str],
) -> Action:
    """`taken` gives what `leave` took out when it last ran, and `arrivals` add that."""
    transforms = {source: leave, **arrivals}

    async def preview() -> str:
        return await diff_of(await scope.changes.preview(transforms), scope)

    async def run() -> Output:
        await scope.changes.preview(transforms)
        planned = taken()

        def leave_as_planned(text: str | None) -> str:
            rest = leave(text)
            if taken() != planned:
                raise MiniError("The user typed in the block as it moved.")
            return rest

        arrived: list[Change] = []
        try:
            for path, arrive in arrivals.items():
                arrived += await scope.changes.apply({path: arrive})
            [left] = await scope.changes.apply({source: leave_as_planned})
        except MiniError as error:
            stuck = [scope.workspace.name(change.path) for change in arrived if not await _take_back(change, scope)]
            outcome = f"A copy of the block is still in {', '.join(stuck)}." if stuck else "Nothing was moved."
            raise MiniError(f"{error} {outcome}") from None
        _note_seen(left, arrived, scope)
        changes = [left, *arrived]
        return Output(report(changes), diff=await diff_of(changes, scope))

    return Action(title, Effects(writes=tuple(transforms)), run, preview, source)


async def _take_back(change: Change, scope: Scope) -> bool:
    def undo(text: str | None) -> str:
        return merge_keeping_both(change.after or "", change.before or "", text or "")

    try:
        [undone] = await scope.changes.apply({change.path: undo})
        if change.before is None and not undone.after:
            await scope.changes.delete(change.path, await scope.changes.look(change.path))
    except MiniError:
        return False
    return True


def _note_seen(left: Change, arrived: list[Change], scope: Scope) -> None:
    is_known = not scope.seen.objection(left.path, left.before or "")
    for change in [left, *arrived]:
        scope.seen.edited(change)
    if not is_known:  # what arrived may be new to the model, so `write` must not replace it
        for change in arrived:
            scope.seen.moved(change.path, None)
            scope.seen.add(SeenFile(change.path, change.after, ALL_LINES))
