"""Where one server's commands run: on an overlay, in a plain sandbox, or unconfined."""

import asyncio
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import inside, real
from mini_lsp.changes.journal import Journal
from mini_lsp.execution.eviction import evict_others
from mini_lsp.execution.launch import Launch, Launcher, writable_folders
from mini_lsp.execution.overlay import Overlay
from mini_lsp.execution.saved_outputs import SavedOutputs, remove_abandoned
from mini_lsp.execution.support import Support
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.shell import syntax
from mini_lsp.settings import Settings
from mini_lsp.workspace.files import Workspace


class Sandbox:
    def __init__(self, workspace: Workspace, journal: Journal) -> None:
        self._workspace, self._journal = workspace, journal
        self._root = workspace.root
        self._lock = threading.Lock()
        self._probing: dict[tuple[bool, bool], asyncio.Task[None]] = {}
        self._support = Support(self._root)
        self._launcher = Launcher(self._root, self._support)
        self._overlay: Overlay | None = None
        self._no_overlay: str | None = None
        self._has_told = False
        self.saved = SavedOutputs()

    def probe(self, settings: Settings) -> asyncio.Task[None]:
        """Starts the slow things that judging a command needs, unless that is done."""
        wanted = settings.sandbox, settings.commands.overlay
        if wanted not in self._probing:
            self._probing[wanted] = asyncio.create_task(asyncio.to_thread(self._probe, *wanted))
        return self._probing[wanted]

    async def works(self, settings: Settings) -> bool:
        await asyncio.shield(self.probe(settings))
        return self.problem(settings) is None

    def problem(self, settings: Settings) -> str | None:
        """Why there is no working sandbox. Blocks if that has not been probed."""
        return self._support.no_sandbox if settings.sandbox else "The `sandbox` setting is false."

    def overlay_problem(self, settings: Settings) -> str | None:
        """Why there is no overlay, once that has been probed."""
        if problem := self.problem(settings):
            return problem
        if not settings.commands.overlay:
            return "The `commands.overlay` setting is false."
        writable = writable_folders(self._root, settings)
        if any(inside(each, self._root) or inside(self._root, each) for each in writable):
            return "`commands.writable` has a folder in or around the project."
        return self._overlay.problem if self._overlay else self._no_overlay or "It is not ready."

    def overlay_for(self, effects: Effects, settings: Settings) -> Overlay | None:
        """A job gets none, since it would miss some of the later changes to the disk."""
        return None if effects.outside or effects.background or self.overlay_problem(settings) else self._overlay

    def news(self, effects: Effects, settings: Settings) -> str:
        """For the first question that an overlay would have spared, why there is none."""
        is_chosen = not (settings.sandbox and settings.commands.overlay)
        if self._has_told or is_chosen or effects.outside or effects.background:
            return ""
        problem = self.overlay_problem(settings)
        self._has_told = bool(problem)
        return f" Commands would not need to ask if they could run on an overlay. {problem}" if problem else ""

    def launch(self, command: str, policy: Policy, *, outside: bool, overlay: Sequence[str] = ()) -> Launch:
        """How to run `command` in ROOT, or on the `overlay` that these options mount there. Blocks."""
        if outside or self.problem(policy.settings):
            return self._launcher.unconfined(command, policy)
        return self._launcher.confined(command, policy, overlay, self.saved.folder)

    async def own_copy(self, path: Path) -> Path | None:
        """Where the file lies that commands see at `path`, if they have one that the user does not.

        Raises MiniError for a saved output that is gone.
        """
        if self.saved.has(path):
            return path
        if inside(path, self._root):
            return await self._overlay.kept_copy(path) if self._overlay else None
        copy = self._in_own_tmp(path)
        return copy if copy and os.path.isfile(copy) else None

    async def own_folder(self, path: Path) -> Path | None:
        """The like for a folder outside ROOT. One with no files may be a mount point, and so is not their own."""
        if path == self.saved.folder:
            return path
        copy = self._in_own_tmp(path)
        if copy is None:
            return None
        has_files = await asyncio.to_thread(lambda: any(files for _, _, files in copy.walk()))
        return copy if has_files else None

    def written_places(self) -> list[Path]:
        """Where the writes of a command on the overlay go."""
        return [self._launcher.temporary, self._launcher.caches, *([self._overlay.upper] if self._overlay else [])]

    def free_disk(self, since: int) -> None:
        """Blocks. Removes all that a command which began then may have written."""
        if self._overlay:
            self._overlay.drop_caches()
        for folder, _, files in (*self._launcher.temporary.walk(), *self._launcher.caches.walk()):
            for path in (folder / name for name in files):
                with suppress(OSError):
                    if path.lstat().st_ctime_ns >= since:
                        path.unlink()

    def close(self) -> None:
        with self._lock:
            if self._overlay:
                self._overlay.close()
            self._overlay, self._no_overlay = None, "The server is stopping."
            self._support.close()
            self._launcher.close()
            self.saved.close()

    def _in_own_tmp(self, path: Path) -> Path | None:
        if not self._probing or not inside(path, "/tmp"):
            return None
        is_cache = inside(path, "/tmp/.cache")
        folder = real(self._launcher.caches if is_cache else self._launcher.temporary)
        copy = real(folder / path.relative_to("/tmp/.cache" if is_cache else "/tmp"))
        return copy if inside(copy, folder) else None

    def _probe(self, sandbox: bool, overlay: bool) -> None:
        threading.Thread(target=remove_abandoned, daemon=True).start()
        with self._lock:
            works = sandbox and not self._support.no_sandbox
            if works:
                threading.Thread(target=evict_others, args=(self._root,), daemon=True).start()
            if works and overlay and not (self._overlay or self._no_overlay):
                try:
                    self._overlay = Overlay(self._workspace, self._journal, self._support)
                except MiniError as error:
                    self._no_overlay = str(error)
        syntax.grammar()
