"""A survey of a large tree looks only at what changed, and finds what a fresh walk finds."""

import gc
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from mini_lsp.base.folders import Folders, settled
from mini_lsp.base.paths import names
from mini_lsp.base.watcher import Watcher
from mini_lsp.policy import rules
from mini_lsp.policy.access import Access
from mini_lsp.policy.rulebook import Rulebook
from mini_lsp.policy.survey import Survey
from tests.rig import needs, put
from tests.rig.user import as_new_user, policy_for  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
FOLDERS = 104
"""In a `large` tree."""
AS_USER = ["unshare", "--user"]
AS_OWNER = ["unshare", "--user", "--map-root-user", "--mount"]


class Spy(Folders):
    def __init__(self):
        super().__init__()
        self.listed, self.after = [], {}

    def list(self, folder):
        self.listed.append(folder)
        listing = super().list(folder)
        if action := self.after.pop(folder, None):
            action()
        return listing


class Surveyed:
    """A tree that has been surveyed once."""

    def __init__(self, root, watcher=None):
        self.root, self.spy = root, Spy()
        self.survey = Survey(self.spy, Access(root), watcher or Watcher())
        self.survey.tree(root)

    def hidden(self):
        return self.names(self.survey.tree(self.root).hidden)

    def looks_at(self):
        self.spy.listed.clear()
        self.survey.tree(self.root)
        return self.names(set(self.spy.listed))

    def names(self, paths):
        return sorted(os.path.relpath(path, self.root) for path in paths)


def large(root):
    for name in ("a/b", *(f"many/{number}" for number in range(100))):
        (root / name).mkdir(parents=True)
    return root


def settle(folder):
    """Waits until a listing of it would be kept."""
    while not settled(folder.stat()):
        time.sleep(0.01)


def watches():
    """Of each inotify instance in this process, as the kernel counts them."""
    gc.collect()
    instances = [each for each in Path("/proc/self/fd").iterdir() if str(each.resolve()).endswith("inotify")]
    return [Path("/proc/self/fdinfo", each.name).read_text().count("inotify wd:") for each in instances]


def run(prefix, story, root):
    """In a process of its own, whose limits and mounts are its own too."""
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are blocked")
    code = f"from tests.policy.test_survey import *; {story.__name__}(Path(sys.argv[1]))"
    command = [*prefix, sys.executable, "-c", code, root]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def tree(root):
    return Surveyed(large(root))


def test_only_the_changed_folder_is_looked_at(tree, root):
    assert tree.looks_at() == []
    put(root, {"a/b/.env": ""})
    assert (tree.looks_at(), tree.looks_at(), tree.hidden()) == (["a/b"], [], ["a/b/.env"])


def test_writes_to_files_are_no_change(tree, root):
    put(root, {"a/one": "", "a/two": ""})
    tree.hidden()
    with open(root / "a/one", "wb", buffering=0) as one, open(root / "a/two", "wb", buffering=0) as two:
        for file in (one, two) * 10_000:
            file.write(b"x")
    (root / "a/one").chmod(0o755)
    assert tree.looks_at() == []


def test_a_small_tree_needs_no_inotify(root):
    def imports_inotify():
        code = f"{imports}; Survey(Folders(), Access(root := Path(sys.argv[1])), Watcher()).tree(root)"
        command = [sys.executable, "-c", f"{code}; print('asyncinotify' in sys.modules)", root]
        return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout

    imports = "import sys; from mini_lsp.policy.survey import Access, Folders, Path, Survey, Watcher"
    assert imports_inotify() == "False\n"
    large(root)
    assert imports_inotify() == "True\n"


def test_a_secret_made_just_after_the_listing_is_found_next_time(tree, root):
    (root / "new").mkdir()
    tree.spy.after[str(root / "new")] = lambda: put(root, {"new/.env": ""})
    assert (tree.hidden(), tree.hidden()) == ([], ["new/.env"])


def test_an_error_loses_no_change(tree, root):
    put(root, {"a/.env": "", "many/1/.env": ""})
    tree.spy.after[str(root / "a")] = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        tree.hidden()
    assert tree.hidden() == ["a/.env", "many/1/.env"]


def test_a_listing_that_failed_is_tried_again(tree, root):
    put(root, {"a/.env": ""})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1, limits[1]))
    try:
        tree.hidden()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert tree.hidden() == ["a/.env"]


def test_more_events_than_the_queue_holds(tree, root):
    put(root, {"a/one": "", "a/two": ""})
    for name in ("a/one", "a/two") * int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()):
        os.utime(root / name)
    put(root, {"many/1/.env": ""})
    assert (tree.hidden(), tree.looks_at(), watches()) == (["many/1/.env"], [], [FOLDERS])


def test_a_moved_folder_is_watched_under_its_new_name_or_not_at_all(tree, root):
    (root / "a").rename(root / "z")
    tree.hidden()
    put(root, {"z/b/.env": ""})
    assert (tree.hidden(), tree.looks_at()) == (["z/b/.env"], [])
    (root / "z").rename(root.parent / "outside")
    assert (tree.hidden(), watches()) == ([], [FOLDERS - 2])


def test_a_folder_is_replaced_while_a_process_is_in_it(tree, root, monkeypatch):
    monkeypatch.chdir(root / "a/b")
    (root / "a/b").rmdir()
    (root / "a/b").mkdir()
    tree.hidden()
    put(root, {"a/b/.env": ""})
    assert tree.hidden() == ["a/b/.env"]


@pytest.mark.parametrize("moved", ["above/top", "above"])
def test_the_top_is_replaced(root, moved):
    tree = Surveyed(large(root / "above/top"))
    (root / moved).rename(root / "old")
    put(large(tree.root), {"a/b/.env": ""})
    assert (tree.hidden(), tree.looks_at(), watches()) == (["a/b/.env"], [], [FOLDERS])


def test_a_top_behind_a_link_is_walked(root):
    large(root / "real/top")
    (root / "link").symlink_to("real")
    assert len(Surveyed(root / "link/top").looks_at()) == FOLDERS


def test_a_link_with_a_secret_name_is_judged_by_where_it_leads_now(tree, root):
    target = root / "target"
    target.mkdir()
    (root / "a/.env").symlink_to(target)
    settle(root / "a")
    assert tree.hidden() == []
    target.rmdir()
    target.touch()
    assert tree.hidden() == ["a/.env"]


def test_protected_says_where_each_path_leads(tree, root):
    put(root, {"a/node_modules/x": "", "notes": ""})
    (root / "AGENTS.md").symlink_to("notes")
    (root / "a/.envrc").symlink_to("nowhere")
    packages = str(root / "a/node_modules")
    leads = {packages: packages, str(root / "AGENTS.md"): str(root / "notes"), str(root / "a/.envrc"): ""}
    assert tree.survey.protected() == leads


def test_a_caller_cannot_change_what_is_kept(tree, root):
    put(root, {".env": ""})
    settle(root)
    tree.survey.tree(root).hidden.clear()
    tree.survey.folder(str(root)).hidden.clear()
    assert (tree.hidden(), tree.survey.folder(str(root)).hidden) == ([".env"], [str(root / ".env")])


def test_surveys_share_watches_and_each_hears_of_a_change(root):
    rulebook = Rulebook(large(root), Folders())
    surveys = [policy_for(root, deny=[rule], rulebook=rulebook).survey for rule in ("Read(one)", "Read(two)")]
    assert [survey.tree(root).hidden for survey in surveys] == [[], []]
    put(root, {"a/one": "", "a/two": ""})
    assert [survey.tree(root).hidden for survey in surveys] == [[str(root / "a/one")], [str(root / "a/two")]]
    assert watches() == [FOLDERS]
    del rulebook, surveys
    assert watches() == []


def test_a_survey_that_is_gone_leaves_only_the_watches_that_others_need(root):
    watcher = Watcher()
    whole, part = Surveyed(large(root), watcher), Surveyed(root / "many", watcher)
    del whole
    put(root, {"many/1/.env": ""})
    assert (part.looks_at(), watches()) == (["1"], [101])


def test_folders_beyond_the_share_are_walked(root):
    watcher = Watcher(most=30)
    for tree in [Surveyed(large(root), watcher), Surveyed(root, watcher)]:
        assert (len(tree.looks_at()), watches()) == (FOLDERS - 30, [30])
    put(root, {f"many/{number}/.env": "" for number in range(100)})
    assert len(tree.hidden()) == 100


def test_each_thread_finds_the_secret_that_it_just_made(root):
    watcher = Watcher()
    trees = [Surveyed(large(root), watcher), Surveyed(root, watcher)]

    def is_found(number):
        put(root, {f"many/{number % 100}/{number}/.env": ""})
        return f"many/{number % 100}/{number}/.env" in trees[number % 2].hidden()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(is_found, range(200))) == [True] * 200


def locking(root):
    tree = Surveyed(large(root))
    put(root, {"a/b/.env": ""})
    tree.hidden()
    for mode in (0o000, 0o400, 0o100):
        (root / "a").chmod(mode)
        assert tree.hidden() == ["a"]
        (root / "a").chmod(0o700)
        assert (tree.hidden(), tree.looks_at()) == (["a/b/.env"], [])


def mounting(root):
    (large(root) / "a/with space").mkdir()
    tree = Surveyed(root)
    for kind, walked in (("tmpfs", []), ("ramfs", ["a/with space", "a/with space/c"])):
        subprocess.run(["mount", "-t", kind, "none", root / "a/with space"], check=True)
        put(root, {"a/with space/c/.env": ""})
        assert (tree.hidden(), tree.looks_at()) == (["a/with space/c/.env"], walked)
        subprocess.run(["umount", root / "a/with space"], check=True)
        assert (tree.hidden(), tree.looks_at()) == ([], [])


def limited(root, limit, most):
    Path("/proc/sys/user", limit).write_text(str(most))  # of this user namespace alone
    tree = Surveyed(large(root))
    put(root, {"a/b/.env": ""})
    assert (tree.hidden(), len(tree.looks_at()), watches()) == (["a/b/.env"], FOLDERS, [])


def out_of_watches(root):
    limited(root, "max_inotify_watches", 50)


def out_of_instances(root):
    limited(root, "max_inotify_instances", 0)


@needs("unshare", "mount")
@pytest.mark.parametrize(
    ("prefix", "story"),
    [(AS_USER, locking), (AS_OWNER, mounting), (AS_OWNER, out_of_watches), (AS_OWNER, out_of_instances)],
)
def test_in_a_namespace(root, prefix, story):
    run(prefix, story, root)


NAMES = sorted(names("a b c .env id_rsa .ssh .git HEAD objects node_modules pyvenv.cfg AGENTS.md denied frozen"))


def change(chance, places):
    paths = sorted(path for place in places for path in place.rglob("*"))
    folders = [*places, *(path for path in paths if path.is_dir(follow_symlinks=False))]
    old, new = chance.choice(paths or [places[0] / "a"]), chance.choice(folders) / chance.choice(NAMES)

    def remove():
        shutil.rmtree(old) if old.is_dir(follow_symlinks=False) else old.unlink()

    changes = [
        lambda: os.mknod(new),
        new.mkdir,
        lambda: (new / "a" / "b").mkdir(parents=True),
        lambda: os.mkfifo(new),
        lambda: new.symlink_to(old),
        lambda: old.rename(new),
        lambda: (old.rename(new), old.mkdir()),
        lambda: (remove(), old.mkdir()),
        lambda: (remove(), old.touch()),
        remove,
    ]
    with suppress(OSError):
        chance.choice(changes)()


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_give_what_a_fresh_walk_does(root, seed):
    chance, places = random.Random(seed), [large(root) / "a", root.parent / "outside"]
    places[1].mkdir()
    access = Access(root, deny=rules.parse(["Read(denied)", "Edit(frozen)"], root, wide=True))
    watcher = Watcher(most=FOLDERS + 5 if seed % 3 == 0 else None)
    surveys = [Survey(Folders(), access, watcher) for _ in range(2)]
    for _ in range(80):
        for _ in range(chance.randint(1, 6)):
            change(chance, places)
        survey, fresh = chance.choice(surveys), Survey(Folders(), access)
        assert list(map(sorted, survey.tree(root).lists())) == list(map(sorted, fresh.tree(root).lists()))
