"""Two tasks in one server share the project, and nothing else."""

import asyncio
import threading

import pytest

from mini_lsp.base.events import CallEnded, CallStarted, End, Notice, Question, Text
from mini_lsp.session.session import Request
from mini_lsp.session.transcripts import Transcripts
from tests.rig.api import Reply, bash, edit, read, write
from tests.rig.editor import until

PLAN_ONLY_READS = "Plan mode only reads."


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


async def held_beside(session, api, *calls, **settings):
    """Starts a task beside, whose first reply waits. Returns a function that lets it go on, and gives its outcome."""
    go = threading.Event()
    asked = len(api.requests)
    api.script(Reply(lambda: go.wait(30), *calls))
    running = asyncio.create_task(session.run_beside(Request(prompt="two", **settings)))
    await until(lambda: len(api.requests) > asked)

    async def finish():
        go.set()
        return await running

    return finish


@pytest.mark.parametrize("plan_is", ["configured", "chosen"])
async def test_accepting_a_plan_leaves_the_other_conversation_in_plan(open_session, api, plan_is):
    session = open_session(mode="plan" if plan_is == "configured" else "edit")
    if plan_is == "chosen":
        await session.choose({"mode": "plan"})
    one = await session.run(Request(prompt="one"))
    finish = await held_beside(session, api, write("b", "new\n"))

    api.script(write("a", "new\n"))
    assert (await session.accept(Request())).changed == ["a"]
    two = await finish()

    assert two.changed == [] and results_of(api, "two")[0].startswith(PLAN_ONLY_READS)
    await session.resume(two.conversation)
    api.script(write("b", "new\n"))
    assert (session.state().mode, (await session.run(Request(prompt="more"))).changed) == ("plan", [])
    await session.resume(one.conversation)
    assert session.state().mode == "edit"


async def test_a_task_beside_has_its_mode_before_it_has_begun(open_session, api):
    session = open_session(mode="plan")
    await session.run(Request(prompt="one"))
    api.otherwise = lambda body: (
        write("b", "new\n") if prompt_of(body) == "two" and not body["messages"][1:] else "Done."
    )

    await session.run_beside(Request(prompt="two", wait=False))
    await session.accept(Request())
    await until(lambda: not session.is_busy)

    assert results_of(api, "two")[0].startswith(PLAN_ONLY_READS)


@pytest.mark.parametrize(
    ("its_own", "chosen", "result"),
    [
        ("plan", ["auto"], PLAN_ONLY_READS),
        ("ask", ["edit"], "The user did not allow this."),
        ("edit", ["plan"], PLAN_ONLY_READS),
        ("auto", ["ask"], "The user did not allow this."),
        ("ask", ["plan", "auto"], "The user did not allow this."),
        ("edit", ["plan", "edit"], "Wrote b."),
    ],
)
async def test_a_chosen_mode_narrows_a_task_beside_and_never_widens_it(open_session, api, its_own, chosen, result):
    session = open_session()
    finish = await held_beside(session, api, write("b", "new\n"), mode=its_own)

    for mode in chosen:
        await session.choose({"mode": mode})
    await finish()

    assert results_of(api, "two")[0].startswith(result)
    assert session.state().mode == chosen[-1]


async def test_a_chosen_mode_holds_through_new_and_resume_and_so_does_leaving_plan(open_session):
    session = open_session()
    await session.choose({"mode": "auto"})
    first = await session.run(Request(prompt="one"))
    await session.choose({"mode": "ask"})
    await session.choose({"mode": "plan"})

    await session.new()
    assert session.state().mode == "plan"
    second = await session.run(Request(prompt="two"))
    await session.accept(Request())
    await session.new()
    assert session.state().mode == "ask"
    await session.resume(first.conversation)
    assert session.state().mode == "plan"

    await session.choose({"mode": "plan"})
    await session.resume(second.conversation)
    assert session.state().mode == "plan"


async def test_another_server_resumes_a_conversation_in_its_own_mode(open_session):
    earlier = open_session()
    await earlier.choose({"mode": "auto"})
    await earlier.run(Request(prompt="one"))
    await earlier.new()

    session = open_session(mode="ask")
    await session.resume()

    assert session.state().mode == "ask"


async def test_each_has_its_own_transcript_and_a_question_or_warning_reaches_the_screen(open_session, api):
    session, transcripts = open_session({"a": ""}), Transcripts()
    session.editor.answer = lambda question: session.editor.events.append(question) or "yes"
    in_step(api, one=[read("a"), "One is done."], two=[write("b", "new\n"), "Two is done."])

    one, two = await asyncio.gather(
        session.run(Request(prompt="one")), session.run_beside(Request(prompt="two", mode="ask"))
    )
    notices = [Notice("A remark", task=two.task), Notice("A warning", "warning", task=two.task)]
    for event in session.editor.events + notices:
        if isinstance(event, Question):
            transcripts.ask(1, event)
        else:
            transcripts.follow(event)

    def said(transcript, task):
        return [
            entry.text if entry.kind in ("prompt", "text", "notice") else entry.kind
            for entry in transcript.entries
            if entry.task == task
        ]

    assert said(transcripts.shown, one.task) == ["one", "call", "One is done.", "end"]
    assert said(transcripts.shown, two.task) == ["question", "A warning"]
    assert [entry.answer for entry in transcripts.shown.entries if entry.kind == "question"] == ["Allow once"]
    beside = transcripts.of(two.task)
    assert said(beside, two.task) == ["two", "call", "question", "Two is done.", "end", "A remark", "A warning"]
    assert said(beside, one.task) == []
