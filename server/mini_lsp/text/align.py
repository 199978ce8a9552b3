"""Which lines of two texts differ, in time that follows their size, placed as git would place them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

lazy from rapidfuzz.distance import Indel

WINDOW = 2000
"""Lines. The best alignment takes quadratic time and stops all threads, so it gets no more than this at once."""
MOST_ANCHORS = 10_000
"""In a longer text, lines at even distances are tried first. Tables of all its lines would outgrow the CPU's cache."""
FARTHEST_SLIDE = 100
STRIDE = 256
"""Lines that are compared at once, which is much faster than one by one."""

Flags = bytearray
"""1 for each line that is not in the other text, and a final 0."""


def differing(old: list[str], new: list[str]) -> tuple[Flags, Flags]:
    """Which lines of `old` were removed, and which of `new` were added."""
    removed = bytearray(b"\1" * len(old) + b"\0")
    added = bytearray(b"\1" * len(new) + b"\0")
    for in_old, in_new, size in _matches(old, new, len(old) // MOST_ANCHORS + 1):
        removed[in_old : in_old + size] = bytes(size)
        added[in_new : in_new + size] = bytes(size)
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
        room = run.sink()
        for _ in range(_best_rise(run, room, opposite)):
            run.up()
        end = run.end
        unchanged = run.unchanged


@dataclass
class _Run:
    """A run of changed lines. It can move by a line where the line that it takes in equals the one that it lets go."""

    lines: list[str]
    flags: Flags
    start: int
    end: int
    unchanged: int
    """How many unchanged lines precede it."""

    def up(self) -> bool:
        """Says whether it could move. It joins a run that it meets."""
        if self.start == 0 or self.lines[self.start - 1] != self.lines[self.end - 1]:
            return False
        self.flags[self.start - 1] = 1
        self.flags[self.end - 1] = 0
        self.start = self.flags.rfind(0, 0, self.start - 1) + 1
        self.end -= 1
        self.unchanged -= 1
        return True

    def down(self) -> bool:
        if self.end == len(self.lines) or self.lines[self.start] != self.lines[self.end]:
            return False
        self.flags[self.start] = 0
        self.flags[self.end] = 1
        self.start += 1
        self.end = self.flags.find(0, self.end)
        self.unchanged += 1
        return True

    def sink(self) -> int:
        """Joins all the runs that it can reach, and stops at its lowest place. Returns how far it could rise."""
        while True:
            size = self.end - self.start
            while self.up():
                pass
            room = 0
            while self.down():
                room += 1
            if size == self.end - self.start:  # one that has joined another may go farther
                return room


def _best_rise(run: _Run, room: int, opposite: set[int]) -> int:
    """The best place is across from a change in the other text, which makes one hunk. Next best is a block's edge."""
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
    if blank_above:
        return 3 * indentation - 2
    if blank_below:
        return 3 * indentation - 1
    return 3 * indentation


def _matches(old: list[str], new: list[str], distance: int) -> Iterator[tuple[int, int, int]]:
    """Runs of equal lines: where each starts in both texts, and its length.

    A long text is cut at lines that are `distance` apart, and its long pieces at any line. With 0, it is not cut.
    """
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    yield 0, 0, head
    yield len(old) - tail, len(new) - tail, tail
    a = old[head : len(old) - tail]
    b = new[head : len(new) - tail]
    if distance == 0 or max(len(a), len(b)) <= WINDOW:
        for at_a, at_b, size in _by_window(a, b):
            yield head + at_a, head + at_b, size
        return
    from_a = from_b = 0
    for to_a, to_b in [*_anchors(a, b, distance), (len(a), len(b))]:
        if to_a > from_a and to_b > from_b:
            for at_a, at_b, size in _matches(a[from_a:to_a], b[from_b:to_b], 1 if distance > 1 else 0):
                yield head + from_a + at_a, head + from_b + at_b, size
        if to_a < len(a):
            yield head + to_a, head + to_b, 1
        from_a, from_b = to_a + 1, to_b + 1


def _shared(a: list[str], b: list[str]) -> int:
    """How many lines at their start are equal."""
    shortest = min(len(a), len(b))
    count = 0
    while count + STRIDE <= shortest and a[count : count + STRIDE] == b[count : count + STRIDE]:
        count += STRIDE
    while count < shortest and a[count] == b[count]:
        count += 1
    return count


def _anchors(a: list[str], b: list[str], distance: int) -> list[tuple[int, int]]:
    """Of the lines that stand once in each text, the most that are in the same order in both."""
    tried = {a[i]: i for i in range(0, len(a), distance)}
    found_in_b = [(line, j) for j, line in enumerate(b) if line in tried]
    in_a = Counter(line for line in a if line in tried)
    in_b = Counter(line for line, _ in found_in_b)
    pairs = sorted((tried[line], j) for line, j in found_in_b if in_a[line] == in_b[line] == 1)
    # The longest increasing subsequence, by patience sorting.
    lowest_ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(lowest_ends, j)
        lowest_ends[length : length + 1] = [j]
        lengths.append(length)
    chain = []
    wanted = len(lowest_ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]


def _by_window(a: list[str], b: list[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal lines, found in at most WINDOW lines of each text at a time."""
    if set(a).isdisjoint(b):
        return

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
