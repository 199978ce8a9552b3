"""What the editors do when a language server edits. tests/rig/editor.py must do the same.

"vscode", "nvim" and "helix" are the editors' stock handlers. "vscode+" and "nvim+" are mini's own clients.
"""

from dataclasses import dataclass

STOCK = "vscode nvim helix"
OURS = "vscode+ nvim+"
ALL = f"{STOCK} {OURS}"
BOM = "\ufeff"


@dataclass
class Edit:
    """Replaces the lines from `start` up to `end`.

    `version` is "current", "previous" (from before the last key), "future" or None.
    """

    text: str
    start: int = 0
    end: int = 1
    version: str | None = "current"


@dataclass
class Disk:
    """Another program writes the file, or the one that it is to be moved to."""

    text: str
    name: str = "file"


@dataclass
class Row:
    """The file holds `before` (None: there is none), and then come the `steps`.

    The user does "open", "key" (a "!" at the end of the first line), "save" and "refused save". The server sends an
    Edit, "create", "delete", "rename", "rename into a new folder", "mini/save" or "mini/reload". A tuple of these is
    one request.

    `after` has, for each editor, the last answer, the server's copy of the file, and the file on disk; after a rename,
    those of the new name. An answer is True, False, or "stale" for that reason. None is no answer, copy or file.
    """

    before: str | None
    steps: list
    after: dict


def saved(text):
    return True, text, text


X = Edit("x\n")
UNCHECKED = Edit("x\n", version=None)

ROWS = {
    # Versions
    "the current version": Row("a\nb\n", ["open", "key", X], {ALL: (True, "x\nb\n", "a\nb\n")}),
    "a stale version": Row(
        "a\n",
        ["open", "key", "key", Edit("x\n", version="previous")],
        {"vscode helix": (False, "a!!\n", "a\n"), "nvim": (True, "a!!\n", "a\n"), OURS: ("stale", "a!!\n", "a\n")},
    ),
    "the stale version of didOpen": Row(
        "a\n",
        ["open", "key", Edit("x\n", version="previous")],
        {"vscode helix": (False, "a!\n", "a\n"), "nvim": (True, "x\n", "a\n"), OURS: ("stale", "a!\n", "a\n")},
    ),
    "a version from the future": Row(
        "a\n",
        ["open", "key", Edit("x\n", version="future")],
        {"vscode helix": (False, "a!\n", "a\n"), "nvim": (True, "x\n", "a\n"), OURS: ("stale", "a!\n", "a\n")},
    ),
    "no version, on unsaved text": Row(
        "a\n", ["open", "key", UNCHECKED], {STOCK: (True, "x\n", "a\n"), OURS: ("stale", "a!\n", "a\n")}
    ),
    "no version, on a file that is not open": Row(
        "a\n", [UNCHECKED], {f"{STOCK} nvim+": (True, "x\n", "a\n"), "vscode+": ("stale", "a\n", "a\n")}
    ),
    # Create, rename and delete
    "create": Row(None, [("create", UNCHECKED)], {ALL: (True, "x\n", "")}),
    "create over a file": Row(
        "a\n",
        ["create"],
        {"vscode vscode+": (False, None, "a\n"), "nvim helix": (True, None, ""), "nvim+": ("stale", None, "a\n")},
    ),
    "edit a missing file": Row(
        None, [UNCHECKED], {"vscode vscode+": (False, None, None), "nvim nvim+ helix": (True, "x\n", None)}
    ),
    "rename with unsaved text": Row(
        "a\n",
        ["open", "key", "rename"],
        {"vscode vscode+ helix": (True, "a!\n", "a\n"), "nvim nvim+": (True, "a!\n", "a!\n")},
    ),
    "rename into a new folder": Row(
        "a\n", ["rename into a new folder"], {f"vscode nvim {OURS}": (True, None, "a\n"), "helix": (False, None, None)}
    ),
    "rename onto a file": Row(
        "a\n",
        [Disk("b\n", "target"), "rename"],
        {f"vscode {OURS}": (False, None, "b\n"), "nvim": (True, None, "b\n"), "helix": (True, None, "a\n")},
    ),
    "delete with unsaved text": Row(
        "a\n",
        ["open", "key", "delete"],
        {"vscode nvim": (True, None, None), "helix": (True, "a!\n", None), OURS: ("stale", "a!\n", "a\n")},
    ),
    "delete after a check of the current version": Row(
        "a\n",
        ["open", "key", (Edit("", 0, 0), "delete")],
        {"vscode nvim nvim+": (True, None, None), "helix vscode+": (True, "a!\n", None)},
    ),
    "delete after a check of a stale version": Row(
        "a\n",
        ["open", "key", "key", (Edit("", 0, 0, "previous"), "delete")],
        {"vscode helix": (False, "a!!\n", "a\n"), "nvim": (True, None, None), OURS: ("stale", "a!!\n", "a\n")},
    ),
    # Line endings, the final newline and the BOM
    "LF into a CRLF file": Row(
        "a\r\nb\r\n",
        ["open", X, "save"],
        {"vscode nvim": saved("x\r\nb\r\n"), "vscode+": saved("x\nb\n"), "helix nvim+": saved("x\nb\r\n")},
    ),
    "CRLF into an LF file": Row(
        "a\nb\n",
        ["open", Edit("x\r\n"), "save"],
        {"vscode nvim": saved("x\nb\n"), "vscode+": saved("x\r\nb\r\n"), "helix nvim+": saved("x\r\nb\n")},
    ),
    "CRLF into a new file": Row(
        None,
        [("create", Edit("x\r\ny\r\n", version=None)), "open", "save"],
        {"vscode nvim": saved("x\ny\n"), f"helix {OURS}": saved("x\r\ny\r\n")},
    ),
    "mixed line endings": Row(
        "a\r\nb\r\nc\n",
        ["open", Edit("x\r\n"), "save"],
        {
            "vscode vscode+": saved("x\r\nb\r\nc\r\n"),
            "nvim": saved("x\nb\r\nc\n"),
            "helix nvim+": saved("x\r\nb\r\nc\n"),
        },
    ),
    "an empty file": Row("", ["open"], {f"vscode helix {OURS}": (None, "", ""), "nvim": (None, "\n", "")}),
    "the user saves a file with no final newline": Row(
        "a\nb",
        ["open", X, "save"],
        {"vscode vscode+": saved("x\nb"), "nvim": (True, "x\nb", "x\nb\n"), "helix nvim+": saved("x\nb\n")},
    ),
    "remove the final newline": Row(
        "a\nb\n",
        ["open", Edit("x", 1, 2)],
        {f"vscode helix {OURS}": (True, "a\nx", "a\nb\n"), "nvim": (True, "a\nx\n", "a\nb\n")},
    ),
    "insert after the last line": Row(
        "a\n",
        ["open", Edit("x\n", 1, 1), "save"],
        {f"vscode helix {OURS}": saved("a\nx\n"), "nvim": saved("a\nx\n\n")},
    ),
    "a BOM": Row(BOM + "a\n", ["open", X, "save"], {ALL: (True, "x\n", BOM + "x\n")}),
    # The disk
    "the user saves over a newer file": Row(
        "a\n", ["open", "key", Disk("newer\n"), "refused save"], {ALL: (None, "a!\n", "newer\n")}
    ),
    "a clean file changes on disk": Row(
        "a\n",
        ["open", Disk("newer\n")],
        {"vscode vscode+": (None, "newer\n", "newer\n"), "nvim nvim+ helix": (None, "a\n", "newer\n")},
    ),
    "mini/save": Row("a\nb", ["open", X, "mini/save"], {OURS: saved("x\nb"), STOCK: (None, "x\nb", "a\nb")}),
    "mini/save over a newer file": Row(
        "a\n", ["open", X, Disk("b\n"), "mini/save"], {OURS: (False, "x\n", "b\n"), STOCK: (None, "x\n", "b\n")}
    ),
    "mini/reload": Row(
        "a\n",
        ["open", Disk("b\r\nc"), "mini/reload"],
        {f"vscode {OURS}": (None, "b\r\nc", "b\r\nc"), "nvim helix": (None, "a\n", "b\r\nc")},
    ),
    "mini/reload with unsaved text": Row(
        "a\n", ["open", "key", Disk("newer\n"), "mini/reload"], {ALL: (None, "a!\n", "newer\n")}
    ),
}

RACES = {
    "vscode": {"didChange after the answer", "made on newer text", "made in the wrong place"},
    "nvim": {"didChange after the answer", "dropped, yet reported as made"},
    f"helix {OURS}": set(),
}
"""What can become of an edit when a key comes at the same moment, other than being made exactly or refused."""
