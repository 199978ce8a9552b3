from typing import Annotated

from pydantic import StringConstraints

from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Scope, Tool

DESCRIPTION = "Have a read-only helper do a broad search, and get only its conclusion. It sees nothing but prompt."


class Investigation(Arguments):
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


async def declare(args: Investigation, scope: Scope) -> Action:
    return Action(f"Investigate: {args.prompt}", Effects(), lambda: scope.investigate(args.prompt))


TOOL = Tool("task", DESCRIPTION, Investigation, declare)
