"""A search pattern. One engine decides which lines match; looser forms of it rule files out cheaply.

They hold for a file in any encoding that mini reads, so no result depends on which of them was used.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mini_lsp.base.errors import MiniError

LENGTH_LIMIT = 5_000
SIZE_LIMIT = 20_000
"""The engine writes counted repeats out in full, and its time limit does not cover that."""
DEPTH_LIMIT = 40
LINE_SECONDS = 1.0

_TOKEN = re.compile(
    r"""(?P<set> \[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]])*+\] | \. | \\[pPN]\{\^?[\w =:-]+\} | \\[pP][CLMNPSZ]
               | \\[dDwWsShafrtv] | \\x\w{2} | \\u\w{4} | \\U\w{8} )
      | (?P<flags> \(\?[imsu]*(?:-[ims]+)?\) )
      | (?P<reference> \\g<\w+> | \\\d+ | \(\?P=\w+\) | \\[XR] )
      | (?P<look> \(\?<?[=!] )
      | (?P<group> \((?:\?(?:[imsu]*(?:-[ims]+)?:|>|P?<\w+>)|(?![?*])) )
      | (?P<repeat> (?:[*+?]|\{(?:\d+,?\d*|,\d+)\})[?+]? )
      | (?P<anchor> [$^] | \\[AbBGKmMzZ] )
      | (?P<end> [|)] )
      | (?P<other> \(.. | \\[A-Za-z] | \n )
      | (?P<literal> \\?. )""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class _Node:
    kind: str
    text: str
    branches: tuple[tuple["_Node", ...], ...] = ()


class Pattern:
    def __init__(self, source: str) -> None:
        import regex

        if len(source) > LENGTH_LIMIT:
            raise MiniError(f"The pattern is longer than {LENGTH_LIMIT:,} characters.")
        tokens = [_Node(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(source)]
        self._tree = _Node("group", "", _branches(iter(tokens), 0))
        if _size(self._tree) > SIZE_LIMIT:
            raise MiniError("The pattern repeats too much. Use smaller counts, or * and +.")
        # To this engine, {e} would mean "with any errors".
        source = "".join(r"\{" if token.text == "{" else token.text for token in tokens)
        try:
            self._regex = regex.compile(source)
        except (regex.error, OverflowError, ValueError) as error:
            raise MiniError(f"Not a regular expression: {error}. Escape literal ( [ * + ? with a backslash.") from None
        flags = "".join(token.text.partition("<")[0] for token in tokens if token.kind in ("flags", "group"))
        self._caseless = "i" in flags
        self.needles = _needles(self._tree)
        """Every matching line holds one of these ASCII strings, if there are any."""
        self._bytes = [(needle.lower() if self._caseless else needle).encode() for needle in self.needles]
        self._finder = regex.compile("(?i)" * self._caseless + "|".join(map(regex.escape, self.needles)))
        self._at_once = None
        if self.needles != (source,) and "-" not in flags and not any(map(_sees_line_ends, tokens)):
            self._at_once = regex.compile(source, regex.MULTILINE)

    def may_match(self, data: bytes) -> bool:
        if self._bytes:
            plain = data.replace(b"\0", b"") if b"\0" in data else data  # all that UTF-16 adds to ASCII
            if not any(map((plain.lower() if self._caseless else plain).__contains__, self._bytes)):
                return False
        if self._at_once and data.isascii() and b"\0" not in data:
            with suppress(TimeoutError, MemoryError):
                text = data.replace(b"\r", b"\n").decode()
                return bool(
                    self._at_once.search(text, concurrent=True, timeout=min(len(data) / 5e6 + 0.001, LINE_SECONDS))
                )
        return True

    def candidates(self, text: str, number: int) -> Iterator[tuple[int, str]]:
        """The numbered lines that may match, of a text with LF endings that starts at line `number`."""
        start = 0
        while start < len(text) and (found := self._finder.search(text, start, concurrent=len(text) > 100_000)):
            begin = max(start, text.rfind("\n", start, found.start()) + 1)
            end = text.find("\n", found.end())
            end = len(text) if end < 0 else end
            number += text.count("\n", start, begin)
            yield number, text[begin:end]
            number, start = number + 1, end + 1

    def find(self, line: str) -> int | None:
        """Where it first matches. Raises TimeoutError."""
        match = self._regex.search(line, concurrent=True, timeout=LINE_SECONDS)
        return match.start() if match else None

    @cached_property
    def for_ripgrep(self) -> str:
        """Matches at least the same lines, in plain constructs that mean the same in every dialect."""
        return "(?i)" * self._caseless + _loosen(self._tree, self._caseless)


def _branches(tokens: Iterator[_Node], depth: int) -> tuple[tuple[_Node, ...], ...]:
    """The alternatives up to the end of a group. What is malformed is left for the engine to describe."""
    if depth > DEPTH_LIMIT:
        raise MiniError("The pattern is nested too deeply.")
    branches: list[list[_Node]] = [[]]
    for token in tokens:
        items = branches[-1]
        if token.text in ("\n", r"\n"):
            raise MiniError("A pattern matches within one line, so it cannot hold a line break.")
        if token.kind == "other":
            raise MiniError(f"A pattern cannot hold {token.text}. Escape a literal ( or \\ with a backslash.")
        if token.text == ")" and depth:
            break
        if token.text == "|":
            branches.append([])
        elif token.kind in ("group", "look"):
            items.append(_Node(token.kind, token.text, _branches(tokens, depth + 1)))
        elif token.kind == "repeat":
            if items and items[-1].kind != "repeat":
                items.append(_Node("repeat", token.text, ((items.pop(),),)))
        elif token.kind != "flags":
            items.append(token)
    return tuple(map(tuple, branches))


def _sees_line_ends(token: _Node) -> bool:
    """Whether it can match in a line alone and yet fail on that line among the others."""
    possessive = token.kind == "repeat" and token.text[1:].endswith("+")
    return possessive or token.kind == "look" or token.text in ("(?>", r"\A", r"\B", r"\G", r"\z", r"\Z")


def _least(repeat: _Node) -> int:
    count = re.match(r"\{(\d{1,12})", repeat.text)
    return int(count[1]) if count else int(repeat.text[0] == "+")


def _size(node: _Node) -> int:
    inner = sum(_size(item) for branch in node.branches for item in branch)
    return inner * (_least(node) + 1) if node.kind == "repeat" else max(1, inner)


def _needles(node: _Node) -> tuple[str, ...]:
    if node.kind != "group" and not (node.kind == "repeat" and _least(node)):
        return ()
    needles: list[str] = []
    for branch in node.branches:
        runs = "".join(item.text[-1] if item.kind == "literal" else "\0" for item in branch)
        options: list[tuple[str, ...]] = [(run,) for run in re.findall(r"[ -~]+", runs)]
        options += filter(None, (_needles(item) for item in branch if item.branches))
        if not options:
            return ()
        needles += max(options, key=lambda option: min(map(len, option)))
    return tuple(needles)


def _loosen(node: _Node, caseless: bool) -> str:
    match node.kind:
        case "group":
            return "(?:" + "|".join(_loosen_branch(branch, caseless) for branch in node.branches) + ")"
        case "repeat":
            count = (node.text[0] + node.text[1:].rstrip("?+")).replace("{,", "{0,")
            return f"(?:{_loosen(node.branches[0][0], caseless)}){count}"
        case "literal" if node.text.isascii():
            return f"\\x{ord(node.text[-1]):02x}"
        case "literal":
            return f"(?:\\x{{{ord(node.text[-1]):x}}}{_single_bytes(node.text, caseless)})"
        case "set":
            return f"(?-i:[^\\x00-\\x7f]{_single_bytes(node.text, caseless)})"
        case "reference":
            return "(?-u:.)*"
    return node.text if node.text in ("^", "$") else ""


def _loosen_branch(branch: tuple[_Node, ...], caseless: bool) -> str:
    def beside_letter(at: int) -> bool:
        near = branch[max(0, at - 1) : at + 2]
        return any(item.kind == "literal" and item.text.isascii() and item.text.isalnum() for item in near)

    return "".join(
        r"(?-u:\b)" if item.text == r"\b" and beside_letter(at) else _loosen(item, caseless)
        for at, item in enumerate(branch)
    )


def _single_bytes(atom: str, caseless: bool) -> str:
    """An alternative for the characters of ASCII and Windows-1252 that `atom` matches."""
    import regex

    alphabet = bytes(range(256)).decode("cp1252", "replace")
    either = regex.compile(f"{atom}|(?i:{atom})" if caseless else atom)
    members = "".join(f"\\x{match.start():02x}" for match in either.finditer(alphabet) if match[0] not in "\r\n")
    return f"|(?-u:[{members}])" if members else ""
