"""What a model would spend its first steps on: the project's top-level names, its tools and git's status."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from mini_lsp.context.parts import Part, Scene, Slot
from mini_lsp.text.display import one_line
lazy from mini_lsp.changes.git import Git

NAMES_ROOM, STATUS_ROOM, NAME_ROOM = 600, 400, 100
"""Characters."""
CLUTTER = {".git", ".DS_Store", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
MANAGERS = {
    "uv.lock": "uv",
    "poetry.lock": "Poetry",
    "pdm.lock": "PDM",
    "pixi.lock": "pixi",
    "Pipfile.lock": "Pipenv",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "Yarn",
    "bun.lock": "Bun",
    "bun.lockb": "Bun",
    "package-lock.json": "npm",
}


class Orientation:
    name = "orientation"
    slot: ClassVar[Slot] = "turn"

    def provide(self, scene: Scene) -> Iterator[Part]:
        """Once, and again with the first request after a summary."""
        messages = scene.conversation.messages if scene.conversation else ()
        if any(block.get("text", "").startswith("<project>") for message in messages for block in message.content):
            return
        names = _top_level(scene)
        lines = [f"Top level: {_listed(names, NAMES_ROOM) or 'empty'}"]
        if managers := sorted({MANAGERS[name] for name in names if name in MANAGERS}):
            lines.append(f"Package manager: {', '.join(managers)}")
        if environments := [name for name in names if os.path.isfile(scene.root / name / "pyvenv.cfg")]:
            lines.append(f"Python virtual environment: {_listed(environments, NAME_ROOM)}")
        if (status := Git(scene.root).status()) is not None:
            changed = [f"{code} {name}" for code, name in status if not scene.hides(scene.root / name)]
            lines.append(f"git status: {_listed(changed, STATUS_ROOM) or 'clean'}")
        text = "\n".join(lines).replace("</", "< /")
        yield Part("project", f"<project>\n{text}\n</project>")


def _top_level(scene: Scene) -> list[str]:
    """Folders first and dotfiles last, for when not all fit."""
    names = []
    with suppress(OSError), os.scandir(scene.root) as entries:
        for entry in entries:
            if entry.name not in CLUTTER and not scene.hides(Path(entry.path)):
                names.append(f"{entry.name}/" if os.path.isdir(entry) else entry.name)
    return sorted(names, key=lambda name: (name.startswith("."), not name.endswith("/"), name))


def _listed(names: list[str], room: int) -> str:
    shown: list[str] = []
    for name in names:
        if room <= 0:
            shown.append(f"and {len(names) - len(shown):,} more")
            break
        shown.append(one_line(name, NAME_ROOM))
        room -= len(shown[-1]) + 2
    return ", ".join(shown)
