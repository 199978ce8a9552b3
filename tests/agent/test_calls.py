"""The order of a reply's calls, and the gate, seen by a tool that notes all that is done with it."""

import pytest

from mini_lsp.base.events import CallEnded
from mini_lsp.session.session import Request
from mini_lsp.tools import OUTPUT_LIMIT, Action, Arguments, Effects, MiniError, Output, Tool
from tests.rig import NO_OVERLAY
from tests.rig.api import Call, Reply, bash, edit, write

TASK = Request(prompt="Do it")


class Probe(Arguments):
    name: str
    writes: bool = False
    result: str = "ok"


def probe(steps, **options):
    async def declare(args, scope):
        steps.append(f"declare {args.name}")
        paths = (scope.workspace.resolve(args.name),)

        async def run():
            steps.append(f"run {args.name}")
            if args.result == "error":
                raise MiniError("It went wrong.")
            return Output("x" * 2 * OUTPUT_LIMIT if args.result == "long" else args.result)

        return Action(args.name, Effects(writes=paths) if args.writes else Effects(reads=paths), run)

    return Tool("probe", "Notes its steps.", Probe, declare, **options)


def reads(name, **more):
    return Call("probe", {"name": name, **more})


def writes(name):
    return Call("probe", {"name": name, "writes": True})


async def test_each_call_is_declared_once_though_one_question_covers_them_all(open_session, api):
    steps = []
    session = open_session(tools=[probe(steps)], mode="ask")
    session.editor.answer = "yes"
    api.script(Reply(writes("a"), writes("b"), writes("c")))

    await session.run(TASK)

    assert steps == ["declare a", "declare b", "declare c", "run a", "run b", "run c"]
    assert [question.detail for question in session.editor.questions] == ["a\nb\nc"]


async def test_a_call_that_looks_at_the_project_is_declared_in_its_turn(open_session, api):
    steps = []
    session = open_session(tools=[probe(steps, declares_in_turn=True)], mode="ask")
    session.editor.answer = "yes"
    api.script(Reply(writes("a"), writes("b")))

    await session.run(TASK)

    assert steps == ["declare a", "run a", "declare b", "run b"]


async def test_a_read_after_a_write_waits_for_it(open_session, api):
    steps = []
    session = open_session(tools=[probe(steps)])
    api.script(Reply(reads("a"), writes("b"), reads("c")))

    await session.run(TASK)

    assert [step for step in steps if step.startswith("run")] == ["run a", "run b", "run c"]


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ({"mode": "ask"}, "The user did not allow this."),
        ({"permissions": {"deny": ["Edit(a)"]}}, "The user's rule Edit(a) denies this."),
        ({"permissions": {"ask": ["probe"]}}, "The user did not allow this."),
    ],
)
async def test_a_call_that_is_refused_never_runs(open_session, api, settings, result):
    steps = []
    session = open_session(tools=[probe(steps)], **settings)
    api.script(writes("a"))

    await session.run(TASK)

    assert steps == ["declare a"]
    assert api.result().startswith(result)


async def test_a_rule_that_is_set_while_the_question_is_open_outranks_the_yes(open_session, api):
    steps = []
    session = open_session(tools=[probe(steps)], mode="ask")

    async def deny_and_agree(question):
        await session.choose({"permissions": {"deny": ["Edit(a)"]}})
        return "yes"

    session.editor.answer = deny_and_agree
    api.script(writes("a"))

    await session.run(TASK)

    assert steps == ["declare a"]


async def test_an_error_is_a_result_and_a_long_result_is_cut(open_session, api):
    session = open_session(tools=[probe([])])
    api.script(Reply(reads("a", result="error"), reads("b", result="long")))

    assert (await session.run(TASK)).status == "done"

    head, note, tail = api.result(1).split("\n")
    assert (api.result(0), head, tail) == ("It went wrong.", "x" * 16_666, "x" * 33_333)
    assert note.startswith("[... 50,001 bytes cut, in line 1. To see them, read or grep ")


async def test_a_row_of_deletes_is_one_question(open_session, api, root):
    session = open_session({"a": "1\n", "b": "2\n"})
    session.editor.answer = "yes"
    api.script(Reply(Call("delete", {"path": "a"}), Call("delete", {"path": "b"})))

    await session.run(TASK)

    assert (len(session.editor.questions), list(root.iterdir())) == (1, [])


async def test_a_file_made_earlier_in_the_reply_is_deleted_after_a_question_about_a_command(open_session, api, root):
    session = open_session(**NO_OVERLAY)
    session.editor.answer = "yes"
    api.script(Reply(bash("true; date > /dev/null; make -v"), write("tmp", "x\n"), Call("delete", {"path": "tmp"})))

    await session.run(TASK)

    assert (api.result(), len(session.editor.questions), list(root.iterdir())) == ("Deleted tmp.", 1, [])


async def test_a_result_says_how_many_lines_changed_and_where(open_session, api):
    session = open_session({"f.sql": "a\nb\nc\nd\n-- old\n-- older\ne\n"})
    api.script(edit("f.sql", "-- old\n-- older\n", "++ new\n"))

    await session.run(TASK)

    [result] = session.editor.seen(CallEnded)
    assert (result.added, result.removed, result.line) == (1, 2, 4)


@pytest.mark.parametrize("change", ["apply", "move", "delete"])
async def test_a_tool_cannot_change_a_file_that_it_did_not_declare(open_session, api, root, change):
    async def declare(args, scope):
        async def run():
            if change == "apply":
                await scope.changes.apply({root / "f": lambda text: "new\n"})
            elif change == "move":
                await scope.changes.move(root / "f", root / "declared")
            else:
                await scope.changes.delete(root / "f", await scope.changes.look(root / "f"))

        return Action("Slip", Effects(writes=(root / "declared",)), run)

    session = open_session({"f": "old\n"}, tools=[Tool("slip", "Slips.", Arguments, declare)])
    api.script(edit("f", "old", "mine"), Call("slip"))

    await session.run(TASK)

    assert api.result() == "f was not changed: the tool's `Effects.writes` did not name it."
    assert (root / "f").read_text() == "mine\n"
