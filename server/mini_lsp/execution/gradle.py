"""Gradle cannot start without writing in its home, so each command gets one that is made of links. Blocks."""

import os

from mini_lsp.execution import redaction
from mini_lsp.execution.exposed import Exposed

HOME = "/dev/.gradle"
"""/dev is new for each command, so no earlier one can have put a link where bubblewrap will write."""
CACHES = "gradle"
"""Its folder among the commands' caches."""


def expose(exposed: Exposed) -> None:
    named = os.environ.get("GRADLE_USER_HOME") or f"{exposed.home}/.gradle"
    theirs = exposed.reach(named)
    if theirs:
        exposed.show_redacted(f"{theirs}/gradle.properties", redaction.gradle_properties)
    if not os.path.isabs(named) or exposed.is_changeable(os.path.realpath(named)):
        return
    exposed.env["GRADLE_USER_HOME"] = HOME
    exposed.new_links[f"{HOME}/caches"] = f"/tmp/.cache/{CACHES}"
    if not theirs:
        return
    if exposed.show(f"{theirs}/caches/modules-2"):
        exposed.env["GRADLE_RO_DEP_CACHE"] = os.environ.get("GRADLE_RO_DEP_CACHE", f"{theirs}/caches")
    scripts = ["init.gradle", "init.gradle.kts", *(f"init.d/{name}" for name in exposed.names_in(f"{theirs}/init.d"))]
    for name in scripts:
        exposed.show_redacted(f"{theirs}/{name}", redaction.script)
    exposed.show(f"{theirs}/wrapper/dists")
    exposed.show(f"{theirs}/jdks")
    downloads = [*_entries(exposed, theirs, "wrapper/dists", 3), *_entries(exposed, theirs, "jdks", 1)]
    for name in ("gradle.properties", *scripts, *downloads):
        if exposed.exists(f"{theirs}/{name}") and not name.endswith((".lck", ".lock")):
            exposed.new_links[f"{HOME}/{name}"] = f"{theirs}/{name}"


def _entries(exposed: Exposed, top: str, folder: str, depth: int) -> list[str]:
    """Those at this depth, where they lie beside the lock files that Gradle must be able to create."""
    found = [folder]
    for _ in range(depth):
        found = [f"{each}/{name}" for each in found for name in exposed.names_in(f"{top}/{each}")]
    return found
