"""Reading the disk without hanging on it."""

import io
import os
import stat
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.base.git import repository
from mini_lsp.text.decoding import NotText, decode, is_utf8

SIZE_LIMIT = 64 * 2**20


@dataclass(frozen=True)
class Disk:
    text: str | None = None
    stamp: Stamp | None = None
    encoding: str = "utf-8"
    """Python's name for it. Any but UTF-8 is a guess."""

    @property
    def utf8(self) -> bool:
        return is_utf8(self.encoding)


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
        data, file_stamp = read_bytes(path)
    except FileNotFoundError, NotADirectoryError:
        return Disk()
    except OSError as error:
        raise NotText(f"Cannot read {path}: {error.strerror}.") from None
    text, encoding = decode(data, path)
    return Disk(text, file_stamp, encoding)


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
    except OSError, ValueError, NotText:
        return ""
    return text.removeprefix("ref: refs/heads/")[:100] if text.startswith("ref: refs/heads/") else "a detached HEAD"
