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
        """Keys typed between a misplaced edit and its repair. Each must be there once, but has no one right place."""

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
        """False where either text is one that mini was in the middle of repairing, which no user would go back to."""
        index, remaining = self._index(text), iter(users(text))
        is_whole = index is None or self.files[index] == users(text)
        if self.placeless.intersection(text):
            return False
        is_earlier = all(letter in remaining for letter in users(earlier))
        if not (is_whole and is_earlier and letters(text, ORIGINAL) == letters(earlier, ORIGINAL)):
            return False
        if index is not None:
            self.files[index] = users(earlier)
        self.redone |= set(words(earlier)) - set(text)
        return True

    def check(self, texts, *, may_lack, is_name_reused):
        """`texts` are by name. `may_lack` allows for a file that the user agreed to delete, and was told stays so.

        Where another file took a deleted one's name, a revert leaves what was typed there beside the text that comes
        back. If that file had been moved there, its source comes back too.
        """
        found, expected = sorted(filter(None, map(self._placed, texts.values()))), sorted(filter(None, self.files))
        if is_name_reused:
            parts = ["".join(letter for letter in text if letter in file) for text in found for file in expected]
            assert sum(map(len, parts)) == sum(map(len, found)), "an undone key is back"
            found = sorted(filter(None, parts))
        if is_name_reused and may_lack:
            found = [text for text in found if not any(set(text) < set(other) for other in found)]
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
