"""Calls as models write them."""

import json

import pytest

from mini_lsp.tools import bash
from mini_lsp.tools.mending import mend
from tests.rig import needs
from tests.rig.api import Call
from tests.tools.test_grep_and_glob import results

CHANGE = {"old_string": "old", "new_string": "new"}
EDITS = [
    {"edits": json.dumps([CHANGE])},
    {"edits": json.dumps(CHANGE)},
    {"edits": [json.dumps(CHANGE)]},
    {"edits": CHANGE},
    {"edits": [CHANGE | {"replace_all": None, "description": "Why"}]},
    {"edits": None, **CHANGE},
    CHANGE | {"replace_all": False, "explanation": "Why"},
    {"edits": [CHANGE], "replace_all": False},
    {"old_str": "old", "new_str": "new"},
]


async def test_each_way_to_write_an_edit_makes_it(start, api):
    names = [f"f{number}" for number in range(len(EDITS))]
    editor = await start(dict.fromkeys(names, "old\n"))
    calls = [Call("edit", {"file_path": name, **given}) for name, given in zip(names, EDITS, strict=True)]
    assert await results(editor, api, *calls) == [f"Edited {name}." for name in names]
    assert {editor.text(name) for name in names} == {"new\n"}


async def test_claude_codes_arguments_mean_what_they_do_there(start, api):
    editor = await start({"a.py": "one\nHIT\nthree\n", "src/b.py": "hit\n"})
    assert await results(
        editor,
        api,
        Call("read", {"file_path": "src/b.py", "path": "src/b.py", "offset": None, "limit": "5"}),
        Call("glob", {"pattern": "*.py", "path": "src"}),
        Call("grep", {"pattern": "hit", "-i": True, "-n": True, "-A": 1, "output_mode": "content", "path": "a.py"}),
        Call("grep", {"pattern": "hit", "-i": False, "output_mode": "files_with_matches", "include": "*.py"}),
    ) == ["hit\n", "src/b.py", "a.py\n1-one\n2:HIT\n3-three", "src/b.py (1)"]


@needs("bwrap")
async def test_a_mended_call_is_judged_as_what_it_became(start, api):
    editor = await start({".env": "K=canary"}, permissions={"deny": ["Edit(locked)"]})
    editor.answer = "no"
    outputs = await results(
        editor,
        api,
        Call("bash", {"command": "echo hi", "description": "Greet", "timeout": 120_000, "run_in_background": None}),
        Call("write", {"file_path": "locked", "file_text": "x"}),
        Call("bash", {"cmd": "cat .env", "dangerouslyDisableSandbox": True}),
    )
    assert outputs[0] == "hi\n"
    assert "Edit(locked)" in outputs[1]
    assert outputs[2] == "The user did not allow this."


@pytest.mark.parametrize(("timeout", "seconds"), [(30, 30), (7200, 7200), (86_400, 86_400), (30_000, 30), (5000, 5)])
def test_a_timeout_that_can_only_be_milliseconds_is_taken_so(timeout, seconds):
    assert bash.TOOL.parse({"command": "ls", "timeout": timeout}).timeout == seconds


async def test_what_could_mean_two_things_is_refused_by_name(start, api):
    editor = await start({"a": "old\n", "b": "old\n"})
    outputs = await results(
        editor,
        api,
        Call("read", {"path": "a", "file_path": "b"}),
        Call("edit", {"path": "a", "edits": [CHANGE | {"replace_all": False}], "replace_all": True}),
        Call("read", {"path": "a", "view_range": [1, 2], "offset": 5}),
        Call("write", {"path": "c", "content": {"key": 1}}),
        Call("bash", {"command": "rm a", "cwd": "elsewhere"}),
    )
    assert [output.split("are wrong. ")[1].partition(":")[0] for output in outputs] == [
        "file_path",
        "replace_all",
        "view_range",
        "content",
        "cwd",
    ]
    assert editor.edits == []


async def test_replace_all_beside_the_edits_is_for_each(start, api):
    editor = await start({"a": "old old", "b": "old old"})
    calls = [{"path": "a", "edits": [CHANGE]}, {"path": "b", "edits": json.dumps([CHANGE])}]
    await results(editor, api, *(Call("edit", given | {"replace_all": True}) for given in calls))
    assert (editor.text("a"), editor.text("b")) == ("new new", "new new")


async def test_broken_json_in_a_string_is_shown_where_it_breaks(start, api):
    call = Call("edit", {"path": "a", "edits": '[{"old_string": "say "hi"", "new_string": ""}]'})
    assert await results(await start(), api, call) == [
        "An argument is JSON in a string, and that JSON is broken. Expecting ',' delimiter after "
        '`[{"old_string": "say "`. Send the array or object itself, not a string.'
    ]


STRINGS = {"type": "array", "items": {"type": "string"}}


@pytest.mark.parametrize(
    ("schema", "given", "mended"),
    [
        (STRINGS, "one", {"a": ["one"]}),
        (STRINGS, "12", {"a": ["12"]}),
        (STRINGS, '{"k": 1}', {"a": ['{"k": 1}']}),
        (STRINGS, '["one\ntwo"]', {"a": ["one\ntwo"]}),
        (STRINGS, None, {}),
        ({"type": "string"}, "[1]", {"a": "[1]"}),
        ({"anyOf": [{"type": "string"}, STRINGS]}, "[1]", {"a": "[1]"}),
        ({"type": "boolean"}, "false", {"a": False}),
        ({"type": "number"}, "NaN", {"a": "NaN"}),
        ({"type": ["integer", "null"]}, None, {"a": None}),
        ({"type": "integer", "nullable": True}, None, {"a": None}),
        ({"$ref": "#"}, '{"a": {"a": null}}', {"a": {"a": {}}}),
        ({"$ref": "#/properties/a"}, "1", {"a": "1"}),
        ({"$ref": "https://example.com/a"}, "1", {"a": "1"}),
        ({}, "[1]", {"a": "[1]"}),
        (True, None, {"a": None}),
        ({"type": "object", "properties": [], "required": 1}, "{}", {"a": {}}),
    ],
)
def test_any_schema_gets_only_what_it_plainly_asks_for(schema, given, mended):
    assert mend({"a": given}, {"type": "object", "properties": {"a": schema}}) == mended


def test_a_schema_that_allows_extras_keeps_them():
    given = {"description": "text", "file_path": "a", "more": None}
    assert mend(given, {"type": "object", "properties": {"path": {"type": "string"}}}) == given
