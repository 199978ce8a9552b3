"""Random tasks against the strict API and a lagging, lying editor, while the user types, undoes, cancels and kills.

    python -m tests.rig.simulation FIRST_SEED COUNT

A seed fixes the choices, though not how the processes interleave.
"""

import asyncio
import contextlib
import itertools
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pygls.exceptions import JsonRpcException

from tests.rig import environment, put
from tests.rig.api import Call, Fail, FakeApi, Reply, Think, bash, edit, grep, read, write
from tests.rig.editor import PROFILES, Editor

FILES = ["a.txt", "b.txt", "dir/c.txt"]
MADE = ["new.txt", "dir/moved.txt"]
SETTINGS = {"permissions": {"allow": ["Bash"]}, "sandbox": False, "editor_timeout": 0.3, "retries": 2}
RUNS_A_SERVER = 25


class Model:
    """It never means to remove the user's text, so any that goes missing is mini's fault."""

    def __init__(self, seed, counts):
        self.random, self.counts = random.Random(f"model {seed}"), counts
        self.numbers, self.again = itertools.count(), (None, None)

    def __call__(self, body):
        if "tools" not in body:
            return "A summary."
        chance = self.random.random()
        # A model that is asked the same again may well answer the same.
        calls = self.again[1] if self.again[0] == body else [self.call(body) for _ in range(self.random.randint(1, 3))]
        if chance < 0.15:
            self.counts["API faults"] += 1
            self.again = body, calls
            cut = [Reply(Think("Hm"), *calls, cut=how) for how in ("eof", "reset", "error")]
            return self.random.choice([Fail(529), Fail(429), Fail(400, "prompt is too long"), self.random.choice(cut)])
        if chance < 0.2:
            return Reply(*calls, Call("write", raw='{"path": "a.txt", "content": "'), stop="max_tokens", unclosed=True)
        return "Done." if chance < 0.35 else Reply(Think("Hm"), self.random.random() / 200, *calls)

    def call(self, body):
        name, made, number = self.random.choice(FILES + MADE[1:]), self.random.choice(MADE), next(self.numbers)
        word = f"w{self.random.randrange(8)};"
        return self.random.choice(
            [
                *[edit(name, word, f"{word} e{number}"), edit(name, word, f"{word}\nn{number}\n")] * 3,
                read(name),
                grep(word),
                self.rewrite(body, number) or read(name),
                write(MADE[0], f"made {number}\n") if not self.reads(body, MADE[0]) else read(name),
                bash(f"echo {number} >> ../ran"),
                self.random.choice([Call("move", {"path": name, "to": MADE[1]}), Call("delete", {"path": made})]),
            ]
        )

    def reads(self, body, name):
        return f"+++ {name}" in str(body["messages"])

    def rewrite(self, body, number):
        """Writes back a file that it has just read, unless it was told of a change."""
        *_, asked, answered = [None, *body["messages"]]
        calls = [block for block in asked["content"] if block["type"] == "tool_use"] if asked else []
        if (
            len(calls) == len(answered["content"]) == 1
            and calls[0]["name"] == "read"
            and "is_error" not in answered["content"][0]
        ):
            return write(calls[0]["input"]["path"], answered["content"][0]["content"] + f"r{number}\n")
        return None


class User:
    def __init__(self, seed, editor, restart, counts):
        self.random, self.editor, self.restart, self.counts = random.Random(f"user {seed}"), editor, restart, counts
        self.typed, self.keys, self.pending = set(), map(chr, itertools.count(0x4E00)), []
        self.log = []

    def type(self):
        if buffers := [buffer for buffer in self.editor.buffers.values() if buffer.path.exists()]:
            buffer, key = self.random.choice(buffers), next(self.keys)
            at = self.random.randint(0, len(buffer.text))
            at -= buffer.text[at - 1 : at + 1] == "\r\n"
            self.editor.type(
                buffer.path, key + self.random.choice(["", "", "\r\n" if "\r" in buffer.text else "\n"]), at
            )
            self.typed.add(key)
            self.log.append((key, buffer.path.name, len(self.editor.edits)))
            self.counts["keys"] += 1

    def meet_edit(self):
        chance = self.random.random()
        if chance < 0.25:
            self.type()
        elif chance < 0.26:
            self.counts["dropped edits"] += 1
            return "drop"
        return None

    def send(self, *command):
        self.pending.append(asyncio.ensure_future(self.editor.command(*command)))

    async def act(self):
        editor, name = self.editor, self.random.choice(FILES + MADE)
        buffer = editor.buffers.get(editor.root / name)
        choices = {
            "type": 40,
            "open": 10,
            "undo": 8,
            "save": 8,
            "close": 4,
            "run": 18,
            "cancel": 5,
            "revert": 6,
            "kill": 0.5,
        }
        match action := self.random.choices(list(choices), list(choices.values()))[0]:
            case "type":
                self.type()
            case "open" if (editor.root / name).exists():
                editor.open(name)
                await editor.request("mini/state")  # nobody types within a round trip of opening a file
            case "undo" if buffer and buffer.undo:
                self.typed -= set(buffer.text) - set(buffer.undo[-1])
                editor.undo(name)
            case "save":
                editor.save(name)
            case "close" if buffer and buffer.text == buffer.saved:
                editor.close(name)
            case "run":
                self.send("run", "Go on")
            case "cancel" | "revert":
                self.send(action)
            case "kill":
                await self.restart()
            case _:
                return
        self.log.append((action, name, len(editor.edits)))
        self.counts[action] += action != "type"

    async def finish(self):
        for result in await asyncio.gather(*self.pending, return_exceptions=True):
            refused = isinstance(result, JsonRpcException) and result.code == -32803
            assert isinstance(result, dict | RuntimeError | None) or refused, repr(
                result
            )  # RuntimeError: it was killed
            assert "in mini itself" not in str(result), result
        self.pending = []


async def one_run(seed, editor, api, env, counts):
    async def restart():
        await editor.kill()
        await editor.client.stop()
        editor.new_client()
        await editor.start(env, SETTINGS)
        with contextlib.suppress(JsonRpcException):  # there may be no conversation yet
            await editor.command("resume")

    root, ran = editor.root, editor.root.parent / "ran"
    user = User(seed, editor, restart, counts)
    for path in [*editor.buffers, *(root / name for name in FILES + MADE)]:
        editor.close(path)
        path.unlink(missing_ok=True)
    ending = user.random.choice(["\n", "\r\n"])
    put(root, {name: ending.join(f"w{n}; text" for n in range(8)) + user.random.choice(["", ending]) for name in FILES})
    ran.write_text("")
    await editor.command("new")
    editor.lag, editor.before_edit, editor.answer = user.random.choice([0, 0, 0.002, 0.02]), user.meet_edit, "no"
    api.otherwise = Model(seed, counts)

    editor.open(FILES[0])
    user.send("run", "Start")
    for _ in range(25):
        await asyncio.sleep(user.random.random() / 100)
        await user.act()
    await user.finish()
    api.otherwise = "Done."
    assert (await editor.run("One more"))["status"] == "done"
    user.send("revert")
    await user.finish()

    assert api.refused == []
    assert all(count == 1 for count in Counter(ran.read_text().split()).values()), ran.read_text()
    kept = "".join(
        editor.text(name) for name in FILES + MADE if (root / name).exists() or root / name in editor.buffers
    )
    assert user.typed <= set(kept), f"lost {user.typed - set(kept)} in {editor.edits}, after {user.log}"
    counts.update({"runs": 1, "requests": len(api.requests), "edits": len(editor.edits)})
    for record in (api.requests, api.headers, editor.edits, editor.events):
        record.clear()


async def simulate(seeds, folder):
    """Returns what happened, in numbers. One server serves several runs, unless it is killed."""
    counts, api = Counter(), FakeApi()
    root, env = folder / "project", environment(folder / "home", api)
    root.mkdir()
    editor = await Editor(root, PROFILES[seeds[0] // RUNS_A_SERVER % 3], ("save", "events", "ask", "reload")).start(
        env, SETTINGS
    )
    try:
        for seed in seeds:
            try:
                async with asyncio.timeout(120):
                    await one_run(seed, editor, api, env, counts)
            except Exception as error:
                error.add_note(f"seed {seed}, {editor.profile}")
                raise
    finally:
        await editor.stop()
        api.close()
    return counts


def main(first, count):
    counts = Counter()
    for start in range(first, first + count, RUNS_A_SERVER):
        with tempfile.TemporaryDirectory() as folder:
            counts += asyncio.run(simulate(range(start, start + RUNS_A_SERVER), Path(folder).resolve()))
    print(dict(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
