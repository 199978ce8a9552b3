"""What the simulation's files must hold. Each letter is used once, so its author and its place are known."""

import itertools

ORIGINAL, TYPED, TYPED_LINE, WORD, WORD_LINE = range(0x4E00, 0x9E00, 0x1000)
"""Where each kind of letter starts. One of a `_LINE` kind comes with a line break."""


def kind(letter):
    return max((start for start in (ORIGINAL, TYPED, TYPED_LINE, WORD, WORD_LINE) if start <= ord(letter)), default=0)


def letters(text, *kinds):
    return "".join(letter for letter in text if kind(letter) in kinds)


def users(text):
    """The text less all that the model may add."""
    return letters(text, ORIGINAL, TYPED, TYPED_LINE)


def words(text):
    return letters(text, WORD, WORD_LINE)


class Ledger:
    def __init__(self):
        self._numbers = itertools.count()
        self.files = []
        """For each file, under whatever name, the user's letters in their order."""
        self.breaks = {}
        """For each original file, by its first letter: its line breaks at the start, and whether it ended with one."""
        self.shown = set()
        """Every letter that has been in a buffer."""
        self.redone = set()
        """The model's letters that the user's undo brought back, which makes them the user's."""
        self.placeless = set()
        """Keys typed at lines that a misplaced edit spoiled. Each must be there once, but has no one right place."""

    def letter(self, kind):
        return chr(kind + next(self._numbers))

    def original(self, ending, final):
        text = ending.join("".join(self.letter(ORIGINAL) for _ in range(3)) for _ in range(8)) + final
        self.files.append(users(text))
        self.breaks[text[0]] = text.count("\n"), bool(final)
        return text

    def _placed(self, text):
        return "".join(letter for letter in users(text) if letter not in self.placeless)

    def is_spoiled(self, text, earlier):
        """Whether a buffer lacks or doubles the user's letters. Its `earlier` texts tell which file it holds."""
        indexes = (self._index(each) for each in [text, *reversed(earlier)])
        index = next((index for index in indexes if index is not None), None)
        return index is not None and self.files[index] != self._placed(text)

    def is_spoiled_around(self, text, at, earlier):
        """Whether that goes for the line at this place, or for a neighbour of it."""
        if not self.is_spoiled(text, earlier):
            return False
        lines, number = text.split("\n"), text.count("\n", 0, at)
        above, below = (self._placed("".join(part)) for part in (lines[:number], lines[number + 1 :]))
        around = above[-1:] + self._placed(lines[number]) + below[:1]
        is_doubled = any(text.count(letter) > 1 for letter in around)
        is_beside_an_edit = words("".join(lines[max(number - 1, 0) : number + 2]))
        return bool(is_doubled or is_beside_an_edit or not (above and below) or around not in "\n".join(self.files))

    def _index(self, text):
        present = set(users(text))
        return next((index for index, file in enumerate(self.files) if present.intersection(file)), None)

    def typed(self, text, at, key):
        if (index := self._index(text)) is None:
            self.files.append(key)
        else:
            file, before = self.files[index], self._placed(text[:at])[-1:]
            place = file.find(before) + 1 if before else 0
            self.files[index] = file[:place] + key + file[place:]

    def undone(self, text, earlier):
        """False for an undo that would lead to, or leave, text that a misplaced edit has spoiled."""
        index, remaining = self._index(text), iter(users(text))
        is_whole = index is None or self.files[index] == users(text)
        if self.placeless.intersection(text):
            return False
        if not is_whole and self.files[index] == users(earlier):  # the misplaced edit itself is undone
            self.redone |= set(words(earlier)) - set(text)
            return True
        is_earlier = all(letter in remaining for letter in users(earlier))
        if not (is_whole and is_earlier and letters(text, ORIGINAL) == letters(earlier, ORIGINAL)):
            return False
        if index is not None:
            self.files[index] = users(earlier)
        self.redone |= set(words(earlier)) - set(text)
        return True

    def check(self, texts, *, may_lack, made_anew):
        """`texts` are by name. `may_lack` allows for a file that the user agreed to delete, and was told stays so.

        `made_anew` is the name of a file that was deleted and then made again. That is a rewrite, so a revert leaves
        what was typed in each of the two in the one file.
        """
        found = [self._placed(text) for name, text in texts.items() if name != made_anew]
        expected = sorted(filter(None, self.files))
        joined = self._placed(texts.get(made_anew, ""))
        parts = ["".join(letter for letter in joined if letter in file) for file in expected]
        assert sum(map(len, parts)) == len(joined), "an undone key is back"
        found = sorted(filter(None, found + parts))
        assert found == [file for file in expected if file in found or not may_lack], "lost, doubled or displaced"
        for key in self.placeless:
            assert "".join(texts.values()).count(key) in (1, 0 if may_lack else 1), "a key was lost or doubled"
        written = words("".join(texts.values()))
        assert len(written) == len(set(written)), "an edit landed twice"
        for name, text in texts.items():
            for first, (breaks, is_ended) in self.breaks.items():
                if first in text:
                    extra = text.count("\n") - breaks - len(letters(text, TYPED_LINE, WORD_LINE))
                    assert extra in ((0,) if is_ended else (0, 1)), f"{name} has {extra} line breaks too many"
                    assert text.count("\r") in (0, text.count("\n")), f"{name} mixes line endings"
