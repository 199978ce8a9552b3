from contextlib import suppress

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.text.diff import unified
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool


class Delete(Arguments):
    path: str


async def declare(args: Delete, scope: Scope) -> Action:
    workspace = scope.workspace
    path = workspace.resolve(args.path)
    name, version = workspace.name(path), None
    if real(path).is_relative_to(workspace.root):
        with suppress(MiniError):  # `run` reports it, once the gate has had its say
            version = await scope.changes.look(real(path))
    own = version is not None and await scope.changes.is_own(real(path), version)
    text = version.text if version else None

    async def preview() -> str:
        scope.changes.removable(path)
        return unified(name, text, None)

    async def run() -> Output:
        await scope.changes.delete(path, version)
        scope.seen.moved(real(path), None)
        return Output(f"Deleted {name}.", diff=unified(name, text, None))

    return Action(f"Delete {name}", Effects(writes=(path,), deletes=() if own else (path,)), run, preview)


TOOL = Tool("delete", "Delete a file.", Delete, declare, declares_in_turn=True)
