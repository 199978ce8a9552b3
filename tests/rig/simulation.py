"""Random tasks against the strict API and a lagging, lying editor, while the user types, undoes, cancels and kills.

    python -m tests.rig.simulation FIRST_SEED COUNT

A seed fixes the choices, though not how the processes interleave.
"""

import asyncio
import contextlib
import itertools
import random
import re
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from pygls.exceptions import JsonRpcException

from tests.rig import environment, put
from tests.rig.api import Call, Fail, FakeApi, Reply, Think, bash, edit, grep, read, write
from tests.rig.editor import Editor, until
from tests.rig.ledger import ORIGINAL, TYPED, TYPED_LINE, WORD, WORD_LINE, Ledger, letters, words

FILES = ["a.txt", "b.txt", "dir/c.txt"]
MADE = ["new.txt", "dir/moved.txt"]
SETTINGS = {"permissions": {"allow": ["Bash"]}, "sandbox": False, "editor_timeout": 0.3, "retries": 2}
SETTINGS |= {"question_timeout": 0.3}
RELEASED = ("save", "events", "ask", "reload")
CLIENTS = [
    ("vscode", (*RELEASED, "confirm")),
    ("nvim", (*RELEASED, "confirm")),
    ("helix", ()),
    ("nvim", ()),
    ("plain", ()),
    ("vscode", RELEASED),
]
RUNS_A_SERVER = 10


class Model:
    """It never means to remove the user's text, so any that goes missing is mini's fault."""

    def __init__(self, seed, ledger, counts):
        self.random, self.ledger, self.counts = random.Random(f"model {seed}"), ledger, counts
        self.anchors = {name: letters(file, ORIGINAL) for name, file in zip(FILES, ledger.files, strict=True)}
        self.inputs = []
        """Those of this run's calls. A resume may bring back an earlier run's."""
        self.numbers, self.again = itertools.count(), (None, None)

    def __call__(self, body):
        if "tools" not in body:
            return "A summary."
        chance = self.random.random()
        # A model that is asked the same again may well answer the same.
        calls = self.again[1] if self.again[0] == body else self.calls(body)
        self.inputs += [call.input for call in calls]
        if chance < 0.15:
            self.counts["API faults"] += 1
            self.again = body, calls
            cut = [Reply(Think("Hm"), *calls, cut=how) for how in ("eof", "reset", "error")]
            return self.random.choice([Fail(529), Fail(429), Fail(400, "prompt is too long"), self.random.choice(cut)])
        if chance < 0.2:
            return Reply(*calls, Call("write", raw='{"path": "a.txt", "content": "'), stop="max_tokens", unclosed=True)
        return "Done." if chance < 0.35 else Reply(Think("Hm"), self.random.random() / 200, *calls)

    def calls(self, body):
        """To write back a file that the same reply moves away would double its text."""
        calls = [self.call(body) for _ in range(self.random.randint(1, 3))]
        moved = {call.input["path"] for call in calls if call.name == "move"}
        return [call for call in calls if call.name != "write" or call.input["path"] not in moved]

    def call(self, body):
        name, made, number = self.random.choice(FILES + MADE[1:]), self.random.choice(MADE), next(self.numbers)
        anchor = self.random.choice(self.anchors.get(name) or self.random.choice([*self.anchors.values()]))
        word, line = self.ledger.letter(WORD), self.ledger.letter(WORD_LINE)
        return self.random.choice(
            [
                *[edit(name, anchor, anchor + word), edit(name, anchor, f"{anchor}\n{line}")] * 3,
                read(name),
                grep(anchor),
                self.rewrite(body, line) or read(name),
                write(MADE[0], f"{line}\n") if not self.reads(body, MADE[0]) else read(name),
                bash(f"echo {number} >> ../ran"),
                self.random.choice([Call("move", {"path": name, "to": MADE[1]}), Call("delete", {"path": made})]),
            ]
        )

    def reads(self, body, name):
        return f"+++ {name}" in str(body["messages"])

    def rewrite(self, body, line):
        """Writes back a file that it has just read, unless it was told of a change."""
        *_, asked, answered = [None, *body["messages"]]
        calls = [block for block in asked["content"] if block["type"] == "tool_use"] if asked else []
        if (
            len(calls) == len(answered["content"]) == 1
            and calls[0]["name"] == "read"
            and "is_error" not in answered["content"][0]
        ):
            return write(calls[0]["input"]["path"], f"{line}\n" + answered["content"][0]["content"])
        return None


class User:
    def __init__(self, seed, editor, ledger, restart, counts):
        self.random, self.editor, self.restart, self.counts = random.Random(f"user {seed}"), editor, restart, counts
        self.ledger, self.pending, self.left, self.log = ledger, [], [], []

    def type(self):
        if buffers := [buffer for buffer in self.editor.buffers.values() if buffer.path.exists()]:
            buffer, is_line = self.random.choice(buffers), self.random.random() < 0.33
            key, at = self.ledger.letter(TYPED_LINE if is_line else TYPED), self.random.randint(0, len(buffer.text))
            if at == len(buffer.text) and not is_line:  # each save would add a final newline
                at = 0
            at -= buffer.text[at - 1 : at + 1] == "\r\n"
            if not self.editor.confirms and self.ledger.is_spoiled_around(buffer.text, at, buffer.undo):
                self.ledger.placeless.add(key)
                self.counts["keys before a repair"] += 1
            else:
                self.ledger.typed(buffer.text, at, key)
            self.editor.type(buffer.path, key + ("\r\n" if "\r" in buffer.text else "\n") * is_line, at)
            self.log.append((key, buffer.path.name, len(self.editor.edits)))
            self.counts["keys"] += 1

    def meet_edit(self):
        """An edit of a file that the editor never reports is taken on trust, so only others are dropped."""
        chance = self.random.random()
        is_reported = any(path.as_uri() in str(self.editor.edits[-1]) for path in self.editor.buffers)
        if chance < 0.25:
            self.type()
        elif chance < 0.26 and is_reported and "confirm" not in self.editor.extensions:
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
            "revert a file": 2,
            "kill": 0.5,
        }
        match action := self.random.choices(list(choices), list(choices.values()))[0]:
            case "type":
                self.type()
            case "open" if (editor.root / name).exists():
                editor.open(name)
                await editor.request("mini/state")  # nobody types within a round trip of opening a file
            case "undo" if buffer and buffer.undo and self.ledger.undone(buffer.text, buffer.undo[-1]):
                editor.undo(name)
            case "save":
                editor.save(name)
            case "close" if buffer and buffer.text == buffer.saved:
                editor.close(name)
            case "run":
                self.send("run", "Go on")
            case "cancel" | "revert":
                self.send(action)
            case "revert a file":
                self.send("revert", {"uri": editor.uri(name)})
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
            self.left += result.get("left", []) if isinstance(result, dict) else []
        self.pending = []

    async def revert_all(self):
        with contextlib.suppress(JsonRpcException):
            while True:
                self.left += (await self.editor.command("revert"))["left"]


def has_made_a_file_anew(editor):
    deleted = set()
    for step in (step for sent in editor.edits for step in sent.get("documentChanges", ())):
        if step.get("kind") == "delete":
            deleted.add(step["uri"])
        elif step.get("kind") == "create" and step["uri"] in deleted and step["uri"].endswith(MADE[0]):
            return True
    return False


def check_results(api, ledger, editor, model):
    """An edit that was reported as made was made. With a client that confirms, one that was refused was not."""
    blocks = [block for request in api.requests for message in request["messages"] for block in message["content"]]
    calls = {block["id"]: block for block in blocks if block["type"] == "tool_use"}
    for result in (block for block in blocks if block["type"] == "tool_result"):
        if (call := calls[result["tool_use_id"]])["name"] == "edit" and call["input"] in model.inputs:
            was_made = words(call["input"]["edits"][0]["new_string"]) in ledger.shown
            if not result.get("is_error"):
                assert was_made, (call, result)
            elif "confirm" in editor.extensions and not re.search("(?i)interrupted|did not answer", str(result)):
                assert not was_made, (call, result)


async def check_reverts(user, texts):
    """What is left of the model's work is under review, in a hunk that the user had a hand in, or named as failed."""
    review = {file["path"]: file["hunks"] for file in await user.editor.request("mini/changes")}
    for name, text in texts.items():
        for number, line in enumerate(lines := text.split("\n")):
            if set(words(line)) - user.ledger.redone:
                hunks = [hunk for hunk in review.get(name, ()) if 0 <= number - hunk["line"] < hunk["count"]]
                assert hunks, f"{name}:{number + 1} is neither reverted nor under review"
                assert user.left, f"{name}:{number + 1} stays, and no revert said so"
                around = "".join(lines[max(hunks[0]["line"] - 1, 0) : hunks[0]["line"] + hunks[0]["count"] + 1])
                is_excused = any(entry[0] == "undo" for entry in user.log) or any(": " in place for place in user.left)
                assert letters(around, TYPED, TYPED_LINE) or is_excused, f"{name}:{number + 1} was not reverted"


async def one_run(seed, editor, api, env, counts):
    async def restart():
        if editor.profile == "plain":  # only the server that sent an edit can know that it was misplaced
            editor.before_edit = None
            await until(lambda: not any(ledger.is_spoiled(each.text, each.undo) for each in editor.buffers.values()))
            editor.before_edit = lambda: "drop"
        await editor.kill()
        editor.before_edit = user.meet_edit
        editor.new_client()
        await editor.start(env, SETTINGS)
        with contextlib.suppress(JsonRpcException):  # there may be no conversation yet
            await editor.command("resume")

    root, ran = editor.root, editor.root.parent / "ran"
    ledger = Ledger()
    user = User(seed, editor, ledger, restart, counts)
    for path in [*editor.buffers, *(root / name for name in FILES + MADE)]:
        editor.close(path)
        path.unlink(missing_ok=True)
    ending = user.random.choice(["\n", "\r\n"])
    put(root, {name: ledger.original(ending, user.random.choice(["", ending])) for name in FILES})
    ran.write_text("")
    await editor.command("new")
    await editor.command("keep")
    editor.lag, editor.before_edit = user.random.choice([0, 0, 0.002, 0.02]), user.meet_edit
    editor.answer = user.random.choice(["yes", "no"])
    model = api.otherwise = Model(seed, ledger, counts)

    def change(buffer, splices):
        Editor.change(editor, buffer, splices)
        ledger.shown.update(buffer.text)

    editor.change = change
    editor.open(FILES[0])
    user.send("run", "Start")
    for _ in range(25):
        await asyncio.sleep(user.random.random() / 100)
        await user.act()
    await user.finish()
    api.otherwise = "Done."
    assert (await editor.run("One more"))["status"] == "done"
    await user.revert_all()
    editor.before_edit = None
    for buffer in editor.buffers.values():
        editor.flush(buffer)

    texts = {name: editor.text(name) for name in FILES + MADE if (root / name).exists()}
    try:
        assert api.refused == []
        assert all(count == 1 for count in Counter(ran.read_text().split()).values()), ran.read_text()
        may_lack = editor.answer == "yes" and any(place.startswith(("new", "dir/moved")) for place in user.left)
        ledger.check(texts, may_lack=may_lack, made_anew=MADE[0] if has_made_a_file_anew(editor) else None)
        check_results(api, ledger, editor, model)
        await check_reverts(user, texts)
    except AssertionError as error:
        error.add_note(f"{texts}\nexpected {ledger.files}\nleft {user.left}\nafter {user.log}\nand {editor.edits}")
        raise
    counts.update({"runs": 1, "requests": len(api.requests), "edits": len(editor.edits)})
    for record in (api.requests, api.headers, editor.edits, editor.events):
        record.clear()


async def simulate(seeds, folder):
    """Returns what happened, in numbers. One server serves several runs, unless it is killed."""
    counts, api = Counter(), FakeApi()
    root, env = folder / "project", environment(folder / "home", api)
    root.mkdir()
    editor = await Editor(root, *CLIENTS[seeds[0] // RUNS_A_SERVER % len(CLIENTS)]).start(env, SETTINGS)
    try:
        for seed in seeds:
            try:
                async with asyncio.timeout(120):
                    await one_run(seed, editor, api, env, counts)
            except Exception as error:
                error.add_note(f"seed {seed}, {editor.profile} with {editor.extensions}")
                raise
    finally:
        await editor.stop()
        api.close()
    return counts


def main(first, count):
    counts = Counter()
    for start in range(first, first + count, RUNS_A_SERVER):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts += asyncio.run(simulate(range(start, start + RUNS_A_SERVER), Path(folder).resolve()))
            except AssertionError, TimeoutError:
                counts["FAILED"] += 1
                traceback.print_exc()
    print(dict(counts))
    sys.exit("FAILED" in counts)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
