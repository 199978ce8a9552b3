"""The command parser, and its agreement with Bash itself."""

import os
import random
import shutil
import subprocess

import pytest

from mini_lsp.policy.shell.programs import analyse, narrow_pattern
from tests.rig import needs


def runs(line):
    script = analyse(line)
    assert script.understood
    return [command.texts for command in script.commands if command.words]


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("a 1 && b || c; d | e |& f & g\nh", [["a", "1"], *([name] for name in "bcdefgh")]),
        ("a 'x; b' \"y && c\" z\\;d", [["a", "x; b", "y && c", "z;d"]]),
        ("\\a'b'\"c\"", [["abc"]]),
        ('a "$(b)" `c` <(d)', [["a", '"$(b)"', "`c`", "<(d)"], ["b"], ["c"], ["d"]]),
        ("(a; { b; }) && ! c", [["a"], ["b"], ["c"]]),
        ("if [ -f x ]; then a; else b; fi", [["test", "-f", "x"], ["a"], ["b"]]),
        ("for f in x y; do a $f; done", [["a", "$f"]]),
        ("a \\\n  b # c; d", [["a", "b"]]),
        ("a <<'END'\n$(b)\nEND", [["a"]]),
        ("a -m \"$(cat <<'END'\nit's; b\nEND\n)\"", [["a", "-m", "\"$(cat <<'END'\nit's; b\nEND\n)\""], ["cat"]]),
        ("timeout 5 nice -n 3 env CI=1 nohup a b", [["a", "b"]]),
        ("bash -c 'a; sh -c \"b c\"'", [["a"], ["b", "c"]]),
        ("a | xargs b", [["a"], ["b", "$input"]]),
        ("find . -exec a {} \\;", [["find", ".", "-exec", "a", "{}", ";"], ["a", "{}"]]),
        ("a 'grüß 😀' b", [["a", "grüß 😀", "b"]]),
    ],
)
def test_finds_every_command(line, commands):
    assert runs(line) == commands


def test_a_redirect_is_a_write_unless_it_leads_to_no_file():
    script = analyse("a <in >one 2>>two &>three >&four 2>&1 2>/dev/null")
    assert [word.text for word in script.reads] == ["in"]
    assert [word.text for word in script.writes] == ["one", "two", "three", "four"]


@pytest.mark.parametrize(
    "line",
    [
        "a 'open",
        "a &&",
        "$program x",
        "{a,b} x",
        "/bin/a? x",
        "ec\\\nho x",
        "a\n\\b x",
        "a \n\\\nb",
        "a\r\nb",
        "a >file more",
        "a <<END\n`b`\nEND",
        "a <<END more\nb\nEND",
        "a -2>&1",
        "{a; }",
        "a `b \\`c\\``",
        "a ${x@P}",
        "a $((x))",
        "a ${x[y]}",
        "[[ x -eq 1 ]]",
        "a() { b; }",
        "time { a; }",
        "coproc a",
        "a | sh",
        'bash -c "$x"',
        "eval $x",
        "a " + "b" * 10_000,
        "a " + "$(" * 2000 + ")" * 2000,
    ],
    ids=lambda line: repr(line[:20]),
)
def test_says_when_it_cannot_tell(line):
    assert not analyse(line).understood


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("uv run pytest -q tests", "uv run pytest *"),
        ("uv run python -m pytest", "uv run python -m pytest *"),
        ("timeout 60 .venv/bin/pytest -x", ".venv/bin/pytest *"),
        ("git commit -m 'a b'", "git commit *"),
        ("npm run build -- --watch", "npm run build *"),
        ("npm test", "npm test *"),
        ("python tools/make.py 3", "python tools/make.py *"),
        ("PYTHONPATH=src pytest -q", "PYTHONPATH=src pytest *"),
        ("uv run --with x pytest", "uv run --with x pytest"),
        ("uv run python -c 'print(1)'", "uv run python -c 'print(1)'"),
        ("git -c a=b commit", "git -c a=b commit"),
        ("rm -r build", "rm -r build"),
        ("sudo make install", "sudo make install"),
        ("rm *.o", None),
        ("curl $url", None),
    ],
)
def test_the_rule_on_offer_is_narrow(line, pattern):
    assert narrow_pattern(analyse(line).commands[0]) == pattern


NOISE = [*" \t\n\\'\"`$(){}#;&|<>!=*~-2", "\\\n", "$(", "${", "<<", "$'", "\r", "é", "p1", " p2 ", "E", "\nE\n"]
WORDS = [
    "x",
    "-y",
    "'a; p3'",
    '"b && p3"',
    "c\\ d",
    "\\;",
    "$v",
    '"$v"',
    "''",
    "e#f",
    "{g,h}",
    "'i'\"j\"",
    '"k\\"$"',
    "2",
]
FORMS = [
    *("{} " + joint + " {}" for joint in (";", "&&", "||", "|", "\n", "&")),
    *["( {} )", "{{ {}; }}", "! {}", "p1 $({})", 'p2 "a $({}) b"', "p1 `{}`", "p1 <({})", "v=$({})"],
    *["if {}; then {}; fi", "for v in 1; do {}; done", "{} # {}", "{} > out", "{} 2>> log", "{} 2>&1", "{} <<< x"],
    *["p1 <<E\n{}\nE\n{}", "p1 <<'E' | {}\n{}\nE", "p1 <<E\n$({})\nE", "p1 \"$(p2 <<'E'\n{}\nE\n)\""],
    *["time {}", "command {}", "env CI=1 {}", "timeout 9 {}", "bash -c '{}'", 'eval "{}"'],
]


def some_line(rng, depth):
    if depth == 0:
        return " ".join([rng.choice(["p1", "p2", "p3", "'p1'", "\\p2"]), *rng.choices(WORDS, k=rng.randrange(3))])
    return rng.choice(FORMS).format(*(some_line(rng, rng.randrange(depth)) for _ in range(2)))


def damaged(rng, line):
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(["", *NOISE]) + line[at + rng.randrange(2) :]
    return line


def explains(command, argv):
    """The words are the same up to the first whose value the parser said it could not know."""
    known = next((i for i, word in enumerate(command.words) if word.kind != "literal"), None)
    return command.texts[:known] == argv[:known] if command.words else False


def run_to_the_end(line, folder, env):
    """Every child inherits the pipe, so it closes when the last background job has ended."""
    reader, writer = os.pipe()
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["bash", "-c", line], cwd=folder, env=env, pass_fds=[writer], **silent)
    os.close(writer)
    with open(reader, "rb") as pipe:
        pipe.read()


@needs("bash", "env", "timeout")
@pytest.mark.parametrize("seed", range(int(os.environ.get("MINI_SHELL_SEEDS", 4))))
def test_bash_runs_and_writes_nothing_that_the_parser_missed(seed, tmp_path):
    """Bash gets a PATH of programs that only record their arguments, and reports the ones it cannot find as well."""
    programs, calls, work = (tmp_path / name for name in ("bin", "calls", "work"))
    for folder in (programs, calls, work):
        folder.mkdir()
    for name in ("bash", "sh", "env", "timeout"):
        (programs / name).symlink_to(shutil.which(name))
    for name in ("p1", "p2", "p3"):
        (programs / name).write_text(f"#!/bin/sh\nprintf '%s\\0' {name} \"$@\" > {calls}/$$\n")
    (programs / "time").write_text('#!/bin/sh\nexec "$@"\n')
    for name in ("p1", "p2", "p3", "time"):
        (programs / name).chmod(0o755)
    (tmp_path / "rc").write_text(f"command_not_found_handle() {{ printf '%s\\0' \"$@\" > {calls}/$BASHPID; }}")
    env = {"PATH": str(programs), "HOME": str(work), "BASH_ENV": str(tmp_path / "rc"), "LANG": "C.UTF-8"}

    rng, seen = random.Random(seed), 0
    for _ in range(300):
        line = damaged(rng, some_line(rng, 3))
        script = analyse(line)
        if not script.understood or any(c.exact or c.texts[:1] in (["bash"], ["sh"]) for c in script.commands):
            continue  # no wildcard approves the one, and the other is judged as a script file
        run_to_the_end(line, work, env)
        for call in calls.iterdir():
            argv = call.read_bytes().decode(errors="replace").split("\0")[:-1]
            call.unlink()
            seen += 1
            assert not argv or any(explains(command, argv) for command in script.commands), (line, argv)
        for file in work.iterdir():
            file.unlink()
            assert any(word.text == file.name or word.kind != "literal" for word in script.writes), (line, file.name)
    assert seen > 100
