"""The agent: ask the model, run its calls, return the results, until a reply has none."""

from dataclasses import dataclass, field

from mini_lsp.agent.briefing import brief, tell_last_errors
from mini_lsp.agent.calls import Calls
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.limits import MOST_SETBACKS, STOP_AT, WARN_AT, Repeats
from mini_lsp.agent.task import Task
from mini_lsp.base.events import Discard, Emit, End, Notice
from mini_lsp.model.faults import BadImage, BadThinking, Overflow
from mini_lsp.model.stream import Listener, Reply

USABLE_STOPS = ("end_turn", "stop_sequence", "tool_use", "pause_turn", "max_tokens")
CUT_OFF = "Your reply was cut off at its token limit, and an unfinished call was dropped. Go on, in smaller steps."
UNFINISHED = "Your reply had no call and no answer. Go on, or say what you did."
REPEATING = "You have made the same call with the same result several times. Change course, or stop and say why."


@dataclass
class Tally:
    """What the loop carries from step to step."""

    repeats: Repeats = field(default_factory=Repeats)
    setbacks: int = 0
    """Replies in a row that were cut off or void."""
    doublings: int = 0
    """Of `max_tokens`."""
    answer: str = ""
    """What cut-off replies have said so far."""


async def work(task: Task) -> End:
    tally, compaction = Tally(), Compaction(task)
    while not (limit := task.budget.exceeded(task.settings)):
        await brief(task)
        await compaction.when_needed()
        emit = task.new_reply()
        calls = Calls(task, emit)
        try:
            reply = await _ask_model(task, calls, tally, emit)
            if end := await _act(task, reply, calls, tally, emit):
                return end
        except Overflow:
            await compaction.run()
        except (BadThinking, BadImage) as error:
            if not task.conversation.strip(images=isinstance(error, BadImage)):
                raise
            task.emit(Notice(f"The API refused part of the history, so that was dropped: {error}"))
        finally:
            calls.abandon()
            task.after_step()
        if tally.setbacks > MOST_SETBACKS:
            return End(
                "incomplete", f"{tally.setbacks} replies in a row were empty, unusable or cut off (`max_tokens`)."
            )
    return End("incomplete", limit)


async def _ask_model(task: Task, calls: Calls, tally: Tally, emit: Emit) -> Reply:
    model, conversation = task.project.model, task.conversation
    conversation.seen.sent()
    listener = Listener(emit, calls.offer, calls.abandon, conversation.call_ids)
    reply = await model.reply(task.builder.prompt(conversation), model.raised(task.settings, tally.doublings), listener)
    task.budget.spend(reply.usage)
    return reply


async def _act(task: Task, reply: Reply, calls: Calls, tally: Tally, emit: Emit) -> End | None:
    """Deal with a reply by its stop reason. None means that there is more to do."""
    conversation = task.conversation
    if reply.stop not in USABLE_STOPS:
        emit(Discard())
        conversation.reply([], reply.usage)
        if reply.stop == "refusal":
            return End("failed", f"The model declined. {reply.explanation} Rephrase, or try another model.")
        if reply.stop == "model_context_window_exceeded":
            raise Overflow
        tally.setbacks += 1
        return None

    conversation.reply(reply.blocks, reply.usage)
    if reply.stop == "max_tokens":
        await calls.finish(refusal="Not run: the reply was cut off at its token limit.")
        conversation.tell(CUT_OFF)
        task.emit(Notice("The reply was cut off at its token limit.", "warning"))
        tally.setbacks += 1
        tally.doublings += 1
        tally.answer += reply.text
        return None

    answer = tally.answer + reply.text
    if not reply.calls and reply.stop != "pause_turn" and (reply.stop == "tool_use" or not answer.strip()):
        conversation.tell(UNFINISHED)
        tally.setbacks += 1
        return None
    tally.answer, tally.setbacks = "", 0
    if not reply.calls:
        has_more = reply.stop == "pause_turn" or await tell_last_errors(task)
        return None if has_more else End("done", answer)
    repeats = tally.repeats.add(await calls.finish())
    if repeats == WARN_AT:
        conversation.tell(REPEATING)
    if repeats >= STOP_AT:
        name = reply.calls[0].name
        return End("incomplete", f"Stopped: the model kept repeating its {name} call, with the same result.")
    return None
