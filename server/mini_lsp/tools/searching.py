"""What grep and glob share: where a search starts, and what it may read."""

import os
from collections.abc import Callable
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside
from mini_lsp.policy.access import Access
from mini_lsp.policy.effects import Effects
from mini_lsp.search import consent, globs
from mini_lsp.search.search import Search
from mini_lsp.tools import Action, Output, Scope

Report = Callable[[Search, Callable[[str], str]], str]
"""Blocks. Its second argument turns a name of the search's into the one that the model knows."""


async def declare_search(scope: Scope, title: str, path: str | None, glob: globs.Glob | None, report: Report) -> Action:
    workspace = scope.workspace
    top = globs.top_of(glob, path, workspace.resolve)
    access = scope.policy.access
    is_free = await _own(scope, top) is not None and _is_open(access, top) and not access.ask.for_tool("read")

    async def run() -> Output:
        policy = consent.after_yes(scope.policy, top)
        if own := await _own(scope, top):
            search = Search(
                workspace.tree, own, glob, {}, lambda file: _is_open(policy.access, top / file.relative_to(own))
            )
        elif is_free:
            raise MiniError(f"There is no {top} any more.")
        else:
            in_editor = workspace.decoded_by_editor() | await workspace.unsaved()
            search = Search(workspace.tree, top, glob, in_editor, policy.may_read)
        try:
            text = await search.run(lambda: report(search, lambda name: workspace.name(top / name)))
        except MiniError as error:
            raise MiniError("\n".join([str(error), *globs.advice(glob)])) from None
        notes = consent.left_out(policy, own or top)
        if own and own != top and os.path.isdir(own):
            notes.append("[This is the sandbox's /tmp.]")
        return Output("\n".join([text, *notes]), guesses=search.guesses)

    return Action(title, Effects(reads=() if is_free else (top,)), run)


async def _own(scope: Scope, top: Path) -> Path | None:
    """Where it lies, if it is saved output or in the sandbox's /tmp. The model's own calls made those."""
    if inside(top, scope.workspace.root):
        return None
    return await scope.sandbox.own_copy(top) or await scope.sandbox.own_folder(top)


def _is_open(access: Access, path: Path) -> bool:
    is_ruled_out = access.deny.for_tool("read") or access.restriction(access.deny, "read", path)
    return not (is_ruled_out or access.restriction(access.ask, "read", path) or access.is_secret(path))
