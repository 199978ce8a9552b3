"""The fold from events to entries, and the updates that keep a client's copy the same."""

import itertools
import random
from pathlib import Path

import pytest

from mini_lsp.base import events
from mini_lsp.base.events import Answered, CallEnded, CallOutput, CallStarted, Discard, End, Text, Thinking
from mini_lsp.lsp.as_json import encode_entry, encode_update
from mini_lsp.session.transcript import LIVE_OUTPUT, Transcript
from tests.rig.api import Reply, Think, edit, write


def apply(entries, update):
    """As docs/protocol.md tells a client to."""
    ids = [entry["id"] for entry in entries]
    match update:
        case {"type": "put", "entry": entry} if entry["id"] in ids:
            entries[ids.index(entry["id"])] = entry
        case {"type": "put", "entry": entry}:
            entries.append(entry)
        case {"type": "append"}:
            entries[ids.index(update["id"])]["text"] += update["text"]
        case {"type": "remove"}:
            del entries[ids.index(update["id"])]
        case {"type": "clear"}:
            entries.clear()


def fold(steps):
    """The entries after these events and numbered questions. A client's copy must equal them after every step."""
    transcript, copy = Transcript(), []
    for step in steps:
        updates = transcript.follow(step) if isinstance(step, events.Event) else transcript.ask(*step)
        for update in updates:
            apply(copy, encode_update(update, Path.as_uri))
        assert copy == [encode_entry(entry, Path.as_uri) for entry in transcript.entries]
    return copy


def fields(entries, *names):
    return [tuple(entry[name] for name in names) for entry in entries]


STARTED = CallStarted("c", "bash", "ls")
TEXTS = {
    "pieces of one kind are joined": (
        [Thinking("a"), Thinking("b"), Text("c"), Text("d")],
        [("thinking", "ab"), ("text", "cd")],
    ),
    "an empty piece is no entry": ([Text(""), Thinking("a"), Text(""), Thinking("b")], [("thinking", "ab")]),
    "each reply has its own entry": ([Text("a", reply="1"), Text("b", reply="2")], [("text", "a"), ("text", "b")]),
    "a steering message parts a reply": (
        [Text("a"), events.UserMessage("wait"), Text("b")],
        [("text", "a"), ("prompt", "wait"), ("text", "b")],
    ),
    "another task parts nothing": (
        [Text("a", task="A"), Text("x", task="B"), Text("b", task="A")],
        [("text", "ab"), ("text", "x")],
    ),
    "a dropped reply leaves its calls, and the next try begins anew": (
        [Thinking("a"), STARTED, Text("b"), Discard(), Text("c")],
        [("call", ""), ("text", "c")],
    ),
    "a dropped reply spares an earlier one": ([Text("a", reply="1"), Discard(reply="2")], [("text", "a")]),
    "a dropped reply spares another task": (
        [Text("a", task="A"), Text("x", task="B"), Discard(task="A")],
        [("text", "x")],
    ),
    "output is joined": ([STARTED, CallOutput("c", "a"), CallOutput("c", "b")], [("call", "ab")]),
    "a result replaces the output, for good": (
        [STARTED, CallOutput("c", "a"), CallEnded("c", True, "b"), CallOutput("c", "late")],
        [("call", "b")],
    ),
    "long output keeps its end": (
        [STARTED, CallOutput("c", "a" * 2 * LIVE_OUTPUT), CallOutput("c", "b")],
        [("call", "a" * (LIVE_OUTPUT - 1) + "b")],
    ),
    "an end has a reason but no answer": ([End("done", "a"), End("failed", "b")], [("end", ""), ("end", "b")]),
    "a reset forgets all": (
        [STARTED, Text("a"), events.Reset(None), CallEnded("c", True, ""), Discard(), Text("b")],
        [("text", "b")],
    ),
}


@pytest.mark.parametrize(("steps", "expected"), TEXTS.values(), ids=TEXTS)
def test_kinds_and_texts(steps, expected):
    assert fields(fold(steps), "kind", "text") == expected


def test_an_end_stops_the_open_calls_of_its_own_task():
    started = [CallStarted(call, "bash", call, task=task) for task, call in ("A1", "A2", "A3", "B3")]
    ended = [CallEnded("1", True, "", task="A"), CallEnded("2", False, "", task="A"), End("cancelled", "", task="A")]
    statuses = [entry["status"] for entry in fold(started + ended)]
    assert statuses == ["done", "failed", "stopped", "running", "cancelled"]


def test_a_question_has_its_answer_s_label():
    asked = [(number, events.Question("Run it?")) for number in (1, 2, 3)]
    entries = fold([*asked, Answered(1, "yes"), Answered(2, None)])
    assert fields(entries, "question", "answer") == [(1, "Allow once"), (2, "Closed"), (3, None)]


def random_task(chance, task, question_numbers):
    """Steps in any order, so also results of calls that never began and answers to nothing."""
    steps, reply, question = [], 0, 0
    for _ in range(60):
        if chance.random() < 0.1:
            reply += 1
        source = {"task": task, "reply": f"{task}{reply}"}
        call, text = chance.choice("12"), chance.choice(["", "a", "b\n", "é"])
        if chance.random() < 0.05:
            question = next(question_numbers)
            steps.append((question, events.Question("Run it?", text, task=task)))
        choices = [
            Text(text, **source),
            Text(text, **source),
            Thinking(text, **source),
            Discard(**source),
            CallStarted(call, "edit", "Edit a", Path("a").absolute(), **source),
            CallOutput(call, text * chance.choice([1, LIVE_OUTPUT]), **source),
            CallEnded(call, chance.random() < 0.5, text, "a diff", 2, 1, 7, **source),
            Answered(question, chance.choice(["yes", None]), task=task),
            chance.choice([events.UserMessage(text, task=task), events.Notice(text, task=task)]),
            End(chance.choice(["done", "failed"]), text, task=task),
        ]
        steps.append(chance.choice(choices))
    return steps


def interleaved(chance, first, second):
    turns = [iter(first)] * len(first) + [iter(second)] * len(second)
    chance.shuffle(turns)
    return [next(turn) for turn in turns]


def without_ids(entries):
    return [{**entry, "id": None} for entry in entries]


@pytest.mark.parametrize("seed", range(30))
def test_updates_rebuild_the_entries_and_two_tasks_leave_each_other_alone(seed):
    chance, question_numbers = random.Random(seed), itertools.count(1)
    tasks = {task: random_task(chance, task, question_numbers) for task in "AB"}
    steps = interleaved(chance, tasks["A"], tasks["B"])
    together = fold(steps)
    for task, own_steps in tasks.items():
        own_entries = [entry for entry in together if entry["task"] == task]
        assert without_ids(own_entries) == without_ids(fold(own_steps))

    cut = chance.randrange(len(steps))
    assert without_ids(fold([*steps[:cut], events.Reset(None), *steps[cut:]])) == without_ids(fold(steps[cut:]))


async def test_the_server_s_entries_are_what_its_updates_have_built(start, api):
    editor = await start({"a.txt": "one\ntwo\n"}, extensions=("save", "transcript"))
    updates = []
    editor.on("mini/update", updates.append)
    api.script(Reply("Void.", cut="error"), Reply(Think("Hmm."), edit("a.txt", "two", "2\n3")), "Edited.")
    await editor.run("Count")
    entries = await editor.request("mini/entries")
    assert [entry["kind"] for entry in entries] == ["prompt", "notice", "thinking", "call", "text", "end"]
    assert fields(entries[3:4], "uri", "added", "removed", "line") == [(editor.uri("a.txt"), 2, 1, 1)]
    copy = []
    for update in updates:
        apply(copy, update)
    assert copy == entries


@pytest.mark.parametrize("ending", [CallStarted("a", "write", "Write f"), Discard(), End("cancelled", "Cancelled.")])
def test_a_draft_is_one_entry_until_its_call_begins_or_never_will(ending):
    drafts = [events.Draft("write", "2 kB"), events.Draft("write", "4 kB")]
    assert [(entry["title"], entry["status"]) for entry in fold(drafts)] == [("4 kB", "running")]
    assert [{**entry, "id": ""} for entry in fold([*drafts, ending])] == [{**each, "id": ""} for each in fold([ending])]


async def test_a_long_write_shows_progress_while_it_streams(start, api):
    editor = await start()
    api.script(Reply(write("src/a.py", "x" * 5000), chunk=100))
    await editor.run()
    assert [tool["name"] for tool in api.requests[0]["tools"] if tool.get("eager_input_streaming")] == ["write"]
    assert [event["title"] for event in editor.events if event["type"] in ("draft", "call")] == [
        "write src/a.py: 2 kB so far",
        "write src/a.py: 4 kB so far",
        "Write src/a.py",
    ]
