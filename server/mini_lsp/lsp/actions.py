"""Code actions and lenses: all of mini for an editor with no plugin."""

import re
from collections.abc import Iterator

from mini_lsp.base.events import Question
from mini_lsp.base.messages import Json
from mini_lsp.text.display import one_line
from mini_lsp.workspace.buffer import Buffer

OPENERS = (
    r"""\#+|//[/!]?|/\*+|<!--|<\#|<%\#|\{/\*|\{[\#-]|\(\*|--(?:\[\[)?|;+|%+|!|(?i:rem)\b|::|\.\.|dnl\b|@\*|\*>?|⍝"""
)
CLOSERS = r"\*/\}?|-->|\#>|%>|[\#-]\}|\*\)|\]\]|\*@"
COMMENT = re.compile(
    rf"""(?:(?<!\S)(?:{OPENERS})|^\s*["'])[ \t]*(?i:mini)([:?])[ \t]*(\S.*?)[ \t]*(?:{CLOSERS})?[ \t]*$"""
)
TITLE = 80
LONGEST_LINE = 2000
NEARBY = 200
"""Lines of a selection that are searched for comments."""


def comment_commands(buffer: Buffer, first: int, last: int) -> Iterator[Json]:
    """A command for each `mini:` or `mini?` comment on these lines."""
    for number, line in enumerate(buffer.lines[first : last + 1], first):
        if "mini" in line.lower() and len(line) < LONGEST_LINE and (match := COMMENT.search(line.rstrip("\r\n"))):
            here = {"line": number, "character": 0}
            request = {"uri": buffer.uri, "range": {"start": here, "end": here}, "comment": match[0].strip()}
            prompt = f"{match[2]}\n\n(From my comment on line {number + 1}. Leave the comment; it is removed for you.)"
            yield _run(one_line(match[2], TITLE), prompt, request, read_only=match[1] == "?")


def lenses(buffer: Buffer) -> list[Json]:
    text = buffer.text.lower()
    places = comment_commands(buffer, 0, len(buffer.lines)) if "mini:" in text or "mini?" in text else ()
    return [{"range": command["arguments"][0]["range"], "command": command} for command in places]


def offered(buffer: Buffer, span: Json, diagnostics: list[Json]) -> list[Json]:
    """What can be started here."""
    first, last = span["start"]["line"], span["end"]["line"]
    commands = list(comment_commands(buffer, first, min(last, first + NEARBY)))[:3]
    request = {"uri": buffer.uri, "range": span}
    # Helix has no cursor without a selection of one character.
    size = (
        sum(map(len, buffer.lines[first : min(last, first + 3)]))
        + span["end"]["character"]
        - span["start"]["character"]
    )
    selected = size > 2
    if diagnostics or selected:
        fix = "Fix the problems reported here." if diagnostics else "Find and fix what is wrong in the selection."
        commands.append(_run("fix this", fix, {**request, "diagnostics": diagnostics}))
        explain = (
            "Explain the problems reported here." if diagnostics and not selected else "Explain the selected code."
        )
        commands.append(_run("explain", explain, {**request, "diagnostics": diagnostics}, read_only=True))
    if selected:
        commands.append(_run("write tests", "Write tests for the selected code, and run them.", request))
    return commands


def answers(question: Question) -> list[Json]:
    subject = one_line(question.detail or question.title, TITLE)
    ways = {"yes": ("approve",), "always": ("approve", "always"), "no": ("deny",)}
    return [command(f"{label}: {subject}" if key == "yes" else label, *ways[key]) for key, label in question.options]


def command(title: str, name: str, *arguments: object) -> Json:
    return {"title": f"mini: {title}", "command": f"mini.{name}", "arguments": list(arguments)}


def _run(title: str, prompt: str, request: Json, *, read_only: bool = False) -> Json:
    """Helix gives up on a command after 20 s, so none waits."""
    return command(
        title, "run", {"prompt": prompt, **request, "wait": False, **({"mode": "plan"} if read_only else {})}
    )
