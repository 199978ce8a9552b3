"""A project in two languages, edits that break it, and what a real checker must then have told the model."""

import contextlib
import os
import re
import subprocess
import sys

from tests.rig.api import Call, edit

PYTHON = {
    "notes.txt": "one\n",
    "pyrightconfig.json": '{"include": ["*.py"]}',
    "price.py": "def total(n: int) -> int:\n    return n\n\n\nold: str = 1\n",
    "shop.py": "from price import total\n\nprint(total(2))\nprint(was_wrong)\n",
    "six.py": "".join(f"def f{n}() -> int:\n    local = {n}\n    return local + {n}0\n" for n in range(1, 7)),
}
TYPESCRIPT = {
    "notes.txt": "one\n",
    "tsconfig.json": '{"compilerOptions": {"strict": true, "lib": ["es5"]}, "include": ["*.ts"]}',
    "price.ts": "export function total(n: number) {\n  return n;\n}\n\nexport const old: string = 1;\n",
    "shop.ts": 'import { total } from "./price";\n\ntotal(2);\nwas_wrong;\n',
    "six.ts": "".join(
        f"export function f{n}() {{\n  const local = {n};\n  return local + {n}0; }}\n" for n in range(1, 7)
    ),
}
FILES = {"py": PYTHON, "ts": TYPESCRIPT}
ERROR = re.compile(r"^\S+:\d+: error: .*", re.MULTILINE)
OLD = re.compile(r"price\.\w+:5:|shop\.\w+:4:")
UNDEFINED = {"py": '"{}" is not defined', "ts": "Cannot find name '{}'."}
ARGUMENT = {"py": 'Argument missing for parameter "n"', "ts": "Expected 2 arguments, but got 1."}


def seven_edits(kind):
    """Six break their own file. The last, just before the answer, breaks only a caller that is not open."""
    own = [edit(f"six.{kind}", f"+ {n}0", f"+ missing{n}") for n in range(1, 7)]
    parameter = {"py": "tax: int, n:", "ts": "tax: number, n:"}[kind]
    return [*own, edit(f"price.{kind}", "(n:", f"({parameter}")]


def seven_errors(kind):
    own = [f"six.{kind}:{3 * n}: error: {UNDEFINED[kind].format(f'missing{n}')}" for n in range(1, 7)]
    return sorted([*own, f"shop.{kind}:3: error: {ARGUMENT[kind]}"])


def errors_told(api, skip=0):
    """Every error in the last request, after the first `skip` exchanges.

    Less the project's two old ones where mini says that they may be older, as it does if a checker is very slow.
    """
    blocks = [block for message in api.requests[-1]["messages"][1 + 2 * skip :] for block in message["content"]]
    texts = [block.get("text") or block.get("content") or "" for block in blocks]
    found = []
    for text in texts:
        new, _, doubtful = text.partition("Errors that may be older")
        found += ERROR.findall(new) + [row for row in ERROR.findall(doubtful) if not OLD.match(row)]
    return sorted(found)


def warm_up(kind):
    return Call("diagnostics", {"path": f"price.{kind}"})


@contextlib.contextmanager
def load():
    """MINI_LOAD processes that only use the CPU."""
    spin = [sys.executable, "-c", "import time\nend = time.time() + 55\nwhile time.time() < end: pass"]
    processes = [subprocess.Popen(spin) for _ in range(int(os.environ.get("MINI_LOAD", 1)))]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
