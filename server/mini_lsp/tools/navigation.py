"""definition, references, symbols and rename: the editor's language servers, by path, line and name."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import Encoding, index, same, split_lines, width
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.tools.changing import changing
from mini_lsp.workspace.buffer import edited
from mini_lsp.workspace.editor import path_of

SHOWN = 200


class Symbol(Arguments):
    path: str
    line: int
    name: str


class Rename(Symbol):
    new_name: str


class Symbols(Arguments):
    path: str | None = None
    query: str = ""


async def _locate(args: Symbol, scope: Scope) -> Json:
    """The name on that line, else on the nearest that has it: `read` shows no line numbers."""
    editor, path = scope.workspace.editor, real(scope.workspace.resolve(args.path))
    word = re.compile(rf"(?<!\w){re.escape(args.name)}(?!\w)")
    lines = split_lines(await scope.workspace.read(path) or "")
    for number in sorted(range(len(lines)), key=lambda number: abs(number + 1 - args.line)):
        if match := word.search(lines[number]):
            column = width(lines[number][: match.start()], editor.encoding)
            return {"uri": editor.uri(path), "position": {"line": number, "character": column}}
    raise MiniError(f"{args.name!r} is not in {args.path}.")


async def _ask(scope: Scope, params: Json) -> Json:
    if (answer := await scope.workspace.editor.request("navigate", params)) is None:
        raise MiniError("No language server in the editor answers that for this file. Use grep.")
    return answer if isinstance(answer, dict) else {"places": answer}


async def _list(scope: Scope, params: Json) -> Output:
    places = (await _ask(scope, params)).get("places", [])
    texts: dict[Path, list[str]] = {}
    rows = []
    for place in places[:SHOWN]:
        if (path := path_of(place["uri"])) is None:
            continue
        line, readable = place["range"]["start"]["line"], scope.policy.may_read(path)
        if readable and path not in texts and "name" not in place:
            with suppress(MiniError):
                texts[path] = split_lines(await scope.workspace.read(path) or "")
        label = (
            f"{place.get('kind')} {place['name']}" if "name" in place else "".join(texts.get(path, [])[line : line + 1])
        )
        rows.append(
            f"{scope.workspace.name(real(path))}:{line + 1}: {label.strip()[:200] if readable else ''}".rstrip(": ")
        )
    return Output("\n".join(rows + [f"[{len(places) - SHOWN} more]"] * (len(places) > SHOWN)) or "None found.")


async def _find(kind: str, args: Symbol, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)

    async def run() -> Output:
        return await _list(scope, {"kind": kind, **await _locate(args, scope)})

    return Action(f"{kind.capitalize()} of {args.name}", Effects(reads=(path,)), run, path=path)


async def _symbols(args: Symbols, scope: Scope) -> Action:
    paths = (scope.workspace.resolve(args.path),) if args.path else ()
    params = {"uri": scope.workspace.editor.uri(real(paths[0]))} if paths else {"query": args.query}
    return Action(
        f"Symbols {args.path or args.query}", Effects(reads=paths), partial(_list, scope, {"kind": "symbols", **params})
    )


async def _rename(args: Rename, scope: Scope) -> Action:
    """Which files it writes is known only once the language server has answered."""
    workspace = scope.workspace
    if not scope.policy.may_read(workspace.resolve(args.path)):
        raise MiniError(f"{args.path} is not readable without the user's consent.")
    answer = await _ask(scope, {"kind": "rename", "newName": args.new_name, **await _locate(args, scope)})
    files = {
        path: edits for uri, edits in dict(answer.get("changes") or {}).items() if edits and (path := path_of(uri))
    }
    if not files:
        raise MiniError(f"The language server found nothing to rename for {args.name!r}.")
    transforms = {
        path: partial(_renamed, await workspace.read(path) or "", edits, args.name, workspace.editor.encoding)
        for path, edits in files.items()
    }

    def report(changes: list[Change]) -> str:
        return f"Renamed {args.name} to {args.new_name} in: {', '.join(workspace.name(c.path) for c in changes)}"

    return changing(f"Rename {args.name} to {args.new_name}", transforms, scope, report)


def _renamed(basis: str, edits: list[Json], name: str, encoding: Encoding, text: str | None) -> str:
    """The edits are positions, so they hold only for the text that they were made for."""
    lines = split_lines(basis)

    def touches_name(edit: Json) -> bool:
        start, end = edit["range"]["start"], edit["range"]["end"]
        span = lines[start["line"] : end["line"] + 1]
        return bool(span) and name in "".join(span)[max(0, index(span[0], start["character"], encoding) - len(name)) :]

    if not same(text or "", basis) or not any(map(touches_name, edits)):
        raise MiniError("A file has changed since the language server looked at it. Try again.")
    return edited(text or "", edits, encoding)


LOOKING: list[Tool[Symbol] | Tool[Symbols]] = [
    Tool("definition", "Where the name on that line is defined.", Symbol, partial(_find, "definition")),
    Tool("references", "Where the name on that line is used.", Symbol, partial(_find, "references")),
    Tool("symbols", "The symbols in a file, or in the project by query.", Symbols, _symbols),
]
RENAME = Tool("rename", "Rename the symbol on that line everywhere, in one step.", Rename, _rename)
