"""What each task changed, kept so that it can be taken back after any amount of typing, and after a restart."""

import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mini_lsp.errors import MiniError
from mini_lsp.messages import Json
from mini_lsp.safety.credentials import scrub
from mini_lsp.storage import Log, Warn, digest, write_private
from mini_lsp.text import same
from mini_lsp.workspace.diff import Change, merge


@dataclass(frozen=True)
class Entry:
    """One file in one task. Texts are given by key, and None stands for no file."""

    base: str | None
    """The text without the task's changes, but with what the user typed between them."""
    ours: str | None
    """The text after the task's latest change."""
    origin: str | None = None
    """Where the task moved it from."""
    unsure: bool = False
    """It changed while a command ran, perhaps by another hand."""
    branch: str = ""


def rebase(base: str | None, ours: str | None, now: str | None) -> tuple[str | None, list[int]]:
    """`now` less the change from `base` to `ours`, and the lines where that change stays as the user changed it too."""
    if ours is None or now is None:
        return (base, []) if ours == now else (now, [] if now == base else [0])
    if same(ours, now):
        return base, []
    text, overlaps = merge(ours, base or "", now)
    return (None if base is None and not text else text), overlaps


class Journal:
    """Its methods block on the disk."""

    def __init__(self, folder: Path, root: Path, warn: Warn) -> None:
        self.tasks: dict[int, dict[str, Entry]] = {}
        self.kept: dict[int, set[str]] = {}
        self.reverted: set[int] = set()
        self._root, self._texts = root, folder / "texts"
        self._log = Log(folder / "journal.jsonl", warn)
        self._stored: set[str | None] = set()
        self._held: dict[str, str] = {}
        self._lock = threading.Lock()
        for record in self._log.read():
            self._apply(record)
        self.task = max(self.tasks, default=0)

    def begin(self) -> None:
        self.task += 1

    def latest(self) -> int | None:
        """The task that `revert` would take back."""
        return max(
            (task for task, files in list(self.tasks.items()) if files and task not in self.reverted), default=None
        )

    def record(self, change: Change, branch: str, *, unsure: bool = False) -> Entry | None:
        """Returns the entry that it replaced, for `put` to restore if the change then does not happen."""
        with self._lock:
            earlier = self._entry(change.path)
            entry = self._current(change.path, change.before, branch)
            self.put(change.path, replace(entry, ours=self._key(change.after), unsure=unsure or entry.unsure))
        return earlier

    def record_layout(self, change: Change) -> None:
        """A formatter's work: where it touched the task's own lines, those stay the task's."""
        with self._lock:
            entry = self._entry(change.path)
            if entry and change.before and change.after and entry.ours == _key(change.before):
                base = (
                    None if entry.base is None else merge(change.before, change.after, self.text(entry.base) or "")[0]
                )
                self.put(change.path, replace(entry, base=self._key(base), ours=self._key(change.after)))

    def record_move(self, path: Path, to: Path, text: str, branch: str) -> None:
        with self._lock:
            entry = self._current(path, text, branch)
            origin = entry.origin or (None if entry.base is None else self._name(path))
            if replaced := self._entry(to):  # the task had deleted what was there: now it has rewritten it
                self.put(path, replace(entry, ours=None))
                self.put(to, replace(replaced, ours=entry.ours))
            else:
                self.put(to, replace(entry, origin=None if origin == self._name(to) else origin))
                self.put(path, None)

    def put(self, path: Path, entry: Entry | None, task: int | None = None) -> None:
        self._write({"task": task or self.task, "path": self._name(path), "entry": entry and asdict(entry)})

    def keep(self, task: int, hunks: list[str]) -> None:
        self._write({"task": task, "kept": hunks})

    def close(self, task: int) -> None:
        self._write({"task": task, "reverted": True})

    def made(self, path: Path, text: str) -> bool:
        """Whether mini created this file, and nobody else has changed it since."""
        key: str | None = _key(text)
        for _, files in sorted(self.tasks.items(), reverse=True):
            if entry := files.get(self._name(path)):
                if entry.ours != key or entry.unsure:
                    return False
                if (key := entry.base) is None:
                    return True
        return False

    def last_texts(self) -> dict[str, str | None]:
        """Each file that was changed, with the key of the text that mini left in it."""
        return {name: entry.ours for _, files in sorted(self.tasks.items()) for name, entry in files.items()}

    def text(self, key: str | None) -> str | None:
        if key is None or key in self._held:
            return key and self._held[key]
        try:
            return (self._texts / key).read_bytes().decode(errors="surrogatepass")
        except OSError as error:
            raise MiniError(f"its earlier text was not stored ({error.strerror})") from None

    def _current(self, path: Path, text: str | None, branch: str) -> Entry:
        """The file's entry, brought up to `text` with whatever the user has done since."""
        key, entry = self._key(text), self._entry(path)
        if entry is None:
            return Entry(key, key, branch=branch)
        if entry.ours == key:
            return entry
        return replace(entry, base=self._key(rebase(self.text(entry.base), self.text(entry.ours), text)[0]), ours=key)

    def _entry(self, path: Path) -> Entry | None:
        return self.tasks.get(self.task, {}).get(self._name(path))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _key(self, text: str | None) -> str | None:
        """Stores the text: in memory where the disk fails, or where it holds mini's own credentials."""
        if text is None:
            return None
        if (key := _key(text)) not in self._stored:
            self._stored.add(key)
            self._held[key] = text
            if scrub(text) == text:
                try:
                    write_private(self._texts / key, text.encode(errors="surrogatepass"))
                    del self._held[key]
                except OSError:
                    pass  # the log reports it, with the record that follows
        return key

    def _write(self, record: Json) -> None:
        self._log.append(record)
        self._apply(record)

    def _apply(self, record: Json) -> None:
        files = self.tasks.setdefault(record["task"], {})
        match record:
            case {"entry": None}:
                files.pop(record["path"], None)
            case {"entry": fields}:
                files[record["path"]] = entry = Entry(**fields)
                self._stored |= {entry.base, entry.ours}
            case {"kept": hunks}:
                self.kept.setdefault(record["task"], set()).update(hunks)
            case {"reverted": True}:
                self.reverted.add(record["task"])


def _key(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))
