"""Which files are secret, and which are protected because they run later or change mini's rights."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from mini_lsp.base.folders import Folders, Listing
from mini_lsp.base.paths import inside, names, real
from mini_lsp.base.storage import DIRS
from mini_lsp.policy import secret_names

_HOME_SECRETS = """
    .ssh .gnupg .aws .azure .kube .password-store .docker .netrc .git-credentials .npmrc .pypirc .oci .mozilla
    .config/gcloud .config/gh .config/glab-cli .config/hub .config/op .config/rclone .config/sops .config/anthropic
    .config/git/credentials .config/github-copilot .config/google-chrome .config/chromium .config/containers/auth.json
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .m2/settings-security.xml .terraform.d .cache/huggingface/token .claude.json
    .claude/.credentials.json .codex/auth.json
    .local/share/keyrings .local/share/uv/credentials .local/share/opencode/auth.json Library/Keychains
    .bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish/fish_history
"""
_SYSTEM_SECRETS = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /run/secrets"
_PROCESS_SECRET = re.compile(r"/proc/.*/(environ|cmdline|mem)")

DEPENDENCIES = names("node_modules site-packages dist-packages .venv venv __pypackages__ .direnv")
_PROTECTED = DEPENDENCIES | names(
    """
    .git .hg .jj .gitconfig .gitmodules .githooks .husky .pre-commit-config.yaml lefthook.yml .lefthook.yml
    .github .gitlab-ci.yml .circleci .devcontainer .devcontainer.json
    mini.toml .mcp.json agents.md agents.override.md claude.md claude.local.md gemini.md skill.md
    .agents .claude .codex .cursor .cursorrules .gemini .opencode
    .vscode .idea .zed .helix .nvim.lua .nvimrc .exrc .vimrc .lazy.lua .neoconf.json .dir-locals.el
    .envrc mise.toml .mise.toml .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .cargo .gdbinit .ripgreprc
    pyvenv.cfg sitecustomize.py usercustomize.py
    .config .local .ssh .profile .bashrc .bash_profile .bash_login .bash_logout .zshrc .zshenv .zprofile .zlogin
    """
)
_IGNORED = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_folders = Folders()


def fold(name: str) -> str:
    """A name as a forgiving file system takes it: macOS ignores case and joiners, Windows final dots and streams."""
    name = name.partition(":")[0] if os.name == "nt" else name
    return (name if name.isascii() else _IGNORED.sub("", name)).rstrip(". ").casefold()


def is_secret_name(name: str) -> bool:
    return secret_names.is_file(fold(name))


def is_secret_folder_name(name: str) -> bool:
    return secret_names.is_folder(fold(name))


def is_protected_name(name: str) -> bool:
    # A HEAD file makes its folder a git repository, whose `config` names programs to run.
    return name == "HEAD" or (name := fold(name)) in _PROTECTED or name.endswith(".code-workspace")


def is_git_store(listing: Listing) -> bool:
    return "HEAD" in (*listing.files, *listing.links) and "objects" in (*listing.folders, *listing.links)


def own_folders() -> tuple[str, ...]:
    """mini's config folder, then its state folder."""
    return _own_folders(*map(os.environ.get, ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")))


def secret_places() -> tuple[str, ...]:
    """The real paths of the user's and the system's credential stores."""
    return _places(os.path.expanduser("~"))


def is_secret(path: Path) -> bool:
    """By its name, or by where it really leads."""
    return any(map(_is_secret, {os.path.normpath(path), os.path.realpath(path)}))


def secrets_among(paths: Iterable[str]) -> Iterator[str]:
    """For many files that need not exist, so by their paths alone."""
    is_secret_folder = cache(lambda folder: _is_in_secret_place(os.path.join(folder, "a")))
    places = _within(secret_places())
    for path in paths:
        folder, _, name = path.rpartition(os.sep)
        is_named = is_secret_name(name) or is_secret_folder_name(name) or places.match(path.casefold())
        if is_named or (is_secret_folder(folder) and _is_in_secret_place(path)):
            yield path


def is_protected(path: Path, root: Path) -> bool:
    """By its name, by where it really leads, or because a protected name leads to it."""
    target = real(path)
    if any(inside(target, folder) for folder in own_folders()):
        return True
    for each in {Path(os.path.normpath(path)), target}:
        if any(map(is_protected_name, each.parts[len(root.parts) :] if inside(each, root) else each.parts)):
            return True
    for folder in {str(root), *(str(parent) for parent in target.parents if inside(parent, root))}:
        listing = _folders.list(folder)
        if folder != str(root) and ("pyvenv.cfg" in listing.files or is_git_store(listing)):
            return True
        if any(inside(target, each) and not inside(root, each) for each in linked(folder)):
            return True
    return False


def secret_targets(folder: str) -> Iterator[str]:
    """Where the links in `folder` lead that have a secret's name, as in `.env -> config/dev`."""
    links = filter(is_secret_name, _folders.list(folder).links)
    return filter(os.path.isfile, (os.path.realpath(os.path.join(folder, name)) for name in links))


def linked(folder: str, depth: int = 0) -> Iterator[str]:
    """The targets of links in `folder` that have a protected name or lie near the top of a protected folder."""
    listing = _folders.list(folder)
    for name in listing.links:
        if depth or is_protected_name(name):
            yield os.path.realpath(os.path.join(folder, name))
    for name in listing.folders if depth < 2 else ():
        if (depth or is_protected_name(name)) and name not in DEPENDENCIES:
            yield from linked(os.path.join(folder, name), depth + 1)


def _is_secret(path: str) -> bool:
    name = os.path.basename(path)
    if is_secret_name(name) and not os.path.isdir(path):  # `.env` is also a usual name for a virtual environment
        return True
    return _is_in_secret_place(path)


def _is_in_secret_place(path: str) -> bool:
    folded = path.casefold()
    if any(map(secret_names.is_folder, folded.split(os.sep))) or _PROCESS_SECRET.fullmatch(path):
        return True
    config, state = own_folders()
    if inside(folded, config.casefold()):
        return path != os.path.join(config, "AGENTS.md") and not inside(path, os.path.join(config, "skills"))
    return bool(_within((state, *secret_places())).match(folded))


@cache
def _resolved(*paths: str) -> tuple[str, ...]:
    return tuple(map(os.path.realpath, paths))


@cache
def _own_folders(*_: str | None) -> tuple[str, ...]:
    """Cached by the variables that decide them."""
    return _resolved(DIRS.user_config_dir, DIRS.user_state_dir)


@cache
def _places(home: str) -> tuple[str, ...]:
    return _resolved(*(os.path.join(home, name) for name in _HOME_SECRETS.split()), *_SYSTEM_SECRETS.split())


@cache
def _within(places: tuple[str, ...]) -> re.Pattern[str]:
    """Matches what is in one of these, or in a copy beside it."""
    starts = "|".join(re.escape(place.casefold()) for place in places)
    return re.compile(rf"(?:{starts}){secret_names.COPY_MARK}*(?:{re.escape(os.sep)}|$)")
