"""Runs in the holder's namespaces, where it alone may mount. Each line on stdin is a request, and EOF ends it.

It is started by its path with no site packages, so it imports nothing of mini's.
"""

import ctypes
import os
import sys

# Relative to the layers' folder, since an option cannot hold every path. Without `volatile`, each unmount would wait
# for the whole disk to be flushed.
OPTIONS = b"lowerdir=open:root,upperdir=upper,workdir=work,userxattr,volatile"
DETACH = 2


def main() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        request, _, folder = line.strip().partition(" ")
        if request == "mount":
            os.chdir(bytes.fromhex(folder))
            _forget_last_mount()
            failed = libc.mount(b"overlay", b"merged", b"overlay", 0, OPTIONS)
            print(ctypes.get_errno() if failed else 0, flush=True)
        else:
            libc.umount2(b"merged", DETACH)
            _forget_last_mount()


def _forget_last_mount() -> None:
    """A volatile mount leaves a mark that forbids the next."""
    if os.path.exists("work/work/incompat/volatile/dirty"):
        os.unlink("work/work/incompat/volatile/dirty")
    if os.path.exists("work/work/incompat/volatile"):
        os.rmdir("work/work/incompat/volatile")


if __name__ == "__main__":
    main()
