"""What a command sees in place of ROOT: the disk, the open files above it, and a layer that takes its writes."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Listing
from mini_lsp.base.paths import real
from mini_lsp.changes.conflicts import Conflicts
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.landing import Landed
from mini_lsp.changes.proposals import Proposal, Written
from mini_lsp.changes.proposing import Proposing
from mini_lsp.changes.versions import is_text
from mini_lsp.execution.drafts import Drafts
from mini_lsp.execution.layers import Layers, file_time
from mini_lsp.execution.mounter import Mounter
from mini_lsp.execution.open_files import OpenFiles
from mini_lsp.execution.outputs import Outputs
from mini_lsp.execution.support import Support
from mini_lsp.execution.upper import Contents, Upper
from mini_lsp.policy.access import Access
from mini_lsp.workspace.files import Workspace

POLL = 0.2
NO_MOUNT = (
    "The kernel refuses an overlay on the project ({error}). It needs Linux 5.11, no other mount inside the project, "
    "and mini's state folder on a local disk outside the project, which in a container means on a volume. "
    "Where AppArmor restricts user namespaces, as on Ubuntu, it also needs bubblewrap 0.11."
)


class Overlay:
    def __init__(self, workspace: Workspace, journal: Journal, support: Support) -> None:
        """Blocks. Raises MiniError where there can be none."""
        self._workspace, self._journal = workspace, journal
        self.problem: str | None = None
        """Set once a mount has failed."""
        try:
            status = os.stat(workspace.root)
            if (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()):
                raise MiniError("The project's folder has another owner or group, whose files an overlay cannot write.")
            self._layers = Layers(workspace.root)
        except OSError as error:
            raise MiniError(f"Cannot make the overlay's folders: {error}.") from None
        self._upper = Upper(self._layers)
        self._started = self._started_exactly = 0
        """No write of the command's is older than the first, and no earlier write is newer than the second."""
        try:
            os.setxattr(self._layers.folder, "user.mini", b"")  # without these, a mount works but hides deletes
            with suppress(OSError, RecursionError):
                self._upper.backdate_for(self._upper.read(0).written)  # left by a server that was killed
            self._tidy(keeps_scratch=False)
            self._mounter = Mounter(self._layers, support)
        except OSError as error:
            self._layers.close()
            raise MiniError(NO_MOUNT.format(error=error.strerror)) from None
        self.open_files = OpenFiles(workspace, self._layers)
        self._outputs = Outputs(self._layers)
        self._drafts = Drafts(self._layers, self._upper)
        self._access: Access | None = None
        self._dropped: list[Written] | None = None
        """What the last command wrote that has not landed; None until it has been read."""
        self._in_use = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None
        self._tidying: asyncio.Task[None] | None = None
        self._keeps_scratch = False
        """Not after an installation that may be refused or unfinished, whose new files would pass for scratch."""

    @property
    def upper(self) -> Path:
        return self._layers.upper

    @asynccontextmanager
    async def mounted(self, access: Access, *, only_reads: bool) -> AsyncIterator[Sequence[str]]:
        """Gives bubblewrap's options for ROOT, or none if ROOT itself will do. What has not landed is then dropped."""
        async with self._turn():
            if self._access and access.hides_more_than(self._access):  # a cache may have been made from those files
                await asyncio.to_thread(self.drop_caches)
            self._access = access
            await self._drafts.catch_up(self._workspace)
            await self.open_files.refresh(access, self._drafts.to_touch)
            if only_reads and not self.open_files.unsaved and not os.listdir(self._layers.upper):
                yield ()
                return
            self._keeps_scratch, self._dropped = False, None
            mounting = asyncio.create_task(asyncio.to_thread(self._mount, only_reads))
            try:
                await asyncio.shield(mounting)
                yield self._mounter.options
            finally:
                self._tidying = asyncio.create_task(self._unmount(mounting, only_reads))
                if self._watcher is None or self._watcher.done():
                    self._watcher = asyncio.create_task(self._watch_drafts())

    async def read(self) -> Contents:
        """Call it once all of the command's processes have ended."""
        try:
            contents = await asyncio.to_thread(self._upper.read, self._started)
        except (OSError, RecursionError) as error:
            raise MiniError(f"They cannot be read: {error!s:.200}") from None
        self._keeps_scratch = not any(each.packages for each in contents.written)
        self._dropped = contents.written
        return contents

    async def proposals(self, contents: Contents, listings: Mapping[str, Listing]) -> list[Proposal]:
        """`listings` has the folders as they were when the command began."""
        layers = self._layers
        proposing = Proposing(
            self._workspace, self._journal, layers.open, layers.upper, self.open_files.unsaved, self._outputs.is_own
        )
        return await asyncio.to_thread(
            proposing.of, contents.written, Conflicts(layers.root, self._started_exactly, listings)
        )

    async def note_landed(self, landed: Landed) -> None:
        names = {each.name for each in landed.whole}
        self._dropped = [each for each in self._dropped or () if each.name not in names]
        await asyncio.to_thread(self._note_landed, landed)

    def drop_caches(self) -> None:
        """Blocks."""
        self._upper.clear()

    async def kept_copy(self, path: Path) -> Path | None:
        """The file that commands see at this path in ROOT, if that is one of the layer's."""
        copy = self._layers.upper / path.relative_to(self._layers.root)
        if not os.path.lexists(copy):
            return None
        async with self._turn():  # until then it may be a change that has not been admitted
            await asyncio.to_thread(self._tidy, keeps_scratch=True)
            return copy if real(copy) == copy and copy.is_file() else None

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        self._drafts.close()
        self._layers.close()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._in_use:
            if self._tidying and not self._tidying.done():
                await asyncio.wait([self._tidying])
            yield

    def _mount(self, only_reads: bool) -> None:
        self._tidy(keeps_scratch=True)  # the user may have moved or deleted the folders that have caches
        self._started, self._started_exactly = file_time(), time.time_ns()
        if not only_reads:
            unsaved = {name: version.to_bytes() for name, version in self.open_files.unsaved.items()}
            self._drafts.note(unsaved, self._started)
        try:
            self._mounter.mount()
        except OSError as error:
            self.problem = NO_MOUNT.format(error=error.strerror)
            raise MiniError(f"Not run. {self.problem} Call again, and it runs without one.") from None

    async def _unmount(self, mounting: asyncio.Task[None], only_reads: bool) -> None:
        with suppress(MiniError, OSError):
            await mounting
            self._mounter.unmount()
            if not only_reads:
                await asyncio.to_thread(self._clean_up)

    def _note_landed(self, landed: Landed) -> None:
        files = [each for each in landed.on_disk if not each.is_folder]
        if ignored := [each for each in files if each.ignored]:
            self._outputs.note({each.name: (each.is_own or not each.before) and not each.inherits for each in ignored})
        on_disk = {each.name for each in landed.on_disk}
        seen = {name: data for name, data in self.open_files.changed_on_disk().items() if name not in on_disk}
        for each in landed.whole:
            if each.name not in on_disk and each.after and is_text(each.after):
                seen[each.name] = each.after.to_bytes()
        self._drafts.note(seen, self._started, built=time.time_ns() if any(each.after for each in files) else 0)

    def _clean_up(self) -> None:
        with suppress(OSError, RecursionError):
            if self._dropped is None:
                self._dropped = self._upper.read(self._started).written
            self._upper.backdate_for(self._dropped)
            if not self._dropped:
                self._drafts.note(self.open_files.changed_on_disk(), self._started)
        self._tidy(keeps_scratch=self._keeps_scratch, after_command=True)

    def _tidy(self, *, keeps_scratch: bool, after_command: bool = False) -> None:
        try:
            self._upper.tidy(keeps_scratch=keeps_scratch, after_command=after_command)
        except OSError, RecursionError:  # such as from a path that is too long
            self._upper.clear()

    async def _watch_drafts(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            async with self._turn():
                await self._drafts.catch_up(self._workspace)
                if self._drafts.is_empty:
                    return
