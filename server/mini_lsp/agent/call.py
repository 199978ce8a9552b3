"""One call of the model's: its arguments, declared once, and the user's answers about it."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from mini_lsp.agent.briefing import load_skill
from mini_lsp.agent.request import explain
from mini_lsp.agent.second_gate import admit
from mini_lsp.agent.task import Task
from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Answer, CallOutput, Emit
from mini_lsp.base.messages import ToolUse
from mini_lsp.policy.credentials import scrub
from mini_lsp.policy.effects import Effects, Verdict
from mini_lsp.text.display import shorten
from mini_lsp.tools import OUTPUT_LIMIT, Action, Output, Scope, Tool


class Call:
    def __init__(self, use: ToolUse, task: Task, emit: Emit) -> None:
        self.use = _forwarded(use, task.tools)
        self._task, self._emit = task, emit
        self._tool = task.tools.get(self.use.name)
        self._declared: Action | Output | None = None
        self.changes = task.changes.for_call().watched_by(task.errors)
        self.agreed: set[Verdict] = set()
        """The questions about it to which the user said yes."""
        self.refusal: Answer | None = None
        self.title: str | None = None
        """Set while the user sees it running."""

    @property
    def declares_in_turn(self) -> bool:
        return self._tool is not None and self._tool.declares_in_turn

    async def declaration(self) -> Action | Output:
        """An `Output` is the error of a call that cannot run."""
        if self._declared is None:
            try:
                self._declared = await self._declare()
            except ValidationError as error:
                self._declared = Output(f"The arguments of {self.use.name} are wrong. {explain(error)}", ok=False)
            except Exception as error:
                self._declared = failure(error)
        return self._declared

    async def _declare(self) -> Action:
        if self.use.fault:
            raise MiniError(f"{self.use.fault} Send the call again.")
        if self._tool is None:
            offered = (tool["name"] for tool in self._task.conversation.prefix.tools)
            names = ", ".join(name for name in offered if name in self._task.tools) or "none"
            raise MiniError(f"There is no tool {self.use.name[:100]!r}. The tools are: {names}.")
        action = await self._tool.declare(self._tool.parse(self.use.input), self._scope())
        if not isinstance(action, Action) or not isinstance(action.effects, Effects):
            raise MiniError(f"The tool {self.use.name} is broken: its `declare` gave no `Action` with `Effects`.")
        return action

    def _scope(self) -> Scope:
        task, project = self._task, self._task.project

        def show(text: str) -> None:
            self._emit(CallOutput(self.use.id, scrub(text)))

        return Scope(
            workspace=project.workspace,
            sandbox=project.sandbox,
            jobs=project.jobs,
            seen=task.conversation.seen,
            changes=self.changes,
            current_policy=lambda: task.policy,
            show=show,
            emit=task.emit,
            ask=task.ask,
            admit=lambda command, proposals: admit(task, command, proposals),
            load_skill=lambda name: load_skill(task, name),
            investigate=lambda question: project.investigate(task, question, show),
        )


def _forwarded(use: ToolUse, tools: Mapping[str, Tool[Any]]) -> ToolUse:
    """The call that this one stands for. It may leave out the server's name, if only one has such a tool."""
    if (tool := tools.get(use.name)) and tool.forwards:
        with suppress(ValidationError):  # its declaration then reports that
            given = tool.parse(use.input)
            fitting = [name for name in tools if name.endswith(f"__{given.name}")]
            return ToolUse(use.id, fitting[0] if len(fitting) == 1 else given.name, given.arguments)
    return use


def failure(error: Exception) -> Output:
    """What the model is told of a call that raised."""
    if not isinstance(error, MiniError | OSError):
        logging.getLogger(__name__).error("A tool failed", exc_info=error)
    text = str(error) if isinstance(error, MiniError) else f"{type(error).__name__}: {error}"
    return Output(shorten(text, OUTPUT_LIMIT), ok=False)
