"""Revert for a user whom the modes of folders bind. Root is not one, so there mini runs in a user namespace."""

import os
import subprocess

import pytest

from tests.rig import SERVER, needs, put
from tests.rig.api import bash
from tests.rig.trees import survey

UNPRIVILEGED = ["unshare", "--user"] if os.geteuid() == 0 else []
pytestmark = needs(*UNPRIVILEGED[:1])


@pytest.fixture
def mini(root, env):
    def mini(*arguments):
        command = [*UNPRIVILEGED, SERVER, *arguments]
        done = subprocess.run(
            command, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
        return done.stdout.strip()

    put(root, {"open/old": "a\n", "locked/old": "a\n", "locked/deep/old": "a\n"})
    put(root.parent / "home", {".config/mini-lsp/config.toml": "sandbox = false\n"})
    for name in ("locked/deep", "locked"):
        (root / name).chmod(0o555)
    assert subprocess.run([*UNPRIVILEGED, "touch", root / "locked/new"], capture_output=True).returncode == 1
    return mini


@pytest.mark.parametrize(
    ("command", "reverted"),
    [
        ("mkdir -p open/made; touch open/made/new; chmod -R a-w open/made; chmod a-w open", "open/made/new"),
        ("touch new; chmod -R a-w .", "locked/deep/old, locked/old, new, open/old"),
        ("chmod u+w locked; touch locked/new; chmod u-w locked", "locked/new"),
        ("chmod -R u+w locked; rm -r locked/deep; chmod u-w locked", "locked/deep/old"),
    ],
)
def test_the_tree_comes_back_with_its_modes(mini, api, root, command, reverted):
    before = survey(root)
    api.script(bash(command))
    mini("run", "--allow", "Bash", "Do it")
    assert survey(root) != before

    said = mini("revert", "--yes")

    assert (said, survey(root)) == (f"Reverted {reverted}.", before)


def test_a_folder_that_a_command_left_unreadable_is_named(mini, api, root):
    api.script(bash("touch open/new; chmod 0 open"))
    mini("run", "--allow", "Bash", "Do it")
    said = mini("revert", "--yes")
    assert said == "Reverted open. Left whatever a command changed in open/ before it locked that folder."


async def test_a_revert_of_one_file_leaves_its_folder_locked(mini, api, root, start):
    server = root.parent / "server"
    server.write_text(f'#!/bin/sh\nexec {" ".join(UNPRIVILEGED)} "{SERVER}" "$@"\n')
    server.chmod(0o755)
    editor = await start(initialize={"spawn": str(server)}, permissions={"allow": ["Bash"]})
    editor.answer, before = "yes", survey(root)
    api.script(bash(r"chmod u+w locked; printf '\0' > locked/new; chmod u-w locked"))
    await editor.run()
    result = await editor.command("revert", {"uri": editor.uri("locked/new")})
    assert (result["text"], survey(root)) == ("Reverted locked/new.", before)
