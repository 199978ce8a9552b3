"""The file system that a sandboxed command sees, as bubblewrap's arguments.

The system is read-only. Places where people keep things (home folders, ROOT's neighbours, /tmp, /run) are empty, since
their secrets cannot all be found; the toolchains in them are put back. ROOT is writable, less what the survey found.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from mini_lsp.safety import git
from mini_lsp.safety.paths import inside, linked, names, own_folders, real, secret_places
from mini_lsp.safety.survey import Survey
from mini_lsp.storage import make_private

Kind = Literal["write", "read", "empty", "scratch", "system"]

_EMPTY = names("/home /root /run /var/run /var/tmp /mnt /media /srv")
_SYSTEM = names("usr bin sbin lib lib32 lib64 etc opt nix gnu snap var proc sys dev tmp")
_TOOLCHAINS = names(
    """
    .gitconfig .config/git .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv .local/share/mise
    .local/share/pnpm .local/share/fnm .local/share/virtualenvs .virtualenvs .cache/pypoetry/virtualenvs .pyenv .conda
    .nvm .volta .bun .deno .cache/node .cache/ms-playwright .cargo .rustup go/pkg .asdf .rbenv .gem .sdkman .m2
    .nuget/packages .dotnet .ghcup .opam .config/mise .tool-versions
    """
)


class Mounts:
    def __init__(self, temporary: Path) -> None:
        self._temporary = temporary
        self._kinds: dict[str, Kind] = {"/": "read", "/dev": "system", "/proc": "system", "/tmp": "system"}
        self.copies: dict[str, Path] = {}
        """Files that the command sees in place of others."""

    def kind(self, path: str) -> Kind:
        while path not in self._kinds:
            path = os.path.dirname(path)
        return self._kinds[path]

    def shows(self, path: str) -> bool:
        return self.kind(path) in ("read", "write")

    def put(self, path: Path | str, kind: Kind) -> None:
        path = str(path)
        if path.startswith("/tmp/") and self.kind(path) == "system":
            # A command could otherwise swap a folder on the way to this mount for a link, for the next one to follow.
            self._kinds["/".join(path.split("/")[:3])] = "empty"
        self._kinds[path] = kind

    def restrict(self, path: str, kind: Kind) -> bool:
        """Narrow what `path` leads to, if it can be seen."""
        path = os.path.realpath(path)
        if not os.path.exists(path) or not self.shows(path) or self.kind(path) == kind:
            return False
        self._kinds[path] = kind
        # A mount point cannot be renamed, so no folder can carry the file to a name that is not guarded.
        while (path := os.path.dirname(path)) not in self._kinds and self.kind(path) == "write":
            self._kinds[path] = "write"
        return True

    def arguments(self) -> list[str]:
        system = {"/dev": ["--dev"], "/proc": ["--proc"], "/tmp": ["--bind", str(self._temporary)]}
        first: list[str] = []
        last: list[str] = []
        for path, kind in sorted(self._kinds.items()):
            if kind == "system":
                first += [*system[path], path]
            elif kind in ("read", "write"):
                first += ["--ro-bind-try" if kind == "read" else "--bind-try", path, path]
            elif kind == "empty" and not os.path.isdir(path):
                first += ["--ro-bind", os.devnull, path]
            else:
                first += ["--tmpfs", path]
                last += ["--remount-ro", path] if kind == "empty" else []
        return [*first, *(arg for path, copy in self.copies.items() for arg in ("--ro-bind", str(copy), path)), *last]


def plan(survey: Survey, temporary: Path, writable: Sequence[Path], *, only_reads: bool) -> tuple[Mounts, list[str]]:
    """The mounts, and the files of the project that they hide."""
    access, home, mounts = survey.access, real(Path.home()), Mounts(temporary)
    root, repository = access.root, git.repository(access.root)
    neighbours = [] if len(root.parts) < 3 or root.parts[1] in _SYSTEM else [Path(*root.parts[:2])]
    for place in sorted({*map(real, _EMPTY), home, *neighbours}):
        if (
            os.path.isdir(place)
            and len(place.parts) > 1
            and mounts.shows(str(place))
            and (place == home or not inside(place, root) or not inside(home, place))
        ):
            mounts.put(place, "empty")

    top = repository.top if repository and not inside(home, repository.top) else root
    trees = [top, *access.skills, *(real(rule.base) for rule in access.allow.paths if rule.tool == "read")]
    trees = [tree for tree in trees if tree == top or not inside(tree, top)]
    stores = (
        [repository.folder, repository.common]
        if repository and inside(top, repository.top) and top == repository.top
        else []
    )
    for place in sorted({*_toolchains(home, root), *stores, *trees}):
        if not mounts.shows(str(place)) and os.path.exists(place) and not inside("/tmp", place):
            mounts.put(place, "read")
    for place in (root, *writable):
        mounts.put(place, "read" if only_reads else "write")

    found = [survey.tree(tree) for tree in (*trees, *writable) if os.path.isdir(tree)]
    for folder in own_folders():
        if mounts.kind(folder) == "write":
            make_private(Path(folder))  # else a command could create it, and write its own rules there
    above = [path for parent in top.parents for path in survey.folder(str(parent)).hidden]
    ruled = [
        str(rule.base)
        for rule in (*access.deny.paths, *access.ask.paths)
        if rule.tool == "read" and not inside(rule.base, root)
    ]
    places = [place for place in (*secret_places(), *own_folders()) if mounts.shows(place) and os.path.exists(place)]
    for path in (
        *(place for place in places if access.read(Path(place)).kind != "allow"),
        *ruled,
        *above,
        *_host_sockets(),
    ):
        mounts.restrict(path, "empty")
    hidden = [path for each in found for path in each.hidden]
    for path in sorted(hidden):
        if not inside(root, real(path)):
            mounts.restrict(path, "empty")
    guarded = [path for each in found for path in (*each.protected, *each.read_only)]
    for path in sorted((*guarded, *map(str, access.guarded), *map(str, stores), *linked(str(root)))):
        if not inside(root, real(path)):
            mounts.restrict(path, "read")
        if os.path.basename(path) == "node_modules":
            for cache in (".cache", ".vite", ".vite-temp"):
                mounts.restrict(os.path.join(path, cache), "scratch")
    return mounts, sorted(path for path in hidden if inside(path, top))


def _toolchains(home: Path, root: Path) -> Iterator[Path]:
    yield from (home / name for name in _TOOLCHAINS)
    yield from map(Path, (sys.prefix, sys.base_prefix))
    programs = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry) and not inside(entry, root)]
    for folder in programs:
        is_installation = (
            folder.name == "bin" and os.path.isdir(folder.parent / "lib") and folder.parent != home / ".local"
        )
        place = (
            folder.parent
            if is_installation and not inside(home, folder.parent) and not inside(root, folder.parent)
            else folder
        )
        if not inside(home, place):
            yield place
    for environment in (".venv", "venv"):
        prefix = real(root / environment / "bin/python").parent.parent
        if not inside(home, prefix) and any(prefix.glob("lib/python3*/os.py")):
            yield prefix


def _host_sockets() -> list[str]:
    """A read-only mount does not stop a connection."""
    try:
        return sorted(set(re.findall(r" (/.*)", os.fsdecode(Path("/proc/net/unix").read_bytes()))))
    except OSError:
        return []
