"""The short list of commands that only read, and the paths that such a command names."""

import glob
import os
import re
from itertools import islice
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.paths import inside, names, real
from mini_lsp.policy.shell.programs import FIND_ACTS
from mini_lsp.policy.shell.syntax import Command, Script, Word

MOST_MATCHES = 200
_NO_PATHS = names("echo pwd true false tr basename dirname which")
_READERS = {
    **dict.fromkeys((*_NO_PATHS, "cd", "cat", "head", "tail", "nl", "cut", "stat"), ""),
    "test": "-v -R",
    "ls": "-L --dereference",
    "wc": "--files0-from",
    "du": "-L -X --dereference --files0-from",
    "grep": "-R -f --dereference-recursive",
    "rg": "-L -f -z --follow --pre --hostname-bin --search-zip",
    "sort": "-o -T --output --temporary-directory --compress-program --files0-from",
}
"""Each with its options that write, run a program, follow links or take names from a file."""
_GIT_NAMES = names("status ls-files rev-parse")
_GIT_CONTENT = names("diff log show blame")
_GIT_REFUSED = "-O -X --output --ext-diff --textconv --no-index --show-signature --help --submodule"


def only_reads(command: Command) -> bool:
    if command.assignments or not command.words:
        return False
    program, *args = command.texts
    if any(word.kind == "unknown" and not _is_status(program, word) for word in command.words):
        return False
    if any(word.kind == "glob" for word in command.words) and program in (*_NO_PATHS, "cd", "test", "uniq"):
        return False
    match program, args:
        case "git", _:
            return _git_only_reads(args[1:] if args[:1] == ["--no-pager"] else args)
        case "find", _:
            return (FIND_ACTS | {"-L", "-follow", "-files0-from"}).isdisjoint(args)
        case "sed", ["-n", lines, *files]:
            return bool(re.fullmatch(r"\d+(,(\d+|\$))?p", lines)) and not any(file.startswith("-") for file in files)
        case "uniq", _:  # its second operand is a file to write
            return all(re.fullmatch(r"-[cdiu]+", arg) for arg in args)
    return program in _READERS and not _has_option(args, _READERS[program])


def script_only_reads(script: Script) -> bool:
    return script.understood and not script.writes and all(map(only_reads, script.commands))


def shows_no_content(command: Command) -> bool:
    """For one that only reads: whether it prints no more than names, so that it needs no sandbox to hide secrets."""
    program, *args = command.texts
    if program == "git":
        is_listing = args[:1] in (["status"], ["branch"], ["rev-parse"])
        return is_listing and not (args[0] == "status" and _has_option(args, "-v --verbose"))
    if program == "ls":
        return not _has_option(args, "-R --recursive")  # which would enter the folders that rules hide
    return program in ("cd", *_NO_PATHS) or is_filter(command)


def is_filter(command: Command) -> bool:
    """Whether it only shortens or sorts what is piped to it, as `tail -25` does."""
    if not only_reads(command) or any(word.kind != "literal" for word in command.words):
        return False
    program, *args = command.texts
    if program in ("head", "tail"):
        return bool(re.fullmatch(r"(-[nc]? ?\+?\d+)?", " ".join(args)))
    if program == "grep":
        patterns = [arg for arg in args if not re.fullmatch(r"-[EFcinovw]+|-[ABCm]\d+", arg)]
        return len(patterns) == 1 and not patterns[0].startswith("-")
    return program in ("wc", "sort", "uniq", "cat") and all(re.fullmatch(r"-[a-z]+", arg) for arg in args)


def folders(script: Script, root: Path) -> list[Path] | None:
    """Every folder that a part of the script may run in, whichever `cd` succeeds; None if that cannot be told."""
    found = {root}
    for command in script.commands:
        if command.texts[:1] in (["cd"], ["pushd"], ["popd"]):
            target = command.words[-1]
            if script.loops or len(found) > 16 or len(command.words) != 2:
                return None
            if target.kind != "literal" or target.text.startswith(("-", "+")):
                return None
            found |= {Path(way(folder / target.text)) for folder in found for way in (os.path.normpath, real)}
    return sorted(found)


def named_paths(command: Command, places: list[Path]) -> list[Path] | None:
    """What a command that only reads may read. Any word may be a path. None if they cannot all be told."""
    program = command.texts[0]
    found = []
    for word in () if program in _NO_PATHS else command.words[1:]:
        for place in places:
            texts = _matches(word, place) if word.kind == "glob" else [word.text]
            if texts is None:
                return None
            for text in texts:
                value = text.partition("=")[2] if text.startswith("-") else ""
                found += [place / each for each in (text, value) if each and os.path.lexists(place / each)]
    return [path for path in found if str(path) != os.devnull]


def git_stays_put(command: Command, places: list[Path], root: Path) -> bool:
    """Whether the repository adds nothing to what the command says: no program to run, no text from above ROOT."""
    if command.texts[0] != "git":
        return True
    shows_text = not _GIT_CONTENT.isdisjoint(command.texts[1:3]) or _has_option(command.texts, "-v --verbose")
    found = list(filter(None, map(git.repository, places)))
    if any(inside(each.folder, root) and ".git" not in each.folder.parts for each in found):
        return False  # a clone can bring such a store along as ordinary files
    return not any(each.runs_programs or (shows_text and not inside(each.top, root)) for each in found)


def _git_only_reads(args: list[str]) -> bool:
    if args[:1] == ["branch"]:
        return all(re.fullmatch(r"-[arv]+|--(all|list|remotes|show-current)", arg) for arg in args[1:])
    if not args or args[0] not in _GIT_NAMES | _GIT_CONTENT:
        return False
    options = [arg[:2] if arg[:2] in ("-S", "-G") and args[0] != "blame" else arg for arg in args]
    return not _has_option(options, _GIT_REFUSED + (" -S" if args[0] == "blame" else ""))


def _has_option(args: list[str], options: str) -> bool:
    """Short options may be run together, and long ones cut short."""
    for arg in args:
        if arg.startswith("--"):
            if len(arg) > 2 and any(option.startswith(arg.partition("=")[0]) for option in options.split()):
                return True
        elif arg.startswith("-") and any(f"-{letter}" in options.split() for letter in arg[1:]):
            return True
    return False


def _is_status(program: str, word: Word) -> bool:
    return program == "echo" and bool(re.fullmatch(r'"?[\w :=]*\$\?"?', word.text))


def _matches(word: Word, place: Path) -> list[str] | None:
    """Few folders are listed, because this runs on the event loop."""
    if "[" in word.text or re.search(r"(^|/)\.[*?]", word.text):  # `.*` matches `..` in older shells
        return None
    if sum(map(glob.has_magic, word.text.split("/"))) > 2:
        return None
    found = list(islice(glob.iglob(word.text, root_dir=place), MOST_MATCHES + 1))
    if len(found) > MOST_MATCHES or any(name.startswith("-") for name in found):  # a file's name would be an option
        return None
    return found or [word.text]
