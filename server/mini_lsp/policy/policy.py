"""The one place that answers: may this call run, and how is its command confined?"""

import asyncio
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.errors import MiniError
from mini_lsp.base.folders import Folders
from mini_lsp.base.paths import inside, real
from mini_lsp.base.storage import Log, project_folder
from mini_lsp.execution.sandbox import Launch, Sandbox
from mini_lsp.policy import commands, rules
from mini_lsp.policy.access import ALLOW, Access, denied_by
from mini_lsp.policy.effects import Effects, Verdict
from mini_lsp.policy.history.closed import Closed
from mini_lsp.policy.shell import git_commands, readers, syntax
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.survey import Survey
from mini_lsp.policy.trust import python_files
from mini_lsp.settings import Mode, Settings

__all__ = ["Launch", "Policy"]

LARGEST_FOLDER = 500
"""Changing a folder with more files asks, in place of a look at each."""


class Policy:
    def __init__(self, root: Path, folders: Folders) -> None:
        self._root = root
        self._folders = folders
        self._log = Log(project_folder(root) / "rules.jsonl", logging.getLogger(__name__).warning)
        self._sandbox = Sandbox(root, folders)
        self._settings = Settings.model_construct()
        self._stored: list[str] = []
        self._session: list[str] = []
        self._access = Access(root)
        self._survey = Survey(folders, self._access)
        self._ready = False

    def configure(self, settings: Settings) -> None:
        stored = self.remembered()
        if (settings, stored) != (self._settings, self._stored):
            self._compile(settings, stored)

    async def ready(self) -> None:
        """Do the slow things that judging a command needs, once."""
        if not self._ready:
            await asyncio.to_thread(lambda: (syntax.grammar(), self._sandbox.problem))
            self._ready = True

    async def closed_to(self, effects: Effects) -> list[Closed]:
        """The git stores that the call plainly needs, and may not read yet."""
        access, stores = self._access, self._sandbox.stores
        paths = [path for path in (*effects.reads, *effects.writes) if "\0" not in str(path)]
        named = set(filter(None, (git.holding(real(path)) for path in paths)))
        if effects.command is not None and "git" in effects.command and "\0" not in effects.command:
            confined = not (effects.outside or self.sandbox_problem)
            needed = git_commands.needed(analyse(effects.command), self._root, confined=confined)
            named |= {each for each in needed if not confined or self._is_in_view(each)}
        closed: dict[Path, Closed] = {}
        for repository in sorted(named, key=lambda each: each.top):
            hidden, submodules = await asyncio.to_thread(self._around, repository)
            for each in (repository, *submodules):
                found = await asyncio.wrap_future(stores.check(each, access, hidden))
                # Much of git works without a submodule, so a deny rule there only keeps that one hidden.
                if found and (each is repository or not found.denied):
                    closed[found.store] = found
        return list(closed.values())

    def judge(self, tool: str, effects: Effects, mode: Mode, closed: Sequence[Closed] = ()) -> Verdict:
        """Deny if any part of the call is denied; else ask about every part that needs it."""
        if any("\0" in str(path) for path in (*effects.reads, *effects.writes)):
            return Verdict("deny", "A path cannot hold a NUL character.")
        verdicts = list(self._verdicts(tool, effects, mode))
        verdicts += [each.verdict(effects.command or self._access.show(each.store)) for each in closed]
        if refusal := next((verdict for verdict in verdicts if verdict.kind == "deny"), None):
            return refusal
        if not (questions := [verdict for verdict in verdicts if verdict.kind == "ask"]):
            return ALLOW
        can_remember = all(question.always for question in questions)
        return Verdict(
            "ask",
            " ".join(dict.fromkeys(question.text for question in questions)),
            "\n".join(dict.fromkeys(question.detail for question in questions if question.detail)),
            tuple(dict.fromkeys(rule for question in questions for rule in question.always if can_remember)),
            tuple(rule for question in questions for rule in question.session),
        )

    def may_read(self, path: Path) -> bool:
        """Whether it can be read with no question."""
        access = self._access
        if access.deny.for_tool("read") or access.read(path).kind != "allow":
            return False
        repository = git.holding(real(path))
        return repository is None or self._sandbox.stores.is_open(repository.common, access)

    def denies_read(self, path: Path) -> bool:
        return bool(self._access.restriction(self._access.deny, "read", path))

    def hides(self, tool: str) -> bool:
        return bool(self._access.deny.for_tool(tool))

    def trust_folder(self, folder: Path) -> None:
        """Let an active skill's files be read. A link cannot turn that into a way to read the home folder."""
        folder = real(folder)
        if folder not in self._access.skills and not real(Path.home()).is_relative_to(folder):
            self._access = replace(self._access, skills=(*self._access.skills, folder))

    def grant(self, rules: Sequence[str], *, always: bool) -> None:
        for rule in rules:
            if always:
                self._log.append({"rule": rule, "allow": True})
            if not always or rule not in self.remembered():  # the disk may be read-only
                self._session.append(rule)
        if rules:
            self._compile(self._settings, self.remembered())

    def remembered(self) -> list[str]:
        latest = {record["rule"]: record["allow"] for record in self._log.read()}
        return [rule for rule, allow in latest.items() if allow]

    def forget(self, rule: str) -> None:
        if rule not in self.remembered():
            raise MiniError(f"{rule} is not a remembered rule of this project. `mini-lsp rules` lists them.")
        self._log.append({"rule": rule, "allow": False})
        if rule in self.remembered():
            raise MiniError(f"Cannot write {self._log.path}, so {rule} is still remembered.")
        self._compile(self._settings, self.remembered())

    @property
    def sandbox_problem(self) -> str | None:
        """Why there is no working sandbox. Blocks the first time."""
        return self._sandbox.problem if self._settings.sandbox else "The `sandbox` setting is false."

    def launch(self, command: str, *, outside: bool) -> Launch:
        """How to run `command` in ROOT. Blocks."""
        given = self._settings.commands
        if outside or self.sandbox_problem:
            return self._sandbox.unconfined(command, given.env)
        script = analyse(command)
        programs = [each.texts[0] for each in script.commands] if readers.script_only_reads(script) else None
        return self._sandbox.confined(command, given.env, self._surveyed(), self._paths(given.writable), programs)

    def appeared(self, launch: Launch) -> list[Path]:
        """The protected files that a confined command has created, which no mount could guard. Blocks."""
        return [] if launch.protected is None else sorted(map(Path, self._surveyed().appeared(launch.protected)))

    def close(self) -> None:
        self._sandbox.close()

    def _verdicts(self, tool: str, effects: Effects, mode: Mode) -> Iterator[Verdict]:
        access = self._access
        kinds = (tool, *(["edit"] if effects.writes else ["read"] if effects.reads else []))
        if rule := access.deny.for_tool(*kinds):
            yield denied_by(rule.text)
        if mode == "plan" and (effects.writes or effects.opaque):
            yield commands.READ_ONLY
        if effects.command is not None:
            sandboxed = self.sandbox_problem is None
            yield commands.judge(effects.command, access, mode, sandboxed=sandboxed, outside=effects.outside)
        elif rule := access.ask.for_tool(*kinds):
            paths = "\n".join(access.show(real(path)) for path in effects.writes or effects.reads)
            yield Verdict("ask", f"Use {tool}? Your rule {rule.text} asks.", paths)
        elif effects.opaque and not access.allow.for_tool(tool):
            yield Verdict("ask", f"Use {tool}? It runs outside the sandbox.", always=(tool,))
        yield from self._path_verdicts(effects, freely=mode != "ask" or bool(access.allow.for_tool(*kinds)))

    def _path_verdicts(self, effects: Effects, *, freely: bool) -> Iterator[Verdict]:
        access = self._access
        for path in effects.reads:
            verdict = access.read(path)
            if path in effects.writes and verdict.kind == "ask" and access.is_secret(path):
                verdict = Verdict(
                    "ask", "Move a secret file? The model may read it under its new name.", verdict.detail
                )
            yield verdict
        for path in effects.writes:
            if not inside(real(path), self._root):
                yield Verdict("deny", f"{real(path)} is outside the project, where the file tools write nothing.")
            yield access.write(path, freely=freely)
        # What happens to a folder happens to all in it, under its old name and its new one.
        within = list(islice((name for path in effects.writes for name in self._below(path)), LARGEST_FOLDER + 1))
        if len(within) > LARGEST_FOLDER:
            yield Verdict("ask", f"Change over {LARGEST_FOLDER} files? They may include secret or protected ones.")
        yield from (access.write(path / name, freely=True) for path in effects.writes for name in within)
        for path in effects.deletes:
            if rule := access.restriction(access.deny, "delete", path):
                yield denied_by(rule.text)
            is_allowed = access.allow.for_tool("delete") or access.allow.for_path("delete", str(real(path)))
            if not is_allowed or access.restriction(access.ask, "delete", path):
                yield Verdict("ask", "Delete this? The editor cannot undo it.", access.show(path))

    def _is_in_view(self, repository: git.Repository) -> bool:
        own = self._sandbox.repository()
        is_ours = own and (inside(repository.common, own.common) or inside(repository.top, own.top))
        return bool(is_ours) or self._access.read(repository.top).kind == "allow"

    def _around(self, repository: git.Repository) -> tuple[list[str], list[git.Repository]]:
        """The hidden files of its work tree, and the submodules that git would look into. Blocks."""
        if not (inside(repository.top, self._root) or repository == self._sandbox.repository()):
            return [], []
        found = self._surveyed().tree(repository.top)
        within = sorted(git.at(found.repositories), key=lambda each: each.top)
        modules = repository.folder / "modules"
        return found.hidden, [each for each in within if inside(each.common, modules) and each.top != each.folder]

    def _below(self, folder: Path) -> Iterator[str]:
        if not os.path.islink(folder):
            listing = self._folders.list(str(folder))
            yield from (*listing.files, *listing.links)
            yield from (os.path.join(name, inner) for name in listing.folders for inner in self._below(folder / name))

    def _compile(self, settings: Settings, stored: list[str]) -> None:
        lists, context = settings.permissions, settings.context
        code = python_files([*settings.tools, *(context.providers or ()), *(context.filters or ())])
        self._access = replace(
            self._access,
            allow=rules.parse([*lists.allow, *stored, *self._session], self._root, wide=False),
            written=rules.parse(lists.allow, self._root, wide=False),
            ask=rules.parse(lists.ask, self._root, wide=True),
            deny=rules.parse(lists.deny, self._root, wide=True),
            guarded=self._paths([*code, *(settings.skills.dirs or ())]),
        )
        self._settings, self._stored = settings, stored

    def _paths(self, texts: Sequence[str]) -> tuple[Path, ...]:
        return tuple(real(self._root / os.path.expanduser(text)) for text in texts)

    def _surveyed(self) -> Survey:
        if self._survey.access is not self._access:
            self._survey = Survey(self._folders, self._access)
        return self._survey
