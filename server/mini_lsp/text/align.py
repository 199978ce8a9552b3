"""Which lines of two texts differ, in time that follows their size, placed as git would place them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

WINDOW = 2000
"""Lines. The best alignment takes quadratic time and stops all threads, so it gets no more than this at once."""
FARTHEST_SLIDE = 100

Flags = bytearray
"""1 for each line that is not in the other text, and a final 0."""


def differing(old: list[str], new: list[str]) -> tuple[Flags, Flags]:
    removed, added = bytearray(b"\1" * len(old) + b"\0"), bytearray(b"\1" * len(new) + b"\0")
    for i, j, size in _matches(old, new):
        removed[i : i + size] = added[j : j + size] = bytes(size)
    return removed, added


def runs(flags: Flags) -> Iterator[tuple[int, int, int]]:
    """The start and end of each run of changed lines, and how many unchanged lines precede it."""
    end = unchanged = 0
    while (start := flags.find(1, end)) >= 0:
        unchanged += start - end
        end = flags.find(0, start)
        yield start, end, unchanged


def slide(lines: list[str], flags: Flags, other: Flags) -> None:
    """Among equal lines a run could stand in several places. Join runs that can meet, and give each its best place."""
    opposite = {unchanged for _, _, unchanged in runs(other)}
    end = unchanged = 0
    while (start := flags.find(1, end)) >= 0:
        run = _Run(lines, flags, start, flags.find(0, start), unchanged + start - end)
        size = room = 0
        while size != run.end - run.start:  # one that has swallowed another may go farther
            size = run.end - run.start
            while run.up():
                pass
            room = 0
            while run.down():
                room += 1
        for _ in range(_best_rise(run, room, opposite)):
            run.up()
        end, unchanged = run.end, run.unchanged


class _Run:
    def __init__(self, lines: list[str], flags: Flags, start: int, end: int, unchanged: int) -> None:
        self.lines, self.flags, self.start, self.end, self.unchanged = lines, flags, start, end, unchanged

    def up(self) -> bool:
        if self.start == 0 or self.lines[self.start - 1] != self.lines[self.end - 1]:
            return False
        self.flags[self.start - 1], self.flags[self.end - 1] = 1, 0
        self.start, self.end = self.flags.rfind(0, 0, self.start - 1) + 1, self.end - 1
        self.unchanged -= 1
        return True

    def down(self) -> bool:
        if self.end == len(self.lines) or self.lines[self.start] != self.lines[self.end]:
            return False
        self.flags[self.start], self.flags[self.end] = 0, 1
        self.start, self.end = self.start + 1, self.flags.find(0, self.end)
        self.unchanged += 1
        return True


def _best_rise(run: _Run, room: int, opposite: set[int]) -> int:
    """Across from a change in the other text, so that the two are one hunk; else where blocks begin and end."""
    for rise in range(room + 1):
        if run.unchanged - rise in opposite:
            return rise

    def cost(rise: int) -> int:
        return _cut_cost(run.lines, run.start - rise) + _cut_cost(run.lines, run.end - rise)

    return min(range(min(room, FARTHEST_SLIDE) + 1), key=cost) if room else 0


def _cut_cost(lines: list[str], at: int) -> int:
    """A good cut is above a line with little indentation, and below a blank one."""
    below = next((line for line in lines[at : at + 20] if line.strip()), "")
    indentation = len(below.expandtabs()) - len(below.expandtabs().lstrip())
    blank_above = at == 0 or not lines[at - 1].strip()
    blank_below = at == len(lines) or not lines[at].strip()
    return 3 * indentation - (2 if blank_above else 1 if blank_below else 0)


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal lines: where each starts in both texts, and its length."""
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    yield 0, 0, head
    yield len(old) - tail, len(new) - tail, tail
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    i = j = 0
    for x, y in [*(_anchors(a, b) if max(len(a), len(b)) > WINDOW else []), (len(a), len(b))]:
        if x > i and y > j:
            for at_a, at_b, size in _by_window(a[i:x], b[j:y]):
                yield head + i + at_a, head + j + at_b, size
        if x < len(a):
            yield head + x, head + y, 1
        i, j = x + 1, y + 1


def _shared(a: list[str], b: list[str]) -> int:
    count, shortest = 0, min(len(a), len(b))
    while count + 256 <= shortest and a[count : count + 256] == b[count : count + 256]:
        count += 256
    while count < shortest and a[count] == b[count]:
        count += 1
    return count


def _anchors(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """Of the lines that stand once in each text, the most that are in the same order in both."""
    in_a, in_b = Counter(a), Counter(b)
    places = {line: j for j, line in enumerate(b) if in_b[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(a) if line in places and in_a[line] == 1]
    lowest_ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(lowest_ends, j)
        lowest_ends[length : length + 1] = [j]
        lengths.append(length)
    chain, wanted = [], len(lowest_ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]


def _by_window(a: list[str], b: list[str]) -> Iterator[tuple[int, int, int]]:
    if a == b:
        yield 0, 0, len(a)
        return
    if set(a).isdisjoint(b):
        return

    from rapidfuzz.distance import Indel

    i = j = 0
    while i < len(a) and j < len(b):
        blocks = Indel.editops(a[i : i + WINDOW], b[j : j + WINDOW]).as_matching_blocks()[:-1]
        is_last = i + WINDOW >= len(a) and j + WINDOW >= len(b)
        # What lies late in a window may match something beyond it, so it is looked at again.
        early = [block for block in blocks if is_last or min(block.a, block.b) < WINDOW // 2]
        yield from ((i + block.a, j + block.b, block.size) for block in early)
        if is_last:
            return
        past_a, past_b = (early[-1].a + early[-1].size, early[-1].b + early[-1].size) if early else (0, 0)
        if max(past_a, past_b) < WINDOW // 4:
            past_a = past_b = WINDOW // 2
        i, j = i + past_a, j + past_b
