"""The log, on stderr. It holds no prompt, no text of a file and no key."""

import logging
import os

VARIABLE = "MINI_LSP_LOG"
LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


def start_log(flag: str | None) -> None:
    """The flag wins over the variable."""
    name = flag or os.environ.get(VARIABLE, "").lower() or "warning"
    level = LEVELS.get(name, logging.WARNING)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=max(level, logging.WARNING))
    for handler in logging.getLogger().handlers:
        handler.addFilter(_quotes_no_request)
    # pygls quotes messages at every level, so the server logs its errors.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    logging.getLogger("mini_lsp").setLevel(level)
    if name not in LEVELS:
        logging.getLogger(__name__).warning("%s must be one of %s. Using warning.", VARIABLE, ", ".join(LEVELS))


def _quotes_no_request(record: logging.LogRecord) -> bool:
    """Below `warning` the SDK logs whole requests, and with ANTHROPIC_LOG it sets its own level."""
    return record.levelno >= logging.WARNING or not record.name.startswith(("anthropic", "httpx"))
