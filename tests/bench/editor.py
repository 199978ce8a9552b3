"""An editor that costs next to nothing, so that a benchmark times the server.

As a program it plays the editor for one task:  python tests/bench/editor.py SERVER REQUEST_JSON
"""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

from mini_lsp.workspace.buffer import TextEdit, edited
from mini_lsp.workspace.editor import path_of

CAPABILITIES = {
    "workspace": {"workspaceEdit": {"documentChanges": True, "resourceOperations": ["create", "rename", "delete"]}},
    "window": {"workDoneProgress": True},
}


class Editor:
    def __init__(self, argv, root, env=None, options=None, features=("save", "events", "attach"), capabilities=None):
        self.root, self.texts, self.versions, self.pending, self.lock = Path(root), {}, {}, {}, threading.RLock()
        self.process = subprocess.Popen(argv, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self.listen, daemon=True).start()
        capabilities = {**(capabilities or CAPABILITIES), "experimental": {"mini": dict.fromkeys(features, True)}}
        params = {"processId": os.getpid(), "rootUri": self.root.as_uri(), "capabilities": capabilities}
        self.request("initialize", {**params, "initializationOptions": options}).result()
        self.send(method="initialized", params={})

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self.lock:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def request(self, method, params=None):
        with self.lock:
            future = self.pending[len(self.pending)] = Future()
            self.send(id=len(self.pending) - 1, method=method, params=params)
        return future

    def command(self, name, *arguments):
        return self.request("workspace/executeCommand", {"command": f"mini.{name}", "arguments": arguments})

    def open(self, uri):
        if uri not in self.texts:
            self.texts[uri], self.versions[uri] = path_of(uri).read_text(), 0
            self.send(
                method="textDocument/didOpen",
                params={"textDocument": {"uri": uri, "languageId": "python", "version": 0, "text": self.texts[uri]}},
            )

    def changed(self, uri, changes):
        self.versions[uri] += 1
        document = {"uri": uri, "version": self.versions[uri]}
        self.send(method="textDocument/didChange", params={"textDocument": document, "contentChanges": changes})

    def close(self):
        self.process.stdin.close()
        self.process.wait()

    def listen(self):
        while line := self.process.stdout.readline():
            if line.startswith(b"Content-Length"):
                length = int(line.split()[1])
            elif not line.strip():
                message = json.loads(self.process.stdout.read(length))
                if "method" not in message:
                    self.pending[message["id"]].set_result(message.get("result"))
                elif "id" in message:
                    self.send(id=message["id"], result=self.answer(message["method"], message["params"]))
        for future in list(self.pending.values()):
            if not future.done():
                future.set_exception(RuntimeError("The server has exited."))

    def answer(self, method, params):
        if method == "workspace/applyEdit":
            for step in params["edit"]["documentChanges"]:
                self.apply(step)
            return {"applied": True}
        if method == "window/showMessageRequest":
            return params["actions"][0]
        if method == "mini/save":
            for uri in params["uris"]:
                path_of(uri).write_text(self.texts[uri])
                self.send(method="textDocument/didSave", params={"textDocument": {"uri": uri}})
            return {"saved": params["uris"]}
        return self.rename(params) if method == "mini/navigate" and params["kind"] == "rename" else None

    def apply(self, step):
        if step.get("kind") == "create":
            return path_of(step["uri"]).touch()
        self.open(uri := step["textDocument"]["uri"])
        self.texts[uri] = edited(self.texts[uri], list(map(TextEdit.from_json, step["edits"])), "utf-16")
        return self.changed(
            uri, [{"range": edit["range"], "text": edit["newText"]} for edit in reversed(step["edits"])]
        )

    def rename(self, params):
        """Stands in for a language server, for a name that is unique in the project."""
        line = path_of(params["uri"]).read_text().split("\n")[params["position"]["line"]]
        name, changes = line[params["position"]["character"] :].partition("(")[0], {}
        for path in self.root.rglob("*.py"):
            for number, text in enumerate(path.read_text().split("\n")):
                if (at := text.find(name)) >= 0:
                    span = {
                        "start": {"line": number, "character": at},
                        "end": {"line": number, "character": at + len(name)},
                    }
                    changes.setdefault(path.as_uri(), []).append({"range": span, "newText": params["newName"]})
        return {"changes": changes}


if __name__ == "__main__":
    request = json.loads(sys.argv[2])
    editor = Editor([sys.argv[1]], Path.cwd(), features=["save", "events", "attach", *request.pop("features", [])])
    outcome = editor.command("run", request).result()
    editor.close()
    sys.exit(outcome["status"] != "done")
