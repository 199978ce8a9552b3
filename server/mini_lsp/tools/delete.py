from contextlib import suppress

from mini_lsp.errors import MiniError
from mini_lsp.safety.effects import Effects
from mini_lsp.safety.paths import real
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.diff import unified


class Delete(Arguments):
    path: str


async def declare(args: Delete, scope: Scope) -> Action:
    workspace = scope.workspace
    path = workspace.resolve(args.path)
    name, text = workspace.name(path), None
    if real(path).is_relative_to(workspace.root):
        with suppress(MiniError):  # `run` reports it, once the gate has had its say
            await workspace.snapshots.recorded()
            text = await workspace.read(path)
    own = text is not None and workspace.journal is not None and workspace.journal.made(real(path), text)

    async def preview() -> str:
        workspace.removable(path)
        return unified(name, await workspace.read(path), None)

    async def run() -> Output:
        await workspace.delete(path, text)
        scope.sights.moved(real(path), None)
        return Output(f"Deleted {name}.", diff=unified(name, text, None))

    return Action(f"Delete {name}", Effects(writes=(path,), deletes=() if own else (path,)), run, preview)


TOOL = Tool("delete", "Delete a text file.", Delete, declare)
