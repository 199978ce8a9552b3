"""A step that runs a sandboxed command, with every default on: python -m tests.bench.commands"""

from statistics import median

from tests.bench.server import run, warm
from tests.rig.api import bash

PROJECTS = {
    "20 files": lambda: {f"d{n // 5}/f{n}.py": "" for n in range(20)},
    "100,000 files in 10,000 folders": lambda: {f"d{n // 1000}/e{n // 10}/f{n}.py": "" for n in range(100_000)},
    "1,600 `node_modules` folders": lambda: {f"p{n}/node_modules/a/index.js": "" for n in range(1600)},
}
LINES = ("echo hello", "sleep 0", "date +%N > out.txt")
CACHES = "find . -mindepth 1 -type d -not -path '*/node_modules*' | head -1000 | sed 's|$|/__pycache__|' | xargs mkdir"


def measure(editor, api):
    return [median(run(editor, api, *(bash(f"{line} # {n}") for n in range(40)))) for line in LINES]


def main():
    for name, files in PROJECTS.items():
        with warm(files() | {".gitignore": "out.txt\n"}, {}) as (editor, api):
            first = run(editor, api, bash("echo first"))[0]
            figures = measure(editor, api)
            run(editor, api, bash(CACHES))
            print(
                f"| {name} |", " | ".join(f"{each:.1f}" for each in (first, *figures, *measure(editor, api)[:2])), "|"
            )


if __name__ == "__main__":
    main()
