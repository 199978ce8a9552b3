"""grep and glob through the real server, beside ripgrep itself: python -m tests.bench.search [FILES]

A call's time runs from the end of the model's reply to the next request, so it includes the gate and the request.
"""

import asyncio
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles

from lsprotocol import types

from tests.rig import REPOSITORY, environment, put
from tests.rig.api import Call, FakeApi, Reply, grep
from tests.rig.editor import CONVERTER, Editor

IGNORED = "*.py[cod] *.log *.so *.egg-info/ __pycache__/ /build dist/ node_modules/ .venv .coverage.* docs/_build/"
GLOB = Call("glob", {"pattern": "**/*_777.py"})
CASES = [
    ("grep, rare word", grep("needle_7"), ["-n", "needle_7"]),
    ("grep, rare regex", grep(r"\b[A-Z]{5}\d+"), ["-n", r"\b[A-Z]{5}\d+"]),
    ("grep, common word", grep("return"), ["-n", "return"]),
    ("glob, few files", GLOB, ["--files", "-g", "**/*_777.py"]),
    ("glob, all files", Call("glob", {"pattern": "**/*.py"}), ["--files", "-g", "**/*.py"]),
]


def build(root, files, lines):
    rng = random.Random(0)
    words = ["value", "result", "items", "config", "return", "self", "index", "name", "total", "path"]
    bodies = ["".join(f"    {' '.join(rng.choices(words, k=6))}\n" for _ in range(lines)) for _ in range(50)]
    put(root, {".gitignore": IGNORED.replace(" ", "\n"), **REPOSITORY})
    for n in range(files):
        rare = "needle_7 = LIMIT42\n" * (n % (files // 4) == 7)
        put(root, {f"package{n // 1000}/part{n // 20}/module_{n % 1000}.py": rng.choice(bodies) + rare})


def ripgrep(root, arguments):
    start = time.perf_counter()
    command = ["rg", "--no-config", "--hidden", *arguments, "."]
    subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    return (time.perf_counter() - start) * 1000


@asynccontextmanager
async def server(root, *, with_ripgrep):
    """Yields the editor, and a function that times calls. The first task loads the SDK and the search code."""
    api = FakeApi()
    env = environment(root.parent / "home", api)
    if not with_ripgrep:
        env["PATH"] = os.pathsep.join(p for p in env["PATH"].split(os.pathsep) if not shutil.which("rg", path=p))
    editor = await Editor(root).start(env)

    async def timed(*calls):
        marks = []

        def step(reply):
            return lambda body: marks.append(time.perf_counter()) or reply

        api.script(*(step(Reply(call)) for call in calls), step("Done."))
        await editor.command("new")
        result = await editor.run()
        assert result["status"] == "done", result
        assert not any(result.get("is_error") for result in api.results())
        return [(end - start) * 1000 for start, end in pairwise(marks)]

    await timed(grep("dist", path=".gitignore"))
    yield editor, timed
    await editor.stop()
    api.close()


async def reply_times(editor, work):
    editor.open(".gitignore")
    where = dict.fromkeys(("start", "end"), editor.position("", 0))
    params = {"textDocument": {"uri": editor.uri(".gitignore")}, "range": where, "context": {"diagnostics": []}}
    task, times = asyncio.create_task(work), []
    while not task.done():
        start = time.perf_counter()
        await editor.client.text_document_code_action_async(CONVERTER.structure(params, types.CodeActionParams))
        times.append((time.perf_counter() - start) * 1000)
        await asyncio.sleep(0.003)
    await task
    return times


async def measure(root, rounds):
    print(f"{'ms':20}{'ripgrep':>9}{'first':>9}{'repeat':>9}{'ratio':>7}{'first, no rg':>14}")
    for label, call, arguments in CASES:
        async with server(root, with_ripgrep=True) as (_, timed):
            [first] = await timed(call)
            pairs = [(ripgrep(root, arguments), *await timed(call)) for _ in range(rounds)]
        async with server(root, with_ripgrep=False) as (_, timed):
            [without] = await timed(call)
        theirs, ours = map(median, zip(*pairs, strict=True))
        print(f"{label:20}{theirs:9.1f}{first:9.1f}{ours:9.1f}{ours / theirs:7.2f}{without:14.1f}", flush=True)


async def main(files):
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder).resolve() / "small", Path(folder).resolve() / "large"
        build(small, 200, 190)
        build(large, files, 50)
        print("200 files, 1.5 MB")
        await measure(small, 15)
        async with server(small, with_ripgrep=True) as (_, timed):
            for label, path in ("one file", ".gitignore"), ("the tree", "."):
                times = await timed(*(grep(f"absent_{n}", path=path) for n in range(30)))
                print(f"A step of a running task that searches {label}: {median(times):.1f} ms")
        print(f"\n{files:,} files of 2 KB")
        await measure(large, 5)
        for with_ripgrep in True, False:
            async with server(large, with_ripgrep=with_ripgrep) as (editor, timed):
                times = await reply_times(editor, timed(GLOB, *(grep(f"needle_{n}") for n in range(4))))
            label = "with" if with_ripgrep else "without"
            print(f"LSP replies while it searches {label} ripgrep: p99 {quantiles(times, n=100)[98]:.1f} ms")


if __name__ == "__main__":
    if not shutil.which("rg"):
        sys.exit("This benchmark needs ripgrep on PATH.")
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
