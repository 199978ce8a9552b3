"""What an error from the API means for mini."""

import re
import time
from contextlib import suppress
from typing import Any
lazy from email.utils import parsedate_to_datetime

from mini_lsp.base.errors import MiniError
from mini_lsp.policy.credentials import scrub
from mini_lsp.text.display import one_line, shorten

RETRYABLE_TYPES = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error", None)
TOO_LARGE_CODES = ("request_body_too_large_after_decoding", "document_text_limit_exceeded")
TOO_MUCH_WORDS = re.compile(
    r"(prompt|input) is too long|maximum context length|context_length_exceeded|token count .*exceeds"
    r"|exceeds? (the )?(model's )?(available )?context"
)
"""An overflow has no code of its own, and other servers word it in their own ways."""
IMAGE_CODES = ("image_dimensions_too_large", "media_processing_failed")


class Retryable(MiniError):
    """The same request may well succeed later."""

    def __init__(self, message: str, retry_after: float | None = None, *, is_busy: bool = False) -> None:
        super().__init__(message)
        self.is_busy = is_busy
        """It is overloaded or limits the rate, which lasts longer than other faults."""
        self.retry_after = retry_after


class Overflow(MiniError):
    """The prompt does not fit the model's window."""


class TooLarge(Overflow):
    """It has too many bytes, which images and documents are the likely cause of."""


class BadThinking(MiniError):
    """The API does not accept a thinking block in the history."""


class BadImage(MiniError):
    """The API does not accept an image or a document in the history."""


class Rejected(MiniError):
    """The request is invalid for some other reason."""


class NoCredentials(MiniError):
    code = "credentials"


class BadKey(NoCredentials):
    """The API refuses the key."""


def classify(error: Any, model: str) -> MiniError:
    """`error` is the SDK's APIStatusError. An error inside a stream has status 200."""
    status, message = error.status_code, " ".join(shorten(scrub(error.api_message or error.message), 600).split())
    lower, code = message.lower(), error.error_code or ""
    if error.request_id:
        message += f" [{one_line(error.request_id, 100)}]"
    if code.endswith("spend_limit_reached"):
        return MiniError(f"The account has reached its spend limit: {message}")
    if status == 413 or code in TOO_LARGE_CODES:
        return TooLarge(message)
    is_too_much = error.type == "exceed_context_size_error" or code == "request_json_values_limit_exceeded"
    if is_too_much or TOO_MUCH_WORDS.search(lower):
        return Overflow(message)
    if _may_pass(error):
        seconds = _retry_after(error.response.headers)
        is_busy = status in (429, 529) or error.type in ("overloaded_error", "rate_limit_error")
        return Retryable(message if status == 200 else f"{message} (HTTP {status})", seconds, is_busy=is_busy)
    if status == 401:
        return BadKey(f"The API refused the key ({message}). Check ANTHROPIC_API_KEY or `api_key_command`.")
    if status == 404:
        return MiniError(f"The API does not know the model {model} ({message}). Check `model` and `base_url`.")
    if "bound to a different conversation" in lower or (
        "thinking" in lower and ("signature" in lower or "block" in lower)
    ):
        return BadThinking(message)
    is_image = code in IMAGE_CODES or (status != 403 and re.search(r"(?<![a-z])(image|pdf|document)s?(?![a-z])", lower))
    return (BadImage if is_image else Rejected)(f"The API refused the request: {message}")


def _may_pass(error: Any) -> bool:
    status = error.status_code
    if status == 200:  # its headers came before the error did
        return error.type in RETRYABLE_TYPES
    advice = error.response.headers.get("x-should-retry")
    return advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500))


def _retry_after(headers: Any) -> float | None:
    """Seconds."""
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if (wait := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(wait) * unit
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(wait).timestamp() - time.time())
    return None
