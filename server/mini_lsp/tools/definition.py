from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.navigation import list_places, locate, navigate


class Symbol(Arguments):
    path: str
    line: int
    name: str


def find(kind: str, args: Symbol, scope: Scope) -> Action:
    workspace = scope.workspace
    path = workspace.resolve(args.path)

    async def run() -> Output:
        places = await navigate(workspace, {"kind": kind, **await locate(workspace, path, args.line, args.name)})
        return Output(await list_places(workspace, places, scope.policy))

    return Action(f"{kind.capitalize()} of {args.name}", Effects(reads=(path,)), run, path=path)


async def declare(args: Symbol, scope: Scope) -> Action:
    return find("definition", args, scope)


TOOL = Tool("definition", "Where the name on that line is defined.", Symbol, declare, needs="navigate")
