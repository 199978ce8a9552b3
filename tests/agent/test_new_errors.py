"""What the model hears of the errors that its changes bring."""

import asyncio
import re

import pytest
from pygls.uris import to_fs_path

from tests.rig import NO_OVERLAY
from tests.rig.api import Call, Reply, bash, edit, read, write

SMART = ("save", "events", "ask", "diagnostics", "navigate")
UNANSWERED = "Not checked, as the language server has not answered yet: f.py."
DOUBTFUL = "Errors that may be older, or from the user's typing:"
LIBRARY = {"lib.py": "def area():\n    pass\n\n\ndef other():\n    pass\n", "use.py": "bad_old\nuse area\n"}


def problem(line, message, severity=1):
    place = {"line": line, "character": 0}
    return {"range": {"start": place, "end": place}, "message": message, "severity": severity}


class Checker:
    """Serves .py files. Each `bad` word is an error, and so is `use NAME` where lib.py does not define that."""

    def __init__(self, editor):
        self.editor, self.asked = editor, []
        self.is_fresh = lambda text: True
        self.gate = None
        """Reports on a text with `slow` in it wait for this event."""
        editor.on("mini/diagnostics", self.answer)

    async def answer(self, params):
        paths = [to_fs_path(uri) for uri in params["uris"]]
        self.asked += [path.rpartition("/")[2] for path in paths]
        return [await self.report(path) for path in paths if path.endswith(".py")]

    async def report(self, path):
        if "slow" in self.editor.open(path).text:
            await self.gate.wait()
        text, found = self.editor.open(path).text, []
        library = self.editor.text("lib.py") if (self.editor.root / "lib.py").exists() else ""
        for number, line in enumerate(text.split("\n")):
            words = re.findall(r"bad\w*", line)
            words += [name for name in re.findall(r"use (\w+)", line) if f"def {name}(" not in library]
            found += [problem(number, f"{word} is wrong") for word in words]
        return {"uri": self.editor.uri(path), "fresh": self.is_fresh(text), "diagnostics": found}


@pytest.fixture
def checked(start):
    async def checked(files, **settings):
        editor = await start(files, extensions=SMART, **settings)
        return editor, Checker(editor)

    return checked


def note(*lines):
    lead = "From the editor's language servers, about your changes:"
    return "\n".join(["<changed>", lead, *lines, "</changed>"])


async def test_a_run_of_edits_carries_the_errors_that_it_introduced_and_no_older_ones(checked, api):
    editor, _ = await checked({"f.py": "bad_old\nx\ny\n"})
    api.script(Reply(edit("f.py", "x", "bad_passing\nbad_new"), edit("f.py", "bad_passing", "z")))
    await editor.run()
    assert api.result(0) == "Edited f.py."
    assert api.result(1) == "Edited f.py.\nNew errors:\nf.py:3: error: bad_new is wrong"
    assert len(api.requests) == 2


@pytest.mark.parametrize(
    "call",
    [edit("lib.py", "area", "size"), Call("delete", {"path": "lib.py"}), bash("sed -i s/area/size/ lib.py")],
    ids=["edit", "delete", "command"],
)
async def test_a_change_that_breaks_only_a_caller_says_so(checked, api, call):
    editor, checker = await checked(LIBRARY | {"unrelated.py": "bad\n"})
    editor.answer = "yes"
    api.script(call)
    await editor.run()
    assert api.result().splitlines()[1:] == ["New errors:", "use.py:2: error: area is wrong"]
    assert "unrelated.py" not in checker.asked


async def test_after_a_command_that_wrote_the_disk_old_errors_are_not_called_new(checked, api):
    editor, _ = await checked({"f.py": "bad_old\nx\n"}, **NO_OVERLAY)
    editor.answer = "yes"
    api.script(bash("sed -i s/x/bad_new/ f.py"))
    await editor.run()
    assert f"{DOUBTFUL}\nf.py:1: error: bad_old is wrong\nf.py:2: error: bad_new is wrong" in api.result() + api.told()


@pytest.mark.parametrize(
    ("call", "rows"),
    [
        (bash("sed -i 's/ = /=/; 1i# top' f.py"), []),
        (Call("move", {"path": "f.py", "to": "g.py"}), []),
        (edit("f.py", "top\n", "top\nb = bad\n"), ["f.py:2"]),
        (edit("f.py", "top\nmiddle\na = bad\n", "b = bad\nmiddle\n"), ["f.py:1"]),
    ],
    ids=["formatted", "moved", "its like above it", "fixed, and made elsewhere"],
)
async def test_an_old_error_is_told_from_a_new_one(checked, api, call, rows):
    editor, _ = await checked({"f.py": "top\nmiddle\na = bad\n"})
    editor.answer = "yes"
    api.script(call)
    await editor.run()
    assert re.findall(r"(\S+): error", api.result()) == rows


async def test_a_slow_answer_comes_with_a_later_request(checked, api):
    editor, checker = await checked({"f.py": "x\n", "g.py": "x\n"})
    checker.gate = asyncio.Event()
    api.script(
        edit("f.py", "x", "slow bad"), Reply(editor.soon(checker.gate.set), Call("diagnostics", {"path": "g.py"}))
    )
    await editor.run()
    assert api.result(0) == f"Edited f.py.\n{UNANSWERED}"
    assert (api.told(), len(api.requests)) == (note("New errors:", "f.py:1: error: bad is wrong"), 3)


@pytest.mark.parametrize(("text", "answer"), [("slow bad", "Second."), ("slow", "First.")])
async def test_a_task_ends_only_once_its_edits_are_checked(checked, api, text, answer):
    editor, checker = await checked({"f.py": "x\n"})
    checker.gate = asyncio.Event()
    api.script(edit("f.py", "x", text), Reply("First.", editor.soon(checker.gate.set)), "Second.")
    outcome = await editor.run()
    assert (outcome["status"], outcome["text"]) == ("done", answer)
    assert api.told() == (note("New errors:", "f.py:1: error: bad is wrong") if "bad" in text else "")


async def test_a_checker_that_never_answers_is_named_once_and_the_user_is_warned(checked, api):
    editor, checker = await checked({"f.py": "x\ny\n"})
    checker.is_fresh = lambda text: False
    api.script(edit("f.py", "x", "1"), edit("f.py", "y", "2"), read("f.py"))
    assert (await editor.run())["status"] == "done"
    assert (api.result(0), api.result(1)) == (f"Edited f.py.\n{UNANSWERED}", "Edited f.py.")
    assert (str(api.requests[-1]).count("Not checked"), len(api.requests)) == (1, 4)
    assert UNANSWERED in editor.notices


async def test_files_that_no_checker_serves_cost_no_words_and_are_not_all_loaded(checked, api):
    editor, checker = await checked({f"{number}.txt": "x\n" for number in range(5)})
    api.script(edit("0.txt", "x", "bad"), write("new.txt", "bad"))
    await editor.run()
    assert (api.result(0), api.told(), len(api.requests)) == ("Edited 0.txt.", "", 3)
    assert (api.result(1).count("\n"), set(checker.asked)) == (0, {"0.txt", "new.txt"})


async def test_what_the_user_types_is_not_blamed_on_the_model(checked, api):
    editor, checker = await checked({"f.py": "top\nx\ny\n"})
    checker.gate = asyncio.Event()

    def type_during_the_check():
        editor.type("f.py", "bad_during\n", 0)
        checker.gate.set()

    before = editor.soon(lambda: editor.type("f.py", "bad_between\n", 0))
    api.script(edit("f.py", "x", "1"), Reply(before, edit("f.py", "y", "bad_own")))
    api.script(edit("f.py", "bad_own", "slow bad_late"), Reply("Done.", editor.soon(type_during_the_check)))
    await editor.run()
    assert api.result(1) == "Edited f.py.\nNew errors:\nf.py:4: error: bad_own is wrong"
    assert api.told().startswith(note(DOUBTFUL, "f.py:5: error: bad_late is wrong"))


async def test_callers_beyond_the_limit_are_named_and_a_denied_one_is_not_looked_at(checked, api):
    users = {f"use{number:02}.py": "area\n" for number in range(22)}
    editor, checker = await checked(
        {"lib.py": LIBRARY["lib.py"], "a.py": "use area\n"} | users, permissions={"deny": ["Read(a.py)"]}
    )
    api.script(edit("lib.py", "area", "size"))
    await editor.run()
    assert api.result() == "Edited lib.py.\nNot checked, as too many files are affected: use20.py, use21.py."
    assert "a.py" not in checker.asked


async def test_diagnostics_gives_errors_and_warnings_once_and_says_what_it_did_not_check(start, api):
    editor = await start(dict.fromkeys(("a.py", "clean.py", "f.py", "g.txt"), "x\n"), extensions=SMART)
    found = [problem(0, "w", 2), problem(2, "e"), problem(2, "e"), problem(1, "note", 3), problem(1, "hint", 4)]
    reports = {
        editor.uri(name): {"uri": editor.uri(name), "fresh": name != "f.py", "diagnostics": found * (name == "a.py")}
        for name in ("a.py", "clean.py", "f.py")
    }
    editor.on("mini/diagnostics", lambda params: [reports[uri] for uri in params["uris"] or reports if uri in reports])
    editor.open("f.py")
    api.script(*(Call("diagnostics", {"path": name}) for name in ("a.py", "clean.py", "f.py", "g.txt", "no.py", None)))
    await editor.run()
    rows = "a.py:3: error: e\na.py:1: warning: w"
    assert list(map(api.result, range(6))) == [
        rows,
        "No errors or warnings in clean.py.",
        UNANSWERED,
        "Not checked: no language server reports on this file.",
        "There is no file no.py.",
        f"{rows}\n{UNANSWERED}\n[That covers 1 of the open and changed files, not the whole project.]",
    ]
