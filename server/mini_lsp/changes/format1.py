"""Brings journals of format 1, one in each conversation's folder, into the project's journal. Blocks."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from mini_lsp.base.messages import Json, encode
from mini_lsp.base.storage import Log, Warn, digest
from mini_lsp.changes.entries import Entry, folded, only_moved
from mini_lsp.changes.journal import Journal
from mini_lsp.changes.mark import Mark
from mini_lsp.changes.marks import outside
from mini_lsp.changes.sets import FileChange
from mini_lsp.changes.store import REVIEW
from mini_lsp.changes.versions import UNCOPIED, Version
from mini_lsp.text.align import differing
from mini_lsp.text.diff import paired
from mini_lsp.text.lines import split_lines

DOUBT = "changed while a command ran"


def import_all(journal: Journal, conversations: Path, warn: Warn) -> None:
    """The old files stay as they are."""
    for log in sorted(conversations.glob("*/journal.jsonl"), key=lambda log: log.stat().st_mtime_ns):
        with journal.store.transaction():
            if not journal.store.run("SELECT 1 FROM imported WHERE conversation = ?", log.parent.name):
                journal.store.run("INSERT INTO imported VALUES (?)", log.parent.name)
                _import(journal, log, Log(log, warn).read())


def _import(journal: Journal, log: Path, records: list[Json]) -> None:
    store = journal.store
    conversation = log.parent.name
    tasks: defaultdict[int, dict[str, Json]] = defaultdict(dict)
    kept: defaultdict[int, set[str]] = defaultdict(set)
    for record in records:
        if record.get("entry"):
            tasks[record["task"]][record["path"]] = record["entry"]
        elif "entry" in record:
            tasks[record["task"]].pop(record["path"], None)
        kept[record["task"]].update(record.get("kept", ()))
    reverted = {record["task"] for record in records if record.get("reverted")}
    standing = sorted(number for number, files in tasks.items() if files and number not in reverted)

    for _, files in sorted(tasks.items()):
        for name, fields in files.items():
            if (after := _version(log, fields["ours"])) != UNCOPIED:
                journal.note_written(conversation, name, after)
    for number in standing:
        task = f"{conversation}/{number}"
        time = log.stat().st_mtime_ns - standing[-1] + number  # in their order, ending when the log was last written
        store.run("INSERT INTO tasks (id, conversation, time, reviewed) VALUES (?, ?, ?, 1)", task, conversation, time)
        entries = {name: _entry(log, name, fields) for name, fields in tasks[number].items()}
        unkept = {name: _less_kept(name, entry, kept[number]) for name, entry in entries.items()}
        # In format 1, a task that was kept whole can still be reverted, and only the last task is under review.
        is_all_kept = all(entry is None or entry.is_void for entry in unkept.values())
        for name, entry in entries.items():
            store.put(task, name, entry if is_all_kept else unkept[name])
            if number == standing[-1]:
                store.put(REVIEW, name, unkept[name])


def _entry(log: Path, name: str, fields: Json) -> Entry:
    before, after = _version(log, fields["base"]), _version(log, fields["ours"])
    if fields["origin"] and before == after:
        entry = only_moved(None)
    else:
        entry = folded(None, FileChange(name, before, after, DOUBT if fields["unsure"] else ""), "tool")
    return replace(entry, origin=fields["origin"], branch=fields["branch"])


def _version(log: Path, key: str | None) -> Version | None:
    if key is None:
        return None
    try:
        data = (log.parent / "texts" / key).read_bytes()
    except OSError:
        return UNCOPIED
    return Version("text", data.decode(errors="surrogatepass")) if digest(data) == key else UNCOPIED


def _less_kept(name: str, entry: Entry, kept: set[str]) -> Entry | None:
    """Format 1 names a kept file by its name, and a kept hunk by a hash of its lines."""
    original = entry.without()
    if name in kept:
        return None
    if not (kept and entry.marks and original):
        return entry
    new, old = split_lines(entry.text), split_lines(original.text)
    spans = []
    passed: Counter[str] = Counter()
    upto = 0
    for hunk in paired(*differing(new, old), old):
        passed.update(old[upto : hunk.at])
        upto = hunk.at
        # Equal hunks were told apart by how often their first line, or else the line above, had come before.
        if hunk.lines:
            twin = passed[hunk.lines[0]], ""
        else:
            above = "".join(old[hunk.at - 1 : hunk.at])
            twin = passed[above], above
        if digest(encode([name, hunk.lines, new[hunk.start : hunk.end], twin]))[:12] in kept:
            spans.append(Mark(hunk.start, hunk.end, ""))
    return replace(entry, marks=outside(entry.marks, entry.text, spans, entry.text))
