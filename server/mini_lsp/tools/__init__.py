"""What a tool is. Each one is a file beside this."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from mini_lsp.base.errors import MiniError
from mini_lsp.base.events import Ask, Emit
from mini_lsp.base.messages import Block, Json
from mini_lsp.changes.proposals import Proposal
from mini_lsp.changes.task import TaskChanges
from mini_lsp.execution.jobs import Jobs
from mini_lsp.execution.sandbox import Sandbox
from mini_lsp.policy.effects import Effects
from mini_lsp.policy.policy import Policy
from mini_lsp.settings import Settings
from mini_lsp.tools.mending import mend
from mini_lsp.workspace.files import Workspace
from mini_lsp.workspace.seen import SeenFile, SeenFiles

__all__ = ["OUTPUT_LIMIT", "Action", "Arguments", "Effects", "MiniError", "Output", "Scope", "Tool"]

OUTPUT_LIMIT = 50_000
"""Bytes in one result. The gate cuts what is longer, so a tool that can say how to get the rest stays below it."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


@dataclass(frozen=True)
class Scope:
    """What a call works with."""

    workspace: Workspace
    """Reads files as the user sees them."""
    changes: TaskChanges
    """The one way to change them."""
    seen: SeenFiles
    """What the model has seen of each file in this conversation."""
    sandbox: Sandbox
    jobs: Jobs
    current_policy: Callable[[], Policy]
    show: Callable[[str], None]
    """Sends live output to the user."""
    emit: Emit
    ask: Ask
    admit: Callable[[str, Sequence[Proposal]], Awaitable[dict[str, str]]]
    """Has the gate judge what this command changed on the overlay. Gives why, for each name that may not land."""
    load_skill: Callable[[str], dict[str, str]]
    investigate: Callable[[str], Awaitable[Output]]

    @property
    def policy(self) -> Policy:
        """As it is now: the user's answer about this very call may have added a rule since it was declared."""
        return self.current_policy()

    @property
    def settings(self) -> Settings:
        return self.policy.settings


@dataclass(frozen=True)
class Output:
    text: str
    ok: bool = True
    images: tuple[Block, ...] = ()
    diff: str = ""
    """For the user; the model knows what it asked for."""
    seen: tuple[SeenFile, ...] = ()
    notes: dict[str, str] = field(default_factory=dict)
    """Instructions, by key, that follow the results, where they do not count as data."""
    guesses: dict[Path, str] = field(default_factory=dict)
    """The encoding of each file that was read by a guess. The user and the model are told."""
    is_wait: bool = False
    """The call waited for something that has not happened yet, so to make it again is no loop."""


@dataclass(frozen=True)
class Action:
    """A call, declared but not yet run. Nothing may be read or changed until the gate calls `preview` or `run`."""

    title: str
    effects: Effects
    run: Callable[[], Awaitable[Output]]
    preview: Callable[[], Awaitable[str]] | None = None
    """The diff that `run` would make."""
    path: Path | None = None
    in_order: bool = False
    """It waits for the reply's end, as a call that writes does. Other reads may run while the reply streams."""
    uses_overlay: bool = False
    """It runs its command on the overlay, if `Sandbox.overlay_for` gives one."""


@dataclass(frozen=True)
class Tool[A: BaseModel]:
    name: str
    description: str
    arguments: type[A]
    declare: Callable[[A, Scope], Awaitable[Action]]
    schema: Json | None = None
    """For the model, in place of that of `arguments`."""
    needs: str | None = None
    """It is offered only where the editor has this extension of docs/protocol.md, or with "skills", where any exist."""
    declares_in_turn: bool = False
    """Its `declare` looks at the project, so it must wait until the calls before it have run."""
    streams_input: bool = False
    """Its input is long, so the API is to send it as it is written, for the user to see progress."""
    on_demand: bool = False
    """A conversation that has a tool which forwards can use it, without its definition in the prefix."""
    forwards: bool = False
    """A call of it stands for one of the tool `name` with `arguments`, which is what rules and the user see."""

    @cached_property
    def definition(self) -> Json:
        schema = self.schema or _lean(self._full_schema, self._full_schema.get("$defs", {}))
        eager = {"eager_input_streaming": True} if self.streams_input else {}
        return {"name": self.name, "description": self.description, "input_schema": schema, **eager}

    def parse(self, given: Json) -> A:
        """Raises ValidationError if even mending does not make them valid."""
        with suppress(ValidationError):
            return self.arguments.model_validate(given)
        return self.arguments.model_validate(mend(given, self._full_schema))

    @cached_property
    def _full_schema(self) -> Json:
        return self.schema or self.arguments.model_json_schema()


def _lean(schema: Json, definitions: Json, within: tuple[str, ...] = ()) -> Json:
    """The schema less what tells the model nothing, since every request pays for it."""
    if reference := schema.get("$ref"):
        target = definitions[reference.rpartition("/")[2]] if reference not in within else {"type": "object"}
        return _lean(target, definitions, (*within, reference))
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        return _lean({**options[0], **{k: v for k, v in schema.items() if k != "anyOf"}}, definitions, within)
    lean: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "properties":
            lean[key] = {name: _lean(inner, definitions, within) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "prefixItems"):
            lean[key] = [_lean(option, definitions, within) for option in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            lean[key] = _lean(value, definitions, within)
        elif key in ("minItems", "minLength") and value == 1:
            continue
        elif key not in ("title", "$defs", "additionalProperties") and (key != "default" or value):
            lean[key] = value
    return lean
