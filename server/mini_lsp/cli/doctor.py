"""Checks the set-up, and says what to do about each fault. It sends nothing to a model."""

import platform
import shutil

from mini_lsp import __version__
from mini_lsp.app import App
from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import project_folder
from mini_lsp.policy import trust
from mini_lsp.settings import user_file
from mini_lsp.text.display import visible


def _report(mark: str, subject: str, text: object) -> None:
    print(visible(f"{mark:5}{subject:14}{text}"))


async def doctor(app: App) -> int:
    session, project = app.session, app.session.project
    _report("ok", "version", f"mini-lsp {__version__}, Python {platform.python_version()}")
    _report("ok", "folders", f"settings in {user_file()}, state in {project_folder(project.root)}")
    try:
        settings = session.configure()
    except MiniError as error:
        _report("FAIL", "settings", error)
        return 1
    _report("ok", "settings", f"model {settings.model}, mode {settings.mode}")
    for key, source in project.layers().origins.items():
        _report("", "", f"{key} from {source}")
    for warning in project.unknown_rules().values():
        _report("note", "rules", warning)
    if trust.read(project.root).needs_trust and not project.trusted_files:
        _report("note", "trust", "this folder's configuration is not in effect; see `mini-lsp trust`")

    scene = project.scene(settings)
    _report("ok", "instructions", ", ".join(str(file.path) for file in scene.instructions) or "none")
    _report("ok", "skills", ", ".join(scene.skills) or "none")
    for skipped in project.instructions.problems:
        _report("note", "", skipped)

    problem = project.policy.sandbox_problem
    _report(
        "note" if problem else "ok",
        "sandbox",
        f"commands run unconfined, after a yes: {problem}" if problem else "bubblewrap works",
    )
    _report(
        "ok" if shutil.which("rg") else "note",
        "ripgrep",
        shutil.which("rg") or "not on PATH, so large projects search slowly",
    )
    try:
        await session.model.load(settings)
    except MiniError as error:
        _report("FAIL", "credentials", error)
        return 1
    _report("ok", "credentials", "found; the first task shows whether the API takes them")
    return 0
