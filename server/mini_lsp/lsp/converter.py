"""lsprotocol's converter, made to read what real clients send. Each hook says what would happen without it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any, get_args, get_origin

import attrs
import cattrs
from lsprotocol import converters, types
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
)

from mini_lsp.base.messages import Json

PartialChange = types.TextDocumentContentChangePartial
WholeChange = types.TextDocumentContentChangeWholeDocument


def create_converter() -> cattrs.Converter:
    """Detailed validation would add 20 ms to `initialize`."""
    converter = converters.get_converter(cattrs.Converter(detailed_validation=False))

    # pygls would turn the JSON of mini's own methods into named tuples, and rename keys such as `class`.
    for kind in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
        converter.register_structure_hook(kind, _keep_json)
        converter.register_unstructure_hook(kind, lambda message: attrs.asdict(message, recurse=False))

    def drop_if_invalid(optional: Any) -> Callable[[Any, Any], Any]:
        """lsprotocol would refuse all of `initialize` for one capability with a value that it does not know."""
        (kind,) = set(get_args(optional)) - {NoneType}

        def structure(value: Any, _: Any) -> Any:
            try:
                return None if value is None else converter.structure(value, kind)
            except Exception:  # cattrs passes on whatever a field's own parser raises
                return None

        return structure

    def skip_invalid_items(sequence: Any) -> Callable[[Any, Any], Any]:
        """lsprotocol would refuse a whole list for one item, though LSP says to ignore unknown values."""
        (kind,) = get_args(sequence)

        def structure(values: Any, _: Any) -> list[Any]:
            if not isinstance(values, list):
                raise TypeError
            items = []
            for value in values:
                with suppress(Exception):
                    items.append(converter.structure(value, kind))
            return items

        return structure

    def structure_change(change: Json, _: Any) -> PartialChange | WholeChange:
        """lsprotocol would refuse a whole text that comes with `range: null`."""
        if change.get("range") is None:
            return converter.structure(change, WholeChange)
        return converter.structure(change, PartialChange)

    converter.register_structure_hook_factory(_is_optional, drop_if_invalid)
    converter.register_structure_hook(PartialChange | WholeChange, structure_change)
    converter.register_structure_hook_factory(_is_list_of_independent_items, skip_invalid_items)
    converter.register_structure_hook(str, _text)

    # lsprotocol would insist on a name, a language and a version, which mini can do without.
    converter.register_structure_hook(types.WorkspaceFolder, lambda data, kind: kind(_text(data["uri"]), ""))
    converter.register_structure_hook(
        types.TextDocumentItem, lambda data, kind: kind(_text(data["uri"]), "", _version(data), _text(data["text"]))
    )
    converter.register_structure_hook(
        types.VersionedTextDocumentIdentifier, lambda data, kind: kind(_version(data), _text(data["uri"]))
    )
    return converter


def _text(value: object, kind: Any = str) -> Any:
    """cattrs would make the word "None" of a null. `kind` may be an enum of strings."""
    if not isinstance(value, str):
        raise TypeError
    return kind(value)


def _version(document: Json) -> int | None:
    version = document.get("version")
    return int(version) if isinstance(version, int | float) else None


def _keep_json(message: Json, kind: Any) -> Any:
    return kind(**{field.name: message.get(field.name) for field in attrs.fields(kind)})


def _is_optional(kind: Any) -> bool:
    return len(get_args(kind)) == 2 and NoneType in get_args(kind)


def _is_list_of_independent_items(kind: Any) -> bool:
    """Each change of a text builds on the one before."""
    return get_origin(kind) is Sequence and get_args(kind) != (PartialChange | WholeChange,)
