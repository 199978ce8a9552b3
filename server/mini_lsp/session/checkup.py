"""Checks the set-up, and says what to do about each fault. It sends nothing to a model."""

import platform
import shutil
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from mini_lsp import __version__
from mini_lsp.agent.task import Project
from mini_lsp.base.errors import MiniError
from mini_lsp.base.storage import project_folder
from mini_lsp.session.configuration import Configuration
from mini_lsp.session.scenes import Scenes
from mini_lsp.settings import user_file


class Check(NamedTuple):
    result: Literal["ok", "note", "FAIL", ""]
    subject: str
    text: str


async def check_up(project: Project, configuration: Configuration, scenes: Scenes) -> AsyncIterator[Check]:
    yield Check("ok", "version", f"mini-lsp {__version__}, Python {platform.python_version()}")
    yield Check("ok", "folders", f"settings in {user_file()}, state in {project_folder(project.workspace.root)}")
    try:
        layers = configuration.layers()
    except MiniError as error:
        yield Check("FAIL", "settings", str(error))
        return
    settings = layers.settings
    yield Check("ok", "settings", f"model {settings.model}, mode {settings.mode}")
    for key, source in layers.origins.items():
        yield Check("", "", f"{key} from {source}")
    for warning in configuration.unknown_rules().values():
        yield Check("note", "rules", warning)
    if configuration.awaiting_trust():
        yield Check("note", "trust", "this folder's configuration is not in effect; see `mini-lsp trust`")

    scene = await scenes.scene(project.rulebook.policy(settings))
    yield Check("ok", "instructions", ", ".join(str(file.path) for file in scene.instructions) or "none")
    yield Check("ok", "skills", ", ".join(scene.skills) or "none")
    for skipped in scenes.instructions.problems:
        yield Check("note", "", skipped)

    await project.sandbox.works(settings)
    if problem := project.sandbox.problem(settings):
        yield Check("note", "sandbox", f"commands run unconfined, after a yes: {problem}")
    else:
        yield Check("ok", "sandbox", "bubblewrap works")
        if problem := project.sandbox.overlay_problem(settings):
            yield Check("note", "overlay", f"commands need a save and a yes, and write the disk: {problem}")
        else:
            yield Check("ok", "overlay", "commands see unsaved text, and their changes land like edits")
    if ripgrep := shutil.which("rg"):
        yield Check("ok", "ripgrep", ripgrep)
    else:
        yield Check("note", "ripgrep", "not on PATH, so large projects search slowly")
    try:
        await project.model.load(settings)
    except MiniError as error:
        yield Check("FAIL", "credentials", str(error))
    else:
        yield Check("ok", "credentials", "found; the first task shows whether the API takes them")
