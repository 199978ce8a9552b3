from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import StringConstraints

from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool

DESCRIPTION = (
    "Have a read-only helper investigate, and get only its conclusion. For broad searches. "
    "It sees nothing but prompt. Several run side by side."
)


class Task(Arguments):
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def tool(investigate: Callable[[str, Callable[[str], None]], Awaitable[Output]]) -> Tool[Task]:
    async def declare(args: Task, scope: Scope) -> Action:
        return Action(f"Investigate: {args.prompt}", Effects(), lambda: investigate(args.prompt, scope.show))

    return Tool("task", DESCRIPTION, Task, declare)
