"""The commands and queries of docs/protocol.md, as JSON in and out. Every front end goes through these."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, get_args

from mini_lsp.agent.request import Request
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, End
from mini_lsp.base.messages import Json, estimate
from mini_lsp.base.offload import import_large
from mini_lsp.base.paths import real
from mini_lsp.changes.revert import Revert
from mini_lsp.changes.review import FileReview
from mini_lsp.context import ContextBuilder
from mini_lsp.model.catalog import PRICES
from mini_lsp.session.session import Session
from mini_lsp.settings import Effort, Mode
from mini_lsp.text.display import fenced
from mini_lsp.workspace.editor import path_of

Command = Callable[[Session, Any], Awaitable[Any]]
PRESETS = {"chat": ContextBuilder.for_chat, "react": ContextBuilder.for_react, "skill": ContextBuilder.for_skill}
FILES_SHOWN = 50
FILES_SEARCHED = 200_000


async def run(session: Session, argument: Any, kind: str = "run") -> Json:
    try:
        return asdict(await session.run(Request.parse(argument), kind))
    except MiniError as error:
        session.stage.warn(str(error))
        return asdict(End("failed", str(error)))


async def chat(session: Session, argument: Any) -> Json:
    return await run(session, argument, "chat")


async def skill(session: Session, argument: Any) -> Json:
    if isinstance(argument, str):
        name, _, rest = argument.strip().partition(" ")
        argument = {"name": name, "prompt": rest}
    if not (isinstance(argument, dict) and argument.get("name")):
        raise MiniError('Name the skill: the argument is {"name": "...", "prompt": "its arguments"}.')
    return await run(session, argument)


async def accept(session: Session, argument: Any) -> Json:
    async with session.idle():
        if "run" not in session.conversations.current:
            raise MiniError("There is no plan to accept: run a task in `plan` mode first.")
        if session.project.chosen.get("mode") == "plan":
            del session.project.chosen["mode"]
        if session.configure().mode == "plan":
            session.choose({"mode": "edit"})
    request = argument if isinstance(argument, dict) else {"prompt": argument}
    return await run(
        session, {**request, "prompt": f"I accept the plan. Carry it out. {request.get('prompt') or ''}".strip()}
    )


async def cancel(session: Session, _: Any) -> None:
    await session.cancel()


async def choose(session: Session, values: Any) -> Json:
    if not isinstance(values, dict):
        raise MiniError('The argument is settings, such as {"mode": "plan"}.')
    session.choose(values)
    return asdict(session.state())


async def revert(session: Session, argument: Any) -> Json:
    name, hunk = _place(session, argument)
    reverting = Revert(session.changes, session.questions.ask)
    if name is None:
        async with session.idle():
            result = await reverting.last_task()
    else:
        result = await reverting.file(name, hunk)
    return {"text": result.text, "reverted": result.reverted, "left": result.left}


async def keep(session: Session, argument: Any) -> None:
    await session.review.keep(*_place(session, argument))


async def new(session: Session, _: Any) -> None:
    async with session.idle(cancel=True):
        await asyncio.to_thread(session.project.reload)
        session.conversations.clear()
    session.announce()


async def resume(session: Session, name: Any) -> Json:
    async with session.idle():
        name = await session.conversations.resume(name and str(name), session.configure())
    session.announce()
    return {"conversation": name}


async def forget(session: Session, name: Any) -> None:
    async with session.idle():
        await session.conversations.forget(str(name))
    session.announce()


async def compact(session: Session, _: Any) -> Json:
    return asdict(await session.compact())


async def context(session: Session, preset: Any) -> Json:
    preset = PRESETS[preset]() if isinstance(preset, str) and preset in PRESETS else None
    builder, scene, _ = await session.stage.set(session.configure(), preset=preset)
    if (used := session.conversations.current.get("run")) and preset is None:
        scene = replace(scene, conversation=used.opened.conversation)
    shown = await asyncio.to_thread(builder.show, scene)
    for problem in session.project.instructions.problems:
        session.stage.warn(problem)
    parts: list[Json] = [
        {"slot": slot, "source": p.source, "tokens": estimate(p.text), "text": p.text} for slot, p in shown
    ]
    rows = [f"| {part['slot']} | {part['source']} | {part['tokens']:,} |" for part in parts]
    total = f"About {sum(part['tokens'] for part in parts):,} tokens, at four characters each."
    table = "\n".join(["# Context", "", total, "", "| Slot | Source | Tokens |", "|---|---|--:|", *rows])
    sections = [f"## {part['slot']}: {part['source']}\n\n{fenced(part['text'])}" for part in parts]
    return {"text": "\n\n".join([table, *sections]) + "\n", "parts": parts}


async def approve(session: Session, option: Any) -> None:
    session.questions.answer(Answer("always" if option == "always" else "yes"))


async def deny(session: Session, reason: Any) -> None:
    session.questions.answer(Answer("no", reason if isinstance(reason, str) else ""))


async def state(session: Session, _: Any) -> Json:
    with suppress(MiniError):  # the next task reports it
        session.configure()
    models = list(dict.fromkeys([*PRICES, session.settings.model]))
    return {**asdict(session.state()), "choices": {"model": models, "effort": get_args(Effort), "mode": get_args(Mode)}}


async def warm(session: Session, _: Any) -> None:
    with suppress(MiniError):
        settings = session.configure()
        await asyncio.gather(session.model.warm(settings), session.stage.set(settings))
        await asyncio.to_thread(import_large, "filelock")


async def conversations(session: Session, _: Any) -> list[Json]:
    return await asyncio.to_thread(session.conversations.store.listing)


async def skills(session: Session, _: Any) -> list[Json]:
    scene = await asyncio.to_thread(session.project.scene, session.configure())
    return [{"name": found.name, "description": found.description} for found in scene.skills.values()]


async def files(session: Session, params: Any) -> list[str]:
    query = str((params or {}).get("query", "")).lower()

    def in_order(name: str) -> bool:
        letters = iter(name.lower())
        return all(letter in letters for letter in query)

    def search() -> list[str]:
        found = filter(in_order, session.workspace.tree.files(FILES_SEARCHED))
        ranked = sorted(
            found, key=lambda n: (query not in n.lower().rpartition("/")[2], query not in n.lower(), len(n), n)
        )
        return ranked[:FILES_SHOWN]

    return await asyncio.to_thread(search)


async def changes(session: Session, params: Any) -> list[Json]:
    workspace = session.workspace

    def listed(files: list[FileReview]) -> list[Json]:
        return [
            {
                "uri": workspace.editor.uri(workspace.root / file.name),
                "path": file.name,
                "kind": file.kind,
                "hunks": [
                    {"id": hunk.id, "line": hunk.start, "count": hunk.end - hunk.start, "removed": hunk.removed}
                    for hunk in file.hunks
                ],
            }
            for file in files
        ]

    return await asyncio.to_thread(listed, await session.review.files(_place(session, params)[0]))


async def original(session: Session, params: Any) -> str:
    name, _ = _place(session, params)
    if name is None:
        raise MiniError("Name the file: {uri}.")
    return await session.review.original(name)


def _place(session: Session, argument: Any) -> tuple[str | None, str | None]:
    """A file's name and a hunk's id. A link that mini changed stands for itself, and any other for its target."""
    if not argument:
        return None, None
    if not (isinstance(argument, dict) and (path := path_of(str(argument.get("uri"))))):
        raise MiniError("The argument is nothing for the whole task, {uri} for a file, or {uri, hunk}.")
    name = session.workspace.name(real(path.parent) / path.name)
    if os.path.islink(path) and not session.review.lists(name):
        name = session.workspace.name(real(path))
    return name, argument.get("hunk")


COMMANDS: dict[str, Command] = {
    **{
        f"mini.{f.__name__}": f
        for f in (run, chat, skill, accept, cancel, revert, keep, new, resume, forget, compact, context, approve, deny)
    },
    **{f"mini/{f.__name__}": f for f in (state, warm, conversations, skills, files, changes, original)},
    "mini.set": choose,
}
