"""The file system that a sandboxed command sees, as bubblewrap's arguments.

The system is read-only. The places where people keep things (home folders, ROOT's neighbours, /tmp, /run) are empty,
since their secrets cannot all be found; the toolchains in them are put back. ROOT is writable, less a survey's finds.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from mini_lsp.base import git
from mini_lsp.base.git import Repository
from mini_lsp.base.paths import inside, names, real
from mini_lsp.base.storage import digest, make_private, write_private
from mini_lsp.execution.exposed import Exposed
from mini_lsp.policy.access import Access
from mini_lsp.policy.paths import linked, own_folders, secret_places
from mini_lsp.policy.survey import Survey

Kind = Literal["write", "overlay", "read", "empty", "scratch", "link", "copy", "system"]

_EMPTY = names("/home /root /run /var/run /var/tmp /mnt /media /srv")
_SYSTEM = names("usr bin sbin lib lib32 lib64 etc opt nix gnu snap proc sys dev tmp")
_NODE_CACHES = (".cache", ".vite", ".vite-temp")


class Mounts:
    """Each path has the kind of the nearest mount at or above it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._kinds: dict[str, Kind] = {"/": "read"}
        self._kinds |= dict.fromkeys(("/dev", "/proc", "/tmp", "/tmp/.cache"), "system")
        self._copies: dict[str, bytes] = {}

    def kind(self, path: Path | str) -> Kind:
        path = str(path)
        while path not in self._kinds:
            path = os.path.dirname(path)
        return self._kinds[path]

    def shows(self, path: Path | str) -> bool:
        return self.kind(path) in ("read", "write", "overlay", "copy")

    def put(self, path: Path | str, kind: Kind) -> None:
        path = str(path)
        if path.startswith("/tmp/") and self.kind(path) == "system":
            # A command could otherwise swap a folder on the way to this mount for a link, for the next one to follow.
            self._kinds["/".join(path.split("/")[:3])] = "empty"
        self._kinds[path] = kind

    def reveal(self, path: Path, spared: Path) -> None:
        """Show `path`, unless `spared` would come with it. A link stays one, so a hidden file has just one path."""
        target = real(path)
        if inside(spared, target) or inside("/tmp", target):
            return
        if not self.shows(target):
            self.put(target, "read")
        if target != path:
            self.link(path)

    def link(self, path: Path | str) -> None:
        if self.kind(path) in ("empty", "system"):
            self.put(path, "link")

    def replace(self, path: str, content: bytes) -> None:
        self.restrict(path, "empty")
        self.put(path, "copy")
        self._copies[path] = content

    def restrict(self, path: str, kind: Kind) -> None:
        """Narrow what `path` leads to, if it can be seen."""
        path = os.path.realpath(path)
        if self.shows(path) and self.kind(path) != kind and os.path.exists(path) and not inside(self._root, path):
            self._kinds[path] = kind
            # A mount point cannot be renamed, so no folder can carry the file to a name that is not guarded.
            while self.kind(path := os.path.dirname(path)) == "write" and path not in self._kinds:
                self._kinds[path] = "write"

    def arguments(
        self, temporary: Path, caches: Path, copies: Path, overlay: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Those that mount, and those that must come after the last mount. `overlay` has ROOT's, if it has any."""
        special = {"/dev": ["--dev"], "/proc": ["--proc"], "/tmp": ["--bind", str(temporary)]}
        special["/tmp/.cache"] = ["--bind", str(caches)]
        first: list[str] = []
        last: list[str] = []
        for path, kind in sorted(self._kinds.items()):
            if kind == "system":
                first += [*special[path], path]
            elif kind == "link":
                first += ["--symlink", os.path.realpath(path), path]
            elif kind == "copy":
                first += ["--ro-bind", stored(self._copies[path], copies), path]
            elif overlay and path == str(self._root):
                first += [*overlay, path]
                if kind == "read":
                    last += ["--remount-ro", path]
            elif kind in ("read", "write"):
                first += ["--ro-bind-try" if kind == "read" else "--bind-try", path, path]
            elif os.path.isdir(path):
                first += ["--tmpfs", path]
                if kind == "empty":
                    last += ["--remount-ro", path]
            else:
                first += ["--ro-bind", os.devnull, path]  # on a mount without devices, opening it fails
        return first, last


def stored(content: bytes, folder: Path) -> str:
    file = f"{folder}/{digest(content)}"
    if not os.path.exists(file):
        write_private(Path(file), content)
    return file


def system(root: Path) -> Mounts:
    """With nothing put back yet."""
    mounts = Mounts(root)
    neighbours = [Path(*root.parts[:2])] if len(root.parts) > 2 and root.parts[1] not in _SYSTEM else []
    for place in sorted({*_empty_places(), real(Path.home()), *neighbours}, key=str):
        if os.path.isdir(place) and len(place.parts) > 1 and mounts.shows(place) and not inside(place, root):
            mounts.put(place, "empty")
    return mounts


def plan(
    survey: Survey, repository: Repository | None, exposed: Exposed, kind: Kind, may_write_elsewhere: bool
) -> tuple[Mounts, list[str], set[Repository]]:
    """The mounts, with ROOT as `kind`; what the survey had hidden; the repositories in view."""
    access = survey.access
    root, home, writable, mounts = access.root, Path(exposed.home), exposed.writable, system(access.root)

    # git would take the rest of the repository for deleted, if it could see only ROOT.
    top, stores = (repository.top, [repository.folder, repository.common]) if repository else (root, [])
    granted = [
        place for place in _granted(access) if not (mounts.shows(place) or inside(place, top) or inside(home, place))
    ]
    for path in sorted(exposed.places):
        if not mounts.shows(path):
            mounts.put(path, "read")
    for place in sorted({top, *stores, *granted}, key=str):
        mounts.reveal(place, home)
    for place in writable:
        mounts.put(place, "write" if may_write_elsewhere else "read")
    mounts.put(root, kind)
    for path in sorted(exposed.links):
        mounts.link(path)

    found = [survey.tree(tree) for tree in (top, *granted, *writable) if os.path.isdir(tree)]
    if kind == "overlay":  # the rest of ROOT is judged afterwards
        nested = (os.path.join(folder, ".git") for each in found for folder in each.repositories)
        for path in sorted({*nested, *map(str, stores)}):
            mounts.restrict(path, "read")
    if kind == "write" or (writable and may_write_elsewhere):
        guarded = {path for each in found for path in (*each.protected, *each.read_only)}
        for path in sorted(
            {*guarded, *linked(str(root)), *map(str, (*access.guarded, *stores))} - {*map(str, writable)}
        ):
            if mounts.kind(os.path.realpath(path)) == "write":
                mounts.restrict(path, "read")
        for path in (path for path in guarded if os.path.basename(path) == "node_modules" and kind == "write"):
            for folder in _node_caches(path):
                mounts.restrict(folder, "scratch")

    hidden = sorted(path for each in found for path in each.hidden)
    parents = [survey.folder(str(parent)) for parent in top.parents if mounts.shows(parent)]
    above = [path for each in parents for path in each.hidden]
    for folder in own_folders():
        if mounts.kind(folder) == "write":
            make_private(Path(folder))  # else a command could create it, with rules of its own
    for path in sorted({*hidden, *above, *_unreadable(access, mounts, exposed), *_host_sockets()}):
        mounts.restrict(path, "empty")
    for path, content in exposed.copies.items():
        if is_ruled_out(access, path):
            continue
        if access.allows_secret(Path(path)):
            mounts.reveal(Path(path), home)
        else:
            mounts.replace(path, content)
    repositories = git.at(folder for each in (*found, *parents) for folder in each.repositories)
    for store in {each.common for each in repositories if not inside(each.common, top)}:  # it may have submodules
        repositories |= git.at(survey.tree(store).repositories)
    if repository:
        repositories.add(repository)
    return mounts, hidden, {each for each in repositories if any(map(mounts.shows, git.object_folders(each.common)))}


@cache
def _empty_places() -> tuple[Path, ...]:
    return tuple(map(real, _EMPTY))


def _granted(access: Access) -> Iterator[Path]:
    """What the model may read outside ROOT, a command may too."""
    yield from access.skills
    yield from (real(rule.base) for rule in access.allow.paths if rule.tool == "read" and rule.matches(str(rule.base)))


def is_ruled_out(access: Access, path: str) -> bool:
    return any(access.restriction(among, "read", Path(path)) for among in (access.deny, access.ask))


def _unreadable(access: Access, mounts: Mounts, exposed: Exposed) -> Iterator[str]:
    yield from (path for path in exposed.secrets if not access.allows_secret(Path(path)))
    yield from (path for path in (*exposed.places, *exposed.copies) if is_ruled_out(access, path))
    for place in (*secret_places(), *own_folders()):
        if os.path.exists(place) and mounts.shows(place) and _is_closed(access, place):
            yield place
    for rule in (*access.deny.paths, *access.ask.paths):
        if rule.tool == "read" and not inside(rule.base, access.root):
            yield str(rule.base)


@lru_cache(maxsize=256)
def _is_closed(access: Access, place: str) -> bool:
    return access.read(Path(place)).kind != "allow"


def _node_caches(modules: str) -> list[str]:
    """Test runners write here. Vite fails without its folders, and cannot create them on a read-only mount."""
    caches = [os.path.join(modules, name) for name in _NODE_CACHES]
    if os.path.isdir(os.path.join(modules, "vite")) and not os.path.islink(modules) and os.access(modules, os.W_OK):
        for folder in caches:
            if not os.path.lexists(folder):
                os.makedirs(folder, exist_ok=True)
    return [folder for folder in caches if os.path.isdir(folder) and not os.path.islink(folder)]


def _host_sockets() -> list[str]:
    """A read-only mount does not stop a connection."""
    try:
        return re.findall(r" (/.*)", os.fsdecode(Path("/proc/net/unix").read_bytes()))
    except OSError:
        return []
