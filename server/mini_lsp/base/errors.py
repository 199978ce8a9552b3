"""The one expected kind of failure."""


class MiniError(Exception):
    """A failure whose message tells its reader, the user or the model, what happened and what to do next."""

    code: str | None = None
    """Set where a client can offer a remedy; see docs/protocol.md."""
