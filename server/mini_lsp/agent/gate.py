"""The road of every declared call, from any tool or subagent: judge, ask, run, cap the output (invariant 9)."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Literal

from mini_lsp.agent.briefing import nested_instructions
from mini_lsp.agent.call import Call, failure
from mini_lsp.agent.task import Task
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Question
from mini_lsp.policy.effects import Verdict
from mini_lsp.text.lines import to_lf
from mini_lsp.tools import OUTPUT_LIMIT, Action, Output

HEED = "Not done yet: this folder has instructions, which follow. Heed them, and call again."

logger = logging.getLogger(__name__)


async def through_gate(task: Task, call: Call, action: Action, later: Sequence[Call]) -> Output:
    """A question also covers those of the `later` calls that would raise the same one."""
    try:
        while True:  # the user may change the rules during any wait here, and the call is then judged again
            policy = task.policy
            if action.effects.command is not None:
                await task.project.sandbox.works(task.settings)
            on_overlay = _is_on_overlay(task, action)
            verdict = await judge(task, call, action)
            if verdict.kind == "deny":
                return Output(verdict.text, ok=False)
            if call.refusal:
                return Output(f"The user did not allow this. {call.refusal.reason}".strip(), ok=False)
            notes = nested_instructions(task, action.effects.reads + action.effects.writes)
            if notes and action.effects.writes:
                return Output(HEED, ok=False, notes=notes)
            if not verdict.questions <= call.agreed:
                async with task.asking:
                    if task.policy == policy:  # an answer to one read may settle the next
                        await _ask(task, call, action, verdict, later)
                continue
            async with _turn(task, call, action, on_overlay):
                if task.policy == policy and _is_on_overlay(task, action) == on_overlay:
                    return await _run(task, call, action, notes)
    except Exception as error:
        return failure(error)


async def judge(task: Task, call: Call, action: Action) -> Verdict:
    """The one place where a call is judged."""
    sandboxed = action.effects.command is not None and await task.project.sandbox.works(task.settings)
    on_overlay = _is_on_overlay(task, action)
    verdict = await task.policy.judge(call.use.name, action.effects, sandboxed=sandboxed, on_overlay=on_overlay)
    logger.debug("Call %s of %s: %s", call.use.id, call.use.name, verdict.kind)
    return verdict


def _is_on_overlay(task: Task, action: Action) -> bool:
    """Only mini's own tool knows how to run a command there."""
    return action.uses_overlay and task.project.sandbox.overlay_for(action.effects, task.settings) is not None


def _turn(task: Task, call: Call, action: Action, on_overlay: bool) -> AbstractAsyncContextManager[None]:
    """A command waits for other tasks' commands. With no overlay, it waits for the disk to catch up (invariant 5)."""
    if action.effects.command is None:
        return nullcontext()
    return call.changes.overlay_turn() if on_overlay else call.changes.command_turn(task.settings.question_timeout)


async def _run(task: Task, call: Call, action: Action, notes: dict[str, str]) -> Output:
    saved, access = task.project.sandbox.saved, task.policy.access
    saved.drop_hidden(access)
    call.changes.permit(action.effects.writes)
    output = await action.run()
    return replace(output, text=await saved.cut(output.text, OUTPUT_LIMIT, access), notes=notes | output.notes)


async def _ask(task: Task, call: Call, action: Action, verdict: Verdict, later: Sequence[Call]) -> None:
    details, verdicts = [await _detail(task, action, verdict)], {call: verdict}
    async for other, other_action in _declared_ahead(call, action, later):
        similar = await judge(task, other, other_action)
        if similar.kind == "ask" and similar.text == verdict.text:
            with suppress(MiniError):  # it may need an earlier call's change, and then asks for itself
                details.append(await _detail(task, other_action, similar))
                verdicts[other] = similar

    always = list(dict.fromkeys(rule for each in verdicts.values() for rule in each.always))
    options = [("yes", "Allow once"), ("no", "Deny")]
    if all(each.always for each in verdicts.values()):
        options.insert(1, ("always", f"Always allow {', '.join(always)}"))
    rules = tuple(always or verdict.until_exit)
    title = verdict.text
    if action.uses_overlay:
        title += task.project.sandbox.news(action.effects, task.settings)
    answer = await task.ask(Question(title, "\n".join(details), _format(action), tuple(options), rules))

    for each, its_verdict in verdicts.items():
        if answer.option == "no":
            each.refusal = answer
        else:
            each.agreed |= its_verdict.questions
    grants = task.project.rulebook.grants
    if answer.option == "always":
        grants.remember(always)
    elif answer.option == "yes":
        grants.allow_until_exit([rule for each in verdicts.values() for rule in each.until_exit])


async def _declared_ahead(call: Call, action: Action, later: Sequence[Call]) -> AsyncIterator[tuple[Call, Action]]:
    """One that looks at the files waits for its turn, except in a row of deletes, which leave the others alone."""
    in_a_row_of_deletes = bool(action.effects.deletes)
    for other in later:
        if other.use.name != call.use.name:
            in_a_row_of_deletes = False
        if other.declares_in_turn and not in_a_row_of_deletes:
            continue
        declared = await other.declaration()
        if isinstance(declared, Action):
            yield other, declared


async def _detail(task: Task, action: Action, verdict: Verdict) -> str:
    """A change that cannot be made needs no question, unless its error would tell of an unreadable file."""
    try:
        if action.preview and (diff := await action.preview()):
            return to_lf(diff)
    except MiniError:
        if all(map(task.may_read, action.effects.writes)):
            raise
    if action.effects.opaque or not verdict.detail:
        return action.title
    return verdict.detail


def _format(action: Action) -> Literal["text", "bash", "diff"]:
    if action.preview:
        return "diff"
    return "text" if action.effects.command is None else "bash"
