"""Mends the slips that models make in a call's arguments, where the schema leaves one thing that they can mean.

All else stays as it is, for validation to refuse.
"""

import json
from typing import Any

from mini_lsp.base.errors import MiniError
from mini_lsp.base.messages import Json

OTHER_NAMES = {
    "file_path": "path",
    "notebook_path": "path",
    "source": "path",
    "destination": "to",
    "old_str": "old_string",
    "new_str": "new_string",
    "file_text": "content",
    "cmd": "command",
    "run_in_background": "background",
    "dangerouslyDisableSandbox": "outside",
    "task_id": "id",
    "bash_id": "id",
    "include": "glob",
    "skill": "name",
}
"""As Claude Code's tools and Anthropic's own call them."""
HARMLESS = ("description", "explanation", "reason", "justification", "subagent_type")
"""Dropped where the tool has no use for them. Any other extra may ask for something that would then not happen."""
MOST_NESTED = 20

_TYPES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    str: {"string"},
    list: {"array"},
    dict: {"object"},
}


def mend(arguments: Json, schema: Json) -> Json:
    mended: Json = _Mender(schema).value(arguments, schema)
    return mended if isinstance(mended, dict) else arguments


class _Mender:
    def __init__(self, whole: Json) -> None:
        self._whole = whole

    def value(self, value: Any, schema: object, depth: int = 0) -> Any:
        shapes = self._shapes(schema)
        if not shapes or depth > MOST_NESTED:
            return value
        if isinstance(value, str) and "string" not in shapes:
            value = _parsed(value, shapes)
        if "array" in shapes and value is not None and not _fits(value, shapes):
            value = [value]
        if isinstance(value, list) and len(shapes.get("array", ())) == 1:
            return [self.value(item, shapes["array"][0].get("items"), depth + 1) for item in value]
        if isinstance(value, dict) and len(shapes.get("object", ())) == 1:
            return self._object(value, shapes["object"][0], depth + 1)
        return value

    def _object(self, given: Json, schema: Json, depth: int) -> Json:
        known = _properties(schema)
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        is_closed = schema.get("additionalProperties") is False
        mended: Json = {}
        for name, value in given.items():
            usual = OTHER_NAMES.get(name, "")
            is_meant = usual in known and (is_closed or usual in required)
            if name not in known and is_meant and (given | mended).get(usual) in (None, value):
                name = usual
            if name not in known:
                if not (is_closed and (name in HARMLESS or value is None)):
                    mended[name] = value
            elif value is not None or (name not in mended and self._allows_null(known[name])):
                mended[name] = self.value(value, known[name], depth)
        missing = [name for name in known if name in required and name not in mended]
        if len(missing) == 1:
            return self._gathered(mended, known, missing[0], depth)
        return mended

    def _gathered(self, given: Json, known: Json, missing: str, depth: int) -> Json:
        """With the extras as the one item of the missing list, if they are just that."""
        extras = {name: value for name, value in given.items() if name not in known}
        for array in self._shapes(known[missing]).get("array", ()):
            for shape in self._shapes(array.get("items")).get("object", ()):
                item = self._object(extras, shape, depth + 1) if extras and depth <= MOST_NESTED else {}
                if item and item.keys() <= _properties(shape).keys():
                    return {name: value for name, value in given.items() if name in known} | {missing: [item]}
        return given

    def _allows_null(self, schema: object) -> bool:
        shapes = self._shapes(schema)
        return not shapes or "null" in shapes

    def _shapes(self, schema: object) -> dict[str, list[Json]]:
        """For each type that it allows, the schemas of that type. Empty if it may allow any."""
        shapes: dict[str, list[Json]] = {}
        waiting: list[Any] = [schema]
        followed: list[str] = []
        while waiting:
            match shape := waiting.pop():
                case {"nullable": True}:  # OpenAPI's, which some MCP servers pass on
                    return {}
                case {"$ref": str(reference)} if reference not in followed:
                    followed.append(reference)
                    waiting.append(self._target(reference))
                case {"anyOf": list(options)} | {"oneOf": list(options)}:
                    waiting += options
                case {"type": str() | list() as types}:
                    for each in [types] if isinstance(types, str) else types:
                        shapes.setdefault(str(each), []).append(shape)
                case _:
                    return {}
        return shapes

    def _target(self, reference: str) -> object:
        found: object = self._whole if reference.startswith("#") else None
        for key in reference.split("/")[1:]:
            found = found.get(key) if isinstance(found, dict) else None
        return found


def _parsed(text: str, shapes: dict[str, list[Json]]) -> object:
    """The value that the text spells, if that fits; else the text."""
    try:
        parsed = json.loads(text, strict=False, parse_constant=int)  # which refuses NaN
    except json.JSONDecodeError as error:
        if "object" in shapes and "array" not in shapes and text.lstrip().startswith(("[", "{")):
            raise MiniError(
                f"An argument is JSON in a string, and that JSON is broken. {error.msg.removesuffix(' at')} after "
                f"`{text[: error.pos][-40:]}`. Send the array or object itself, not a string."
            ) from None
        return text
    except ValueError, RecursionError:
        return text
    return parsed if _fits(parsed, shapes) else text


def _properties(schema: Json) -> Json:
    """A schema of an MCP server's may be malformed."""
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _fits(value: object, shapes: dict[str, list[Json]]) -> bool:
    return not _TYPES[type(value)].isdisjoint(shapes)
