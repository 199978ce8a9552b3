"""The life cycle and odd messages, as JSON that no typed client would send."""

import asyncio
import json

import pytest

from tests.rig import put
from tests.rig.api import edit, read, write
from tests.rig.editor import frame
from tests.rig.forked import Forked

FIRST_LINE = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}}


class Wire:
    def __init__(self, process, root):
        self.process, self.root = process, root
        self.notifications = []
        self.requests = []
        self.answers = {}
        """For each method that the server may call, the fields of the answer."""

    def send(self, **message):
        self.process.stdin.write(frame(message))

    async def receive(self):
        header = await self.process.stdout.readuntil(b"\r\n\r\n")
        return json.loads(await self.process.stdout.readexactly(int(header.split()[1])))

    async def request(self, method, **fields):
        self.send(id=1, method=method, **fields)
        async with asyncio.timeout(20):
            while "method" in (message := await self.receive()):
                if "id" in message:
                    self.requests.append(message)
                    self.send(id=message["id"], **self.answers.get(message["method"], {"result": None}))
                else:
                    self.notifications.append(message)
        return message

    async def initialize(self, **params):
        return await self.request("initialize", params={"rootUri": self.root.as_uri(), "capabilities": {}, **params})

    async def run(self, argument):
        answer = await self.request("workspace/executeCommand", params={"command": "mini.run", "arguments": [argument]})
        return answer["result"]

    def open(self, name, text, fields=None):
        document = {"uri": (self.root / name).as_uri()}
        fields = {"languageId": "text", "version": 1} if fields is None else fields
        self.send(method="textDocument/didOpen", params={"textDocument": {**document, "text": text, **fields}})
        return document

    def change(self, document, *changes):
        self.send(method="textDocument/didChange", params={"textDocument": document, "contentChanges": changes})

    def shown(self):
        return [each["params"]["message"] for each in self.notifications if each["method"] == "window/showMessage"]


@pytest.fixture
async def wire(root, env):
    process = await Forked.start(env, root)
    yield Wire(process, root)
    process.stdin.close()
    await process.wait()


async def test_before_initialize_a_request_is_refused_and_a_notification_is_dropped(wire):
    document = wire.open("f", "# mini: early\n")
    answer = await wire.request("mini/state")
    assert answer["error"] == {"code": -32002, "message": "mini/state came before initialize."}

    await wire.initialize()
    assert (await wire.request("textDocument/codeLens", params={"textDocument": document}))["result"] == []
    assert wire.notifications == []


async def test_a_second_initialize_is_refused(wire):
    await wire.initialize()
    assert (await wire.initialize())["error"] == {"code": -32600, "message": "initialize came twice."}


async def test_after_shutdown_a_request_is_refused_and_the_exit_code_is_0(wire):
    await wire.initialize()
    assert await wire.request("shutdown") == {"jsonrpc": "2.0", "id": 1, "result": None}
    assert (await wire.request("mini/state"))["error"] == {"code": -32600, "message": "mini/state came after shutdown."}
    wire.send(method="exit")
    assert await wire.process.wait() == 0


@pytest.mark.parametrize("initialized", [True, False])
async def test_exit_without_shutdown_gives_1(wire, initialized):
    if initialized:
        await wire.initialize()
    wire.send(method="exit")
    assert await wire.process.wait() == 1


async def test_root_is_fixed_and_the_server_does_not_claim_to_follow_folders(wire, root, home):
    put(root, {"here": ""})
    folders = [{"uri": root.as_uri(), "name": "project"}]
    capabilities = (await wire.initialize(rootUri=home.as_uri(), workspaceFolders=folders))["result"]["capabilities"]
    assert set(capabilities) == {
        "positionEncoding",
        "textDocumentSync",
        "codeActionProvider",
        "codeLensProvider",
        "executeCommandProvider",
    }

    change = {"added": [{"uri": home.as_uri(), "name": "home"}], "removed": folders}
    wire.send(method="workspace/didChangeWorkspaceFolders", params={"event": change})
    assert (await wire.request("mini/files", params={"query": ""}))["result"] == ["here"]


@pytest.mark.parametrize(
    "odd",
    [
        {"trace": "loud"},
        {"processId": "none"},
        {"processId": 2**70},
        {"clientInfo": {}},
        {"workspaceFolders": {"not": "a list"}},
        {"capabilities": {"workspace": [], "window": 7, "experimental": {"mini": []}}},
        {"capabilities": {"textDocument": {"documentSymbol": {"symbolKind": {"valueSet": [1, 255]}}}}},
        {"capabilities": {"workspace": {"workspaceEdit": {"failureHandling": "shrug"}}}},
    ],
    ids=json.dumps,
)
async def test_one_odd_field_of_initialize_costs_no_other(wire, odd):
    capabilities = {**odd.get("capabilities", {}), "general": {"positionEncodings": ["utf-7", "utf-8"]}}
    answer = await wire.initialize(**{**odd, "capabilities": capabilities})
    assert answer["result"]["capabilities"]["positionEncoding"] == "utf-8"
    assert (await wire.request("mini/conversations"))["result"] == []


async def test_a_request_that_cannot_be_parsed_is_answered_and_may_be_sent_again(wire):
    answer = await wire.request("initialize", params={})
    assert answer["error"] == {"code": -32602, "message": "initialize does not have the form that LSP gives it."}
    assert "result" in await wire.initialize()


async def test_an_unknown_command_or_method_is_named(wire):
    await wire.initialize()
    answer = await wire.request("workspace/executeCommand", params={"command": "mini.fly"})
    assert answer["error"] == {"code": -32602, "message": "There is no command mini.fly."}
    assert (await wire.request("mini/fly"))["error"] == {"code": -32601, "message": "Method Not Found: mini/fly"}


async def test_an_argument_may_hold_what_looks_like_a_message(wire, api):
    await wire.initialize()
    problem = {"range": FIRST_LINE, "message": "Oops", "data": {"jsonrpc": "2.0", "id": 2, "method": "initialize"}}
    assert (await wire.run({"prompt": "Hi", "diagnostics": [problem]}))["status"] == "done"


async def test_another_servers_odd_diagnostic_reaches_the_command(wire):
    await wire.initialize()
    span = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 2**32 - 1}}
    problem = {"range": span, "message": "Oops", "code": 7, "data": {"class": [], "b-c": None}}
    params = {"textDocument": wire.open("f", "x\n"), "range": FIRST_LINE}
    params["context"] = {"diagnostics": [{**problem, "severity": 0}]}

    fix, _ = (await wire.request("textDocument/codeAction", params=params))["result"]

    argument = {"prompt": "Fix the problems reported here.", **params["textDocument"], "range": FIRST_LINE}
    argument |= {"diagnostics": [problem], "wait": False}
    command = {"title": "mini: fix this", "command": "mini.run", "arguments": [argument]}
    assert fix == {"title": "mini: fix this", "kind": "quickfix", "command": command}


async def test_a_change_with_a_null_range_is_the_whole_text(wire):
    await wire.initialize()
    document = wire.open("f", "# mini: old\n")
    change = {"range": None, "rangeLength": None, "text": "# mini: new\n"}
    wire.send(
        method="textDocument/didChange", params={"textDocument": {**document, "version": 2}, "contentChanges": [change]}
    )
    lenses = (await wire.request("textDocument/codeLens", params={"textDocument": document}))["result"]
    assert [lens["command"]["title"] for lens in lenses] == ["mini: new"]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"result": {"applied": False, "failureReason": "Locked."}, "error": None}, "refused the change. Locked."),
        ({"result": "fine"}, "with an error: The answer does not have the form that LSP gives it."),
        ({}, "with an error: The answer does not have the form that LSP gives it."),
    ],
)
async def test_an_odd_answer_to_an_edit_is_not_waited_out(wire, api, root, answer, told):
    put(root, {"f": "a\n"})
    await wire.initialize(capabilities={"experimental": {"mini": {"confirm": True}}})
    wire.answers["workspace/applyEdit"] = answer
    api.script(edit("f", "a", "b"))
    await wire.run("Go")
    assert api.result().endswith(told)


async def refusing_edits(wire, **workspace_edit):
    workspace = {"workspaceEdit": {"documentChanges": True, **workspace_edit}}
    await wire.initialize(capabilities={"workspace": workspace, "experimental": {"mini": {"confirm": True}}})
    wire.answers["workspace/applyEdit"] = {"result": {"applied": False}}


def first_edit(wire):
    sent = next(each for each in wire.requests if each["method"] == "workspace/applyEdit")
    return sent["params"]["edit"]["documentChanges"][0]


@pytest.mark.parametrize(
    ("opened", "changed", "version"),
    [
        ({"version": 1}, {"version": 2}, 2),
        ({"languageId": None, "version": None}, {"version": 2}, 2),
        ({"languageId": "text", "version": 1}, {"version": None}, None),
        ({}, {}, None),
    ],
    ids=json.dumps,
)
async def test_a_document_needs_no_language_and_no_version(wire, api, root, opened, changed, version):
    put(root, {"f": "disk\n"})
    await refusing_edits(wire)
    document = wire.open("f", "text\n", opened)
    wire.change(document | changed, {"range": FIRST_LINE, "text": "new "})
    api.script(read("f"), edit("f", "new", "newer"))

    await wire.run("Go")

    assert api.result(0) == "new text\n"
    assert first_edit(wire)["textDocument"] == {**document, "version": version}


@pytest.mark.parametrize(
    "change",
    [{"range": FIRST_LINE, "text": None}, {"text": 7}, {"range": {"start": {}}, "text": "x"}, None],
    ids=["null text", "number", "range", "null"],
)
async def test_after_an_unreadable_change_the_disk_is_read_and_no_edit_is_sent(wire, api, root, change):
    put(root, {"f": "disk\n"})
    await wire.initialize()
    document = wire.open("f", "disk and more\n") | {"version": 2}
    for each in (change, change, {"range": FIRST_LINE, "text": "later"}):
        wire.change(document, {"range": FIRST_LINE, "text": "x"}, each)
    api.script(read("f"), edit("f", "disk", "new"))

    await wire.run("Go")

    assert api.result(0) == "disk\n"
    assert api.result(1).endswith("The user has to close and reopen it.")
    assert "workspace/applyEdit" not in [each["method"] for each in wire.requests]
    assert sum("close and reopen" in message for message in wire.shown()) == 1


@pytest.mark.parametrize("by", ["opening", "a change"])
async def test_a_documents_whole_text_makes_up_for_an_unreadable_message(wire, api, root, by):
    put(root, {"f": "disk\n"})
    await wire.initialize()
    document = wire.open("f", None)
    if by == "opening":
        wire.open("f", "whole\n")
    else:
        wire.change(document | {"version": 2}, {"text": "whole\n"})
    wire.answers["workspace/applyEdit"] = {"result": {"applied": False}}
    api.script(read("f"), edit("f", "whole", "new"))

    await wire.run("Go")

    assert api.result(0) == "whole\n"
    assert "workspace/applyEdit" in [each["method"] for each in wire.requests]


@pytest.mark.parametrize("others", [[], [{"name": "no address"}]])
async def test_a_workspace_folder_needs_no_name(wire, root, home, others):
    put(root, {"here": ""})
    await wire.initialize(rootUri=home.as_uri(), workspaceFolders=[{"uri": root.as_uri()}, *others])
    assert (await wire.request("mini/files", params={"query": ""}))["result"] == ["here"]


async def test_an_unknown_value_in_a_list_costs_no_other(wire, api):
    await refusing_edits(wire, resourceOperations=["copy", "create"])
    api.script(write("new", "text"))
    await wire.run("Go")
    assert first_edit(wire).get("kind") == "create"


@pytest.mark.parametrize("context", [{}, [], None, {"diagnostics": None}, {"diagnostics": [{"message": "No range"}]}])
async def test_a_code_action_needs_no_diagnostics(wire, context):
    await wire.initialize()
    params = {"textDocument": wire.open("f", "# mini: do\n"), "range": FIRST_LINE, "context": context}
    (action,) = (await wire.request("textDocument/codeAction", params=params))["result"]
    assert action["title"] == "mini: do"


async def test_a_notification_that_mini_has_no_use_for_may_have_any_form(wire):
    await wire.initialize()
    wire.send(method="$/setTrace", params={"value": "loud"})
    wire.send(method="workspace/didChangeConfiguration", params={})
    wire.send(method="workspace/didChangeWatchedFiles", params={"changes": 7})
    wire.send(method="workspace/didChangeWorkspaceFolders")
    await wire.request("textDocument/codeLens", params={"textDocument": wire.open("f", "")})
    await wire.request("shutdown")
    assert wire.shown() == []
