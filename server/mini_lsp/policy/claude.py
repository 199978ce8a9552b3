"""The deny and ask rules in Claude Code's settings. They can only restrict, so they need no trust."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.wildcards import escape
from mini_lsp.policy import rules, trust
from mini_lsp.text.decoding import decode

_FILES = ["settings.json", "settings.local.json"]
_OUR_TOOL = re.compile(r"(?i)\s*(bash|read|grep|glob|edit|write|multiedit|task|agent|skill|mcp__[^(]*|\*)\s*(\(|$)")
_BY_PARAMETER = re.compile(r"\w+\(\w{2,}:(?!\*\))\S*\)")
"""As in `Bash(run_in_background:true)`, which would pass for a command."""


@dataclass(frozen=True)
class RuleFile:
    path: Path
    permissions: dict[str, list[str]]
    """`deny` and `ask`, as mini writes them."""
    unknown: list[str]
    guess: str | None
    """Its encoding, if that is a guess."""

    @property
    def warning(self) -> str:
        return f"{self.path}: mini does not know these rules, and goes on without them: {', '.join(self.unknown)}"


def read(root: Path) -> Iterator[RuleFile]:
    user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()
    for folder, anchor in ((user, user), (root / ".claude", root)):
        for name, data in trust.present(folder, _FILES).items():
            yield _parse(folder / name, data, anchor, root)


@lru_cache(maxsize=8)
def _parse(path: Path, data: bytes, anchor: Path, root: Path) -> RuleFile:
    """`anchor` is where a path that starts with one slash starts."""
    permissions: dict[str, list[str]] = {}
    unknown = []
    decoded = decode(data, path)
    for kind, rule in _listed(path, decoded.text):
        if isinstance(rule, str) and _is_known(rule, root):
            permissions.setdefault(kind, []).append(rule if anchor == root else _anchored(rule, anchor))
        else:
            unknown.append(str(rule))
    return RuleFile(path, permissions, unknown, decoded.guess)


def _listed(path: Path, text: str) -> Iterator[tuple[str, object]]:
    def broken(cause: str) -> MiniError:
        return MiniError(f"Cannot apply the rules of {path}: {cause}. mini does not work without them; mend the file.")

    try:
        values = json.loads(text.rstrip() or "{}")
    except json.JSONDecodeError as error:
        raise broken(f"it is not valid JSON ({error})") from None
    if not isinstance(values, dict):
        raise broken("it must hold an object")
    if not isinstance(permissions := values.get("permissions") or {}, dict):
        raise broken("`permissions` must be an object")
    for kind in ("deny", "ask"):
        if not isinstance(listed := permissions.get(kind) or [], list):
            raise broken(f"`permissions.{kind}` must be a list")
        yield from ((kind, rule) for rule in listed)


def _is_known(rule: str, root: Path) -> bool:
    try:
        rules.parse([rule], root, wide=True)
    except MiniError:
        return False
    return bool(_OUR_TOOL.match(rule)) and not _BY_PARAMETER.fullmatch(rule)


def _anchored(rule: str, anchor: Path) -> str:
    tool, _, pattern = rule.partition("(")
    if tool.strip().lower() == "bash" or not pattern.startswith("/") or pattern.startswith("//"):
        return rule
    return f"{tool}(//{escape(anchor.as_posix().lstrip('/'))}{pattern}"
