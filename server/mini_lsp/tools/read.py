import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

from pydantic import model_validator

from mini_lsp.base import images
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import compute
from mini_lsp.base.paths import inside, real
from mini_lsp.base.pdf import document_block
from mini_lsp.policy.effects import Effects
from mini_lsp.text.display import shorten
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.disk import read_bytes
from mini_lsp.workspace.excerpts import MOST_LINES, excerpt


class Read(Arguments):
    path: str
    offset: int = 0
    limit: int = MOST_LINES

    @model_validator(mode="before")
    @classmethod
    def from_a_range(cls, given: Json) -> Json:
        """`view_range` is of Anthropic's own tool, where -1 is the end, and `pages` of Claude Code's."""
        for name in ("view_range", "pages"):
            found = re.fullmatch(r"\[?(\d+)(?:(?:, ?|-)(\d+|-1))?\]?", str(given.get(name)))
            is_list = name == "pages" and "," in str(given.get(name))
            if not found or is_list or given.get("offset") or given.get("limit"):
                continue
            first, last = max(int(found[1]), 1), int(found[2] or found[1])
            if last == -1 or last >= first:
                given = {key: value for key, value in given.items() if key != name}
                given |= {"offset": first, "limit": MOST_LINES if last == -1 else last - first + 1}
        return given


async def declare(args: Read, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)
    name = scope.workspace.name(path)
    access = scope.policy.access
    is_temporary = not inside(path, scope.workspace.root) and await scope.sandbox.own_copy(path) is not None
    is_free = is_temporary and not any(access.restriction(among, "read", path) for among in (access.deny, access.ask))

    async def run() -> Output:
        copy = await scope.sandbox.own_copy(path)
        if is_free and copy is None:
            raise MiniError(f"There is no file {name} any more.")
        target = copy or real(path)
        if os.path.isdir(target):
            return Output(await asyncio.to_thread(_listing, path, scope))
        first, limit = max(args.offset, 1), max(args.limit, 1)
        if path.suffix.lower() == ".pdf" and os.path.exists(target):
            block, remark = await asyncio.to_thread(lambda: document_block(read_bytes(target)[0], first, limit))
            return Output(f"{name}\n[{remark}]", images=(block,))
        if path.suffix.lower() in images.SUFFIXES and os.path.exists(target):
            return Output(name, images=(await asyncio.to_thread(lambda: images.image_block(read_bytes(target)[0])),))
        fingerprint = scope.workspace.fingerprint(target)
        file = await scope.workspace.view(target)
        if (text := file.text) is None:
            raise MiniError(f"There is no file {name}. Paths are relative to the project; glob finds files by name.")
        shown, seen = await compute(len(text), excerpt, target, text, first, limit)
        seen = replace(seen, fingerprint=fingerprint)
        return Output(shown, seen=() if copy else (seen,), guesses={target: file.guess} if file.guess else {})

    return Action(f"Read {name}", Effects(reads=() if is_free else (path,)), run, path=path)


def _listing(path: Path, scope: Scope) -> str:
    listing = scope.workspace.folders.list(str(path))
    names = [*(f"{folder}/" for folder in listing.folders), *listing.files, *listing.links]
    return "A folder:\n" + shorten("\n".join(names), 8000)


TOOL = Tool(
    "read",
    "Read a file with its unsaved changes, an image or a PDF. offset: first line or page, from 1. "
    "Every tenth line starts with its number and →.",
    Read,
    declare,
)
