"""The commands and queries of docs/protocol.md. Each turns its JSON into a call of the session, and back.

This is loaded before `initialize` is answered, so it imports the session's types only when it needs them.
"""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, End
from mini_lsp.base.messages import Json
from mini_lsp.base.offload import compute
from mini_lsp.workspace.editor import Editor, path_of
lazy from mini_lsp.session.pending import FileReview
lazy from mini_lsp.session.session import Request, Session

Handler = Callable[["Session", Any], Awaitable[Any]]


class CommandName(StrEnum):
    RUN = "mini.run"
    CHAT = "mini.chat"
    SKILL = "mini.skill"
    ACCEPT = "mini.accept"
    CANCEL = "mini.cancel"
    SET = "mini.set"
    REVERT = "mini.revert"
    KEEP = "mini.keep"
    NEW = "mini.new"
    RESUME = "mini.resume"
    FORGET = "mini.forget"
    COMPACT = "mini.compact"
    CONTEXT = "mini.context"
    APPROVE = "mini.approve"
    DENY = "mini.deny"
    TRANSCRIPT = "mini.transcript"


async def run(session: Session, argument: Any) -> End:
    return await session.run(_request(argument).with_words())


async def chat(session: Session, argument: Any) -> End:
    return await session.chat(_request(argument).with_words())


async def skill(session: Session, argument: Any) -> End:
    if isinstance(argument, str):
        name, _, rest = argument.strip().partition(" ")
        argument = {"name": name, "prompt": rest}
    if not (isinstance(argument, dict) and argument.get("name")):
        raise MiniError('Name the skill: the argument is {"name": "...", "prompt": "its arguments"}.')
    return await session.run(_request(argument))


async def accept(session: Session, argument: Any) -> End:
    return await session.accept(_request(argument))


async def cancel(session: Session, _: Any) -> None:
    await session.cancel()


async def choose(session: Session, values: Any) -> Json:
    if not isinstance(values, dict):
        raise MiniError('The argument is settings, such as {"mode": "plan"}.')
    await session.choose(values)
    return session.state().as_json()


async def revert(session: Session, argument: Any) -> Json:
    if path := _path(argument):
        result = await session.changes.revert_file(path, argument.get("hunk"))
    else:
        result = await session.changes.revert_last_task()
    return result.as_json()


async def keep(session: Session, argument: Any) -> None:
    path = _path(argument)
    await session.changes.keep(path, argument.get("hunk") if path else None)


async def new(session: Session, _: Any) -> None:
    await session.new()


async def resume(session: Session, name: Any) -> Json:
    return {"conversation": await session.resume(str(name) if name else None)}


async def forget(session: Session, name: Any) -> None:
    await session.forget(str(name))


async def compact(session: Session, _: Any) -> Json:
    return (await session.compact()).as_json()


async def context(session: Session, preset: Any) -> Json:
    preview = await session.preview(preset if isinstance(preset, str) else None)
    return {"text": preview.markdown, "parts": [asdict(part) for part in preview.parts]}


async def approve(session: Session, option: Any) -> None:
    session.questions.answer(Answer("always" if option == "always" else "yes"))


async def deny(session: Session, reason: Any) -> None:
    session.questions.answer(Answer("no", reason if isinstance(reason, str) else ""))


async def state(session: Session, _: Any) -> Json:
    return {**session.state().as_json(), "choices": session.choices()}


async def warm(session: Session, _: Any) -> None:
    await session.warm()


async def conversations(session: Session, _: Any) -> list[Json]:
    listed = await session.conversations()
    return [{**asdict(each), "updated": each.updated.isoformat(timespec="seconds")} for each in listed]


async def skills(session: Session, _: Any) -> list[Json]:
    return [{"name": found.name, "description": found.description} for found in await session.skills()]


async def files(session: Session, params: Any) -> list[str]:
    return await session.files(str((params or {}).get("query", "")))


async def changes(session: Session, params: Any) -> list[Json]:
    reviews = await session.changes.files(_path(params))
    size = 100 * sum(1 + len(review.hunks) for review in reviews)
    return await compute(size, lambda: [_review_fields(review, session.root, session.editor) for review in reviews])


async def original(session: Session, params: Any) -> str:
    if (path := _path(params)) is None:
        raise MiniError("Name the file: {uri}.")
    return await session.changes.original(path)


def place_of(argument: Any) -> tuple[str, int] | None:
    """The document and line that a command is about."""
    match argument:
        case {"uri": str(uri), "range": {"start": {"line": int(line)}}} if 0 <= line < 2**31:
            return uri, line
        case {"uri": str(uri)}:
            return uri, 0
    return None


def _request(argument: Any) -> Request:
    return Request.parse(argument)


def _path(argument: Any) -> Path | None:
    if not argument:
        return None
    if not (isinstance(argument, dict) and (path := path_of(str(argument.get("uri"))))):
        raise MiniError("The argument is nothing for the whole task, {uri} for a file, or {uri, hunk}.")
    return path


def _review_fields(review: FileReview, root: Path, editor: Editor) -> Json:
    hunks = [
        {"id": hunk.id, "line": hunk.start, "count": hunk.end - hunk.start, "removed": hunk.removed}
        for hunk in review.hunks
    ]
    return {"uri": editor.uri(root / review.name), "path": review.name, "kind": review.kind, "hunks": hunks}


TASKS: dict[CommandName, Callable[[Session, Any], Awaitable[End]]] = {
    CommandName.RUN: run,
    CommandName.CHAT: chat,
    CommandName.SKILL: skill,
    CommandName.ACCEPT: accept,
}
"""These always answer with an outcome, even where they raise."""

COMMANDS: dict[CommandName, Handler] = {
    CommandName.CANCEL: cancel,
    CommandName.SET: choose,
    CommandName.REVERT: revert,
    CommandName.KEEP: keep,
    CommandName.NEW: new,
    CommandName.RESUME: resume,
    CommandName.FORGET: forget,
    CommandName.COMPACT: compact,
    CommandName.CONTEXT: context,
    CommandName.APPROVE: approve,
    CommandName.DENY: deny,
}

QUERIES: dict[str, Handler] = {
    "mini/state": state,
    "mini/warm": warm,
    "mini/conversations": conversations,
    "mini/skills": skills,
    "mini/files": files,
    "mini/changes": changes,
    "mini/original": original,
}
