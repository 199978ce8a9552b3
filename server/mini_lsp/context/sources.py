"""Reads instruction and skill files, which load unasked from folders that nobody has vouched for."""

import os
import stat
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import folders_between, inside, real
from mini_lsp.policy.paths import is_secret
from mini_lsp.text.decoding import Decoded, decode, warning
from mini_lsp.text.lines import to_lf

SIZE_LIMIT = 1024 * 1024


def lineage(root: Path) -> list[Path]:
    """The folders from the repository's top down to `root`; outside a repository, `root` alone."""
    repository = git.repository(root)
    if repository is None or inside(real(Path.home()), repository.top):  # dotfiles do not make the home a project
        return [root]
    return folders_between(repository.top, root)


def find(folder: Path, name: str) -> Path | None:
    """The entry of this name, else of this name in another letter case."""
    try:
        matches = [entry for entry in os.listdir(folder) if entry.lower() == name.lower()]
    except OSError:
        return None
    return folder / (name if name in matches else min(matches)) if matches else None


def confine(path: Path, within: Path | None) -> Path:
    """Its real path. `within` is the repository for a project's file, and None for the user's own."""
    target = real(path)
    if within and not target.is_relative_to(within):
        raise MiniError(f"it leads outside {within}")
    if is_secret(path) or (within and ".git" in target.relative_to(within).parts):  # a remote's URL may hold a token
        raise MiniError("it may hold secrets")
    return target


def read(path: Path, within: Path | None) -> Decoded:
    """Its text, with LF line ends. An error's message is a clause that gives the cause."""
    target = confine(path, within)
    try:
        status = target.stat()
        if not stat.S_ISREG(status.st_mode):
            raise MiniError("it is not a regular file")
        if status.st_size > SIZE_LIMIT:
            raise MiniError(f"its {status.st_size:,} bytes are over the limit of {SIZE_LIMIT:,}")
        text, encoding = decode(target.read_bytes(), "it")
    except OSError as error:
        raise MiniError(f"it cannot be read ({error.strerror})") from None
    return Decoded(to_lf(text).replace("\r", "\n"), encoding)


def footnote(path: Path, guess: str | None) -> str:
    """What follows a file's text in the prompt, where its encoding is a guess."""
    return f"\n\n[{warning({str(path): guess})}]" if guess else ""


def skipped(what: object, cause: MiniError) -> str:
    return f"Skipped {what}: {str(cause).removesuffix('.')}."
