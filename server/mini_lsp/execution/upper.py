"""The layer that takes a command's writes: what it says has changed, and what stays in it for the next. Blocks.

A deleted path shows there as a character device. A folder that was deleted and made again is marked opaque.
"""

import filecmp
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from mini_lsp.changes.proposals import Written
from mini_lsp.changes.versions import lstat
from mini_lsp.execution.caches import BYTECODE, Use, is_tool_state, use_of
from mini_lsp.execution.layers import Layers, file_time, remove

OPAQUE = "user.overlay.opaque"
LONG_AGO = 10**9
"""In 2001, since a zip file cannot hold a time before 1980."""


@dataclass
class Contents:
    written: list[Written] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """What the command put in the layer that the model may expect the user to have."""


@dataclass(frozen=True)
class _Item:
    """A path in the layer."""

    name: str
    mine: os.stat_result
    theirs: os.stat_result | None
    """What ROOT has there."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mine.st_mode)

    @property
    def is_deleted(self) -> bool:
        return stat.S_ISCHR(self.mine.st_mode)

    @property
    def is_outdated(self) -> bool:
        """Whether the user's own tools have written there since."""
        return self.theirs.st_ctime_ns > self.mine.st_ctime_ns if self.theirs else self.is_deleted

    @property
    def is_folder_in_root(self) -> bool:
        return self.theirs is not None and stat.S_ISDIR(self.theirs.st_mode)


class Upper:
    def __init__(self, layers: Layers) -> None:
        self._root, self._open, self._upper = str(layers.root), str(layers.open), str(layers.upper)
        self._started = 0
        self._kept: dict[str, int | None] = {}
        """The folders that lead to caches, each with its mode. None for one that must be looked into every time."""
        self._quiet: set[str] = set()
        """Those of them that the present walk can pass over. A test run leaves one for each folder of Python."""
        self._tidied = 0

    def read(self, started: int) -> Contents:
        """`started` is when the command did, by `file_time`."""
        self._started = started
        self._find_quiet((self._upper,), started)
        found = Contents()
        self._read_folder(self._top(), found, hides=False, in_packages=False)
        return found

    def tidy(self, *, keeps_scratch: bool, after_command: bool) -> None:
        """Leaves only caches, and what the user has not changed since among packages."""
        since, self._tidied = self._tidied if keeps_scratch else 0, file_time()
        self._find_quiet((self._root, self._upper) if after_command else (self._root,), since)
        self._kept = {name: self._kept[name] for name in self._quiet}
        self._tidy_folder(self._top(), "project", keeps_scratch)

    def backdate(self, since: int) -> None:
        """Makes what was written since then older than any source."""
        for folder, _, files in os.walk(self._upper):
            for path in (f"{folder}/{name}" for name in files):
                with suppress(OSError):
                    if os.lstat(path).st_mtime_ns >= since:
                        os.utime(path, (LONG_AGO, LONG_AGO), follow_symlinks=False)

    def backdate_for(self, dropped: Sequence[Written]) -> None:
        """These did not land, and the caches may have been built from them."""
        times = []
        for each in dropped:
            if each.before and each.after and not each.is_folder:
                with suppress(OSError):
                    if not filecmp.cmp(f"{self._root}/{each.name}", f"{self._upper}/{each.name}", shallow=False):
                        times.append(each.after.st_mtime_ns)
        if times:
            self.backdate(max(min(times), self._started))

    def clear(self) -> None:
        self._kept = {}
        for item in self._items(self._top()):
            remove(f"{self._upper}/{item.name}")

    def _find_quiet(self, layers: tuple[str, ...], since: int) -> None:
        """A folder's time of change moves with every name that comes or goes in it, and nothing can set it back."""
        self._quiet = set(self._kept)
        for name, mode in self._kept.items():
            for layer in layers:
                status = lstat(f"{layer}/{name}")
                if status is None or status.st_mode != mode or status.st_ctime_ns >= since:
                    folder = name
                    while folder in self._quiet:
                        self._quiet.remove(folder)
                        folder = os.path.dirname(folder)

    def _top(self) -> _Item:
        return _Item(".", os.lstat(self._upper), os.lstat(self._root))

    def _items(self, folder: _Item) -> list[_Item]:
        path = os.path.normpath(f"{self._upper}/{folder.name}")  # `./` would need the right to enter it
        if folder.mine.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(path, folder.mine.st_mode | stat.S_IRWXU)
        items = []
        for each in os.listdir(path):
            name = _joined(folder.name, each)
            theirs = lstat(f"{self._root}/{name}") if folder.is_folder_in_root else None
            items.append(_Item(name, os.lstat(f"{path}/{each}"), theirs))
        return items

    def _use(self, item: _Item) -> Use:
        if item.is_folder_in_root and (item.is_folder or item.is_deleted):
            return use_of(f"{self._root}/{item.name}")
        return use_of(f"{self._upper}/{item.name}") if item.is_folder and not item.theirs else "project"

    def _is_opaque(self, folder: _Item) -> bool:
        try:
            return os.getxattr(f"{self._upper}/{folder.name}", OPAQUE) == b"y"
        except OSError:
            return False

    def _read_folder(self, folder: _Item, found: Contents, *, hides: bool, in_packages: bool) -> None:
        items = self._items(folder)
        hides = hides or self._is_opaque(folder)
        count = len(found.written)
        if hides:
            for name in self._names_below(folder.name, folder.is_folder_in_root) - {item.name for item in items}:
                found.written += self._deleted(name, folder.is_folder_in_root)
        for item in items:
            if item.name in self._quiet:
                continue
            use = self._use(item)
            if use == "bytecode" or (use == "cache" and not in_packages):
                is_unremarkable = use == "bytecode" or os.path.basename(item.name).startswith(".")
                if (item.is_deleted or not is_unremarkable) and item.mine.st_ctime_ns >= self._started:
                    found.kept.append(f"{item.name}/")
            elif use == "packages" and item.is_folder and not in_packages:
                self._read_packages(item, found, hides=hides)
            elif item.is_folder:
                self._read_folder(item, found, hides=hides, in_packages=in_packages)
            elif item.is_deleted:
                found.written += self._deleted(item.name, folder.is_folder_in_root)
            elif stat.S_ISREG(item.mine.st_mode) or stat.S_ISLNK(item.mine.st_mode):
                if item.is_folder_in_root:
                    found.written += [each for each in self._deleted(item.name, True) if each.name != item.name]
                found.written.append(Written(item.name, item.theirs, item.mine))
        if folder.theirs and folder.is_folder_in_root:
            if folder.mine.st_mode != folder.theirs.st_mode:
                found.written.append(Written(folder.name, folder.theirs, folder.mine))
        elif folder.theirs or not items or len(found.written) > count:  # else it only leads to caches
            found.written.append(Written(folder.name, folder.theirs, folder.mine))

    def _read_packages(self, folder: _Item, found: Contents, *, hides: bool) -> None:
        """New files among installed packages are scratch. An installation goes to the user whole, or not at all."""
        inner = Contents()
        self._read_folder(folder, inner, hides=hides, in_packages=True)
        files = [each for each in inner.written if not each.is_folder and not is_tool_state(each.name)]
        if any(each.before or not folder.theirs for each in files):
            found.written += [replace(each, packages=folder.name) for each in inner.written]
        else:
            found.kept += [each.name for each in files if each.after and each.after.st_ctime_ns >= self._started]

    def _names_below(self, folder: str, is_in_root: bool) -> set[str]:
        names = set()
        for layer in (self._root, self._open) if is_in_root else (self._open,):
            with suppress(OSError):
                names |= {_joined(folder, each) for each in os.listdir(f"{layer}/{folder}")}
        return names

    def _deleted(self, name: str, is_in_root: bool) -> Iterator[Written]:
        """It, and all that the command saw in it. `is_in_root` says that its folder is a real one there."""
        theirs = lstat(f"{self._root}/{name}") if is_in_root else None
        is_folder = theirs is not None and stat.S_ISDIR(theirs.st_mode)
        if is_folder and os.path.basename(name) == BYTECODE:
            return
        if is_folder or theirs is None:
            for inner in self._names_below(name, is_folder):
                yield from self._deleted(inner, is_folder)
        yield Written(name, theirs, None)

    def _tidy_folder(self, folder: _Item, use: Use, keeps_scratch: bool) -> bool:
        staying = []
        for item in self._items(folder):
            if item.name in self._quiet or self._stays(item, folder, use, keeps_scratch):
                staying.append(item)
            else:
                remove(f"{self._upper}/{item.name}")
        if not staying and folder.name != ".":
            return False
        mode = None
        if folder.theirs:
            path, mode = os.path.normpath(f"{self._upper}/{folder.name}"), folder.theirs.st_mode
            if self._is_opaque(folder):
                os.removexattr(path, OPAQUE)
            if folder.mine.st_mode | stat.S_IRWXU != mode:
                os.chmod(path, mode)
        if folder.name != ".":
            # The user can rewrite a file that one of these hides, and leave its folder's time as it was.
            hides = any(item.theirs and item.name not in self._kept and not _is_bytecode(item) for item in staying)
            has_scratch = use == "packages" and not all(item.is_folder for item in staying)
            self._kept[folder.name] = None if hides or has_scratch else mode
        return True

    def _stays(self, item: _Item, folder: _Item, around: Use, keeps_scratch: bool) -> bool:
        """`around` is the use of the folder that it is in."""
        use = self._use(item)
        use = use if use == "bytecode" or around == "project" else around
        if use in ("bytecode", "cache"):
            if folder.theirs is None:
                return False
            if not (item.is_folder and item.is_folder_in_root) or self._is_opaque(item):
                return not item.is_outdated
            return use == "bytecode" or self._tidy_folder(item, use, keeps_scratch)
        if not item.is_folder:
            if around == "packages" and is_tool_state(item.name):
                return not item.is_outdated
            return around == "packages" and keeps_scratch and item.theirs is None and not item.is_deleted
        if not item.is_folder_in_root and (item.theirs or use != "packages"):
            return False
        is_new = around == "project" and not item.is_folder_in_root  # its files would pass for an installation again
        return self._tidy_folder(item, use, keeps_scratch and not is_new)


def _is_bytecode(item: _Item) -> bool:
    return os.path.basename(item.name) == BYTECODE


def _joined(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"
