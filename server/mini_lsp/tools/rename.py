import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.search import consent
from mini_lsp.search.search import one_line
from mini_lsp.text.diff import Change
from mini_lsp.text.hints import excerpt
from mini_lsp.text.lines import Encoding, index, same, split_lines
from mini_lsp.tools import Action, Output, Scope, Tool
from mini_lsp.tools.changing import changing
from mini_lsp.tools.definition import Symbol
from mini_lsp.workspace.buffer import TextEdit, edited
from mini_lsp.workspace.editor import path_of
from mini_lsp.workspace.mentions import mentions
from mini_lsp.workspace.navigation import locate, navigate

SHOWN = 30
PACKAGES = {"node_modules", "site-packages"}


class Rename(Symbol):
    new_name: str


async def declare(args: Rename, scope: Scope) -> Action:
    """Which files it writes is known only once the language server has answered."""
    workspace = scope.workspace
    start = workspace.resolve(args.path)
    if not scope.policy.may_read(start):
        raise MiniError(f"{args.path} is not readable without the user's consent.")
    place = await locate(workspace, start, args.line, args.name)
    place = await _definition(scope, place, args.name) or place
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

    action = changing(f"Rename {args.name} to {args.new_name}", transforms, scope, report)

    async def run() -> Output:
        output = await action.run()
        return replace(output, text="\n".join([output.text, *await _left(scope, args.name)]))

    return replace(action, run=run)


async def _definition(scope: Scope, use: Json, name: str) -> Json | None:
    """Where another of the project's files defines it. From a use, TypeScript only gives the import an alias."""
    workspace = scope.workspace
    with suppress(MiniError):
        places = await navigate(workspace, {"kind": "definition", **use})
        path = path_of(places[0]["uri"]) if places and isinstance(places, list) else None
        if path is None or (path := real(path)) == real(path_of(use["uri"]) or path):
            return None
        if path.is_relative_to(workspace.root) and scope.policy.may_read(path) and not PACKAGES & set(path.parts):
            start = places[0]["range"]["start"]
            line = "".join(split_lines(await workspace.read(path) or "")[start["line"] :][:1])
            if re.match(
                rf"{re.escape(name)}(?!\w)", line[index(line, start["character"], workspace.editor.encoding) :]
            ):
                return {"uri": workspace.editor.uri(path), "position": start}
    return None


async def _left(scope: Scope, name: str) -> list[str]:
    """A language server renames only code, and only in its own project."""
    workspace, policy = scope.workspace, scope.policy
    hits, is_whole = await mentions(workspace, [name], policy.may_read)
    rows = [f"{one_line(hit.name)}:{hit.number}: {excerpt(hit.line, hit.column).strip()}" for hit in hits[:SHOWN]]
    if len(hits) > SHOWN:
        rows.append(f"[{len(hits) - SHOWN} more]")
    if rows:
        rows.insert(0, f"{name} still stands in:")
    if not is_whole:
        rows.append(f"[Not every file was searched for {name}. Use grep.]")
    return rows + consent.left_out(policy, workspace.root)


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
