"""The verdicts on what a command changed on the overlay. Blocks.

Each path is judged by its own name. A command replaces a link and does not write through it, since the kernel has
followed every link already.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile
from pathlib import Path

from mini_lsp.base.paths import inside
from mini_lsp.policy import commands, rules
from mini_lsp.policy.access import ALLOW, denied_by
from mini_lsp.policy.effects import Verdict
from mini_lsp.policy.paths import is_git_store, is_protected_name, linked, secret_targets, secrets_among
from mini_lsp.policy.policy import Policy

_MARKERS = ("pyvenv.cfg", "HEAD")
"""They make their folder a virtual environment, or a git store."""
DROPPED = Verdict("deny", "Plan mode drops what a command writes.")
PROTECTED = Verdict("ask", "Change a protected file? It can run later, or change what mini may do.")


@dataclass(frozen=True)
class Write:
    path: str
    is_folder: bool = False
    deletes: bool = False
    """A file of the user's is gone, and has not moved."""
    is_lost: bool = False
    """The journal has no copy of what was there."""
    is_in_packages: bool = False
    was_link: bool = False
    link: str | None = None
    """What it is now a link to."""


class WriteJudge:
    def __init__(self, policy: Policy, command: str) -> None:
        self._policy = policy
        self._access = policy.access
        self._may_delete = policy.settings.mode == "auto" or commands.is_allowed_by_rules(command, policy.access)
        self._root = str(policy.access.root)
        links = policy.survey.tree(policy.access.root).protected_links
        self._targets = self._within_root([*map(os.path.realpath, links), *map(str, policy.access.guarded)])
        """What protected names lead to."""
        self._is_protected_folder = cache(self._examine)

    def verdicts(self, writes: list[Write]) -> list[Verdict]:
        if self._policy.settings.mode == "plan":
            return [DROPPED] * len(writes)
        markers = (os.path.split(each.path) for each in writes if not each.is_folder)
        self._targets |= self._within_root(folder for folder, name in markers if name in _MARKERS)
        secrets = {*secrets_among(each.path for each in writes), *secret_targets(self._root)}
        return [self._verdict(each, each.path in secrets and not each.is_folder) for each in writes]

    def _verdict(self, write: Write, is_secret: bool) -> Verdict:
        access, path = self._access, write.path
        tools = ("edit", "read", "delete") if write.deletes else ("edit", "read")
        if rule := self._rule(access.deny, tools, write):
            return denied_by(rule)
        if write.is_in_packages or self._is_protected(write):
            return PROTECTED
        if is_secret and not access.allows_secret(Path(path)):
            return Verdict("ask", "Change a secret file?")
        if rule := self._rule(access.ask, tools, write):
            return Verdict("ask", f"Change this? Your rule {rule} asks.")
        if write.link and self._may_lead_out(path, write.link):
            return Verdict("ask", "Make a link that leads out of the project?")
        if write.is_lost:
            return Verdict("ask", "Replace or delete a large or unreadable file? Revert will have no copy of it.")
        if write.deletes and not self._may_delete and not self._allows("delete", path):
            return Verdict("ask", "Delete this?", always=(rules.for_path("Delete", Path(path), access.root),))
        if self._policy.settings.mode == "ask" and not self._allows("edit", path):
            return Verdict("ask", "Make this change?", always=(rules.for_path("Edit", Path(path), access.root),))
        return ALLOW

    def _allows(self, tool: str, path: str) -> bool:
        return bool(self._access.allow.for_tool(tool) or self._access.allow.for_path(tool, path))

    def _rule(self, among: rules.Rules, tools: tuple[str, ...], write: Write) -> str | None:
        is_folder = write.is_folder or write.link is not None
        for tool in tools:
            if rule := (tool != "read" and among.for_tool(tool)) or among.for_path(tool, write.path, folder=is_folder):
                return rule.text
        return None

    def _is_protected(self, write: Write) -> bool:
        path = write.path
        if path == self._root:
            return True
        if self._is_protected_folder(os.path.dirname(path)):
            return True
        if is_protected_name(os.path.basename(path)) or path in self._targets:
            return True
        # A link may be one step on the way from a protected name to its target.
        places = [path, os.path.realpath(path)] if write.was_link else [path] if write.link else []
        return any(inside(target, place) for target in self._targets for place in places)

    def _examine(self, folder: str) -> bool:
        """It also learns where the folder's own links lead, before anything below it is judged."""
        if folder != self._root and self._is_protected_folder(os.path.dirname(folder)):
            return True
        self._targets |= self._within_root(linked(folder))
        if folder == self._root:
            return False
        listing = self._policy.folders.list(folder)
        is_marked = "pyvenv.cfg" in listing.files or is_git_store(listing)
        return is_marked or is_protected_name(os.path.basename(folder)) or folder in self._targets

    def _within_root(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if inside(path, self._root) and path != self._root}

    def _may_lead_out(self, path: str, link: str) -> bool:
        """A `..` after a name goes up from wherever that name leads, and that may be a new link too."""
        turns_back = ".." in dropwhile(lambda part: part in ("..", ".", ""), link.split("/"))
        return turns_back or not inside(os.path.realpath(os.path.join(os.path.dirname(path), link)), self._root)
