"""Tools' settings files, less their credentials. A tool fails without such a file, or with one that it cannot open."""

import re
lazy from xml.etree import ElementTree

from mini_lsp.base.paths import names

_NAME = r"(?:token|secret|pass|pwd|key|auth(?!or)|credential|header|cookie|webhook)"
_LOGIN = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|(?<=http://)[^/\s]+@|(?<=https://)[^/\s]+@")
_VALUE = re.compile(rf"{_NAME}\w*[\s\"']*[=:]|bearer |\b(sk-|gh[pousr]_|github_pat_|glpat-|xox.-)\S{{16}}", re.I)
_TOML_SECRET = re.compile(
    rf"""({_NAME}[\w"'-]*\s*=\s*)(\"\"\".*?\"\"\"|'''.*?'''|"(?:\\.|[^"\\])*"|'[^']*')""", re.I | re.DOTALL
)
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=:]?[ \t]*(.*?)\r?$", re.MULTILINE)
_PLAIN_PROPERTY = re.compile(r"(org\.gradle|kotlin|android)\..*|.*=(true|false)|.*url=https?://[^?]*", re.I)
_MAVEN_KEPT = names(
    """
    localRepository offline pluginGroups pluginGroup mirrors mirror mirrorOf id url layout profiles profile activation
    activeByDefault activeProfiles activeProfile repositories repository pluginRepositories pluginRepository
    releases snapshots enabled updatePolicy blocked
    """
)


def is_credential(name: str, value: str) -> bool:
    return bool(re.search(_NAME, name, re.I) or _LOGIN.search(value) or _VALUE.search(value))


def toml(data: bytes) -> bytes:
    return _LOGIN.sub("", _TOML_SECRET.sub(r'\1"withheld"', data.decode("latin-1"))).encode("latin-1")


def urls(data: bytes) -> bytes:
    return _LOGIN.sub("", data.decode("latin-1")).encode("latin-1")


def script(data: bytes) -> bytes:
    """A program cannot be cut, so it is all or nothing."""
    text = data.decode("latin-1")
    return b"" if is_credential(text, text) else data


def gradle_properties(data: bytes) -> bytes:
    """Every name stays, since a build fails on a missing property even where it will not publish."""
    lines = []
    for name, value in _PROPERTY.findall(re.sub(r"\\\r?\n[ \t]*", "", data.decode("latin-1"))):
        is_plain = _PLAIN_PROPERTY.fullmatch(f"{name}={value}") and not is_credential(name, value)
        lines.append(f"{name}={value if is_plain else 'withheld'}\n")
    return "".join(lines).encode("latin-1")


def maven_settings(data: bytes) -> bytes:
    """Maven uses a downloaded file only while it knows the repository or mirror that the file came from."""
    try:
        return _maven_element("settings", ElementTree.fromstring(data)).encode("ascii", "xmlcharrefreplace")
    except ElementTree.ParseError, ValueError, LookupError:
        return b"<settings/>"


def _maven_element(tag: str, element: ElementTree.Element) -> str:
    children = ((child.tag.rpartition("}")[2], child) for child in element)
    inner = "".join(_maven_element(name, child) for name, child in children if name in _MAVEN_KEPT)
    text = _LOGIN.sub("", (element.text or "").strip()).replace("&", "&amp;").replace("<", "&lt;")
    return f"<{tag}>{text}{inner}</{tag}>"
