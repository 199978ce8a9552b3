"""The journal, the review and revert, at a size and at ten times that: python -m tests.bench.changes"""

import random
import sqlite3
import threading
import time
from contextlib import contextmanager
from statistics import median

from tests.bench.server import FREE, run, timed, warm
from tests.rig.api import bash, edit

RECORDED = FREE | {"snapshots": True}
RUNS = 7


@contextmanager
def replies(editor):
    """The time of each reply to a request that is sent every 10 ms meanwhile."""
    times, done = [], threading.Event()
    params = {"textDocument": {"uri": "file:///none"}}

    def ask():
        while not done.wait(0.01):
            times.append(timed(editor.request("textDocument/codeLens", params).result))

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    yield times
    done.set()
    thread.join()


def once(files, command):
    with warm(files, RECORDED) as (editor, api), replies(editor) as times:
        run(editor, api, bash("true"))
        task = timed(lambda: run(editor, api, bash(command)))
        time.sleep(0.1)
        first, again = (timed(lambda: editor.request("mini/changes").result()) for _ in range(2))
        assert len(editor.request("mini/changes").result()) == len(files)
        revert = timed(lambda: editor.command("revert").result())
        assert all((editor.root / file).read_text() == text for file, text in files.items())
    return task, first, again, revert, max(times)


def measure(name, files, command):
    figures = map(median, zip(*(once(files, command) for _ in range(RUNS)), strict=True))
    columns = "task", "review", "again", "revert", "slowest reply"
    print(f"{name}, ms:", ", ".join(f"{column} {figure:.0f}" for column, figure in zip(columns, figures, strict=True)))


def journal_size():
    chance = random.Random(1)
    text = "".join(f"line {number}: {chance.randbytes(14).hex()}\n" for number in range(50_000))
    with warm({"f": text}) as (editor, api):
        for number in range(50):
            run(editor, api, edit("f", f"line {number * 900}:", "edited:"))
        (journal,) = editor.root.parent.rglob("journal.db")
        with sqlite3.connect(journal) as connection:
            (size,) = connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    print(f"50 tasks that each edit a line of {len(text) / 1e6:.1f} MB: {size[0] / 1e6:.2f} MB of journal")


def main():
    chance = random.Random(1)
    for count in (500, 5000):
        files = {f"d{number // 50}/f{number}.py": f"old = {number}\n" + "pass\n" * 50 for number in range(count)}
        measure(f"sed on {count:,} files", files, "sed -i s/old/new/ */*.py")
    for count in (30_000, 300_000):
        files = {"f": "".join(f"{chance.random()}\n" for _ in range(count))}
        measure(f"sort of {count:,} lines", files, "sort -o f f")
    for count in (30_000, 300_000):
        files = {"f": "".join(f"{chance.random()}\n" for _ in range(count))}
        measure(f"sed on every fifth of {count:,} lines", files, "sed -i '1~5s/0/zero/' f")
    journal_size()


if __name__ == "__main__":
    main()
