"""The agent: ask the model, run its calls, return the results, until a reply has none."""

from dataclasses import dataclass, field

from mini_lsp.agent.briefing import brief
from mini_lsp.agent.calls import Calls
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.task import PATIENCE, STOP_AT, WARN_AT, Repeats, Task
from mini_lsp.base.events import Discard, End, Notice
from mini_lsp.model.faults import BadImage, BadThinking, Overflow
from mini_lsp.model.stream import Listener, Reply

CUT_OFF = "Your reply was cut off at its token limit, and an unfinished call was dropped. Go on, in smaller steps."
REPEATING = "You have made the same call with the same result several times. Change course, or stop and say why."


@dataclass
class Progress:
    compaction: Compaction
    repeats: Repeats = field(default_factory=Repeats)
    setbacks: int = 0
    doublings: int = 0
    answer: str = ""
    """What cut-off replies have said so far."""


async def work(task: Task) -> End:
    progress = Progress(Compaction(task))
    while not (limit := task.budget.exceeded(task.settings)):
        await brief(task)
        await progress.compaction.when_needed()
        calls = Calls(task)
        try:
            if end := await _act(task, await _ask(task, calls, progress), calls, progress):
                return end
        except Overflow:
            await progress.compaction.run()
        except (BadThinking, BadImage) as error:
            if not task.conversation.strip(images=isinstance(error, BadImage)):
                raise
            task.emit(Notice(f"The API refused part of the history, so that was dropped: {error}"))
        finally:
            calls.abandon()
            task.stepped()
        if progress.setbacks > PATIENCE:
            return End(
                "incomplete", f"{progress.setbacks} replies in a row were cut off or unusable. See `max_tokens`."
            )
    return End("incomplete", limit)


async def _ask(task: Task, calls: Calls, progress: Progress) -> Reply:
    settings = task.model.raised(task.settings, progress.doublings)
    task.seen.sent()
    listener = Listener(task.emit, calls.offer, calls.abandon, task.conversation.call_ids)
    reply = await task.model.reply(task.builder.prompt(task.conversation), settings, listener)
    task.budget.spend(reply.usage)
    return reply


async def _act(task: Task, reply: Reply, calls: Calls, progress: Progress) -> End | None:
    """Deal with a reply by its stop reason. None means that there is more to do."""
    conversation = task.conversation
    if reply.stop not in ("end_turn", "stop_sequence", "tool_use", "pause_turn", "max_tokens"):
        task.emit(Discard())
        conversation.reply([], reply.usage)
        if reply.stop == "refusal":
            return End("failed", f"The model declined. {reply.explanation} Rephrase, or try another model.")
        if reply.stop == "model_context_window_exceeded":
            raise Overflow
        progress.setbacks += 1
        return None

    conversation.reply(reply.blocks, reply.usage)
    if reply.stop == "max_tokens":
        await calls.finish(reply.calls, refusal="Not run: the reply was cut off at its token limit.")
        conversation.tell(CUT_OFF)
        task.emit(Notice("The reply was cut off at its token limit.", "warning"))
        progress.setbacks, progress.doublings = progress.setbacks + 1, progress.doublings + 1
        progress.answer += reply.text
        return None

    answer, progress.answer, progress.setbacks = progress.answer + reply.text, "", 0
    if not reply.calls:
        return None if task.inbox or reply.stop == "pause_turn" else End("done", answer)
    repeats = progress.repeats.add(await calls.finish(reply.calls))
    if repeats == WARN_AT:
        conversation.tell(REPEATING)
    if repeats >= STOP_AT:
        return End(
            "incomplete", f"Stopped: the model kept repeating its {reply.calls[0].name} call, with the same result."
        )
    return None
