"""Holds the real editors and the fake one to the same table, so that the fake cannot drift from them."""

import itertools
import random
import subprocess
import time
from functools import partial
from types import SimpleNamespace

import pytest

from tests.editors import drivers
from tests.editors.behaviours import RACES, ROWS, Disk, Edit
from tests.editors.probe import Probe
from tests.editors.terminal import PATIENCE, until
from tests.rig import environment, needs, put

pytestmark = pytest.mark.timeout(400)

REAL = {
    "vscode": (drivers.VSCode, needs("code-server", "chromium", "npm")),
    "nvim": (drivers.Neovim, needs("nvim", "tmux")),
    "helix": (drivers.Helix, needs("hx", "tmux")),
}
NAMES = ["vscode", "vscode+", "nvim", "nvim+", "helix"]
FEWEST_RACES = 30


def sessions():
    for name in NAMES:
        profile = name.removesuffix("+")
        driver, present = REAL[profile]
        group = pytest.mark.xdist_group(profile)
        yield pytest.param((name, driver), id=f"real {name}", marks=[present, group])
        yield pytest.param((name, partial(drivers.Fake, profile)), id=f"fake {name}", marks=group)


@pytest.fixture(scope="module", params=sessions())
def session(request, tmp_path_factory):
    """One editor for all the rows, each of which has files of its own."""
    (name, driver), folder = request.param, tmp_path_factory.mktemp("behaviours").resolve()
    root, env = folder / "project", environment(folder / "home", SimpleNamespace(url=""))
    put(folder, {"project/start.txt": "start\n", "home/.keep": ""})
    subprocess.run(["git", "init", "-q"], cwd=root, env=env, check=True)
    probe = Probe()
    request.addfinalizer(probe.close)
    editor = driver(root, "start.txt", env, probe.program, auto_save=False, plugin=name.endswith("+"))
    request.addfinalizer(editor.close)
    until(lambda: probe.documents, editor.screen)
    return SimpleNamespace(name=name, root=root, probe=probe, editor=editor, numbers=itertools.count())


def entry_for(name, table):
    [entry] = [value for names, value in table.items() if name in names.split()]
    return entry


def text_edit(path, version, start, end, text):
    span = {"start": {"line": start, "character": 0}, "end": {"line": end, "character": 0}}
    return {"textDocument": {"uri": path.as_uri(), "version": version}, "edits": [{"range": span, "newText": text}]}


class Scene:
    """One row, as it is played."""

    def __init__(self, session, before):
        self.session, self.probe, self.editor = session, session.probe, session.editor
        self.path, self.target = self.new_path(), self.new_path()
        self.answer = self.previous = None
        if before is not None:
            self.path.write_bytes(before.encode())

    def new_path(self):
        return self.session.root / f"{next(self.session.numbers):03}.txt"

    def document(self):
        return self.probe.documents.get(str(self.path))

    def until(self, condition):
        return until(condition, lambda: f"{self.observe()}\n{self.editor.screen()}")

    def observe(self):
        document = self.document()
        return self.answer, document and document.text, self.path.read_bytes().decode() if self.path.exists() else None

    def apply(self, *changes):
        return self.probe.send("workspace/applyEdit", {"edit": {"documentChanges": list(changes)}})

    def settle(self):
        """Each editor tells all that it held back before it tells of a file that an edit has opened."""
        path = self.new_path()
        path.write_text("a\n")
        self.apply(text_edit(path, None, 0, 0, "b\n"))()
        self.until(lambda: str(path) in self.probe.documents)

    def play(self, step):
        match step:
            case "open":
                self.editor.open(self.path.name)
                self.until(self.document)
                self.editor.go_to_end_of(0)
            case "key":
                self.previous = self.document()
                self.editor.type("!")
                self.until(lambda: self.document().text != self.previous.text)
            case "save":
                self.editor.save()
                self.until(lambda: str(self.path) in self.probe.saves)
            case "refused save":
                self.editor.save()
                self.editor.decline_to_overwrite()
            case "mini/save" | "mini/reload":
                result, _ = self.probe.send(step, {"uris": [self.path.as_uri()]})()
                self.answer = result and bool(result["saved"])
            case Disk():
                (self.target if step.name == "target" else self.path).write_bytes(step.text.encode())
            case _:
                result, _ = self.apply(*map(self.change, step if isinstance(step, tuple) else [step]))()
                self.answer = "stale" if result.get("failureReason") == "stale" else result["applied"]

    def change(self, step):
        match step:
            case Edit(version=None):
                return text_edit(self.path, None, step.start, step.end, step.text)
            case Edit():
                version = (self.previous if step.version == "previous" else self.document()).version
                version += 100 if step.version == "future" else 0
                return text_edit(self.path, version, step.start, step.end, step.text)
            case "create" | "delete":
                return {"kind": step, "uri": self.path.as_uri()}
            case "rename" | "rename into a new folder":
                old, self.path = self.path, self.target if step == "rename" else self.target.with_suffix("") / "a.txt"
                return {"kind": "rename", "oldUri": old.as_uri(), "newUri": self.path.as_uri()}
        raise ValueError(step)


@pytest.mark.parametrize("title", ROWS)
def test_row(session, title):
    row = ROWS[title]
    expected = entry_for(session.name, row.after)
    scene = Scene(session, row.before)
    for step in row.steps:
        scene.play(step)
    scene.until(lambda: scene.observe() == expected)
    scene.settle()
    assert scene.observe() == expected


def race(scene, number, chance):
    """An edit adds a line before the last, while the user adds one above. Returns what went wrong."""
    before, line = scene.document(), f"<{number}>\n"
    last = before.text.count("\n") - 1
    edit = partial(scene.apply, text_edit(scene.path, before.version, last, last, line))
    if chance.random() < 0.5:
        scene.editor.type("\n")
        answered = edit()
    else:
        answered = edit()
        time.sleep(chance.random() ** 3 / 100)
        scene.editor.type("\n")
    result, documents = answered()
    scene.editor.type(f"{number}")  # what shows this key shows all that came before it
    text = scene.until(lambda: (text := scene.document().text).count(f"\n{number}\n") and text)

    if line not in text:
        return {"dropped, yet reported as made"} if result["applied"] else set()
    faults = {
        "made, yet reported as refused": not result["applied"],
        "made twice": text.count(line) > 1,
        "made in the wrong place": not text.endswith(f"{line}end\n"),
        "didChange after the answer": line not in documents[str(scene.path)].text,
        "made on newer text": scene.probe.first_with(line).count("\n") > last + 2,
    }
    return {fault for fault, happened in faults.items() if happened}


def test_a_key_that_races_an_edit(session):
    expected, seen, chance = entry_for(session.name, RACES), set(), random.Random(1)
    scene = Scene(session, "start\n-\nend\n")
    scene.play("open")
    scene.play("key")
    deadline = time.monotonic() + 3 * PATIENCE
    for number in itertools.count():
        seen |= race(scene, number, chance)
        if number >= FEWEST_RACES and (seen >= expected or time.monotonic() > deadline):
            break
    assert seen == expected
