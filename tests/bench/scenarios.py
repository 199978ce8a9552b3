"""Long sessions for the bill. Each is seeded, and gives its tasks as (minutes of pause before it, moves).

A move is a function from an agent to a call. The model that plays them reads again whatever it needs and no longer has.
"""

import itertools
import random
import re
import sys
from dataclasses import dataclass

WINDOW = 250
"""Lines in one read."""


@dataclass(frozen=True)
class Read:
    path: str
    first: int

    def __call__(self, agent):
        return agent.read(self.path, offset=self.first, limit=WINDOW)


@dataclass(frozen=True)
class Edit:
    needs: tuple[Read, ...]
    """The edited lines, and others that the change depends on."""
    line: str

    def __call__(self, agent):
        return agent.edit(self.needs[0].path, self.line, f"{self.line}  # Checked against its callers.")


class Work:
    """Makes up moves in click: 40% reads, 15% searches, 20% edits and 25% test runs."""

    def __init__(self, root, seed):
        self.random = random.Random(seed)
        paths = sorted([*root.glob("src/click/*.py"), *root.glob("tests/test_*.py")])
        self.texts = {str(path.relative_to(root)): path.read_text() for path in paths}
        self.unread = [
            Read(path, first) for path, text in self.texts.items() for first in range(1, text.count("\n"), WINDOW)
        ]
        self.random.shuffle(self.unread)
        self.reads, self.edited = [], set()

    def moves(self, count):
        kinds = self.random.choices([self.read, self.search, self.edit, self.test], [40, 15, 20, 25], k=count - 1)
        return [kind() for kind in [self.read, *kinds]]

    def read(self):
        self.reads.append(self.unread.pop() if self.unread else self.random.choice(self.reads))
        return self.reads[-1]

    def search(self):
        name = self.random.choice(re.findall(r"def (\w{8,})", self.texts["src/click/core.py"]))
        return lambda agent: agent.search(rf"\b{name}\b")

    def edit(self):
        """Of one of the last five reads. It also depends on one read from anywhere in the conversation."""
        target = self.random.choice(self.reads[-5:])
        text = self.texts[target.path]
        for line in text.split("\n")[target.first - 1 :][:WINDOW]:
            if re.fullmatch(r" *def .*:", line) and text.count(line) == 1 and line not in self.edited:
                self.edited.add(line)
                return Edit((target, self.random.choice(self.reads)), line)
        return self.read()

    def test(self):
        """A third of the runs name each test."""
        path = self.random.choice([path for path in self.texts if path.startswith("tests/") and "stream" not in path])
        flag = self.random.choice(["-q", "-q", "-v"])
        variables = "LD_PRELOAD= PYTHONPATH=src PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
        command = f"{variables} {sys.executable} -m pytest {flag} {path}"
        return lambda agent: agent.shell(command)


def pauses(root):
    """150 steps in six tasks."""
    work = Work(root, 1)
    return [
        (minutes, work.moves(count)) for minutes, count in [(0, 34), (6, 21), (25, 28), (9, 14), (40, 30), (14, 17)]
    ]


def many_tools(root):
    """A task of 12 steps with 100 MCP tools, of which it uses two."""
    moves = Work(root, 2).moves(9)
    moves.insert(0, lambda agent: agent.mcp("get_issue", {"id": "42"}))
    return [(0, [*moves, lambda agent: agent.mcp("update_comment", {"id": "42", "body": "Fixed."})])]


def small_talk(root):
    """25 tasks of three to seven steps, with pauses from seconds to hours."""
    work = Work(root, 3)
    return [(work.random.lognormvariate(2, 1.3), work.moves(work.random.randint(2, 6))) for _ in range(25)]


def unattended(root):
    """One task of 250 steps."""
    return [(0, Work(root, 4).moves(249))]


def tool_definitions():
    """As a tracker's MCP server might have them."""
    fields = {
        "id": "The identifier of the item, as it appears at the end of its address.",
        "project": "The full path of the project that holds it. By default, the one that was last used.",
        "body": "Text in Markdown. Mentions and references to other items are resolved when it is saved.",
        "fields": "A comma-separated list of the fields to return. By default, all that are not empty.",
    }
    schema = {
        "type": "object",
        "properties": {name: {"type": "string", "description": text} for name, text in fields.items()},
        "required": ["id"],
    }
    verbs = ["get", "list", "create", "update", "delete", "search", "archive", "restore", "watch", "export"]
    nouns = ["issue", "comment", "label", "milestone", "release", "pipeline", "branch", "review", "page", "team"]
    for verb, noun in itertools.product(verbs, nouns):
        description = (
            f"{verb.title()} a {noun} in the tracker. Needs a token with access to its project. "
            "Returns the result as JSON, with a link that can be shown to the user."
        )
        yield {"name": f"{verb}_{noun}", "description": description, "inputSchema": schema}
