"""What is known about particular programs: which run another, and how much of a command names its job."""

import re
import shlex
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from mini_lsp.base.paths import names
from mini_lsp.policy.shell.syntax import Command, Script, Word, parse

_WRAPPERS = {
    "timeout": r"(?:(?:--foreground|--preserve-status|-[ks] \w+|--(?:signal|kill-after)=\w+) )*[\d.]+[smhd]? ",
    "nice": r"(?:-n -?\d+ |-\d+ )?",
    "stdbuf": r"(?:-[ioe] ?\w+ )+",
    "time": r"(?:-p )?",
    "xargs": r"(?:-[0r] |-[nP] ?\d+ )*",
    **dict.fromkeys(("nohup", "command", "builtin", "exec", "env"), ""),
}
"""Programs that only run the rest of their words, with the options that change nothing about that."""
_SHELLS = names("bash sh dash zsh ksh")
_RUNNERS = names("sudo doas su watch setsid flock ionice chroot parallel strace busybox find uv uvx poetry npx pnpm")
_RESERVED = names("! { } [[ ]] case coproc do done elif else esac fi for function if in select then until while")
_FIND_RUNS = names("-exec -execdir -ok -okdir")
FIND_ACTS = _FIND_RUNS | names("-delete -fls -fprint -fprint0 -fprintf")
_HARMLESS_VARIABLES = names(
    "CI DEBUG LANG LC_ALL TZ TERM COLUMNS NO_COLOR FORCE_COLOR NODE_ENV RUST_LOG RUST_BACKTRACE CGO_ENABLED GOOS GOARCH"
    " PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED"
)

_LAUNCHER = r"(?:(?:uv|poetry|pdm|hatch|pipenv) run|(?:bundle|pnpm|npm) exec|npx|bunx|uvx|python[\d.]* -m) "
_JOB = re.compile(
    rf"(?:(?:\S*/)?{_LAUNCHER})*(?:\S*/)?(?:"
    r"pytest|unittest|tox|nox|ruff|black|mypy|pyright|flake8|pylint|jest|vitest|mocha|tsc|eslint|prettier|rspec|ctest"
    r"|(?:python[\d.]*|node|ruby|bash|sh) \w[\w/.-]*\.\w+"
    r"|(?:(?:npm|pnpm|yarn|bun) run|uv pip|docker compose|gh \w+|git stash|make|just) (?!run |exec )\w[\w:.-]*"
    r"|(?:git|npm|pnpm|yarn|bun|uv|poetry|pip3?|cargo|go|dotnet|mvn|gradlew?|mix|swift|zig)"
    r" (?!(?:run|exec|x|dlx|tool|pip|config|stash|submodule|bisect|rebase) )\w[\w:-]*"
    r") "
)


@lru_cache(maxsize=8)
def analyse(line: str, depth: int = 0) -> Script:
    """`parse`, with each wrapper replaced by what it runs. Callers share the result, and must not change it."""
    script = parse(line)
    pending, script.commands = script.commands[::-1], []
    while pending:
        command = _unwrap(pending.pop())
        words, texts = command.words, command.texts
        if words and (words[0].kind != "literal" or texts[0] in _RESERVED):
            script.understood = False
        if (code := _code(command)) is not None:
            inner = analyse(code.text, depth + 1) if depth < 3 else Script(understood=False)
            script.commands += [replace(c, assignments=command.assignments + c.assignments) for c in inner.commands]
            script.reads += inner.reads
            script.writes += inner.writes
            script.loops |= inner.loops
            script.understood &= inner.understood and code.kind == "literal"
            if texts[0] in ("bash", "sh") and texts[1:] == ["-c", code.text]:
                continue
            command = replace(command, exact=True)
        elif texts[:1] == ["find"] and (FIND_ACTS.intersection(texts) or any(w.kind == "unknown" for w in words)):
            command = replace(command, exact=True)
            for start in (i + 1 for i, text in enumerate(texts) if text in _FIND_RUNS):
                inner_words = takewhile(lambda word: word.text not in (";", "+"), words[start:])
                run = tuple(Word(w.text, "unknown") if "{}" in w.text else w for w in inner_words)
                if texts[start : start + 1] != ["find"]:
                    pending.append(Command(run))
        if command.words or command.assignments:
            script.commands.append(command)
    return script


def spellings(command: Command) -> list[tuple[Word, ...]]:
    """Every command that this one may amount to, for the rules that deny or ask."""
    if not command.words:
        return []
    program = _program(command.words[0]).text
    starts = range(len(command.words) if program in _RUNNERS or program in _WRAPPERS else 1)
    found = [command.words]
    for start in (i for i in starts if i == 0 or command.exact or command.words[i].kind == "literal"):
        first, *rest = command.words[start:]
        found.append((_program(first), *rest))
        while _program(first).text == "git" and rest and rest[0].text.startswith("-"):
            rest = rest[2 if rest[0].text in ("-C", "-c", "--git-dir", "--work-tree") else 1 :]
            found.append((_program(first), *rest))
    return found


def narrow_pattern(command: Command) -> str | None:
    """A pattern for this job and no other: `uv run pytest *`. For an unknown program, just this command."""
    words = (*command.assignments, *command.words)
    plain = list(takewhile(lambda word: word.kind == "literal" and re.fullmatch(r"[\w./:=@+-]+", word.text), words))
    job = _JOB.match("".join(f"{word.text} " for word in plain[len(command.assignments) :]))
    if job and not command.exact:
        return "".join(f"{word.text} " for word in command.assignments) + job[0] + "*"
    if all(word.kind == "literal" and word.text.isprintable() and "*" not in word.text for word in words):
        return shlex.join(word.text for word in words)
    return None


def _unwrap(command: Command) -> Command:
    words, assignments = command.words, list(command.assignments)
    exact = False
    while len(words) > 1 and (name := words[0].text) in _WRAPPERS:
        plain = takewhile(lambda word: word.kind == "literal" and re.fullmatch(r"\S+", word.text), words[1:9])
        options = re.match(_WRAPPERS[name], "".join(f"{word.text} " for word in plain))
        rest = words[1 + options[0].count(" ") :] if options else ()
        given = list(takewhile(lambda word: "=" in word.text, rest)) if name == "env" else []
        rest = rest[len(given) :]
        if not rest or re.match(r"-|.*=", rest[0].text) or any(word.kind != "literal" for word in given):
            exact = True
            break
        assignments += given
        words = (*rest, Word("$input", "unknown")) if name == "xargs" else rest
    # A shell variable in lower case reaches no program, unless it is set for that program alone.
    harmless = [
        w for w in assignments if (n := w.text.partition("=")[0]) in _HARMLESS_VARIABLES or (n.islower() and not words)
    ]
    return Command(words, tuple(word for word in assignments if word not in harmless), exact)


def _code(command: Command) -> Word | None:
    """The text that this command has a shell run."""
    if not command.words:
        return None
    program, rest = _program(command.words[0]).text, command.words[1:]
    if program in ("eval", "trap") and rest:
        code = rest if program == "eval" else rest[:1]
        return Word(" ".join(w.text for w in code), "literal" if all(w.kind == "literal" for w in code) else "unknown")
    if program not in _SHELLS:
        return None
    at = next((i for i, word in enumerate(rest) if re.fullmatch(r"-[a-z]*c[a-z]*", word.text)), None)
    operands = [word for word in rest[at or 0 :] if not word.text.startswith("-")]
    if not operands or (at is None and "-s" in command.texts):
        return Word("", "unknown")  # it reads its commands from a pipe
    return None if at is None else operands[0]


def _program(word: Word) -> Word:
    return Word(word.text.rpartition("/")[2], word.kind)
