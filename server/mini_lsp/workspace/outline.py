"""A file's symbols, as a language server gives them, in the file's order and without locals."""

from mini_lsp.base.messages import Json

SHOWN = 400
NAME_LIMIT = 200
HAVE_LOCALS = ("function", "method", "constructor", "property", "field", "variable", "constant")

Place = tuple[int, int]


def outline(symbols: list[Json]) -> str:
    rows: list[str] = []
    around: list[Json] = []
    outer_first = sorted(symbols, key=lambda symbol: _edge(symbol, "end"), reverse=True)
    for symbol in sorted(outer_first, key=lambda symbol: _edge(symbol, "start")):
        around = [outer for outer in around if _holds(outer, symbol)]
        if not any(outer["kind"] in HAVE_LOCALS for outer in around):
            line = symbol["range"]["start"]["line"] + 1
            rows.append(f"{line}: {'  ' * len(around)}{symbol['kind']} {symbol['name'][:NAME_LIMIT]}")
        around.append(symbol)
    rows = list(dict.fromkeys(rows))
    if len(rows) > SHOWN:
        rows[SHOWN:] = [f"[{len(rows) - SHOWN} more]"]
    return "\n".join(rows) or "None found."


def _holds(outer: Json, inner: Json) -> bool:
    """`inner` starts no earlier. Names that one statement declares may share its extent."""
    is_same = all(_edge(outer, side) == _edge(inner, side) for side in ("start", "end"))
    return _edge(inner, "end") <= _edge(outer, "end") and not is_same


def _edge(symbol: Json, side: str) -> Place:
    place = (symbol.get("extent") or symbol["range"])[side]
    return place["line"], place["character"]
