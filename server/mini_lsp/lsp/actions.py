"""Code actions and lenses: all of mini for an editor with no plugin."""

import re
from collections.abc import Iterator

from lsprotocol import types

from mini_lsp.base.events import Question
from mini_lsp.base.messages import Json
from mini_lsp.lsp.commands import CommandName
from mini_lsp.lsp.screen import Screen
from mini_lsp.text.display import one_line
from mini_lsp.workspace.buffer import Buffer
lazy from mini_lsp.session.session import Session

OPENERS = (
    r"""\#+|//[/!]?|/\*+|<!--|<\#|<%\#|\{/\*|\{[\#-]|\(\*|--(?:\[\[)?|;+|%+|!|(?i:rem)\b|::|\.\.|dnl\b|@\*|\*>?|⍝"""
)
CLOSERS = r"\*/\}?|-->|\#>|%>|[\#-]\}|\*\)|\]\]|\*@"
COMMENT = re.compile(
    rf"""(?:(?<!\S)(?:{OPENERS})|^\s*["'])[ \t]*(?i:mini)([:?])[ \t]*(\S.*?)[ \t]*(?:{CLOSERS})?[ \t]*$"""
)
TITLE_LENGTH = 80
MOST_COMMENTS = 3
LONGEST_LINE = 2000
SEARCHED_LINES = 200
"""Lines of a selection that are searched for comments."""


def offers(
    session: Session | None, screen: Screen, buffer: Buffer | None, params: types.CodeActionParams
) -> list[types.Command]:
    """`session` is None before its first use, and `buffer` where no task can be started."""
    commands = []
    if session and session.questions.open:
        commands += _answers(session.questions.open)
    if session and session.is_busy:
        commands.append(_command("cancel", CommandName.CANCEL))
    elif buffer:
        diagnostics = [each for each in params.context.diagnostics if each.source != "mini"]
        commands += _tasks(buffer, params.range, diagnostics)
        if session and not screen.is_drawn_by_client and session.changes.may_revert:
            commands.append(_command("revert the last task", CommandName.REVERT))
    if not screen.is_drawn_by_client and screen.transcript.entries:
        commands.append(_command("show the transcript", CommandName.TRANSCRIPT))
    return commands


def lenses(buffer: Buffer) -> list[types.CodeLens]:
    text = buffer.text.lower()
    if "mini:" not in text and "mini?" not in text:
        return []
    return list(_comments(buffer, 0, len(buffer.lines)))


def _comments(buffer: Buffer, first: int, last: int) -> Iterator[types.CodeLens]:
    """The place and the command of each `mini:` or `mini?` comment on these lines."""
    first = max(first, 0)
    for number, line in enumerate(buffer.lines[first : last + 1], first):
        if "mini" not in line.lower() or len(line) >= LONGEST_LINE:
            continue
        if match := COMMENT.search(line.rstrip("\r\n")):
            sign, words = match.groups()
            place = types.Range(start=types.Position(number, 0), end=types.Position(number, 0))
            request = {"uri": buffer.uri, "range": place, "comment": match[0].strip()}
            prompt = f"{words}\n\n(From my comment on line {number + 1}. Leave the comment; it is removed for you.)"
            command = _run(one_line(words, TITLE_LENGTH), prompt, request, read_only=sign == "?")
            yield types.CodeLens(range=place, command=command)


def _tasks(buffer: Buffer, span: types.Range, diagnostics: list[types.Diagnostic]) -> list[types.Command]:
    """What can be started here."""
    last = min(span.end.line, span.start.line + SEARCHED_LINES)
    commands = [lens.command for lens in _comments(buffer, span.start.line, last) if lens.command][:MOST_COMMENTS]
    request = {"uri": buffer.uri, "range": span}
    with_diagnostics = {**request, "diagnostics": diagnostics}
    is_selection = _is_selection(buffer, span)
    if diagnostics:
        commands.append(_run("fix this", "Fix the problems reported here.", with_diagnostics))
    elif is_selection:
        commands.append(_run("fix this", "Find and fix what is wrong in the selection.", with_diagnostics))
    if is_selection:
        commands.append(_run("explain", "Explain the selected code.", with_diagnostics, read_only=True))
        commands.append(_run("write tests", "Write tests for the selected code, and run them.", request))
    elif diagnostics:
        commands.append(_run("explain", "Explain the problems reported here.", with_diagnostics, read_only=True))
    return commands


def _is_selection(buffer: Buffer, span: types.Range) -> bool:
    """Helix has no cursor without a selection of one character, which may be a CRLF."""
    first_lines = buffer.lines[span.start.line : min(span.end.line, span.start.line + 3)]
    return sum(map(len, first_lines)) + span.end.character - span.start.character > 2


def _answers(question: Question) -> list[types.Command]:
    subject = one_line(question.detail or question.title, TITLE_LENGTH)
    commands = []
    for option, label in question.options:
        if option == "yes":
            commands.append(_command(f"{label}: {subject}", CommandName.APPROVE))
        elif option == "always":
            commands.append(_command(label, CommandName.APPROVE, option))
        else:
            commands.append(_command(label, CommandName.DENY))
    return commands


def _run(title: str, prompt: str, request: Json, *, read_only: bool = False) -> types.Command:
    """Helix gives up on a command after 20 s, so none waits."""
    argument = {"prompt": prompt, **request, "wait": False}
    if read_only:
        argument["mode"] = "plan"
    return _command(title, CommandName.RUN, argument)


def _command(title: str, name: CommandName, *arguments: object) -> types.Command:
    return types.Command(title=f"mini: {title}", command=name.value, arguments=list(arguments))
