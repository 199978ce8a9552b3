"""A server with 100 tools: only their names are in each request."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from tests.rig.api import Call

TRACKER = {"tracker": {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "bench/tracker.py")]}}


def use(tool, arguments):
    return Call("use_tool", {"name": f"mcp__tracker__{tool}", "arguments": arguments})


@pytest.fixture
def tracked(start, api):
    async def tracked(**permissions):
        editor = await start(mcp_servers=TRACKER, permissions=permissions)
        async with asyncio.timeout(90):  # on a busy machine the server can miss the first conversation
            await editor.run()
            while "find_tools" not in str(api.requests[-1]["tools"]):
                await asyncio.sleep(0.1)
                await editor.command("new")
                await editor.run()
        return editor

    return tracked


async def test_a_tool_is_found_by_name_or_by_words(tracked, api):
    editor = await tracked(deny=["mcp__tracker__delete_page"])
    queries = ["get_issue, mcp__tracker__list_team", "archive old pages", "delete_page", "zebra"]
    api.script(*(Call("find_tools", {"query": query}) for query in queries))

    await editor.run()

    found = [[json.loads(line)["name"].split("__")[2] for line in api.result(n).split("\n")] for n in range(3)]
    assert (found[0], found[1][0]) == (["get_issue", "list_team"], "archive_page")
    assert api.result(3) == "No tool matches. Try other words, or a name."
    assert "delete_page" not in found[2] + api.requests[-1]["tools"][-2]["description"].split()
    assert [tool["name"] for tool in api.requests[-1]["tools"][-3:]] == ["task", "find_tools", "use_tool"]
    assert editor.questions == []


async def test_rules_and_questions_see_the_tool_that_really_runs(tracked, api):
    editor = await tracked(allow=["mcp__tracker__get_issue", "use_tool"], deny=["mcp__tracker__delete_page", "Write"])
    api.script(
        Call("use_tool", {"name": "get_issue", "arguments": '{"id": "42"}'}),
        Call("mcp__tracker__get_issue", {"id": "42"}),
        use("update_issue", {"id": "42"}),
        use("delete_page", {"id": "42"}),
        Call("use_tool", {"name": "write", "arguments": {"path": "a", "content": ""}}),
        Call("use_tool", {"name": "use_tool", "arguments": {"name": "read"}}),
        Call("use_tool", {"name": "mcp__tracker__get_issue", "id": "42"}),
    )

    await editor.run()

    assert [api.result(n)[:26] for n in range(7)] == [
        "Item 42 of the tracker. It",
        "Item 42 of the tracker. It",
        "The user did not allow thi",
        "There is no tool 'mcp__tra",
        "There is no tool 'write'. ",
        "use_tool cannot call itsel",
        "The arguments of use_tool ",
    ]
    assert ["mcp__tracker__update_issue" in str(question) for question in editor.questions] == [True]
    assert editor.seen("call")[0]["tool"] == "mcp__tracker__get_issue"
