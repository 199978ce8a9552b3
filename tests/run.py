"""Installs the project and its test tools in .venv, and runs the tests. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
PYTHON = TOP / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
NONE_SELECTED = 5

if not PYTHON.exists():
    venv.create(TOP / ".venv", with_pip=True)
subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[dev]"], cwd=TOP, check=True)
if npm := shutil.which("npm"):
    for folder in ("client-vscode", "tests/editors/servers"):
        subprocess.run([npm, "ci", "--silent"], cwd=TOP / folder, check=True)
workers = str(min(os.cpu_count() or 1, 4))
pytest = [PYTHON, "-m", "pytest", *sys.argv[1:]]
# VS Code runs alone. Beside other tests its browser falls so far behind that keys and edits no longer race as they do.
passes = [["-m", "not browser", "-n", workers, "--dist", "loadgroup"], ["-m", "browser"]]
statuses = {subprocess.run([*pytest, *options], cwd=TOP).returncode for options in passes}
sys.exit(max(statuses - {NONE_SELECTED}, default=NONE_SELECTED))
