"""History only grows (invariant 6): each change is a record, and replaying the records gives the same bytes."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from mini_lsp.base.messages import Block, Json, Message, Prefix, Usage, text_block
from mini_lsp.conversation.rewrites import without_media, without_refused, without_thinking
from mini_lsp.conversation.rhythm import Rhythm, Sending
from mini_lsp.policy.credentials import scrub
from mini_lsp.workspace.seen import SeenFile, SeenFiles

Kind = Literal["run", "chat"]
INTERRUPTED = "Interrupted. The call may have had some effect, or none; check before you repeat it."


class Conversation:
    def __init__(
        self, name: str, kind: Kind, prefix: Prefix, write: Callable[[Json], None], records: Iterable[Json] = ()
    ) -> None:
        self.id, self.kind, self.prefix = name, kind, prefix
        self.seen = SeenFiles()
        self.guesses: dict[Path, str] = {}
        """The guessed encodings that the user and the model have been told of."""
        self.rule_links: set[tuple[Path, Path]] = set()
        """Where the paths of deny and ask rules have led, so that a command cannot lift one by removing a link."""
        self.messages: list[Message] = []
        self.notes: dict[str, str] = {}
        """What the model was told that is still in force, such as the mode or a folder's instructions, by key."""
        self.requests: list[str] = []
        """The user's words in the current task."""
        self.usage = Usage()
        self.tokens = prefix.tokens
        """The size of the next request: the API's last count, plus an estimate of what came since."""
        self.turns: list[int] = []
        """The messages at which the user's tasks begin."""
        self.rhythm = Rhythm()
        self.pruned = 0
        """How many of the oldest results the API is asked to clear."""
        self.was_cut_off = False
        """Whether a reply has ever reached its token limit."""
        self._results = 0
        """How many there have been, including those that have left the history."""
        self._task_start = 0
        """The message that holds the current task's request."""
        self._summary = ""
        self._write = write
        self._open: list[str] = []
        self.call_ids: set[str] = set()
        for record in records:
            self._apply(record)
        self.close_calls()

    @classmethod
    def unstored(cls, prefix: Prefix) -> Conversation:
        """For a subagent or a summary."""
        return cls("", "run", prefix, lambda record: None)

    def request(self, text: str, task: str) -> None:
        """The user's words that start that task."""
        self._add({"kind": "request", "text": scrub(text), "task": task})

    def steer(self, text: str) -> None:
        self._add({"kind": "steer", "text": scrub(text)})

    def tell(self, text: str) -> None:
        """Something that mini has to say to the model, once."""
        self._add({"kind": "note", "text": scrub(text)})

    def remind(self, key: str, text: str) -> None:
        """Something that stays in force. It is appended when it changes, and again after the history shrinks."""
        text = scrub(text)
        if self.notes.get(key) != text:
            self._add({"kind": "note", "key": key, "text": text})

    def reply(self, blocks: list[Block], usage: Usage, stop: str, sending: Sending) -> None:
        self._add({"kind": "reply", "blocks": blocks, "usage": asdict(usage), "stop": stop, "sent": asdict(sending)})

    def result(self, call: str, text: str, *, ok: bool, images: Iterable[Block] = (), **shown: str) -> None:
        """`shown` is what the user saw of the call, for when the conversation is resumed."""
        text = scrub(text) if text.strip() else "(no output)"
        block = {"type": "tool_result", "tool_use_id": call, "content": [text_block(text), *images] if images else text}
        self._add({"kind": "result", "block": block if ok else {**block, "is_error": True}, "shown": shown})

    def saw(self, file: SeenFile) -> None:
        """In the latest result."""
        self.seen.add(replace(file, result=self._results))

    def prune(self, calls: int, saved: int) -> None:
        """The history stays whole, and its thinking valid: it is the API that leaves the results out."""
        self._add({"kind": "prune", "calls": calls, "saved": saved})

    def cleared(self, calls: int) -> None:
        """The model no longer sees that many of the oldest results."""
        gone = self._results - sum(len(message.results) for message in self.messages)
        self.seen.forget(gone + calls)

    def close_calls(self) -> None:
        """Answer the calls that never finished (invariant 7)."""
        for call in list(self._open):
            self.result(call, INTERRUPTED, ok=False)

    def cut(self, count: int) -> None:
        """Drop the first `count` messages, which must end a turn, and all thinking, which is bound to them."""
        self._add({"kind": "cut", "count": count, "images": True})
        self.cleared(0)

    def drop_thinking(self) -> bool:
        """For good. False if there is none."""
        if found := without_thinking(self.messages) != self.messages:
            self._add({"kind": "cut", "count": 0, "images": True})
        return found

    def drop_media(self, count: int) -> None:
        """The oldest images and documents."""
        self._add({"kind": "drop_media", "count": count})

    def withdraw(self, keys: list[str]) -> None:
        """Takes out what the model may have refused, or it would refuse all that follows.

        Notes stay in force, except those with these keys, which may quote the request.
        """
        self._add({"kind": "withdraw", "keys": keys})
        self.seen.forget()

    def summarise(self, summary: str, usage: Usage, *, mid_task: bool) -> None:
        """In the middle of a task, the user's words in it follow the summary."""
        self._add({"kind": "summary", "text": summary, "usage": asdict(usage), "mid_task": mid_task})
        self.seen.forget()
        self.guesses.clear()

    def _add(self, record: Json) -> None:
        if record["kind"] != "result":
            self.close_calls()
        self._write(record)
        self._apply(record)

    def _apply(self, record: Json) -> None:
        if record["kind"] != "result":
            for call in list(self._open):  # only in a log that lost a record
                self._answer({"type": "tool_result", "tool_use_id": call, "content": INTERRUPTED, "is_error": True})
        self.usage += Usage(**record.get("usage", {}))
        self.was_cut_off |= record.get("stop") == "max_tokens"
        if "sent" in record:
            self.rhythm.follow(Sending(**record["sent"]), Usage(**record["usage"]).prompt or self.tokens)
        match record:
            case {"kind": "request", "text": text}:
                self._say([text])
                self.requests = [text]
                self._task_start = len(self.messages) - 1
                if not any(block["type"] == "tool_result" for block in self.messages[-1].content):
                    self.turns.append(len(self.messages) - 1)
            case {"kind": "steer", "text": text}:
                self._say([text])
                self.requests.append(text)
            case {"kind": "note", "text": text}:
                self._say([text])
                if "key" in record:
                    self.notes[record["key"]] = text
            case {"kind": "reply", "blocks": [_, *_] as blocks} if self.messages:
                self.messages.append(Message("assistant", tuple(blocks)))
                self._open = [block["id"] for block in blocks if block["type"] == "tool_use"]
                self.call_ids.update(self._open)
                self.tokens = (Usage(**record["usage"]).prompt or self.tokens) + self.messages[-1].tokens
            case {"kind": "result", "block": block} if block["tool_use_id"] in self._open:
                self._answer(block)
            case {"kind": "cut", "count": count}:
                self.turns = [at - count for at in self.turns if at >= count]
                self._task_start = max(0, self._task_start - count)
                self.pruned = max(0, self.pruned - sum(len(message.results) for message in self.messages[:count]))
                kept = self.messages[count:]
                self._restart(kept if record["images"] else without_media(kept, sys.maxsize), count > 0)
            case {"kind": "drop_media", "count": count}:
                self._restart(without_media(self.messages, count), False)
            case {"kind": "prune", "calls": calls, "saved": saved}:
                self.pruned, self.tokens = calls, self.tokens - saved
                self.rhythm.lose()
            case {"kind": "withdraw", "keys": keys}:
                self._withdraw(keys)
            case {"kind": "summary", "text": text}:
                self.turns, self._task_start, self._summary, self.pruned = [0], 0, text, 0
                self._restart([Message("user", (text_block(text),))], True)
                if not record.get("mid_task", True):
                    self.requests = []
                self._say(self.requests)

    def _withdraw(self, keys: list[str]) -> None:
        earlier, own = self.messages[: self._task_start], self.messages[self._task_start :]
        kept = earlier + without_refused(own, self.requests, self._summary)
        present = _texts(kept)
        self.notes = {key: text for key, text in self.notes.items() if key not in keys or text in present}
        self.requests = []
        self._restart(kept, True)

    def _answer(self, block: Block) -> None:
        self._results += 1
        self._open.remove(block["tool_use_id"])
        self._extend((block,))

    def _say(self, texts: Iterable[str]) -> None:
        self._extend(tuple(text_block(text) for text in texts if text.strip()))

    def _extend(self, blocks: tuple[Block, ...]) -> None:
        """All that is said between two replies is one message, results first."""
        if blocks:
            self.tokens += Message("user", blocks).tokens
            earlier = self.messages.pop().content if self.messages and self.messages[-1].role == "user" else ()
            self.messages.append(Message("user", earlier + blocks))

    def _restart(self, messages: list[Message], repeat_notes: bool) -> None:
        self.messages = messages = without_thinking(messages)
        self.rhythm.lose()
        results = [size for message in messages for size in message.results]
        self.tokens = self.prefix.tokens + sum(message.tokens for message in messages) - sum(results[: self.pruned])
        if repeat_notes:
            present = _texts(messages)
            self._say(text for text in self.notes.values() if text not in present)


def _texts(messages: list[Message]) -> set[str | None]:
    return {block.get("text") for message in messages if message.role == "user" for block in message.content}
