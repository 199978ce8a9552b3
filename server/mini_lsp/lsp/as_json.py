"""Events, questions and the transcript as the JSON of docs/protocol.md."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from mini_lsp.base import events
from mini_lsp.base.messages import Json
from mini_lsp.session.transcript import Append, CallEntry, Clear, Put, QuestionEntry, Remove, TranscriptEntry, Update

ToUri = Callable[[Path], str]


def encode_event(event: events.Event, uri: ToUri) -> Json:
    fields = {"type": event.type, **event.as_json()}
    if isinstance(event, events.CallStarted):
        del fields["path"]
        fields["uri"] = uri(event.path) if event.path else None
    return fields


def encode_entry(entry: TranscriptEntry, uri: ToUri) -> Json:
    fields = {"kind": entry.kind, **asdict(entry)}
    if isinstance(entry, CallEntry):
        del fields["path"]
        fields["uri"] = uri(entry.path) if entry.path else None
    elif isinstance(entry, QuestionEntry):
        fields["options"] = encode_options(entry.options)
    return fields


def encode_update(update: Update, uri: ToUri) -> Json:
    match update:
        case Put(entry):
            return {"type": "put", "entry": encode_entry(entry, uri)}
        case Append(entry_id, text):
            return {"type": "append", "id": entry_id, "text": text}
        case Remove(entry_id):
            return {"type": "remove", "id": entry_id}
        case Clear():
            return {"type": "clear"}


def encode_question(number: int, question: events.Question) -> Json:
    return {
        "id": number,
        "task": question.task,
        "title": question.title,
        "detail": question.detail,
        "format": question.format,
        "options": encode_options(question.options),
    }


def encode_options(options: tuple[tuple[str, str], ...]) -> list[Json]:
    return [{"id": key, "label": label} for key, label in options]
