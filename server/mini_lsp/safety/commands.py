"""The verdict on a command line: every part of it must pass."""

import os
from collections.abc import Iterator
from pathlib import Path

from mini_lsp.safety import readers
from mini_lsp.safety.access import ALLOW, Access, denied_by
from mini_lsp.safety.effects import Verdict
from mini_lsp.safety.paths import inside, is_secret
from mini_lsp.safety.programs import analyse, narrow_pattern, spellings
from mini_lsp.safety.rules import COMMAND_TOOLS, Rules
from mini_lsp.safety.shell import Command, Script
from mini_lsp.settings import Mode

READ_ONLY = Verdict("deny", "Plan mode only reads. Describe the change; the user can switch mode to have it made.")


def judge(line: str, access: Access, mode: Mode, *, sandboxed: bool, outside: bool) -> Verdict:
    """`sandboxed` says that there is a sandbox, and `outside` that the command is to run without it."""
    if "\0" in line:
        return Verdict("deny", "A command cannot hold a NUL character.")
    script = analyse(line)
    confined, leaves = sandboxed and not outside, sandboxed and outside
    tools = ("bash",) if confined else COMMAND_TOOLS
    places = readers.folders(script, access.root)
    files = list(_redirects(script, places, access, mode))
    if rule := _restriction(access.deny, tools, script):
        return denied_by(rule)
    if mode == "plan" and (leaves or not readers.script_only_reads(script)):
        return READ_ONLY
    named = {c: readers.named_paths(c, places or [access.root]) for c in script.commands if readers.only_reads(c)}
    reads = {command: [(path, access.read(path)) for path in paths or ()] for command, paths in named.items()}
    if refusal := next(
        (v for v in (*files, *(v for each in reads.values() for _, v in each)) if v.kind == "deny"), None
    ):
        return refusal

    def ask(reason: str = "", always: tuple[str, ...] = ()) -> Verdict:
        how = "in the sandbox" if confined else "outside the sandbox" if leaves else "unconfined, with no sandbox"
        return Verdict("ask", f"Run this command {how}? {reason}".strip(), line, always)

    if rule := _restriction(access.ask, tools, script):
        return ask(f"Your rule {rule} asks.")
    if rule := _doubt(access, tools, script):
        return ask(f"mini cannot tell whether your rule {rule} applies.")
    if confined and mode == "auto":
        watched = [v for v in files if "Your rule" in v.text]
        return ask(f"It redirects to {watched[0].detail}.") if watched else ALLOW
    if not script.understood:
        return ask("mini cannot tell all that it runs.")
    if question := next((verdict for verdict in files if verdict.kind == "ask"), None):
        return ask(f"It redirects to or from {question.detail}.")
    if not confined and (
        secret := next((p for each in reads.values() for p, v in each if v.kind == "ask" and is_secret(p)), None)
    ):
        return ask(f"It names the secret file {access.show(secret)}.")

    def is_free(command: Command) -> bool:
        if (
            places is None
            or named.get(command) is None
            or any(verdict.kind != "allow" for _, verdict in reads[command])
        ):
            return False
        if command.texts[0] == "cd":
            return len(script.commands) > 1 or confined
        if not confined or script.writes or access.ask.for_tool("read") or access.deny.for_tool("read"):
            return False
        return all(inside(p, access.root) for p in places) and readers.git_stays_put(command, places, access.root)

    allowing = ("outside",) if leaves else COMMAND_TOOLS
    pending = [
        command for command in script.commands if not (_is_allowed(access.allow, allowing, command) or is_free(command))
    ]
    if not pending and (script.commands or confined) and not (script.writes and not script.commands):
        return ALLOW
    patterns = list(dict.fromkeys(map(narrow_pattern, pending)))
    tool = "Outside" if leaves else "Bash"
    return ask(always=() if None in patterns else tuple(f"{tool}({pattern})" for pattern in patterns))


def _redirects(script: Script, places: list[Path] | None, access: Access, mode: Mode) -> Iterator[Verdict]:
    for words, writes in ((script.reads, False), (script.writes, True)):
        for word in words:
            if word.text in ("/dev/stdout", "/dev/stderr") and writes:
                continue
            if word.kind != "literal" or places is None or word.text.startswith("/dev/"):
                yield Verdict("ask", detail=word.text)
            for place in places or [access.root]:
                path = place / os.path.expanduser(word.text)
                yield access.write(path, freely=mode != "ask") if writes else access.read(path)
    if script.writes and (rule := access.deny.for_tool("edit")):
        yield denied_by(rule.text)


def _restriction(among: Rules, tools: tuple[str, ...], script: Script) -> str | None:
    if whole := among.for_tool(*tools):
        return whole.text
    for rule in (rule for rule in among.commands if rule.tool in tools):
        if any(rule.matches(words) for command in script.commands for words in spellings(command)):
            return rule.text
    return None


def _doubt(access: Access, tools: tuple[str, ...], script: Script) -> str | None:
    """A restricting rule that the command may match once it runs."""
    for rule in (rule for rule in (*access.deny.commands, *access.ask.commands) if rule.tool in tools):
        if not script.understood or any(rule.might_match(w) for command in script.commands for w in spellings(command)):
            return rule.text
    return None


def _is_allowed(allow: Rules, tools: tuple[str, ...], command: Command) -> bool:
    rules = (rule for rule in allow.commands if rule.tool in tools and not (command.exact and "*" in rule.pattern))
    return bool(allow.for_tool(*tools)) or any(rule.matches((*command.assignments, *command.words)) for rule in rules)
