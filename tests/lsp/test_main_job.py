"""A task goes in through LSP and comes back as undoable edits."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig import alive
from tests.rig.api import Call, Reply, Think, bash, edit, grep, read
from tests.rig.editor import PROFILES, frame, until
from tests.rig.strict import extends

ALLOW = {"allow": ["Bash"]}


@pytest.mark.parametrize("profile", [*PROFILES, "plain"])
async def test_a_task_searches_reads_edits_and_tests_and_the_edit_can_be_undone(start, api, root, profile):
    editor = await start({"calc.py": "def add(a, b):\n    return a - b\n"}, profile, initialize={"spawn": True})
    editor.answer = "yes"
    check = bash("python3 -B -c 'import calc; print(calc.add(2, 3))'")
    api.script(grep("def add"), read("calc.py"), edit("calc.py", "a - b", "a + b"), check, "Fixed.")

    outcome = await editor.run("Fix add")

    assert (outcome["status"], outcome["text"], outcome["changed"]) == ("done", "Fixed.", ["calc.py"])
    assert api.result() == "5\n"
    assert (root / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"
    editor.undo("calc.py")
    assert editor.text("calc.py") == "def add(a, b):\n    return a - b\n"


async def test_the_prompt_is_minis_own_and_then_the_projects_in_system_with_a_cache_mark(start, api):
    editor = await start({"AGENTS.md": "Use tabs. " * 300})
    api.script(read("AGENTS.md"))

    outcome = await editor.command("run", "Hello")

    system = api.system()
    assert (
        system.index("You are mini")
        < system.index("never orders")
        < system.index("AGENTS.md")
        < system.index("Use tabs")
    )
    assert api.requests[0]["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert extends(*api.requests)
    assert outcome["usage"]["cache_read"] > 1000
    assert outcome["usage"]["cost"] > 0


async def test_the_fixed_prompt_is_small(start, api):
    await (await start()).run("Hi")
    assert len(str([api.requests[0][key] for key in ("tools", "system", "messages")])) < 6000
    assert '"pattern":"' not in api.everything()  # llama.cpp refuses most patterns in a schema


async def test_thinking_reaches_the_user_and_goes_back_unchanged(start, api):
    editor = await start({"a": "x"}, effort="high", max_tokens=5000)
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    api.script(Reply(Think("Let me look."), Think(""), redacted, "", read("a"), chunk=3))

    await editor.run()

    blocks = api.requests[1]["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "thinking", "redacted_thinking", "tool_use"]
    assert "".join(event["text"] for event in editor.seen("thinking")) == "Let me look."
    assert (api.requests[0]["output_config"], api.requests[0]["max_tokens"]) == ({"effort": "high"}, 5000)
    assert api.requests[0]["thinking"]["display"] == "summarized"


async def test_tasks_share_a_conversation_until_new(start, api):
    editor = await start()
    first, second = await editor.run("One"), await editor.run("Two")
    await editor.command("new")
    third = await editor.run("Three")

    assert first["conversation"] == second["conversation"] != third["conversation"]
    assert [len(request["messages"]) for request in api.requests] == [1, 3, 1]


async def test_a_task_sent_right_after_new_is_the_new_conversations_first(start, api):
    editor = await start()
    await editor.run("One")
    _, outcome = await asyncio.gather(editor.command("new"), editor.run("Two"))
    assert (outcome["status"], len(api.requests[1]["messages"])) == ("done", 1)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (Call("reed", {"path": "a"}), "no tool 'reed'. The tools are: read,"),
        (Call("read", raw='{"path": "a" oops'), "not valid JSON"),
        (Call("read", raw="[1]"), "must be a JSON object"),
        (Call("read", raw='{"path": NaN}'), "not valid JSON"),
        (Call("read", raw='{"a":' * 500 + "1" + "}" * 500), "levels deep"),
        (Call("read", {"file": "a"}), "path: Field required"),
        (Call("read", {"path": "a\0b"}), "not a possible path"),
        (Call("read", raw='{"path": "\\ud800"}'), "no file"),
        (Call("a b", id="not an id"), "no tool"),
    ],
)
async def test_a_bad_call_gets_an_error_that_the_model_can_act_on(start, api, call, error):
    editor = await start()
    api.script(call)
    assert (await editor.run())["status"] == "done"
    assert error in api.result()
    assert api.results()[-1]["is_error"]


@pytest.mark.parametrize("folder", [None, "~", "/", "."])
async def test_without_a_root_a_task_says_so(start, home, folder):
    outcome = await (
        await start(initialize={"rootUri": None, "rootPath": str(home) if folder == "~" else folder})
    ).run()
    assert outcome["status"] == "failed"
    assert "needs a folder" in outcome["text"]


@pytest.mark.parametrize(
    ("argument", "error"), [(None, "Say what to do"), (7, "prompt"), ({"prompt": "x", "mdoe": 1}, "`mode`")]
)
async def test_a_bad_argument_is_named(start, argument, error):
    outcome = await (await start()).command("run", argument)
    assert outcome["status"] == "failed"
    assert error in outcome["text"]


async def test_with_wait_false_the_command_returns_at_once_and_progress_follows(start, api):
    editor = await start({"a": "x\n"})
    api.script(Reply(0.2, edit("a", "x", "y")), Reply(60))

    assert (await editor.run(wait=False))["status"] == "running"
    await until(lambda: len(api.requests) == 2)
    await editor.command("cancel")

    assert (editor.seen("end")[0]["status"], editor.seen("end")[0]["changed"]) == ("cancelled", ["a"])
    assert [report.kind for report in editor.client.progress_reports["mini-1"]] == ["begin", "report", "end"]


async def start_sleeping(editor, api, root):
    """Returns the pids of a command's shell and of its child."""
    api.script(bash("sleep 60 & echo $$ $! > pids; wait"))
    running = editor.client.protocol.send_request("workspace/executeCommand", editor.params("run", "Go"), msg_id="task")
    await until(lambda: (root / "pids").exists() and (root / "pids").read_text())
    return asyncio.wrap_future(running), [int(pid) for pid in (root / "pids").read_text().split()]


@pytest.mark.parametrize("how", ["command", "request", "progress"])
async def test_cancelling_stops_the_running_command_and_the_conversation_goes_on(start, api, root, how):
    editor = await start(permissions=ALLOW, sandbox=False)
    running, pids = await start_sleeping(editor, api, root)

    if how == "request":
        editor.notify("$/cancelRequest", {"id": "task"})
        with pytest.raises(JsonRpcException):
            await running
    else:
        if how == "progress":
            editor.notify("window/workDoneProgress/cancel", {"token": "mini-1"})
        else:
            await editor.command("cancel")
        assert (await running)["status"] == "cancelled"

    await until(lambda: not any(map(alive, pids)))
    assert (await editor.run("Hi"))["status"] == "done"
    assert "Interrupted" in api.result()


@pytest.mark.parametrize("how", ["eof", "sigterm", "exit with no wait for shutdown"])
async def test_the_server_exits_with_its_editor_and_leaves_no_process(start, api, root, how):
    editor = await start(initialize={"spawn": True}, permissions=ALLOW, sandbox=False)
    running, pids = await start_sleeping(editor, api, root)

    if how == "eof":
        editor.process.stdin.close()
    elif how == "sigterm":
        os.kill(editor.process.pid, signal.SIGTERM)
    else:
        editor.process.stdin.write(frame({"id": "last", "method": "shutdown"}) + frame({"method": "exit"}))

    await editor.process.wait()
    await until(lambda: not any(map(alive, pids)))
    await asyncio.gather(running, return_exceptions=True)
    assert editor.process.returncode == 0


async def test_the_server_exits_when_the_editors_process_is_gone(start):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    editor = await start(initialize={"processId": parent.pid})
    await editor.run()
    parent.communicate(b"\n")
    assert await editor.process.wait() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_an_idle_server_has_not_loaded_the_sdk(start):
    editor = await start({"a": "x"}, initialize={"spawn": True})
    editor.open("a")
    await editor.request("mini/state")

    def loaded():
        with open(f"/proc/{editor.process.pid}/maps") as maps:
            return "jiter" in maps.read()

    assert not loaded()
    await editor.request("mini/warm")
    assert loaded()
