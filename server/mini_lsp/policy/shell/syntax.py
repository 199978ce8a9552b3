"""Takes a command line apart into the commands that it runs and the files that it redirects.

The grammar and Bash disagree in corners (a backslash at the start of a line, backticks in a here-document), so the
tree is believed only where the source bears it out. Anything else is not `understood`, but keeps the parts found.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Literal

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

from mini_lsp.base.paths import names

LONGEST = 10_000
DEEPEST = 100

_LISTS = names(
    "program list pipeline subshell compound_statement command_substitution process_substitution do_group"
    " if_statement elif_clause else_clause while_statement for_statement"
)
_REDIRECTS = names("file_redirect heredoc_redirect herestring_redirect")
_OTHERS = names("redirected_statement negated_command command_name variable_name variable_assignments")
_NO_FILES = names("/dev/null /dev/stdout /dev/stderr")
_BLANK = r"(?:[ \t]|(?<=[ \t])\\\n)*"
_PLAIN = r"""(?:[^\s\\$`'"<>|&;()]|\\[^\n])+"""
_QUOTED = r"""(?:[^\\$`"]|\\[^\n]|\$(?![\w({\[@*#?!$\\-]))*"""
_SHAPES = {
    "word": _PLAIN,
    "number": r"-?\w+",
    "file_descriptor": r"\d",
    "raw_string": r"'[^']*'",
    "ansi_c_string": r"\$'(?:[^'\\]|\\[a-z])*'",
    "simple_expansion": r"\$(?:[A-Za-z_]\w*|[\d?#@*$!])",
    "expansion": r"\$\{[A-Za-z_]\w*(?::?-[\w./-]*)?\}",  # other forms can evaluate a variable's text as code
    "test_command": r"\[ (?:! )?-[defsx] [\w./-]+ \]",
    "comment": r"#[^\n]*",
}


@dataclass(frozen=True)
class Word:
    text: str
    """With quotes removed; as written, where the value is known only when it runs."""
    kind: Literal["literal", "glob", "unknown"] = "literal"


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    exact: bool = False
    """It does more than its first words say, so no wildcard may approve it."""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    loops: bool = False
    understood: bool = True


@cache
def grammar() -> Language:
    return Language(tree_sitter_bash.language())


def parse(line: str) -> Script:
    if len(line) > LONGEST:
        return Script(understood=False)
    source = line.strip(" \t\n").encode(errors="replace")
    root = Parser(grammar()).parse(source).root_node
    script = Script()
    _visit(root, source, script, 0)
    whole = (root.start_byte, root.end_byte) == (0, len(source))
    script.understood &= whole and not root.has_error and not re.search(r"[\x00-\x08\x0b-\x1f]|[^\S \t\n]", line)
    return script


def _visit(node: Node, source: bytes, script: Script, depth: int) -> None:
    if depth > DEEPEST or not _is_sound(node, source):
        script.understood = False
    match node.type:
        case "command" | "declaration_command" | "unset_command":
            parts = [child for child in node.children if child.type not in _REDIRECTS]
            count = next((i for i, part in enumerate(parts) if part.type != "variable_assignment"), len(parts))
            script.commands.append(Command(tuple(map(_word, parts[count:])), tuple(map(_word, parts[:count]))))
        case "variable_assignment" if node.parent and node.parent.type not in ("command", "declaration_command"):
            script.commands.append(Command((), (_word(node),)))
        case "for_statement":
            script.loops = True
            script.commands.append(Command((), (Word(f"{_text(node.children[1])}=", "unknown"),)))
        case "while_statement":
            script.loops = True
        case "test_command" if _is_sound(node, source):
            script.commands.append(Command(tuple(map(Word, ["test", *_text(node).split()[1:-1]]))))
            return
        case "file_redirect" if targets := node.children_by_field_name("destination"):
            operator = next(child.type for child in node.children if not child.is_named)
            target = _word(targets[0])
            if not (target.text in _NO_FILES or (operator.endswith("&") and re.fullmatch(r"[0-9]|-", target.text))):
                (script.reads if operator == "<" else script.writes).append(target)
        case "simple_expansion" | "expansion" if _is_sound(node, source):
            return
    for child in node.named_children if depth <= DEEPEST else ():
        _visit(child, source, script, depth + 1)


def _is_sound(node: Node, source: bytes) -> bool:
    """Whether Bash is sure to read this node as the grammar did."""
    kind, text, children = node.type, _text(node), node.children
    before = source[node.start_byte - 1 : node.start_byte] if node.start_byte else b"\n"
    if kind in _SHAPES:
        starts_word = before in b" \t\n;&|("
        return bool(re.fullmatch(_SHAPES[kind], text, re.ASCII)) and (
            starts_word if kind == "comment" else not (starts_word and text.startswith("#"))
        )
    if kind == "string":
        inner = [child for child in node.named_children if child.type != "string_content"]
        edges = [node.start_byte + 1, *(at for child in inner for at in child.byte_range), node.end_byte - 1]
        pieces = (
            source[start:end].decode(errors="replace") for start, end in zip(edges[::2], edges[1::2], strict=True)
        )
        return text[0] == '"' and all(re.fullmatch(_QUOTED, piece) for piece in pieces)
    if kind == "heredoc_redirect":
        return _is_sound_heredoc(node, source)
    if kind in ("string_content", "heredoc_start", "heredoc_body", "heredoc_end"):
        return True
    gaps = [source[a.end_byte : b.start_byte].decode(errors="replace") for a, b in pairwise(children)]
    if kind in ("negated_command", "compound_statement") and not (gaps and gaps[0]):
        return False  # `!a` and `{a` are words
    if kind == "concatenation":
        return not any(gaps) and all(child.is_named for child in children)
    if kind == "variable_assignment":
        return not any(gaps) and bool(re.match(r"[A-Za-z_]\w*\+?=", text, re.ASCII))
    if kind in _LISTS:
        if kind == "command_substitution" and not re.fullmatch(r"\$\((?!\().*|`[\w ./=:,+-]+`", text, re.DOTALL):
            return False
        return not text.startswith("((") and all(re.fullmatch(rf"{_BLANK}(?:\n[ \t\n]*)?", gap) for gap in gaps)
    if kind in ("command", "declaration_command", "unset_command"):
        apart = all(gap or b.type in _REDIRECTS for gap, b in zip(gaps, children[1:], strict=True))
        if not apart or any(child.type in ("subshell", "$") for child in children):
            return False
    elif kind not in _OTHERS | _REDIRECTS:
        return False
    # The grammar takes the `b` of `echo >a b` for a second target, where Bash takes it for an argument.
    return len(node.children_by_field_name("destination")) < 2 and all(re.fullmatch(_BLANK, gap) for gap in gaps)


def _is_sound_heredoc(node: Node, source: bytes) -> bool:
    match = re.fullmatch(
        r"""<<-? ?(['"]?)(\w+)\1((?: (?:[|>]|&&|2>)[^\n\\#<]*)?)\n((?:.*\n)?)\2""", _text(node), re.DOTALL
    )
    body = next((child for child in node.children if child.type == "heredoc_body"), None)
    if not match or not body or source[node.end_byte : node.end_byte + 1] not in (b"", b"\n"):
        return False
    quote, mark, _, text = match.groups()
    return (
        _text(body).strip() == text.strip()
        and not re.search(rf"^\s*{mark}", text, re.MULTILINE)
        and bool(quote or not re.search(r"[$`\\]", text))
    )


def _word(node: Node) -> Word:
    """`bare` is the part outside quotes, where Bash looks for things to expand."""
    value = bare = ""
    for piece in _pieces(node):
        text = _text(piece)
        if piece.type == "raw_string":
            value, bare = value + text[1:-1], bare + "_"
        elif piece.type == "string" and all(child.type == "string_content" for child in piece.named_children):
            value, bare = value + re.sub(r'\\([$`"\\])', r"\1", text[1:-1]), bare + "_"
        elif piece.type in ("word", "number", "variable_name") or not piece.is_named:
            value, bare = value + re.sub(r"\\(.)", r"\1", text), bare + re.sub(r"\\.", "_", text)
        else:
            return Word(_text(node), "unknown")
    if re.search(r"(^|[=:])~|\{.*(,|\.\.)|\[.*\]", bare):
        return Word(_text(node), "unknown")
    return Word(value, "glob" if re.search(r"[*?]", bare) else "literal")


def _pieces(node: Node) -> list[Node]:
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        return [piece for child in node.children for piece in _pieces(child)]
    return [node]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
