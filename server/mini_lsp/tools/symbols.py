from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.navigation import list_places, navigate
from mini_lsp.workspace.outline import outline


class Symbols(Arguments):
    path: str | None = None
    query: str = ""


async def declare(args: Symbols, scope: Scope) -> Action:
    workspace = scope.workspace
    paths = (workspace.resolve(args.path),) if args.path else ()

    async def run() -> Output:
        if paths and await workspace.read(paths[0]) is None:
            raise MiniError(f"There is no file {args.path}.")
        where = {"uri": workspace.editor.uri(real(paths[0]))} if paths else {"query": args.query}
        places = await navigate(workspace, {"kind": "symbols", **where})
        if paths:
            return Output(outline(places))
        return Output(await list_places(workspace, places, scope.policy))

    return Action(f"Symbols {args.path or args.query}", Effects(reads=paths), run)


TOOL = Tool("symbols", "A file's outline, or the project's symbols by query.", Symbols, declare, needs="navigate")
