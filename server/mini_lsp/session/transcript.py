"""The one fold from events to the entries that a client draws (invariant 14). Its imports are light."""

import itertools
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from mini_lsp.base import events
from mini_lsp.base.messages import Usage

LIVE_OUTPUT = 20_000
"""Characters of a running call's output that are kept at least, from its end."""
ENDS_A_DRAFT = (events.CallStarted, events.Text, events.Thinking, events.Notice, events.Discard, events.End)


@dataclass(kw_only=True)
class TranscriptEntry:
    kind: ClassVar[str]
    id: str = ""
    task: str | None = None
    text: str = ""


class PromptEntry(TranscriptEntry):
    kind = "prompt"


class TextEntry(TranscriptEntry):
    kind = "text"


class ThinkingEntry(TranscriptEntry):
    kind = "thinking"


@dataclass
class CallEntry(TranscriptEntry):
    """`text` is its live output, and then its result."""

    kind = "call"
    tool: str
    title: str
    path: Path | None
    status: Literal["running", "done", "failed", "stopped"] = "running"
    diff: str = ""
    added: int = 0
    removed: int = 0
    line: int | None = None


@dataclass
class NoticeEntry(TranscriptEntry):
    kind = "notice"
    level: events.Level


@dataclass
class QuestionEntry(TranscriptEntry):
    """`text` is its detail."""

    kind = "question"
    question: int
    title: str
    format: str
    options: tuple[tuple[str, str], ...]
    answer: str | None = None
    """The label of the option that was chosen, or "Closed". None while it is open."""


@dataclass
class EndEntry(TranscriptEntry):
    """`text` is the reason, unless the task is done."""

    kind = "end"
    status: events.Status
    changed: list[str]
    code: str | None
    usage: Usage


@dataclass(frozen=True)
class Put:
    """A new entry at the end, or one that takes the place of the entry with its id."""

    entry: TranscriptEntry


@dataclass(frozen=True)
class Append:
    id: str
    text: str


@dataclass(frozen=True)
class Remove:
    id: str


@dataclass(frozen=True)
class Clear:
    pass


Update = Put | Append | Remove | Clear


@dataclass
class _Reply:
    """What a task's latest reply has said."""

    id: str | None
    entries: list[TranscriptEntry] = field(default_factory=list)


class Transcript:
    def __init__(self) -> None:
        self._entries: dict[str, TranscriptEntry] = {}
        # A client may keep the entries of a server that died, so ids must differ between servers.
        prefix = secrets.token_hex(3)
        self._ids = (f"{prefix}-{number}" for number in itertools.count(1))
        self._replies: dict[str | None, _Reply] = {}
        self._growing: dict[str | None, TranscriptEntry] = {}
        """By task, the text or thinking that more of the same would extend."""
        self._calls: dict[tuple[str | None, str], CallEntry] = {}
        self._drafts: dict[str | None, CallEntry] = {}
        self._questions: dict[int, QuestionEntry] = {}

    @property
    def entries(self) -> list[TranscriptEntry]:
        return list(self._entries.values())

    def follow(self, event: events.Event) -> list[Update]:
        """Takes in the event, and says what that changed."""
        if isinstance(event, ENDS_A_DRAFT) and (draft := self._drafts.pop(event.task, None)):
            return [Remove(self._entries.pop(draft.id).id), *self.follow(event)]
        task = event.task
        match event:
            case events.Draft(tool, title) if task in self._drafts:
                self._drafts[task].tool, self._drafts[task].title = tool, title
                return [Put(self._drafts[task])]
            case events.Draft(tool, title):
                self._drafts[task] = CallEntry(tool, title, None, task=task)
                return [self._add(self._drafts[task])]
            case events.Text(text):
                return self._stream(TextEntry(task=task, text=text), event.reply)
            case events.Thinking(text):
                return self._stream(ThinkingEntry(task=task, text=text), event.reply)
            case events.Discard():
                return self._discard(task, event.reply)
            case events.UserMessage(text):
                return [self._add(PromptEntry(task=task, text=text))]
            case events.Notice(text, level):
                return [self._add(NoticeEntry(level, task=task, text=text))]
            case events.CallStarted(call, tool, title, path):
                self._calls[task, call] = CallEntry(tool, title, path, task=task)
                return [self._add(self._calls[task, call])]
            case events.CallOutput(call, text) if (task, call) in self._calls:
                return [_with_output(self._calls[task, call], text)]
            case events.CallEnded(call) if (task, call) in self._calls:
                return [_with_result(self._calls.pop((task, call)), event)]
            case events.Answered(number, option) if number in self._questions:
                question = self._questions.pop(number)
                question.answer = dict(question.options).get(option or "", "Closed")
                return [Put(question)]
            case events.End():
                return self._end(event)
            case events.Reset():
                for table in (self._entries, self._replies, self._growing, self._calls, self._drafts, self._questions):
                    table.clear()
                return [Clear()]
        return []

    def ask(self, number: int, question: events.Question) -> list[Update]:
        self._questions[number] = QuestionEntry(
            number, question.title, question.format, question.options, task=question.task, text=question.detail
        )
        return [self._add(self._questions[number])]

    def _add(self, entry: TranscriptEntry) -> Put:
        entry.id = next(self._ids)
        self._entries[entry.id] = entry
        self._growing.pop(entry.task, None)
        return Put(entry)

    def _stream(self, piece: TranscriptEntry, reply_id: str | None) -> list[Update]:
        if not piece.text:
            return []
        reply = self._replies.get(piece.task)
        if reply is None or reply.id != reply_id:
            reply = self._replies[piece.task] = _Reply(reply_id)
            self._growing.pop(piece.task, None)
        growing = self._growing.get(piece.task)
        if growing and growing.kind == piece.kind:
            growing.text += piece.text
            return [Append(growing.id, piece.text)]
        update = self._add(piece)
        reply.entries.append(piece)
        self._growing[piece.task] = piece
        return [update]

    def _discard(self, task: str | None, reply_id: str | None) -> list[Update]:
        if task not in self._replies or self._replies[task].id != reply_id:
            return []
        self._growing.pop(task, None)
        return [Remove(self._entries.pop(entry.id).id) for entry in self._replies.pop(task).entries]

    def _end(self, end: events.End) -> list[Update]:
        updates: list[Update] = []
        for key in [key for key in self._calls if key[0] == end.task]:
            call = self._calls.pop(key)
            call.status = "stopped"
            updates.append(Put(call))
        self._replies.pop(end.task, None)
        reason = "" if end.status == "done" else end.text
        entry = EndEntry(end.status, end.changed, end.code, end.usage, task=end.task, text=reason)
        return [*updates, self._add(entry)]


def _with_output(call: CallEntry, text: str) -> Update:
    call.text += text
    if len(call.text) <= 2 * LIVE_OUTPUT:
        return Append(call.id, text)
    call.text = call.text[-LIVE_OUTPUT:]
    return Put(call)


def _with_result(call: CallEntry, result: events.CallEnded) -> Update:
    call.status = "done" if result.ok else "failed"
    call.text, call.diff = result.text, result.diff
    call.added, call.removed, call.line = result.added, result.removed, result.line
    return Put(call)
