"""The few ways in which a history is rewritten. Thinking is bound to all before it, so none of it survives one."""

from collections.abc import Container

from mini_lsp.base.messages import MEDIA, THINKING, Block, Message, text_block

MEDIA_GONE = "[This is no longer shown, since the API could not take it with the rest.]"
WORDS_GONE = "[A request that was declined has been removed.]"
RESULT_GONE = "[This result was removed, since the reply to it was declined. The call did run.]"


def without_thinking(messages: list[Message]) -> list[Message]:
    return [
        Message(message.role, tuple(block for block in message.content if block["type"] not in THINKING))
        for message in messages
    ]


def without_media(messages: list[Message], count: int) -> list[Message]:
    """Less the oldest `count` images and documents."""

    def replaced(block: Block) -> Block:
        nonlocal count
        if block["type"] == "tool_result" and isinstance(block["content"], list):
            return {**block, "content": list(map(replaced, block["content"]))}
        if block["type"] in MEDIA and count:
            count -= 1
            return text_block(MEDIA_GONE)
        return block

    return [Message(each.role, tuple(map(replaced, each.content))) if each.media else each for each in messages]


def without_refused(messages: list[Message], words: Container[str], summary: str) -> list[Message]:
    """These are a task's messages. It loses the user's `words`, what came with the first, and the last results."""

    def kept(block: Block, number: int) -> Block | None:
        is_last = number == len(messages) - 1
        if block["type"] != "text":
            return {**block, "content": RESULT_GONE} if is_last else block
        is_suspect = number == 0 or is_last or block["text"] in words
        return None if is_suspect and block["text"] != summary else block

    def rewritten(message: Message, number: int) -> Message:
        blocks = tuple(each for block in message.content if (each := kept(block, number)))
        return Message("user", blocks or (text_block(WORDS_GONE),))

    return [rewritten(each, number) if each.role == "user" else each for number, each in enumerate(messages)]
