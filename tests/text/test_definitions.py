from pathlib import Path

import pytest

from mini_lsp.text.definitions import touched_names
from mini_lsp.text.diff import Change

CLASS = "import os\n\n\nclass Shape:\n    side: int\n\n    @property\n    def area(self):\n        local = 1\n"


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "names"),
    [
        ("a.py", CLASS, "local = 1", "local = 2", "area"),
        ("a.py", CLASS.replace("area", "__init__"), "local = 1", "local = 2", "Shape"),
        ("a.py", CLASS, "side: int", "side: str", "Shape side"),
        ("a.py", CLASS, "    @property\n", "", "Shape area"),
        ("a.py", CLASS, "import os", "import os, re", ""),
        ("a.py", CLASS, "import os\n", "import os\ndef new(): pass\n", ""),
        ("a.py", "def f(\n    a,\n) -> int:\n    pass\n", "int", "str", "f"),
        ("a.py", "LIMIT = 1\nprint(2)\n", "1\nprint(2)", "2\nprint(3)", "LIMIT"),
        ("p/__init__.py", "from .a import one, two\n", ", two", "", "p"),
        ("a.py", "if new:\n    def f(a): ...\n", "(a)", "()", "f"),
        ("a.py", "try:\n    LIMIT = 1\nexcept E:\n    pass\n", "LIMIT", "MOST", "LIMIT"),
        ("a.py", "A, B = 1, 2\n", "B", "C", "A a"),
        ("a.py", "from os import getcwd\n", "getcwd", "sep", "a"),
        ("api.ts", "export {\n  a,\n  b,\n};\n", "  b,\n", "", "api"),
        ("api.ts", "export const { c, d } = all;\n", ", d", "", "all c api"),
        ("api.ts", 'export * from "./z";\nlet x;\n', 'export * from "./z";\n', "", "api"),
        ("a.ts", "export interface Item {\n  id?: number;\n}\n", "number;", "number;\n  more: 1;", "Item"),
        ("a.ts", "export const add = (a: number) => a;\n", "number", "string", "add"),
        ("a.ts", "export async function get<T>(a: T) {}\n", "a: T", "", "get"),
        ("price.ts", "export default function (a) {}\n", "(a)", "()", "price"),
        ("a.go", "func (s *Shape) Area() int {\n\treturn 1\n}\n", "int", "bool", "Area"),
        ("a.rs", "impl Show for Shape {\n    pub fn area(&self) {}\n}\n", "&self", "self", "Shape area"),
        ("a.c", "int area(int side)\n{\n  return side;\n}\n", "int side", "", "area"),
    ],
)
def test_the_names_that_a_change_touches(name, text, old, new, names):
    assert touched_names(Change(Path(name), text, text.replace(old, new))) == set(names.split())
