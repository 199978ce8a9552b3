"""mini beside pi and Claude Code, on the same scripted work. Linux only.

    tests/bench/install-peers DIR
    unshare --net --map-root-user python -m tests.bench.peers DIR [RUNS]

The namespace leaves the agents no network but loopback. Each run has a new HOME and a new copy of click.
"""

import json
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from tests.bench.api import TimedApi, billable
from tests.rig import SERVER, put
from tests.rig.api import KEY, Call, Reply, bash, edit, grep, read
from tests.rig.billing import canonical, sequence

ROUNDS = 52
HELPER, NEW_HELPER, EXCEPTIONS = "_join_param_hints", "_format_param_hints", "src/click/exceptions.py"
PROMPT = f"Rename the helper {HELPER} to {NEW_HELPER} and check it compiles."


class Pi:
    name = "pi"

    def __init__(self, peers, home, root):
        self.peers, self.home, self.root = peers, home, root

    def launch(self, url, prompt, request):
        put(self.home, {".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": url}}})})
        return [self.peers / "pi/node_modules/.bin/pi", "--offline", "-p", prompt]

    shell, read = staticmethod(bash), staticmethod(read)

    def search(self, pattern):
        return self.shell(f"rg -n {shlex.quote(pattern)} .")

    def edit(self, path, old, new):
        return Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})

    def rename(self, paths, old, new):
        """The shell does it in one step, if with no regard for scope."""
        return [self.shell(f"rg -lw {old} . | xargs sed -i 's/\\b{old}\\b/{new}/g'")]

    def look_at(self, path, line):
        return [read(path, offset=line - 20, limit=41)]


class ClaudeCode(Pi):
    name = "Claude Code"

    def launch(self, url, prompt, request):
        flags = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        return [self.peers / "claude-code/node_modules/.bin/claude", "-p", prompt, *flags]

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return Call("Read", {"file_path": str(self.root / path)})

    def edit(self, path, old, new):
        return Call("Edit", {"file_path": str(self.root / path), "old_string": old, "new_string": new})

    def look_at(self, path, line):
        return [Call("Read", {"file_path": str(self.root / path), "offset": line - 20, "limit": 41})]


class Mini(Pi):
    name, settings = "mini, LSP", "sandbox = false\nsnapshots = false\n"
    search, edit = staticmethod(grep), staticmethod(edit)

    def launch(self, url, prompt, request):
        put(self.home, {".config/mini-lsp/config.toml": self.settings + 'permissions.allow = ["Bash"]'})
        return self.argv({"prompt": prompt, **request})

    def argv(self, request):
        return [sys.executable, "-P", Path(__file__).with_name("editor.py"), SERVER, json.dumps(request)]

    def rename(self, paths, old, new):
        return [Call("rename", {"path": paths[0], "line": 1, "name": old, "new_name": new})]

    def look_at(self, path, line):
        return []  # the selection comes with the request


class MiniDefaults(Mini):
    name, settings = "mini, LSP, all defaults", ""


class MiniRun(Mini):
    name, rename, look_at = "mini, run", Pi.rename, Pi.look_at

    def argv(self, request):
        return [SERVER, "run", request["prompt"]]


# A workload gives the prompt, what an editor would add to it, the calls, and a check that the work was done.


def long(agent):
    notes = [f"notes/n{i:03}.py" for i in range(ROUNDS)]
    calls = [
        call
        for i, name in enumerate(notes)
        for call in (
            agent.read(name),
            agent.edit(name, f"VALUE = 'old{i}'", f"VALUE = 'new{i}'"),
            agent.search(f"needle_{i:03}"),
            agent.shell(f"echo step {i}"),
        )
    ]

    def done(last):
        seen = all(f"header_{i:03}" in last and last.count(f"found_{i:03}") >= 2 for i in range(ROUNDS))
        return seen and all(f"new{i}" in (agent.root / name).read_text() for i, name in enumerate(notes))

    return PROMPT, {}, calls, done


def task(agent):
    lines = [line.strip() for line in (agent.root / EXCEPTIONS).read_text().splitlines() if HELPER in line]
    calls = [
        agent.search(HELPER),
        *(agent.read(f"src/click/{name}.py") for name in ("exceptions", "_utils", "_textwrap")),
    ]
    calls += [agent.edit(EXCEPTIONS, line, line.replace(HELPER, NEW_HELPER)) for line in (lines[0], lines[-1])]
    calls += [agent.shell(f"python3 -m py_compile {EXCEPTIONS} && echo compiles")]
    replies = [Reply("Next I will do this.", call) for call in calls]
    return (
        PROMPT,
        {},
        replies,
        lambda last: "class TextWrapper" in last and (agent.root / EXCEPTIONS).read_text().count(NEW_HELPER) == 2,
    )


def rename(agent):
    files = {"app/m0.py": "def load_basket():\n    return []\n"}
    files |= {f"app/m{i}.py": "from app.m0 import load_basket\n\nbasket = load_basket()\n" for i in range(1, 10)}
    put(agent.root, files)
    calls = agent.rename(list(files), "load_basket", "read_basket")
    prompt = "Rename load_basket in app/m0.py to read_basket."
    return (
        prompt,
        {"features": ["navigate"]},
        calls,
        lambda last: all("read_basket" in (agent.root / name).read_text() for name in files),
    )


def fix(agent):
    text = (agent.root / EXCEPTIONS).read_text()
    old = "class BadParameter(UsageError):"
    line = text[: text.index(old)].count("\n")
    span = {"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}}
    calls = [
        *agent.look_at(EXCEPTIONS, line + 1),
        agent.edit(EXCEPTIONS, old, "class BadParameter(UsageError, ValueError):"),
    ]
    prompt = f"Make this a ValueError too: {EXCEPTIONS}:{line + 1}"
    request = {"uri": (agent.root / EXCEPTIONS).as_uri(), "range": span}
    return prompt, request, calls, lambda last: "UsageError, ValueError" in (agent.root / EXCEPTIONS).read_text()


def make_project(peers, root, env):
    root.mkdir()
    subprocess.run(
        ["tar", "xzf", *peers.glob("sdist/click-*.tar.gz"), "--strip-components=1", "--no-same-owner"],
        cwd=root,
        check=True,
    )
    for i in range(ROUNDS):
        body = "".join(f"SETTING_{k} = {k * i}  # an ordinary line\n" for k in range(17))
        put(root, {f"notes/n{i:03}.py": f"# header_{i:03}\nVALUE = 'old{i}'\nneedle_{i:03} = 'found_{i:03}'\n{body}"})
    commit = "git init -qb main && git add -A && git -c user.name=b -c user.email=b@example.com commit -qm import"
    subprocess.run(commit, shell=True, cwd=root, env=env, check=True)


def peak_memory(pid):
    """MiB, of the largest process in the tree."""
    with suppress(OSError, IndexError):
        children = [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
        return max(
            [
                int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024,
                *map(peak_memory, children),
            ]
        )
    return 0


def measure(peers, kind, workload):
    with tempfile.TemporaryDirectory() as folder:
        home, root = Path(folder, "home"), Path(folder, "click")
        home.mkdir()
        api, memory = TimedApi(keep=workload is not long), []
        env = {"PATH": f"{peers}/node/bin:/usr/bin:/bin", "HOME": str(home), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        env |= {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        make_project(peers, root, env)
        agent = kind(peers, home, root)
        prompt, request, steps, done = workload(agent)
        api.script(*steps, Reply(lambda: memory.append(peak_memory(process.pid)), "Done."))
        argv, started = agent.launch(api.url, prompt, request), time.perf_counter()
        process = subprocess.Popen(
            argv, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        (limit := threading.Timer(300, process.kill)).start()
        output = process.communicate()[0]
        limit.cancel()
        api.close()
        assert done(api.last.decode()), f"{kind.name} did not do the work of {workload.__name__}: {output[-1000:]}"
    if workload is long:
        by_tool = {
            f"{name}, ms": median(api.gaps()[at::4]) for at, name in enumerate(("read", "edit", "search", "shell"))
        }
        return {
            "208 steps, s": sum(api.gaps()) / 1000,
            **by_tool,
            "peak MiB": memory[0],
            "start, ms": (api.arrivals[0] - started) * 1000,
        }
    first = billable(next(body for body in api.requests if body.get("tools")))
    fixed = {"fixed prompt, B": sum(len(canonical("", block)) for _, block in sequence(first)) - len(prompt)}
    return {f"billed, {workload.__name__}": api.billed(), **(fixed if workload is task else {})}


def isolate():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [], __doc__
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main(peers, runs=3):
    isolate()
    agents, results = [Pi, ClaudeCode, Mini, MiniRun, MiniDefaults], defaultdict(lambda: defaultdict(list))
    for workload in [*[long] * int(runs), task, rename, fix]:
        for kind in agents:
            for name, value in measure(Path(peers).resolve(), kind, workload).items():
                results[name][kind].append(value)
    print("| |", " | ".join(kind.name for kind in agents), "|\n|---|" + "--:|" * len(agents))
    for name, values in results.items():
        print(
            f"| {name} |",
            " | ".join(f"{(value := median(values[kind])):,.{0 if value > 99 else 2}f}" for kind in agents),
            "|",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
