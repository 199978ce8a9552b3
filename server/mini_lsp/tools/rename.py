from functools import partial

from mini_lsp.base.errors import MiniError
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import Encoding, index, same, split_lines
from mini_lsp.tools import Action, Scope, Tool
from mini_lsp.tools.changing import changing
from mini_lsp.tools.definition import Symbol
from mini_lsp.workspace.buffer import TextEdit, edited
from mini_lsp.workspace.editor import path_of
from mini_lsp.workspace.navigation import locate, navigate


class Rename(Symbol):
    new_name: str


async def declare(args: Rename, scope: Scope) -> Action:
    """Which files it writes is known only once the language server has answered."""
    workspace = scope.workspace
    start = workspace.resolve(args.path)
    if not scope.policy.may_read(start):
        raise MiniError(f"{args.path} is not readable without the user's consent.")
    place = await locate(workspace, start, args.line, args.name)
    answer = await navigate(workspace, {"kind": "rename", "newName": args.new_name, **place})
    transforms = {}
    for uri, edits in dict(dict(answer).get("changes") or {}).items():  # Lua sends an empty table as a list
        if edits and (path := path_of(uri)):
            basis = await workspace.read(path) or ""
            text_edits = [TextEdit.from_json(edit) for edit in edits]
            transforms[path] = partial(_renamed, basis, text_edits, args.name, workspace.editor.encoding)
    if not transforms:
        raise MiniError(f"The language server found nothing to rename for {args.name!r}.")

    def report(changes: list[Change]) -> str:
        return f"Renamed {args.name} to {args.new_name} in: {', '.join(workspace.name(c.path) for c in changes)}"

    return changing(f"Rename {args.name} to {args.new_name}", transforms, scope, report)


def _renamed(basis: str, edits: list[TextEdit], name: str, encoding: Encoding, text: str | None) -> str:
    """The edits are positions, so they hold only for `basis`, the text that they were made for."""
    lines = split_lines(basis)

    def touches_name(edit: TextEdit) -> bool:
        start, end = edit.range.start, edit.range.end
        span = lines[start.line : end.line + 1]
        if not span:
            return False
        earliest = max(0, index(span[0], start.character, encoding) - len(name))
        return name in "".join(span)[earliest:]

    if not same(text or "", basis) or not any(map(touches_name, edits)):
        raise MiniError("A file has changed since the language server looked at it. Try again.")
    return edited(text or "", edits, encoding)


TOOL = Tool(
    "rename",
    "Rename the symbol on that line everywhere, in one step.",
    Rename,
    declare,
    needs="navigate",
    declares_in_turn=True,
)
