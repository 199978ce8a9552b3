"""Two tools that stand in for many, whose definitions every request would otherwise pay for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json, encode
from mini_lsp.policy.effects import Effects
from mini_lsp.text.display import shorten
from mini_lsp.tools import OUTPUT_LIMIT, Action, Arguments, Output, Scope, Tool

MOST_BYTES = 20_000
"""Of definitions that are sent with every request. Below that, the step to find one costs more than they do."""
NAMES_ROOM = 8_000
MOST_FOUND = 5


class FindTools(Arguments):
    query: str


class UseTool(Arguments):
    name: str
    arguments: Json = Field(default_factory=dict)


async def _refuse(arguments: UseTool, scope: Scope) -> Action:
    raise MiniError("use_tool cannot call itself.")


USE_TOOL = Tool("use_tool", "Call a tool from find_tools.", UseTool, _refuse, forwards=True)


def are_too_many(tools: Sequence[Tool[Any]]) -> bool:
    return sum(len(encode(tool.definition)) for tool in tools) > MOST_BYTES


def finder(tools: Sequence[Tool[Any]]) -> Tool[FindTools]:
    async def declare(arguments: FindTools, scope: Scope) -> Action:
        async def run() -> Output:
            found = _matching([tool for tool in tools if not scope.policy.hides(tool.name)], arguments.query)
            return Output(_shown(found) or "No tool matches. Try other words, or a name.")

        return Action(f"Find tools: {arguments.query}", Effects(), run)

    description = f"Get definitions of these tools, by name or keywords:\n{_names(tools)}"
    return Tool("find_tools", description, FindTools, declare)


def _names(tools: Sequence[Tool[Any]]) -> str:
    by_server = defaultdict(list)
    for tool in tools:
        server, _, own = tool.name.rpartition("__")
        by_server[server].append(own)
    room = NAMES_ROOM // max(1, len(by_server))
    return "\n".join(f"{server}__: {shorten(' '.join(names), room)}" for server, names in by_server.items())


def _matching(tools: Sequence[Tool[Any]], query: str) -> list[Tool[Any]]:
    """Those that it names; else the best by keywords, where a word in the name counts double."""
    terms = set(re.findall(r"[\w-]+", query.lower()))
    if named := [tool for tool in tools if terms & {tool.name.lower(), _own_name(tool, terms)}]:
        return named
    words = {word.removesuffix("s") for word in re.findall(r"[^\W_]{3,}", query.lower())}

    def score(tool: Tool[Any]) -> int:
        return sum(2 * (word in tool.name.lower()) + (word in tool.description.lower()) for word in words)

    return sorted(filter(score, tools), key=score, reverse=True)[:MOST_FOUND]


def _own_name(tool: Tool[Any], terms: set[str]) -> str:
    """Without its server's. Among other words, a plain one such as `search` is a keyword and not a name."""
    own = tool.name.rpartition("__")[2].lower()
    return own if len(terms) == 1 or not own.isalpha() else ""


def _shown(tools: Sequence[Tool[Any]]) -> str:
    lines: list[str] = []
    room = OUTPUT_LIMIT - 100
    for tool in tools:
        definition = encode(tool.definition)
        room -= len(definition) + 1
        if room < 0 and lines:
            lines.append(f"[{len(tools) - len(lines)} more did not fit. Ask for fewer.]")
            break
        lines.append(definition.decode())
    return "\n".join(lines)
