"""The rule for ROOT in docs/usage.md, as cases that both editors must pass."""

from tests.rig import put
from tests.rig.api import bash

FILES = [
    "git/.git/HEAD",
    "git/src/deep/a.txt",
    "git/src/linked.txt",
    "git/lib/linked.txt",
    "git/jujutsu/.jj/repo",
    "git/jujutsu/src/b.txt",
    "git/worktree/.git",
    "git/worktree/src/c.txt",
    "mercurial/.hg/requires",
    "mercurial/src/d.txt",
    "plain/e.txt",
    "plain/below/f.txt",
    "home/.git/HEAD",
    "home/g.txt",
    "home/notes/h.txt",
    "home/code/.git/HEAD",
    "home/code/src/i.txt",
]
LINKS = {"plain/file-link.txt": "git/src/linked.txt", "plain/folder-link": "git/lib", "home-link": "home"}
CASES = {
    "git/src/deep/a.txt": "git",
    "git/jujutsu/src/b.txt": "git/jujutsu",
    "git/worktree/src/c.txt": "git/worktree",
    "mercurial/src/d.txt": "mercurial",
    "plain/e.txt": "plain",
    "plain/below/f.txt": "plain",
    "plain/file-link.txt": "git",
    "plain/folder-link/linked.txt": "git",
    "home/g.txt": "home",
    "home/notes/h.txt": "home/notes",
    "home/code/src/i.txt": "home/code",
}
"""A file and its ROOT. They are opened in this order, in one editor."""
SETTINGS = {"permissions": {"allow": ["Bash"]}}


def lay_out(top, env):
    """`top` is the folder that holds the test's home folder."""
    put(top, dict.fromkeys(FILES, ""))
    for link, target in LINKS.items():
        (top / link).symlink_to(top / target)
    env["HOME"] = str(top / "home-link")


def roots_found(top, api, run_task_in):
    """For each case, the folder in which a command ran. `run_task_in(file, answer)` returns once it has that answer."""
    found = {}
    for number, file in enumerate(CASES):
        answer = f"Answer {number}."
        api.script(bash("pwd"), answer)
        run_task_in(top / file, answer)
        found[file] = api.result().strip().removeprefix(f"{top}/")
    return found
