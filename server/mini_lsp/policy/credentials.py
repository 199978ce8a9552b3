"""Keeps credentials out of children's environments, and mini's own out of every text."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import lru_cache

OWN = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_CUSTOM_HEADERS")
PLACEHOLDER = "[mini's credential]"
SHORTEST = 12
"""Local servers take placeholders such as `none` for a key, and replacing those would mangle ordinary text."""

_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|CONNECTION_?STRING|WEBHOOK|_PWD$|^(BW|OP)_SESSION"
    r"|(KEY|TOKEN)S?(_|\d|$)|(^|_)(O?AUTH|PASS|PAT|JWT|DSN|COOKIES?|CREDS|BEARER)(_|$)",
    re.IGNORECASE,
)
_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|://[\w-]{20,}@|PRIVATE KEY-----|^(sk-|gh[pousr]_|github_pat_|xox.-)\S{16}")
_SEAL = b"\0mini-lsp credential "
_registered: set[str] = set()


def register(key: str) -> None:
    """Count `key` among mini's own credentials."""
    _registered.add(key.strip())


def scrub(text: str) -> str:
    for key in _own_values():
        text = text.replace(key, PLACEHOLDER)
    return text


def hides_key(old: str, new: str) -> bool:
    """Whether `new` has the placeholder that the model was shown, where `old` has the key itself."""
    return new.count(PLACEHOLDER) > old.count(PLACEHOLDER) and scrub(old) != old


def seal(data: bytes) -> bytes:
    """For a copy of a user's file on disk: a hash stands for each key, so that `unseal` can put it back."""
    for key in map(os.fsencode, _own_values()):
        data = data.replace(key, _sealed(key))
    return data


def unseal(data: bytes) -> bytes:
    """Raises LookupError if mini no longer has the key."""
    if _SEAL in data:
        for key in map(os.fsencode, _own_values()):
            data = data.replace(_sealed(key), key)
        if re.search(_SEAL + rb"[0-9a-f]{32}\0", data):
            raise LookupError
    return data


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


def _sealed(key: bytes) -> bytes:
    return _SEAL + hashlib.sha256(key).hexdigest()[:32].encode() + b"\0"


def _own_values() -> list[str]:
    values = {*_registered, *(os.environ.get(name, "").strip() for name in OWN)}
    return sorted((value for value in values if len(value) >= SHORTEST), key=len, reverse=True)


@lru_cache(maxsize=1024)
def _looks_like_credential(name: str, value: str) -> bool:
    # git refuses to start when one of the keys that GIT_CONFIG_COUNT promises is missing.
    return not name.startswith("GIT_CONFIG_KEY_") and bool(_NAME.search(name) or _VALUE.search(value))
