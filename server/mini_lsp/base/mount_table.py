"""Linux's table of mounts: where inotify sees every change, and whether the table has changed."""

import os
import re
import select
import weakref
from pathlib import Path

_TABLE = Path("/proc/self/mounts")
_LOCAL = (b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs", b"bcachefs", b"f2fs", b"tmpfs", b"rootfs", b"overlay")
"""Others can change with no event: from another machine, behind a FUSE server, or by a rollback of ZFS."""


class MountTable:
    def __init__(self) -> None:
        descriptor = os.open(_TABLE, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLPRI)
        rows = (line.split(b" ") for line in _TABLE.read_bytes().split(b"\n") if line)
        self._others = tuple(os.path.join(_unescape(row[1]), "") for row in rows if row[2] not in _LOCAL)

    def changed(self) -> bool:
        """Says so only once."""
        return bool(self._poll.poll(0))

    def is_local(self, folder: str) -> bool:
        """For a real path. A mount can cover another, so all that are above it count."""
        return not f"{folder}/".startswith(self._others)


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))
