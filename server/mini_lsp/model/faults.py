"""What an error from the API means for mini."""

from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import shorten

RETRYABLE_TYPES = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error", None)


class Retryable(MiniError):
    """The same request may well succeed later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Overflow(MiniError):
    """The prompt does not fit the model's window."""


class BadThinking(MiniError):
    """The API does not accept a thinking block in the history."""


class BadImage(MiniError):
    """The API does not accept an image in the history."""


class Rejected(MiniError):
    """The request is invalid for some other reason."""


class NoCredentials(MiniError):
    code = "credentials"


def classify(error: Any, model: str) -> MiniError:
    """`error` is the SDK's APIStatusError. An error inside a stream has status 200."""
    status, message = error.status_code, " ".join(shorten(scrub(error.api_message or error.message), 600).split())
    lower = message.lower()
    if status == 413 or error.type == "exceed_context_size_error" or "prompt is too long" in lower:
        return Overflow(message)
    if status in (408, 409, 429) or status >= 500 or (status == 200 and error.type in RETRYABLE_TYPES):
        wait = error.response.headers.get("retry-after", "")
        seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return Retryable(message if status == 200 else f"{message} (HTTP {status})", seconds)
    if status == 401:
        return NoCredentials(f"The API refused the key ({message}). Check ANTHROPIC_API_KEY or `api_key_command`.")
    if status == 404:
        return MiniError(f"The API does not know the model {model} ({message}). Check `model` and `base_url`.")
    if "bound to a different conversation" in lower or (
        "thinking" in lower and ("signature" in lower or "block" in lower)
    ):
        return BadThinking(message)
    return (BadImage if "image" in lower else Rejected)(f"The API refused the request: {message}")
