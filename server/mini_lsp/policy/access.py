"""The verdict on reading or changing one path."""

import os
from dataclasses import dataclass
from pathlib import Path

from mini_lsp.base.paths import inside, real
from mini_lsp.policy import rules
from mini_lsp.policy.effects import Verdict
from mini_lsp.policy.paths import is_protected, is_secret, own_folders, secret_targets
from mini_lsp.policy.rules import PathRule, Rules

ALLOW = Verdict("allow")
_NONE = Rules()


def denied_by(rule: str) -> Verdict:
    return Verdict("deny", f"The user's rule {rule} denies this. Do not look for another way to do it.")


@dataclass(frozen=True, eq=False)
class Access:
    """The rules in force. A change makes a new one, so it can key a cache."""

    root: Path
    allow: Rules = _NONE
    ask: Rules = _NONE
    deny: Rules = _NONE
    written: Rules = _NONE
    """Those of `allow` that stand in the settings, and were no answer to a question."""
    skills: tuple[Path, ...] = ()
    """Folders of active skills, which may be read."""
    guarded: tuple[Path, ...] = ()
    """What the settings make protected: folders of skills, and Python files that mini loads."""

    def read(self, path: Path) -> Verdict:
        target = real(path)
        if rule := self.restriction(self.deny, "read", path):
            return denied_by(rule.text)
        if self.is_secret(path) and not self.allows_secret(target):
            return Verdict("ask", "Let the model read a secret file?", self.show(target), self._offer("Read", target))
        if rule := self.restriction(self.ask, "read", path):
            return Verdict("ask", f"Read this? Your rule {rule.text} asks.", self.show(target))
        if any(inside(target, folder) for folder in (self.root, *self.skills)):
            return ALLOW
        if self.allow.for_tool("read") or self.allow.for_path("read", str(target)):
            return ALLOW
        # A yes covers the file's folder, unless that holds the whole home folder.
        covered = target if os.path.isdir(target) or inside(real(Path.home()), target.parent) else target.parent
        this, is_broad = (self._rule("Read", covered),), inside(real(Path.home()), covered)
        detail = str(target) if covered == target else f"{target}, and the rest of its folder"
        return Verdict("ask", "Read outside the project?", detail, () if is_broad else this, this)

    def write(self, path: Path, *, freely: bool) -> Verdict:
        """`freely` says that an ordinary file in ROOT needs no question."""
        target = real(path)
        if rule := self.restriction(self.deny, "edit", path) or self.restriction(self.deny, "read", path):
            return denied_by(rule.text)
        allowed = all(self.allow.for_path("edit", each) for each in (os.path.normpath(path), str(target)))
        if not inside(target, self.root) and inside(os.path.normpath(path), self.root) and not allowed:
            return Verdict("deny", f"{self.show(path)} leads through a link to {target}, outside the project.")
        where = "" if inside(target, self.root) else " outside the project"
        if is_protected(path, self.root) or any(inside(target, each) for each in self.guarded):
            question = f"Change a protected file{where}? It can run later, or change what mini may do."
            return Verdict("ask", question, self.show(target))
        if self.is_secret(path) and not self.allows_secret(target):
            return Verdict("ask", f"Change a secret file{where}? The model may see its text.", self.show(target))
        if rule := self.restriction(self.ask, "edit", path) or self.restriction(self.ask, "read", path):
            return Verdict("ask", f"Change this{where}? Your rule {rule.text} asks.", self.show(target))
        if allowed or (freely and not where):
            return ALLOW
        return Verdict("ask", f"Make this change{where}?", self.show(target), self._offer("Edit", target))

    def is_secret(self, path: Path) -> bool:
        return is_secret(path) or any(os.path.realpath(path) == each for each in secret_targets(str(self.root)))

    def restriction(self, among: Rules, tool: str, path: Path) -> PathRule | None:
        """A rule that restricts needs to match only one of the name and the target."""
        if not among.paths:
            return None
        return among.for_path(tool, os.path.normpath(path), os.path.realpath(path), folder=os.path.isdir(path))

    def show(self, path: Path) -> str:
        return os.path.relpath(path, self.root) if inside(path, self.root) else str(path)

    def allows_secret(self, target: Path) -> bool:
        return any(rule.names_secret(target) for rule in self.allow.paths)

    def history_basis(self) -> object:
        """Equal for two that judge the files in git history alike."""
        lists = (self.allow, self.ask, self.deny, self.written)
        return [each.about_reading() for each in lists], list(secret_targets(str(self.root)))

    def hides_more_than(self, earlier: Access) -> PathRule | None:
        """A rule by which it may: one that restricts reading and is new, or one that allowed it and is gone."""
        pairs = (
            (self.deny, earlier.deny.paths),
            (self.ask, earlier.ask.paths + earlier.deny.paths),
            (earlier.allow, self.allow.paths),
        )
        return next((rule for these, others in pairs for rule in these.about_reading() if rule not in others), None)

    def _offer(self, tool: str, target: Path) -> tuple[str, ...]:
        is_own = any(inside(target, folder) for folder in own_folders())
        return () if is_own else (self._rule(tool, target),)

    def _rule(self, tool: str, path: Path) -> str:
        return rules.for_path(tool, path, self.root, folder=os.path.isdir(path))
