"""The sandbox cannot guard a protected file that does not exist yet, so the user is asked about each that appears."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Ask, Emit, Notice, Question
from mini_lsp.base.storage import make_private, project_folder
from mini_lsp.execution.launch import Launch
from mini_lsp.policy.survey import Survey
from mini_lsp.workspace.files import Workspace

TITLE = "Files appeared during a command that can run code later or change mini's rights. Keep them?"


class NewProtectedFiles:
    """Those of one command."""

    def __init__(self, workspace: Workspace, survey: Survey, launch: Launch, ask: Ask, emit: Emit) -> None:
        self._workspace, self._survey, self._ask, self._emit = workspace, survey, ask, emit
        self._at_start = launch.protected
        self._settled: set[Path] = set()

    async def find(self) -> list[Path]:
        if (at_start := self._at_start) is None:
            return []

        def appeared() -> list[Path]:
            paths = sorted(map(Path, self._survey.appeared(at_start)))
            return [path for path in paths if path not in self._settled and not self._workspace.came_from_editor(path)]

        return await asyncio.to_thread(appeared)

    async def settle(self, new: list[Path]) -> str:
        """Asks whether to keep them. Returns what the model should know."""
        if not new:
            return ""
        question = Question(
            TITLE, "\n".join(map(self._workspace.name, new)), options=(("yes", "Keep"), ("no", "Delete"))
        )
        try:
            answer = await self._ask(question)
        except asyncio.CancelledError:
            await self.warn()
            raise
        if answer.option == "yes":
            self._settled.update(new)
            return ""
        if answer.by == "dismissal":
            self._leave(new)
            return ""

        remove = self._workspace.editor.delete if answer.by == "user" else self._set_aside
        for path in new:
            with suppress(MiniError, OSError):
                await remove(path)
        left = [path for path in new if os.path.lexists(path)]
        gone = [path for path in new if path not in left]
        self._leave(left)
        text = ""
        if gone:
            text += f"\n[The user did not agree to these protected files, so they were deleted: {self._names(gone)}]"
        if left:
            text += f"\n[The user did not agree to these, but they are still there: {self._names(left)}]"
        return text

    async def warn(self) -> None:
        """For a cancelled task, which asks nothing more."""
        self._leave(await self.find())

    def _leave(self, paths: list[Path]) -> None:
        self._settled.update(paths)
        if paths:
            self._emit(Notice(f"A command left protected files; look at them: {self._names(paths)}", "warning"))

    async def _set_aside(self, path: Path) -> None:
        """With nobody to ask, it may neither stay nor be destroyed."""
        name = self._workspace.name(path)
        place = project_folder(self._workspace.root) / "set-aside" / secrets.token_hex(4) / name
        make_private(place.parent)
        await asyncio.to_thread(shutil.move, path, place)
        self._emit(Notice(f"{name} is now in {place}.", "warning"))

    def _names(self, paths: Iterable[Path]) -> str:
        return ", ".join(map(self._workspace.name, paths))
