"""What long sessions cost with mini and with pi, each on its defaults. Linux only; needs libfaketime.

    tests/bench/install-peers DIR
    unshare --net --map-root-user python -m tests.bench.bill DIR [SCENARIO ...] [--server OTHER_MINI_LSP]

The agents share the API's clock, which a step moves by 15 seconds and a pause by its length.
"""

import argparse
import json
import queue
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.bench import scenarios
from tests.bench.api import billable
from tests.bench.editor import Editor
from tests.bench.peers import Mini, Pi, isolate, make_project
from tests.rig import SERVER, put
from tests.rig.api import KEY, Call, FakeApi, Reply
from tests.rig.billing import CLEARED, Cache, billed, pruned, sequence

STEP_SECONDS = 15
NARRATION = "I have weighed what the last result shows against the request, and this is the next thing to do. " * 6
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))


class BilledApi(FakeApi):
    """Plays the moves, and keeps the bill."""

    def __init__(self, clock_file):
        super().__init__()
        self.cache, self.clock_file = Cache(), clock_file
        self.agent, self.moves, self.calls = None, [], {}
        self.bill = self.count = self.rereads = self.idle = self.failed = self.largest = 0
        self.advance(0)

    def advance(self, seconds):
        self.cache.now += seconds
        (draft := self.clock_file.with_suffix(".new")).write_text(f"+{self.cache.now:.0f}\n")
        draft.replace(self.clock_file)

    def respond(self, body, headers):
        seen, edits = pruned(billable(body))
        usage = self.cache.usage(seen)
        self.bill += billed(usage)
        self.count += 1
        self.largest = max(self.largest, usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"])
        if body["max_tokens"] <= 1:  # pi keeps its cache warm
            self.idle += 1
            return Reply("."), usage, f"{self.count:020}", edits
        self.advance(STEP_SECONDS)
        return self.next_reply(seen), usage, f"{self.count:016}", edits

    def next_reply(self, seen):
        if not (self.moves and seen.get("tools")):
            return Reply(NARRATION)
        results = {block["tool_use_id"]: block for _, block in sequence(seen) if block.get("type") == "tool_result"}
        self.failed += bool(results.get(f"toolu_{self.count - 1}", {}).get("is_error"))
        shown = {self.calls.get(key) for key, block in results.items() if block["content"] != CLEARED}
        missing = [read for read in getattr(self.moves[0], "needs", ()) if read not in shown]
        self.rereads += bool(missing)
        move = missing[0] if missing else self.moves[0]
        self.agent.request = seen
        call = move(self.agent)
        if not missing and call.name != "find_tools":
            del self.moves[0]
        call.id = f"toolu_{self.count}"
        self.calls[call.id] = move
        return Reply(NARRATION, call)


class PiSession(Pi):
    def start(self, url, env):
        argv = [*self.launch(url, "", {})[:2], "--mode", "rpc"]
        self.process = subprocess.Popen(argv, cwd=self.root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events = queue.Queue()
        threading.Thread(target=lambda: list(map(self.events.put, self.process.stdout)), daemon=True).start()

    def send(self, until, **command):
        self.process.stdin.write(json.dumps(command).encode() + b"\n")
        self.process.stdin.flush()
        while json.loads(self.events.get(timeout=300))["type"] != until:
            pass

    def run(self, prompt):
        self.send("agent_settled", type="prompt", message=prompt)

    def wake(self):
        self.send("response", type="get_state")

    def close(self):
        self.process.stdin.close()
        self.process.wait()


class MiniSession(Mini):
    name, server = "mini", SERVER

    def start(self, url, env):
        tracker = {"command": sys.executable, "args": [str(Path(__file__).with_name("tracker.py"))]}
        options = {"sandbox": False, "permissions": {"allow": ["Bash", "mcp__tracker"]}}
        options["mcp_servers"] = {"tracker": tracker} if self.has_tracker else {}
        self.editor = Editor([self.server], self.root, {**env, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}, options)
        self.close = self.editor.close
        if self.has_tracker:  # on a slow machine it would miss the conversation's start
            self.editor.command("context").result()
            time.sleep(10)

    def run(self, prompt):
        outcome = self.editor.command("run", prompt).result()
        assert outcome["status"] == "done", outcome

    def wake(self):
        self.editor.request("mini/state").result()

    def mcp(self, tool, arguments):
        name = f"mcp__tracker__{tool}"
        if any(tool["name"] == name for tool in self.request["tools"]):
            return Call(name, arguments)
        if any(block.get("input") == {"query": tool} for _, block in sequence(self.request)):
            return Call("use_tool", {"name": name, "arguments": arguments})
        return Call("find_tools", {"query": tool})


def measure(peers, kind, scenario):
    with tempfile.TemporaryDirectory() as folder:
        home, root = Path(folder, "home"), Path(folder, "click")
        put(home, {".keep": ""})
        api = BilledApi(Path(folder, "clock"))
        env = {"PATH": f"{peers}/node/bin:/usr/bin:/bin", "HOME": str(home), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        make_project(peers, root, env)
        env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": api.url, "LD_PRELOAD": str(FAKETIME)}
        env |= {"FAKETIME_TIMESTAMP_FILE": str(api.clock_file), "FAKETIME_NO_CACHE": "1", "NO_FAKE_STAT": "1"}
        api.agent = agent = kind(peers, home, root)
        agent.has_tracker = scenario is scenarios.many_tools
        agent.start(api.url, env)
        for number, (minutes, moves) in enumerate(scenario(root)):
            for _ in range(round(minutes * 6) if number else 0):
                api.advance(10)
                agent.wake()
                time.sleep(0.03)
            api.moves = moves
            agent.run(f"Go on with part {number} of the work.")
            assert not api.moves and not api.refused, api.refused
        agent.close()
        api.close()
    counts = (api.bill, api.count, api.rereads, api.idle, api.failed, api.largest)
    print(f"| {scenario.__name__} | {kind.name} |", " | ".join(f"{count:,.0f}" for count in counts), "|", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("peers", type=Path)
    parser.add_argument("scenarios", nargs="*", default=["pauses", "many_tools", "small_talk", "unattended"])
    parser.add_argument("--server", help="Measure this mini-lsp alone")
    arguments = parser.parse_args()
    isolate()
    MiniSession.server = arguments.server or SERVER
    print("| Scenario | Agent | Billed | Requests | Reads again | While idle | Failed calls | Largest request |")
    print("|---|---|" + "--:|" * 6)
    for name in arguments.scenarios:
        for kind in [MiniSession] if arguments.server or name == "many_tools" else [PiSession, MiniSession]:
            measure(arguments.peers.resolve(), kind, getattr(scenarios, name))


if __name__ == "__main__":
    main()
