"""The sandbox cannot guard a protected file that does not exist yet, so the user is asked about each that appears."""

import asyncio
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Notice, Question
from mini_lsp.base.storage import make_private, project_folder
from mini_lsp.policy.policy import Launch
from mini_lsp.tools import Scope


class Newcomers:
    def __init__(self, scope: Scope, launch: Launch) -> None:
        self._scope, self._launch = scope, launch
        self._kept: set[Path] = set()

    async def settle(self, new: list[Path]) -> str:
        """What the model should know."""
        workspace = self._scope.workspace
        if not new:
            return ""
        try:
            title = "Files appeared during a command that can run code later or change mini's rights. Keep them?"
            names = list(map(workspace.name, new))
            answer = await self._scope.ask(
                Question(title, "\n".join(names), options=(("yes", "Keep"), ("no", "Delete")))
            )
        except asyncio.CancelledError:
            await self.warn()
            raise
        if answer.option == "yes" or answer.by == "dismissal":
            self._kept.update(new)
            if answer.by == "dismissal":
                self._tell_left(new)
            return ""
        for path in new:
            with suppress(MiniError, OSError):
                await (workspace.editor.delete(path) if answer.by == "user" else self._set_aside(path))
        self._kept.update(left := [path for path in new if os.path.lexists(path)])
        self._tell_left(left)
        gone = ", ".join(workspace.name(path) for path in new if path not in left)
        text = f"\n[The user did not agree to these protected files, so they were deleted: {gone}]" if gone else ""
        if left:
            text += (
                f"\n[The user did not agree to these, but they are still there: {', '.join(map(workspace.name, left))}]"
            )
        return text

    async def warn(self) -> None:
        """For a cancelled task, which asks nothing more."""
        self._tell_left(await self.find())

    def _tell_left(self, paths: list[Path]) -> None:
        if names := ", ".join(map(self._scope.workspace.name, paths)):
            self._scope.workspace.editor.emit(
                Notice(f"A command left protected files; look at them: {names}", "warning")
            )

    async def _set_aside(self, path: Path) -> None:
        """With nobody to ask, it may neither stay nor be destroyed."""
        workspace = self._scope.workspace
        place = project_folder(workspace.root) / "set-aside" / secrets.token_hex(4) / workspace.name(path)
        make_private(place.parent)
        await asyncio.to_thread(shutil.move, path, place)
        workspace.editor.emit(Notice(f"{workspace.name(path)} is now in {place}.", "warning"))

    async def find(self) -> list[Path]:
        if self._launch.protected is None:
            return []
        policy, workspace = self._scope.policy, self._scope.workspace

        def appeared() -> list[Path]:
            return [
                path
                for path in policy.appeared(self._launch)
                if path not in self._kept and not workspace.came_from_editor(path)
            ]

        return await asyncio.to_thread(appeared)
