"""The toolchains that a sandboxed command needs, in places that are otherwise hidden, and where they may write."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mini_lsp.base.paths import inside, names, real

_TOOLCHAINS = names(
    """
    .gitconfig .config/git .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv .local/share/mise
    .local/share/pnpm .local/share/fnm .local/share/virtualenvs .virtualenvs .cache/pypoetry/virtualenvs .pyenv .conda
    .nvm .volta .bun .deno .cache/node .cache/ms-playwright .cargo .rustup go/pkg .asdf .rbenv .gem .sdkman .m2
    .nuget/packages .dotnet .ghcup .opam .config/mise .tool-versions
    """
)
_INSTALLATION_MARKS = ("pyvenv.cfg", "include", "lib/node_modules")
PRIVATE_PLACES = {
    # Not /tmp itself: where ROOT is in /tmp, the read-only way to it may have a name that a tool wants.
    **dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"), "/tmp/.tmp"),
    "XDG_CACHE_HOME": "/tmp/.cache",
    "UV_CACHE_DIR": "/tmp/.cache/uv",
    "PIP_CACHE_DIR": "/tmp/.cache/pip",
    "GOCACHE": "/tmp/.cache/go",
    "npm_config_cache": "/tmp/.cache/npm",
    "npm_config_update_notifier": "false",
    "GIT_OPTIONAL_LOCKS": "0",
}


def installations(home: Path, root: Path) -> Iterator[Path]:
    places = [*(os.path.join(home, name) for name in _TOOLCHAINS), sys.prefix, sys.base_prefix]
    for python in filter(os.path.exists, (f"{root}/{name}/bin/python" for name in (".venv", "venv"))):
        base = real(python).parent.parent
        if any(base.glob("lib/python3*/os.py")):
            places.append(str(base))
    for folder in map(os.path.normpath, filter(os.path.isabs, os.get_exec_path())):
        prefix = folder.removesuffix("/bin")
        is_installation = any(os.path.exists(f"{prefix}/{name}") for name in _INSTALLATION_MARKS)
        places.append(folder)
        if is_installation and prefix != f"{home}/.local":
            places.append(prefix)
    return (Path(place) for place in places if not inside(place, root) and os.path.exists(place))
