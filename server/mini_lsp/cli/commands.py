"""The commands that work on the project in the current folder."""

import asyncio
import json
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from mini_lsp.app import App
from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.cli.display import Display
from mini_lsp.cli.doctor import doctor
from mini_lsp.cli.terminal import Terminal
from mini_lsp.context.instructions import Instructions
from mini_lsp.policy import trust
from mini_lsp.settings import Settings
from mini_lsp.text.display import visible


async def execute(args: Namespace) -> int:
    root, given = real(Path.cwd()), vars(args)
    flags = {key: given[key] for key in ("mode", "model", "effort") if given.get(key)}
    flags |= {"permissions": {"allow": args.allow}} if given.get("allow") else {}
    display = Display(quiet=given.get("json", False))
    app = App(root, Terminal(display, agrees=given.get("yes")), ("the command line", flags), Instructions(root))
    try:
        if args.command == "run":
            return await _run(app, args, display)
        if args.command == "revert":
            return await _revert(app, args)
        if args.command == "doctor":
            return await doctor(app)
        commands = {
            "context": _context,
            "conversations": _conversations,
            "rules": _rules,
            "trust": _trust,
            "schema": _schema,
        }
        await commands[args.command](app, args)
        return 0
    finally:
        await app.close()


async def _run(app: App, args: Namespace, display: Display) -> int:
    if args.resume is not None:
        with display.muted():
            await app.execute("mini.resume", args.resume)
    running = asyncio.create_task(app.execute("mini.run", args.task))
    stops: list[asyncio.Task[None]] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):  # Windows
            asyncio.get_running_loop().add_signal_handler(
                getattr(signal, name), lambda: stops.append(asyncio.create_task(app.session.cancel()))
            )
    outcome = await running
    if args.json:
        print(json.dumps(outcome))
    return {"done": 0, "cancelled": 130}.get(outcome["status"], 1)


async def _revert(app: App, args: Namespace) -> int:
    result = await app.execute("mini.revert")
    print(json.dumps(result) if args.json else visible(result["text"]))
    return 0 if result["reverted"] and not result["left"] else 1


async def _context(app: App, args: Namespace) -> None:
    shown = await app.execute("mini.context", args.preset)
    print(json.dumps(shown["parts"]) if args.json else visible(shown["text"]))


async def _conversations(app: App, args: Namespace) -> None:
    if args.delete:
        await app.execute("mini.forget", args.delete)
    for found in await app.execute("mini/conversations"):
        print(f"{found['id']}  {found['updated'][:16].replace('T', ' ')}  {visible(found['title'])}")


async def _rules(app: App, args: Namespace) -> None:
    policy = app.session.project.policy
    if args.remove and args.remove not in policy.remembered():
        raise MiniError(f"{args.remove} is not among the remembered rules.")
    if args.remove:
        policy.forget(args.remove)
    print(visible("\n".join(policy.remembered())) or "No answers are remembered for this folder.")


async def _trust(app: App, args: Namespace) -> None:
    root = app.session.project.root
    found = trust.read(root)
    if not found.needs_trust:
        print("This folder has no configuration that needs trust.")
        return
    print(visible(found.shown))
    if sys.stdin.isatty() and input("Trust this, until it changes? [y/N] ").strip().lower() not in ("y", "yes"):
        raise MiniError("Not trusted.")
    trust.trust(root, found)
    print("Trusted, until it changes.")


async def _schema(app: App, args: Namespace) -> None:
    print(json.dumps(Settings.model_json_schema(), indent=2))
