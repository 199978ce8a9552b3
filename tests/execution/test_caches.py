"""What stays in mini's layer, and builds that are neither repeated nor wrongly taken for fresh."""

import os
import shutil
import subprocess
import time

import pytest

from tests.execution.test_overlay import run
from tests.execution.test_second_gate import files_in, listed
from tests.rig import needs, put
from tests.rig.api import bash
from tests.rig.editor import until

pytestmark = needs("bwrap", "make")
PACKAGE = {"node_modules/a/index.js": "a\n", "node_modules/.vite/results.json": "1\n"}
KEPT = "[Changes to {} stay in the sandbox. For the user to get them, use outside.]"


async def test_caches_stay_in_the_layer_through_a_restart(start, api, root):
    editor = await start({"pkg/a.py": "", **PACKAGE})
    line = (
        "mkdir pkg/__pycache__ target; touch target/CACHEDIR.TAG; tee pkg/__pycache__/a target/b node_modules/.vite/*"
    )
    assert await run(editor, api, f"{line} <<< 2") == "2\n\n" + KEPT.format("target/")
    assert (files_in(root), editor.questions) == (sorted(["pkg/a.py", *PACKAGE]), [])
    await editor.stop()
    assert await run(await start(), api, "cat pkg/__pycache__/a target/b node_modules/.vite/*") == "2\n2\n2\n"
    assert (root / "node_modules/.vite/results.json").read_text() == "1\n"


async def test_scratch_among_packages_lasts_as_long_as_the_server(start, api, root):
    editor = await start(PACKAGE)
    assert await run(editor, api, "echo b > node_modules/a/b") == KEPT.format("node_modules/a/b")
    assert await run(editor, api, "sleep 0; ls node_modules/a") == "b\nindex.js\n"
    assert (files_in(root), editor.questions) == (sorted(PACKAGE), [])
    await editor.stop()
    assert await run(await start(), api, "ls node_modules/a") == "index.js\n"


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_change_to_an_installed_file_asks_and_never_lingers(start, api, root, answer):
    editor = await start(PACKAGE)
    editor.answer = answer
    await run(editor, api, "echo b | tee node_modules/a/index.js node_modules/a/more.js")
    assert listed(editor.questions[0]) == ["Change node_modules/a/index.js", "Create node_modules/a/more.js"]
    on_disk = "".join(path.read_text() for path in sorted(root.glob("node_modules/a/*")))
    assert on_disk == await run(editor, api, "cat node_modules/a/*") == ("b\nb\n" if answer == "yes" else "a\n")


async def test_the_layer_never_hides_what_the_user_does_later(start, api, root):
    editor = await start({"pkg/a.py": "", "sub/b": "", **PACKAGE})
    await run(editor, api, "mkdir {pkg,sub}/__pycache__; touch {pkg,sub}/__pycache__/a node_modules/a/b")
    await run(editor, api, "echo 2 > node_modules/.vite/results.json")
    shutil.rmtree(root / "pkg")
    (root / "sub").chmod(0o750)
    put(root, {"node_modules/a/b": "theirs\n", "node_modules/.vite/results.json": "3\n"})
    result = await run(editor, api, "sleep 0; ls; stat -c %a sub; cat node_modules/a/b node_modules/.vite/*")
    assert result == "node_modules\nsub\n750\ntheirs\n3\n"


async def test_a_command_cannot_call_the_users_folder_a_cache(start, api, root):
    editor = await start({"src/a": "a\n"})
    assert (
        await run(editor, api, "touch src/CACHEDIR.TAG; echo b > src/a")
        == "[Changed: src/a. Created: src/CACHEDIR.TAG.]"
    )


@pytest.mark.parametrize("out", ["out", "cache/out"])
@pytest.mark.parametrize("how", ["close", "undo", "quit", "kill", "save"])
async def test_output_of_unsaved_text_is_fresh_only_while_that_text_is(start, api, root, how, out):
    rule = f"{out}: src\n\t@cp src $@; echo built\n"
    files = {"Makefile": rule, "src": "saved\n", ".gitignore": "out\n", "cache/CACHEDIR.TAG": ""}
    editor = await start(files, extensions=("save", "events", "ask", "reload"))
    make = f"make -s; cat {out}"
    editor.open("src", "typed\n")
    assert (await run(editor, api, make)).startswith("built\ntyped\n")
    assert await run(editor, api, make) == "typed\n"
    if how in ("quit", "kill"):
        await (editor.stop() if how == "quit" else editor.kill())
        editor = await start()
    else:
        getattr(editor, how)("src")
    if out == "out" and how not in ("kill", "save"):
        await until(lambda: subprocess.run(["make", "-q"], cwd=root).returncode == 1)
    assert (await run(editor, api, make)).startswith("built\ntyped\n" if how == "save" else "built\nsaved\n")


async def test_a_touch_lands_for_the_build_tools_that_go_by_it(start, api, root):
    editor = await start({"stamp": ""})
    assert await run(editor, api, "touch -d @1000 stamp; echo done") == "done\n"
    assert os.stat(root / "stamp").st_mtime == 1000


async def test_a_change_beside_old_bytecode_is_found_at_any_depth(start, api, root):
    editor = await start({"a/b/c/f": "old\n", "a/d/f": "old\n"}, mode="auto")
    await run(editor, api, "mkdir a/{b/c,d}/__pycache__", "sleep 0.1", "sleep 0.1")
    assert await run(editor, api, "echo new > a/b/c/g") == "[Created: a/b/c/g.]"
    await run(editor, api, "sleep 0.1", "sleep 0.1")
    assert await run(editor, api, "rm a/d/f; chmod 700 a/b") == "[Changed: a/b. Deleted: a/d/f.]"
    assert (root / "a/b").stat().st_mode & 0o777 == 0o700
    await run(editor, api, "sleep 0.1", "sleep 0.1")
    shutil.rmtree(root / "a/b/c")
    assert await run(editor, api, "ls a/b; echo end") == "end\n"


async def test_the_users_newer_build_shows_through_a_cache(start, api, root):
    editor = await start({"target/CACHEDIR.TAG": "", "target/debug/app": "1\n"})
    await run(editor, api, "echo 2 | tee target/debug/{app,new}", "sleep 0.1", "sleep 0.1")
    assert await run(editor, api, "cat target/debug/*") == "2\n2\n"
    put(root, {"target/debug/app": "3\n"})
    assert await run(editor, api, "cat target/debug/*") == "3\n2\n"


@pytest.mark.parametrize("how", ["plan", "no", "close"])
async def test_a_cached_build_of_a_change_that_is_dropped_is_not_fresh(start, api, how):
    files = {"src": "1\n", "Makefile": "t/out: src\n\t@cp src t/out\n", "t/CACHEDIR.TAG": ""}
    settings = {"plan": {"mode": "plan"}, "no": {"permissions": {"ask": ["Edit(src)"]}}, "close": {}}[how]
    editor = await start(files, "helix", ("events", "ask"), **settings)
    await run(editor, api, "echo 2 > src; make")
    editor.close("src")
    assert (await run(editor, api, "make -s; cat src t/out")).startswith("1\n1\n")


async def test_two_quick_edits_of_one_size_never_run_old_bytecode(start, api):
    editor = await start({"m.py": "x = 0\n"})
    for number in range(1, 5):
        editor.open("m.py", f"x = {number}\n")
        assert await run(editor, api, "python -S -c 'import m; print(m.x)'") == f"{number}\n"


async def test_a_hidden_file_of_a_package_is_no_cache(start, api):
    editor = await start({"node_modules/a/.babelrc": "1\n"})
    await run(editor, api, "echo 2 > node_modules/a/.babelrc")
    assert listed(editor.questions[0]) == ["Change node_modules/a/.babelrc"]


async def test_a_file_that_helix_has_open_keeps_its_time_until_it_is_closed(start, api, root):
    editor = await start({"Makefile": "out: src\n\t@cp src out\n", "src": "saved\n"}, "helix", ("events", "ask"))
    time = (root / "src").stat().st_mtime_ns
    editor.open("src", "typed\n")
    await run(editor, api, "make")
    editor.undo("src")
    assert await run(editor, api, "make -q || echo stale") == "stale\n"
    assert (root / "src").stat().st_mtime_ns == time
    editor.close("src")
    await until(lambda: subprocess.run(["make", "-q"], cwd=root).returncode == 1)


async def test_the_caches_of_a_project_go_after_a_month_without_use(start, api, home, tmp_path):
    ages = {"recent": 29, "running": 31, "used again": 31, "forgotten": 31}
    editors = {}
    for name in ages:
        put(tmp_path / name, {"a.py": ""})
        editors[name] = await start(initialize={"root": tmp_path / name})
        await run(editors[name], api, "mkdir __pycache__; touch __pycache__/built /tmp/.cache/fetched")
    for name in ("recent", "forgotten"):
        await editors[name].stop()
    projects = {name: next(home.glob(f".local/state/mini-lsp/projects/{name}-*")) for name in ages}
    for name, days in ages.items():
        for folder in ("layers/1", "caches"):
            os.utime(projects[name] / folder, (time.time() - days * 24 * 3600,) * 2)
    await run(editors["used again"], api, "true")

    def left():
        return {
            name: [file for file in ("built", "fetched") if any(project.rglob(file))]
            for name, project in projects.items()
        }

    await run(await start(), api, "true")

    await until(lambda: not left()["forgotten"])
    back = await start(initialize={"root": tmp_path / "forgotten"})
    assert await run(back, api, "touch /tmp/.cache/a; ls") == "a.py\n"
    both = ["built", "fetched"]
    assert left() == {"recent": both, "running": ["built"], "used again": both, "forgotten": []}


async def test_more_guarded_folders_than_bubblewrap_takes_need_the_overlay(start, api):
    editor = await start({f"p{n}/node_modules/a": "" for n in range(1600)}, mode="auto")
    assert await run(editor, api, "touch x") == "[Created: x.]"
    api.script(bash("touch y", background=True))
    await editor.run()
    assert api.result() == (
        "Not run: the project has more secrets and protected paths, such as node_modules folders, "
        "than the sandbox can guard. Use outside."
    )


async def test_the_model_hears_that_the_users_caches_were_not_deleted(start, api, root):
    editor = await start({"__pycache__/a.pyc": "", ".pytest_cache/CACHEDIR.TAG": ""})
    assert await run(editor, api, "rm -r __pycache__ .pytest_cache") == KEPT.format(".pytest_cache/, __pycache__/")
    assert await run(editor, api, "true") == "(no output)"


async def test_bytecode_of_unsaved_text_goes_with_it(start, api, root):
    editor = await start({"m.py": "X = 1\n"})
    editor.open("m.py", "X = 2\n")
    copied_at = int(await run(editor, api, "python -S -c 'import m'; stat -c %Y m.py"))
    editor.close("m.py")
    os.utime(root / "m.py", (copied_at, copied_at))
    assert await run(editor, api, "python -S -c 'import m; print(m.X)'") == "1\n"
