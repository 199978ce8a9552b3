from collections import defaultdict
from functools import partial
from pathlib import Path

from pydantic import Field, model_validator

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.text import blocks
from mini_lsp.text.diff import Change
from mini_lsp.text.lines import flatten, split_lines
from mini_lsp.text.notebook import EMPTY, Notebook, is_notebook, notebook_in
from mini_lsp.text.numbering import as_sought, as_written
from mini_lsp.text.replace import replace
from mini_lsp.tools import Action, Arguments, Scope, Tool
from mini_lsp.tools.carrying import carrying
from mini_lsp.tools.changing import changing


class Replacement(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False
    until: str = ""
    move_before: str = ""
    move_after: str = ""
    move_to: str = ""

    @model_validator(mode="before")
    @classmethod
    def a_move_needs_no_new_string(cls, given: object) -> object:
        if isinstance(given, dict) and any(map(given.get, ("move_before", "move_after", "move_to"))):
            return {"new_string": ""} | given
        return given

    @property
    def moves(self) -> bool:
        return bool(self.move_before or self.move_after or self.move_to)

    def pasted(self, text: str, taken: blocks.Cut) -> str:
        if self.move_before and self.move_after:
            raise MiniError("Give move_before or move_after, not both.")
        return blocks.paste(text, taken, as_sought(text, self.move_before), as_sought(text, self.move_after))


class Edit(Arguments):
    path: str
    edits: list[Replacement] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def replace_all_is_for_each(cls, given: Json) -> Json:
        """Unless one of them says otherwise."""
        match given:
            case {"replace_all": every, "edits": list(edits), **rest} if all(
                isinstance(edit, dict) and edit.get("replace_all", every) == every for edit in edits
            ):
                return rest | {"edits": [edit | {"replace_all": every} for edit in edits]}
        return given


async def declare(args: Edit, scope: Scope) -> Action:
    edits = Edits(args, scope)
    title = f"Edit {', '.join(map(scope.workspace.name, [edits.path, *edits.targets]))}"
    if not edits.targets:
        return changing(title, {edits.path: edits.transform}, scope, edits.report)
    arrivals = {target: partial(edits.arrive, target) for target in edits.targets}
    return carrying(title, edits.path, edits.transform, lambda: edits.leaving, arrivals, scope, edits.report)


class Edits:
    """One call's edits, and what came of them when they were last computed."""

    def __init__(self, args: Edit, scope: Scope) -> None:
        self._edits, self._scope = args.edits, scope
        self.path = scope.workspace.resolve(args.path)
        self._name = scope.workspace.name(self.path)
        by_real_path: dict[Path, Path] = {}
        self._target_of: dict[str, Path] = {}
        """For each `move_to` that names another file."""
        for name in filter(None, (edit.move_to for edit in args.edits)):
            if real(target := scope.workspace.resolve(name)) != real(self.path):
                self._target_of[name] = by_real_path.setdefault(real(target), target)
        self.targets = list(by_real_path.values())
        self._remarks: list[str] = []
        self.leaving: defaultdict[Path, list[tuple[blocks.Cut, Replacement]]] = defaultdict(list)
        """For each target, its blocks and the edits that move them."""

    def transform(self, text: str | None) -> str:
        if text is None:
            raise MiniError(f"There is no file {self._name}. Use write to create one.")
        self._remarks, self.leaving = [], defaultdict(list)
        notebook = notebook_in(self.path, text)
        if notebook is None:
            return self._apply_all(text)
        quoted = flatten(self._edits[0].old_string)
        if '"' in quoted and quoted not in flatten(notebook.text) and quoted in flatten(text):
            return self._apply_to_json(text)
        text, remark = notebook.with_text(self._apply_all(notebook.text, notebook))
        self._remarks.append(remark)
        return text

    def arrive(self, target: Path, text: str | None) -> str:
        """Another file's text, with the blocks that `transform` last cut for it."""
        notebook = Notebook(EMPTY) if not text and is_notebook(target) else notebook_in(target, text)
        text = notebook.text if notebook else text or ""
        try:
            for taken, edit in self.leaving[target]:
                text = edit.pasted(text, taken)
            return notebook.with_text(text)[0] if notebook else text
        except MiniError as error:
            raise MiniError(f"In {self._scope.workspace.name(target)}: {error}") from None

    def report(self, changes: list[Change]) -> str:
        is_same = all(change.before == change.after for change in changes)
        outcome = f"{self._name} already had that text." if is_same else f"Edited {self._name}."
        return " ".join([outcome, *filter(None, dict.fromkeys(self._remarks))])

    def _apply_to_json(self, text: str) -> str:
        """This is how a notebook's metadata is changed."""
        text = self._apply_all(text)
        try:
            Notebook(text)
        except MiniError as error:
            raise MiniError(f"{self._name} was not changed, since afterwards {error}.") from None
        self._remarks.append("That was in the notebook's JSON, not in a cell as read shows it.")
        return text

    def _apply_all(self, original: str, notebook: Notebook | None = None) -> str:
        text = original
        for number, edit in enumerate(self._edits, 1):
            try:
                apply = partial(self._apply, edit, original)
                text = notebook.in_sources(text, apply) if notebook and edit.replace_all else apply(text)
            except MiniError as error:
                which = f"Edit {number} failed, so none was made. " if len(self._edits) > 1 else ""
                raise MiniError(f"{which}{error}") from None
        return text

    def _apply(self, edit: Replacement, original: str, text: str) -> str:
        old = as_sought(text, edit.old_string)
        new, remark = as_written(text, edit.new_string, edit.old_string)
        self._remarks.append(remark)
        if edit.until or edit.moves:
            if edit.replace_all:
                raise MiniError("A block is in one place, so replace_all cannot go with until or a move.")
            block = blocks.find(text, old, as_sought(text, edit.until))
            if edit.moves:
                return self._move(edit, text, block, "" if new == old else new)
            self._require_seen(block, original)
            self._remarks.append(f"{'Replaced' if new else 'Deleted'} {block.place}.")
            if block.is_whole_lines and not new:
                return blocks.cut(text, block, "")[0]
            old = block.text
        text, remark = replace(text, old, new, every=edit.replace_all)
        self._remarks.append(remark)
        return text

    def _move(self, edit: Replacement, text: str, block: blocks.Block, new: str) -> str:
        if not block.is_whole_lines:
            raise MiniError(f"Only whole lines move, and this block starts or ends within one ({block.place}).")
        text, taken = blocks.cut(text, block, new)
        if target := self._target_of.get(edit.move_to):
            self.leaving[target].append((taken, edit))
            self._remarks.append(f"Moved {block.place} to {self._scope.workspace.name(target)}.")
            return text
        self._remarks.append(f"Moved {block.place}.")
        return edit.pasted(text, taken)

    def _require_seen(self, block: blocks.Block, original: str) -> None:
        """The model may destroy only what it has quoted or seen (invariant 4)."""
        if block.is_quoted:
            return
        if block.text not in flatten(original):
            raise MiniError("An earlier edit of this call is within the block. Leave that one out.")
        known = self._scope.seen.known(real(self.path))
        if known and known.sent:
            notebook = notebook_in(self.path, known.text)
            lines = split_lines(notebook.text if notebook else known.text or "")
            for part in known.unseen:
                lines[part.start : part.stop] = ["\0"] * len(lines[part.start : part.stop])
            if block.text.strip() in flatten("".join(lines)):
                return
        first = flatten(original).partition(block.text)[0].count("\n") + 1
        raise MiniError(
            "The block has text that you have not seen, or that has changed since. "
            f"Read it first: offset {first}, limit {block.text.rstrip().count('\n') + 1}."
        )


TOOL = Tool(
    "edit",
    "Replace text. Each old_string must match one place. Edits apply in order, all or none. "
    "For a long block, old_string is its start and until its last text. "
    "To move it, add move_before or move_after (text), or move_to (a file).",
    Edit,
    declare,
)
