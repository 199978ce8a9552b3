"""Reading the disk without hanging on it."""

import codecs
import io
import os
import stat
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.base.git import repository
from mini_lsp.text.decoding import decode

SIZE_LIMIT = 64 * 2**20
UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class NotText(MiniError):
    """The path exists, but holds no text that mini can work on."""


@dataclass(frozen=True)
class Disk:
    text: str | None = None
    stamp: Stamp | None = None
    encoding: str = "utf-8"
    """Python's name for it. Any but UTF-8 is a guess."""

    @property
    def utf8(self) -> bool:
        return self.encoding.startswith("utf-8")


def stamp_of(path: Path) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None


def read_bytes(path: Path) -> tuple[bytes, Stamp]:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise NotText(f"{path} is {'a folder' if stat.S_ISDIR(status.st_mode) else 'a pipe or device'}, not a file.")
    if status.st_size > SIZE_LIMIT:
        raise NotText(f"{path} has {status.st_size:,} bytes, over the limit of {SIZE_LIMIT:,}. Use grep or bash on it.")
    with open(path, "rb") as file:
        return file.read(SIZE_LIMIT), stamp(status)


def load(path: Path) -> Disk:
    try:
        data, mark = read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        return Disk()
    except OSError as error:
        raise NotText(f"Cannot read {path}: {error.strerror}.") from None
    text, encoding = as_text(data, path)
    return Disk(text, mark, encoding)


def as_text(data: bytes, path: Path) -> tuple[str, str]:
    """A file's text, and its encoding."""
    if b"\0" in data and data[:2] not in UTF16:
        raise NotText(f"{path} is a binary file of {len(data):,} bytes.")
    try:
        return data.decode("utf-8-sig"), "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    except UnicodeDecodeError:  # only UTF-8 is sure to survive an edit, so `utf8` must not rest on a guess
        return decode(data, path), UTF16.get(data[:2], "cp1252")


def as_bytes(text: str, encoding: str) -> bytes:
    """The inverse of `as_text`."""
    try:
        return ("\ufeff" + text if encoding in UTF16.values() else text).encode(encoding)
    except UnicodeEncodeError as error:
        raise MiniError(f"{error.object[error.start]!r} is not in the file's encoding, {encoding}") from None


def overwrite(path: Path, data: bytes) -> None:
    """In place, so that it stays the same file, with its other names, its owner and its attributes."""
    with open(path, "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            _write_all(file, data[size:])  # first what needs room, so that a full disk leaves the old text whole
        except OSError:
            file.truncate(size)
            raise
        file.seek(0)
        _write_all(file, data[:size])
        file.truncate(len(data))


def _write_all(file: io.FileIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def branch(root: Path) -> str:
    """The checked-out branch; empty outside git. This is asked at each step, so it costs two stats while HEAD stays."""
    head = _head(root, stamp_of(root))
    return _branch(head, stamp_of(head)) if head else ""


@lru_cache(1)
def _head(root: Path, _: Stamp | None) -> Path | None:
    found = repository(root)
    return found.folder / "HEAD" if found else None


@lru_cache(1)
def _branch(head: Path, _: Stamp | None) -> str:
    try:
        text = os.fsdecode(read_bytes(head)[0]).strip()
    except (OSError, ValueError, NotText):
        return ""
    return text.removeprefix("ref: refs/heads/")[:100] if text.startswith("ref: refs/heads/") else "a detached HEAD"
