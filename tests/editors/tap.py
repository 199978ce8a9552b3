"""Stands between a real editor and the real server, so that a test can give commands while the keyboard is busy.

The editor runs this file as its server. It passes every message on, but for the answers to the test's own requests.
Given no server, it passes them all to the test, which then is the server.
"""

import json
import os
import select
import shlex
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

OWN_ID = "from-the-test"


def frame(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def bodies(stream):
    length = 0
    while line := stream.readline():
        if line.lower().startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
        elif not line.strip():
            yield stream.read(length)


class StandIn:
    """A `program` for the editor to start in place of `server`, and the test's end of its socket."""

    def __init__(self, server, patience, *arguments):
        self.folder = tempfile.TemporaryDirectory()  # pytest's own paths can be too long for a socket
        address, self.program = Path(self.folder.name, "socket"), Path(self.folder.name, "mini-lsp")
        script = shlex.join([sys.executable, "-I", __file__, str(address), *arguments])
        self.program.write_text(f'#!/bin/sh\ntest "$1" = serve && exec {script}\nexec {shlex.quote(server)} "$@"\n')
        self.program.chmod(0o755)
        self.listener = socket.create_server(str(address), family=socket.AF_UNIX)
        self.listener.settimeout(patience)
        self.patience, self.connection = patience, None

    def write(self, message):
        self.connection.sendall(frame(json.dumps({"jsonrpc": "2.0", **message}).encode()))

    def close(self):
        if self.connection:
            self.connection.close()
        self.listener.close()
        self.folder.cleanup()


class Tap(StandIn):
    def __init__(self, server, patience):
        super().__init__(server, patience, server, "serve")

    def wait_for_editor(self):
        """Until it has told the server of its first file."""
        self.connection = self.listener.accept()[0]
        self.connection.settimeout(self.patience)
        self.answers = bodies(self.connection.makefile("rb"))

    def send(self, command, *arguments):
        params = {"command": command, "arguments": arguments}
        self.write({"id": OWN_ID, "method": "workspace/executeCommand", "params": params})

    def request(self, method):
        self.write({"id": OWN_ID, "method": method})
        return self.answer()

    def kill_server(self):
        """Returns once the relay, which is the server's parent, has gone too."""
        import psutil  # which the relay does without

        relay, _, _ = struct.unpack("3i", self.connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        [server] = psutil.Process(relay).children()
        server.kill()
        assert list(self.answers) == []
        self.connection.close()

    def has_answer(self, seconds):
        return bool(select.select([self.connection], [], [], seconds)[0])

    def answer(self):
        answer = json.loads(next(self.answers))
        assert "error" not in answer, answer["error"]
        return answer["result"]


def relay(address, *command):
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    test, writing = socket.socket(socket.AF_UNIX), threading.Lock()

    def to_server(body):
        with writing:
            server.stdin.write(frame(body))
            server.stdin.flush()

    def from_test():
        test.connect(address)
        for body in bodies(test.makefile("rb")):
            to_server(body)

    def from_editor():
        listening = threading.Thread(target=from_test, daemon=True)
        for body in bodies(sys.stdin.buffer):
            to_server(body)
            if not listening.ident and b'"textDocument/didOpen"' in body:
                listening.start()
        server.stdin.close()

    threading.Thread(target=from_editor, daemon=True).start()
    for body in bodies(server.stdout):
        if OWN_ID.encode() in body:
            test.sendall(frame(body))
        else:
            sys.stdout.buffer.write(frame(body))
            sys.stdout.buffer.flush()
    os._exit(server.wait())  # a plain exit would wait for the thread that reads stdin


def hand_over(address):
    test = socket.socket(socket.AF_UNIX)
    test.connect(address)

    def copy(source, target):
        while data := os.read(source, 65536):
            os.write(target, data)
        os._exit(0)

    threading.Thread(target=copy, args=(sys.stdin.fileno(), test.fileno())).start()
    copy(test.fileno(), sys.stdout.fileno())


if __name__ == "__main__":
    if sys.argv[2:]:
        relay(*sys.argv[1:])
    else:
        hand_over(sys.argv[1])
