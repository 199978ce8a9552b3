"""The changes that the user has not kept, reverted or committed, and what the user can do with them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mini_lsp.agent.task import Project
from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.changes.revert import Revert, Reverted
from mini_lsp.changes.review import FileReview, Review
from mini_lsp.session.configuration import Configuration
from mini_lsp.session.running import DEFAULTS
from mini_lsp.session.tasks import TaskTable
from mini_lsp.workspace.editor import TIMEOUT

__all__ = ["FileReview", "PendingChanges", "Reverted"]


class PendingChanges:
    def __init__(self, project: Project, tasks: TaskTable, configuration: Configuration) -> None:
        self._project, self._tasks, self._configuration = project, tasks, configuration
        self._review = Review(project.changes)

    @property
    def may_revert(self) -> bool:
        return self._project.changes.may_revert

    async def recover(self) -> None:
        """Takes in what mini changed before this server started, and announces it."""
        await self._project.changes.ready()
        self._project.changes.announce()

    async def files(self, only: Path | None = None) -> list[FileReview]:
        return await self._review.files(self._name(only) if only else None)

    async def original(self, path: Path) -> str:
        return await self._review.original(self._name(path))

    async def keep(self, path: Path | None = None, hunk: str | None = None) -> None:
        await self._review.keep(self._name(path) if path else None, hunk)

    async def revert_last_task(self) -> Reverted:
        async with self._tasks.idle():
            with self._reverting() as revert:
                return await revert.last_task()

    async def revert_file(self, path: Path, hunk: str | None = None) -> Reverted:
        with self._reverting() as revert:
            return await revert.file(self._name(path), hunk)

    @contextmanager
    def _reverting(self) -> Iterator[Revert]:
        settings = DEFAULTS
        with suppress(MiniError):  # a wrong setting must not stand between the user and their text
            settings = self._configuration.settings
        token = TIMEOUT.set(lambda: settings.editor_timeout)
        try:
            yield Revert(self._project.changes, lambda question: self._project.ask(question, settings.question_timeout))
        finally:
            TIMEOUT.reset(token)

    def _name(self, path: Path) -> str:
        """A link that mini changed stands for itself, and any other for its target."""
        workspace = self._project.workspace
        name = workspace.name(real(path.parent) / path.name)
        if os.path.islink(path) and not self._review.lists(name):
            return workspace.name(real(path))
        return name
