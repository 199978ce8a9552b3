"""What each model costs and accepts."""

import re
from dataclasses import replace

from mini_lsp.base.messages import Usage
from mini_lsp.settings import Settings

PRICES = {  # dollars a million tokens: input, output, cache read
    ("fable", (5, 2)): (8, 40, 0.20),
    ("fable", (5, 1)): (10, 50, 0.25),
    ("fable", (5, 0)): (10, 50, 1),
    ("mythos", (5, 1)): (10, 50, 0.25),
    ("mythos", (5, 0)): (10, 50, 1),
    ("opus", (5, 6)): (4, 20, 0.20),
    ("opus", (5, 5)): (4, 20, 0.20),
    **{("opus", version): (5, 25, 0.50) for version in ((5, 0), (4, 8), (4, 7), (4, 6), (4, 5))},
    ("sonnet", (5, 6)): (2, 10, 0.10),
    ("sonnet", (5, 5)): (2, 10, 0.10),
    ("sonnet", (5, 0)): (2, 10, 0.20),
    ("sonnet", (4, 6)): (3, 15, 0.30),
    ("sonnet", (4, 5)): (3, 15, 0.30),
    ("haiku", (5, 5)): (0.10, 0.50, 0.01),
    ("haiku", (4, 5)): (1, 5, 0.10),
}
HIGHEST = max(PRICES.values())
"""For any other Claude, so that `max_cost` holds."""
REGIONAL = 1.1
CACHE_WRITE, HOUR_WRITE = 1.25, 2
ASSUMED_WINDOW = 200_000


def _claude(model: str) -> tuple[str, tuple[int, int]] | None:
    """Its family and version. A cloud's id has more before and after them."""
    match = re.search(r"claude-([a-z]+)-(\d+)(?:[-.](\d{1,2}))?(?!\d)", model)
    return (match[1], (int(match[2]), int(match[3] or 0))) if match else None


def priced(model: str, usage: Usage, for_an_hour: int = 0) -> Usage:
    """`for_an_hour` is how many of the written tokens are cached that long."""
    if "claude" not in model.lower():
        return usage
    known = _claude(model)
    sent, received, cached = PRICES.get(known, HIGHEST) if known else HIGHEST
    written = CACHE_WRITE * (usage.cache_write - for_an_hour) + HOUR_WRITE * for_an_hour
    cost = sent * (usage.input + written) + received * usage.output + cached * usage.cache_read
    if known == ("haiku", (5, 5)) and usage.prompt > 100_000:
        cost *= 5
    if re.match(r"(?!global\.)[a-z-]+\.anthropic\.", model):  # Bedrock's profile for one region
        cost *= REGIONAL
    return replace(usage, cost=cost / 1e6)


def features(settings: Settings) -> set[str]:
    """The optional fields that this model takes. A model that is not Claude gets none."""
    if (known := _claude(settings.model)) is None:
        return set()
    family, version = known
    found = {"context_management", "ttl", "eager_input_streaming"}
    if version >= (4, 6):
        found.add("thinking")
    if settings.effort and version >= ((4, 5) if family == "opus" else (4, 6)):
        found.add("output_config")
    return found
