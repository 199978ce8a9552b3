"""An index for the sandbox, in which hidden files count as unchanged.

git cannot open a hidden file, so `git diff` would fail, and `git status` would take it for changed or deleted.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.folders import stamp
from mini_lsp.base.git import Repository
from mini_lsp.base.storage import digest
from mini_lsp.policy.history.plumbing import FAILURES, plumbing


def index(program: str, repository: Repository, hidden: Sequence[str], cache: Path) -> Path | None:
    """None if the repository tracks none of the `hidden` paths."""
    original = repository.folder / "index"
    if not hidden or not original.is_file():
        return None
    versions = cache / digest(os.fsencode(original))
    folder = versions / digest(repr((stamp(original.stat()), hidden)).encode())
    made = folder / "index"
    if not folder.is_dir():
        for old in sorted(versions.glob("*"), key=os.path.getmtime)[:-2]:  # the latest may be about to be mounted
            shutil.rmtree(old, ignore_errors=True)
        folder.mkdir(parents=True)
        names = [os.path.relpath(path, repository.top) for path in hidden]
        with suppress(*FAILURES), plumbing(program, repository.common) as tool:
            if tracked := tool.on_index(original, repository.folder).run("ls-files", "-z", "--", *names):
                shutil.copyfile(original, made)
                marking = ("update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin")
                tool.on_index(made, repository.folder).run(*marking, given=tracked)
                shutil.copystat(original, made)  # git takes a file that is older than the index for unchanged
    return made if made.exists() else None
