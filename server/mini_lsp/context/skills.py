"""Agent Skills: folders with a SKILL.md, whose body the model sees only once it is wanted."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy import yaml

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.paths import real
from mini_lsp.context.sources import confine, find, footnote, lineage, read, skipped
from mini_lsp.text.decoding import warning

FOLDERS = (".agents/skills", ".claude/skills")
DESCRIPTION_LIMIT = 1024
_NAME = re.compile(r"\w[\w.:-]{0,63}")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PROSE = re.compile(r"""^((?:description|when_to_use|compatibility):(?= +[^\s|>"'\[{])|argument-hint:)""", re.MULTILINE)
_PLACE = re.compile(r"\$(?:\{CLAUDE_SKILL_DIR\}|ARGUMENTS\[(\d+)\]|(\w+))")
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str
    offered: bool = True
    """Whether the model may choose it. The user always may."""
    parameters: tuple[str, ...] = ()
    """The names that the body has for its arguments, in order."""
    guess: str | None = None
    """The encoding of its SKILL.md, if that is a guess."""

    def block(self, arguments: str = "") -> str:
        arguments = arguments.strip()
        words = ["".join(groups) for groups in _WORD.findall(arguments)]
        positions = {str(at): at for at in range(len(words))} | {name: at for at, name in enumerate(self.parameters)}
        unplaced = set(range(len(words)))

        def fill(place: re.Match[str]) -> str:
            key = place[1] or place[2]
            if key is None:
                return str(self.folder)
            if key == "ARGUMENTS":
                unplaced.clear()
                return arguments
            if key not in positions:  # a price, or a shell variable
                return place[0]
            unplaced.discard(positions[key])
            return words[positions[key]] if positions[key] < len(words) else ""

        body = _PLACE.sub(fill, self.body) + footnote(self.folder / "SKILL.md", self.guess)
        rest = f"\n\nArguments: {arguments}" if unplaced else ""
        return f"# Skill {self.name}\n\nIts own files are in {self.folder}\n\n{body}{rest}"


def discover(
    root: Path, dirs: Sequence[str] | None = None, catalog: Sequence[str] | None = None
) -> tuple[dict[str, Skill], list[str]]:
    """The skills, sorted by name, and what was wrong. Of two with one name, the first found wins."""
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for path, within in _files(real(root), dirs, problems):
        try:
            skill, remarks = _load(path, within)
        except MiniError as cause:
            if catalog is None or path.parent.name in catalog:
                problems.append(skipped(path, cause))
            continue
        if catalog is not None and skill.name not in catalog:
            continue
        first = skills.setdefault(skill.name, skill)
        if first is skill:
            problems += remarks
        elif first.body != skill.body:
            problems.append(f"Skipped {path}: the skill in {first.folder} has the same name.")
    problems += [
        f"`skills.catalog` names `{name}`, which was not found." for name in catalog or () if name not in skills
    ]
    return dict(sorted(skills.items())), list(dict.fromkeys(problems))


def _files(root: Path, dirs: Sequence[str] | None, problems: list[str]) -> Iterator[tuple[Path, Path | None]]:
    """Each SKILL.md, with the repository that it must stay inside if it is the project's."""
    folders = lineage(root)
    own = [real(Path.home()) / name for name in FOLDERS]
    usual = [*(folder / name for folder in reversed(folders) for name in FOLDERS), *own]
    for place in usual if dirs is None else [Path(os.path.abspath(root / os.path.expanduser(name))) for name in dirs]:
        try:
            names = sorted(os.listdir(place))
        except OSError as error:
            if dirs is not None or os.path.lexists(place):
                problems.append(f"Skipped the skills in {place}: {error.strerror}.")
            continue
        within = folders[0] if place.is_relative_to(folders[0]) and place not in own else None
        for name in names:
            if path := find(place / name, "SKILL.md"):
                yield path, within


def _load(path: Path, within: Path | None) -> tuple[Skill, list[str]]:
    folder = confine(path.parent, within)
    decoded = read(path, within)
    text = decoded.text
    if not (match := _FRONT_MATTER.match(text)):
        raise MiniError("it does not start with front matter between two `---` lines")
    fields, remarks = _fields(match[1]), []
    name, description = _line(fields, "name") or path.parent.name, _line(fields, "description")
    if not description:
        raise MiniError("it has no `description`")
    if not _NAME.fullmatch(name):
        name = "-".join(re.findall(r"\w+", path.parent.name))[:64] or "skill"
        remarks.append(f"{path}: a name is up to 64 letters, digits and hyphens, so this skill is called `{name}`.")
    description = f"{description} {_line(fields, 'when_to_use')}".strip()
    if len(description) > DESCRIPTION_LIMIT:
        remarks.append(f"{path}: the model sees only the first {DESCRIPTION_LIMIT:,} characters of the description.")
    offered = _line(fields, "disable-model-invocation").lower() not in ("true", "yes", "on", "1")
    declared = fields.get("arguments", "")
    parameters = tuple(
        each for each in (declared.split() if isinstance(declared, str) else declared) if isinstance(each, str)
    )
    body = text[match.end() :].strip("\n")
    if decoded.guess:
        remarks.append(warning({str(path): decoded.guess}))
    return Skill(name, description[:DESCRIPTION_LIMIT], folder, body, offered, parameters, decoded.guess), remarks


def _fields(front_matter: str) -> Json:
    # People write prose with `: ` and ` #` in it unquoted, and other agents take that. A block scalar keeps it whole.
    try:
        fields = yaml.load(_PROSE.sub("\\1 >1\n ", front_matter), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise MiniError(f"its front matter is not valid YAML ({cause})") from None
    if not isinstance(fields, dict):
        raise MiniError("its front matter is not `key: value` lines")
    return fields


def _line(fields: Json, key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise MiniError(f"its `{key}` is not text; put it in quotes")
    return " ".join(value.split())
