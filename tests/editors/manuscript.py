"""A file that the model and the user write at once, and the text that it must then have.

Each has parts of their own, so the text does not depend on the order in which keys and edits reach the editor.
"""

import itertools
import random
import re

from tests.rig.api import edit

LAYOUT = """\
{above}
-- a
{0}
-- b
{1}
-- c
{2}
{beside}
{3}
-- d
{4}{within}
-- e
{5}
-- f
{6}
-- g
{below}
"""
PLACES = ("above", "beside", "below", "within")
"""Where the user types: far from the model's lines, between two of them, or at the end of one."""
SHARED = 4
NEAR = {"beside": (2, 3), "within": (SHARED,)}
MODEL_TEXT = "<[^>]*>"


class Manuscript:
    def __init__(self, chance):
        self.chance, self.serial, self.numbers = chance, itertools.count(), itertools.count(1000)
        self.typist = random.Random(chance.random())  # how much is typed must not change the model's edits
        self.blocks = [[self.new_line()] for _ in range(7)]
        self.typed = {place: f"{place}:" for place in PLACES} | {"within": " 🙂:"}

    def new_line(self):
        """Of any length, since Helix keeps the cursor's place in a replacement of the same length, but in no other."""
        return f"<{'é' * self.chance.randint(1, 4)} {next(self.serial)}>"

    def text(self, **typed):
        return LAYOUT.format(*map("\n".join, self.blocks), **self.typed | typed)

    def model_text(self):
        return re.findall(MODEL_TEXT, self.text())

    def line_of(self, place):
        """The line at whose end the user goes on typing."""
        return self.text(**{place: self.typed[place] + "\0"}).partition("\0")[0].count("\n")

    def next_word(self, place):
        """A number, since no editor completes or corrects one. It is new, so that it shows where a key went."""
        word = "\n" if place != "within" and self.typist.random() < 0.5 else " "
        word += str(next(self.numbers))
        self.typed[place] += word
        return word

    def next_edit(self, name, place):
        """Replaces, adds or removes a line, more often than not next to `place`."""
        near = place in NEAR and self.chance.random() < 0.6
        index = self.chance.choice(NEAR[place] if near else range(len(self.blocks)))
        old = self.blocks[index]
        at, kind = self.chance.randrange(len(old)), self.chance.choice(["replace", "before", "after"])
        if index == SHARED or kind == "replace":
            new = [*old[:at], self.new_line(), *old[at + 1 :]]
        elif len(old) > 3:
            # Never the first: where the user adds lines just there, revert could put it on either side of them.
            new = [*old[: at or 1], *old[(at or 1) + 1 :]]
        else:
            new = [self.new_line(), *old] if kind == "before" else [*old, self.new_line()]
        self.blocks[index] = new
        return edit(name, "\n".join(old), "\n".join(new))
