"""What the user is looking at: the active file, its selection and problems, and the files they mention."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Notice
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.context.parts import Part
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import index, split_lines, to_lf
from mini_lsp.text.notebook import is_notebook
from mini_lsp.workspace.diagnostics import Problem
from mini_lsp.workspace.excerpts import MOST_LINES, excerpt, plain_excerpt
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.seen import ALL_LINES

AROUND = 20
MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]+)"|([^\s"`]+))')
MAX_MENTIONS = 20


async def gather(
    workspace: Workspace,
    may_read: Callable[[Path], bool],
    prompt: str,
    path: Path | None,
    span: Json | None,
    problems: Sequence[Json],
) -> list[Part]:
    wanted = dict.fromkeys(_mentions(prompt, workspace)[:MAX_MENTIONS], True)
    parts = []
    for file, whole in ({path: False} | wanted if path else wanted).items():
        name = workspace.name(real(file))
        active = file == path
        try:
            if not may_read(file):
                raise MiniError(
                    "it is a secret, denied or outside the project, so the model would have to ask to read it"
                )
            part = Part(name, "")
            if (whole or span) and (found := await workspace.view(real(file))).text is not None:
                part = await asyncio.to_thread(_show, workspace, file, found.text, span if active else None, whole)
                if found.guess:
                    part = replace(part, guesses={real(file): found.guess})
            listed = [Problem.from_json(problem).row(name) for problem in problems[:50] if active]
        except MiniError as error:
            if whole or (span and span["start"] != span["end"]):
                workspace.editor.emit(Notice(f"{name} was not attached: {error}", "warning"))
            part, listed = Part(name, "Its text is not shown."), []
        body = "\n".join(filter(None, [f"{'Active' if active else 'Mentioned'} file: {name}", part.text, *listed]))
        parts.append(replace(part, source=name, text=f"<editor>\n{body.replace('</editor>', '</editor >')}\n</editor>"))
    return parts


def _mentions(prompt: str, workspace: Workspace) -> list[Path]:
    found = []
    for quoted, bare in MENTION.findall(prompt.replace("\0", "")):
        paths = [workspace.resolve(name) for name in ([quoted] if quoted else [bare, bare.rstrip(".,;:!?)'")])]
        found += [path for path in paths if os.path.isfile(path) or path in workspace.editor.buffers][:1]
    return found


def _show(workspace: Workspace, path: Path, text: str, span: Json | None, whole: bool) -> Part:
    lines, first, count, where = split_lines(text), 1, MOST_LINES, ""
    if span and lines:
        start, end = (min(span[side]["line"], len(lines) - 1) for side in ("start", "end"))
        by_lines = span["start"]["character"] == span["end"]["character"] == 0
        end = max(start, end - (by_lines and span["end"]["line"] == end))
        where = (
            f"The cursor is on line {start + 1}"
            if span["start"] == span["end"]
            else f"Selected: lines {start + 1}-{end + 1}"
        )
        chosen = lines[start : end + 1]
        if start == end and not by_lines and span["start"] != span["end"]:
            a, b = (
                index(lines[start], span[side]["character"], workspace.editor.encoding) for side in ("start", "end")
            )
            chosen = [lines[start][a:b]]
        # Most lines of an excerpt have no number, so the ends are quoted.
        where += (
            ": "
            + " ... ".join(dict.fromkeys(f"`{shorten(to_lf(line).strip(), 200)}`" for line in (chosen[0], chosen[-1])))
            + "\n"
        )
        if not whole:
            first = max(1, start + 1 - AROUND)
            count = end + 2 + AROUND - first
    if whole:
        shown, seen = excerpt(real(path), text, first, count)
    else:
        shown, seen = plain_excerpt(real(path), text, first, count)
        if is_notebook(path):  # the cursor is in its JSON, but what counts as seen is the lines of its cells
            seen = replace(seen, unseen=ALL_LINES)
    return Part("", f"{where}---\n{shown}", seen=seen)
