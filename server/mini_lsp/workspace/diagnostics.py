"""What the editor's other language servers say, and which errors an edit brought."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.text.display import shorten
from mini_lsp.workspace.editor import path_of
from mini_lsp.workspace.files import Workspace

WAIT_MS = 1500
SHOWN = 20
LATE_STEPS = 3
SEVERITIES = {1: "error", 2: "warning", 3: "note", 4: "hint"}


def describe(name: str, diagnostic: Json) -> str:
    severity = SEVERITIES.get(diagnostic.get("severity") or 1, "note")
    return f"{name}:{diagnostic['range']['start']['line'] + 1}: {severity}: {shorten(diagnostic['message'], 500)}"


async def fetch(workspace: Workspace, paths: Iterable[Path], wait_ms: int) -> dict[Path, Json]:
    """Each file's `fresh` and `diagnostics`."""
    params = {"uris": [workspace.editor.uri(real(path)) for path in paths], "timeout": wait_ms}
    reports = await workspace.editor.request("diagnostics", params) or []
    return {real(path): report for report in reports if (path := path_of(report["uri"]))}


class NewErrors:
    """Errors are told apart by message, since their lines move with each edit."""

    def __init__(self, workspace: Workspace, may_read: Callable[[Path], bool]) -> None:
        self._workspace, self._may_read = workspace, may_read
        self.active = "diagnostics" in workspace.editor.features
        self._known: dict[Path, Counter[str]] = {}
        self._late: dict[Path, int] = {}
        """Edited files with no fresh report yet, each with the number of steps for which it is still asked about."""

    async def before(self, paths: Iterable[Path]) -> None:
        """Notes the errors that these files have before an edit."""
        waited_for = {real(path) for path in paths} - self._late.keys()
        self._known = {path: known for path, known in self._known.items() if path not in waited_for}
        self._known |= {path: Counter() for path in waited_for if not path.exists()}
        for path, report in (await self._fetch(waited_for - self._known.keys(), WAIT_MS)).items():
            if report["fresh"]:  # else the errors that were there would be blamed on the edit
                self._known[path] = Counter(error["message"] for error in _errors(report))

    async def after(self, paths: Iterable[Path]) -> str:
        """The errors that the edit brought."""
        edited = {real(path) for path in paths} & self._known.keys()
        self._late |= dict.fromkeys(edited, LATE_STEPS)
        return await self._collect(edited, WAIT_MS)

    async def late(self) -> str:
        """The errors of earlier edits that have been reported only since."""
        self._late = {path: steps - 1 for path, steps in self._late.items() if steps}
        return await self._collect(set(self._late), 0)

    async def _collect(self, paths: set[Path], wait_ms: int) -> str:
        reports = await self._fetch(paths, wait_ms)
        lines = []
        for path in sorted(paths):
            if path not in reports:
                self._late.pop(path, None)
            elif reports[path]["fresh"]:
                self._late.pop(path, None)
                lines += [describe(self._workspace.name(path), error) for error in self._new(path, reports[path])]
        if len(lines) > SHOWN:
            lines[SHOWN:] = [f"and {len(lines) - SHOWN} more"]
        return "\n".join(lines)

    def _new(self, path: Path, report: Json) -> list[Json]:
        """The report's errors that are not known yet. From now on they are."""
        counts: Counter[str] = Counter()
        new = []
        for error in _errors(report):
            counts[error["message"]] += 1
            if counts[error["message"]] > self._known[path][error["message"]]:
                new.append(error)
        self._known[path] = counts
        return new

    async def _fetch(self, paths: set[Path], wait_ms: int) -> dict[Path, Json]:
        if self.active and (readable := list(filter(self._may_read, paths))):
            with suppress(MiniError):  # the edit stands, whatever becomes of this
                return await fetch(self._workspace, readable, wait_ms)
        return {}


def _errors(report: Json) -> list[Json]:
    return [diagnostic for diagnostic in report["diagnostics"] if (diagnostic.get("severity") or 1) == 1]
