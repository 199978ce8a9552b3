"""Subagents, plans, images, and the editor's own language servers."""

import base64
import io
import re
import threading

from PIL import Image

from tests.rig.api import Call, Fail, Reply, edit, read, write
from tests.rig.editor import until

SMART = ("save", "events", "ask", "diagnostics", "navigate")


def is_subagent(body):
    return body["system"][0]["text"].startswith("You investigate")


def word_ranges(text, word):
    for number, line in enumerate(text.split("\n")):
        for match in re.finditer(word, line):
            yield {
                "start": {"line": number, "character": match.start()},
                "end": {"line": number, "character": match.end()},
            }


async def test_subagents_run_side_by_side_read_only_and_return_only_their_conclusions(start, api):
    editor = await start({"f": "bulky text"}, subagent_model="claude-haiku-5-5")
    both = threading.Barrier(2, timeout=20)

    def subagent(body):
        if len(body["messages"]) == 1:
            both.wait()
            return Reply(read("f"), write("g", "x"), Call("task", {"prompt": "deeper"}))
        return f"Conclusion of {body['messages'][0]['content'][-1]['text']}"

    api.script(Reply(Call("task", {"prompt": "one"}), Call("task", {"prompt": "two"})))
    api.otherwise = lambda body: subagent(body) if is_subagent(body) else "Done."
    outcome = await editor.run()

    assert [api.result(0), api.result(1)] == ["Conclusion of one", "Conclusion of two"]
    assert "bulky text" not in str(api.requests[-1])
    assert ([tool["name"] for tool in api.requests[1]["tools"]], api.requests[1]["model"]) == (
        ["read", "grep", "glob"],
        "claude-haiku-5-5",
    )
    assert (outcome["changed"], outcome["usage"]["output"]) == ([], 6 * 30)


async def test_a_subagent_shares_its_parents_budget_and_cancellation(start, api):
    editor = await start(max_steps=3)
    api.script(Call("task", {"prompt": "one"}), read("a"), read("b"), Call("task", {"prompt": "two"}), Reply(60))
    assert ((await editor.run())["status"], len(api.requests)) == ("incomplete", 3)

    await editor.run(wait=False)
    await until(lambda: len(api.requests) == 5)
    await editor.command("cancel")
    assert editor.seen("end")[-1]["status"] == "cancelled"


async def test_a_plan_is_accepted_and_carried_out_in_the_same_conversation(start, api):
    editor = await start({"f": "a\n"}, mode="plan")
    api.script(edit("f", "a", "b"), "The plan.", edit("f", "a", "b"))

    planned = await editor.run()
    carried_out = await editor.command("accept")

    assert (planned["changed"], carried_out["changed"]) == ([], ["f"])
    assert planned["conversation"] == carried_out["conversation"]


def picture(size):
    Image.new("RGB", size, "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


async def test_read_shows_images_within_the_apis_limits(start, api):
    editor = await start(
        {"small.PNG": picture((8, 8)), "huge.png": picture((9000, 90)), "broken.png": picture((8, 8))[:40]}
    )
    api.script(Reply(read("small.PNG"), read("huge.png"), read("broken.png")))

    await editor.run()

    small, huge = (base64.b64decode(result["content"][1]["source"]["data"]) for result in api.results()[:2])
    assert (small, Image.open(io.BytesIO(huge)).size) == (picture((8, 8)), (2000, 20))
    assert "not a readable" in api.result(2)


async def test_an_image_that_the_model_refuses_does_not_poison_the_history(start, api):
    editor = await start({"a.png": picture((8, 8))})
    api.script(read("a.png"), Fail(400, "image input is not supported", "invalid_request_error"))
    assert (await editor.run())["status"] == "done"
    assert "no longer shown" in api.result()


async def test_the_editors_tools_are_offered_only_where_it_has_them(start, api):
    await (await start()).run()
    await (await start(extensions=SMART)).run()
    plain, smart = ({tool["name"] for tool in request["tools"]} for request in api.requests)
    assert smart - plain == {"diagnostics", "definition", "references", "symbols", "rename"}


async def test_a_rename_across_30_files_is_one_call_that_revert_takes_back(start, api, root):
    files = {f"f{n}.py": "# é\nold_name()\n" for n in range(30)}
    editor = await start(files, extensions=SMART)
    asked = []

    def navigate(params):
        asked.append(params)
        return {
            "changes": {
                editor.uri(n): [{"range": r, "newText": "new"} for r in word_ranges(files[n], "old_name")]
                for n in files
            }
        }

    editor.on("mini/navigate", navigate)
    editor.on("mini/diagnostics", lambda params: [])
    api.script(
        Reply(write("g", "x"), Call("rename", {"path": "f0.py", "line": 1, "name": "old_name", "new_name": "new"}))
    )

    assert len((await editor.run())["changed"]) == 31
    assert [params["position"] for params in asked if params["kind"] == "rename"] == [{"line": 1, "character": 0}]
    assert {(root / name).read_text() for name in files} == {"# é\nnew()\n"}
    await editor.command("revert")
    assert {name: (root / name).read_text() for name in files} == files


async def test_references_show_lines_but_not_those_of_a_secret_and_no_place_in_a_denied_file(start, api):
    editor = await start(
        {"f.py": "use(KEY)\n", ".env": "KEY=canary\n"}, extensions=SMART, permissions={"deny": ["Read(hid)"]}
    )
    editor.on(
        "mini/navigate",
        lambda params: [
            {"uri": editor.uri(name), "range": next(word_ranges("KEY", "KEY"))} for name in ("f.py", ".env", "hid")
        ],
    )
    api.script(Call("references", {"path": "f.py", "line": 1, "name": "KEY"}))
    await editor.run()
    assert api.result() == "f.py:1: use(KEY)\n.env:1"
