"""What an editor could not store faithfully. It is refused before the edit, since no editor reports it."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from mini_lsp.text.lines import line_ending
from mini_lsp.workspace.buffer import mixes_endings
from mini_lsp.workspace.editor import Editor
from mini_lsp.workspace.files import File

ASCII_END = "\x7f"
LATIN_1_END = "\xff"
MISREAD = re.compile("[\x80-\x9f]")
"""Control characters that no text has. They come from reading another encoding as Latin-1, as Neovim does."""


def refusal_of_file(editor: Editor, path: Path, file: File) -> str | None:
    """Why no edit of this file is safe."""
    buffer, text = editor.buffers.get(path), file.held or ""
    if not file.utf8 and (buffer is None or "\ufffd" in text):
        return "it is not UTF-8, and saving would corrupt it. Ask the user to open it in its encoding, or to convert it"
    if _has_lone_return(text):
        return "it has a carriage return with no line feed, and editors disagree on its lines"
    if not editor.keeps_mixed_endings and (mixes_endings(text) or (buffer and buffer.mixed_on_disk)):
        return "it mixes CRLF and LF line endings, and this editor would rewrite them all"
    return None


def refusal_of_text(editor: Editor, path: Path, file: File, new: str) -> str | None:
    """Why the file cannot be given this text."""
    old = file.held or ""
    if _is_read_only(path):
        return "it is read-only"
    may_lack_characters = not file.encoding.startswith("utf") and "confirm" not in editor.features
    if may_lack_characters and (foreign := _foreign(old, new)):
        return f"it is not UTF-8, and its encoding may lack {foreign!r}. Use an escape, or ask the user to convert it"
    if not file.utf8 and MISREAD.search(old) and (unknown := _added_above(ASCII_END, old, new)):
        return f"the editor has it open in the wrong encoding, so {unknown!r} may be stored wrongly. Use an escape"
    if not editor.keeps_mixed_endings and (mixes_endings(new) or _has_lone_return(new)):
        return "the new text mixes CRLF and LF line endings, or has a lone CR, and this editor would rewrite them all"
    if not editor.sets_line_endings and "\n" in new and line_ending(new) != line_ending(old):
        return "this editor would not keep the new text's line endings. Use bash"
    return None


def _has_lone_return(text: str) -> bool:
    return "\r" in text and text.count("\r") > text.count("\r\n")


def _is_read_only(path: Path) -> bool:
    """The mode counts for root too."""
    with suppress(OSError):
        return not (os.stat(path).st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(path, os.W_OK))
    return False


def _foreign(old: str, new: str) -> str:
    """LSP does not name a buffer's encoding, so the text that it has is the only evidence of what it can hold."""
    return _added_above(LATIN_1_END if max(old, default="") <= LATIN_1_END else ASCII_END, old, new)


def _added_above(last_safe: str, old: str, new: str) -> str:
    return "".join(sorted(character for character in set(new) - set(old) if character > last_safe)[:10])
