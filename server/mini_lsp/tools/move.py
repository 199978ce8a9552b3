from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool


class MoveFile(Arguments):
    path: str
    to: str


async def declare(args: MoveFile, scope: Scope) -> Action:
    workspace = scope.workspace
    path, to = workspace.resolve(args.path), workspace.resolve(args.to)
    names = f"{workspace.name(path)} to {workspace.name(to)}"

    async def run() -> Output:
        await scope.changes.move(path, to)
        scope.seen.moved(real(path), real(to))
        return Output(f"Moved {names}.")

    return Action(f"Move {names}", Effects(reads=(path,), writes=(path, to)), run, path=to)


TOOL = Tool("move", "Move or rename a file.", MoveFile, declare)
