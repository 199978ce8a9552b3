"""Which closed git stores a call plainly needs, so that the user can be asked before it runs."""

import asyncio
from pathlib import Path

from mini_lsp.base import git
from mini_lsp.base.paths import inside, real
from mini_lsp.policy.access import Access
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.history.closed import Closed
from mini_lsp.policy.history.stores import Stores
from mini_lsp.policy.shell import git_commands
from mini_lsp.policy.shell.programs import analyse
from mini_lsp.policy.survey import Survey


async def closed_to(effects: Effects, survey: Survey, stores: Stores, *, sandboxed: bool) -> list[Closed]:
    closed: dict[Path, Closed] = {}
    for repository in sorted(_named(effects, survey.access, sandboxed), key=lambda each: each.top):
        hidden, submodules = await asyncio.to_thread(_hidden_files_and_submodules, repository, survey)
        for each in (repository, *submodules):
            found = await asyncio.wrap_future(stores.check(each, survey.access, hidden))
            # Much of git works without a submodule, so a deny rule there only keeps that one hidden.
            if found and (each is repository or not found.denied):
                closed[found.store] = found
    return list(closed.values())


def own_repository(root: Path) -> git.Repository | None:
    """ROOT's, unless it is one for dotfiles, which must not bring the home folder into view."""
    found = git.repository(root)
    if found and found.top != root and inside(real(Path.home()), found.top):
        return None
    return found


def _named(effects: Effects, access: Access, sandboxed: bool) -> set[git.Repository]:
    paths = [path for path in (*effects.reads, *effects.writes) if "\0" not in str(path)]
    named = {repository for path in paths if (repository := git.holding(real(path)))}
    command = effects.command
    if command is not None and "git" in command and "\0" not in command:
        confined = sandboxed and not effects.outside
        needed = git_commands.needed(analyse(command), access.root, confined=confined)
        named |= {each for each in needed if not confined or _is_in_view(each, access)}
    return named


def _is_in_view(repository: git.Repository, access: Access) -> bool:
    own = own_repository(access.root)
    if own and (inside(repository.common, own.common) or inside(repository.top, own.top)):
        return True
    return access.read(repository.top).kind == "allow"


def _hidden_files_and_submodules(repository: git.Repository, survey: Survey) -> tuple[list[str], list[git.Repository]]:
    """Blocks."""
    root = survey.access.root
    if not (inside(repository.top, root) or repository == own_repository(root)):
        return [], []
    found = survey.tree(repository.top)
    within = sorted(git.at(found.repositories), key=lambda each: each.top)
    modules = repository.folder / "modules"
    return found.hidden, [each for each in within if inside(each.common, modules) and each.top != each.folder]
