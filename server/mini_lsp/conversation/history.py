"""History only grows (invariant 6): each change is a record, and replaying the records gives the same bytes."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from mini_lsp.base.messages import THINKING, Block, Json, Message, Prefix, Usage, estimate, text_block
from mini_lsp.policy.credentials import scrub
from mini_lsp.workspace.seen import SeenFiles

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
        self.tokens = estimate(prefix.wire)
        """The size of the next request: the API's last count, plus an estimate of what came since."""
        self.turns: list[int] = []
        """The messages at which the user's tasks begin."""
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

    def reply(self, blocks: list[Block], usage: Usage) -> None:
        self._add({"kind": "reply", "blocks": blocks, "usage": asdict(usage)})

    def result(self, call: str, text: str, *, ok: bool, images: Iterable[Block] = (), **shown: str) -> None:
        """`shown` is what the user saw of the call, for when the conversation is resumed."""
        text = scrub(text) if text.strip() else "(no output)"
        block = {"type": "tool_result", "tool_use_id": call, "content": [text_block(text), *images] if images else text}
        self._add({"kind": "result", "block": block if ok else {**block, "is_error": True}, "shown": shown})

    def close_calls(self) -> None:
        """Answer the calls that never finished (invariant 7)."""
        for call in list(self._open):
            self.result(call, INTERRUPTED, ok=False)

    def cut(self, count: int) -> None:
        """Drop the first `count` messages, which must end a turn, and all thinking, which is bound to them."""
        self._add({"kind": "cut", "count": count, "images": True})

    def strip(self, *, images: bool) -> bool:
        """Drop all thinking for good, and the images too if asked. False if there is none to drop."""
        if found := any(_stripped(message, not images) != message for message in self.messages):
            self._add({"kind": "cut", "count": 0, "images": not images})
        return found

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
        match record:
            case {"kind": "request", "text": text}:
                self._say([text])
                self.requests = [text]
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
                self._restart([_stripped(message, record["images"]) for message in self.messages[count:]], count > 0)
            case {"kind": "summary", "text": text}:
                self.turns = [0]
                self._restart([Message("user", (text_block(text),))], True)
                if not record.get("mid_task", True):
                    self.requests = []
                self._say(self.requests)

    def _answer(self, block: Block) -> None:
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
        self.messages = messages
        self.tokens = estimate(self.prefix.wire) + sum(message.tokens for message in messages)
        if repeat_notes:
            present = {block.get("text") for message in messages if message.role == "user" for block in message.content}
            self._say(text for text in self.notes.values() if text not in present)


def _stripped(message: Message, keep_images: bool) -> Message:
    def strip(block: Block) -> Block:
        if keep_images or not isinstance(block.get("content"), list) or block["type"] != "tool_result":
            return block
        return {
            **block,
            "content": [text_block("[image refused]") if b["type"] == "image" else b for b in block["content"]],
        }

    return Message(message.role, tuple(strip(block) for block in message.content if block["type"] not in THINKING))
