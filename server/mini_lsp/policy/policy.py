"""The one place that answers: may this call run?"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.folders import Folders
from mini_lsp.base.paths import inside, real
from mini_lsp.policy import commands
from mini_lsp.policy.access import ALLOW, Access, denied_by
from mini_lsp.policy.effects import Effects, Verdict
from mini_lsp.policy.history.needs import closed_to
from mini_lsp.policy.history.stores import Stores
from mini_lsp.policy.survey import Survey
from mini_lsp.settings import Settings

LARGEST_FOLDER = 500
"""Changing a folder with more files asks, in place of a look at each."""


@dataclass(frozen=True)
class Policy:
    """Settings, and the rules in force with them. A `Rulebook` makes it."""

    settings: Settings
    access: Access
    survey: Survey
    stores: Stores
    folders: Folders

    async def judge(self, tool: str, effects: Effects, *, sandboxed: bool, on_overlay: bool = False) -> Verdict:
        """`sandboxed` says whether there is a working sandbox for a command, and `on_overlay` that it runs on one."""
        if any("\0" in str(path) for path in (*effects.reads, *effects.writes)):
            return Verdict("deny", "A path cannot hold a NUL character.")
        closed = await closed_to(effects, self.survey, self.stores, sandboxed=sandboxed)
        history = [each.verdict(effects.command or self.access.show(each.store)) for each in closed]
        return _combined([*self._verdicts(tool, effects, sandboxed, on_overlay), *history])

    def may_read(self, path: Path) -> bool:
        """Whether it can be read with no question."""
        access = self.access
        if access.deny.for_tool("read") or access.read(path).kind != "allow":
            return False
        repository = git.holding(real(path))
        return repository is None or self.stores.is_open(repository.common, access)

    def denies_read(self, path: Path) -> bool:
        return bool(self.access.restriction(self.access.deny, "read", path))

    def hides(self, tool: str) -> bool:
        return bool(self.access.deny.for_tool(tool))

    def _verdicts(self, tool: str, effects: Effects, sandboxed: bool, on_overlay: bool) -> Iterator[Verdict]:
        access, mode = self.access, self.settings.mode
        names = [tool]  # a rule for Edit or Read covers every tool that does that
        if effects.writes:
            names.append("edit")
        elif effects.reads:
            names.append("read")

        if rule := access.deny.for_tool(*names):
            yield denied_by(rule.text)
        if mode == "plan" and (effects.writes or effects.opaque):
            yield commands.READ_ONLY
        if effects.command is not None:
            # No write to another folder is held back, except in plan mode, where those folders are read-only.
            is_held = on_overlay and (mode == "plan" or not self.settings.commands.writable)
            yield commands.judge(
                effects.command, access, mode, sandboxed=sandboxed, outside=effects.outside, is_held=is_held
            )
        elif rule := access.ask.for_tool(*names):
            paths = "\n".join(access.show(real(path)) for path in effects.writes or effects.reads)
            yield Verdict("ask", f"Use {tool}? Your rule {rule.text} asks.", paths)
        elif effects.opaque and not access.allow.for_tool(tool):
            yield Verdict("ask", f"Use {tool}? It runs outside the sandbox.", always=(tool,))
        yield from self._reads(effects)
        yield from self._writes(effects.writes, freely=mode != "ask" or bool(access.allow.for_tool(*names)))
        yield from self._deletes(effects.deletes)

    def _reads(self, effects: Effects) -> Iterator[Verdict]:
        for path in effects.reads:
            verdict = self.access.read(path)
            if path in effects.writes and verdict.kind == "ask" and self.access.is_secret(path):
                yield Verdict("ask", "Move a secret file? The model may read it under its new name.", verdict.detail)
            else:
                yield verdict

    def _writes(self, paths: tuple[Path, ...], *, freely: bool) -> Iterator[Verdict]:
        access = self.access
        for path in paths:
            if not inside(real(path), access.root):
                yield Verdict("deny", f"{real(path)} is outside the project, where the file tools write nothing.")
            yield access.write(path, freely=freely)
        # What happens to a folder happens to all in it, under its old name and its new one.
        within = list(islice((name for path in paths for name in self._below(path)), LARGEST_FOLDER + 1))
        if len(within) > LARGEST_FOLDER:
            yield Verdict("ask", f"Change over {LARGEST_FOLDER} files? They may include secret or protected ones.")
        yield from (access.write(path / name, freely=True) for path in paths for name in within)

    def _deletes(self, paths: tuple[Path, ...]) -> Iterator[Verdict]:
        access = self.access
        for path in paths:
            if rule := access.restriction(access.deny, "delete", path):
                yield denied_by(rule.text)
            is_allowed = access.allow.for_tool("delete") or access.allow.for_path("delete", str(real(path)))
            if not is_allowed or access.restriction(access.ask, "delete", path):
                yield Verdict("ask", "Delete this? The editor cannot undo it.", access.show(path))

    def _below(self, folder: Path) -> Iterator[str]:
        if not os.path.islink(folder):
            listing = self.folders.list(str(folder))
            yield from (*listing.files, *listing.links)
            yield from (os.path.join(name, inner) for name in listing.folders for inner in self._below(folder / name))


def _combined(verdicts: list[Verdict]) -> Verdict:
    """Deny if any part of the call is denied; else ask about every part that needs it."""
    for verdict in verdicts:
        if verdict.kind == "deny":
            return verdict
    questions = [verdict for verdict in verdicts if verdict.kind == "ask"]
    if not questions:
        return ALLOW
    always: tuple[str, ...] = ()
    if all(question.always for question in questions):
        always = tuple(dict.fromkeys(rule for question in questions for rule in question.always))
    return Verdict(
        "ask",
        " ".join(dict.fromkeys(question.text for question in questions)),
        "\n".join(dict.fromkeys(question.detail for question in questions if question.detail)),
        always,
        tuple(rule for question in questions for rule in question.until_exit),
        frozenset(questions),
    )
