"""What ignore rules kept from a walk: git's tracked files are searched all the same, and the rest can be named."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.search.globs import Glob
from mini_lsp.search.tracked import Tracked
from mini_lsp.search.tree import Folder, Tree, listing_error

SHOWN = 8


class Ignored:
    def __init__(self, tree: Tree, top: Path, glob: Glob | None) -> None:
        self._tree, self._top, self._glob = tree, top, glob
        self._left: list[tuple[Folder, tuple[str, ...]]] = []
        """Each folder with ignored names, and those of them that were searched."""

    def with_tracked(self, walk: Iterator[Folder]) -> Iterator[Folder]:
        """The tracked files come last, so that a search which fills its result at once never waits for git."""
        by_repository: dict[str, list[Folder]] = {}
        around = [""]
        for folder in walk:
            yield folder
            while not folder.path.startswith(around[-1]):
                around.pop()
            if folder.has_git:
                around.append(folder.path)
            if folder.ignored:
                by_repository.setdefault(around[-1], []).append(folder)
        for top, folders in by_repository.items():
            index = self._tree.indexes.of(git.repository(Path(top or self._top)))
            for folder in folders:
                yield from self._tracked_in(folder, index)

    def names(self, may_read: Callable[[str], bool], show: Callable[[str], str]) -> list[str]:
        """A few of those that were not searched, the shallowest first. Folders of one name count once."""
        left = sorted(self._not_searched(), key=lambda name: (name.rstrip("/").count("/"), not name.endswith("/")))
        namesakes = Counter(name.split("/")[-2] for name in left if name.endswith("/"))
        shown: dict[str, None] = {}
        for name in left:
            last = name.split("/")[-2] if name.endswith("/") else ""
            common = f"**/{last}/" if namesakes[last] > 1 else ""
            if common not in shown and may_read(name + "a" if last else name):
                if len(shown) == SHOWN:
                    return [*shown, "and more"]
                shown[common or show(name) + ("/" if last else "")] = None
        return list(shown)

    def _tracked_in(self, outermost: Folder, index: Tracked) -> Iterator[Folder]:
        waiting = [outermost]
        while waiting:
            folder = waiting.pop()
            found = index.among(folder.path, folder.ignored)
            self._left.append((folder, found))
            if found:
                files, folders = self._wanted(folder.prefix, found)
                yield folder._replace(files=files, whole=False, error=None)
                for name in reversed(folders):
                    listing = self._tree.folders.list(path := folder.path + name)
                    within = (*listing.files, *(f"{each}/" for each in listing.folders if each != ".git"))
                    waiting.append(inner := Folder(path, folder.prefix + name, (), False, None, within))
                    if listing.failed:
                        yield inner._replace(error=listing_error(path))

    def _not_searched(self) -> Iterator[str]:
        for folder, searched in self._left:
            others = tuple(sorted(set(folder.ignored).difference(searched))) if searched else folder.ignored
            files, folders = self._wanted(folder.prefix, others)
            if folder.is_emptied and folder.prefix and not searched and (files or folders):
                yield folder.prefix
            else:
                yield from (folder.prefix + name for name in (*folders, *files))

    def _wanted(self, prefix: str, names: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
        """The files and the folders among them that the glob asks for."""
        files = tuple(name for name in names if not name.endswith("/"))
        folders = [name for name in names if name.endswith("/")]
        if not self._glob:
            return files, folders
        reached = [name for name in folders if self._glob.reaches(prefix + name)]
        return self._glob.choose(prefix, files) if files else (), reached
