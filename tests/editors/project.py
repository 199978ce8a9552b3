"""A small project with a failing test, and the model's script for mending it."""

from tests.rig.api import Reply, bash, edit, read

CALC = ["from names import LABEL", "", "", "def add(a, b):", "    return a - b"]
FIXED = [*CALC[:4], "    return a + b"]
FILES = {
    "calc.py": "\n".join(CALC) + "\n",
    "names.py": 'LABEL = "difference"\n',
    "check.py": 'import calc\n\nassert calc.add(2, 3) == 5\nprint("passed:", calc.LABEL)\n',
}
CHECK = "python -B check.py"
MEND = (
    Reply("I will look first.", read("calc.py")),
    Reply(edit("calc.py", "a - b", "a + b"), edit("names.py", "difference", "sum")),
    bash(CHECK),
    "Fixed **add** in calc.py:5.",
)
MEND_AND_ASK = (*MEND[:2], bash(CHECK, outside=True), MEND[3])
"""The same, but its command needs a yes and a save."""
