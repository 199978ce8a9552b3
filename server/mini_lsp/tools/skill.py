from collections.abc import Callable

from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool


class Skill(Arguments):
    name: str


def tool(activate: Callable[[str], dict[str, str]]) -> Tool[Skill]:
    """`activate` gives the notes for a skill's name."""

    async def declare(args: Skill, scope: Scope) -> Action:
        async def run() -> Output:
            return Output(f"The skill {args.name} is active.", notes=activate(args.name))

        return Action(f"Skill {args.name}", Effects(), run, in_order=True)

    return Tool("skill", "Load one of the listed skills before work that it describes.", Skill, declare)
