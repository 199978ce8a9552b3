"""A task from the moment that it is admitted: what it was asked, its settings, and the handles to stop and await it."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import get_args

from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Task, new_id
from mini_lsp.base.events import Emit, End, Event
from mini_lsp.base.messages import Json
from mini_lsp.conversation.history import Kind
from mini_lsp.session.configuration import Configuration, Source
from mini_lsp.session.modes import ConversationMode
from mini_lsp.settings import Layers, Mode, Settings

DEFAULTS = Settings.model_construct()
NARROWEST_FIRST = get_args(Mode)


@dataclass
class Running:
    kind: Kind
    requests: list[Request]
    """The first, and those that steered it. A summary has none."""
    report: Emit
    mode: ConversationMode
    """Its conversation's, when it was admitted, or the one that it leaves `plan` for."""
    leaves_plan: bool = False
    """The conversation does so once the task has begun, so one that is refused changes nothing."""
    is_beside: bool = False
    """It has a conversation of its own, and no message steers it."""
    later_mode: Mode | None = None
    """The last that `mini.set` has chosen since."""
    id: str = field(default_factory=new_id)
    inbox: list[Request] = field(default_factory=list)
    task: Task | None = None
    """Once it has its settings, tools and conversation."""
    working: asyncio.Task[End] = field(init=False)
    """Cancelling this stops the work; `ended` then still saves and reports."""
    ended: asyncio.Task[End] = field(init=False)
    _cancelled: bool = False
    _own_settings: list[Source] = field(default_factory=list)
    _layers: Layers | None = None

    @property
    def is_ending(self) -> bool:
        return self._cancelled or self.working.done()

    @property
    def settings(self) -> Settings:
        settings = self._layers.settings if self._layers else DEFAULTS
        if self.later_mode and NARROWEST_FIRST.index(self.later_mode) < NARROWEST_FIRST.index(settings.mode):
            return settings.model_copy(update={"mode": self.later_mode})
        return settings

    def shown_settings(self, configuration: Configuration) -> Settings:
        """Those that it has, or is about to get."""
        return self.settings if self._layers else configuration.shown(self.mode, *self._own_settings)

    def configure(self, configuration: Configuration) -> None:
        """Reads the settings, once. What changes on disk afterwards reaches it only through `override`."""
        self._layers = configuration.layers_with(self.mode, *self._own_settings)

    def choose(self, values: Json) -> None:
        """What `mini.set` chose. A task beside is not the one that the user is looking at, so its mode only narrows."""
        self.later_mode = values.get("mode", self.later_mode)
        if self.is_beside:
            values = {key: value for key, value in values.items() if key != "mode"}
        self.override(("mini.set", values))

    def override(self, source: Source) -> None:
        """For this task alone, from its next step."""
        self._own_settings.append(source)
        if self._layers:
            self._layers = self._layers.add(*source)
        if self.task:
            self.task.settings = self.settings

    def emit(self, event: Event) -> None:
        self.report(replace(event, task=self.id))

    def cancel(self) -> None:
        if not self.is_ending:  # a second time would interrupt its tidying up
            self._cancelled = True
            self.working.cancel()
