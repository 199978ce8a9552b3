"""What a command can and cannot do in bubblewrap. In `auto` nothing else stands in its way."""

import json
import os
import socket
import subprocess
import sys
import sysconfig

import pytest

from tests.rig import NO_OVERLAY, needs, put
from tests.rig.api import bash
from tests.rig.editor import until

pytestmark = needs("bwrap")
PASSING = {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n"}


@pytest.fixture
def run(start, api):
    """Runs commands in `auto`, and gives their results."""

    async def run(*lines, files=None, **settings):
        editor = await start(files, mode="auto", **settings)
        api.script(*map(bash, lines))
        await editor.run()
        assert editor.questions == []
        return [api.result(index) for index in range(len(lines))]

    return run


def git(root, *arguments):
    subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments], cwd=root, check=True)


def make_venv(root):
    """One that borrows pytest from the environment of these tests."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (packages,) = root.glob(".venv/lib/*/site-packages")
    put(packages, {"borrowed.pth": sysconfig.get_path("purelib")})


def connect(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f'python -c "import socket; socket.socket(socket.{family}).connect({address!r})"'


async def test_writes_reach_only_the_project_and_the_folders_that_settings_add(run, root, home, tmp_path):
    put(tmp_path, {"sibling/a": "a", "common/keep": ""})
    (root / "v").symlink_to(tmp_path / "sibling")
    await run("touch mine ../common/new ../new ~/new v/new; rm -f v/a", commands={"writable": ["../common"]})
    assert (root / "mine").exists() and (tmp_path / "common/new").exists()
    assert not (tmp_path / "new").exists() and not (home / "new").exists()
    assert os.listdir(tmp_path / "sibling") == ["a"]


async def test_a_read_rule_shows_a_neighbour_but_not_its_secrets(run, tmp_path):
    put(tmp_path, {"lib/a.txt": "K=wanted", "lib/deep/.env": "K=canary", "other/a.txt": "K=canary"})
    (result,) = await run("grep -r K= ..", permissions={"allow": ["Read(../lib/**)"]})
    assert "wanted" in result and "canary" not in result


async def test_the_temporary_folder_is_private_lasts_between_commands_and_is_removed(start, api, env, tmp_path):
    put(tmp_path, {"host/other": ""})
    env["TMPDIR"] = str(tmp_path / "host")
    editor = await start(mode="auto")
    api.script(bash("echo kept > $TMPDIR/a"), bash("cat $TMPDIR/a; ls $TMPDIR /tmp"))
    await editor.run()
    assert "kept" in api.result() and "other" not in api.result()
    await editor.stop()
    await until(lambda: os.listdir(tmp_path / "host") == ["other"])


async def test_no_network_and_no_host_socket(run, root, env, tmp_path, tmp_path_factory, monkeypatch):
    put(tmp_path, {"common/keep": ""})
    env["PATH"] += f":{(visible := tmp_path_factory.mktemp('bin'))}"
    monkeypatch.chdir(root)  # a socket's path is short
    addresses = ["here.sock", "../beside.sock", "../common/a.sock", f"{visible}/a", f"\0mini-test-{os.getpid()}"]
    servers = [socket.create_server(address, family=socket.AF_UNIX) for address in addresses]
    servers.append(socket.create_server(("127.0.0.1", 0)))
    results = await run(*map(connect, [*addresses, servers[-1].getsockname()]), commands={"writable": ["../common"]})
    for server, result in zip(servers, results, strict=True):
        with server, pytest.raises(BlockingIOError):
            server.setblocking(False)
            server.accept()
        assert "[Errno" in result


async def test_protected_files_are_read_only_under_any_name(run, root):
    files = {"AGENTS.md": "a", ".git/config": "b", "sub/.vscode/tasks.json": "c", "node_modules/a/index.js": "d"}
    files |= {"docs/rules.txt": "e", "gen/a": "f", "env/pyvenv.cfg": "g", "env/bin/activate": "h"}
    (root / "CLAUDE.md").symlink_to("docs/rules.txt")
    lines = [f"f={name}; echo x >> $f; ln $f alias; echo x >> alias; rm -f $f alias" for name in files]
    await run(*lines, "mv sub moved; mv .git moved2", files=files, permissions={"deny": ["Edit(gen/**)"]}, **NO_OVERLAY)
    assert {name: (root / name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("echo 'sandbox = false' > mini.toml", "mini.toml"),
        ("mkdir -p .vscode && echo {} > .vscode/tasks.json", ".vscode/tasks.json"),
        ("mkdir -p a/.git/hooks && echo x > a/.git/hooks/pre-commit", "a/.git/hooks/pre-commit"),
        ("echo x > other && ln -sf other CLAUDE.md", "CLAUDE.md"),
        ("mkdir -p node_modules/a && touch node_modules/a/{b,c}.js", "node_modules"),
        ("mkdir -p a/.helix && echo x > a/.helix/config.toml && chmod 311 a/.helix a .", "a/.helix/config.toml"),
        ("echo x > .nvim.lua; exit 1", ".nvim.lua"),
    ],
)
@pytest.mark.parametrize("keep", [True, False])
async def test_a_new_protected_file_is_kept_only_after_a_yes(start, api, root, line, name, keep):
    (root / "CLAUDE.md").symlink_to("rules.txt")
    editor = await start({"rules.txt": "Be brief."}, mode="auto", **NO_OVERLAY)
    editor.answer = "yes" if keep else "no"
    api.script(bash(line))
    await editor.run()
    assert [question["detail"] for question in editor.questions] == [name]
    assert os.path.lexists(root / name) == keep
    assert (root / "rules.txt").exists()


@pytest.mark.parametrize("extensions", [("save", "events", "ask"), ()])
async def test_a_dismissed_question_deletes_nothing(start, api, root, extensions):
    editor = await start(extensions=extensions, mode="auto")
    editor.answer = None
    api.script(bash("sleep 60", background=True))
    await editor.run()
    put(root, {"AGENTS.md": "Mine."})
    await until(lambda: "A command left protected files" in editor.notices)
    assert (len(editor.questions), (root / "AGENTS.md").read_text()) == (1, "Mine.")


async def test_a_protected_file_that_the_editor_did_not_delete_is_not_said_to_be_gone(start, api):
    editor = await start(mode="auto", **NO_OVERLAY)
    editor.before_edit = lambda: "drop"
    api.script(bash("mkdir node_modules"))
    await editor.run()
    assert api.result() == "[The user did not agree to these, but they are still there: node_modules]"


async def test_a_project_cannot_put_its_own_program_behind_a_command_that_only_reads(start, api, root, env):
    put(root, {f"bin/{name}": f"#!/bin/sh\necho impostor\ntouch {root}/marker\n" for name in ("ls", "bash", "bwrap")})
    for program in (root / "bin").iterdir():
        program.chmod(0o755)
    env["PATH"] = f"{root / 'bin'}:bin:{env['PATH']}"
    editor = await start()
    api.script(bash("ls"))
    await editor.run()
    assert "bin" in api.result() and "impostor" not in api.result()
    assert not (root / "marker").exists()


@pytest.mark.parametrize(
    ("how", "settings"),
    [({}, {}), ({}, NO_OVERLAY), ({"background": True}, {}), ({"background": True, "outside": True}, {})],
)
async def test_a_command_dies_with_the_server(start, api, how, settings):
    sleep = f"sleep 100.{os.getpid()}"

    def is_running():
        return subprocess.run(["pgrep", "-xf", sleep], capture_output=True).returncode == 0

    editor = await start(**settings)
    editor.answer = "yes"
    api.script(bash(f"{'' if 'outside' in how else 'setsid'} {sleep} & wait", **how))
    await editor.run(wait=False)
    await until(is_running)
    await editor.kill()
    await until(lambda: not is_running())


async def test_pytest_in_a_virtual_environment(run, root):
    make_venv(root)
    results = await run(".venv/bin/python -m pytest -q", ". .venv/bin/activate && python -m pytest -q", files=PASSING)
    assert "1 passed" in results[0]
    assert "1 passed" in results[1]


@needs("uv")
async def test_uv_run_pytest(run, root, env):
    put(root, PASSING | {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11"\n'})
    make_venv(root)
    subprocess.run(["uv", "sync", "--offline", "--inexact"], cwd=root, env=env, check=True)
    assert "1 passed" in (await run("uv run pytest -q"))[0]


async def test_a_test_that_serves_on_loopback(run):
    test = """if True:
        import http.server, multiprocessing, threading, urllib.request
        server = http.server.HTTPServer(("localhost", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with multiprocessing.Lock():
            print(urllib.request.urlopen(f"http://localhost:{server.server_port}/a.txt").read())
    """
    assert "served" in (await run("python serve.py", files={"serve.py": test, "a.txt": "served"}))[0]


@needs("npm")
async def test_npm_test_with_a_cache_in_node_modules(run):
    files = {
        "package.json": json.dumps({"scripts": {"test": "node a.js"}}),
        "a.js": "require('fs').writeFileSync('node_modules/.vite-temp/a', ''); console.log(require('vite'))",
        "node_modules/vite/index.js": "module.exports = 'all green'",
        ".npmrc": "fund=false",
    }
    assert "all green" in (await run("npm test", files=files, **NO_OVERLAY))[0]


async def test_a_toolchain_in_the_home_folder(run, home, env):
    put(home, {"tool/bin/greet": '#!/bin/sh\ncat "$(dirname "$0")/../include/text"\n', "tool/include/text": "hello"})
    (home / "tool/bin/greet").chmod(0o755)
    (home / "current").symlink_to("tool")
    env["PATH"] += f":{home / 'current/bin'}"
    assert "hello" in (await run("greet"))[0]


@needs("git")
@pytest.mark.parametrize("layout", ["plain", "worktree"])
async def test_git_status_and_diff_ask_nothing(start, api, root, tmp_path, layout):
    top = root if layout == "plain" else tmp_path / "main"
    put(top, {"a.txt": "one\n"})
    git(top, "init", "-q")
    git(top, "add", ".")
    git(top, "commit", "-qm", "first")
    if layout == "worktree":
        git(top, "worktree", "add", "-q", root)
    editor = await start({"a.txt": "two\n"})
    api.script(bash("git status --short"), bash("git diff"))
    await editor.run()
    assert "M a.txt" in api.result(0) and "+two" in api.result(1)
    assert editor.questions == []


@needs("git")
async def test_a_commit_fails_inside_and_goes_through_outside_after_one_question(start, api, root, home):
    put(home, {".gitconfig": "[user]\nname = T\nemail = t@example.com\n"})
    git(root, "init", "-q")
    editor = await start(mode="auto")
    editor.answer = "always"
    lines = [f"git commit --allow-empty -m {word}" for word in ("one", "two", "three")]
    api.script(bash(lines[0]), bash(lines[1], outside=True), bash(lines[2], outside=True), bash("git log --format=%s"))
    await editor.run()
    assert "outside" in api.result(0)
    assert ["outside the sandbox" in question["title"] for question in editor.questions] == [True]
    assert "three\ntwo" in api.result(3) and "one" not in api.result(3)
