"""Random trees, random work on them, a kill at any point, and then a revert, which must bring the tree back.

python -m tests.rig.trees FIRST_SEED COUNT
"""

import asyncio
import contextlib
import os
import random
import shutil
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pygls.exceptions import JsonRpcException

from tests.rig import environment, put
from tests.rig.api import Call, FakeApi, bash, edit, read, write
from tests.rig.editor import PROFILES, Editor, until

FOLDERS = ["src", "src/deep", "scratch", "empty", "made", "made/deeper"]
FILES = ["a.txt", "b.sh", "c d.md", "é.bin", "x.log", "tracked.log", "src/e.py", "src/deep/f", "scratch/plan.md"]
NEW = ["new.txt", "made/g.txt", "made/deeper/h", "link", "src/new.log"]
SECRET = ".env"
"""mini keeps no copy of it, so a revert may have to name it. So it may a file edited through a hard link."""


def content(chance):
    lines = [f"line {number} é" for number in range(chance.randrange(1, 6))]
    text = "".join(line + "\n" for line in lines)
    return chance.choice(
        [
            *[text.encode()] * 4,
            text.replace("\n", "\r\n").encode(),
            text.replace("\n", "\r\n", 1).encode(),
            text.replace("\n", "\r").encode(),
            text.rstrip().encode(),
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
            text.encode("latin-1"),
            b"",
            b"\0" + chance.randbytes(300),
        ]
    )


def plant(root, chance, env):
    put(root, {name: content(chance) for name in chance.sample(FILES, 7)} | {".gitignore": "scratch/\n*.log\n"})
    for name in FILES:
        with contextlib.suppress(FileNotFoundError):
            (root / name).chmod(chance.choice([0o644, 0o644, 0o644, 0o755, 0o600]))
    (root / "empty").mkdir(chance.choice([0o755, 0o700]))
    if chance.random() < 0.5:
        (root / "link").symlink_to(chance.choice(["a.txt", "src", "nowhere"]))
    if chance.random() < 0.2:
        put(root, {SECRET: "TOKEN=1\n"})
    if chance.random() < 0.5:
        add = "git init -q; git add .; git add -f tracked.log; git rm -q --cached .env"
        subprocess.run(add, shell=True, cwd=root, env=env, capture_output=True)


def survey(root):
    found = {".": (stat.filemode(root.stat().st_mode), None)}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            held = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = stat.filemode(mode), held
    return found


def shell(chance):
    a, b = (f"'{name}'" for name in chance.sample(FILES * 3 + NEW + FOLDERS + [SECRET], 2))
    return chance.choice(
        [
            f"echo more >> {a}",
            f"echo other > {a}",
            f": > {a}",
            f"sed -i s/line/LINE/ {a}",
            f"sed -i 's/\\r$//' {a}",
            f"sed -i 's/$/\\r/' {a}",
            f"head -c 200 /dev/urandom > {a}",
            f"rm -rf {a}",
            f"mv {a} {b}",
            f"mv {a} {b}; echo more >> {b}",
            f"cp -a {a} {b}",
            f"iconv -f latin1 -t utf-16 {a} > {b}; rm {a}",
            f"chmod {chance.choice(['755', '700', '750'])} {a}",
            f"chmod -R a-w {chance.choice([a, '.'])}",
            f"mkdir -p {a}/sub",
            f"rm -rf {a}; mkdir {a}; echo in > {a}/inner",
            f"rm -rf {a}; echo flat > {a}",
            f"ln -sfn {a} {b}",
            f"ln -f {a} {b}",
            "echo '*.py' > .gitignore",
        ]
    )


def calls(chance):
    a, b = chance.choice(FILES + NEW), chance.choice(FILES + NEW)
    number, gone = chance.randrange(3), chance.choice([*FILES, *FOLDERS, "link"])
    return chance.choice(
        [
            *[[edit(a, f"line {number}", f"edited {number}\nmore")]] * 2,
            [read(a), write(a, "rewritten\n")],
            [write(chance.choice(NEW), chance.choice(["fresh\n", "fresh\r\n", "fresh"]))],
            *[[Call("move", {"path": a, "to": b})]] * 2,
            [Call("move", {"path": path, "to": to}) for path, to in ((a, "swap"), (b, a), ("swap", b))],
            [Call("delete", {"path": a})],
            [Call("delete", {"path": b}), Call("move", {"path": a, "to": b})],
            [bash(f"rm -rf '{gone}'"), Call("move", {"path": a, "to": gone})],
            *[[bash(shell(chance))]] * 3,
            [bash(f"{shell(chance)}; echo half; sleep 0.15; {shell(chance)}")],
        ]
    )


async def killed_amid(editor, work, chance):
    """Whether the server was killed, which happens after a random number of its messages."""
    running = asyncio.ensure_future(work)
    limit = len(editor.events) + len(editor.edits) + chance.randrange(1, 25)
    await until(lambda: running.done() or len(editor.events) + len(editor.edits) >= limit)
    if running.done():
        return False, running.result()
    await asyncio.sleep(chance.random() / 300)
    await editor.kill()
    await asyncio.gather(running, return_exceptions=True)
    await asyncio.sleep(0.5)  # a command outside the sandbox runs to its end
    return True, None


async def one_run(seed, folder, counts):
    chance, api, root = random.Random(seed), FakeApi(), folder / f"project-{seed}"
    env = environment(folder / "home", api)
    root.mkdir()
    plant(root, chance, env)
    before = survey(root)
    place = chance.choice(["overlay", "overlay", "sandbox", "host"] if shutil.which("bwrap") else ["host"])
    settings = {"permissions": {"allow": ["Bash"]}, "sandbox": place != "host", "commands.overlay": place == "overlay"}
    profile, extensions = chance.choice(PROFILES), ("save", "events", "ask", "reload")
    editor = Editor(root, profile, extensions + ("confirm",) * (profile != "helix" and chance.random() < 0.5))
    editor.answer = "yes"

    async def perform(work, *, may_kill):
        if not may_kill:
            return await work
        killed, result = await killed_amid(editor, work, chance)
        if killed:
            counts["kills"] += 1
            editor.new_client()
            await editor.start(env, settings)
        return result

    async def revert():
        with contextlib.suppress(JsonRpcException):  # the task may have changed nothing
            return await editor.command("revert")

    def save_all():
        for path, buffer in list(editor.buffers.items()):
            is_only_neovims_newline = profile == "nvim" and not editor.confirms and buffer.text == buffer.saved + "\n"
            if buffer.text != buffer.saved and not is_only_neovims_newline:
                editor.save(path)

    script = [call for _ in range(chance.randint(2, 7)) for call in calls(chance)]
    api.script(*script)
    await editor.start(env, settings)
    try:
        await perform(editor.run(), may_kill=chance.random() < 0.5)
        counts["trees changed"] += survey(root) != before
        if (result := await perform(revert(), may_kill=chance.random() < 0.2)) is None:
            save_all()
            result = await revert() or {"left": []}
        save_all()
    finally:
        await editor.stop()
        api.close()

    after = survey(root)
    wrong = {
        name: (before.get(name), after.get(name)) for name in {*before, *after} if before.get(name) != after.get(name)
    }
    named = {
        name
        for name in {*before, *after}
        for left in result["left"]
        if left.startswith((f"{name}:", f"{name},", f"{name}/,"))
    }
    story = f"seed {seed}, {profile} with {editor.extensions}, commands on the {place}\n"
    story += f"{[call.input for call in script]}\n{result}\n{wrong}"
    if "other name of the hard link" not in str(result["left"]):
        assert set(wrong) <= named <= {*wrong, SECRET}, story  # with no copy, a rewritten secret may be the same
        assert not wrong or SECRET in str(script) or "ln -f" in str(script), story
    counts.update({"runs": 1, "runs with something named": bool(wrong), f"on the {place}": 1})


async def check(seeds, folder):
    counts = Counter()
    for seed in seeds:
        async with asyncio.timeout(120):
            await one_run(seed, folder, counts)
    return counts


def main(first, count):
    counts = Counter()
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts += asyncio.run(check([seed], Path(folder).resolve()))
            except AssertionError as error:
                counts["FAILED"] += 1
                print(error, "\n", flush=True)
    print(dict(counts))
    sys.exit("FAILED" in counts)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
