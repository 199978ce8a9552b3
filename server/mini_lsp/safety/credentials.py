"""Keeps credentials out of children's environments, and mini's own out of every text."""

import os
import re
from collections.abc import Sequence

OWN = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_CUSTOM_HEADERS")
SHORTEST = 12
"""Local servers take placeholders such as `none` for a key, and replacing those would mangle ordinary text."""

_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|CONNECTION_?STRING|WEBHOOK|_PWD$|^(BW|OP)_SESSION"
    r"|(KEY|TOKEN)S?(_|\d|$)|(^|_)(O?AUTH|PASS|PAT|JWT|DSN|COOKIES?|CREDS|BEARER)(_|$)",
    re.IGNORECASE,
)
_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|://[\w-]{20,}@|PRIVATE KEY-----|^(sk-|gh[pousr]_|github_pat_|xox.-)\S{16}")
_registered: set[str] = set()


def register(key: str) -> None:
    """Count `key` among mini's own credentials."""
    _registered.add(key.strip())


def scrub(text: str) -> str:
    for key in _own_values():
        text = text.replace(key, "[mini's credential]")
    return text


def child_environment(keep: Sequence[str] = ()) -> dict[str, str]:
    """The server's environment, less what looks like a credential. `keep` cannot bring back mini's own."""
    own = _own_values()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in OWN
        and not any(key in value for key in own)
        and (name in keep or not _looks_like_credential(name, value))
    }


def _own_values() -> list[str]:
    values = {*_registered, *(os.environ.get(name, "").strip() for name in OWN)}
    return sorted((value for value in values if len(value) >= SHORTEST), key=len, reverse=True)


def _looks_like_credential(name: str, value: str) -> bool:
    # git refuses to start when one of the keys that GIT_CONFIG_COUNT promises is missing.
    return not name.startswith("GIT_CONFIG_KEY_") and bool(_NAME.search(name) or _VALUE.search(value))
