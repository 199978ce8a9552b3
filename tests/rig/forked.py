"""The real server, forked from a process that has already imported it and the SDK, which takes two seconds."""

import asyncio
import multiprocessing
import os
import socket
import sys
import tempfile
import time

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "anthropic",
        "anthropic.resources.models",
        "httpcore2",
        "mini_lsp.lsp.process",
        "mini_lsp.app",
        "filelock",
        "pytest",
        __name__,
    ]
)


def serve(connection, env, cwd):
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    os.chdir(cwd)
    for descriptor in (0, 1):
        os.dup2(connection.fileno(), descriptor)
    connection.close()
    sys.argv = ["mini-lsp", "serve"]
    from mini_lsp.cli.main import main

    main()


class Forked:
    """As much of an asyncio subprocess as the test editor uses."""

    @classmethod
    async def start(cls, env, cwd):
        self, (ours, theirs) = cls(), socket.socketpair()
        self._process = CONTEXT.Process(target=serve, args=(theirs, env, cwd), daemon=True)
        self._process.start()
        theirs.close()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.stdout, self.stdin = await asyncio.open_connection(sock=ours)
        return self

    @property
    def returncode(self):
        return self._process.exitcode

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.005)
        return self.returncode
