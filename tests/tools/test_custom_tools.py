import re
import shutil
from pathlib import Path

import pytest

from tests.mcp.test_mcp import ready
from tests.rig import put
from tests.rig.api import Call, Reply, bash
from tests.rig.editor import until

EXAMPLES = Path(__file__).parents[2] / "examples/tools"
FUNCTIONS = '''
from __future__ import annotations
import sys, threading
from pathlib import Path
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from mini_lsp.tools.function import read_only

class Point(BaseModel):
    x: int

async def plot(point: Point, json: Annotated[bool, Field(description="As JSON")] = False, pen: Literal["a", "b"] = "a"):
    """Plots a point."""
    print("Not for the editor's wire")
    return {"x": point.x, "json": json, "pen": pen}

def leave() -> None:
    """Exits."""
    sys.exit("Bye")

@read_only
def size(paths: list[Path]) -> int:
    """Adds up sizes."""
    return sum(len(path.read_bytes()) for path in paths)

@read_only
def hang() -> None:
    """Never returns."""
    Path(__file__).with_name("hanging").touch()
    threading.Event().wait()

def undescribed(a: int): ...

def untyped(a):
    """Has no types."""

def read(path: str):
    """Takes a name that is in use."""
'''


def offered(api):
    return {tool["name"]: tool for tool in api.requests[-1]["tools"]}


@pytest.fixture
def functions(start, root):
    def functions(*names, files=None, **settings):
        tools = [f"{root}/own.py:{name}" for name in names]
        return start({"own.py": FUNCTIONS, **(files or {})}, tools=tools, **settings)

    return functions


async def test_the_example_of_a_program_and_a_skill(start, api, root):
    shutil.copytree(EXAMPLES / "skill", root, dirs_exist_ok=True)
    editor = await start({"a.py": "# TODO\n", "b.py": "# TODO\n# TODO\n"})
    editor.answer = "yes"
    api.script(Call("skill", {"name": "todos"}), lambda _: bash(re.search("(python3 .*) FOLDER", api.told())[1] + " ."))
    await editor.run("What is left to do?")
    assert api.result().startswith("2 b.py\n1 a.py")


async def test_the_example_of_an_mcp_server(start, api, root, cli):
    shutil.copytree(EXAMPLES / "mcp", root, dirs_exist_ok=True)
    cli("trust")
    editor = await ready(await start(), api, "mcp__calendar__days_between")
    editor.answer = "yes"
    api.script(Call("mcp__calendar__days_between", {"start": "2024-02-01", "end": "2024-03-01"}))
    await editor.run()
    assert api.result() == "29"


def test_the_example_of_a_function_which_loads_only_after_trust(api, root, cli):
    shutil.copytree(EXAMPLES / "function", root, dirs_exist_ok=True)
    cli("run", "What do the orders cost?")
    assert "column_total" not in offered(api)
    cli("trust")
    api.script(Call("column_total", {"path": "orders.csv", "column": "price"}))
    assert cli("run", "What do the orders cost?").returncode == 0
    assert api.result() == "5.50"


async def test_a_function_is_described_by_its_signature_checked_and_asked_about(functions, api):
    editor = await functions("plot")
    editor.answer = "yes"
    api.script(Call("plot", {"point": {"x": "far"}}), Call("plot", {"point": {"x": 1}, "json": True}))
    await editor.run()
    assert offered(api)["plot"]["description"] == "Plots a point."
    assert offered(api)["plot"]["input_schema"]["required"] == ["point"]
    assert offered(api)["plot"]["input_schema"]["properties"]["json"] == {"description": "As JSON", "type": "boolean"}
    assert "point.x" in api.result(0) and api.result(1) == '{"x":1,"json":true,"pen":"a"}'
    [question] = editor.questions
    assert 'plot {"point":{"x":1},"json":true}' in question["detail"]


async def test_one_that_only_reads_needs_no_question_but_its_paths_meet_the_rules(functions, api):
    files = {"a": "12", "b": "345", "private/c": "6"}
    rules = {"deny": ["Read(private/**)"]}
    editor = await functions("size", "leave", files=files, mode="plan", permissions=rules)
    api.script(Call("size", {"paths": ["a", "b"]}), Call("size", {"paths": ["a", "private/c"]}), Call("leave"))
    await editor.run()
    assert api.result(0) == "5" and "Read(private/**)" in api.result(1) and "Plan mode" in api.result(2)
    assert editor.questions == []


async def test_a_function_that_raises_or_exits_gives_an_error_result(functions, api):
    editor = await functions("size", "leave", permissions={"allow": ["leave"]})
    api.script(Reply(Call("size", {"paths": ["gone"]}), Call("leave")))
    assert (await editor.run())["status"] == "done"
    assert "FileNotFoundError" in api.result(0) and "SystemExit: Bye" in api.result(1)


async def test_a_function_that_hangs_can_be_cancelled_and_does_not_keep_the_server(functions, api, root):
    editor = await functions("hang")
    api.script(Call("hang"))
    await editor.run(wait=False)
    await until((root / "hanging").exists)
    await editor.command("cancel")
    assert editor.seen("end")[0]["status"] == "cancelled"
    await editor.client.shutdown_session()
    await until(lambda: editor.process.returncode is not None)


async def test_unfit_functions_are_named_and_cost_no_other(functions, api):
    editor = await functions("undescribed", "untyped", "missing", "Point", "read", "size")
    assert (await editor.run())["status"] == "done"
    assert "size" in offered(api) and "in use" not in offered(api)["read"]["description"]
    for cause in ("needs a docstring", "`a` must have a type", "own.py:missing", "not a function", "named read"):
        assert cause in editor.notices


async def test_an_installed_package_adds_a_tool_by_entry_point(start, api, env, tmp_path):
    package = {
        "greeter.py": 'def greet(name: str) -> str:\n    """Greets."""\n    return f"Hello, {name}"',
        "greeter-1.dist-info/METADATA": "Name: greeter\nVersion: 1",
        "greeter-1.dist-info/entry_points.txt": "[mini_lsp.tools]\ngreet = greeter:greet",
    }
    put(tmp_path / "site", package)
    env["PYTHONPATH"] = str(tmp_path / "site")
    editor = await start(permissions={"allow": ["greet"]})
    api.script(Call("greet", {"name": "world"}))
    await editor.run()
    assert api.result() == "Hello, world"


def test_users_with_none_of_these_import_nothing_for_them(api, env, cli):
    env["PYTHONVERBOSE"] = "1"
    imported = set(re.findall(r"^import '([\w.]+)'", cli("run", "Hello").stderr, re.MULTILINE))
    assert "mini_lsp.tools.bash" in imported
    assert imported.isdisjoint({"mcp", "jsonschema", "yaml", "mini_lsp.mcp.servers", "mini_lsp.tools.function"})
    assert "mcp" not in str(api.requests[0]["tools"]).lower()


def test_the_example_of_a_tool_object_edits_and_is_reverted(api, root, cli):
    shutil.copytree(EXAMPLES / "object", root, dirs_exist_ok=True)
    cli("trust")
    api.script(Call("sort_lines", {"path": "fruit.txt"}))
    cli("run", "Sort the fruit")
    assert (api.result(), (root / "fruit.txt").read_text()) == ("Sorted fruit.txt.", "apple\nfig\npear\n")
    cli("revert")
    assert (root / "fruit.txt").read_text() == "pear\napple\nfig\n"
    assert (root / "sorting.py").read_text() in (EXAMPLES.parents[1] / "docs/extending.md").read_text()


async def test_a_broken_tool_object_is_named_and_spoils_no_task(start, api, root):
    code = """
from mini_lsp.tools import Arguments, Tool
async def declare(args, scope): ...
SPACED = Tool("upper case", "", Arguments, declare)
UNTYPED = Tool("untyped", "", dict, declare)
IDLE = Tool("idle", "", Arguments, declare)
"""
    editor = await start({"own.py": code}, tools=[f"{root}/own.py:{name}" for name in ("SPACED", "UNTYPED", "IDLE")])
    api.script(Call("idle"))
    assert (await editor.run())["status"] == "done"
    assert api.result() == "The tool idle is broken: its `declare` gave no `Action` with `Effects`."
    assert "SPACED: its name `upper case` is not" in editor.notices
    assert "UNTYPED: its `arguments` must be a subclass" in editor.notices
