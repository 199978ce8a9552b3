"""Where toolchains keep what a sandboxed command needs of them, and where they may write instead. Blocks."""

import os
import re
import sys

from mini_lsp.base.git import Repository
from mini_lsp.base.paths import names
from mini_lsp.execution import git_settings, gradle, installations, redaction
from mini_lsp.execution.exposed import Exposed

_IN_HOME = names(
    """
    .local/bin .local/lib .local/pipx .virtualenvs .pyenv .conda .nvm .volta .bun .deno .rustup .asdf .rbenv .gem
    .sdkman .jdks .m2/repository .m2/wrapper .m2/toolchains.xml .nuget/packages .dotnet .ghcup .opam .tool-versions
    """
)
_IN_DATA = names("pipx uv mise pnpm fnm virtualenvs")
_VARIABLES = names(
    """
    JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME GRADLE_RO_DEP_CACHE ANDROID_HOME ANDROID_SDK_ROOT SDKMAN_DIR GOROOT
    RUSTUP_HOME PYENV_ROOT PIPX_HOME WORKON_HOME UV_PYTHON_INSTALL_DIR UV_TOOL_DIR UV_PROJECT_ENVIRONMENT VIRTUAL_ENV
    NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME BUN_INSTALL DENO_INSTALL ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR RBENV_ROOT
    GEM_HOME DOTNET_ROOT NUGET_PACKAGES OPAMROOT
    """
)
_DOWNLOADS_IN_CACHE = {
    "COREPACK_HOME": "node/corepack",
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
}
"""Commands get another cache folder, so these tools must be told where the user's is."""
_OUTPUT_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CCACHE_DIR")
PRIVATE_PLACES = {
    # Not /tmp itself: where ROOT is in /tmp, the read-only way to it may have a name that a tool wants.
    **dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR", "GOTMPDIR"), "/tmp/.tmp"),
    "XDG_CACHE_HOME": "/tmp/.cache",
    "UV_CACHE_DIR": "/tmp/.cache/uv",
    # An unsaved file gives `src` another creation time, and `uv run` would want the network to build the project anew.
    "UV_NO_SYNC": "1",
    "PIP_CACHE_DIR": "/tmp/.cache/pip",
    "GOCACHE": "/tmp/.cache/go",
    "npm_config_cache": "/tmp/.cache/npm",
    "npm_config_fetch_retries": "0",  # else it takes 70 s to find that there is no network
    "npm_config_update_notifier": "false",
    "GIT_OPTIONAL_LOCKS": "0",
}


def expose(exposed: Exposed, git: str, repository: Repository | None) -> None:
    exposed.reach(os.path.expanduser("~"))
    data, config = _named(exposed, "XDG_DATA_HOME", ".local/share"), _named(exposed, "XDG_CONFIG_HOME", ".config")
    usual = [*(f"{exposed.home}/{name}" for name in _IN_HOME), *(f"{data}/{name}" for name in _IN_DATA)]
    for place in (*usual, f"{config}/mise"):
        exposed.show(place)
    for prefix in (sys.prefix, sys.base_prefix, *(os.environ.get(name, "") for name in _VARIABLES)):
        installations.show_whole(exposed, prefix)
    installations.expose(exposed)
    git_settings.expose(exposed, git, repository)
    gradle.expose(exposed)
    _expose_cargo(exposed)
    _expose_go(exposed, config)
    _expose_maven(exposed)
    _redirect_caches(exposed)


def _named(exposed: Exposed, variable: str, in_home: str) -> str:
    return os.environ.get(variable) or f"{exposed.home}/{in_home}"


def _expose_cargo(exposed: Exposed) -> None:
    if folder := exposed.show(_named(exposed, "CARGO_HOME", ".cargo")):
        for name in ("config", "config.toml"):
            exposed.show_redacted(f"{folder}/{name}", redaction.toml)


def _expose_go(exposed: Exposed, config: str) -> None:
    """Not all of GOPATH, whose `src` holds the user's other projects."""
    saved = os.fsdecode(exposed.show_redacted(os.environ.get("GOENV") or f"{config}/go/env", redaction.urls))
    values = dict(re.findall(r"(?m)^(\w+)=(.*)", saved)) | {name: value for name, value in os.environ.items() if value}
    first = values.get("GOPATH", f"{exposed.home}/go").split(os.pathsep)[0]
    exposed.show(values.get("GOMODCACHE", f"{first}/pkg/mod"))
    exposed.show(f"{first}/pkg/sumdb")


def _expose_maven(exposed: Exposed) -> None:
    settings = os.fsdecode(exposed.show_redacted(f"{exposed.home}/.m2/settings.xml", redaction.maven_settings))
    options = " ".join(os.environ.get(name, "") for name in ("MAVEN_OPTS", "MAVEN_ARGS"))
    named = re.findall(r"<localRepository>([^<]+)", settings) + re.findall(r"-Dmaven\.repo\.local=(\S+)", options)
    for folder in named:
        exposed.show(re.sub(r"^\$\{(user\.home|env\.HOME)\}", lambda _: exposed.home, folder))


def _redirect_caches(exposed: Exposed) -> None:
    cache = _named(exposed, "XDG_CACHE_HOME", ".cache")
    for variable, name in _DOWNLOADS_IN_CACHE.items():
        if exposed.show(folder := os.environ.get(variable) or f"{cache}/{name}"):
            exposed.env[variable] = folder
    for variable in _OUTPUT_VARIABLES:
        if not exposed.is_changeable(os.path.realpath(exposed.root / os.environ.get(variable, ""))):
            exposed.env[variable] = f"/tmp/.cache/{variable.lower()}"
