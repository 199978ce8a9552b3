"""A project's conversations on disk: a folder each, with a log, and a lock while it is in use."""

import json
import re
import secrets
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

lazy from filelock import FileLock, Timeout

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json, Prefix
from mini_lsp.base.storage import Log, Warn, make_private, project_folder
from mini_lsp.conversation.history import Conversation, Kind
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import one_line

LOG = "log.jsonl"


@dataclass(frozen=True)
class Listed:
    id: str
    title: str
    kind: Kind
    updated: datetime


class ConversationStore:
    """Its methods block on the disk."""

    def __init__(self, root: Path, warn: Warn) -> None:
        self._warn = warn
        self._folder = project_folder(root) / "conversations"
        self._locks: dict[str, ExitStack] = {}

    def create(self, prefix: Prefix, kind: Kind, title: str) -> Conversation:
        folder = self._folder / _new_id()
        self._locks[folder.name] = _lock(folder) or ExitStack()
        log = Log(folder / LOG, self._warn)
        title = one_line(scrub(title), 120)
        log.append({"kind": "start", "use": kind, "title": title, "system": prefix.system, "tools": prefix.tools})
        return Conversation(folder.name, kind, prefix, log.append)

    def latest(self) -> str:
        for found in self.listing():
            if found.kind == "run":
                return found.id
        raise MiniError("This project has no conversation to resume.")

    def open(self, name: str) -> tuple[Conversation, list[Json]]:
        """The conversation, or a fork of it if it is in use, and its records."""
        folder = self._existing(name)
        if (lock := _lock(folder)) is None:
            original, folder = folder, self._folder / _new_id()
            lock = _lock(folder) or ExitStack()
            shutil.copytree(original, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lock"))
            self._warn(f"Conversation {name} is in use elsewhere, so this is a copy of it: {folder.name}.")
        with lock:
            log = Log(folder / LOG, self._warn)
            start, *records = log.read() or [{}]
            if start.get("kind") != "start":
                raise MiniError(f"Conversation {name} has lost its first record, and cannot be resumed.")
            prefix = Prefix(tuple((source, text) for source, text in start["system"]), tuple(start["tools"]))
            conversation = Conversation(folder.name, start["use"], prefix, log.append, records)
            self._locks[folder.name] = lock.pop_all()
            return conversation, records

    def release(self, name: str) -> None:
        """Lets others open it."""
        if lock := self._locks.pop(name, None):
            lock.close()

    def listing(self) -> list[Listed]:
        """The newest first."""
        found = []
        for log in self._folder.glob(f"*/{LOG}"):
            with suppress(OSError, ValueError, KeyError, StopIteration), log.open("rb") as file:
                start = json.loads(next(line for line in file if line.strip()))
                updated = datetime.fromtimestamp(log.stat().st_mtime).astimezone()
                found.append(Listed(log.parent.name, start["title"], start["use"], updated))
        return sorted(found, key=lambda item: item.updated, reverse=True)

    def delete(self, name: str) -> None:
        folder = self._existing(name)
        if (lock := _lock(folder)) is None:
            raise MiniError(f"Conversation {name} is in use elsewhere.")
        lock.close()
        shutil.rmtree(folder)

    def _existing(self, name: str) -> Path:
        if not (re.fullmatch(r"[\w-]{1,64}", name) and (self._folder / name / LOG).is_file()):
            raise MiniError(f"This project has no conversation {name!r}.")
        return self._folder / name


def _new_id() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _lock(folder: Path) -> ExitStack | None:
    """None if another process holds it. The system frees it when its holder dies."""
    held = ExitStack()
    try:
        make_private(folder)
        held.enter_context(FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False))
    except Timeout:
        return None
    except OSError:
        pass  # the log reports a disk that cannot be written
    return held
