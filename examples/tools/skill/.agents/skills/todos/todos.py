"""Prints how many TODO comments each Python file under a folder has."""

import sys
from pathlib import Path

files = [path for path in Path(sys.argv[1]).rglob("*.py") if not path.samefile(__file__)]
for count, path in sorted(((path.read_bytes().count(b"# TODO"), path) for path in files), reverse=True):
    if count:
        print(count, path)
