"""Where the project's files mention some names, by text alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from mini_lsp.search import globs
from mini_lsp.search.pattern import Pattern
from mini_lsp.search.search import Hit, Search, Stopped
from mini_lsp.text.definitions import module_name
from mini_lsp.workspace.files import Workspace

MOST_HITS = 10_000
MOST_NAMES = 50
FAMILIES = ("ts,tsx,mts,cts,js,jsx,mjs,cjs,vue,svelte", "py,pyi", "c,h,cc,cpp,cxx,hh,hpp", "java,kt")
"""Extensions of files that use each other."""


async def mentions(
    workspace: Workspace, names: Collection[str], may_read: Callable[[Path], bool], glob: str | None = None
) -> tuple[list[Hit], bool]:
    """The lines that have one of them as a word, and whether every file was searched to its end."""
    in_editor = workspace.decoded_by_editor() | await workspace.unsaved()
    search = Search(workspace.tree, workspace.root, globs.parse(glob) if glob else None, in_editor, may_read)

    def find() -> tuple[list[Hit], bool]:
        hits: list[Hit] = []
        with suppress(Stopped), closing(search.hits(Pattern(_any_of(names)))) as found:
            hits += islice(found, MOST_HITS)
            return hits, len(hits) < MOST_HITS and not search.skipped
        return hits, False

    return await search.run(find)


async def likely_callers(
    workspace: Workspace, path: Path, names: Collection[str], may_read: Callable[[Path], bool]
) -> list[Path]:
    """The files of its language that mention these names of `path`. First come those that mention most, and its own."""
    extension = path.suffix.removeprefix(".")
    if not names or not extension.isalnum():
        return []
    family = next((f"{{{each}}}" for each in FAMILIES if extension in each.split(",")), extension)
    wanted, module = sorted(names)[:MOST_NAMES], module_name(path)
    if len(names) > MOST_NAMES:
        wanted.append(module)
    hits, _ = await mentions(workspace, wanted, may_read, f"*.{family}")
    words: defaultdict[Path, set[str]] = defaultdict(set)
    pattern = re.compile(_any_of([*wanted, module]))
    for hit in hits:
        words[workspace.root / hit.name].update(pattern.findall(hit.line))
    words.pop(path, None)
    return sorted(words, key=lambda file: (-len(words[file]), file.parent != path.parent, file))


def _any_of(names: Collection[str]) -> str:
    return "|".join(re.sub(r"^(?=\w)|(?<=\w)$", r"\\b", re.escape(name)) for name in names)
