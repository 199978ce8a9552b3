"""Finds what is installed in hidden places: by PATH, by the links on it, and by variables like JAVA_HOME. Blocks."""

import os
import re
from pathlib import Path

from mini_lsp.base.paths import inside
from mini_lsp.execution import redaction
from mini_lsp.execution.exposed import Exposed, trace
from mini_lsp.policy.paths import is_secret

_MARKS = ("pyvenv.cfg", "conda-meta", "libexec", "lib/node_modules", "lib/rustlib", "pkg/tool")
_BESIDE_PROGRAMS = ("lib", "lib64", "share")
_VARIABLE = re.compile(r".+(HOME|ROOT|PREFIX|_DIR|SDK)")


def expose(exposed: Exposed) -> None:
    for entry in dict.fromkeys(os.get_exec_path()):
        if (folder := exposed.reach(entry)) and not inside(folder, exposed.root):
            _show_programs(exposed, folder)
            if not exposed.is_changeable(folder):
                _follow_links(exposed, folder)
    for name, value in os.environ.items():
        has_programs = _VARIABLE.fullmatch(name) and os.path.isabs(value) and exposed.exists(f"{value}/bin")
        if has_programs and _is_installation(exposed, value):
            show_whole(exposed, value)
    for name in (".venv", "venv"):
        _show_base_python(exposed, f"{exposed.root}/{name}/bin/python")


def show_whole(exposed: Exposed, prefix: str) -> None:
    if target := exposed.show(prefix):
        exposed.show_redacted(f"{target}/conf/settings.xml", redaction.maven_settings)
        if exposed.exists(f"{target}/etc/npmrc"):
            exposed.secrets.add(f"{target}/etc/npmrc")


def _show_programs(exposed: Exposed, folder: str) -> None:
    if not exposed.is_visible(folder):
        exposed.show(folder)
        if os.path.basename(folder) in ("bin", "sbin"):
            _show_prefix(exposed, os.path.dirname(folder))


def _show_prefix(exposed: Exposed, prefix: str) -> None:
    """A folder with programs may as well be a project of the user's, so only a known layout is shown whole."""
    if exposed.is_shared(prefix) or exposed.is_changeable(prefix):
        return
    if _is_installation(exposed, prefix):
        show_whole(exposed, prefix)
    elif not exposed.exists(f"{prefix}/.git"):
        for name in _BESIDE_PROGRAMS:
            exposed.show(f"{prefix}/{name}")


def _is_installation(exposed: Exposed, prefix: str) -> bool:
    names = exposed.names_in(prefix)
    if any(exposed.exists(f"{prefix}/{mark}") for mark in _MARKS if mark.partition("/")[0] in names):
        return True
    if ".git" in names:
        return False
    return "include" in names or any(name.endswith(".jar") for name in exposed.names_in(f"{prefix}/lib"))


def _follow_links(exposed: Exposed, folder: str) -> None:
    for path in filter(os.path.islink, (f"{folder}/{name}" for name in exposed.names_in(folder))):
        target, links = trace(path)
        if all(map(exposed.is_visible, (target, *links))):
            # The system has hundreds. One look at /etc/alternatives tells whether any of those has changed.
            for each in {os.path.dirname(link) for link in links} - {folder}:
                exposed.exists(each)
        elif exposed.reach(path) and not exposed.is_visible(target) and not exposed.is_changeable(target):
            _show_program(exposed, target)


def _show_program(exposed: Exposed, path: str) -> None:
    if not os.path.isfile(path) or not os.access(path, os.X_OK) or is_secret(Path(path)):
        return
    folder = os.path.dirname(path)
    above, packages, _ = path.partition("/node_modules/")
    if packages:
        exposed.show(f"{above}/node_modules")
    elif os.path.basename(folder) in ("bin", "sbin"):
        _show_programs(exposed, folder)
    else:
        exposed.show(path)
        _show_prefix(exposed, folder)


def _show_base_python(exposed: Exposed, python: str) -> None:
    """A command can change this link, so it must lead to a Python's own library."""
    if exposed.exists(python):
        target, links = trace(python)
        base = Path(target).parent.parent
        if any(base.glob("lib/python3*/os.py")):
            exposed.links.update(links)
            show_whole(exposed, str(base))
