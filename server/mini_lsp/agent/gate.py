"""Every call, from any tool or subagent: validate, rules, ask, run, cap the output (invariant 9)."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from mini_lsp.agent.briefing import nested
from mini_lsp.agent.request import explain
from mini_lsp.agent.task import Task
from mini_lsp.base import events
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Call
from mini_lsp.policy.credentials import scrub
from mini_lsp.policy.effects import Verdict
from mini_lsp.text.display import shorten
from mini_lsp.text.lines import to_lf
from mini_lsp.tools import OUTPUT_LIMIT, Action, Output, Scope


class Gate:
    """For the calls of one reply."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._answers: dict[tuple[str, Verdict], events.Answer] = {}

    async def declare(self, call: Call) -> Action | Output:
        """An `Output` is the error of a call that cannot run."""
        task = self._task

        def show(text: str) -> None:
            task.emit(events.Output(call.id, scrub(text)))

        try:
            if (tool := task.tools.get(call.name)) is None:
                raise MiniError(
                    f"There is no tool {call.name[:100]!r}. The tools are: {', '.join(task.tools) or 'none'}."
                )
            if call.fault:
                raise MiniError(f"{call.fault} Send the call again.")
            scope = Scope(task.workspace, task.changes, task.policy, task.settings, task.seen, show, task.questions.ask)
            return await tool.declare(tool.arguments.model_validate(call.input), scope)
        except ValidationError as error:
            return Output(f"The arguments of {call.name} are wrong. {explain(error)}", ok=False)
        except Exception as error:
            return _failure(error)

    async def run(self, call: Call, action: Action, later: Sequence[Call] = ()) -> Output:
        """A question also covers those of the `later` calls that would raise the same one."""
        task = self._task
        try:
            verdict = await self._judge(call, action)
            if verdict.kind == "deny":
                raise MiniError(verdict.text)
            notes = nested(task, action.effects.reads + action.effects.writes)
            if notes and action.effects.writes:
                return Output(
                    "Not done yet: this folder has instructions, which follow. Heed them, and call again.",
                    False,
                    notes=notes,
                )
            if verdict.kind == "ask":
                await self._consent(call, action, later)
            output = await action.run()
            return replace(output, text=shorten(output.text, OUTPUT_LIMIT), notes=notes | output.notes)
        except Exception as error:
            return _failure(error)

    async def _judge(self, call: Call, action: Action) -> Verdict:
        policy = self._task.policy
        if action.effects.command is not None:
            await policy.ready()
        closed = await policy.closed_to(action.effects)
        return policy.judge(call.name, action.effects, self._task.settings.mode, closed)

    async def _consent(self, call: Call, action: Action, later: Sequence[Call]) -> None:
        async with self._task.asking:  # an answer to one read may settle the next
            verdict = await self._judge(call, action)
            if verdict.kind == "ask" and (call.id, verdict) not in self._answers:
                await self._ask(call, action, verdict, later)
        if verdict.kind == "ask" and (answer := self._answers[call.id, verdict]).option == "no":
            raise MiniError(f"The user did not allow this. {answer.reason}".strip())
        if (verdict := await self._judge(call, action)).kind == "deny":  # a question can be open for a long time
            raise MiniError(verdict.text)

    async def _ask(self, call: Call, action: Action, verdict: Verdict, later: Sequence[Call]) -> None:
        asked = {(call.id, verdict): await self._detail(action, verdict)}
        for other in later:
            if isinstance(next_action := await self.declare(other), Action):
                similar = await self._judge(other, next_action)
                if (similar.kind, similar.text) == ("ask", verdict.text):
                    with suppress(MiniError):  # it may need an earlier call's change, and then asks for itself
                        asked[other.id, similar] = await self._detail(next_action, similar)
        verdicts = [similar for _, similar in asked]
        always = list(dict.fromkeys(rule for similar in verdicts for rule in similar.always))
        offer = [("always", f"Always allow {', '.join(always)}")] if all(similar.always for similar in verdicts) else []
        question = events.Question(
            verdict.text,
            "\n".join(asked.values()),
            "diff" if action.preview else "text" if action.effects.command is None else "bash",
            (("yes", "Allow once"), *offer, ("no", "Deny")),
            tuple(always or verdict.session),
        )
        answer = await self._task.questions.ask(question)
        self._answers |= dict.fromkeys(asked, answer)
        if answer.option == "always":
            self._task.policy.grant(always, always=True)
        elif answer.option == "yes":
            self._task.policy.grant([rule for similar in verdicts for rule in similar.session], always=False)

    async def _detail(self, action: Action, verdict: Verdict) -> str:
        """A change that cannot be made needs no question, unless its error would tell of an unreadable file."""
        try:
            diff = to_lf(await action.preview()) if action.preview else ""
        except MiniError:
            if all(map(self._task.policy.may_read, action.effects.writes)):
                raise
            diff = ""
        return diff or (action.title if action.effects.opaque else verdict.detail) or action.title


def _failure(error: Exception) -> Output:
    if not isinstance(error, MiniError | OSError):
        logging.getLogger(__name__).error("A tool failed", exc_info=error)
    return Output(
        shorten(str(error) if isinstance(error, MiniError) else f"{type(error).__name__}: {error}", OUTPUT_LIMIT), False
    )
