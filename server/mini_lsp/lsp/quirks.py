"""Where an editor departs from LSP, or from what it claims. Each quirk was seen in the real editor.

An editor that is not named here is taken at its word. VS Code needs no entry, which is as well: each of its forks
gives another name.
"""

from dataclasses import asdict, dataclass
from typing import Any

from lsprotocol import types


@dataclass(frozen=True)
class Quirks:
    # How it applies edits

    checks_versions_unclaimed: bool = False
    """It compares an edit's version with the buffer's, though it does not claim `documentChanges`."""
    ignores_version_zero: bool = False
    """It makes no check for an edit that names version 0, which is what it opens files with. Naming 1 works."""
    skips_stale_edits_silently: bool = False
    """It drops an edit for an old version, and still answers `applied: true`."""
    prompts_after_stale_edits: bool = False
    """It prints a message for each stale edit. Two, or a long one, make a prompt that may swallow the next key."""
    edits_line_by_line: bool = False
    """It makes an edit a line at a time, and reports the steps amid the user's keys. It gets only whole lines."""
    doubles_final_newline: bool = False
    """It takes the final newline of an edit for a blank line, unless the edit runs past the end of the text."""
    imposes_line_endings: bool = False
    """New text always gets the line endings that its buffer had, even in an empty file."""
    keeps_mixed_endings: bool = False
    """It claims `normalizesLineEndings`, and yet leaves a mix of CRLF and LF as it is."""
    keeps_deleted_buffers: bool = False
    """A deleted file's buffer stays open, even if another is then renamed to its name."""

    # What it reports and shows

    omits_some_saves: bool = False
    """It sends no `didSave` for a save that an autocommand makes."""
    omits_files_with_no_language: bool = False
    """It reports no such file, as a .bak, though the buffer of one that is renamed so stays open."""
    freezes_before_saves: bool = False
    """It takes no keys while it waits for `willSaveWaitUntil`. It needs none, since it saves over no newer file."""
    message_length: int = 240
    """A longer message does not fit. Neovim then stops at "Press ENTER", which holds up edits."""
    prompts_unless_error: bool = False
    """It ends any message but an error with a line break, and so with "Press ENTER"."""
    focuses_shown_documents: bool = False
    """It ignores `takeFocus: false`, so the user's next keys would go into the document that mini shows."""

    def __str__(self) -> str:
        usual = asdict(Quirks())
        return ", ".join(name for name, value in asdict(self).items() if value != usual[name]) or "none"


@dataclass(frozen=True)
class KnownEditor:
    name: str
    """As in `clientInfo`."""
    quirks: dict[str, Any]
    version: str = ""
    """How the versions that have these quirks begin."""
    unless: str | None = None
    """An extension whose handler replaces the one with the quirks."""


KNOWN_EDITORS = (
    KnownEditor("Neovim", {"keeps_mixed_endings": True, "omits_some_saves": True, "message_length": 60}),
    KnownEditor("Neovim", {"freezes_before_saves": True}),
    KnownEditor("Neovim", {"prompts_unless_error": True}, version="0.11."),
    KnownEditor(
        "Neovim",
        {
            "checks_versions_unclaimed": True,
            "ignores_version_zero": True,
            "skips_stale_edits_silently": True,
            "prompts_after_stale_edits": True,
            "edits_line_by_line": True,
            "doubles_final_newline": True,
            "imposes_line_endings": True,
        },
        unless="confirm",
    ),
    KnownEditor(
        "helix", {"focuses_shown_documents": True, "keeps_deleted_buffers": True, "omits_files_with_no_language": True}
    ),
)


def quirks_of(client: types.ClientInfo, extensions: frozenset[str]) -> Quirks:
    found: dict[str, Any] = {}
    for known in KNOWN_EDITORS:
        is_that_editor = client.name == known.name and (client.version or "").startswith(known.version)
        if is_that_editor and known.unless not in extensions:
            found.update(known.quirks)
    return Quirks(**found)
