"""The commands that work on the project in the current folder. Each returns its exit status."""

import asyncio
import json
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mini_lsp.app import open_session
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.cli.display import Display
from mini_lsp.cli.terminal import Terminal
from mini_lsp.session.session import Request, Session
from mini_lsp.settings import Settings
from mini_lsp.text.display import visible

EXIT_STATUS = {"done": 0, "cancelled": 130}


async def execute(args: Namespace) -> int:
    given = vars(args)
    flags: Json = {key: given[key] for key in ("mode", "model", "effort") if given.get(key) is not None}
    if given.get("allow"):
        flags["permissions"] = {"allow": args.allow}
    display = Display(quiet=given.get("json", False))
    session = open_session(real(Path.cwd()), Terminal(display, agrees=given.get("yes")), ("the command line", flags))
    try:
        if args.command == "run":
            return await _run(session, args, display)
        return await COMMANDS[args.command](session, args)
    finally:
        await session.close()


async def _run(session: Session, args: Namespace, display: Display) -> int:
    if args.resume is not None:
        with display.muted():
            await session.resume(None if args.resume is True else args.resume)
    stops: list[asyncio.Task[None]] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):  # Windows
            asyncio.get_running_loop().add_signal_handler(
                getattr(signal, name), lambda: stops.append(asyncio.create_task(session.cancel()))
            )
    try:
        outcome = await session.run(Request.parse(args.task).with_words())
    except MiniError as error:
        outcome = End("failed", str(error))
        display.line(outcome.text, "red")
    if args.json:
        print(json.dumps(outcome.as_json()))
    return EXIT_STATUS.get(outcome.status, 1)


async def _revert(session: Session, args: Namespace) -> int:
    result = await session.changes.revert_last_task()
    print(json.dumps(result.as_json()) if args.json else visible(result.text))
    return 0 if result.reverted and not result.left else 1


async def _context(session: Session, args: Namespace) -> int:
    preview = await session.preview(args.preset)
    print(json.dumps([asdict(part) for part in preview.parts]) if args.json else visible(preview.markdown))
    return 0


async def _conversations(session: Session, args: Namespace) -> int:
    if args.delete is not None:
        await session.forget(args.delete)
    for found in await session.conversations():
        print(f"{found.id}  {found.updated:%Y-%m-%d %H:%M}  {visible(found.title)}")
    return 0


async def _rules(session: Session, args: Namespace) -> int:
    if args.remove is not None:
        session.grants.forget(args.remove)
    print(visible("\n".join(session.grants.remembered())) or "No answers are remembered for this folder.")
    return 0


async def _trust(session: Session, args: Namespace) -> int:
    files = session.configuration.needing_trust()
    if files is None:
        print("This folder has no configuration that needs trust.")
        return 0
    print(visible(files.shown))
    if sys.stdin.isatty() and input("Trust this, until it changes? [y/N] ").strip().lower() not in ("y", "yes"):
        raise MiniError("Not trusted.")
    session.configuration.give_trust(files)
    print("Trusted, until it changes.")
    return 0


async def _doctor(session: Session, args: Namespace) -> int:
    status = 0
    async for check in session.check_up():
        print(visible(f"{check.result:5}{check.subject:14}{check.text}"))
        if check.result == "FAIL":
            status = 1
    return status


async def _schema(session: Session, args: Namespace) -> int:
    print(json.dumps(Settings.model_json_schema(), indent=2))
    return 0


COMMANDS = {
    "revert": _revert,
    "context": _context,
    "conversations": _conversations,
    "rules": _rules,
    "trust": _trust,
    "doctor": _doctor,
    "schema": _schema,
}
