"""The saves during a command, in the form that the journal holds until the command's change is recorded."""

import json
from collections.abc import Mapping
from itertools import zip_longest

from mini_lsp.changes.attribution import DiskText, FileHistory
from mini_lsp.policy.credentials import seal, unseal


def pack_saves(saves: Mapping[str, FileHistory]) -> str:
    """Of saves in a row, only the last matters to a revert."""
    kept = {}
    for name, history in saves.items():
        saved = history.saved_texts
        texts = [each.text for each in history.texts]
        kept[name] = [
            (text, text in saved)
            for text, following in zip_longest(texts, texts[1:])
            if not (text in saved and following in saved)
        ]
    return seal(json.dumps(kept).encode()).decode()


def unpack_saves(packed: str) -> dict[str, FileHistory]:
    try:
        kept = json.loads(unseal(packed.encode()) or "{}")
    except LookupError:  # a text held a key that mini no longer has
        return {}
    return {
        name: FileHistory([DiskText(text, is_save) for text, is_save in texts], ends_with_save=False)
        for name, texts in kept.items()
    }
