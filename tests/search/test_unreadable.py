"""Search for a user whom modes bind. Root is not one, so there mini runs in a user namespace."""

import os
import shutil
import subprocess

import pytest

from mini_lsp.search.search import SMALL_FILES
from tests.rig import SERVER, needs, put
from tests.rig.api import Call, Reply, grep

UNPRIVILEGED = ["unshare", "--user"] if os.geteuid() == 0 else []
pytestmark = needs(*UNPRIVILEGED[:1])


def glob(pattern):
    return Call("glob", {"pattern": pattern})


def note(*names):
    return f"[Not searched: {', '.join(f'{name} (Permission denied)' for name in names)}.]"


@pytest.fixture(params=["small", pytest.param("ripgrep", marks=needs("rg")), "large"])
def results(request, root, env, api):
    """Of calls, by each of grep's routes."""
    command = [*map(shutil.which, UNPRIVILEGED[:1]), *UNPRIVILEGED[1:], SERVER, "run", "Look"]
    if request.param != "small":
        put(root, {f"zz/{n % 7}/{n}": "" for n in range(SMALL_FILES + 1)})
    if request.param == "large":
        env["PATH"] = os.pathsep.join(each for each in os.get_exec_path(env) if not shutil.which("rg", path=each))

    def results(*calls):
        api.script(Reply(*calls))
        subprocess.run(command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return [api.result(index) for index in range(len(calls))]

    return results


def test_what_cannot_be_read_is_named_unless_it_is_secret(root, results):
    put(root, dict.fromkeys(["a.txt", "locked: 1", ".env", "dir/x", "dir/sub/y", "listed/z", ".ssh/config"], "hit"))
    for name, mode in {"locked: 1": 0, ".env": 0, "dir": 0, ".ssh": 0, "listed": 0o444}.items():
        (root / name).chmod(mode)
    everything = note("dir", "listed/z", "locked: 1")
    cases = [
        (grep("hit"), f"a.txt\n1:hit\n{everything}"),
        (grep("[q]"), f"No matches.\n{everything}"),
        (grep("hit", path="locked: 1"), note("locked: 1")),
        (grep("hit", path="dir"), note("dir")),
        (grep("hit", path="dir/x"), note("dir/x")),
        (grep("hit", glob="dir/sub/*"), note("dir/sub")),
        (glob("*.txt"), f"a.txt\n{note('dir')}"),
        (glob("dir/*"), note("dir")),
        (glob("dir/sub/*"), note("dir/sub")),
    ]
    assert results(*(call for call, _ in cases)) == [expected for _, expected in cases]


@pytest.mark.parametrize(("name", "shown"), [("plain", "plain"), ("a\nb", r"a\nb")])
def test_an_unreadable_file_is_named_whatever_ripgrep_makes_of_its_name(root, results, name, shown):
    put(root, {"a": "", name: "hit"})
    (root / name).chmod(0)
    assert results(grep("hit")) == [f"No matches.\n{note(shown)}"]
