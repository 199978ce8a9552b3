from pydantic import Field

from mini_lsp.base.errors import MiniError
from mini_lsp.text.diff import Change
from mini_lsp.text.replace import replace
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.changing import changing


class Replacement(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(Arguments):
    path: str
    edits: list[Replacement] = Field(min_length=1)


async def declare(args: Edit, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)
    name = scope.workspace.name(path)
    remarks: dict[int, str] = {}

    def transform(text: str | None) -> str:
        if text is None:
            raise MiniError(f"There is no file {name}. Use write to create one.")
        for number, edit in enumerate(args.edits, 1):
            try:
                text, remarks[number] = replace(text, edit.old_string, edit.new_string, every=edit.replace_all)
            except MiniError as error:
                which = f"Edit {number} failed, so none was made. " if len(args.edits) > 1 else ""
                raise MiniError(f"{which}{error}") from None
        return text

    def report(changes: list[Change]) -> str:
        outcome = f"{name} already had that text." if changes[0].before == changes[0].after else f"Edited {name}."
        return " ".join([outcome, *filter(None, remarks.values())])

    return changing(f"Edit {name}", {path: transform}, scope, report)


TOOL = Tool(
    "edit",
    "Replace text in a file. Each old_string must match one place. Edits apply in order, all or none.",
    Edit,
    declare,
)
