"""The repositories whose objects a command plainly needs. This decides when to ask; the sandbox does the hiding."""

import os
from collections.abc import Iterator
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.git import Repository
from mini_lsp.base.paths import names, real
from mini_lsp.policy.shell.programs import spellings
from mini_lsp.policy.shell.syntax import Script

_NO_OBJECTS = names("version help init config remote check-ignore ls-files")
_PRINT_FILES = names(
    "diff log show blame annotate grep cat-file archive bundle format-patch fast-export whatchanged range-diff"
    " diff-tree diff-index diff-files"
)
_PRINT_OPTIONS = names("-p --patch -v -vv --verbose")


def needed(script: Script, root: Path, *, confined: bool) -> Iterator[Repository]:
    """Unconfined, git has the objects anyway, so only the commands that print files count."""
    place = root
    for command in script.commands:
        if command.texts[:1] in (["cd"], ["pushd"]):
            place = place / os.path.expanduser(command.texts[-1])
        texts = ([word.text for word in words] for words in spellings(command))
        if arguments := next((each[1:] for each in texts if each[0] == "git"), None):
            start, job = _split(arguments, place)
            if job and job[0] not in _NO_OBJECTS and (confined or _prints_files(job)):
                yield from filter(None, [git.repository(real(start))])


def _split(arguments: list[str], place: Path) -> tuple[Path, list[str]]:
    """Where git starts, and its subcommand with what follows."""
    while arguments and arguments[0].startswith("-"):
        option, equals, value = arguments.pop(0).partition("=")
        if arguments and not equals and option in ("-C", "-c", "--git-dir", "--work-tree"):
            value = arguments.pop(0)
        if option in ("-C", "--git-dir"):
            place = place / os.path.expanduser(value)
    return place, arguments


def _prints_files(job: list[str]) -> bool:
    if job[0] in ("stash", "reflog", "status", "commit", "add"):
        return job[1:2] == ["show"] or not _PRINT_OPTIONS.isdisjoint(job)
    return job[0] in _PRINT_FILES
