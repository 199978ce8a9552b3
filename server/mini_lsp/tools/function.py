"""The user's own tools: a typed Python function, or a `Tool`."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model
from pydantic_core import to_json

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json, encode
from mini_lsp.policy.effects import Effects
from mini_lsp.text.display import visible
from mini_lsp.tools import Action, Arguments, Output, Scope, Tool
from mini_lsp.workspace.files import Workspace

_NAME = re.compile(r"\w{1,64}", re.ASCII)


def read_only[F: Callable[..., object]](function: F) -> F:
    """Declares that a function changes nothing, and reads no file but those that its `Path` parameters name."""
    vars(function)["mini_read_only"] = True
    return function


def from_function(function: Callable[..., object]) -> Tool[Any]:
    """Its name, docstring and annotations are what the model sees. Raises `MiniError` if they will not do."""
    name = getattr(function, "__name__", type(function).__name__)

    async def declare(arguments: Arguments, scope: Scope) -> Action:
        given = {
            str(field.alias): _anchor(getattr(arguments, key), scope.workspace)
            for key, field in type(arguments).model_fields.items()
        }
        effects = Effects(reads=tuple(_paths(given)), opaque=not getattr(function, "mini_read_only", False))
        shown = arguments.model_dump(mode="json", by_alias=True, exclude_unset=True, fallback=str)
        return Action(spell_out(name, shown), effects, lambda: _call(function, given))

    try:
        tool = Tool(name, inspect.getdoc(function) or "", _model(name, function), declare)
        if not tool.definition["description"]:
            raise MiniError("it needs a docstring, which tells the model what it is for.")
    except Exception as error:  # annotations are the user's code, and may raise anything
        first_line = str(error).partition("\n")[0]
        raise MiniError(f"`{name}` cannot be a tool: {first_line}") from error
    return tool


def checked(tool: Tool[Any]) -> Tool[Any]:
    """A user's own `Tool`. Raises `MiniError` if it would spoil every request, or could never run."""
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", str(tool.name)):
        raise MiniError(f"its name `{tool.name}` is not up to 64 ASCII letters, digits, hyphens and underscores.")
    if not (isinstance(tool.arguments, type) and issubclass(tool.arguments, BaseModel)):
        raise MiniError("its `arguments` must be a subclass of `Arguments`.")
    try:
        encode(tool.definition)
    except Exception as error:  # the schema comes from the user's annotations
        raise MiniError(f"it has no JSON schema: {error}") from error
    return tool


def spell_out(name: str, arguments: Json) -> str:
    """The whole call on one line, since this is all that the user has to judge it by."""
    return visible(f"{name} {encode(arguments).decode()}")


def _model(name: str, function: Callable[..., object]) -> type[Arguments]:
    if not inspect.isroutine(function):
        raise MiniError("it is not a function.")
    parameters = inspect.signature(function, eval_str=True).parameters
    if wrong := [word for word in (name, *parameters) if not _NAME.fullmatch(word)]:
        raise MiniError(f"the name `{wrong[0]}` is not up to 64 ASCII letters, digits and underscores.")
    fields: dict[str, Any] = {}
    for at, parameter in enumerate(parameters.values()):
        by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not by_name or parameter.annotation is parameter.empty:
            raise MiniError(f"its parameter `{parameter.name}` must have a type and be passed by name.")
        default = ... if parameter.default is parameter.empty else parameter.default
        # By alias, because pydantic keeps names such as `json` and `schema` for itself.
        fields[f"field{at}"] = Annotated[parameter.annotation, Field(alias=parameter.name)], default
    return create_model(name, __base__=Arguments, **fields)


def _anchor(value: object, workspace: Workspace) -> object:
    """Paths start at ROOT, as for every tool. The server's own working folder may be any."""
    if isinstance(value, dict):
        return {key: _anchor(item, workspace) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset) and any(_paths(value)):
        return type(value)(_anchor(item, workspace) for item in value)
    return workspace.resolve(str(value)) if isinstance(value, Path) else value


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


async def _call(function: Callable[..., object], arguments: Json) -> Output:
    try:
        result = await asyncio.to_thread(function, **arguments)
        result = await result if inspect.isawaitable(result) else result
        if isinstance(result, Output):
            return result
        text = _as_text(result)
    except (Exception, SystemExit) as error:
        return Output(f"{type(error).__name__}: {error}", ok=False)
    return Output(text if text.strip() else "Done, with no output.")


def _as_text(result: object) -> str:
    if result is None:
        return ""
    return result if isinstance(result, str) else to_json(result, fallback=str).decode()
