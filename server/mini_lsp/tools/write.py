from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import line_ending, to_lf
from mini_lsp.text.notebook import EMPTY, Notebook, is_notebook, notebook_in
from mini_lsp.text.numbering import as_written
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.changing import changing


class Write(Arguments):
    path: str
    content: str


async def declare(args: Write, scope: Scope) -> Action:
    path = scope.workspace.resolve(args.path)
    name = scope.workspace.name(path)
    remarks: list[str] = []

    def transform(text: str | None) -> str:
        text = text or ""
        if text.strip() and (objection := scope.seen.objection(real(path), text)):
            raise MiniError(f"{name} was not replaced: {objection}. Look at it as it is now, or use edit.")
        notebook = notebook_in(path, text)
        content, remark = as_written(notebook.text if notebook else text, args.content)
        remarks[:] = [remark]
        if is_notebook(path) and content.lstrip().startswith("==="):
            content, remark = (notebook or Notebook(EMPTY)).with_text(to_lf(content))
            remarks.append(remark)
            return content
        if notebook or (is_notebook(path) and not text):
            _check_json(name, content, notebook)
        return to_lf(content).replace("\n", line_ending(text)) if text else content

    def report(_: list[Change]) -> str:
        return " ".join([f"Wrote {name}.", *filter(None, remarks)])

    return changing(f"Write {name}", {path: transform}, scope, report, whole=True)


def _check_json(name: str, content: str, replaced: Notebook | None) -> None:
    try:
        Notebook(content)
    except MiniError as error:
        raise MiniError(
            f"{name} was not written: {error}. Give its JSON, or cells that start with `=== code` or `=== markdown`."
        ) from None
    if replaced and any(cell.get("outputs") or cell.get("attachments") for cell in replaced.cells.values()):
        raise MiniError(f"{name} was not replaced: its outputs would be lost. Give cells as read shows them.")


TOOL = Tool("write", "Create a file, or replace one that you have read in full.", Write, declare, streams_input=True)
