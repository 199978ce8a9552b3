"""A language server inside the test. It keeps its copy of each open file, and sends the requests that it is told to."""

import contextlib
import itertools
import json
import socket
import threading
from concurrent.futures import Future
from dataclasses import dataclass

from pygls.uris import to_fs_path

from mini_lsp.workspace.buffer import TextEdit, edited
from tests.editors.tap import StandIn, bodies
from tests.editors.terminal import PATIENCE
from tests.rig import SERVER

CAPABILITIES = {"positionEncoding": "utf-16", "textDocumentSync": {"openClose": True, "change": 2, "save": True}}
STATE = {"state": "idle", "mode": "edit", "model": "none", "tokens": 0, "window": 1, "choices": {}}
ANSWERS = {"initialize": {"capabilities": CAPABILITIES}, "mini/state": STATE, "mini/changes": []}


@dataclass(frozen=True)
class Document:
    text: str
    version: int


class Probe(StandIn):
    def __init__(self):
        super().__init__(SERVER, None)
        self.documents, self.saves, self.texts = {}, [], []
        """The documents by path, the paths that were saved, and the text after each change."""
        self.open_requests, self.numbers, self.writing = {}, itertools.count(), threading.Lock()
        threading.Thread(target=self.serve, daemon=True).start()

    def write(self, message):
        with self.writing:
            super().write(message)

    def send(self, method, params):
        """A function that waits for the result. It also returns the documents as they were when that came."""
        number, answer = next(self.numbers), Future()
        self.open_requests[number] = answer
        self.write({"id": number, "method": method, "params": params})
        return lambda: answer.result(PATIENCE)

    def first_with(self, part):
        return next(text for text in self.texts if part in text)

    def messages(self):
        """An editor that is killed may leave an answer unread, which resets the socket, or a header with no body."""
        with contextlib.suppress(ConnectionResetError):
            yield from map(json.loads, filter(None, bodies(self.connection.makefile("rb"))))

    def serve(self):
        self.connection = self.listener.accept()[0]
        for message in self.messages():
            if "method" not in message:
                self.open_requests.pop(message["id"]).set_result((message.get("result"), dict(self.documents)))
            elif "id" in message:
                with contextlib.suppress(ConnectionError):  # the editor is closing
                    self.write({"id": message["id"], "result": ANSWERS.get(message["method"])})
            elif message["method"] == "exit":
                self.connection.shutdown(socket.SHUT_RDWR)
            elif message["method"].startswith("textDocument/did"):
                self.follow(message["method"].removeprefix("textDocument/"), message["params"])

    def follow(self, event, params):
        document = params["textDocument"]
        path = to_fs_path(document["uri"])
        if event == "didOpen":
            self.documents[path] = Document(document["text"], document["version"])
        elif event == "didClose":
            self.documents.pop(path, None)
        elif event == "didSave":
            self.saves.append(path)
        elif event == "didChange" and path in self.documents:
            text = self.documents[path].text
            for change in params["contentChanges"]:
                if change.get("range"):
                    edit = TextEdit.from_json({"range": change["range"], "newText": change["text"]})
                    text = edited(text, [edit], "utf-16")
                else:
                    text = change["text"]
                self.texts.append(text)
            self.documents[path] = Document(text, document["version"])
