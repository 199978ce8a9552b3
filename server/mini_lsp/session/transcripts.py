"""Which transcript an event belongs in: the one on the screen, or that of a task beside it."""

from mini_lsp.base import events
from mini_lsp.session.transcript import Transcript, Update


class Transcripts:
    """Updates are of the one on the screen. Any task's questions and warnings stand there, or nobody would see them."""

    def __init__(self) -> None:
        self.shown = Transcript()
        self._beside: dict[str | None, Transcript] = {}

    def of(self, task: str | None) -> Transcript:
        return self._beside.get(task, self.shown)

    def follow(self, event: events.Event) -> list[Update]:
        if isinstance(event, events.StartedBeside):
            self._beside[event.task] = Transcript()
        elif isinstance(event, events.Reset):
            self._beside.clear()
        if event.task in self._beside:
            self._beside[event.task].follow(event)
            if not _needs_the_user(event):
                return []
        return self.shown.follow(event)

    def ask(self, number: int, question: events.Question) -> list[Update]:
        if question.task in self._beside:
            self._beside[question.task].ask(number, question)
        return self.shown.ask(number, question)


def _needs_the_user(event: events.Event) -> bool:
    return isinstance(event, events.Answered) or (isinstance(event, events.Notice) and event.level != "info")
