"""Tells the model when the sandbox is why a command failed. It goes by the output, since a pipe hides the status."""

import os
import re
from collections.abc import Iterator

from mini_lsp.execution.launch import Launch

OUTSIDE = "If it is needed, run the command with outside."
_NO_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|\bENOTFOUND|failure in name resolution|Name or service not known"
    r"|Could(n't| not) resolve|failed to lookup address|UnknownHostException|dns error|dial (tcp|udp)",
    re.IGNORECASE,
)
_BY_ERROR = {
    r"Read-only file system|EROFS": "The sandbox made that place read-only.",
    r"Connection refused|ECONNREFUSED|Failed to connect to": (
        "The sandbox has a loopback of its own, where only its own jobs listen."
    ),
    r"Device or resource busy|EBUSY": "The sandbox keeps .git, and what it hides or guards, in place.",
}
_BY_OVERLAY_ERROR = {
    r"Invalid cross-device link|EXDEV": "In the sandbox a folder of the project cannot be renamed, though mv works.",
    r"Value too large for defined data type|EOVERFLOW": "The sandbox cannot write a file of another owner or group.",
}
_WRITES_GIT = re.compile(r"\bgit (-C \S+ )?(stash|worktree|bisect)\b")
"""These fail without a word."""
_MISSING = re.compile(r"No such file|ENOENT|not ?found|not exist|cannot find", re.IGNORECASE)
_REFUSED = re.compile(r"Permission denied|EACCES|not permitted", re.IGNORECASE)
_LACKS_SETTING = re.compile(
    r"KeyError|environ|env\b|not (set|defined|configured)|required|credential|secret|token|password|auth", re.IGNORECASE
)
"""A program may pass over a secret that it cannot open, and fail later for lack of it."""
_PATH = re.compile(r"(?<![\w./:])(?:\.\.)?/[\w.@+/-]*\w")
MOST_NAMED = 10


def hints(launch: Launch, output: str, *, ok: bool) -> str:
    """Lines for its result. A command that only read, and went well, has merely printed such words."""
    if ok and launch.only_reads:
        return ""
    text = ""
    if launch.confined and (causes := list(_causes(launch, output, ok))):
        text += f"\n[{' '.join(causes)} {OUTSIDE}]"
    named = f"{launch.argv[-1]}\n{output}"
    if withheld := [name for name in launch.withheld if re.search(rf"\b{re.escape(name)}\b", named)]:
        text += f"\n[mini withholds {', '.join(withheld)} from commands. The user can allow that in `commands.env`.]"
    return text


def _causes(launch: Launch, output: str, ok: bool) -> Iterator[str]:
    if _NO_NETWORK.search(output):
        yield "The sandbox has no network."
    if not ok and _WRITES_GIT.search(launch.argv[-1]):
        yield "In the sandbox .git is read-only."
    for pattern, cause in (_BY_ERROR | (_BY_OVERLAY_ERROR if launch.on_overlay else {})).items():
        if re.search(pattern, output):
            yield cause
    is_refused, lacks_setting = _REFUSED.search(output), not ok and _LACKS_SETTING.search(output)
    hidden = [name for name in launch.hidden if lacks_setting or (is_refused and os.path.basename(name) in output)]
    if _MISSING.search(output) and launch.shows:
        named = dict.fromkeys(path for line in output.splitlines()[-200:] for path in _PATH.findall(line))
        for path in named:
            place = os.path.realpath(os.path.join(launch.env["PWD"], path))
            if not launch.shows(place) and os.path.exists(place):
                hidden.insert(0, path)
    if hidden:
        yield f"The sandbox hides {', '.join(hidden[:MOST_NAMED])}."
