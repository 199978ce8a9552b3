"""The server's own figures: python -m tests.bench.server [NAME...]. Linux only."""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from tests.bench.api import TimedApi
from tests.bench.editor import Editor
from tests.rig import SERVER, environment, put
from tests.rig.api import Reply, bash, edit, grep, read, write

FREE = {
    "max_cost": 1e6,
    "permissions": {"allow": ["Bash"]},
    "sandbox": False,
    "snapshots": False,
}
BARE = "from pygls.lsp.server import LanguageServer; LanguageServer('bare', '1').start_io()"
LINE = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}


def timed(act):
    started = time.perf_counter()
    act()
    return (time.perf_counter() - started) * 1000


@contextmanager
def project(files=None):
    with tempfile.TemporaryDirectory() as folder:
        root, api = Path(folder, "project"), TimedApi()
        put(root, files or {"a.py": "x = 1\n"})
        yield root, api, environment(Path(folder, "home"), api)
        api.close()


@contextmanager
def warm(files=None, settings=FREE):
    with project(files) as (root, api, env):
        editor = Editor([SERVER], root, env, settings)
        editor.request("mini/warm").result()
        time.sleep(0.5)
        yield editor, api
        editor.close()


def run(editor, api, *steps):
    """The time of each step."""
    api.arrivals, api.departures = [], []
    api.script(*steps)
    outcome = editor.command("run", "Go").result()
    assert outcome["status"] == "done", outcome
    return api.gaps()


def memory(editor):
    return int(Path(f"/proc/{editor.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def start_up():
    capabilities = json.loads((Path(__file__).parents[1] / "rig/capabilities/nvim.json").read_text())["capabilities"]
    times = {name: [] for name in ("mini", "bare", "run", "import", "help")}
    idle = {}
    with project() as (root, api, env):
        for _ in range(15):
            for name, argv in ("mini", [SERVER]), ("bare", [sys.executable, "-c", BARE]):
                started = time.perf_counter()
                editor = Editor(argv, root, env, capabilities=capabilities)
                times[name].append((time.perf_counter() - started) * 1000)
                idle[name] = memory(editor)
                editor.close()
            started = time.perf_counter()
            subprocess.run([SERVER, "run", "Go"], cwd=root, env=env, capture_output=True, check=True)
            times["run"].append((api.arrivals[-1] - started) * 1000)
            times["import"].append(
                timed(lambda: subprocess.run([sys.executable, "-c", "import anthropic, os; os._exit(0)"]))
            )
            times["help"].append(timed(lambda: subprocess.run([SERVER, "--help"], capture_output=True)))
        editor = Editor([SERVER], root, env)
        editor.request("mini/state").result()
        yield "Memory until first used, and after `mini/state`, MiB", idle["mini"], memory(editor)
        editor.close()
    yield "Spawn to `initialize` reply, and a bare pygls server's, ms", median(times["mini"]), median(times["bare"])
    yield (
        "`run`, spawn to first request, and `import anthropic` alone, ms",
        median(times["run"]),
        median(times["import"]),
    )
    yield "`--help`, ms", median(times["help"])


def commands():
    with warm({"AGENTS.md": "Rules\n" * 100}, {}) as (editor, api):
        waits, cancels = [], []
        for _ in range(20):
            started = time.perf_counter()
            run(editor, api)
            waits.append((api.arrivals[0] - started) * 1000)
        yield "Command to first request, warm: the first task, and later ones, ms", waits[0], median(waits)
        editor.command("set", FREE).result()
        for step in [Reply(60), bash("sleep 60")] * 5:
            api.script(step)
            editor.command("run", {"prompt": "Go", "wait": False}).result()
            time.sleep(0.3)
            cancels.append(timed(lambda: editor.command("cancel").result()))
        yield "Cancel of a stream or a command, the slowest of 10, ms", max(cancels)


def long_conversation():
    with warm({f"f{n}": f"value {n}\n" * 40 for n in range(2010)}) as (editor, api):
        gaps = run(editor, api, *(read(f"f{n}") for n in range(2010)))
        connection, body = http.client.HTTPConnection(api.url.removeprefix("http://")), api.last

        def send():
            started = time.perf_counter()
            connection.request("POST", "/v1/messages", body)
            connection.getresponse().read()
            return (api.arrivals[-1] - started) * 1000

        sending = median(send() for _ in range(20))
        yield (
            "A step at 10 steps, at 2,000, and sending its bytes alone, ms",
            median(gaps[5:15]),
            median(gaps[-50:]),
            sending,
        )


def flood():
    with warm() as (editor, api):
        sizes = []
        for batch in range(4):
            run(editor, api, *(bash(f"yes {batch}-{n} | head -c 10000000") for n in range(50)))
            sizes.append(memory(editor))
        yield "Memory after 50, 100, 150 and 200 commands of 10 MB output, MiB", *sizes


def typing():
    with warm({"big.py": "value = compute(argument)  # a comment\n" * 50_000}) as (editor, _):
        editor.open(uri := (editor.root / "big.py").as_uri())
        where = {"textDocument": {"uri": uri}, "range": LINE, "context": {"diagnostics": []}}

        def type_keys():
            for n in range(2000):
                editor.changed(uri, [{"range": {side: {"line": n * 25, "character": 3} for side in LINE}, "text": "x"}])
            editor.request("textDocument/codeAction", where).result()

        type_keys()
        yield "A keystroke in a 50,000-line buffer, ms", timed(type_keys) / 2000
        yield (
            "Code actions, ms",
            median(timed(lambda: editor.request("textDocument/codeAction", where).result()) for _ in range(50)),
        )
        yield (
            "Code lenses in that buffer, ms",
            median(timed(lambda: editor.request("textDocument/codeLens", where).result()) for _ in range(9)),
        )


def responsiveness():
    with warm({f"d{n // 50}/f{n}.py": f"value = {n}\n" * 200 for n in range(5000)}) as (editor, api):
        editor.open(uri := (editor.root / "d0/f0.py").as_uri())
        run(editor, api, grep("first"))
        stream = [item for _ in range(100) for item in ("word " * 400, 0.01)]
        api.script(*(Reply(*stream, grep(rf"value = {n}\d*$"), chunk=20) for n in range(3)))
        running, times = editor.command("run", "Go"), []
        while not running.done():
            times.append(
                timed(lambda: editor.request("textDocument/codeLens", {"textDocument": {"uri": uri}}).result())
            )
            time.sleep(0.002)
        yield (
            "An LSP reply while a task streams and searches: median and p99, ms",
            median(times),
            quantiles(times, n=100)[98],
        )


def streaming():
    with warm() as (editor, api):
        times = [timed(lambda: run(editor, api, Reply("word " * 40_000, chunk=20))) for _ in range(5)]
        yield "An answer of 200 kB, streamed in 10,000 pieces, ms", median(times)


def large_inputs():
    sizes = {"small": 25_000, "large": 250_000}
    with warm({name: "".join(f"{n:039}\n" for n in range(lines)) for name, lines in sizes.items()}) as (editor, api):
        edits = [
            median(run(editor, api, *(edit(name, f"{n:039}", f"changed {n}") for n in range(5000, 5005))))
            for name in sizes
        ]
        yield "An edit in a 1 MB and in a 10 MB file, ms", *edits
        calls = [
            [Reply(write(f"new{size}-{n}", "a line of text here\n" * size), chunk=20) for n in range(3)]
            for size in (5000, 50_000)
        ]
        yield "A streamed tool input of 100 kB and of 1 MB, ms", *(median(run(editor, api, *steps)) for steps in calls)


if __name__ == "__main__":
    for benchmark in (start_up, commands, long_conversation, flood, typing, responsiveness, streaming, large_inputs):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for title, *values in benchmark():
                print(
                    f"| {title} |",
                    ", ".join(f"{value:,.{0 if value > 30 else 2}f}" for value in values),
                    "|",
                    flush=True,
                )
