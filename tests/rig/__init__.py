"""What the tests share: a fake API, an editor, and a place to run the real server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.api import KEY

SERVER = shutil.which("mini-lsp", path=Path(sys.executable).parent)
REPOSITORY = {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/info/packs": ""}
"""The files that make a folder the top of a repository."""
NO_OVERLAY = {"commands.overlay": False}
"""Settings under which a sandboxed command asks first, and writes the disk."""


def environment(home, api):
    """Nothing of the developer's own but PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": api.url}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def needs(*programs):
    """Skips a test, by name, where a program is missing. CI has them all, so there the test runs and fails."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)} on PATH")


def alive(pid):
    """A zombie is not."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
