"""An opt-in check against the real API: every shape of request that mini sends, and three small coding tasks.

    ANTHROPIC_API_KEY=... .venv/bin/pytest tests/live.py

It spends money, at most $2 a task. MINI_LIVE_MODEL chooses the model. A plain `pytest` does not collect this file.
"""

import io
import os
import subprocess
import sys

import pytest
from PIL import Image

pytestmark = pytest.mark.timeout(900)
SETTINGS = {"max_cost": 2, "max_steps": 30, "model": os.environ.get("MINI_LIVE_MODEL", "claude-opus-5-5")}
TASKS = {
    "fix": (
        "def mean(xs):\n    return sum(xs) // len(xs)\n",
        "assert lib.mean([1, 2]) == 1.5",
        "check.py fails. Fix lib.py.",
    ),
    "add": (
        "",
        "assert lib.slug('  Hello, World! ') == 'hello-world'",
        "Write slug() in lib.py so that check.py passes.",
    ),
    "rename": (
        "def f(x):\n    return 2 * x\n\n\ndef quadruple(x):\n    return f(f(x))\n",
        "assert lib.double(2) == lib.quadruple(1) == 4 and not hasattr(lib, 'f')",
        "Rename f to double in lib.py, and run check.py.",
    ),
}


@pytest.fixture
def env(env):
    given = {name: value for name, value in os.environ.items() if name.startswith("ANTHROPIC_")}
    if not given.keys() & {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}:
        pytest.fail("The live check needs ANTHROPIC_API_KEY.", pytrace=False)
    return {name: value for name, value in env.items() if not name.startswith("ANTHROPIC_")} | given


async def done(outcome):
    outcome = await outcome
    assert outcome["status"] == "done", outcome["text"]
    return outcome


def declined_fields(editor):
    """mini recovers from these by itself, but against the real API each one is a fault in mini."""
    return [line for line in editor.notices.splitlines() if "does not take" in line or "was dropped" in line]


@pytest.mark.parametrize("name", TASKS)
async def test_a_coding_task(start, root, name):
    code, check, prompt = TASKS[name]
    editor = await start({"lib.py": code, "check.py": (script := f"import lib\n\n{check}\n")}, mode="auto", **SETTINGS)
    outcome = await done(editor.run(prompt))
    assert subprocess.run([sys.executable, "-B", "-c", script], cwd=root).returncode == 0
    assert outcome["usage"]["cache_read"] > 0


async def test_one_conversation_through_effort_mode_skill_instructions_resume_and_summary(start):
    skill = "---\nname: shout\ndescription: Answers loudly\n---\nEnd your answer with the word KUMQUAT."
    editor = await start(
        {"sub/AGENTS.md": "Be brief.", "sub/n.txt": "4217", ".agents/skills/shout/SKILL.md": skill}, **SETTINGS
    )
    assert "4217" in (await done(editor.run("Read sub/n.txt. Which number is in it?", effort="high")))["text"]
    assert (
        "KUMQUAT"
        in (await done(editor.command("skill", {"name": "shout", "prompt": "Say hello.", "mode": "plan"})))["text"]
    )
    assert declined_fields(editor) == []
    await editor.stop()

    editor = await start(**SETTINGS)
    await editor.command("resume")
    assert "4217" in (await done(editor.run("Without tools: which number was it?")))["text"]
    await done(editor.command("compact"))
    assert "4217" in (await done(editor.run("And once more?")))["text"]
    assert declined_fields(editor) == []
    assert (await editor.request("mini/state"))["window"] >= 200_000


async def test_chat_an_image_a_subagent_and_the_editors_tools(start):
    Image.new("RGB", (64, 64), "red").save(picture := io.BytesIO(), "PNG")
    extensions = ("save", "events", "ask", "navigate")
    editor = await start({"a.png": picture.getvalue(), "n.txt": "4217"}, extensions=extensions, **SETTINGS)
    assert "42" in (await done(editor.command("chat", "What is 6 times 7?")))["text"]
    assert "red" in (await done(editor.run("Read a.png. What colour is it?")))["text"].lower()
    assert "4217" in (await done(editor.run("Use the task tool to find out what n.txt holds.")))["text"]
    assert "task" in [call["tool"] for call in editor.seen("call")]


async def test_a_cut_off_reply_a_cancelled_call_and_a_filters_cut_leave_valid_requests(start):
    editor = await start(context={"max_messages": 4}, permissions={"allow": ["Bash(sleep *)"]}, **SETTINGS)
    await editor.run("Run `sleep 60`.", wait=False)
    await editor.until("call", seconds=120)
    await editor.command("cancel")
    await done(editor.run("Never mind. Write poem.txt, of 40 lines.", max_tokens=400))
    await done(editor.run("Thank you. Say bye."))
    assert "cut off" in editor.notices
    assert declined_fields(editor) == []


async def test_pruned_results_stay_cached(start):
    files = {f"{n}.txt": "".join(f"File {n}, line {k}.\n" for k in range(400)) for n in range(16)}
    editor = await start(files, **SETTINGS)
    await done(editor.run("Read 0.txt to 15.txt, strictly one in each reply."))
    before = (await editor.request("mini/state"))["tokens"]
    prompt = "Read the first line of 0.txt to 3.txt, strictly one in each reply."
    usage = (await done(editor.run(prompt, effort="low")))["usage"]  # the cache does not survive another effort
    assert (await editor.request("mini/state"))["tokens"] < before
    assert usage["cache_read"] > 2 * usage["cache_write"]
    assert declined_fields(editor) == []
