"""Parses the command line. Each command imports only what it needs, since imports are most of its start-up."""

import argparse
import os
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn
lazy import asyncio

from mini_lsp import __version__
from mini_lsp.base.errors import MiniError
lazy from mini_lsp.cli.commands import execute
lazy from mini_lsp.cli.demo import demo
lazy from mini_lsp.cli.log import start_log
lazy from mini_lsp.cli.setup import setup
lazy from mini_lsp.lsp.process import serve


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="mini-lsp", description="A coding agent that runs as a language server.")
    top.add_argument("--version", action="version", version=f"mini-lsp {__version__}")
    top.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)
    _add_log_level(top, default=None)
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        _add_log_level(added, default=argparse.SUPPRESS)  # a default would overwrite a level given before the command
        return added

    serve = command("serve", "be the language server, on stdio (the default)")
    serve.add_argument("--stdio", action="store_true", help="the only transport")
    serve.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    run = command("run", "do one task in this folder; exit 0 only when it is done")
    run.add_argument("task")
    run.add_argument("--mode", help="plan, ask, edit or auto")
    run.add_argument(
        "--allow", action="append", metavar="RULE", help="a rule such as 'Bash(pytest *)'; may be repeated"
    )
    run.add_argument("--model", metavar="ID")
    run.add_argument("--effort", help="low, medium, high, xhigh or max")
    run.add_argument(
        "--continue", dest="resume", action="store_const", const=True, help="go on with the latest conversation"
    )
    run.add_argument("--resume", metavar="ID", help="go on with that conversation")
    run.add_argument("--json", action="store_true", help="print only the outcome, as JSON")
    revert = command("revert", "take back the last task that changed something; exit 0 only if all of it went back")
    revert.add_argument("--yes", action="store_true", help="also revert the files that it would ask about")
    revert.add_argument("--json", action="store_true", help="print the result as JSON")
    context = command("context", "show what would be sent to the model, part by part")
    context.add_argument("--preset", choices=["chat", "react", "skill"])
    context.add_argument("--json", action="store_true")
    conversations = command("conversations", "list this folder's conversations")
    conversations.add_argument("--delete", metavar="ID")
    command("rules", "list the answers remembered for this folder").add_argument("--remove", metavar="RULE")
    command("trust", "show this folder's configuration, and trust it")
    command("doctor", "check the set-up")
    command("schema", "print the JSON schema of the settings")
    command("demo", "try it without a key")
    command("setup", "configure an editor").add_argument("editor", choices=["nvim", "helix"])
    return top


def _add_log_level(to: argparse.ArgumentParser, default: str | None) -> None:
    to.add_argument(
        "--log-level",
        choices=["debug", "info", "warning", "error"],
        default=default,
        help="what to log on stderr; by default MINI_LSP_LOG, else warning",
    )


def main() -> NoReturn:
    args = parser().parse_args()
    try:
        status = dispatch(args)
    except MiniError as error:
        print(f"mini-lsp: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os._exit(141)
    sys.stdout.flush()
    os._exit(status)  # unloading the SDK would take another half second, and a thread may be waiting for a key press


def dispatch(args: argparse.Namespace) -> int:
    start_log(args.log_level)
    match args.command:
        case "serve" | None:
            return _run(serve())
        case "setup":
            return setup(args.editor)
        case "demo":
            return _run(demo(args.log_level))
        case _:
            return _run(execute(args))


def _run(work: Coroutine[Any, Any, int]) -> int:
    sys.setswitchinterval(0.0005)  # so that a busy thread holds up the loop for no longer than this at a time
    return asyncio.new_event_loop().run_until_complete(work)
