"""The model is told when the sandbox is why a command failed, and only then."""

import pytest

from tests.execution.test_overlay import run
from tests.rig import needs

pytestmark = needs("bwrap")
FILES = {".env": "K=1", "pkg/a": "", "../other/a": "", ".git/config": ""}
PYTHON = "python -S -c"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("touch .git/a 2>&1 | tail -1", "The sandbox made that place read-only."),
        (f"{PYTHON} 'open(\".env\")' 2>&1 | tail -1", "The sandbox hides .env."),
        (f"{PYTHON} 'import os; os.environ[\"K\"]'", "The sandbox hides .env."),
        (f"{PYTHON} 'open(\"../other/a\")'", "The sandbox hides ../other/a."),
        (
            f'{PYTHON} \'import os; os.rename("pkg", "core")\'',
            "In the sandbox a folder of the project cannot be renamed",
        ),
        ("echo > /dev/tcp/127.0.0.1/8124", "The sandbox has a loopback of its own"),
        ("echo 'getaddrinfo EAI_AGAIN'; exit 1", "The sandbox has no network."),
        ("git stash >/dev/null 2>&1", "In the sandbox .git is read-only."),
        ("no-such-program", None),
        ("cat missing", None),
        (f"{PYTHON} 'assert 1 == 2'", None),
        ("echo Read-only file system", None),
    ],
)
async def test_a_hint(start, api, line, hint):
    last = (await run(await start(FILES), api, line)).splitlines()[-1]
    assert last.startswith(f"[{hint}") if hint else "sandbox" not in last, last


async def test_a_variable_that_was_withheld_is_named(start, api, env):
    env |= {"SHOP_API_TOKEN": "canary", "OTHER_TOKEN": "canary"}
    editor = await start({"a.py": "import os\nos.environ['SHOP_API_TOKEN']\n"})
    result = await run(editor, api, "python -S a.py")
    assert result.endswith("[mini withholds SHOP_API_TOKEN from commands. The user can allow that in `commands.env`.]")
