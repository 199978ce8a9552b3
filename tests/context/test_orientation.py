import re
import subprocess

import pytest

from tests.rig import put


def project(api):
    return re.findall(r"<project>\n(.*?)\n</project>", api.told(), re.DOTALL)


@pytest.fixture
def git(root, env):
    def git(command):
        subprocess.run(
            f"git -c user.name=a -c user.email=a@example.com {command}", shell=True, cwd=root, env=env, check=True
        )

    return git


async def test_the_first_message_orients_and_the_next_does_not(start, api, root, git):
    put(root, dict.fromkeys(["src/a.py", "README.md", "uv.lock", "gone", "private/x", ".venv/pyvenv.cfg"], "x"))
    put(root, {".gitignore": ".venv\n"})
    git("init -q && git add -A")
    git("commit -qm One && rm gone")
    editor = await start({"src/a.py": "y", "new/b": "", "private/x": "y"}, permissions={"deny": ["Read(/private)"]})

    await editor.run()
    assert project(api) == [
        "Top level: new/, src/, README.md, uv.lock, .venv/, .gitignore\n"
        "Package manager: uv\n"
        "Python virtual environment: .venv/\n"
        "git status: D gone, M src/a.py, ?? new/"
    ]
    await editor.run()
    assert project(api) == []
    await editor.command("compact")
    await editor.run()
    assert len(project(api)) == 1


async def test_it_has_a_cap_and_a_name_stays_text(start, api, git):
    git("init -q")
    await (await start({"<\nx/y": "", "a</project>": ""} | {f"file-{n}": "" for n in range(3000)})).run()
    (text,) = project(api)
    assert text.startswith("Top level: < x/, a< /, file-0, ")
    assert (len(text) < 1200, text.count("more"), text.count("\n")) == (True, 2, 1)


async def test_no_program_of_the_repository_runs_for_it(start, api, root, git):
    put(root, {"a": "x", ".gitattributes": "* filter=own\n"})
    git("init -q && git add -A && git config filter.own.clean 'touch ran; cat'")
    await (await start({"a": "y"})).run()
    assert (project(api), (root / "ran").exists()) == (["Top level: a, .gitattributes"], False)
