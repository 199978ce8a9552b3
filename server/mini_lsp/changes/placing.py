"""Puts on disk those of a command's changes that no editor carries. Blocks."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import stamp
from mini_lsp.base.paths import real
from mini_lsp.changes.conflicts import CHANGED_MEANWHILE
from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.versions import is_folder, lstat
from mini_lsp.workspace.disk import overwrite

COPIED_UP = "user.overlay.origin"
"""An attribute of the files that the command did not make anew."""


def place_all(root: Path, proposals: Sequence[Proposal]) -> dict[str, str]:
    """`proposals` are in order of name. Returns why, for each that was not placed."""
    failed: dict[str, str] = {}

    def attempt(step: Callable[[Path, Proposal], None], among: Sequence[Proposal]) -> None:
        for each in among:
            if each.name in failed:
                continue
            path = root / each.name
            try:
                if real(path.parent) != path.parent:
                    raise MiniError("a link stands where its folder was")
                with _writable(path.parent) if each.name != "." else nullcontext():
                    step(path, each)
            except (MiniError, OSError) as error:
                failed[each.name] = getattr(error, "strerror", None) or str(error)

    # What is deleted goes last, so that a move which fails loses nothing. Only what is in the way goes first.
    replaced = {each.name for each in proposals if each.before and each.after and _changes_kind(each)}
    going = [each for each in reversed(proposals) if each.before and (each.after is None or each.name in replaced)]
    in_the_way = {each.name for each in going if _is_within(each.name, replaced)}
    attempt(_unlock, [each for each in proposals if is_folder(each.before)])
    attempt(_remove, [each for each in going if each.name in in_the_way])
    attempt(_put, [each for each in proposals if each.after])
    failed |= {each.name: "its move failed" for each in going if each.partner in failed and each.name not in in_the_way}
    attempt(_remove, [each for each in going if each.name not in in_the_way])
    for each in reversed(proposals):
        version = each.before if each.name in failed else each.after
        if version and is_folder(version) and version.mode is not None:
            with suppress(OSError):
                if real(root / each.name) == root / each.name and os.path.isdir(root / each.name):
                    os.chmod(root / each.name, version.mode)
    return failed


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """The command could write in it, if only for a moment."""
    mode = None if os.access(folder, os.W_OK) else os.lstat(folder).st_mode
    if mode is not None:
        os.chmod(folder, mode | stat.S_IRWXU)
    try:
        yield
    finally:
        if mode is not None:
            os.chmod(folder, mode)


def _changes_kind(proposal: Proposal) -> bool:
    return is_folder(proposal.before) != is_folder(proposal.after)


def _is_within(name: str, folders: set[str]) -> bool:
    while name and name not in folders:
        name = os.path.dirname(name)
    return bool(name)


def _unlock(path: Path, proposal: Proposal) -> None:
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, mode | stat.S_IRWXU)


def _require_unchanged(path: Path, proposal: Proposal) -> None:
    status = lstat(path)
    if (stamp(status) if status else None) != proposal.stamp:
        raise MiniError(CHANGED_MEANWHILE)


def _remove(path: Path, proposal: Proposal) -> None:
    if is_folder(proposal.before):
        if os.listdir(path) == ["__pycache__"]:
            shutil.rmtree(path / "__pycache__")
        path.rmdir()
    elif os.path.lexists(path):
        _require_unchanged(path, proposal)
        path.unlink()


def _put(path: Path, proposal: Proposal) -> None:
    after = proposal.after
    assert after
    if is_folder(after):
        if path.is_symlink():
            raise MiniError("a link is in its place")
        path.mkdir(exist_ok=True)
        return
    if not _changes_kind(proposal) or os.path.lexists(path):
        _require_unchanged(path, proposal)
    written = os.lstat(proposal.source)
    if proposal.is_only_touched:
        os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns), follow_symlinks=False)
    elif proposal.keeps_content and after.mode is not None:
        os.chmod(path, after.mode)
    elif not _write_in_place(proposal, written, path):
        _move_in(proposal.source, written, path, after.mode)


def _write_in_place(proposal: Proposal, status: os.stat_result, path: Path) -> bool:
    """If the command did, since a program that has the file open would else be left with the old one."""
    before, after = proposal.before, proposal.after
    if before is None or after is None or before.mode is None or after.mode is None or not path.is_file():
        return False
    if proposal.partner or COPIED_UP not in os.listxattr(proposal.source) or os.lstat(path).st_nlink > 1:
        return False
    if "uncopied" in (before.kind, after.kind):  # a failure halfway would leave neither version
        return False
    try:
        overwrite(path, proposal.source.read_bytes())
    except OSError as error:
        if error.errno in (errno.EACCES, errno.ETXTBSY):
            return False
        raise
    with suppress(PermissionError):
        os.chmod(path, after.mode)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return True


def _move_in(source: Path, status: os.stat_result, path: Path, mode: int | None) -> None:
    """It keeps its time, by which build tools go."""
    draft = path.with_name(f".mini-{secrets.token_hex(4)}")
    try:
        if status.st_nlink > 1:  # its other name may stay in the layer, where the next command could write through it
            shutil.copy2(source, draft, follow_symlinks=False)
        else:
            shutil.move(source, draft)
        if mode is not None:
            for attribute in (name for name in os.listxattr(draft) if name.startswith("user.overlay.")):
                os.chmod(draft, stat.S_IRUSR | stat.S_IWUSR)
                os.removexattr(draft, attribute)
            os.chmod(draft, mode)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
