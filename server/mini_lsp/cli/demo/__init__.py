"""`mini-lsp demo`: the real server, over LSP, on a copy of a small project, with no key."""

import shutil
import sys
import tempfile
from pathlib import Path

from mini_lsp.base import events
from mini_lsp.base.paths import real
from mini_lsp.cli.demo import stand_in
from mini_lsp.cli.display import Display
from mini_lsp.lsp.client import create_client
from mini_lsp.policy.credentials import child_environment

TASK = "A test fails. Fix the cause."


async def demo(log_level: str | None) -> int:
    print(
        "This demo needs no key: a script stands in for the model. The server, its tools and the LSP edits are real.",
        flush=True,
    )
    display, api = Display(), stand_in.serve()

    def allow(question: str) -> None:
        display.line(f"  {question} Yes, says the demo.", "yellow")

    with tempfile.TemporaryDirectory(prefix="mini-demo-") as folder:
        root, home = real(Path(folder)) / "shop", Path(folder) / "home"
        shutil.copytree(Path(__file__).with_name("project"), root, ignore=shutil.ignore_patterns("__pycache__"))
        # The user's own settings, instructions and conversations stay out of it.
        env = {
            name: value for name, value in child_environment().items() if not name.startswith(("XDG_", "ANTHROPIC_"))
        }
        env |= {"HOME": str(home), "USERPROFILE": str(home), "NO_PROXY": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1"}
        options = {"base_url": f"http://127.0.0.1:{api.server_port}", "model": "stand-in"}
        display.line(f"> {TASK}", "bold blue")
        server = [sys.executable, "-P", "-m", "mini_lsp"]
        if log_level:
            server += ["--log-level", log_level]
        client = create_client(root, display.show, allow)
        outcome = await client.run(server, env, options, TASK)
        results = [event for event in client.events if isinstance(event, events.CallEnded)]
    return 0 if outcome["status"] == "done" and results[-1].ok else 1
