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

    async def before(self, paths: Iterable[Path]) -> None:
        waited_for = {real(path) for path in paths} - self._late.keys()
        self._known = {path: known for path, known in self._known.items() if path not in waited_for}
        self._known |= {path: Counter() for path in waited_for if not path.exists()}
        for path, report in (await self._fetch(waited_for - self._known.keys(), WAIT_MS)).items():
            if report["fresh"]:  # else the errors that were there would be blamed on the edit
                self._known[path] = Counter(error["message"] for error in _errors(report))

    async def after(self, paths: Iterable[Path]) -> str:
        edited = {real(path) for path in paths} & self._known.keys()
        self._late |= dict.fromkeys(edited, LATE_STEPS)
        return await self._collect(edited, WAIT_MS)

    async def late(self) -> str:
        self._late = {path: steps - 1 for path, steps in self._late.items() if steps}
        return await self._collect(set(self._late), 0)

    async def _collect(self, paths: set[Path], wait_ms: int) -> str:
        reports, lines = await self._fetch(paths, wait_ms), []
        for path in sorted(paths):
            if path not in reports or reports[path]["fresh"]:
                self._late.pop(path, None)
            if path in reports and reports[path]["fresh"]:
                old, self._known[path] = self._known[path], Counter()
                for error in _errors(reports[path]):
                    self._known[path][error["message"]] += 1
                    if self._known[path][error["message"]] > old[error["message"]]:
                        lines.append(describe(self._workspace.name(path), error))
        return "\n".join(lines[:SHOWN] + [f"and {len(lines) - SHOWN} more"] * (len(lines) > SHOWN))

    async def _fetch(self, paths: set[Path], wait_ms: int) -> dict[Path, Json]:
        if self.active and (readable := list(filter(self._may_read, paths))):
            with suppress(MiniError):  # the edit stands, whatever becomes of this
                return await fetch(self._workspace, readable, wait_ms)
        return {}


def _errors(report: Json) -> list[Json]:
    return [diagnostic for diagnostic in report["diagnostics"] if (diagnostic.get("severity") or 1) == 1]
