"""The agent: ask the model, run its calls, return the results, until a reply has none."""

from dataclasses import dataclass, field, replace

from mini_lsp.agent.briefing import brief, tell_last_errors
from mini_lsp.agent.calls import Calls
from mini_lsp.agent.compaction import Compaction
from mini_lsp.agent.limits import MOST_SETBACKS, STOP_AT, WARN_AT, Repeats
from mini_lsp.agent.pruning import drop_old_media, plan_request
from mini_lsp.agent.task import Task
from mini_lsp.base.events import Discard, Emit, End, Notice
from mini_lsp.model.faults import BadImage, BadThinking, Overflow, TooLarge
from mini_lsp.model.stream import Listener, Reply

USABLE_STOPS = ("end_turn", "stop_sequence", "tool_use", "pause_turn", "max_tokens")
CUT_OFF = "Your reply was cut off at its token limit, and any unfinished call was dropped. Go on."
UNFINISHED = "Your reply had no call and no answer. Go on, or say what you did."
REPEATING = "You have made the same call with the same result several times. Change course, or stop and say why."


@dataclass
class Tally:
    """What the loop carries from step to step."""

    repeats: Repeats = field(default_factory=Repeats)
    setbacks: int = 0
    """Replies in a row that were cut off or void."""
    had_whole_limit: bool = False
    """Whether the last request had."""
    answer: str = ""
    """What cut-off replies have said so far."""


async def work(task: Task) -> End:
    tally, compaction = Tally(), Compaction(task)
    while not (limit := task.budget.exceeded(task.settings)):
        await brief(task)
        await compaction.when_needed()
        tally.had_whole_limit = task.conversation.was_cut_off
        emit = task.new_reply()
        calls = Calls(task, emit)
        try:
            reply = await _ask_model(task, calls, emit)
            if end := await _act(task, reply, calls, tally, emit):
                return end
        except Overflow as error:
            if not (isinstance(error, TooLarge) and drop_old_media(task)):
                await compaction.run()
        except (BadThinking, BadImage) as error:
            if not (drop_old_media(task) if isinstance(error, BadImage) else task.conversation.drop_thinking()):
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


async def _ask_model(task: Task, calls: Calls, emit: Emit) -> Reply:
    """The reply joins the history, without its content if that is of no use."""
    model, conversation = task.project.model, task.conversation
    sending = plan_request(task)
    conversation.seen.sent()
    prompt = replace(task.builder.prompt(conversation), cache_seconds=sending.lifetime)
    listener = Listener(emit, calls.offer, calls.abandon, conversation.call_ids, task.budget.spend)
    reply = await model.reply(prompt, task.settings, listener, whole=conversation.was_cut_off)
    task.budget.steps += 1
    if reply.cleared:
        conversation.cleared(reply.cleared)
    conversation.reply(reply.blocks if reply.stop in USABLE_STOPS else [], reply.usage, reply.stop, sending)
    return reply


async def _act(task: Task, reply: Reply, calls: Calls, tally: Tally, emit: Emit) -> End | None:
    """Deal with a reply by its stop reason. None means that there is more to do."""
    conversation = task.conversation
    if reply.stop not in USABLE_STOPS:
        emit(Discard())
        if reply.stop == "refusal":
            return End("failed", task.declined(reply.explanation))
        if reply.stop == "model_context_window_exceeded":
            raise Overflow
        tally.setbacks += 1
        return None
    if reply.stop == "max_tokens":
        return await _after_cut_off(task, reply, calls, tally)

    answer = tally.answer + reply.text
    is_void = not reply.blocks if reply.stop == "pause_turn" else reply.stop == "tool_use" or not reply.text.strip()
    if is_void and not reply.calls:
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


async def _after_cut_off(task: Task, reply: Reply, calls: Calls, tally: Tally) -> End | None:
    """The next request has the model's whole limit."""
    await calls.finish(refusal="Not run: the reply was cut off at its token limit.")
    if not reply.blocks and tally.had_whole_limit:
        return End("incomplete", "The model used its whole limit of tokens, and gave nothing. Try a lower `effort`.")
    if reply.blocks:
        task.conversation.tell(CUT_OFF)
    task.emit(Notice("The reply was cut off at its token limit.", "warning"))
    tally.setbacks += 1
    tally.answer += reply.text
    return None
