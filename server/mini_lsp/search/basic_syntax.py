r"""Patterns in grep's basic syntax, such as `apple\|pear`, where a backslash makes an operator."""

import re

_TOKEN = re.compile(
    r"""\(\?i\) | \[\^?+\]?+(?:\[:\w+:\]|[^\]])*+\] | \\\{\d+,?\d*\\\}
      | (?:\\\|){2,} | (?:\\\+){2,} | \s\\[|+?]\s  # code, such as `C\+\+` or `a \| b`
      | \\?.""",
    re.VERBOSE | re.DOTALL,
)
_OPERATORS = {r"\|": "|", r"\+": "+", r"\?": "?", r"\<": r"\b", r"\>": r"\b"}
_PLAIN = {"(": r"\(", ")": r"\)"}
_SURE = re.compile(r"\\\||\\\{\d|\\<\w+\\>|(?:[].]|\\[wsd)])\\\+")


def translated(pattern: str) -> str | None:
    """None where nothing in it would be an operator there, or it has the `|` of the usual syntax."""
    tokens: list[str] = _TOKEN.findall(pattern)
    operators = [_OPERATORS.get(token) or _count(token) for token in tokens]
    if "|" in tokens or not any(operators):
        return None
    # Models mix the two, as in `def total\(\|class`, so only a pair that an operator needs is a group.
    opened = []
    for at, token in enumerate(tokens):
        if token == r"\(":
            opened.append(at)
        elif token == r"\)" and opened:
            start, following = opened.pop(), operators[at + 1 : at + 2]
            if "|" in operators[start:at] or (any(following) and following not in (["|"], [r"\b"])):
                operators[start], operators[at] = "(", ")"
    return "".join(operator or _PLAIN.get(token, token) for token, operator in zip(tokens, operators, strict=True))


def is_sure(pattern: str) -> bool:
    r"""`colou\?r` looks the same as `name\?:`, which means what it says."""
    return bool(_SURE.search(pattern))


def _count(token: str) -> str | None:
    return token.replace("\\", "") if token.startswith(r"\{") and token.endswith(r"\}") else None
