import asyncio
import os
from dataclasses import replace
from pathlib import Path

from mini_lsp.base import images
from mini_lsp.base.errors import MiniError
from mini_lsp.base.offload import compute
from mini_lsp.base.paths import real
from mini_lsp.policy.effects import Effects
from mini_lsp.text.display import shorten
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.disk import read_bytes
from mini_lsp.workspace.seen import excerpt


class Read(Arguments):
    path: str
    offset: int = 1
    limit: int = 2000


async def declare(args: Read, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)
    name = scope.workspace.name(path)

    async def run() -> Output:
        if os.path.isdir(path):
            return Output(await asyncio.to_thread(_listing, path, scope))
        if path.suffix.lower() in images.SUFFIXES:
            return Output(name, images=(await asyncio.to_thread(lambda: images.image_block(read_bytes(path)[0])),))
        target = real(path)
        fingerprint = scope.workspace.fingerprint(target)
        file = await scope.workspace.view(target)
        if (text := file.text) is None:
            raise MiniError(f"There is no file {name}. Paths are relative to the project; glob finds files by name.")
        shown, seen = await compute(len(text), excerpt, target, text, max(args.offset, 1), max(args.limit, 1))
        seen = replace(seen, fingerprint=fingerprint)
        return Output(shown, seen=(seen,), guesses={target: file.guess} if file.guess else {})

    return Action(f"Read {name}", Effects(reads=(path,)), run, path=path)


def _listing(path: Path, scope: Scope) -> str:
    listing = scope.workspace.folders.list(str(path))
    names = [*(f"{folder}/" for folder in listing.folders), *listing.files, *listing.links]
    return "A folder:\n" + shorten("\n".join(names), 8000)


TOOL = Tool(
    "read", "Read a file, with its unsaved changes, or an image. offset is the first line, from 1.", Read, declare
)
