"""The server as a process: it talks over stdio until the editor says `exit`, goes away, or sends a signal."""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress

from pygls.io_ import run_async

from mini_lsp.lsp.server import MiniServer, create_server
from mini_lsp.lsp.stdio import Stdio


async def serve() -> int:
    """Returns the exit code. pygls's `start_io` would lose it, block on writes, and hang after a signal."""
    stdio = Stdio()
    server = create_server()
    server.protocol.set_writer(stdio)
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, server.must_exit.set)
        server.background.start(_exit_with_editor(server))  # on Windows, signal 0 would kill the editor
    server.background.start(_read_messages(server, stdio))
    await server.must_exit.wait()
    await server.close()
    stdio.close()
    return server.exit_code


async def _read_messages(server: MiniServer, stdio: Stdio) -> None:
    try:
        with suppress(asyncio.IncompleteReadError):
            await run_async(threading.Event(), stdio.reader, server.protocol, error_handler=server.report_server_error)
    finally:
        server.must_exit.set()


async def _exit_with_editor(server: MiniServer) -> None:
    """Another process may hold the editor's end of the pipe, so its closing is not enough."""
    await server.has_started.wait()
    pid = server.process_id
    if not pid or not _exists(pid):  # the pid of an editor in another container means nothing here
        return
    while _exists(pid):
        await asyncio.sleep(1)
    server.must_exit.set()


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except PermissionError:
        return True
    except OSError, OverflowError:
        return False
    return True
