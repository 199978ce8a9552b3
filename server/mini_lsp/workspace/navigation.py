"""Questions for the editor's other language servers, about a name on a line."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.policy.policy import Policy
from mini_lsp.text.lines import split_lines, width
from mini_lsp.workspace.editor import path_of
from mini_lsp.workspace.files import Workspace

SHOWN = 200
LABEL_LIMIT = 200


async def locate(workspace: Workspace, path: Path, line: int, name: str) -> Json:
    """The name on that line, else on the nearest that has it."""
    editor = workspace.editor
    path = real(path)
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    lines = split_lines(await workspace.read(path) or "")
    for number in sorted(range(len(lines)), key=lambda number: abs(number + 1 - line)):
        if match := word.search(lines[number]):
            column = width(lines[number][: match.start()], editor.encoding)
            return {"uri": editor.uri(path), "position": {"line": number, "character": column}}
    raise MiniError(f"{name!r} is not in {workspace.name(path)}.")


async def navigate(workspace: Workspace, params: Json) -> Any:
    answer = await workspace.editor.request("navigate", params)
    if answer is None:
        raise MiniError("No language server in the editor answers that for this file. Use grep.")
    return answer


async def list_places(workspace: Workspace, places: list[Json], policy: Policy) -> str:
    """A row for each: a symbol with its kind and name, and any other place with its line of text."""
    texts: dict[Path, list[str]] = {}

    async def label(path: Path, place: Json, line: int) -> str:
        if not policy.may_read(path):
            return ""
        if "name" in place:
            return f"{place.get('kind')} {place['name']}"
        if path not in texts:
            texts[path] = []
            with suppress(MiniError):
                texts[path] = split_lines(await workspace.read(path) or "")
        return "".join(texts[path][line : line + 1])

    # Even a bare place would confirm a guess at what a denied file holds.
    places = [each for each in places if (path := path_of(each["uri"])) and not policy.denies_read(real(path))]
    rows = []
    for place in places[:SHOWN]:
        if path := path_of(place["uri"]):
            line = place["range"]["start"]["line"]
            where = f"{workspace.name(real(path))}:{line + 1}"
            text = (await label(path, place, line)).strip()
            rows.append(f"{where}: {text[:LABEL_LIMIT]}" if text else where)
    if len(places) > SHOWN:
        rows.append(f"[{len(places) - SHOWN} more]")
    return "\n".join(rows) or "None found."
