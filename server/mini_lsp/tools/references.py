from mini_lsp.tools import Action, Scope, Tool
from mini_lsp.tools.definition import Symbol, find


async def declare(args: Symbol, scope: Scope) -> Action:
    return find("references", args, scope)


TOOL = Tool("references", "Where the name on that line is used.", Symbol, declare, needs="navigate")
