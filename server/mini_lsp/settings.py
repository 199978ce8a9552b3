"""The settings, and the layers that they come from."""

import difflib
import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json
from mini_lsp.base.storage import DIRS
from mini_lsp.text.decoding import decode
from mini_lsp.text.lines import to_lf

Mode = Literal["plan", "ask", "edit", "auto"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Positive = Annotated[int, Field(gt=0)]
PROJECT_FILE = "mini.toml"
UNTRUSTED_KEYS = ("permissions.deny", "permissions.ask", "prompt.persona")
CODE_KEYS = {"tools", "context.providers", "context.filters"}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Permissions(Section):
    allow: list[str] = Field(default=[], description="Rules for calls that need no question.")
    ask: list[str] = Field(default=[], description="Rules for calls that always ask.")
    deny: list[str] = Field(default=[], description="Rules for calls that never run.")


class Commands(Section):
    writable: list[str] = Field(default=[], description="More folders that sandboxed commands may write.")
    env: list[str] = Field(default=[], description="Credential-like variables that commands may have.")
    overlay: bool = Field(default=True, description="Run sandboxed commands on an overlay, where there can be one.")
    max_processes: Positive = Field(default=8000, description="Processes and threads of one command on the overlay.")
    max_disk: float = Field(default=20, gt=0, le=10**6, description="Gigabytes that such a command may write.")


class Skills(Section):
    dirs: list[str] | None = Field(default=None, description="Folders of skills, in place of the usual ones.")
    catalog: list[str] | None = Field(default=None, description="The only skills to offer, by name.")
    active: list[str] = Field(default=[], description="Skills that are active from a conversation's start.")
    include_summary: bool = Field(default=True, description="Put the skills' names and descriptions in the prompt.")
    include_active: bool = Field(default=True, description="Put the bodies of `skills.active` in the prompt.")


class PromptTexts(Section):
    persona: str | None = Field(default=None, description="Replaces the built-in persona.")
    protocol: str | None = Field(default=None, description="Replaces the built-in tool protocol.")


class Context(Section):
    providers: list[str] | None = Field(default=None, description="The providers, in order, in place of the preset's.")
    filters: list[str] | None = Field(default=None, description="The filters, in order, in place of the preset's.")
    disable: list[str] = Field(default=[], description="Providers and filters to switch off.")
    max_messages: Positive | None = Field(default=None, description="The limit of the `message_count` filter.")
    token_budget: Positive | None = Field(default=None, description="The limit of the `token_budget` filter.")
    window: Positive | None = Field(
        default=None, description="The model's window in tokens, in place of the Models API's."
    )
    compact_at: Positive = Field(default=400_000, description="Summarise at this many tokens, or at 80% of the window.")


class McpServer(Section):
    type: Literal["stdio", "http", "streamable-http"] = "stdio"
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: float = Field(default=120, gt=0, description="Seconds that a call may take.")


class Settings(Section):
    model: str = Field(default="claude-opus-5-5", min_length=1, description="The model's id.")
    effort: Effort | None = Field(default=None, description="How hard the model thinks; by default, the model's own.")
    max_tokens: Positive = Field(
        default=16_000, description="The limit of one reply, until one is cut off. From effort `high`, 64,000."
    )
    subagent_model: str | None = Field(default=None, description="The model for `task`; by default, `model`.")
    base_url: str | None = Field(default=None, description="A server with the Messages API; by default, the SDK's own.")
    api_key_command: str | None = Field(default=None, description="A shell command that prints the API key.")
    retries: int = Field(default=6, ge=0, description="How often a request is tried again after a passing fault.")
    stall_timeout: float = Field(
        default=300, gt=0, description="Seconds of silence after which a reply is tried again."
    )
    editor_timeout: float = Field(
        default=30, gt=0, description="Seconds that the editor has to answer, from your last key."
    )
    question_timeout: float = Field(default=3600, gt=0, description="Seconds that the user has to answer, or to save.")
    max_steps: Positive = Field(default=2500, description="Requests to the model in one task.")
    max_cost: float = Field(default=50, gt=0, description="Dollars in one task, where the price is known.")
    mode: Mode = Field(default="edit", description="What runs without a question.")
    permissions: Permissions = Permissions.model_construct()
    sandbox: bool = Field(default=True, description="Confine commands.")
    snapshots: bool = Field(default=True, description="Record what commands change, for revert.")
    commands: Commands = Commands.model_construct()
    system_prompt: str | None = Field(default=None, description="Replaces the persona for one call site.")
    prompt: PromptTexts = PromptTexts.model_construct()
    skills: Skills = Skills.model_construct()
    context: Context = Context.model_construct()
    tools: list[str] = Field(default=[], description="Python functions to offer as tools.")
    mcp_servers: dict[str, McpServer] = Field(default={}, description="MCP servers, by name.")


@dataclass(frozen=True)
class Layers:
    """Settings by source, the later over the earlier. Each value has a dotted key, such as `prompt.persona`."""

    layers: tuple[tuple[str, Json], ...] = ()

    def add(
        self, source: object, values: Json, only: tuple[str, ...] | None = None, *, folder: Path | None = None
    ) -> Layers:
        """Python files are named relative to `folder`: by default the config folder, since ROOT needs trust."""
        flat = dict(flatten(values))
        try:
            Settings.model_validate(_nest(flat))
        except ValidationError as error:
            raise MiniError(f"{source}: " + " ".join(map(_explain, error.errors()))) from None
        for key in flat.keys() & CODE_KEYS:
            base = folder or DIRS.user_config_path
            if flat[key]:
                flat[key] = [str(base / os.path.expanduser(name)) if ".py:" in name else name for name in flat[key]]
        if only is not None:
            flat = {key: value for key, value in flat.items() if key in only}
        return Layers((*self.layers, (str(source), flat)))

    @cached_property
    def settings(self) -> Settings:
        merged: Json = {}
        for _, values in self.layers:
            merged = merge(merged, values)
        return Settings.model_validate(_nest(merged))

    @property
    def origins(self) -> dict[str, str]:
        return {key: source for source, values in self.layers for key in values}


def merge(earlier: Json, later: Json) -> Json:
    """By dotted key. The later value wins, except that lists of rules add up."""
    merged = dict(flatten(earlier))
    for key, value in flatten(later):
        merged[key] = list(dict.fromkeys([*merged.get(key, ()), *value])) if _adds_up(key) else value
    return merged


def user_file() -> Path:
    return DIRS.user_config_path / "config.toml"


def load(root: Path, project: bytes, *, trusted: bool) -> Layers:
    """The layers on disk. `project` is the content of mini.toml that trust was decided on."""
    layers = Layers()
    if Path.home().resolve().is_relative_to(root):
        layers = layers.add("the default for a home folder", {"mode": "ask"})
    if (user := user_file()).is_file():
        layers = layers.add(user, parse(user.read_bytes(), user))
    path = root / PROJECT_FILE
    return (
        layers.add(path, parse(project, path), None if trusted else UNTRUSTED_KEYS, folder=root) if project else layers
    )


def parse(data: bytes, path: Path) -> Json:
    try:
        return tomllib.loads(to_lf(decode(data, path).text))
    except tomllib.TOMLDecodeError as error:
        raise MiniError(f"{path} is not valid TOML: {error}") from None


def dotted_keys(section: type[Section] = Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key, with its field."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from dotted_keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _adds_up(key: str) -> bool:
    return key.startswith("permissions.")


def flatten(values: Json) -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key."""
    for key, value in values.items():
        field = Settings.model_fields.get(key)
        is_table = key == "mcp_servers" or (field is not None and isinstance(field.default, Section))
        if is_table and (isinstance(value, dict) or value == []):  # Lua sends an empty table as a list
            yield from ((f"{key}.{inner}", item) for inner, item in dict(value).items())
        else:
            yield key, value


def _nest(flat: Json) -> Json:
    nested: Json = {}
    for key, value in flat.items():
        section, dot, inner = key.partition(".")
        if not dot:
            nested[key] = value
        elif isinstance(table := nested.setdefault(section, {}), dict):
            table[inner] = value
    return nested


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        in_server = key.startswith("mcp_servers.")
        known = list(McpServer.model_fields) if in_server else [name for name, _ in dotted_keys()]
        return (
            f"`{key}` is not a setting; the nearest is `{_nearest(problem['loc'][-1] if in_server else key, known)}`."
        )
    choices = {"mode": get_args(Mode), "effort": get_args(Effort)}.get(key)
    nearest = f"; the nearest is `{_nearest(problem['input'], list(choices))}`" if choices else ""
    return f"`{key}` cannot be {problem['input']!r}. {problem['msg']}{nearest}."


def _nearest(word: object, choices: list[str]) -> str:
    return difflib.get_close_matches(str(word).lower(), choices, n=1, cutoff=0)[0]
