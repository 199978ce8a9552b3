"""The user types without a pause through edits, commands, moves and reverts, in each real editor.

The long run: MINI_EDITS=2000 pytest -s tests/editors/test_typing.py. SEED picks another script.
"""

import contextlib
import difflib
import os
import random
import re
import shlex
import time
from collections import Counter

import pytest

from tests.editors import drivers
from tests.editors.manuscript import MODEL_TEXT, PLACES, SHARED, Manuscript
from tests.editors.tap import Tap
from tests.editors.terminal import PATIENCE, until
from tests.rig import SERVER, needs
from tests.rig.api import Call, Reply, bash, edit

EDITS = int(os.environ.get("MINI_EDITS", 64))
EDITS_A_TASK = min(40, EDITS // (2 * len(PLACES)))
GAPS = (0.01, 0.02, 0.03, 0.03, 0.06, 0.12)
"""Seconds between keys: faster than anyone types, and as unevenly."""
PAUSE = 2
"""Seconds. A window that is too busy to take an edit between two keys gets one such break, and the break is counted."""
OTHER_NAME = {"notes.txt": "moved.txt", "moved.txt": "notes.txt", "lib.ts": "math.ts", "math.ts": "lib.ts"}
IMPORTER = {"tsconfig.json": "{}\n", "main.ts": 'import { n } from "./lib";\nexport const m = n;\n'}
"""With these, VS Code has imports to offer to update when lib.ts moves."""

pytestmark = [pytest.mark.timeout(400 + 4 * EDITS), needs("bwrap", "perl")]


def library(version):
    return f"export const n = {version};\n"


class Story:
    """Works the editor and the fake model, and keeps the state that the project must be in."""

    def __init__(self, root, api):
        self.root, self.api = root, api
        self.chance = random.Random(os.environ.get("SEED", "1"))
        self.manuscript = Manuscript(self.chance)
        self.notes, self.library, self.version = "notes.txt", "lib.ts", 0
        self.counts, self.untruths = Counter(), []
        self.editor = self.tap = None

    def files(self):
        return {self.notes: self.manuscript.text(), self.library: library(self.version), **IMPORTER}

    def script(self, place, move_notes):
        """The model's calls, each with the result that it must get."""
        for number in range(EDITS_A_TASK):
            call = self.manuscript.next_edit(self.notes, place)
            if number % 5 == 1 and place != "within":
                yield as_command(call), f"[Changed: {self.notes}.]"
            else:
                yield call, f"Edited {self.notes}."
            if number == 0:
                yield edit(self.library, library(self.version), library(self.version + 1)), f"Edited {self.library}."
                self.version += 1
            if number % 5 == 3:
                yield look_at(self.notes), "\n".join(self.manuscript.model_text())
            if number == EDITS_A_TASK // 2:
                yield move(self.library)
                self.library = OTHER_NAME[self.library]
                if move_notes:
                    yield move(self.notes)
                    self.notes = OTHER_NAME[self.notes]

    def task(self, place, *, move_notes):
        self.editor.go_to_end_of(self.manuscript.line_of(place))
        calls, expected = zip(*self.script(place, move_notes), strict=True)
        self.api.script(*(Reply(self.chance.uniform(0, 0.03), call) for call in calls))
        outcome = self.type_through(place, "mini.run", "Go on")
        assert (outcome["status"], outcome["text"]) == ("done", "Done.")
        for index, (call, right) in enumerate(zip(calls, expected, strict=True)):
            self.counts[call.name] += 1
            result = self.api.result(index).partition("\nNot checked, as")[0].strip()  # TypeScript may be slow
            if result != right or self.api.results()[index].get("is_error"):
                self.untruths.append(f"{call.name}: {result!r}")
        self.save_and_compare()

    def task_and_revert(self, place, *, move_notes):
        blocks, names = self.manuscript.blocks[:], (self.notes, self.library, self.version)
        self.task(place, move_notes=move_notes)
        typed_in = place == "within" and blocks[SHARED] != self.manuscript.blocks[SHARED]
        if typed_in:
            blocks[SHARED] = self.manuscript.blocks[SHARED]
        self.manuscript.blocks, (self.notes, self.library, self.version) = blocks, names
        answer = self.type_through(place, "mini.revert")
        self.counts["revert"] += 1
        if len(answer["left"]) != typed_in or not answer["reverted"]:
            self.untruths.append(f"revert: {answer['text']!r}")
        self.save_and_compare()

    def start_afresh(self):
        for command in ("mini.keep", "mini.new"):
            self.tap.send(command)
            self.tap.answer()
        self.api.requests.clear()

    def type_through(self, place, *command):
        """Types from before the command until after its answer, which it returns."""
        self.type_word(place)
        self.tap.send(*command)
        progress, progressed_at, has_paused = None, 0, False
        while not self.tap.has_answer(0):
            if progress != len(self.api.requests):
                progress, progressed_at, has_paused = len(self.api.requests), time.monotonic(), False
            waited = time.monotonic() - progressed_at
            assert waited < 2 * PATIENCE, f"{command[0]} is stuck.\n{self.editor.screen()}"
            if waited > PATIENCE and not has_paused:
                self.counts["pause"] += 1
                has_paused = True
                time.sleep(PAUSE)
            self.type_word(place)
        self.type_word(place)
        return self.tap.answer()

    def type_word(self, place):
        self.last_word = self.manuscript.next_word(place)
        for key in self.last_word:
            self.editor.type(key)
            self.counts["key"] += 1
            time.sleep(random.choice(GAPS))

    def on_disk(self):
        """A file may be missing for a moment, since Neovim and Helix save by way of a rename."""
        files = {}
        for name in {*OTHER_NAME, *IMPORTER}:
            with contextlib.suppress(FileNotFoundError):
                files[name] = (self.root / name).read_bytes().decode()
        return files

    def save_and_compare(self):
        def difference(files):
            right, found = (
                [f"{name}: {line!r}" for name, text in sorted(each.items()) for line in text.splitlines(True)]
                for each in (self.files(), files)
            )
            return "\n".join([*difflib.unified_diff(right, found, "right", "found", lineterm=""), self.editor.screen()])

        def once_saved():
            files = self.on_disk()
            has_last_key = re.search(rf"(?<!é )\b{self.last_word.strip()}\b", files.get(self.notes, ""))
            return has_last_key and files.get(self.library) == library(self.version) and files

        if self.editor.saves_for_mini:
            self.editor.save()
        else:
            self.editor.save_all()
        files = until(once_saved, lambda: difference(self.on_disk()))
        if files != self.files():
            pytest.fail(f"The text is wrong.\n{difference(files)}", pytrace=False)


def look_at(name):
    return bash(f"grep -o '{MODEL_TEXT}' {name}")


def as_command(call):
    """The same edit, as a formatter would make it."""
    (change,) = call.input["edits"]
    old, new = (shlex.quote(change[key]) for key in ("old_string", "new_string"))
    return bash(f"OLD={old} NEW={new} perl -0pi -e 's/\\Q$ENV{{OLD}}\\E/$ENV{{NEW}}/' {call.input['path']}")


def move(name):
    return Call("move", {"path": name, "to": OTHER_NAME[name]}), f"Moved {name} to {OTHER_NAME[name]}."


VSCODE = [needs("code-server", "chromium", "npm"), pytest.mark.xdist_group("vscode")]
CASES = [
    pytest.param(drivers.Neovim, None, id="nvim-defaults", marks=needs("nvim", "tmux")),
    pytest.param(drivers.Neovim, True, id="nvim-auto-save", marks=needs("nvim", "tmux")),
    pytest.param(drivers.Helix, None, id="helix-defaults", marks=needs("hx", "tmux")),
    pytest.param(drivers.Helix, True, id="helix-auto-save", marks=needs("hx", "tmux")),
    pytest.param(drivers.VSCode, None, id="vscode-defaults", marks=VSCODE),
    pytest.param(drivers.VSCode, False, id="vscode-no-auto-save", marks=VSCODE),
]


@pytest.mark.parametrize(("driver", "auto_save"), CASES)
def test_the_text_is_exact_and_every_result_is_true(driver, auto_save, request, repository, root, env, api):
    story = Story(root, api)
    repository(story.files())
    story.tap = Tap(SERVER, PATIENCE)
    request.addfinalizer(story.tap.close)
    story.editor = driver(root, story.notes, env, story.tap.program, auto_save)
    request.addfinalizer(story.editor.close)
    story.tap.wait_for_editor()

    try:
        for number in range(EDITS // EDITS_A_TASK):
            lap, turn = divmod(number, len(PLACES))
            play = story.task_and_revert if lap % 2 else story.task
            play(PLACES[turn], move_notes=PLACES[turn] == "below")
            story.start_afresh()
    finally:
        print(f"\n{dict(story.counts)}; {len(story.untruths)} wrong results", *story.untruths, sep="\n")
    assert story.untruths == []
