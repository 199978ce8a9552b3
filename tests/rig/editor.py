"""An editor on pytest-lsp's client: buffers, undo and saving, and the real editors' ways of lagging and lying."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcMethodNotFound
from pygls.io_ import run_async
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage, default_converter
from pygls.uris import to_fs_path
from pytest_lsp import make_test_lsp_client

from tests.rig import SERVER
from tests.rig.forked import Forked

PROFILES = ["vscode", "nvim", "helix"]
BOM = b"\xef\xbb\xbf"
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
CONVERTER = default_converter()
"""Shared, since each new one compiles its hooks again. mini's own messages stay JSON."""
for kind in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
    CONVERTER.register_structure_hook(kind, lambda fields, kind: kind(**fields))


def plain(value):
    """lsprotocol's objects as JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(CONVERTER.unstructure(value)) if hasattr(value, "__attrs_attrs__") else value


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


@dataclass
class Buffer:
    path: Path
    text: str
    saved: str
    disk: bytes | None
    attached: bool = True
    version: int = 0
    undo: list = field(default_factory=list)
    unsent: list = field(default_factory=list)


class Outgoing(dict):
    """When the server exits pygls fails all that is pending, which it cannot do to a running handler of ours."""

    def items(self):
        return [(key, future) for key, future in super().items() if not isinstance(future, asyncio.Task)]


class Editor:
    """`profile` is one of PROFILES, or "plain" for a client that has only unversioned `changes`."""

    def __init__(self, root, profile="vscode", extensions=("save", "events", "ask")):
        self.root, self.profile, self.extensions = root, profile, extensions
        self.buffers, self.events, self.questions, self.edits = {}, [], [], []
        self.answer = "no"
        """An option's id, a `mini/ask` result, None to dismiss, or an async function from the question to those."""
        self.lag = 0
        """Seconds that `didChange` is held back."""
        self.attaches = lambda path: True
        self.before_edit = None
        """Runs as an edit arrives. If it returns "drop", the edit is dropped and reported as applied."""
        self.format = lambda text: text
        self.new_client()

    def new_client(self):
        """For a new server. The buffers stay."""
        self.client = make_test_lsp_client()
        self.client.protocol._request_futures, self.client.protocol._converter = Outgoing(), CONVERTER
        self.on("workspace/applyEdit", self.on_edit)
        self.on("window/showMessageRequest", self.on_dialog)
        self.on("mini/ask", self.on_ask)
        self.on("mini/save", lambda params: {"saved": [uri for uri in params["uris"] if self.save(to_fs_path(uri))]})
        self.on("mini/reload", lambda params: [self.reload(to_fs_path(uri)) for uri in params["uris"]] and None)
        self.client.feature("mini/event")(lambda params: self.events.append(plain(params)))

    def on(self, method, handler):
        async def handle(params):
            result = handler(plain(params))
            return await result if asyncio.iscoroutine(result) else result

        self.client.protocol.fm.features[method] = handle

    async def start(self, env, options=None, encoding=None, spawn=False, **initialize):
        """`spawn` starts the installed command, for tests of the process itself."""
        capabilities = {"workspace": {"applyEdit": True}}
        if self.profile != "plain":
            file = Path(__file__).with_name("capabilities") / f"{self.profile}.json"
            capabilities = json.loads(file.read_text())["capabilities"]
        capabilities["experimental"] = {"mini": dict.fromkeys(self.extensions, True)}
        if encoding:
            capabilities["general"] = {"positionEncodings": [encoding]}
        if spawn or any(name.startswith("PYTHON") for name in env):
            await self.client.start_io(SERVER, "serve", env=env, cwd=self.root)
        else:
            await self.connect(await Forked.start(env, self.root))
        params = {"capabilities": capabilities, "processId": os.getpid(), "rootUri": self.root.as_uri()}
        params |= {"initializationOptions": options, **initialize}
        result = await self.client.initialize_session(CONVERTER.structure(params, types.InitializeParams))
        self.capabilities = result.capabilities
        for buffer in self.buffers.values():
            self.announce(buffer)
        self.codec, self.unit = CODECS[result.capabilities.position_encoding]
        return self

    async def connect(self, process):
        client = self.client
        client._server = process
        client.protocol.set_writer(process.stdin)

        async def listen():
            with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
                await run_async(client._stop_event, process.stdout, client.protocol, None, client.report_server_error)
            process.stdin.close()

        client._async_tasks += [asyncio.create_task(listen()), asyncio.create_task(client._server_exit())]

    @property
    def process(self):
        return self.client._server

    async def stop(self):
        if self.process.returncode is None:
            await self.client.shutdown_session()
        await self.client.stop()

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    # What the user does

    def params(self, name, *arguments):
        return types.ExecuteCommandParams(command=f"mini.{name}", arguments=list(arguments))

    async def command(self, name, *arguments):
        return plain(await self.client.workspace_execute_command_async(self.params(name, *arguments)))

    def soon(self, act):
        """For a script: the user does this at that point of a reply, which waits until the server knows."""
        loop = asyncio.get_running_loop()

        async def perform():
            if asyncio.iscoroutine(result := act()):
                await result
            await self.request("mini/state")

        return lambda: asyncio.run_coroutine_threadsafe(perform(), loop).result()

    async def until(self, kind, seconds=20):
        return await until(lambda: self.seen(kind), seconds)

    async def run(self, prompt="Do it", **request):
        return await self.command("run", {"prompt": prompt, **request})

    async def request(self, method, params=None):
        """The result is not made into lsprotocol's types, which take a code action for a command."""
        answer = self.client.protocol.send_request(method, params, msg_id=(number := uuid.uuid4().hex))
        self.client.protocol._result_types.pop(number)
        return plain(await asyncio.wrap_future(answer))

    def notify(self, method, params):
        if self.process and self.process.returncode is None:
            self.client.protocol._send_data({"jsonrpc": "2.0", "method": method, "params": params})

    def uri(self, name):
        return (self.root / name).as_uri()

    def open(self, name, unsaved=None):
        path = self.root / name
        if path not in self.buffers:
            disk = path.read_bytes() if path.exists() else None
            text = (disk or b"").removeprefix(BOM).decode(errors="replace")
            self.buffers[path] = Buffer(path, text, text, disk, self.attaches(path))
            self.announce(self.buffers[path])
        if unsaved is not None:
            self.type(name, unsaved, 0, len(self.buffers[path].text))
        return self.buffers[path]

    def announce(self, buffer):
        buffer.unsent = []
        if buffer.attached:
            document = {
                "uri": buffer.path.as_uri(),
                "languageId": "text",
                "version": buffer.version,
                "text": buffer.text,
            }
            self.notify("textDocument/didOpen", {"textDocument": document})

    def close(self, name):
        if (buffer := self.buffers.pop(self.root / name, None)) and buffer.attached:
            self.notify("textDocument/didClose", {"textDocument": {"uri": buffer.path.as_uri()}})
        return buffer

    def text(self, name):
        """What the user would see in the file."""
        buffer = self.buffers.get(self.root / name)
        return buffer.text if buffer else (self.root / name).read_bytes().decode()

    def type(self, name, text, start, end=None):
        buffer = self.open(name)
        self.change(buffer, [(start, start if end is None else end, text)])

    def undo(self, name):
        buffer = self.open(name)
        self.change(buffer, [(0, len(buffer.text), buffer.undo.pop())])
        buffer.undo.pop()

    def save(self, name):
        buffer = self.buffers.get(self.root / name)
        if buffer is None or buffer.disk != (buffer.path.read_bytes() if buffer.path.exists() else None):
            return False
        if self.format(buffer.text) != buffer.text:
            self.change(buffer, [(0, len(buffer.text), self.format(buffer.text))])
        self.flush(buffer)
        buffer.saved = buffer.text
        buffer.disk = BOM * (buffer.disk or b"").startswith(BOM) + buffer.text.encode()
        buffer.path.parent.mkdir(parents=True, exist_ok=True)
        buffer.path.write_bytes(buffer.disk)
        if buffer.attached:
            self.notify("textDocument/didSave", {"textDocument": {"uri": buffer.path.as_uri()}})
        return True

    def reload(self, name):
        if (buffer := self.buffers.get(self.root / name)) and buffer.text == buffer.saved:
            self.close(name)
            self.open(name)

    def seen(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def notices(self):
        return "\n".join(
            [*(event["text"] for event in self.seen("notice")), *(m.message for m in self.client.messages)]
        )

    # Text

    def line_starts(self, text):
        return [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]

    def position(self, text, offset):
        starts = self.line_starts(text[:offset])
        return {"line": len(starts) - 1, "character": len(text[starts[-1] : offset].encode(self.codec)) // self.unit}

    def offset(self, text, position):
        starts = self.line_starts(text)
        if position["line"] >= len(starts):
            return len(text)
        start = starts[position["line"]]
        line = re.compile(r"[^\r\n]*").match(text, start)[0]
        return start + len(line.encode(self.codec)[: position["character"] * self.unit].decode(self.codec))

    def change(self, buffer, splices):
        """One undo step."""
        if self.profile != "nvim":  # only Neovim gathers several steps in one notification
            self.flush(buffer)
        buffer.undo.append(buffer.text)
        for start, end, text in sorted(splices, reverse=True):
            where = {"start": self.position(buffer.text, start), "end": self.position(buffer.text, end)}
            buffer.unsent.append({"range": where, "text": text})
            buffer.text = buffer.text[:start] + text + buffer.text[end:]
        buffer.version += 3 if self.profile == "nvim" else 1  # Neovim's is its change tick
        asyncio.get_running_loop().call_later(self.lag, self.flush, buffer) if self.lag else self.flush(buffer)

    def flush(self, buffer):
        changes, buffer.unsent = buffer.unsent, []
        if changes and buffer.attached and self.buffers.get(buffer.path) is buffer:
            document = {"uri": buffer.path.as_uri(), "version": buffer.version}
            self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    # What the server asks

    async def on_edit(self, params):
        self.edits.append(edit := params["edit"])
        outcome = self.before_edit and self.before_edit()
        if (await outcome if asyncio.iscoroutine(outcome) else outcome) == "drop":
            return types.ApplyWorkspaceEditResult(applied=True)
        unversioned = [{"textDocument": {"uri": uri}, "edits": edits} for uri, edits in edit.get("changes", {}).items()]
        applied = all(map(self.apply, edit.get("documentChanges", unversioned)))
        return types.ApplyWorkspaceEditResult(applied=applied or self.profile == "nvim")

    def apply(self, step):
        """File operations are as careless as in Neovim and Helix."""
        path = Path(to_fs_path(step.get("uri") or step.get("oldUri") or step["textDocument"]["uri"]))
        match step.get("kind"):
            case "create":
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"")
                if path in self.buffers:
                    self.buffers[path].disk = b""
            case "delete":
                self.close(path)
                path.unlink(missing_ok=True) if path.is_symlink() or not path.is_dir() else shutil.rmtree(path)
            case "rename":
                return self.rename(path, Path(to_fs_path(step["newUri"])))
            case _:
                buffer, version = self.open(path), step["textDocument"].get("version")
                stale = version and version < buffer.version if self.profile == "nvim" else version != buffer.version
                if version is not None and stale:
                    return False
                ends = [
                    [self.offset(buffer.text, edit["range"][end]) for end in ("start", "end")] for edit in step["edits"]
                ]
                self.change(buffer, [(*end, edit["newText"]) for end, edit in zip(ends, step["edits"], strict=True)])
        return True

    def rename(self, old, new):
        if self.profile == "helix" and not new.parent.is_dir():
            return False
        new.parent.mkdir(parents=True, exist_ok=True)
        old.replace(new)
        if buffer := self.close(old):
            self.close(new)
            buffer.path = new
            self.buffers[new] = buffer
            self.announce(buffer)
        return True

    async def on_ask(self, question):
        self.questions.append(question)
        answer = await self.answer(question) if callable(self.answer) else self.answer
        return {"option": answer} if isinstance(answer, str) else answer

    async def on_dialog(self, params):
        if self.profile == "helix":
            raise JsonRpcMethodNotFound.of("window/showMessageRequest")
        answer = await self.on_ask({"title": params["message"], "detail": "", "options": params["actions"]})
        return answer and types.MessageActionItem(params["actions"][0 if answer["option"] == "yes" else -1]["title"])
