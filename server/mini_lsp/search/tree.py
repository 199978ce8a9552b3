"""The files of a project: those that git would not ignore. Blocking, and safe to use from several threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mini_lsp.base import git
from mini_lsp.base.folders import Folders, Listing
from mini_lsp.base.paths import folders_between, inside
from mini_lsp.search.globs import Glob
from mini_lsp.search.ignore import Rules, ignores_all, kept, rules_in
from mini_lsp.search.tracked import Indexes


class Folder(NamedTuple):
    """One step of a walk."""

    path: str
    """Real and absolute, with a final slash."""
    prefix: str
    """The same, relative to where the walk began."""
    files: tuple[str, ...]
    whole: bool
    """These are all the files that it has on disk."""
    error: str | None
    """Why it could not be listed."""
    ignored: tuple[str, ...] = ()
    """What the rules left out. A folder's name ends in a slash."""
    is_emptied: bool = False
    """A rule leaves out all of it, as in a virtual environment."""
    has_git: bool = False


class _Kept(NamedTuple):
    """What these rules left of this listing."""

    listing: Listing
    rules: Rules
    files: tuple[str, ...]
    folders: tuple[str, ...]
    ignored: tuple[str, ...]
    is_emptied: bool
    has_git: bool


class Tree:
    def __init__(self, root: Path, folders: Folders) -> None:
        self._root, self.folders = Path(os.path.realpath(root)), folders
        self.indexes = Indexes(self._root)
        self._kept: dict[str, _Kept] = {}

    def files(self, limit: int | None = None) -> list[str]:
        """Relative to ROOT, without links. It stops once it has more than `limit`."""
        names: list[str] = []
        for folder in self.walk(self._root):
            names += [folder.prefix + name for name in folder.files]
            if limit is not None and len(names) > limit:
                return names[: limit + 1]
        return names

    def walk(self, top: Path, glob: Glob | None = None, unsaved: Iterable[Path] = ()) -> Iterator[Folder]:
        """A folder, then the folders in it, by name. `top` is a real path; `unsaved` files need not be on disk.

        No rule holds within an ignored folder that is asked for, as `top` or by its name in `glob`.
        """
        added = _additions(top, unsaved)
        named = glob.named - {".git"} if glob else frozenset()
        start = _slashed(top)
        stack = [(start, self._inherited(top), top != self._root)]
        while stack:
            path, rules, asked = stack.pop()
            listing = on_disk = self.folders.list(path)
            if path in added:
                listing = _joined(listing, *added[path])
            if rules is not None:
                rules = rules_in(path, listing, rules)
                if asked and ignores_all(rules, path):
                    rules = None
            _, _, files, folders, left_out, is_emptied, has_git = self._keep(path, listing, rules or ())
            prefix = path[len(start) :]
            if named:
                files = _with(files, named.intersection(listing.files))
                left_out = tuple(name for name in left_out if name.removesuffix("/") not in named)
            if glob:
                files = glob.choose(prefix, files)
            error = None if on_disk.files or on_disk.folders else listing_error(path)
            whole = listing is on_disk and len(files) == len(listing.files)
            yield Folder(path, prefix, files, whole, error, left_out, is_emptied, has_git)
            ignored = named.intersection(listing.folders).difference(folders) if named else named
            for name in reversed(_with(folders, ignored)):
                if not glob or glob.reaches(f"{prefix}{name}/"):
                    stack.append((f"{path}{name}/", None if name in ignored else rules, name in named))

    def ignoring(self) -> Callable[[str, bool], str]:
        """For many names in ROOT that need not exist, each with whether it is a folder.

        The function gives the outermost name on the path that is ignored, or nothing.
        """

        @cache
        def within(folder: str) -> tuple[str, Rules]:
            if folder and (outermost := ignored(folder, True)):
                return outermost, ()
            rules = within(os.path.dirname(folder))[1] if folder else self._inherited(self._root) or ()
            path = _slashed(self._root / folder)
            return "", rules_in(path, self.folders.list(path), rules)

        def ignored(name: str, is_folder: bool) -> str:
            folder, _, last = name.rpartition("/")
            outermost, rules = within(folder)
            if outermost or name == "." or kept(rules, _slashed(self._root / folder), (last,), folders=is_folder):
                return outermost
            return name

        return ignored

    def _keep(self, path: str, listing: Listing, rules: Rules) -> _Kept:
        known = self._kept.get(path)
        if known is None or known.listing is not listing or known.rules != rules:
            files = kept(rules, path, listing.files, folders=False)
            folders = kept(rules, path, listing.folders, folders=True)
            ignored = (*_without(listing.files, files), *(f"{name}/" for name in _without(listing.folders, folders)))
            is_bare = bool(ignored) and not folders and all(name.startswith(".") for name in files)
            is_emptied = is_bare and ignores_all(rules, path)
            has_git = ".git" in listing.folders or ".git" in listing.files
            known = self._kept[path] = _Kept(listing, rules, files, folders, ignored, is_emptied, has_git)
        return known

    def _inherited(self, top: Path) -> Rules | None:
        """The rules that `top` gets from the folders above it; None where they ignore it."""
        if repository := git.repository(top):
            highest = repository.top
        else:
            highest = self._root if inside(top, self._root) else top
        rules: Rules | None = ()
        for above, below in pairwise(folders_between(highest, top)):
            if rules is not None:
                path = _slashed(above)
                rules = rules_in(path, self.folders.list(path), rules)
                if not kept(rules, path, (below.name,), folders=True):
                    rules = None
            if below == self._root and (rules is None or ignores_all(rules, _slashed(below))):
                rules = ()  # a project inside an ignored folder is no part of that repository
        return rules


def listing_error(folder: Path | str) -> str | None:
    """None where it can be listed, or where there is no such folder."""
    try:
        os.scandir(folder).close()
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:
        return error.strerror or "unreadable"
    return None


def _slashed(path: Path) -> str:
    return path.as_posix().removesuffix("/") + "/"


def _with(names: tuple[str, ...], more: set[str] | frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted(more.union(names))) if more else names


def _without(names: tuple[str, ...], some: tuple[str, ...]) -> list[str]:
    return sorted(set(names).difference(some, [".git"])) if len(some) < len(names) else []


def _joined(listing: Listing, files: set[str], folders: set[str]) -> Listing:
    return Listing(_with(listing.files, files), _with(listing.folders, folders.difference(listing.links)))


def _additions(top: Path, paths: Iterable[Path]) -> dict[str, tuple[set[str], set[str]]]:
    """By folder, the files and the folders that it needs to have for all `paths` to be there."""
    added: dict[str, tuple[set[str], set[str]]] = {}
    for path in paths:
        if path.is_relative_to(top):
            folder = _slashed(top)
            for step in folders_between(top, path)[1:]:
                files, folders = added.setdefault(folder, (set(), set()))
                if step == path:
                    files.add(step.name)
                else:
                    folders.add(step.name)
                folder = _slashed(step)
    return added
