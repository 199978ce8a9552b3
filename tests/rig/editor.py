"""An editor on pytest-lsp's client: buffers, undo and saving, and the real editors' ways of lagging and lying.

tests/editors/behaviours.py holds it to what the real ones do.
"""

import asyncio
import codecs
import contextlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcMethodNotFound
from pygls.io_ import run_async
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage, default_converter
from pygls.uris import to_fs_path
from pytest_lsp import LanguageClient
from pytest_lsp.client import register_lsp_features
from pytest_lsp.protocol import LanguageClientProtocol

from tests.rig import SERVER
from tests.rig.applying import handler_for, with_ending_of
from tests.rig.forked import Forked

PROFILES = ["vscode", "nvim", "helix"]
BOM = b"\xef\xbb\xbf"
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
WATCHER_DELAY = 0.1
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


def frame(message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def on_disk(path):
    return path.read_bytes() if path.is_file() else None


def is_wide(disk):
    """Every editor knows UTF-16 by its byte order mark."""
    return (disk or b"").startswith(codecs.BOM_UTF16)


def time_of(path):
    return path.stat().st_mtime_ns if path.is_file() else None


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
    time: int | None = None
    version: int = 0
    undo: list = field(default_factory=list)
    unsent: list = field(default_factory=list)


class Protocol(LanguageClientProtocol):
    """Knows its open requests, which must fail when the server is gone."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.unanswered = set()

    def send_request(self, *arguments, **keywords):
        answer = super().send_request(*arguments, **keywords)
        self.unanswered.add(answer)
        answer.add_done_callback(self.unanswered.discard)
        return answer

    def get_result_type(self, method):
        """lsprotocol would take a code action for a command."""
        return None if method == types.TEXT_DOCUMENT_CODE_ACTION else super().get_result_type(method)


class Editor:
    """`profile` is one of PROFILES, or "plain" for a client that has only unversioned `changes`.

    With the extension "confirm" it edits as mini's own client for that editor does, and else as the stock handler.
    """

    def __init__(self, root, profile="vscode", extensions=("save", "events", "ask")):
        self.root, self.profile, self.extensions = root, profile, extensions
        self.buffers, self.events, self.questions, self.edits = {}, [], [], []
        self.answer = "no"
        """An option's id, a `mini/ask` result, None to dismiss, or an async function from the question to those."""
        self.lag = 0
        """Seconds that `didChange` is held back."""
        self.attaches = lambda path: True
        self.before_edit = None
        """Runs as an edit arrives. If it returns "drop", the edit is dropped and reported as applied, or with
        "confirm" as stale."""
        self.after_check = None
        """Runs between stock VS Code's check of an edit's version and the edit."""
        self.watches = profile == "vscode"
        """Whether it reloads a clean file by itself, a little after that has changed."""
        self.watcher = None
        self.format = lambda text: text
        self.new_client()

    def new_client(self):
        """For a new server. The buffers stay."""
        self.client = LanguageClient(protocol_cls=Protocol, converter_factory=lambda: CONVERTER)
        register_lsp_features(self.client)
        self.process, self.handlers = None, {}
        self.on("workspace/applyEdit", self.on_edit)
        self.on("window/showMessageRequest", self.on_dialog)
        self.on("mini/ask", self.on_ask)
        if "save" in self.extensions:
            self.on("mini/save", self.on_save)
        if "reload" in self.extensions:
            self.on("mini/reload", self.on_reload)
        self.client.feature("mini/event")(lambda params: self.events.append(plain(params)))

    def on(self, method, handler):
        """Takes the place of an earlier handler."""

        async def handle(params):
            result = self.handlers[method](plain(params))
            return await result if asyncio.iscoroutine(result) else result

        if method not in self.handlers:
            self.client.feature(method)(handle)
        self.handlers[method] = handler

    async def start(self, env, options=None, encoding=None, spawn=False, **initialize):
        """`spawn` starts the installed command, for tests of the process itself; or else the program it names."""
        params = {"capabilities": {"workspace": {"applyEdit": True}}}
        if self.profile != "plain":
            params = json.loads((Path(__file__).with_name("capabilities") / f"{self.profile}.json").read_text())
        capabilities = params["capabilities"]
        capabilities["experimental"] = {"mini": dict.fromkeys(self.extensions, True)}
        if self.profile == "nvim" and self.confirms:
            capabilities["workspace"]["workspaceEdit"] |= {"documentChanges": True, "normalizesLineEndings": False}
        if encoding:
            capabilities["general"] = {"positionEncodings": [encoding]}
        if spawn or any(name.startswith("PYTHON") for name in env):
            program, pipe = spawn if isinstance(spawn, str) else SERVER, asyncio.subprocess.PIPE
            self.process = await asyncio.create_subprocess_exec(
                program, "serve", env=env, cwd=self.root, stdin=pipe, stdout=pipe
            )
        else:
            self.process = await Forked.start(env, self.root)
        self.client.protocol.set_writer(self.process.stdin)
        self.listening = asyncio.create_task(self.listen(self.client, self.process))
        params |= {"processId": os.getpid(), "rootUri": self.root.as_uri()}
        params |= {"initializationOptions": options, **initialize}
        result = await self.client.initialize_session(CONVERTER.structure(params, types.InitializeParams))
        self.capabilities = result.capabilities
        for buffer in self.buffers.values():
            self.announce(buffer)
        self.codec, self.unit = CODECS[result.capabilities.position_encoding]
        if self.watches and not self.watcher:
            self.watch()
        return self

    async def listen(self, client, process):
        """pygls's own `start_io` cannot take a forked server, and fails if the server exits while a handler runs."""
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            await run_async(threading.Event(), process.stdout, client.protocol, None, client.report_server_error)
        process.stdin.close()
        code = await process.wait()
        for answer in list(client.protocol.unanswered):
            answer.set_exception(RuntimeError(f"The server exited with {code}."))

    @property
    def confirms(self):
        return "confirm" in self.extensions

    async def stop(self):
        if self.watcher:
            self.watcher.cancel()
        if not self.listening.done() and self.process.returncode is None:
            await self.client.shutdown_session()
        self.process.stdin.close()
        await self.listening

    async def kill(self):
        self.process.kill()
        await self.listening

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
        return plain(await asyncio.wrap_future(self.client.protocol.send_request(method, params)))

    def notify(self, method, params):
        """`params` is JSON, which pygls sends only for methods that it does not know."""
        if self.process and self.process.returncode is None:
            self.process.stdin.write(frame({"method": method, "params": params}))

    def uri(self, name):
        return (self.root / name).as_uri()

    def open(self, name, unsaved=None):
        path = self.root / name
        if path not in self.buffers:
            disk = on_disk(path)
            text, version = self.shown(disk), 1 if self.profile == "vscode" or self.confirms else 0
            self.buffers[path] = Buffer(path, text, text, disk, self.attaches(path), time_of(path), version)
            self.announce(self.buffers[path])
        if unsaved is not None:
            self.type(name, unsaved, 0, len(self.buffers[path].text))
        return self.buffers[path]

    def stored(self, text):
        return text.encode()

    def shown(self, disk):
        text = (disk or b"").decode("utf-16" if is_wide(disk) else "utf-8-sig", errors="replace")
        if self.profile == "vscode":
            return with_ending_of("\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n", text)
        return "\n" if not text and self.profile == "nvim" and not self.confirms else text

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
        if self.profile == "nvim" and (buffer := self.buffers.get(self.root / name)):
            self.flush(buffer)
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
        """As the user does: Neovim and Helix add a final newline, and stock Neovim does not tell of it."""
        buffer = self.buffers.get(self.root / name)
        if not self.can_save(buffer):
            return False
        final = ""
        if self.profile in ("nvim", "helix") and buffer.text and not buffer.text.endswith("\n"):
            final = with_ending_of(buffer.text, "\n")
        if final and (self.profile == "helix" or self.confirms):
            self.type(name, final, len(buffer.text))
            final = ""
        return self.store(name, final)

    async def ask_to_save(self, name):
        """VS Code does so before every save."""
        assert self.capabilities.text_document_sync.will_save_wait_until
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.WillSaveTextDocumentParams(document, types.TextDocumentSaveReason.AfterDelay)
        assert not await self.client.text_document_will_save_wait_until_async(params)

    def can_save(self, buffer):
        """Helix and stock Neovim go by the file's time, where mini's own clients compare more."""
        if buffer is None:
            return False
        goes_by_time = self.profile == "helix" or (self.profile == "nvim" and "save" not in self.extensions)
        is_as_old = goes_by_time and buffer.time is not None and buffer.time == time_of(buffer.path)
        return is_as_old or buffer.disk == on_disk(buffer.path)

    def store(self, name, final=""):
        """As `mini/save` does."""
        buffer = self.buffers.get(self.root / name)
        if not self.can_save(buffer):
            return False
        if self.format(buffer.text) != buffer.text:
            self.change(buffer, [(0, len(buffer.text), self.format(buffer.text))])
        self.flush(buffer)
        self.write(name, final)
        if buffer.attached:
            self.notify("textDocument/didSave", {"textDocument": {"uri": buffer.path.as_uri()}})
        return True

    def write(self, name, final=""):
        buffer = self.buffers.get(self.root / name)
        if buffer is None or (buffer.disk is not None and buffer.text == buffer.saved == self.shown(buffer.disk)):
            return
        buffer.saved = buffer.text
        if is_wide(buffer.disk):
            buffer.disk = (buffer.text + final).encode("utf-16")
        else:
            buffer.disk = (BOM if (buffer.disk or b"").startswith(BOM) else b"") + self.stored(buffer.text + final)
        buffer.path.parent.mkdir(parents=True, exist_ok=True)
        buffer.path.write_bytes(buffer.disk)
        buffer.time = time_of(buffer.path)

    def reload(self, name):
        """VS Code's is an undoable change. Neovim closes the file and opens it again."""
        buffer = self.buffers.get(self.root / name)
        if buffer is None or buffer.text != buffer.saved or (disk := on_disk(buffer.path)) is None:
            return
        if self.profile == "vscode":
            if self.shown(disk) != buffer.text:
                self.change(buffer, [(0, len(buffer.text), self.shown(disk))])
                self.flush(buffer)
            buffer.saved, buffer.disk = buffer.text, disk
            return
        self.close(name)
        buffer.text = buffer.saved = self.shown(disk)
        buffer.disk, buffer.undo, buffer.version = disk, [], buffer.version + 1 if self.confirms else 0
        self.buffers[buffer.path] = buffer
        self.announce(buffer)

    def watch(self):
        if not self.watches:
            return
        for path in list(self.buffers):
            self.reload(path)
        self.watcher = asyncio.get_running_loop().call_later(WATCHER_DELAY, self.watch)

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

    def change_late(self, buffer, splices):
        """The server hears of it only after the answer to its request."""
        lag, self.lag = self.lag, self.lag or 0.002
        self.change(buffer, splices)
        self.lag = lag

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
        if self.lag:
            asyncio.get_running_loop().call_later(self.lag, self.flush, buffer)
        else:
            self.flush(buffer)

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
            return {"applied": False, "failureReason": "stale"} if self.confirms else {"applied": True}
        unversioned = [{"textDocument": {"uri": uri}, "edits": edits} for uri, edits in edit.get("changes", {}).items()]
        return await handler_for(self).answer(edit.get("documentChanges", unversioned))

    def on_save(self, params):
        return {"saved": [uri for uri in params["uris"] if self.store(to_fs_path(uri))]}

    def on_reload(self, params):
        for uri in params["uris"]:
            self.reload(to_fs_path(uri))

    async def on_ask(self, question):
        self.questions.append(question)
        answer = await self.answer(question) if callable(self.answer) else self.answer
        return {"option": answer} if isinstance(answer, str) else answer

    async def on_dialog(self, params):
        if self.profile == "helix":
            raise JsonRpcMethodNotFound.of("window/showMessageRequest")
        answer = await self.on_ask({"title": params["message"], "detail": "", "options": params["actions"]})
        return answer and types.MessageActionItem(params["actions"][0 if answer["option"] == "yes" else -1]["title"])
