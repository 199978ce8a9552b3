"""What leaves the history so that the API takes the next request: a refused turn, and old images."""

import io
import random

import pytest
from PIL import Image

from tests.rig.api import Fail, Reply, Think, read, write

REFUSAL = Reply("I", stop="refusal")


def last(api):
    return str(api.requests[-1]["messages"])


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("restart", [False, True])
async def test_refused_text_is_not_sent_again(start, api, steps, restart):
    editor = await start({"a": "Apples", "b": "Bananas", "c": "Cherries"})
    api.script(
        Reply(Think("Hm"), "Earlier answer."), *[Reply(Think("Hm"), read(name)) for name in "ab"[:steps]], REFUSAL
    )
    await editor.run("Earlier request")
    refused = await editor.run("Refused words, and @c", mode="plan")
    if restart:
        await editor.stop()
        editor = await start()
        await editor.command("resume")

    assert (await editor.run("Other words", mode="plan"))["status"] == "done"

    assert refused["text"].startswith("The model declined. Your request and the latest results were taken out")
    kept = ["Earlier request", "Earlier answer", "Other words", "<mode>plan", *["Apples"][:steps]]
    assert [text for text in [*kept, "Refused", "Bananas", "Cherries"] if text in last(api)] == kept


async def test_a_refusal_spares_the_summary_and_takes_a_skills_arguments(start, api):
    editor = await start({".agents/skills/go/SKILL.md": "---\nname: go\ndescription: Goes\n---\nGo to $ARGUMENTS"})
    api.script("Hello.", "The summary.", REFUSAL)
    await editor.run()
    await editor.command("compact")
    await editor.run("/go Refusedland")
    await editor.run("Other words")
    assert "Go to Refusedland" in str(api.requests[-2])
    assert ("The summary." in last(api), "Refusedland" in last(api)) == (True, False)


async def test_a_file_whose_read_was_withdrawn_cannot_be_replaced_blindly(start, api, root):
    editor = await start({"a": "Apples"})
    api.script(read("a"), REFUSAL, write("a", "new"))
    await editor.run()
    await editor.run()
    assert (root / "a").read_text() == "Apples"


def noise(edge, seed):
    picture = Image.frombytes("RGB", (edge, edge), random.Random(seed).randbytes(3 * edge * edge))
    picture.save(data := io.BytesIO(), "PNG", compress_level=0)
    return data.getvalue()


def shown(api):
    return "".join("x" if result["content"][1]["type"] == "image" else "-" for result in api.results())


@pytest.mark.parametrize(
    ("edge", "count", "limit", "expected"),
    [(1000, 8, None, "------xx"), (300, 4, 1_300_000, "--xx"), (2, 101, None, "-" * 51 + "x" * 50)],
    ids=["bytes", "a gateway's smaller limit", "count"],
)
async def test_old_images_go_before_the_history_does(start, api, edge, count, limit, expected):
    editor = await start({f"{n}.png": noise(edge, n) for n in range(count)})
    api.largest_request = limit or api.largest_request
    api.script(*(Reply(Think("Hm"), read(f"{n}.png")) for n in range(count)))

    assert (await editor.run("Compare them"))["text"] == "Done."

    assert shown(api) == expected
    assert "Summarising" not in editor.notices


async def test_a_refusal_after_an_interrupted_task_takes_its_last_results(start, api):
    editor = await start({"a": "Apples"})
    api.script(read("a"), REFUSAL)
    await editor.run(max_steps=1)
    await editor.run("Go on")
    await editor.run("Other words")
    assert ["Apples" in str(request) for request in api.requests] == [False, True, False]


async def test_a_refused_summary_takes_the_last_results_too(start, api):
    editor = await start({"a": "Apples\n" * 2000}, context={"compact_at": 3000})
    api.script(read("a"), REFUSAL)
    assert [(await editor.run())["status"] for _ in range(2)] == ["failed", "done"]
    assert ["Apples" in str(request) for request in api.requests] == [False, True, False]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [(Fail(400, "A maximum of 100 PDF pages may be provided."), "--xx"), (Fail(403, "See the documentation."), "xxxx")],
)
async def test_only_an_error_about_them_costs_images_and_only_the_oldest(start, api, fault, expected):
    editor = await start({"a.png": noise(2, 0)})
    api.script(Reply(*[read("a.png")] * 4), fault)
    await editor.run()
    await editor.run()
    assert shown(api) == expected
