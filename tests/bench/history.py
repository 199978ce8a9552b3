"""What the check of git history costs: `python -m tests.bench.history REPOSITORY`. It works on a clone."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mini_lsp.base import git
from mini_lsp.base.folders import Folders
from mini_lsp.policy.access import Access
from mini_lsp.policy.history.stores import Stores


def main(source, folder):
    os.environ["XDG_STATE_HOME"] = str(folder / "state")
    root = folder / "clone"
    subprocess.run(["git", "clone", "-q", source, root], check=True)
    access = Access(root)

    def check(stores):
        started = time.perf_counter()
        stores.check(git.repository(root), access, []).result()
        return (time.perf_counter() - started) * 1000

    def change(*commands):
        for command in commands:
            subprocess.run(
                ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *command], cwd=root, check=True
            )
        time.sleep(0.1)

    stores = Stores(Folders(), "git")
    print(f"first look       {check(stores):9,.1f} ms")
    print(f"  processor time {sum(os.times()[:4]):9,.1f} s")
    print(f"  memory         {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:9,.0f} MB")
    print(f"nothing new      {median(check(stores) for _ in range(50)):9,.1f} ms")
    (root / "new.txt").write_text("new")
    change(["add", "new.txt"], ["commit", "-qm", "New"])
    print(f"after a commit   {check(stores):9,.1f} ms")
    change(["repack", "-adq"])
    print(f"after a repack   {check(stores):9,.1f} ms")
    print(f"after a restart  {check(Stores(Folders(), 'git')):9,.1f} ms")
    print("closed by:", getattr(stores.check(git.repository(root), access, []).result(), "files", "nothing"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary).resolve())
