"""The sandbox cannot guard a protected file that does not exist yet, so the user is asked about each that appears."""

import asyncio
from pathlib import Path

from mini_lsp.events import Notice, Question
from mini_lsp.safety.policy import Launch
from mini_lsp.tools import Scope


class Newcomers:
    def __init__(self, scope: Scope, launch: Launch) -> None:
        self._scope, self._launch = scope, launch
        self._kept: set[Path] = set()

    async def check(self) -> str:
        """What the model should know."""
        workspace = self._scope.workspace
        try:
            if not (new := await self._find()):
                return ""
            title = "A command created files that can run code later or change mini's rights. Keep them?"
            names = list(map(workspace.name, new))
            answer = await self._scope.ask(
                Question(title, "\n".join(names), options=(("yes", "Keep"), ("no", "Delete")))
            )
        except asyncio.CancelledError:
            await self.warn()
            raise
        if answer.option == "yes":
            self._kept.update(new)
            return ""
        for path in new:
            await workspace.editor.delete(path)
        return f"\n[The user did not agree to these protected files, so they were deleted: {', '.join(names)}]"

    async def warn(self) -> None:
        """For a cancelled task, which asks nothing more."""
        if names := ", ".join(map(self._scope.workspace.name, await self._find())):
            self._scope.workspace.editor.emit(
                Notice(f"A command left protected files; look at them: {names}", "warning")
            )

    async def _find(self) -> list[Path]:
        if self._launch.protected is None:
            return []
        policy, workspace = self._scope.policy, self._scope.workspace

        def find() -> list[Path]:
            return [
                path
                for path in policy.appeared(self._launch)
                if path not in self._kept and not workspace.came_from_editor(path)
            ]

        return await asyncio.to_thread(find)
