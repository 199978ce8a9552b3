import asyncio

from tests.rig import put
from tests.rig.api import Call, Reply, grep
from tests.rig.editor import until


def glob(pattern):
    return Call("glob", {"pattern": pattern})


async def results(editor, api, *calls):
    api.script(Reply(*calls))
    assert (await editor.run())["status"] == "done"
    return [api.result(index) for index in range(-len(calls), 0)]


async def test_search_sees_what_the_user_has_typed(start, api):
    editor = await start({"a.py": "old\n"})
    editor.open("a.py", unsaved="new\n")
    editor.open("fresh/b.py", unsaved="\nnew\n")
    assert await results(editor, api, grep("new"), grep("old"), glob("*.py")) == [
        "a.py\n1:new\nfresh/b.py\n2:new",
        "No matches.",
        "a.py\nfresh/b.py",
    ]


async def test_path_and_glob_choose_the_files(start, api, root):
    files = dict.fromkeys(["a.py", "src/b.py", "src/c.md", "src/sub/d.py", "node_modules/p/e.js"], "hit")
    editor = await start(files | {".gitignore": "node_modules"})
    calls = [
        grep("hit", path="src", glob="*.md"),
        grep("hit", path="src", glob="src/*.py"),
        grep("hit", path="src", glob="sub/*.py"),
        grep("hit", path=str(root / "a.py")),
        grep("hit", glob="node_modules/**"),
    ]
    names = ["src/c.md", "src/b.py", "src/sub/d.py", "a.py", "node_modules/p/e.js"]
    assert await results(editor, api, *calls) == [f"{name}\n1:hit" for name in names]
    assert await results(editor, api, glob(f"{root}/src/*.py")) == ["src/b.py"]


async def test_a_secret_stays_out_of_every_request(start, api):
    editor = await start({".env": "K=canary\n", "a": "K=1\n"})
    assert await results(editor, api, grep("K=")) == ["a\n1:K=1"]
    editor.open(".env", unsaved="K=canary2\n")
    await results(editor, api, grep("K="), grep("K=", glob=".env"), grep("K=", path=".env"))
    assert len(editor.questions) == 1
    assert "canary" not in api.everything()


async def test_a_secret_that_is_named_and_allowed_is_searched(start, api):
    editor = await start({".env": "K=1\n"})
    editor.answer = "yes"
    assert await results(editor, api, grep("K=", path=".env")) == [".env\n1:K=1"]


async def test_a_folder_outside_is_searched_only_with_leave(start, api, root):
    sibling = root.parent / "sibling"
    put(sibling, {"a": "hit canary", ".env": "hit secret"})
    (root / "link").symlink_to(sibling)
    editor = await start()
    await results(editor, api, grep("hit"), grep("hit", path="link"), grep("hit", glob="../sibling/*"))
    assert "canary" not in api.everything()
    editor.answer = "yes"
    assert await results(editor, api, grep("hit", path="../sibling"), glob("../sibling/*")) == [
        f"{sibling}/a\n1:hit canary",
        f"{sibling}/a",
    ]


def left_out(rule):
    return f"[Left out: any file under the rule {rule}. Name such a file or folder, and the user is asked.]"


async def test_a_yes_opens_the_folder_that_a_rule_asks_about_for_that_call(start, api):
    editor = await start({"a": "hit", "private/b": "hit"}, permissions={"ask": ["Read(private/**)"]})
    editor.answer = "yes"
    calls = grep("hit", path="private"), grep("hit", glob="private/*"), glob("private/*")
    assert await results(editor, api, *calls) == ["private/b\n1:hit", "private/b\n1:hit", "private/b"]
    note = left_out("Read(private/**)")
    assert await results(editor, api, grep("hit"), grep("absent"), glob("*"), grep("hit", path="a")) == [
        f"a\n1:hit\n{note}",
        f"No matches.\n{note}",
        f"a\n{note}",
        "a\n1:hit",
    ]


async def test_a_yes_to_one_rule_opens_no_file_that_is_closed_for_another_reason(start, api, root):
    sibling = root.parent / "sibling"
    put(sibling, {"a": "hit"} | dict.fromkeys([".env", "denied", "b.csv"], "hit canary"))
    rules = {"ask": ["Read(../sibling/**)", "Read(../sibling/*.csv)"], "deny": ["Read(../sibling/denied)"]}
    editor = await start(permissions=rules)
    editor.answer = "yes"
    note = left_out("Read(../sibling/*.csv)")
    calls = grep("hit", path="../sibling"), grep("canary", path="../sibling"), grep("absent", path="../sibling")
    assert await results(editor, api, *calls, glob("../sibling/*")) == [
        f"{sibling}/a\n1:hit\n{note}",
        f"No matches.\n{note}",
        f"No matches.\n{note}",
        f"{sibling}/a\n{note}",
    ]


async def test_a_search_of_secrets_alone_says_how_to_reach_them(start, api):
    editor = await start({".ssh/config": "hit"})
    editor.answer = "yes"
    assert await results(editor, api, grep("hit", path=".ssh"), glob(".ssh/*")) == [
        "No files to search. A secret file must be named.",
        "No files match. Secret files are not listed.",
    ]


async def test_a_huge_line_gives_a_short_result(start, api):
    editor = await start({"a.js": "x" * 2_500_000 + "needle" + "y" * 2_500_000})
    [result] = await results(editor, api, grep("needle"))
    assert "xneedley" in result and "cut" in result and len(result) < 400


async def test_a_bad_pattern_is_an_error_for_the_model(start, api):
    editor = await start({"a": ""})
    await results(editor, api, grep("total("), glob("*/../x"), grep("x", path="missing"))
    assert [result.get("is_error") for result in api.results()] == [True] * 3


async def test_a_search_that_backtracks_can_be_cancelled(start, api):
    editor = await start(dict.fromkeys("abcdef", "a" * 60 + "!"))
    api.script(grep("a(a|aa)+$"))
    task = asyncio.create_task(editor.run())
    await until(lambda: any("(a|aa)" in str(event) for event in editor.events))
    await editor.command("cancel")
    assert (await task)["status"] == "cancelled"


async def test_context_shows_each_line_once_and_files_can_be_listed(start, api):
    editor = await start({"a": "hit\r\n2\r\n3\r\n4\r\nhit\r\nhit\r\n7\r\n8\r\n", "b": "saved\n"})
    editor.open("b", unsaved="1\nhit\n")
    assert await results(editor, api, grep("hit", context=1), grep("hit", files_only=True, context=1)) == [
        "a\n1:hit\n2-2\n4-4\n5:hit\n6:hit\n7-7\nb\n1-1\n2:hit",
        "a (3)\nb (1)",
    ]


async def test_context_and_lists_of_files_are_cut_like_lines(start, api):
    text = ("x" * 99 + "\n") * 9 + "hit\n"
    editor = await start({"long": text * 100} | {f"d/{n:0>200}": "one\n" for n in range(100)})
    lines, files = await results(editor, api, grep("hit", context=10**9), grep("one", files_only=True))

    *rows, note = lines.splitlines()[1:]
    shown = [f"{n}{':' if line == 'hit' else '-'}{line}" for n, line in enumerate((text * 100).splitlines(), 1)]
    assert rows == shown[: len(rows)] and 16_000 < len(lines) < 17_000
    assert note.startswith(f"[Output cut. Lines not shown: long ({100 - len(rows) // 10}).")
    assert files.splitlines()[-1].startswith(f"[Output cut; more follow, from d/{len(files.splitlines()) - 1:0>200}.")
