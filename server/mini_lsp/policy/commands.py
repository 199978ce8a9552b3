"""The verdict on a command line: every part of it must pass."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mini_lsp.base.paths import inside
from mini_lsp.policy.access import ALLOW, Access, denied_by
from mini_lsp.policy.effects import Verdict
from mini_lsp.policy.rules import COMMAND_TOOLS, CommandRule, Rules
from mini_lsp.policy.shell import readers
from mini_lsp.policy.shell.programs import analyse, narrow_pattern, spellings
from mini_lsp.policy.shell.syntax import Command, Script, Word
from mini_lsp.settings import Mode

READ_ONLY = Verdict("deny", "Plan mode only reads. Describe the change; the user can switch mode to have it made.")


def judge(line: str, access: Access, mode: Mode, *, sandboxed: bool, outside: bool, is_held: bool = False) -> Verdict:
    """`sandboxed` says that there is a sandbox, and `outside` that the command is to run without it.

    `is_held` says that all it writes is held back, to be judged afterwards.
    """
    if "\0" in line:
        return Verdict("deny", "A command cannot hold a NUL character.")
    script = analyse(line)
    confined, leaves = sandboxed and not outside, sandboxed and outside
    parts = _Parts(script, access, confined, leaves)
    is_harmless = is_held and not access.ask.for_tool("read") and not access.deny.for_tool("read")
    allowing = ("outside",) if leaves else COMMAND_TOOLS
    if confined:
        how = "in the sandbox"
    elif leaves:
        how = "outside the sandbox"
    else:
        how = "unconfined, with no sandbox"

    def ask(reason: str = "", always: tuple[str, ...] = ()) -> Verdict:
        return Verdict("ask", f"Run this command {how}? {reason}".strip(), line, always)

    if rule := parts.restriction(access.deny):
        return denied_by(rule)
    if mode == "plan" and not is_harmless and (leaves or not readers.script_only_reads(script)):
        return READ_ONLY
    redirects = list(parts.redirects(freely=mode != "ask"))
    if refusal := next((verdict for verdict in redirects if verdict.kind == "deny"), None):
        return refusal
    if rule := parts.restriction(access.ask, of_writes=not is_held):
        return ask(f"Your rule {rule} asks.")
    if rule := parts.doubt():
        return ask(f"mini cannot tell whether your rule {rule} applies.")
    if (confined and mode == "auto") or (is_harmless and mode != "ask"):
        return ALLOW
    if question := next((verdict for verdict in redirects if verdict.kind == "ask"), None):
        return ask(f"It redirects to or from {question.detail}.")
    if not confined and (secret := parts.secret()):
        return ask(f"It names the secret file {secret}.")
    if access.allow.for_tool(*allowing):
        return ALLOW
    if not script.understood:
        return ask("mini cannot tell all that it runs.")
    pending = [each for each in script.commands if not (parts.is_allowed(each, allowing) or parts.is_free(each))]
    if not pending and (confined or any(each.texts[:1] != ["cd"] for each in script.commands)):
        return ALLOW if script.commands or not script.writes else ask()
    patterns = list(dict.fromkeys(map(narrow_pattern, pending)))
    tool = "Outside" if leaves else "Bash"
    return ask(always=() if None in patterns else tuple(f"{tool}({pattern})" for pattern in patterns))


def is_allowed_by_rules(line: str, access: Access) -> bool:
    """Whether the user lets it write the project directly, as `Bash(rm *)` does."""
    has_rules = access.allow.commands or access.allow.for_tool(*COMMAND_TOOLS)
    return bool(has_rules) and judge(line, access, "edit", sandboxed=True, outside=False).kind == "allow"


@dataclass(frozen=True)
class _Parts:
    script: Script
    access: Access
    confined: bool
    leaves: bool

    def restriction(self, among: Rules, *, of_writes: bool = True) -> str | None:
        """A rule that matches a command, a file that a reading command names, or a redirect's target."""
        writes = self.script.writes if of_writes else []
        tools = (*self._tools, *(["edit"] if writes else []))
        named = (path for paths in self._named.values() for path in paths or ())
        written = (path for word in writes for path in self._paths(word))
        found = (
            among.for_tool(*tools),
            *(rule for rule in self._rules(among) if any(map(rule.matches, self._spellings))),
            *(self.access.restriction(among, "read", path) for path in named),
            *(self.access.restriction(among, "edit", path) for path in written),
        )
        return next((rule.text for rule in found if rule), None)

    def doubt(self) -> str | None:
        """A restricting rule that the command may turn out to match when it runs."""
        for rule in (*self._rules(self.access.deny), *self._rules(self.access.ask)):
            if not self.script.understood or any(map(rule.might_match, self._spellings)):
                return rule.text
        return None

    def redirects(self, *, freely: bool) -> Iterator[Verdict]:
        for words, writes in ((self.script.reads, False), (self.script.writes, True)):
            for word in words:
                if word.kind != "literal" or self._places is None or word.text.startswith("/dev/"):
                    yield Verdict("ask", detail=word.text)
                for path in self._paths(word):
                    yield self.access.write(path, freely=freely) if writes else self.access.read(path)

    def secret(self) -> str | None:
        """One that a reading command names, so that `Bash(cat *)` does not open it where nothing hides it."""
        paths = (path for paths in self._named.values() for path in paths or () if self.access.is_secret(path))
        return next((self.access.show(path) for path in paths if self.access.read(path).kind != "allow"), None)

    def is_allowed(self, command: Command, tools: tuple[str, ...]) -> bool:
        rules = (r for r in self.access.allow.commands if r.tool in tools and not (command.exact and "*" in r.pattern))
        return any(rule.matches((*command.assignments, *command.words)) for rule in rules)

    def is_free(self, command: Command) -> bool:
        """Whether it needs no rule: it only reads, and only what the model could read with no question."""
        access, paths = self.access, self._named.get(command)
        if self._places is None or paths is None or any(access.read(path).kind != "allow" for path in paths):
            return False
        if not all(inside(place, access.root) for place in self._places):
            return False
        if command.texts[0] == "cd":
            return True
        if self.script.writes or access.ask.for_tool("read") or access.deny.for_tool("read"):
            return False
        if not self.confined and not self._is_free_unconfined(command):
            return False
        return readers.git_stays_put(command, self._places, access.root)

    def _is_free_unconfined(self, command: Command) -> bool:
        """Git gets the settings that keep it from starting programs only if all the rest is as harmless."""
        if readers.is_filter(command):
            return not self.script.reads
        script = self.script
        lists_only = readers.script_only_reads(script) and all(map(readers.shows_no_content, script.commands))
        return lists_only and not self.leaves and not script.reads

    @property
    def _tools(self) -> tuple[str, ...]:
        return ("bash",) if self.confined else COMMAND_TOOLS

    def _rules(self, among: Rules) -> list[CommandRule]:
        return [rule for rule in among.commands if rule.tool in self._tools]

    def _paths(self, word: Word) -> list[Path]:
        return [place / os.path.expanduser(word.text) for place in self._places or [self.access.root]]

    @cached_property
    def _places(self) -> list[Path] | None:
        return readers.folders(self.script, self.access.root)

    @cached_property
    def _spellings(self) -> list[tuple[Word, ...]]:
        return [words for command in self.script.commands for words in spellings(command)]

    @cached_property
    def _named(self) -> dict[Command, list[Path] | None]:
        places = self._places or [self.access.root]
        return {each: readers.named_paths(each, places) for each in self.script.commands if readers.only_reads(each)}
