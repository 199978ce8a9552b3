"""Verdicts on commands. Nothing here runs the command that it judges."""

import subprocess

import pytest

from mini_lsp.policy.effects import Effects
from mini_lsp.policy.grants import Grants
from tests.rig import needs, put
from tests.rig.user import as_new_user, policy_for, verdict_on  # noqa: F401

pytestmark = needs("bwrap", "git")


def judge(policy, line, mode="edit", outside=False):
    return verdict_on(policy, "bash", Effects(command=line, outside=outside), mode)


def lines(text):
    return [line.strip().replace("\\n", "\n") for line in text.strip().splitlines()]


@pytest.fixture(autouse=True)
def project(root, tmp_path):
    put(root, {"a.py": "", "src/b.py": "", ".env": "", "private/a": "", "odd/--output=x": ""})
    put(tmp_path, {"sibling/notes": ""})
    (root / "v").symlink_to(tmp_path / "sibling")
    subprocess.run(["git", "init", "-q", root], check=True)


ONLY_READ = """
    ls -la
    git status --short && git diff HEAD~1 -- src
    git --no-pager log --oneline -5 -Sneedle
    git branch --show-current
    cat a.py | head -n 3; echo "exit $?"
    grep -rn 'a; b' src 2>/dev/null | sort | uniq -c
    rg -n "/api/users" --glob '*.py'
    wc -l *.py src/*.py
    find . -name '*.py' -not -path './.git/*'
    sed -n 1,20p a.py
    cd src && ls
    timeout 5 tail -n 2 < a.py
    [ -f a.py ] && pwd
"""
DO_MORE = """
    touch x
    echo hi > a.py
    > a.py
    ls; ./ls
    ls $(touch x)
    PATH=. ls
    PATH=.; ls
    export GIT_DIR=x; git status
    for PATH in .; do ls; done
    cat ../sibling/notes
    cat v/notes
    cat v/*
    cat < v/notes
    cat ~/notes
    cat $HOME/notes
    cat {..,x}/sibling/notes
    cd v && ls
    cd .. && ls
    cd && ls
    cd src; cat ../v/notes
    echo ../*
    ls | xargs cat
    cat .env
    cat .e*
    grep -R x .
    grep --dereference-rec x .
    grep -fv/notes a.py
    grep --file=v/notes a.py
    rg --pre ./x y
    rg -nL x
    find -L .
    find . -delete
    find . -exec cat {} +
    find . -fprint x
    sort -ro x a.py
    sort --out=x a.py
    sort --compress-program=./x a.py
    cd odd && sort *
    uniq a.py x
    sed -n '1e id' a.py
    sed -n 1p -i a.py
    wc --files0-from=a.py
    test -v 'a[$(touch x)]'
    git -c core.pager=./x log
    git -C .. status
    git diff --output=x
    git diff --ext-diff
    git diff a.py v/notes
    git log -p -- .env
    git branch new
    git branch -D old
    git commit -m x
    ls 'open
"""


@pytest.mark.parametrize("line", lines(ONLY_READ))
def test_commands_that_only_read_ask_only_without_a_sandbox(root, line):
    assert [judge(policy_for(root), line, mode).kind for mode in ("plan", "ask", "edit")] == ["allow"] * 3
    lists_names = line in ("ls -la", "git branch --show-current", "cd src && ls")
    assert judge(policy_for(root, sandbox=False), line).kind == ("allow" if lists_names else "ask")


@pytest.mark.parametrize("line", lines(DO_MORE))
def test_their_lookalikes_ask(root, line):
    verdict = judge(policy_for(root), line)
    assert (verdict.kind, verdict.detail) == ("ask", line)
    assert judge(policy_for(root), line, "plan").kind != "allow"


@pytest.mark.parametrize(
    "key", ["core.fsmonitor", "diff.external", "diff.a.textconv", "filter.a.clean", "include.path"]
)
def test_git_asks_where_the_repository_names_a_program(root, key):
    subprocess.run(["git", "config", key, "./x"], cwd=root, check=True)
    assert judge(policy_for(root), "git diff").kind == "ask"


def test_git_asks_in_a_store_that_came_as_ordinary_files(root):
    subprocess.run(["git", "init", "-q", "--bare", root / "store"], check=True)
    assert judge(policy_for(root), "cd store/refs && git log").kind == "ask"


def test_git_asks_before_it_shows_text_from_above_the_project(root):
    policy = policy_for(root / "src")
    assert [judge(policy, line).kind for line in ("git status", "git diff", "git status -v")] == ["allow", "ask", "ask"]


HOLD_RM = """
    git status && rm x
    git status\\nrm x
    git log $(rm x)
    git log "`rm x`"
    git diff <(rm x)
    git status | (cd src; rm x) &
    if git status; then rm x; fi
    a=$(rm x) git status
    A=1 rm x
    'r'm x
    \\rm x
    /bin/rm x
    timeout 5 nice rm x
    env -i A=1 rm x
    sudo -u nobody rm x
    uv run rm x
    git ls-files | xargs -I{} rm {}
    find . -exec rm {} +
    bash -ec 'git status; rm x'
    eval rm x
    trap 'rm x' EXIT
    f() { rm x; }; f
    git log <<E\\n$(rm x)\\nE
"""
MAY_HOLD_RM = """
    $(echo rm) x
    r{m,} x
    r\\\\nm x
    echo rm x | sh
    git log <<E\\n`rm x`\\nE
    git log\\n\\rm x
    git $(echo push)
    git pus?
"""


@pytest.mark.parametrize("mode", ["edit", "auto"])
@pytest.mark.parametrize("line", [*lines(HOLD_RM), "git -C . push"])
def test_a_deny_rule_finds_its_command_anywhere(root, line, mode):
    policy = policy_for(root, allow=["Bash(git *)"], deny=["Bash(rm *)", "Bash(git push *)"])
    assert judge(policy, line, mode).kind == "deny"


@pytest.mark.parametrize("line", lines(MAY_HOLD_RM))
def test_what_may_match_a_deny_rule_asks_even_in_auto(root, line):
    policy = policy_for(root, allow=["Bash"], deny=["Bash(rm *)", "Bash(git push *)"])
    assert judge(policy, line, "auto").kind == "ask"


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("git commit -m 'a; rm x'", "allow"),
        ("CI=1 timeout 60 pytest -q 2>&1 | tail -5", "allow"),
        ("cd src && pytest $FILES", "allow"),
        ("pytest > report.txt", "allow"),
        ("find . -name a", "allow"),
        ("pytest > ../report.txt", "ask"),
        ("pytest > .git/hooks/pre-commit", "ask"),
        ("cd .vscode && pytest > tasks.json", "ask"),
        ("pytest > $FILE", "ask"),
        ("pytest < .env", "ask"),
        ("pytest > v/report.txt", "deny"),
        ("pytest > gen/a", "deny"),
        ("cat private/a", "deny"),
        ("LD_PRELOAD=./a.so pytest", "ask"),
        ("pytest && make", "ask"),
        ("find . -delete", "ask"),
        ("xargs -I{} pytest {}", "ask"),
    ],
)
def test_an_allow_rule_covers_its_own_part_only(root, line, kind):
    allow = ["Bash(git *)", "Bash(pytest *)", "Bash(find *)", "Bash(xargs *)"]
    assert judge(policy_for(root, allow, deny=["Edit(gen/**)", "Read(private/**)"]), line).kind == kind


def test_auto_asks_only_to_leave_the_sandbox_or_for_the_users_rule(root):
    policy = policy_for(root, ask=["Bash(make deploy *)", "Edit(*.lock)"])
    assert judge(policy, "make $((1 + 1)) > out", "auto").kind == "ask"
    assert judge(policy, "make all > out", "auto").kind == "allow"
    assert judge(policy, "make all > uv.lock", "auto").kind == "ask"
    assert judge(policy, "make deploy", "auto").always == ()
    assert judge(policy, "make all", "auto", outside=True).text == "Run this command outside the sandbox?"


def test_plan_runs_nothing_with_effects_whatever_is_allowed(root):
    policy = policy_for(root, allow=["Bash", "Outside"])
    assert judge(policy, "pytest", "plan").kind == "deny"
    assert judge(policy, "ls", "plan", outside=True).kind == "deny"


def test_leaving_the_sandbox_takes_a_rule_of_its_own(root):
    policy = policy_for(root, allow=["Bash(git *)"], deny=["Outside(git push *)"])
    verdict = judge(policy, "git add -A && git commit -m x", outside=True)
    assert verdict.always == ("Outside(git add *)", "Outside(git commit *)")
    Grants(root).remember(verdict.always)
    policy = policy_for(root, allow=["Bash(git *)"], deny=["Outside(git push *)"])
    kinds = [judge(policy, line, outside=True).kind for line in ("git commit -m y", "git commit; ls", "git push")]
    assert kinds == ["allow", "ask", "deny"]


@pytest.mark.parametrize("line", ["uv run pytest -q | tail", "rm -r 'a (1)' [b", "A=b make -j2", "find . -delete"])
def test_the_rule_on_offer_lets_the_same_command_run(root, line):
    Grants(root).remember(judge(policy_for(root), line).always)
    assert judge(policy_for(root), line).kind == "allow"


def test_without_a_sandbox_auto_asks_and_allow_rules_hold(root):
    policy = policy_for(root, allow=["Bash(pytest *)", "Bash(cat *)"], sandbox=False)
    assert "unconfined" in judge(policy, "make", "auto").text
    assert judge(policy, "cd src && pytest", outside=True).kind == "allow"
    assert judge(policy, "cat .env").kind == "ask"


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        *[(line, "allow") for line in ("pwd", "git status --short", "ls | head -5", "ls | grep -c py")],
        *[
            (line, "ask")
            for line in ("git status -v", "ls -R", "ls ..", "head -5 a", "head < a", "grep -r a", "ls > a")
        ],
        *[(line, "ask") for line in ("grep -e a -e b a", "git status; git diff", "echo $HOME", "tail -n 5 *")],
    ],
)
def test_with_no_sandbox_only_what_prints_no_files_content_is_free(root, line, kind):
    (root / "a").touch()
    assert judge(policy_for(root, sandbox=False), line).kind == kind


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize("rest", ["| tail -25", "2>&1 | tail -n 8", "| grep -v skipped | head", "| sort -u | wc -l"])
def test_always_remembers_a_pipelines_job_and_not_its_filters(root, sandbox, rest):
    assert judge(policy_for(root, sandbox=sandbox), f"npx vitest {rest}").always == ("Bash(npx vitest *)",)
