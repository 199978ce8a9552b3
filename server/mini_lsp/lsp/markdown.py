"""The transcript as Markdown files, for editors that do not draw it themselves."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from mini_lsp.base.storage import write_private
from mini_lsp.session import transcript
from mini_lsp.text.display import fenced, shorten, visible

RESULT_LIMIT = 4000


def as_markdown(entries: Iterable[transcript.TranscriptEntry]) -> str:
    return visible("\n\n".join(map(_paragraphs, entries)).strip()) + "\n"


def _paragraphs(entry: transcript.TranscriptEntry) -> str:
    match entry:
        case transcript.PromptEntry():
            return f"## You\n\n{entry.text}\n\n## mini"
        case transcript.ThinkingEntry():
            return "> " + entry.text.replace("\n", "\n> ")
        case transcript.CallEntry() if entry.diff or entry.status == "failed":
            return f"- {entry.title}\n\n{fenced(shorten(entry.diff or entry.text, RESULT_LIMIT).rstrip())}"
        case transcript.CallEntry():
            return f"- {entry.title}"
        case transcript.NoticeEntry():
            return f"**{entry.text}**"
        case transcript.QuestionEntry():
            return f"**{entry.title}**\n\n{fenced(entry.text)}"
        case transcript.EndEntry():
            return f"*{entry.text or entry.status} ({entry.usage})*"
    return entry.text


class MarkdownFiles:
    """Each is new, since Neovim and Helix would go on showing the older text of a file."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._count = 0

    def write(self, text: str, name: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="mini-")
        self._count += 1
        path = Path(self._folder.name, f"{name}-{self._count}.md")
        write_private(path, text.encode(errors="replace"))
        return path

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
