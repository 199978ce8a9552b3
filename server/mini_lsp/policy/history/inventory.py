"""The names of all files that a git store holds.

It goes by the objects and not by the refs, since a program can read what no ref leads to: a dropped stash, an amended
commit. Each object is examined once.
"""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.folders import Folders, Listing, Stamp, stamp
from mini_lsp.base.storage import DIRS, digest, write_private
from mini_lsp.policy.history.plumbing import FAILURES, Plumbing, algorithm, plumbing

BATCH = 5000
"""Commits for one git process, which bounds its time and its output."""
WORTH_SAVING = 1000
"""Objects. Fewer are examined again faster than a user notices."""
LARGEST_SECRET = 2**24
_SHORT = 16
_CHANGE = re.compile(rb":\d+ (\d+) \w+ (\w+) [A-Z]\0([^\0]+)\0")
_COMMIT = re.compile(rb"(\w+) commit (\d+)\n(?:tree (\w+)\n(?:parent (\w+))?)?")
_STAGED = re.compile(rb"(\d+) (\w+) \d\t([^\0]+)\0")
_Entry = tuple[bytes, bytes, bytes]
"""A mode, an id and a name."""


@dataclass(frozen=True)
class Contents:
    names: frozenset[str] = frozenset()
    """Relative to the work tree. Empty files, links and submodules give nothing away, and are left out."""
    nameless: frozenset[str] = frozenset()
    """Blobs that are in no tree, as `git add` and `git reset` leave behind."""
    sources: frozenset[str] = frozenset()
    """The pack indexes and loose objects that have been examined."""
    seen: str = ""
    """The start of each examined object's id, run together, to know it again in a new pack."""
    damaged: bool = False
    """Some objects could not be examined."""
    outdated: bool = False
    """It may name too much, as after `git gc` has removed objects. Only starting again would tell."""


class Inventory:
    """All of it blocks, and is for one thread at a time."""

    def __init__(self, store: Path, program: str, folders: Folders) -> None:
        self._store, self._program, self._folders = store, program, folders
        self._algorithm = algorithm(store)
        self._cache = DIRS.user_state_path / "git" / f"{digest(os.fsencode(store))}-1.json"
        self._listings: dict[str, Listing] = {}
        self._indexes: dict[Path, Stamp] = {}
        self._hashed: dict[Stamp, set[str]] = {}
        self._contents = self._load()

    def current(self) -> Contents:
        listings, failed = dict(self._object_listings()), False
        try:
            if listings != self._listings:
                self._read_objects(frozenset(_sources(listings)))
                self._listings = listings
        except FAILURES:
            failed = True
        for index in git.indexes(self._store):
            try:
                if (now := stamp(index.stat())) != self._indexes.get(index):
                    self._read_index(index)
                    self._indexes[index] = now
            except FAILURES:
                failed = True
        return replace(self._contents, damaged=True) if failed else self._contents

    def start_again(self) -> None:
        self._contents, self._listings, self._indexes = Contents(), {}, {}
        with suppress(OSError):
            self._cache.unlink()

    def recognise(self, path: str, name: str) -> None:
        """Give `name` to the nameless blob that has the text of this file, if there is one."""
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and 0 < status.st_size <= LARGEST_SECRET:
                if stamp(status) not in self._hashed:
                    data = Path(path).read_bytes()
                    self._hashed[stamp(status)] = {
                        self._id("blob", text) for text in (data, data.replace(b"\r\n", b"\n"))
                    }
                if not self._hashed[stamp(status)].isdisjoint(self._contents.nameless):
                    self._add({name})

    def _object_listings(self) -> Iterator[tuple[str, Listing]]:
        for objects in git.object_folders(self._store):
            top = self._folders.list(str(objects))
            for name in (*top.folders, *top.links):
                folder = f"{objects}/{name}"
                yield folder, self._folders.list(folder)

    def _read_objects(self, sources: frozenset[str]) -> None:
        old = self._contents
        if sources == old.sources:
            return
        is_repacked = not old.sources <= sources
        unread, lost = sources if is_repacked else sources - old.sources, False
        with plumbing(self._program, self._store) as tool:
            ids = [each for source in sorted(unread) for each in _ids(tool, source)]
            if is_repacked or len(ids) > len(unread):
                seen = {old.seen[at : at + _SHORT] for at in range(0, len(old.seen), _SHORT)}
                lost = is_repacked and bool(seen.difference(each[:_SHORT] for each in ids))
                ids = [each for each in ids if each[:_SHORT] not in seen]
            found = self._examine(tool, ids)
        self._contents = Contents(
            old.names | found.names,
            old.nameless | found.nameless,
            sources,
            old.seen + found.seen,
            old.damaged or found.damaged,
            old.outdated or old.damaged or lost,
        )
        if len(ids) >= WORTH_SAVING or (is_repacked and self._cache.exists()):
            self._save()

    def _examine(self, tool: Plumbing, ids: list[str]) -> Contents:
        kinds = _ask(tool, "objecttype", ids)
        commits = [each for each, kind in zip(ids, kinds, strict=True) if kind == "commit"]
        unnamed = {each: kind for each, kind in zip(ids, kinds, strict=True) if kind in ("tree", "blob")}
        empty, names, damaged = self._id("tree", b""), set(), False

        def compare(pairs: list[tuple[str, str]]) -> Iterator[_Entry]:
            nonlocal damaged
            for at in range(0, len(pairs), BATCH):
                try:
                    changes = _changes(tool, pairs[at : at + BATCH])
                except FAILURES:
                    changes, damaged = [], True
                for _, each, _ in changes:
                    unnamed.pop(each.decode(), None)
                yield from changes

        # A commit has the files of its first parent and those that differ. A shallow or partial clone may lack either.
        trees, parents = _read_commits(tool, commits)
        earlier = list(set(parents.values()) - trees.keys() - {""})
        trees |= zip(earlier, _ask(tool, "objectname", [f"{commit}^{{tree}}" for commit in earlier]), strict=True)
        unsure = list(set(trees.values()) - unnamed.keys() - {""})
        absent = {"", *(tree for tree, kind in zip(unsure, _ask(tool, "objecttype", unsure), strict=True) if not kind)}
        trees = {commit: tree for commit, tree in trees.items() if tree not in absent}
        pairs = [(trees.get(parent, empty), trees[commit]) for commit, parent in parents.items() if commit in trees]
        names |= self._files(compare(pairs))
        for tree in trees.values():
            unnamed.pop(tree, None)
        # Of the trees that no commit has, the first pass strikes out those that lie within another.
        list(compare([(empty, each) for each, kind in unnamed.items() if kind == "tree"]))
        names |= self._files(compare([(empty, each) for each, kind in unnamed.items() if kind == "tree"]))

        nameless = frozenset(each for each, kind in unnamed.items() if kind == "blob")
        seen = "".join(each[:_SHORT] for each, kind in zip(ids, kinds, strict=True) if kind)
        return Contents(frozenset(names), nameless, seen=seen, damaged=damaged)

    def _read_index(self, index: Path) -> None:
        with plumbing(self._program, self._store) as tool:
            entries = _STAGED.findall(tool.on_index(index, index.parent).run("ls-files", "--stage", "-z"))
        self._add(self._files(entries))
        if nameless := self._contents.nameless:
            self._contents = replace(self._contents, nameless=nameless - {each.decode() for _, each, _ in entries})

    def _files(self, entries: Iterable[_Entry]) -> set[str]:
        empty = self._id("blob", b"").encode()
        return set(map(os.fsdecode, {name for mode, each, name in entries if mode[:3] == b"100" and each != empty}))

    def _add(self, names: set[str]) -> None:
        if not names <= self._contents.names:
            self._contents = replace(self._contents, names=self._contents.names | names)

    def _id(self, kind: str, data: bytes) -> str:
        return hashlib.new(self._algorithm, f"{kind} {len(data)}\0".encode() + data).hexdigest()

    def _load(self) -> Contents:
        try:
            names, nameless, sources, *rest = json.loads(self._cache.read_bytes())
        except OSError, ValueError:  # a torn cache is as good as none
            return Contents()
        return Contents(frozenset(names), frozenset(nameless), frozenset(sources), *rest)

    def _save(self) -> None:
        with suppress(OSError):
            new = self._cache.with_suffix(f".{os.getpid()}")
            write_private(new, json.dumps(list(vars(self._contents).values()), default=list).encode())
            new.replace(self._cache)


def _sources(listings: dict[str, Listing]) -> Iterator[str]:
    """A pack by the path of its index, a loose object by its id."""
    for folder, listing in listings.items():
        start = os.path.basename(folder)
        for name in (*listing.files, *listing.links):
            if start == "pack" and name.endswith(".idx") and not name.startswith("."):
                yield f"{folder}/{name}"
            elif re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", start + name):
                yield start + name


def _ids(tool: Plumbing, source: str) -> list[str]:
    """In the pack's own order, in which git reads them several times faster."""
    if not source.endswith(".idx"):
        return [source]
    lines = tool.run("show-index", given=Path(source).read_bytes()).decode().splitlines()
    return [line.split()[1] for line in sorted(lines, key=lambda line: int(line.partition(" ")[0]))]


def _read_commits(tool: Plumbing, commits: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The tree of each, and its first parent, if it has one."""
    trees, parents = {}, {}
    for start in range(0, len(commits), BATCH):
        data = tool.run("cat-file", "--buffer", "--batch", given="\n".join(commits[start : start + BATCH]).encode())
        at = 0
        while found := _COMMIT.match(data, at):
            commit, size, tree, parent = (part.decode() for part in found.groups(b""))
            trees[commit], parents[commit] = tree, parent
            at = found.end(2) + int(size) + 2
    return trees, parents


def _ask(tool: Plumbing, field: str, objects: Sequence[str]) -> list[str]:
    """A field of each object; empty for one that is missing."""
    if not objects:
        return []
    answers = tool.run("cat-file", "--buffer", f"--batch-check=%({field})", given="\n".join(objects).encode())
    return ["" if " " in line else line for line in answers.decode().splitlines()]


def _changes(tool: Plumbing, pairs: Sequence[tuple[str, str]]) -> list[_Entry]:
    """Each file and folder that is new or different in the second tree of a pair."""
    given = "".join(f"{old} {new}\n" for old, new in pairs).encode()
    return _CHANGE.findall(tool.run("diff-tree", "--stdin", "-r", "-t", "-z", "--diff-filter=d", given=given))
