"""Makes a `Policy` from settings. Making one changes no rights, so it also serves to check the rules in them."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from mini_lsp.base.folders import Folders
from mini_lsp.base.paths import real
from mini_lsp.base.programs import find_program
from mini_lsp.base.watcher import Watcher
from mini_lsp.policy import rules
from mini_lsp.policy.access import Access
from mini_lsp.policy.grants import Grants
from mini_lsp.policy.history.stores import Stores
from mini_lsp.policy.policy import Policy
from mini_lsp.policy.rules import Link
from mini_lsp.policy.survey import Survey
from mini_lsp.policy.trust import python_files
from mini_lsp.settings import Settings

Texts = tuple[str, ...]


class Rulebook:
    """One for the server."""

    def __init__(self, root: Path, folders: Folders) -> None:
        self.grants = Grants(root)
        self._root, self._folders = root, folders
        self._watcher = Watcher()
        self._stores = Stores(folders, find_program("git", root) or os.devnull)
        # Tasks with the same rules share one survey of the tree.
        self._survey = lru_cache(maxsize=8)(self._new_survey)
        self._bases = lru_cache(maxsize=8)(self._find_bases)

    def policy(self, settings: Settings, skills: Iterable[Path] = (), links: set[Link] | None = None) -> Policy:
        """`skills` are the folders of the active skills. Raises `MiniError` for a rule that is wrong.

        `links` has where the paths of deny and ask rules have led before, and gains where they lead now.
        """
        lists, context = settings.permissions, settings.context
        links = set() if links is None else links
        for base in self._bases((*lists.deny, *lists.ask)):
            if (target := real(base)) != base:
                links.add((base, target))
        code = python_files([*settings.tools, *(context.providers or ()), *(context.filters or ())])
        survey = self._survey(
            allow=tuple(lists.allow),
            granted=self.grants.all(),
            ask=tuple(lists.ask),
            deny=tuple(lists.deny),
            guarded=(*code, *(settings.skills.dirs or ())),
            skills=tuple(map(real, skills)),
            links=frozenset(links),
        )
        return Policy(settings, survey.access, survey, self._stores, self._folders)

    def _find_bases(self, restrictions: Texts) -> set[Path]:
        return {rule.base for rule in rules.parse(restrictions, self._root, wide=True).paths} - {self._root}

    def _new_survey(
        self,
        *,
        allow: Texts,
        granted: Texts,
        ask: Texts,
        deny: Texts,
        guarded: Texts,
        skills: tuple[Path, ...],
        links: frozenset[Link],
    ) -> Survey:
        root, home = self._root, real(Path.home())
        access = Access(
            root,
            allow=rules.parse([*allow, *granted], root, wide=False),
            written=rules.parse(allow, root, wide=False),
            ask=rules.parse(ask, root, wide=True, links=links),
            deny=rules.parse(deny, root, wide=True, links=links),
            # A link must not turn a skill into a way to read the home folder.
            skills=tuple(folder for folder in skills if not home.is_relative_to(folder)),
            guarded=tuple(real(root / os.path.expanduser(text)) for text in guarded),
        )
        return Survey(self._folders, access, self._watcher)
