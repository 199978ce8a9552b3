"""Wiring: mini's own tools, and a session that has them."""

from pathlib import Path
from typing import Any

from mini_lsp.context.instructions import Instructions
from mini_lsp.session.configuration import Source
from mini_lsp.session.session import Session
from mini_lsp.tools import (
    Tool,
    bash,
    definition,
    delete,
    diagnostics,
    edit,
    glob,
    grep,
    job,
    move,
    read,
    references,
    rename,
    skill,
    symbols,
    task,
    write,
)
from mini_lsp.workspace.editor import Editor

LOOKING: list[Tool[Any]] = [
    read.TOOL,
    grep.TOOL,
    glob.TOOL,
    diagnostics.TOOL,
    definition.TOOL,
    references.TOOL,
    symbols.TOOL,
]
"""A subagent has these too."""

ACTING: list[Tool[Any]] = [
    edit.TOOL,
    write.TOOL,
    move.TOOL,
    delete.TOOL,
    bash.TOOL,
    job.TOOL,
    task.TOOL,
    rename.TOOL,
    skill.TOOL,
]


def open_session(root: Path, editor: Editor, options: Source, instructions: Instructions | None = None) -> Session:
    """`root` is a real path. `instructions` are for a front end that has read them already."""
    subagent_tools = [tool.name for tool in LOOKING]
    return Session(root, editor, options, instructions or Instructions(root), [*LOOKING, *ACTING], subagent_tools)
