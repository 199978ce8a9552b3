"""The folders that make up an overlay. Each server of a project has a set to itself, which a later one takes over."""

import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path
lazy import fcntl

from mini_lsp.base.storage import make_private, project_folder

CLOCK_REALTIME_COARSE = 5


class Layers:
    def __init__(self, root: Path) -> None:
        """Blocks. Raises OSError."""
        self.root = root
        self.folder, self._lock = _claim(project_folder(root) / "layers")
        self.open = self.folder / "open"
        """The files that are open in the editor. They lie over ROOT."""
        self.upper = self.folder / "upper"
        """What the last command wrote, and the caches that earlier ones did."""
        self.merged = self.folder / "merged"
        """Where the holder mounts them."""
        self.own_work = self.folder / "own-work"
        """The kernel's work folder where bubblewrap mounts them."""
        remove(self.open)
        for name in ("open", "upper", "work", "own-work", "merged"):
            make_private(self.folder / name)
        with suppress(FileExistsError):
            (self.folder / "root").symlink_to(root)

    def close(self) -> None:
        with suppress(OSError):
            remove(self.open)
        os.close(self._lock)


def file_time() -> int:
    """Now, in nanoseconds. No file that is written later gets an earlier time, as it could by the precise clock."""
    return time.clock_gettime_ns(CLOCK_REALTIME_COARSE)


def remove(path: Path | str) -> None:
    """Whatever is there, even if a command has locked its folders."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        os.chmod(path, stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path)


def try_lock(folder: Path) -> int | None:
    """A descriptor that locks the folder until it is closed, or None if another process has the lock."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


def _claim(parent: Path) -> tuple[Path, int]:
    """The first folder that no running server has, and the descriptor that locks it."""
    number = 1
    while True:
        make_private(folder := parent / str(number))
        if (lock := try_lock(folder)) is not None:
            return folder, lock
        number += 1
