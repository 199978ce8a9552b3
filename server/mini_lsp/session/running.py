"""A task from the moment that it is admitted: what it was asked, its settings, and the handles to stop and await it."""

import asyncio
from dataclasses import dataclass, field, replace

from mini_lsp.agent.request import Request
from mini_lsp.agent.task import Task, new_id
from mini_lsp.base.events import Emit, End, Event
from mini_lsp.conversation.history import Kind
from mini_lsp.session.configuration import Configuration, Source
from mini_lsp.settings import Layers, Settings

DEFAULTS = Settings.model_construct()


@dataclass
class Running:
    kind: Kind
    requests: list[Request]
    """The first, and those that steered it. A summary has none."""
    report: Emit
    is_beside: bool = False
    """It has a conversation of its own, and no message steers it."""
    id: str = field(default_factory=new_id)
    inbox: list[Request] = field(default_factory=list)
    task: Task | None = None
    """Once it has its settings, tools and conversation."""
    working: "asyncio.Task[End]" = field(init=False)
    """Cancelling this stops the work; `ended` then still saves and reports."""
    ended: "asyncio.Task[End]" = field(init=False)
    _cancelled: bool = False
    _own_settings: list[Source] = field(default_factory=list)
    _layers: Layers | None = None

    @property
    def is_ending(self) -> bool:
        return self._cancelled or self.working.done()

    @property
    def is_configured(self) -> bool:
        return self._layers is not None

    @property
    def settings(self) -> Settings:
        return self._layers.settings if self._layers else DEFAULTS

    def configure(self, configuration: Configuration) -> None:
        """Reads the settings, once. What changes on disk afterwards reaches it only through `override`."""
        self._layers = configuration.layers(*self._own_settings)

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
