"""Two tasks in one server share the project, and nothing else."""

import asyncio
import threading

from mini_lsp.base.events import CallEnded, CallStarted, End, Text
from mini_lsp.session.session import Request
from tests.rig.api import Reply, bash, edit, read, write
from tests.rig.editor import until


def in_step(api, **scripts):
    """Each prompt has its own replies. No reply comes until every task has asked for that step."""
    together = threading.Barrier(len(scripts), timeout=30)

    def step(body):
        together.wait()
        return scripts[prompt_of(body)].pop(0)

    api.otherwise = step


def prompt_of(body):
    return body["messages"][0]["content"][-1]["text"]


def results_of(api, prompt):
    last = max(number for number, body in enumerate(api.requests) if prompt_of(body) == prompt)
    return [block["content"] for block in api.results(last)]


async def test_each_has_its_own_mode_rules_model_and_changes(open_session, api, root):
    session = open_session({"a": "1\n", "b": "1\n", "private": "for one only\n"})
    in_step(
        api,
        one=[Reply(read("private"), edit("a", "1", "2")), "One is done."],
        two=[Reply(read("private"), edit("b", "1", "2")), "Two is done."],
    )
    limited = {"mode": "plan", "model": "claude-haiku-5-5", "permissions": {"deny": ["Read(private)"]}}

    one, two = await asyncio.gather(
        session.run(Request(prompt="one")), session.run_beside(Request(prompt="two", **limited))
    )

    assert (one.status, one.text, one.changed) == ("done", "One is done.", ["a"])
    assert (two.status, two.text, two.changed) == ("done", "Two is done.", [])
    assert [(root / name).read_text() for name in "ab"] == ["2\n", "1\n"]
    assert results_of(api, "one") == ["for one only\n", "Edited a."]
    assert "Read(private) denies this" in results_of(api, "two")[0]
    assert {(prompt_of(body), body["model"]) for body in api.requests} == {
        ("one", "claude-opus-5-5"),
        ("two", "claude-haiku-5-5"),
    }
    assert one.conversation == session.state().conversation != two.conversation


async def test_events_name_their_task_and_reply(open_session, api):
    session = open_session({"a": "", "b": ""})
    in_step(api, one=[Reply("First", read("a")), "Last"], two=[Reply("First", read("b")), "Last"])

    ends = await asyncio.gather(session.run(Request(prompt="one")), session.run_beside(Request(prompt="two")))

    replies = set()
    for end, title in zip(ends, ["Read a", "Read b"], strict=True):
        own = [event for event in session.editor.seen(Text | CallStarted | CallEnded | End) if event.task == end.task]
        first, call, result, last, ended = own
        assert (first.text, call.title, last.text, ended) == ("First", title, "Last", end)
        assert first.reply == call.reply == result.reply
        replies |= {first.reply, last.reply}
    assert len(replies - {None}) == 4


async def test_edits_of_one_file_both_land_and_revert_takes_back_one_task_at_a_time(open_session, api, root):
    session = open_session({"f": "a\n-\n-\n-\nb\n"})
    in_step(api, one=[edit("f", "a", "A"), "Done."], two=[edit("f", "b", "B"), "Done."])

    await asyncio.gather(session.run(Request(prompt="one")), session.run_beside(Request(prompt="two")))

    assert (root / "f").read_text() == "A\n-\n-\n-\nB\n"
    await session.changes.revert_last_task()
    assert (root / "f").read_text() in ("A\n-\n-\n-\nb\n", "a\n-\n-\n-\nB\n")
    await session.changes.revert_last_task()
    assert (root / "f").read_text() == "a\n-\n-\n-\nb\n"


async def test_what_their_commands_change_is_told_apart(open_session, api):
    session = open_session(permissions={"allow": ["Bash"]})
    in_step(api, one=[bash("touch a; sleep 0.3"), "Done."], two=[bash("touch b; sleep 0.3"), "Done."])

    one, two = await asyncio.gather(session.run(Request(prompt="one")), session.run_beside(Request(prompt="two")))

    assert (one.changed, two.changed) == (["a"], ["b"])


async def test_one_is_cancelled_at_its_question_and_the_other_goes_on(open_session, api, root):
    session = open_session()
    session.editor.answer = lambda question: asyncio.Event().wait()
    api.script(write("a", "new\n"))
    asking = await session.run_beside(Request(prompt="one", mode="ask", wait=False))
    await until(lambda: session.questions.open)
    assert session.questions.open.task == asking.task

    api.script(write("b", "new\n"))
    assert (await session.run(Request(prompt="two"))).changed == ["b"]
    await session.cancel(asking.task)

    assert [(end.task == asking.task, end.status) for end in session.editor.seen(End)] == [
        (False, "done"),
        (True, "cancelled"),
    ]
    assert not (root / "a").exists() and not session.is_busy
