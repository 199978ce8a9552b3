"""What git keeps of a secret reaches no program before the user allows it."""

import os
import subprocess
import zlib

import pytest

from tests.rig import needs, put
from tests.rig.api import bash, grep, read, write

pytestmark = needs("bwrap", "git")
REFUSED = "The user did not allow this."
FIRST = "git init -q -b main; echo one > a.txt; git add a.txt; git commit -qm first"
LEAK = "echo K=canary > .env; git add -f .env; git commit -qm leak"
REMOVED = f"{LEAK}; git rm -q .env; git commit -qm mend"
DUMP = """
import pathlib, subprocess, zlib
for store in pathlib.Path("..").rglob("objects"):
    for path in store.glob("??/*"):
        print(zlib.decompress(path.read_bytes()))
    subprocess.run(["git", "--git-dir", store.parent, "cat-file", "--batch-all-objects", "--batch"])
"""
"""A program that prints every object that it can find, with git and without."""


@pytest.fixture
def sh(root, home):
    put(home, {".gitconfig": '[user]\nname = T\nemail = t@example.com\n[protocol "file"]\nallow = always\n'})

    def sh(*lines):
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        subprocess.run(["bash", "-ec", "\n".join(lines)], cwd=root, env=env, check=True, capture_output=True)

    return sh


def question(holds):
    return f"Let the model read git history? It holds {holds}. A yes lasts until mini restarts."


def titles(editor):
    return [asked["title"] for asked in editor.questions]


HELD = {
    "tracked": ([FIRST, LEAK], ".", ".env"),
    "untracked since": ([FIRST, LEAK, "git rm -q --cached .env"], ".", ".env"),
    "removed": ([FIRST, REMOVED], ".", ".env"),
    "packed": ([FIRST, REMOVED, "git gc -q"], ".", ".env"),
    "renamed": ([FIRST, LEAK, "git mv .env b; git commit -qm b; git rm -q b; git commit -qm c"], ".", ".env"),
    "staged": ([FIRST, "echo K=canary > .env; git add .env; rm .env"], ".", ".env"),
    "staged and reset": ([FIRST, "echo K=canary > .env; git add .env; git reset -q"], ".", ".env"),
    "split index": ([FIRST, "echo K=canary > .env; git add .; git update-index --split-index; rm .env"], ".", ".env"),
    "other branch": ([FIRST, "git switch -qc b", LEAK, "git switch -q main"], ".", ".env"),
    "stash": ([FIRST, "echo K=canary > .env; git stash -qu"], ".", ".env"),
    "dropped stash": ([FIRST, "echo K=canary > .env; git stash -qu; git stash drop -q"], ".", ".env"),
    "reflog": ([FIRST, LEAK, "git reset -q --hard HEAD~"], ".", ".env"),
    "only in a merge": (
        [
            *(FIRST, "git switch -qc b; git commit -qm b --allow-empty; git switch -q main"),
            *("git merge -q --no-ff --no-commit b", REMOVED),
        ],
        ".",
        ".env",
    ),
    "tag of a tree": (
        [FIRST, "mkdir d; echo K=canary > d/.env; git add d; git tag t $(git write-tree); git rm -qrf d; git gc -q"],
        ".",
        "d/.env",
    ),
    "sha256": ([FIRST.replace("init", "init --object-format=sha256"), REMOVED, "git gc -q"], ".", ".env"),
    "odd name": ([FIRST, REMOVED.replace(".env", "'é :1.env.bak'")], ".", "é :1.env.bak"),
    "nested": ([FIRST, "mkdir lib; cd lib", FIRST, REMOVED], "lib", "lib/.env"),
    "bare": (["mkdir ../o; cd ../o", FIRST, REMOVED, "git clone -q --bare . ../project/s.git"], "s.git", "s.git/.env"),
    "shallow": (["mkdir ../o; cd ../o", FIRST, LEAK, "git clone -q --depth 1 file://$PWD ../project"], ".", ".env"),
    "submodule": (
        [FIRST, "(mkdir ../o; cd ../o", FIRST, REMOVED, ")", "git submodule -q add ../o lib; git commit -qm lib"],
        ".",
        "lib/.env",
    ),
    "linked worktree": (["mkdir ../o; cd ../o", FIRST, REMOVED, "git worktree add -q ../project"], ".", ".env"),
    "staged in another worktree": (
        [FIRST, "git worktree add -q ../o; cd ../o; echo K=canary > .env; git add .env"],
        ".",
        ".env",
    ),
    "alternates": (["mkdir o; cd o", FIRST, REMOVED, "git clone -qs . ../b; rm .git/HEAD"], "b", "b/.env"),
}


@pytest.mark.parametrize("case", HELD)
async def test_no_program_reads_a_store_that_holds_a_secret_until_a_yes(start, api, sh, case):
    steps, folder, name = HELD[case]
    sh(*steps)
    editor = await start({"dump.py": DUMP}, mode="auto")
    calls = bash("python dump.py"), bash(f"git -C {folder} cat-file --batch-all-objects --batch | wc -l")
    api.script(*calls)
    await editor.run()
    assert f"[The sandbox hid git history, because it holds {name}, which is secret. " in api.result(0)
    assert api.result(1) == REFUSED
    assert titles(editor) == [question(f"{name}, which is secret")]
    assert "canary" not in api.everything()

    editor.answer = "yes"
    api.script(calls[1], bash(f"cd {folder}; git status; cd - && python dump.py"))
    await editor.run()
    assert len(editor.questions) == 2
    assert "canary" in api.result() and "hid git history" not in api.result()


async def test_a_repository_above_the_project_counts_with_all_its_files(start, api, sh, root):
    sh(FIRST, REMOVED)
    editor = await start({"sub/dump.py": DUMP}, mode="auto", initialize={"root": root / "sub"})
    api.script(bash("python dump.py"), bash("git show"))
    await editor.run()
    assert f"it holds {root}/.env, which is secret" in api.result(0)
    assert titles(editor) == [question(f"{root}/.env, which is secret")]
    assert "canary" not in api.everything()


async def test_a_closed_bare_store_cannot_be_disguised_or_moved(start, api, sh):
    sh("git init -q --bare clean.git; mkdir ../o; cd ../o", FIRST, REMOVED, "git clone -q --bare . ../project/s.git")
    editor = await start({"dump.py": DUMP}, mode="auto")
    api.script(
        bash("echo ../clean.git > s.git/commondir; rm s.git/HEAD; mv s.git/objects x; mv s.git t"),
        write("s.git/commondir", "../clean.git"),
        bash("python dump.py"),
    )
    await editor.run()
    assert api.result(1) == REFUSED and "it holds s.git/.env" in api.result(2)
    assert "canary" not in api.everything()


async def test_a_background_command_is_told_too(start, api, sh):
    sh(FIRST, REMOVED)
    editor = await start({"dump.py": DUMP}, mode="auto")
    api.script(bash("python dump.py", background=True), bash("cat a.txt"))
    await editor.run()
    assert api.result(0).endswith("is secret. If you need it, run `git -C . log -1`, which asks the user.]")
    assert api.result(1) == "one\n"


@pytest.mark.parametrize("folder", [".", "lib"])
async def test_after_a_yes_git_works_and_the_file_itself_stays_hidden(start, api, sh, folder):
    sh(FIRST, f"mkdir -p {folder}; cd {folder}", FIRST if folder == "lib" else "", LEAK)
    editor = await start({f"{folder}/a.txt": "two\n", f"{folder}/.env": "K=newer\n"})
    editor.answer = "yes"
    api.script(*(bash(f"cd {folder} && git {line}") for line in ("status --short", "diff HEAD", "show")))
    await editor.run()
    assert api.result(0) == " M a.txt\n"
    assert api.result(1).endswith("-one\n+two\n") and api.result(2).endswith("+K=canary\n")
    assert len(editor.questions) == 1 and "newer" not in api.everything()


async def test_always_is_remembered_for_those_files_and_a_yes_is_not(start, api, sh, cli):
    sh(FIRST, REMOVED)
    asked = []
    for answer in ("yes", "always", "no"):
        editor = await start()
        editor.answer = answer
        api.script(bash("git log --format=%s"))
        await editor.run()
        assert api.result() == "mend\nleak\nfirst\n"
        asked.append(len(editor.questions))
    assert (asked, cli("rules").stdout) == ([1, 1, 0], "History(/.env)\n")

    sh(REMOVED.replace(".env", "id_rsa"))
    api.script(bash("git log"))
    await editor.run()
    assert (titles(editor), api.result()) == ([question("id_rsa, which is secret")], REFUSED)


async def test_many_secrets_take_one_rule(start, api, sh, cli):
    sh(FIRST, "mkdir -p t/keys; for n in 1 2 3 4 5 6 7; do echo $n > t/keys/$n.key; done; git add t")
    editor = await start()
    editor.answer = "always"
    api.script(bash("git log --format=%s"))
    await editor.run()
    names = ", ".join(f"t/keys/{n}.key" for n in range(1, 6))
    assert titles(editor) == [question(f"{names} and 2 more, which are secret")]
    assert (api.result(), cli("rules").stdout) == ("first\n", "History(/t/keys/**)\n")


CLEAN = {
    "ignored secret": [FIRST, "echo .env > .gitignore; echo K=1 > .env"],
    "copied example": [FIRST, "echo K= | tee .env > .env.example; git add .env.example; git commit -qm example"],
    "empty file and link": [FIRST, "touch .npmrc; ln -s nowhere .env; git add .; git commit -qm none"],
    "secret in a nested repository": [FIRST, "mkdir lib; cd lib", FIRST, LEAK],
    "shallow": ["mkdir ../o; cd ../o", FIRST, REMOVED, "git clone -q --depth 1 file://$PWD ../project"],
    "no trees": [
        *("mkdir ../o; cd ../o", FIRST, "echo b > b; git add b; git commit -qm b"),
        "git config uploadpack.allowFilter true; git clone -q --filter=tree:0 file://$PWD ../project",
    ],
}


@pytest.mark.parametrize("case", CLEAN)
async def test_a_repository_that_holds_none_asks_nothing(start, api, sh, case):
    sh(*CLEAN[case])
    editor = await start({"a.txt": "two\n"})
    api.script(bash("git diff HEAD"))
    await editor.run()
    assert editor.questions == []
    assert api.result().endswith("-one\n+two\n")


async def test_a_secret_counts_from_its_commit_until_it_is_purged(start, api, sh):
    sh(FIRST, "seq 1200 | split -l1 -a3; git add .; git commit -qm many; git gc -q")
    editor = await start()
    results = []
    purge = "git reset -q --hard HEAD~2; git reflog expire --expire=now --all"
    for step in ("", f"{REMOVED}; git gc -q", purge, "restart", "git gc -q --prune=now", REMOVED):
        if step == "restart":
            editor = await start()
        else:
            sh(step)
        api.script(bash("git log -1 --format=%s"))
        await editor.run()
        results.append(api.result())
    assert results == ["many\n", REFUSED, REFUSED, REFUSED, "many\n", REFUSED]


CUSTOMERS = "mkdir customers; echo canary > customers/list.csv; git add .; git commit -qm list; git rm -qr customers"


async def test_an_ask_rule_asks(start, api, sh):
    sh(FIRST, CUSTOMERS)
    editor = await start(permissions={"ask": ["Read(./customers/**)"]})
    api.script(bash("git diff HEAD"))
    await editor.run()
    assert titles(editor) == [question("customers/list.csv, which the rule Read(./customers/**) covers")]


async def test_no_answer_lifts_a_deny_rule_but_a_written_rule_does(start, api, sh):
    sh(FIRST, CUSTOMERS, "git clone -q --bare . copy.git")
    editor = await start({"dump.py": DUMP}, mode="auto", permissions={"ask": ["Read(customers/**)"]})
    editor.answer = "always"
    api.script(bash("git log --format=%s; git -C copy.git log --format=%s"))
    await editor.run()
    await editor.command("set", {"permissions": {"deny": ["Read(./customers/**)"]}})
    api.script(bash("git show"), bash("git show", outside=True), bash("python dump.py"))
    await editor.run()
    refusal = (
        "Git history holds customers/list.csv, which the rule Read(./customers/**) denies. Do not look for another way "
        "to read it. Only the user can open it, with History(/customers/list.csv) in the `permissions.allow` setting."
    )
    assert [api.result(1), api.result(2)] == [refusal, refusal]
    assert len(editor.questions) == 1 and "canary" not in api.everything()

    await editor.command("set", {"permissions": {"allow": ["History(/customers/**)"]}})
    api.script(bash("git show"))
    await editor.run()
    assert "+canary" in api.result()


async def test_a_deny_rule_reaches_into_a_submodule_that_is_gone(start, api, sh):
    sh(FIRST, "(mkdir ../o; cd ../o", FIRST.replace("one", "canary"), ")", "git submodule -q add ../o lib")
    sh("git commit -qm lib; git submodule -q deinit lib")
    editor = await start({"dump.py": DUMP}, mode="auto", permissions={"deny": ["Read(/lib/**)"]})
    api.script(bash("git log --format=%s"), bash("python dump.py"))
    await editor.run()
    assert api.result(0).startswith("lib\nfirst\n") and "lib/a.txt, which the rule Read(/lib/**)" in api.result(1)
    assert "canary" not in api.everything()


async def test_the_submodules_of_another_worktree_count_and_the_note_leads_to_the_question(start, api, sh, tmp_path):
    sh("(mkdir ../lib; cd ../lib", FIRST, REMOVED, ")", "mkdir ../main; cd ../main", FIRST)
    sh("cd ../main; git worktree add -q ../project; git worktree add -q ../b; cd ../b; git submodule -q add ../lib")
    editor = await start({"dump.py": DUMP}, mode="auto")
    way = f"git -C {tmp_path}/main/.git/worktrees/b/modules/lib log -1"
    api.script(bash("python dump.py"), bash(way))
    await editor.run()
    assert f"`{way}`" in api.result(0)
    assert titles(editor) == [question(f"{tmp_path}/b/lib/.env, which is secret")]
    assert "canary" not in api.everything()


@pytest.mark.parametrize("sandbox", [True, False])
async def test_unconfined_git_asks_before_it_prints_files(start, api, sh, sandbox):
    sh(FIRST, LEAK, "git rm -q --cached .env")
    editor = await start(sandbox=sandbox, permissions={"allow": ["Outside(git *)"]})
    api.script(bash("git diff HEAD", outside=True), bash("git commit -qm mend", outside=True))
    await editor.run()
    assert titles(editor) == [question(".env, which is secret")]
    assert [result.get("is_error", False) for result in api.results()] == [True, False]


async def test_the_file_tools_do_not_read_the_store(start, api, sh, root):
    sh(FIRST, REMOVED)
    (root / "link").symlink_to(".git/lfs")
    editor = await start({".git/lfs/objects/ab/cd": "K=canary\n"})
    api.script(grep("K=", path=".git"), read(".git/lfs/objects/ab/cd"), grep("K=", path="link"), read(".git/HEAD"))
    await editor.run("Look at @.git/lfs/objects/ab/cd")
    assert [api.result(index) for index in range(3)] == ["No matches.", REFUSED, REFUSED]
    assert "refs/heads/main" in api.result(3) and "canary" not in api.everything()

    editor.answer = "yes"
    api.script(grep("K=", path=".git/lfs"))
    await editor.run()
    assert api.result() == ".git/lfs/objects/ab/cd\n1:K=canary"


async def test_looking_runs_no_program_that_the_repository_names(start, api, sh, root, tmp_path):
    put(tmp_path, {"spy": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "spy").chmod(0o755)
    sh(FIRST, LEAK, "echo '* filter=a diff=a' > .gitattributes; cp ../spy .git/hooks/post-index-change")
    keys = (
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.a.textconv",
        "filter.a.clean",
        "core.alternateRefsCommand",
    )
    sh(*(f"git config {key} {tmp_path}/spy" for key in keys))
    editor = await start(mode="auto")
    editor.answer = "yes"
    api.script(bash("git rev-list --count HEAD"))
    await editor.run()
    assert (titles(editor), api.result()) == ([question(".env, which is secret")], "2\n")
    assert not (tmp_path / "ran").exists()


async def test_a_store_that_cannot_be_read_through_is_closed_while_that_lasts(start, api, sh, root):
    sh(FIRST, "mkdir d; echo b > d/b; git add d; git commit -qm d")
    (tree,) = (p for p in root.glob(".git/objects/??/*") if b"100644 b\0" in zlib.decompress(p.read_bytes()))
    kept = tree.rename(root / "kept")
    editor = await start()
    api.script(bash("git log --format=%s"))
    await editor.run()
    assert titles(editor) == [question("objects in .git that mini could not check for secret or denied files")]
    kept.rename(tree)
    api.script(bash("git log --format=%s"))
    await editor.run()
    assert api.result() == "d\nfirst\n"
