from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.text.lines import line_ending, to_lf
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.changing import changing


class Write(Arguments):
    path: str
    content: str


async def declare(args: Write, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)
    name = scope.workspace.name(path)

    def transform(text: str | None) -> str:
        if not text:
            return args.content
        if text.strip() and (objection := scope.seen.objection(real(path), text)):
            raise MiniError(f"{name} was not replaced: {objection}. Look at it as it is now, or use edit.")
        return to_lf(args.content).replace("\n", line_ending(text))

    return changing(f"Write {name}", {path: transform}, scope, lambda changes: f"Wrote {name}.", whole=True)


TOOL = Tool("write", "Create a file, or replace one that you have read in full.", Write, declare, streams_input=True)
