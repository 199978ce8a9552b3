from mini_lsp.tools import Action, Arguments, MiniError, Scope, Tool
from mini_lsp.tools.changing import changing


class SortLines(Arguments):
    path: str


async def declare(args: SortLines, scope: Scope) -> Action:
    def transform(text: str | None) -> str:
        if text is None:
            raise MiniError(f"There is no file {args.path}.")
        ending = "\r\n" if "\r\n" in text else "\n"
        return "".join(line + ending for line in sorted(text.splitlines()))

    path = scope.workspace.resolve(args.path)
    return changing(f"Sort {args.path}", {path: transform}, scope, lambda changes: f"Sorted {args.path}.")


TOOL = Tool("sort_lines", "Sort the lines of a file.", SortLines, declare)
