"""A file, link or folder as it is at one moment. None stands for nothing at that path."""

import os
import secrets
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mini_lsp.base.errors import MiniError
from mini_lsp.base.paths import real
from mini_lsp.text.decoding import decode, encode
from mini_lsp.workspace.disk import SIZE_LIMIT, overwrite

Kind = Literal["text", "bytes", "link", "folder", "uncopied"]
NO_COPY = "mini has no copy, since it is large, secret or unreadable"


@dataclass(frozen=True)
class Version:
    kind: Kind
    text: str = ""
    data: bytes = b""
    """A binary file's bytes, or a link's target. An uncopied file has its time and size here."""
    mode: int | None = None
    """None for a link, and for a file that is not on disk yet."""
    encoding: str = "utf-8"

    def to_bytes(self) -> bytes:
        if self.kind == "uncopied":
            raise MiniError(NO_COPY)
        return encode(self.text, self.encoding) if self.kind == "text" else self.data


UNCOPIED = Version("uncopied")
FOLDER = Version("folder")
READ_NOTHING = -1
"""A limit that even an empty file is over."""


def same_content(a: Version | None, b: Version | None) -> bool:
    if a is None or b is None:
        return a is b
    if {a.kind, b.kind} <= {"text", "bytes"} and (a.kind, a.encoding) != (b.kind, b.encoding):
        with suppress(MiniError):
            return a.to_bytes() == b.to_bytes()
    return (a.kind, a.text, a.data, a.encoding) == (b.kind, b.text, b.data, b.encoding)


def identical(a: Version | None, b: Version | None) -> bool:
    """In content, and in mode where both have one."""
    if a and b and a.mode is not None and b.mode is not None and a.mode != b.mode:
        return False
    return same_content(a, b)


def is_text(version: Version | None) -> bool:
    return version is not None and version.kind == "text"


def is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "folder"


def of_bytes(data: bytes, mode: int | None) -> Version:
    """Text only if its bytes can be had back from it."""
    with suppress(MiniError):
        text, encoding = decode(data, Path())
        if encoding == "utf-8" or encode(text, encoding) == data:
            return Version("text", text, mode=mode, encoding=encoding)
    return Version("bytes", data=data, mode=mode)


def read(path: Path | str, status: os.stat_result, limit: int) -> Version:
    """Blocks. A file comes as bytes, or uncopied if it has more than `limit` of them."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Version("folder", mode=mode)
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return Version("link", data=os.fsencode(os.readlink(path)))
        if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            with open(path, "rb") as file:
                return Version("bytes", data=file.read(), mode=mode)
    return Version("uncopied", data=b"%d %d" % (status.st_mtime_ns, status.st_size), mode=mode)


def decoded(version: Version | None) -> Version | None:
    return of_bytes(version.data, version.mode) if version and version.kind == "bytes" else version


def lstat(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def status_of(path: Path) -> os.stat_result | None:
    """None also if a folder on the way is a link, since what lies behind that is another place."""
    return lstat(path) if real(path.parent) == path.parent else None


def look(path: Path, unsaved: Mapping[Path, str], like: Version | None = None) -> Version | None:
    """Blocks. What the user has at `path`, with any unsaved text.

    `like` is the version that it will be compared with. If that is uncopied, so is the result.
    """
    status = status_of(path)
    limit = READ_NOTHING if like and like.kind == "uncopied" else SIZE_LIMIT
    on_disk = decoded(read(path, status, limit)) if status else None
    if path not in unsaved or (on_disk and on_disk.kind == "link"):  # the editor now shows its target there
        return on_disk
    if on_disk is None or on_disk.kind != "text":
        return Version("text", unsaved[path])
    if on_disk.encoding != "utf-8" and "\ufffd" in unsaved[path]:
        return on_disk  # the editor failed to decode it
    return replace(on_disk, text=unsaved[path])


def write(path: Path, version: Version | None) -> None:
    """Blocks. Puts `version` on disk exactly, for what an editor cannot carry."""
    if real(path.parent) != path.parent:
        raise MiniError("a link stands where its folder was")
    status = status_of(path)
    if version is None:
        if status and stat.S_ISDIR(status.st_mode):
            os.rmdir(path)
        else:
            os.unlink(path)
        return
    data = version.to_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    if version.kind == "folder":
        path.mkdir(exist_ok=True)
    elif version.kind != "link" and status and _can_overwrite(path, status):
        overwrite(path, data)
    else:
        draft = path.with_name(f".mini-{secrets.token_hex(4)}")
        try:
            if version.kind == "link":
                os.symlink(os.fsdecode(data), draft)
            else:
                draft.touch(0o666 if version.mode is None else 0o600)
                draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    if version.mode is not None:
        os.chmod(path, version.mode)


def _can_overwrite(path: Path, status: os.stat_result) -> bool:
    """Overwriting keeps a file's owner and attributes, but would also change any other name of a hard link."""
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and os.access(path, os.W_OK)
