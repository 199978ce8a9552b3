"""The user's git settings, and the files that they name. Blocks."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from mini_lsp.base.git import Repository
from mini_lsp.execution.exposed import Exposed
from mini_lsp.execution.redaction import is_credential
from mini_lsp.policy.paths import is_secret

Setting = tuple[str, str | None]

_INCLUDE = re.compile(r"include\.path|includeif\..*\.path")
_NAMES_FILE = re.compile(r"core\.(excludes|attributes)file|commit\.template|mailmap\.file|diff\.orderfile")
_FOR_GIT = re.compile(r"git|ignore|exclude|attributes")
_DEEPEST = 10


def expose(exposed: Exposed, program: str, repository: Repository | None) -> None:
    folder = f"{os.environ.get('XDG_CONFIG_HOME') or f'{exposed.home}/.config'}/git"
    for name in ("ignore", "attributes"):
        exposed.show(f"{folder}/{name}")
    named = (os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), os.environ.get("GIT_CONFIG_GLOBAL", ""))
    for path in (*named, f"{folder}/config", f"{exposed.home}/.gitconfig"):
        _show_config(exposed, program, path, 0)
    if repository:
        # It may have come in an archive, so it cannot name just any file of the user's.
        path = f"{repository.common}/config"
        settings = _parse(program, exposed.content(path))
        _follow(exposed, program, path, [each for each in settings if _FOR_GIT.search(Path(each[1] or "").name)], 0)


def _show_config(exposed: Exposed, program: str, path: str, depth: int) -> None:
    def redact(data: bytes) -> bytes:
        return os.fsencode("".join(_written(each) for each in _parse(program, data) if _is_harmless(each)))

    if depth < _DEEPEST and os.path.realpath(path) not in exposed.copies:
        _follow(exposed, program, path, _parse(program, exposed.show_redacted(path, redact)), depth)
    else:
        exposed.reach(path)


def _follow(exposed: Exposed, program: str, config: str, settings: Iterable[Setting], depth: int) -> None:
    for key, value in settings:
        path = os.path.expanduser(value or "")
        if _INCLUDE.fullmatch(key):
            _show_config(exposed, program, os.path.join(os.path.dirname(config), path), depth + 1)
        elif _NAMES_FILE.fullmatch(key) and exposed.exists(path) and os.path.isfile(path) and not is_secret(Path(path)):
            exposed.show(path)


def _parse(program: str, data: bytes) -> list[Setting]:
    if not data:
        return []
    command = [program, "config", "--file", "-", "--no-includes", "--null", "--list"]
    env = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}
    try:
        listed = subprocess.run(command, input=data, capture_output=True, cwd="/", env=env, timeout=10).stdout
    except OSError, subprocess.TimeoutExpired:
        return []
    entries = (entry.partition("\n") for entry in os.fsdecode(listed).split("\0"))
    return [(key, value if has_value else None) for key, has_value, value in entries if "." in key]


def _is_harmless(setting: Setting) -> bool:
    """Signing goes too: without the key, a test could not commit in a repository of its own."""
    key, value = setting
    section, *_, name = key.split(".")
    return name != "gpgsign" and not is_credential(f"{section}.{name}", f"{key} {value}")


def _written(setting: Setting) -> str:
    key, value = setting
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{header}]\n{name}\n" if value is None else f"[{header}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
