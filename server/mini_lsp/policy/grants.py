"""The allow rules that the user's answers have added, for good or until the server ends."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Stamp, stamp
from mini_lsp.base.storage import Log, project_folder


class Grants:
    def __init__(self, root: Path) -> None:
        self._log = Log(project_folder(root) / "rules.jsonl", logging.getLogger(__name__).warning)
        self._until_exit: list[str] = []
        self._last_read: tuple[Stamp, list[str]] | None = None

    def all(self) -> tuple[str, ...]:
        return (*self.remembered(), *self._until_exit)

    def remembered(self) -> list[str]:
        """As they are on disk now, since another process may add or remove one."""
        try:
            now = stamp(self._log.path.stat())
        except OSError:
            return []
        if self._last_read is None or self._last_read[0] != now:
            latest = {record["rule"]: record["allow"] for record in self._log.read()}
            self._last_read = now, [rule for rule, allow in latest.items() if allow]
        return self._last_read[1]

    def allow_until_exit(self, rules: Sequence[str]) -> None:
        self._until_exit += rules

    def remember(self, rules: Sequence[str]) -> None:
        for rule in rules:
            self._log.append({"rule": rule, "allow": True})
            if rule not in self.remembered():  # the disk may be read-only
                self._until_exit.append(rule)

    def forget(self, rule: str) -> None:
        if rule not in self.remembered():
            raise MiniError(f"{rule} is not a remembered rule of this project. `mini-lsp rules` lists them.")
        self._log.append({"rule": rule, "allow": False})
        if rule in self.remembered():
            raise MiniError(f"Cannot write {self._log.path}, so {rule} is still remembered.")
