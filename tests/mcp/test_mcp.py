import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import put
from tests.rig.api import KEY, Call, Reply
from tests.rig.editor import until

SERVERS = Path(__file__).with_name("servers")
ALLOWED = {"allow": ["mcp__odd"]}


def awkward(*names, **more):
    return {"command": sys.executable, "args": [str(SERVERS / "awkward.py"), *names], **more}


def offered(api):
    return {tool["name"]: tool for tool in api.requests[-1]["tools"] if tool["name"].startswith("mcp__")}


def alive(root):
    """Those of the processes that the awkward server noted."""
    pids = ",".join((root / "pids").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout.split()
    return [state for state in states if not state.startswith("Z")]


async def ready(editor, api, name):
    """Begins conversations until one has this tool: on a busy machine a server can miss the first."""
    async with asyncio.timeout(90):
        await editor.run()
        while name not in offered(api):
            await asyncio.sleep(0.1)
            await editor.command("new")
            await editor.run()
    return editor


@pytest.fixture
def odd(start, api):
    async def odd(*names, permissions=ALLOWED, **more):
        editor = await start(mcp_servers={"odd": awkward(*names, **more)}, permissions=permissions)
        return await ready(editor, api, "mcp__odd__echo")

    return odd


async def test_a_public_server_works_and_each_call_asks_with_its_whole_arguments(start, api):
    pytest.importorskip("mcp_server_time")
    editor = await start(mcp_servers={"time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}})
    await ready(editor, api, "mcp__time__convert_time")
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    api.script(Call("mcp__time__convert_time", arguments))
    editor.answer = "yes"
    await editor.run()
    assert "T21:00:00+09:00" in api.result()
    assert json.dumps(arguments, separators=(",", ":")) in editor.questions[0]["detail"]


async def test_a_call_is_mended_by_the_servers_schema_before_the_question(odd, api):
    editor = await odd(permissions={})
    api.script(Call("mcp__odd__echo", {"text": None, "more": None}))
    await editor.run()
    assert editor.questions[0]["detail"] == 'mcp__odd__echo {"more":null}'


async def test_a_refused_call_never_reaches_the_server(odd, api, root):
    editor = await odd(permissions={})
    api.script(Call("mcp__odd__echo", {"text": "one\ntwo\u202e"}))
    await editor.run()
    assert "one\\ntwo\\u202e" in editor.questions[0]["detail"]
    assert "tools/call" not in (root / "heard").read_text()


async def test_a_projects_servers_wait_for_trust(start, api, root, cli):
    put(root, {".mcp.json": json.dumps({"mcpServers": {"odd": awkward()}})})
    await (await start()).run()
    assert not (root / "pids").exists()
    assert cli("trust").returncode == 0
    await ready(await start(), api, "mcp__odd__echo")


async def test_all_pages_arrive_with_names_and_schemas_that_the_api_takes(odd, api):
    names = ["a.b", "a/b", "größe", "x" * 200]
    editor = await odd(*names)
    tools = offered(api)
    assert len(tools) == 16
    assert tools["mcp__odd__echo"]["input_schema"] == {"type": "object", "properties": {"text": {"type": "string"}}}
    for name, word in {"union": "anyOf", "old": "required", "key": "filter[name]"}.items():
        assert tools[f"mcp__odd__{name}"]["input_schema"] == {"type": "object", "properties": {}}
        assert word in tools[f"mcp__odd__{name}"]["description"]
    api.script(Reply(*(Call(name, {"_a": None}) for name in list(tools)[-4:])))
    await editor.run()
    assert [api.result(at) for at in range(4)] == [f'{name} got {{"_a": null}}' for name in names]


async def test_results_of_every_kind_fit_a_request(odd, api):
    editor = await odd()
    api.script(Reply(*(Call(f"mcp__odd__{name}") for name in ("picture", "flood", "silent", "fail"))))
    await editor.run()
    picture, _, silent, fail = api.results()
    assert [block["source"]["media_type"] for block in picture["content"] if block["type"] == "image"] == ["image/png"]
    assert api.result(0).count("Left out") == 2
    assert len(api.result(1)) < 50_500 and api.result(1).startswith("first") and api.result(1).endswith("last")
    assert Path(api.result(1).partition("read or grep ")[2].split()[0]).stat().st_size > 51_000
    assert not silent.get("is_error")
    assert fail["is_error"] and "No such row" in api.result(3) and '"image"' not in json.dumps(fail)


async def test_a_server_gets_its_own_variables_and_none_of_minis_credentials(odd, api, env):
    env |= {"WANTED": "given", "OTHER_TOKEN": "withheld"}
    editor = await odd("${ANTHROPIC_API_KEY}", env={"A": "${WANTED}", "B": "${ANTHROPIC_API_KEY}"})
    api.script(Call("mcp__odd__environment"))
    await editor.run()
    assert json.loads(api.result())["A"] == "given"
    assert KEY not in api.result() and "withheld" not in api.result()
    assert "does not get ${ANTHROPIC_API_KEY}" in editor.notices


async def test_a_call_has_a_time_limit(odd, api):
    editor = await odd(timeout=0.3)
    api.script(Call("mcp__odd__hang"))
    assert (await editor.run())["status"] == "done"
    assert "no answer in 0.3 seconds" in api.result()


async def test_cancelling_tells_the_server_which_stays_usable(odd, api, root):
    editor = await odd()
    api.script(Call("mcp__odd__hang"), Call("mcp__odd__echo"))
    await editor.run(wait=False)
    await until(lambda: "tools/call" in (root / "heard").read_text())
    await editor.command("cancel")
    await until(lambda: "notifications/cancelled" in (root / "heard").read_text())
    await editor.run()
    assert api.result() == "echo got {}"


async def test_a_crash_is_reported_and_the_next_call_starts_the_server_again(odd, api):
    editor = await odd()
    api.script(Call("mcp__odd__crash"), Call("mcp__odd__echo"))
    await editor.run()
    assert "went away" in api.result(0) and api.result(1) == "echo got {}"
    assert "Out of cheese" in editor.notices


async def test_dead_servers_are_reported_once_and_cost_no_other(start, api):
    servers = {
        "missing": {"command": "no-such-program"},
        "exits": {"command": sys.executable, "args": ["-c", "raise SystemExit('Set TOKEN first')"]},
        "untyped": {"url": api.url},
        "locked": {"type": "http", "url": api.url},
        "garbled": {"type": "http", "url": api.url, "headers": {"Authorization": "hush\n"}},
        "odd": awkward(),
    }
    editor = await ready(await start(mcp_servers=servers), api, "mcp__odd__echo")
    causes = ("no-such-program", "Set TOKEN first", "needs the `type` `http`", "HTTP 401", "A header has")
    await until(lambda: all(cause in editor.notices for cause in causes))
    await editor.run()
    assert sum("did not start" in notice["text"] for notice in editor.seen("notice")) == 5
    assert "hush" not in editor.notices


async def test_a_late_server_leaves_the_conversation_alone_and_joins_the_next(start, api, root):
    editor = await start(mcp_servers={"odd": awkward(env={"GATE": "open"})})
    assert (await editor.run())["status"] == "done"
    put(root, {"open": ""})
    await until(lambda: (root / "heard").exists() and '"cursor":"10"' in (root / "heard").read_text())
    await editor.run()
    assert api.requests[1]["tools"] == api.requests[0]["tools"]
    await ready(editor, api, "mcp__odd__echo")
    assert sum("still starting" in notice["text"] for notice in editor.seen("notice")) == 1


@pytest.mark.parametrize("end", ["stop", "kill"])
async def test_servers_and_their_children_end_with_mini(start, api, root, end):
    servers = {"odd": awkward(), "deaf": awkward(env={"GATE": "never"})}
    editor = await ready(await start(mcp_servers=servers, permissions=ALLOWED), api, "mcp__odd__spawn")
    api.script(Call("mcp__odd__spawn"))
    await editor.run()
    await until(lambda: len(alive(root)) == 3)
    await getattr(editor, end)()
    await until(lambda: not alive(root))


async def test_streamable_http_with_a_header_and_then_without_its_server(start, api, env):
    with subprocess.Popen([sys.executable, SERVERS / "over_http.py"], stdout=subprocess.PIPE, env=env) as web:
        try:
            url = f"http://127.0.0.1:{int(web.stdout.readline())}/mcp"
            env["TOKEN"] = "sesame"
            servers = {"web": {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}}}
            editor = await start(mcp_servers=servers, permissions={"allow": ["mcp__web__whoami"]})
            await ready(editor, api, "mcp__web__whoami")
            api.script(Call("mcp__web__whoami"))
            await editor.run()
        finally:
            web.kill()
    assert api.result() == "Bearer sesame"
    assert "halfway" in editor.seen("output")[0]["text"]
    api.script(Call("mcp__web__whoami"))
    assert (await editor.run())["status"] == "done"
    assert api.results()[-1]["is_error"] and "MCP server `web`" in api.result()
    await until(lambda: "`web` stopped" in editor.notices)
