"""Whether the user has seen and accepted what a project's own files ask for."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from mini_lsp import settings
from mini_lsp.base import storage
from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import encode
from mini_lsp.policy.paths import is_secret
from mini_lsp.text.decoding import decode
from mini_lsp.text.lines import to_lf

MCP_FILE = ".mcp.json"
LARGEST = 1_000_000
_unsaved: dict[Path, str] = {}
"""Decisions that the disk would not take. They hold until the server ends."""


@dataclass(frozen=True)
class ProjectFiles:
    files: dict[str, bytes]
    """mini.toml, .mcp.json and the Python files that mini.toml names."""

    @property
    def digest(self) -> str:
        return _digest(self.files)

    @property
    def needs_trust(self) -> bool:
        values = settings.parse(self.files.get(settings.PROJECT_FILE, b""), Path(settings.PROJECT_FILE))
        return MCP_FILE in self.files or any(key not in settings.UNTRUSTED_KEYS for key, _ in _leaves(values))

    @property
    def shown(self) -> str:
        texts = {name: to_lf(decode(data, name).text).rstrip() for name, data in self.files.items()}
        return "\n\n".join(f"{name}:\n{text}" for name, text in texts.items())


def read(root: Path) -> ProjectFiles:
    files = present(root, [settings.PROJECT_FILE, MCP_FILE])
    if settings.PROJECT_FILE not in files:
        return ProjectFiles(files)
    values = settings.parse(files[settings.PROJECT_FILE], root / settings.PROJECT_FILE)
    listed = [item for _, value in _leaves(values) if isinstance(value, list) for item in value]
    return ProjectFiles(files | present(root, python_files(listed)))


def python_files(names: list[str]) -> list[str]:
    """The files among names such as `tools.py:deploy`."""
    return [place for name in names if (place := str(name).rpartition(":")[0]).endswith(".py")]


def is_trusted(root: Path, files: ProjectFiles) -> bool:
    return _recall(root, "trust") == files.digest


def trust(root: Path, files: ProjectFiles) -> None:
    _remember(root, "trust", files.digest)


def instructions_changed(root: Path, files: Mapping[Path, str]) -> bool:
    """True the first time, and whenever they differ from last time."""
    return _changed(root, "instructions", files)


def unknown_rules_changed(root: Path, warnings: Mapping[Path, str]) -> bool:
    return _changed(root, "unknown-rules", warnings)


def present(root: Path, names: list[str]) -> dict[str, bytes]:
    files = {}
    for name in names:
        path = root / os.path.expanduser(name)
        if not os.path.isfile(path):
            continue
        if is_secret(path):
            raise MiniError(f"{path} leads to a secret file, so mini will not load it as configuration.")
        if path.stat().st_size > LARGEST:
            raise MiniError(f"{path} is over {LARGEST:,} bytes, which is too large for configuration.")
        try:
            files[name] = path.read_bytes()
        except OSError as error:
            raise MiniError(f"Cannot read {path}: {error.strerror}.") from None
    return files


def _changed(root: Path, name: str, texts: Mapping[Path, str]) -> bool:
    digest = _digest({str(path): text.encode(errors="replace") for path, text in texts.items()})
    changed = _recall(root, name) != digest
    if changed:
        _remember(root, name, digest)
    return changed


def _leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and (value or "." not in key):
        for name, inner in value.items():
            yield from _leaves(inner, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _digest(files: Mapping[str, bytes]) -> str:
    return storage.digest(encode({name: storage.digest(files[name]) for name in sorted(files)}))


def _log(root: Path, name: str) -> storage.Log:
    return storage.Log(storage.project_folder(root) / f"{name}.jsonl", logging.getLogger(__name__).warning)


def _recall(root: Path, name: str) -> str | None:
    log = _log(root, name)
    return _unsaved.get(log.path) or next((record["digest"] for record in reversed(log.read())), None)


def _remember(root: Path, name: str, digest: str) -> None:
    log = _log(root, name)
    _unsaved.pop(log.path, None)
    log.append({"digest": digest})
    if _recall(root, name) != digest:
        _unsaved[log.path] = digest
