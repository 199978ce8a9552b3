"""Runs a command or a query, and tells the user what an editor with no plugin would not show."""

import logging
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import End, Notice
from mini_lsp.base.messages import Json
from mini_lsp.lsp import commands
from mini_lsp.lsp.commands import CommandName
from mini_lsp.lsp.lazy_session import LazySession
from mini_lsp.lsp.screen import Screen

logger = logging.getLogger(__name__)


async def run_command(session: LazySession, screen: Screen, name: CommandName, argument: Any) -> Any:
    logger.info("Command %s", name)
    if place := commands.place_of(argument):
        screen.place = place
    if name == CommandName.TRANSCRIPT:
        return await screen.show_transcript()
    if name in commands.TASKS:
        return await _run_task(session, screen, name, argument)
    try:
        result = await commands.COMMANDS[name](await session.open(), argument)
    except MiniError as error:
        if not screen.is_drawn_by_client:
            screen.say(str(error), "error")
        raise _request_failed(error) from None
    if not screen.is_drawn_by_client:
        await _show_result(screen, name, result)
    return result


async def run_query(session: LazySession, query: commands.Handler, params: Any) -> Any:
    try:
        return await query(await session.open(), params)
    except MiniError as error:
        raise _request_failed(error) from None


async def _run_task(session: LazySession, screen: Screen, name: CommandName, argument: Any) -> Json:
    try:
        outcome = await commands.TASKS[name](await session.open(), argument)
    except MiniError as error:
        screen.emit(Notice(str(error), "warning" if screen.is_drawn_by_client else "error"))
        outcome = End("failed", str(error))
    return outcome.as_json()


async def _show_result(screen: Screen, name: CommandName, result: Any) -> None:
    if name == CommandName.CONTEXT:
        await screen.show(result["text"], "context")
    elif name == CommandName.REVERT:
        screen.emit(Notice(result["text"], "warning" if result["left"] else "info"))


def _request_failed(error: MiniError) -> JsonRpcException:
    return JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value)
