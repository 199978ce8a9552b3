"""Files by a few letters of their path, for completing a mention."""

from collections.abc import Iterable


def best_matches(names: Iterable[str], query: str, limit: int) -> list[str]:
    """Those that have the query's letters in order. It ranks best whole in the file's name, then in the path."""
    query = query.lower()

    def has_letters_in_order(name: str) -> bool:
        letters = iter(name.lower())
        return all(letter in letters for letter in query)

    def rank(name: str) -> tuple[bool, bool, int, str]:
        path = name.lower()
        return query not in path.rpartition("/")[2], query not in path, len(name), name

    return sorted(filter(has_letters_in_order, names), key=rank)[:limit]
