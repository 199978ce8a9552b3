from mini_lsp.policy.effects import Effects
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool


class SkillName(Arguments):
    name: str


async def declare(args: SkillName, scope: Scope) -> Action:
    async def run() -> Output:
        return Output(f"The skill {args.name} is active.", notes=scope.load_skill(args.name))

    return Action(f"Skill {args.name}", Effects(), run, in_order=True)


TOOL = Tool("skill", "Load one of the listed skills before work that it describes.", SkillName, declare, needs="skills")
